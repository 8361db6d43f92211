"""Random programs: how they are drawn, evaluated by NumPy, compared and shrunk."""
