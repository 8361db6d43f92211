"""Discrete Fourier transforms of one axis. None of them is normalised.

`axis` counts from the end. It is given only to a device with "fft_axis" among its `extensions`.
"""

from __future__ import annotations

from afarray.core.dtypes import FLOAT32, FLOAT64, complex_dtype, real_dtype
from afarray.core.primitive import primitive, require
from afarray.core.types import ArrayType, Shape, array_type


def resized(shape: Shape, axis: int, length: int) -> Shape:
    """Return a shape with another length along an axis."""
    return (*shape[:axis], length, *shape[axis:][1:])


@primitive
def fft(x: ArrayType, *, inverse: bool, axis: int = -1) -> ArrayType:
    """The sums of `x[j] * exp(-2 pi i j k / n)`; with `inverse`, the exponent is positive."""
    require(x.ndim and x.shape[axis] and x.dtype.kind == "c", "fft needs complex rows", x)
    return array_type(x.shape, x.dtype)


@primitive
def rfft(x: ArrayType, *, axis: int = -1) -> ArrayType:
    """The first `n // 2 + 1` terms of the `fft` of real rows."""
    require(x.ndim and x.shape[axis] and x.dtype in (FLOAT32, FLOAT64), "rfft needs real rows", x)
    return array_type(resized(x.shape, axis, x.shape[axis] // 2 + 1), complex_dtype(x.dtype))


@primitive
def irfft(x: ArrayType, *, size: int, axis: int = -1) -> ArrayType:
    """The inverse `fft` of the Hermitian rows of length `size` that begin with `x`.

    The imaginary parts of the first term, and of the last if `size` is even, are ignored.
    """
    require(
        x.ndim and size > 0 and x.shape[axis] == size // 2 + 1 and x.dtype.kind == "c",
        "irfft needs complex rows of size // 2 + 1 terms",
        x,
        size,
    )
    return array_type(resized(x.shape, axis, size), real_dtype(x.dtype))
