"""Parts of SciPy, composed from afarray's primitives."""

from afarray.scipy import fft, linalg, ndimage, signal, special

__all__ = ["fft", "linalg", "ndimage", "signal", "special"]
