"""Integrals of sampled values, as in `scipy.integrate`."""

from afarray.numpy import trapezoid

__all__ = ["trapezoid"]
