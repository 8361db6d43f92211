"""The transforms, each made of transforms along one axis.

`n`, or `s` for several axes, is the length of the signal: the input is cut or padded with zeros to
suit it. `norm` says which direction divides by the length: "backward" (the default), "forward",
or "ortho" for both by its square root.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype, real_dtype
from afarray.core.primitive import Primitive
from afarray.numpy.arguments import as_axis, offers
from afarray.numpy.manipulation.shapes import concatenate, swapaxes
from afarray.numpy.products.matrices import conjugated
from afarray.numpy.promotion import promote_inexact
from afarray.ops import fft as primitives
from afarray.runtime.bind import apply, convert, filled
from afarray.runtime.eager import staged

Integers: TypeAlias = Sequence[int] | None
Step: TypeAlias = tuple[int | None, int]  # a length and an axis


def _resized(a: Array, axis: int, length: int) -> Array:
    """Cut or pad an axis to this length, in a real or complex dtype."""
    (x,) = promote_inexact(a)
    missing = length - x.shape[axis]
    if missing > 0:
        zeros = filled(0, primitives.resized(x.shape, axis, missing), x.dtype)
        return concatenate([x, zeros], axis)
    return x[(*[slice(None)] * as_axis(axis, x.ndim), slice(length))]


def _length(n: int | None, default: int) -> int:
    length = default if n is None else operator.index(n)
    if length < 1:
        raise ValueError(f"Invalid number of FFT data points ({length}) specified.")
    return length


def _along(primitive: Primitive, x: Array, axis: int, **params: Any) -> Array:
    axis = as_axis(axis, x.ndim) - x.ndim
    if axis != -1 and offers("fft_axis"):
        return apply(primitive, x, **params, axis=axis)
    return swapaxes(apply(primitive, swapaxes(x, axis, -1), **params), axis, -1)


def _scaled(x: Array, count: int, norm: str | None, inverse: bool) -> Array:
    """Normalise, once for all the axes, whose lengths multiply to `count`."""
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'norm must be "backward", "ortho" or "forward", not {norm!r}')
    if count == 1 or (norm != "ortho" and inverse == (norm == "forward")):
        return x
    return x * (1 / (math.sqrt(count) if norm == "ortho" else count))


def _complex(x: Array, steps: Sequence[Step], inverse: bool) -> tuple[Array, int]:
    """Return the transform along some axes, not normalised, and the product of their lengths."""
    count = 1
    for n, axis in steps:
        length = _length(n, x.shape[as_axis(axis, x.ndim)])
        x, count = _resized(x, axis, length), count * length
        x = convert(x, complex_dtype(x.dtype))
        x = _along(primitives.fft, x, axis, inverse=inverse) if length > 1 else x
    return x, count


def _from_real(a: Array, steps: Sequence[Step], norm: str | None, inverse: bool) -> Array:
    if a.dtype.kind == "c":
        raise TypeError(f"this transform needs real input, not {a.dtype}; use fft")
    n, axis = steps[-1]
    length = _length(n, a.shape[as_axis(axis, a.ndim)])
    x = _resized(a, axis, length)
    dtype = complex_dtype(x.dtype)
    x = convert(x, real_dtype(dtype))
    x = _along(primitives.rfft, x, axis) if length > 1 else convert(x, dtype)
    x, count = _complex(x, steps[-2::-1], inverse=False)
    return _scaled(x.conj() if inverse else x, count * length, norm, inverse)


def _to_real(a: Array, steps: Sequence[Step], norm: str | None, inverse: bool) -> Array:
    n, axis = steps[-1]
    a, count = _complex(a if inverse else conjugated(a), steps[:-1], inverse=True)
    length = _length(n, 2 * (a.shape[as_axis(axis, a.ndim)] - 1))
    half = _resized(a, axis, length // 2 + 1)
    x = convert(half, complex_dtype(half.dtype))
    x = _along(primitives.irfft, x, axis, size=length) if length > 1 else x.real
    return convert(_scaled(x, count * length, norm, inverse), real_dtype(half.dtype))


def _steps(a: Array, s: Integers, axes: Integers) -> list[Step]:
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
    return _scaled(*_complex(a, [(n, axis)], inverse=False), norm, inverse=False)


@staged("a")
def ifft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the inverse of `fft`."""
    return _scaled(*_complex(a, [(n, axis)], inverse=True), norm, inverse=True)


@staged("a")
def rfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the terms of `fft` of non-negative frequency, for real input."""
    return _from_real(a, [(n, axis)], norm, inverse=False)


@staged("a")
def irfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the inverse of `rfft`. By default the signal has an even length."""
    return _to_real(a, [(n, axis)], norm, inverse=True)


@staged("a")
def hfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the real `fft` of a Hermitian signal, from its first half."""
    return _to_real(a, [(n, axis)], norm, inverse=False)


@staged("a")
def ihfft(a: ArrayLike, n: int | None = None, axis: int = -1, norm: str | None = None) -> Array:
    """Return the inverse of `hfft`."""
    return _from_real(a, [(n, axis)], norm, inverse=True)


@staged("a")
def fftn(a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None) -> Array:
    """Return `fft` along several axes, by default all."""
    return _scaled(*_complex(a, _steps(a, s, axes)[::-1], inverse=False), norm, inverse=False)


@staged("a")
def ifftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """Return the inverse of `fftn`."""
    return _scaled(*_complex(a, _steps(a, s, axes)[::-1], inverse=True), norm, inverse=True)


@staged("a")
def rfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """Return `rfft` along the last of several axes, and `fft` along the others."""
    return _from_real(a, _steps(a, s, axes), norm, inverse=False)


@staged("a")
def irfftn(
    a: ArrayLike, s: Integers = None, axes: Integers = None, norm: str | None = None
) -> Array:
    """Return the inverse of `rfftn`."""
    return _to_real(a, _steps(a, s, axes), norm, inverse=True)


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
