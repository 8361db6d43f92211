"""Interpolation, finite differences, integrals and convolution."""

__all__: list[str] = []
