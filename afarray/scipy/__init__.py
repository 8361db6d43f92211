"""Parts of SciPy, composed from afarray's primitives."""

from afarray.scipy import linalg, special

__all__ = ["linalg", "special"]
