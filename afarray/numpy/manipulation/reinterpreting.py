"""`x.view(dtype)`: the same bytes, little-endian, read as another dtype."""

from __future__ import annotations

import copy

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType, real_dtype
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.creation.basic import arange
from afarray.numpy.manipulation.shapes import stack
from afarray.numpy.statistics.totals import reduce_axes
from afarray.ops import elementwise
from afarray.runtime.bind import apply, convert, reshape
from afarray.runtime.eager import staged


@staged("x")
def view(x: ArrayLike, dtype: DTypeLike = None) -> Array:
    """Read the bytes as `dtype`; if its size differs, so does the length of the last axis."""
    target = chosen_dtype(dtype, x.dtype)
    if target == x.dtype:
        return copy.copy(x)
    shape = x.shape
    if target.itemsize != x.itemsize:
        if not x.ndim or shape[-1] * x.itemsize % target.itemsize:
            raise ValueError(f"the last axis of {x._type} does not divide into items of {target}")
        shape = (*shape[:-1], shape[-1] * x.itemsize // target.itemsize)
    if x.dtype.kind == "c":
        x = stack([x.real, x.imag], axis=-1)
    part = real_dtype(target)
    flat = _as_bits_of(_regroup(_as_bits_of(x.ravel(), _unsigned(x.dtype)), _unsigned(part)), part)
    if target.kind == "c":
        flat = apply(elementwise.make_complex, flat[::2], flat[1::2])
    return reshape(flat, shape)


def _unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def _as_bits_of(x: Array, dtype: DType) -> Array:
    if not {x.dtype.kind, dtype.kind} <= set("biu"):
        return apply(elementwise.bitcast, x, dtype=dtype)
    return convert(x, dtype)


def _regroup(words: Array, dtype: DType) -> Array:
    """Split or join a vector of unsigned integers into words of another width."""
    if words.dtype == dtype:
        return words
    short, long = sorted((words.dtype, dtype), key=lambda word: word.itemsize)
    shifts = arange(0, 8 * long.itemsize, 8 * short.itemsize, dtype=long)
    if dtype == short:
        return convert(words[:, None] >> shifts, dtype).ravel()
    pieces = reshape(convert(words, long), (words.size // shifts.size, shifts.size))
    return reduce_axes("bitwise_or", pieces << shifts, 1, False)
