"""Convolution by summing products, in one dimension and in many."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.core.backend import Backend
from afarray.core.dtypes import INT32, INT64
from afarray.core.trace import tracing
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.creation.basic import asarray
from afarray.numpy.manipulation.padding import pad
from afarray.numpy.manipulation.shapes import concatenate, flip
from afarray.numpy.ordering.searching import where
from afarray.numpy.products.precision import PrecisionLike, check_precision
from afarray.numpy.promotion import cast_all, common_dtype, widen_half
from afarray.ops import indexing, movement, reductions
from afarray.runtime.bind import apply, broadcast, convert, reshape, scalar
from afarray.runtime.eager import staged
from afarray.transforms.jit import jit

__all__ = ["convolve", "correlate"]

# How many products may be in memory at once where nothing fuses them into their sums.
_STORED_PRODUCTS = 2**18
_PRODUCTS_WORTH_COMPILING = 2**22


def convolve(
    a: ArrayLike,
    v: ArrayLike,
    mode: str = "full",
    *,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """Convolve two vectors.

    The result has every overlap ("full"), the length of the longer vector ("same"), or only the
    complete overlaps ("valid").
    """
    a, v = _vectors(a, v, precision, preferred_element_type)
    return _convolve_vectors(a, v, mode, late=False)


def correlate(
    a: ArrayLike,
    v: ArrayLike,
    mode: str = "valid",
    *,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """Return the sums of `a[n + k] * conj(v[n])`, for the shifts `k` that `mode` selects."""
    a, v = asarray(a), asarray(v)
    if not a.ndim or not v.ndim:
        raise ValueError("correlate needs vectors, not scalars")
    a, v = _vectors(a, v, precision, preferred_element_type)
    return _convolve_vectors(a, mirrored(v), mode, late=v.size > a.size)


def _vectors(a: ArrayLike, v: ArrayLike, precision: PrecisionLike, dtype: DTypeLike) -> list[Array]:
    check_precision(precision)
    arrays = [asarray(a), asarray(v)]
    if any(x.ndim > 1 or not x.size for x in arrays):
        shapes = " and ".join(str(x.shape) for x in arrays)
        raise ValueError(f"the operands must be vectors that are not empty, not of shapes {shapes}")
    arrays = cast_all(arrays, chosen_dtype(dtype, common_dtype(*arrays)))
    return [reshape(x, (x.size,)) for x in arrays]


def _convolve_vectors(a: Array, v: Array, mode: str, late: bool) -> Array:
    longer, shorter = (v, a) if v.size > a.size else (a, v)
    return direct_convolution(longer, shorter, *kept_part(longer.shape, shorter.shape, mode, late))


@staged("x")
def mirrored(x: Array) -> Array:
    """Return what to convolve with in order to correlate with `x`."""
    return flip(x.conj() if x.dtype.kind == "c" else x)


def kept_part(first: Shape, second: Shape, mode: str, late: bool = False) -> tuple[Shape, Shape]:
    """Return the corner and the shape of the part of a full convolution that `mode` keeps.

    Where "same" falls between two places, it takes the earlier one unless `late`.
    """
    pairs = list(zip(first, second, strict=True))
    if mode == "full":
        return (0,) * len(pairs), tuple(n + k - 1 for n, k in pairs)
    if mode == "same":
        return tuple((k - 1 + late) // 2 for k in second), first
    if mode != "valid":
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    if any(n < k for n, k in pairs) and any(n > k for n, k in pairs):
        raise ValueError(
            "for mode 'valid' one operand must be at least as large as the other in every "
            f"dimension, but their shapes are {first} and {second}"
        )
    return tuple(min(n, k) - 1 for n, k in pairs), tuple(abs(n - k) + 1 for n, k in pairs)


def direct_convolution(x: Array, kernel: Array, corner: Sequence[int], shape: Shape) -> Array:
    """Return a part of the full convolution of two arrays of one dtype and rank."""
    if kernel.size > x.size:
        x, kernel = kernel, x
    bounds = zip(corner, shape, x.shape, kernel.shape, strict=True)
    overhangs = tuple(start < k - 1 or start + count > n for start, count, n, k in bounds)
    products = math.prod(shape) * kernel.size
    is_large = products > _STORED_PRODUCTS and max(shape) > 1
    if is_large and tracing.trace is not None:
        # Not every trace ends in the compiler: `grad` and `vmap` may be running op by op.
        return _fused_sums(x, kernel, tuple(corner), shape, overhangs)
    if not is_large or x.backend != Backend.CPU:
        return _sums(x, kernel, *corner, shape=shape, overhangs=overhangs)
    if x.device._driver.fuses:
        if products < _PRODUCTS_WORTH_COMPILING:  # unless it is repeated
            return _sums(x, kernel, *corner, shape=shape, overhangs=overhangs)
        return _fused_sums(x, kernel, tuple(corner), shape, overhangs)
    axis = next(axis for axis, count in enumerate(shape) if count > 1)
    half = shape[axis] // 2
    pieces = [
        direct_convolution(
            x,
            kernel,
            (*corner[:axis], corner[axis] + offset, *corner[axis + 1 :]),
            (*shape[:axis], count, *shape[axis + 1 :]),
        )
        for offset, count in ((0, half), (half, shape[axis] - half))
    ]
    return concatenate(pieces, axis)


@staged("x", "kernel", "corner", keep_weak=True)
def _sums(
    x: Array,
    kernel: Array,
    *corner: Any,
    shape: Shape,
    overhangs: Sequence[bool],
    pads: bool = False,
) -> Array:
    """Gather a shifted copy of `x` for each element of the kernel, weight them and add them up.

    If it `pads`, every index is in range, and the compiler reads neighbours in place of gathering.
    """
    margins = [(k - 1) * (pads and over) for k, over in zip(kernel.shape, overhangs, strict=True)]
    extents = x.shape
    if any(margins):
        x = pad(x, [(n, n) for n in margins])
    index_dtype = INT32 if x.size * 2 ** (x.ndim + 1) < 2**31 else INT64
    column = (kernel.size,) + (1,) * x.ndim

    def coordinates(extents: Shape, axis: int) -> Array:
        steps = apply(movement.iota, size=extents[axis], dtype=index_dtype)
        return reshape(steps, (extents[axis],) + (1,) * (x.ndim - axis - 1))

    targets = shifts = scalar(0, index_dtype)
    inside = []
    for axis, (extent, padded) in enumerate(zip(extents, x.shape, strict=True)):
        target = coordinates(shape, axis) + corner[axis]
        shift = reshape(broadcast(coordinates(kernel.shape, axis), kernel.shape), column)
        targets, shifts = targets * padded + target + margins[axis], shifts * padded + shift
        if overhangs[axis]:
            inside.append((target >= shift) & (target < shift + extent))
    terms = apply(indexing.gather, reshape(x, (x.size,)), targets - shifts)
    products = widen_half(terms) * widen_half(reshape(kernel, column))
    for mask in inside:  # the zeros of padding would turn an infinite weight into NaN
        products = where(mask, products, scalar(0, products.dtype))
    return convert(apply(reductions.reduce, products, axes=(0,), op="add"), x.dtype)


@jit(static_argnames=("corner", "shape", "overhangs"))
def _fused_sums(x: Array, kernel: Array, corner: Shape, shape: Shape, overhangs: Any) -> Array:
    return _sums(x, kernel, *corner, shape=shape, overhangs=overhangs, pads=True)
