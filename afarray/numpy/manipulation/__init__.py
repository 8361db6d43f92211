"""Functions that change where elements are, and not their values."""
