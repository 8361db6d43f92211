"""The transforms, each made of transforms along one axis.

`n`, or `s` for several axes, is the length of the signal: the input is cut or padded with zeros to
suit it. `norm` says which direction divides by the length: "backward" (the default), "forward",
or "ortho" for both by its square root.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TypeAlias

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype, real_dtype
from afarray.numpy.arguments import as_axis
from afarray.numpy.manipulation.shapes import concatenate, swapaxes
from afarray.numpy.products.matrices import conjugated
from afarray.numpy.promotion import promote_inexact
from afarray.ops import fft as primitives
from afarray.runtime.bind import apply, convert, filled
from afarray.runtime.eager import staged

Integers: TypeAlias = Sequence[int] | None


def _rows(a: Array, axis: int, length: int) -> Array:
    """Return rows of this length from an axis, in a real or complex dtype."""
    (x,) = promote_inexact(swapaxes(a, axis, -1))
    missing = length - x.shape[-1]
    if missing > 0:
        return concatenate([x, filled(0, (*x.shape[:-1], missing), x.dtype)], -1)
    return x[..., :length]


def _length(n: int | None, default: int) -> int:
    length = default if n is None else operator.index(n)
    if length < 1:
        raise ValueError(f"Invalid number of FFT data points ({length}) specified.")
    return length


def _finish(rows: Array, axis: int, length: int, norm: str | None, inverse: bool) -> Array:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'norm must be "backward", "ortho" or "forward", not {norm!r}')
    if norm == "ortho":
        rows = rows * (1 / math.sqrt(length))
    elif inverse != (norm == "forward"):
        rows = rows * (1 / length)
    return swapaxes(rows, axis, -1)


def _complex(a: Array, n: int | None, axis: int, norm: str | None, inverse: bool) -> Array:
    length = _length(n, a.shape[as_axis(axis, a.ndim)])
    x = _rows(a, axis, length)
    x = convert(x, complex_dtype(x.dtype))
    if length > 1:
        x = apply(primitives.fft, x, inverse=inverse)
    return _finish(x, axis, length, norm, inverse)


def _from_real(a: Array, n: int | None, axis: int, norm: str | None, inverse: bool) -> Array:
    if a.dtype.kind == "c":
        raise TypeError(f"this transform needs real input, not {a.dtype}; use fft")
    length = _length(n, a.shape[as_axis(axis, a.ndim)])
    x = _rows(a, axis, length)
    dtype = complex_dtype(x.dtype)
    x = apply(primitives.rfft, convert(x, real_dtype(dtype))) if length > 1 else convert(x, dtype)
    return _finish(x.conj() if inverse else x, axis, length, norm, inverse)


def _to_real(a: Array, n: int | None, axis: int, norm: str | None, inverse: bool) -> Array:
    length = _length(n, 2 * (a.shape[as_axis(axis, a.ndim)] - 1))
    half = _rows(a if inverse else conjugated(a), axis, length // 2 + 1)
    x = convert(half, complex_dtype(half.dtype))
    x = apply(primitives.irfft, x, size=length) if length > 1 else x.real
    return convert(_finish(x, axis, length, norm, inverse), real_dtype(half.dtype))


def _steps(a: Array, s: Integers, axes: Integers) -> list[tuple[int | None, int]]:
    """Pair each axis with its length. In `s`, -1 stands for the input's."""
    if axes is None:
        axes = range(-(a.ndim if s is None else len(s)), 0)
    if s is None:
        return [(None, axis) for axis in axes]
    if len(s) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    pairs = zip(s, axes, strict=True)
    return [(a.shape[as_axis(axis, a.ndim)] if n == -1 else n, axis) for n, axis in pairs]


@staged("a")
def fft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the discrete Fourier transform along an axis."""
    return _complex(a, n, axis, norm, inverse=False)


@staged("a")
def ifft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the inverse of `fft`."""
    return _complex(a, n, axis, norm, inverse=True)


@staged("a")
def rfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the terms of `fft` of non-negative frequency, for real input."""
    return _from_real(a, n, axis, norm, inverse=False)


@staged("a")
def irfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the inverse of `rfft`. By default the signal has an even length."""
    return _to_real(a, n, axis, norm, inverse=True)


@staged("a")
def hfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the real `fft` of a Hermitian signal, from its first half."""
    return _to_real(a, n, axis, norm, inverse=False)


@staged("a")
def ihfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the inverse of `hfft`."""
    return _from_real(a, n, axis, norm, inverse=True)


@staged("a")
def fftn(a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None) -> Array:
    """Return `fft` along several axes, by default all."""
    for n, axis in reversed(_steps(a, s, axes)):
        a = fft(a, n, axis, norm)
    return a


@staged("a")
def ifftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """Return the inverse of `fftn`."""
    for n, axis in reversed(_steps(a, s, axes)):
        a = ifft(a, n, axis, norm)
    return a


@staged("a")
def rfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """Return `rfft` along the last of several axes, and `fft` along the others."""
    steps = _steps(a, s, axes)
    a = rfft(a, *steps.pop(), norm)
    for n, axis in reversed(steps):
        a = fft(a, n, axis, norm)
    return a


@staged("a")
def irfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """Return the inverse of `rfftn`."""
    steps = _steps(a, s, axes)
    for n, axis in steps[:-1]:
        a = ifft(a, n, axis, norm)
    return irfft(a, *steps[-1], norm)


def fft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: str | None = None
) -> Array:
    """Return `fftn`, by default along the last two axes."""
    return fftn(a, s, axes, norm)


def ifft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: str | None = None
) -> Array:
    """Return `ifftn`, by default along the last two axes."""
    return ifftn(a, s, axes, norm)


def rfft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: str | None = None
) -> Array:
    """Return `rfftn`, by default along the last two axes."""
    return rfftn(a, s, axes, norm)


def irfft2(
    a: ArrayLike, s: Integers = None, axes: Integers = (-2, -1), norm: str | None = None
) -> Array:
    """Return `irfftn`, by default along the last two axes."""
    return irfftn(a, s, axes, norm)
