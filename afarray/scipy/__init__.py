"""Parts of SciPy, composed from afarray's primitives."""

from afarray.scipy import integrate, interpolate, linalg, optimize, signal, sparse, special, stats

__all__ = ["integrate", "interpolate", "linalg", "optimize", "signal", "sparse", "special", "stats"]
