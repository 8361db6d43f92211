"""Elementwise functions, with the values and result dtypes of NumPy's ufuncs."""
