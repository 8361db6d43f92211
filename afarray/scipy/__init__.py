"""Parts of SciPy, composed from afarray's primitives."""

from afarray.scipy import special

__all__ = ["special"]
