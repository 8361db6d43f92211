"""Parts of SciPy, composed from afarray's primitives."""

from afarray.scipy import linalg, signal, special

__all__ = ["linalg", "signal", "special"]
