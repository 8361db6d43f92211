"""Functions that add and remove elements."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL
from afarray.core.errors import TracerError
from afarray.core.trace import is_traced, using_trace
from afarray.dispatch.active import use_backend
from afarray.numpy.arguments import Axes, ShapeLike, as_axes, as_axis, as_shape
from afarray.numpy.creation.basic import arange, array, asarray, ones, zeros
from afarray.numpy.creation.coordinates import known_outside
from afarray.numpy.indexing.bounds import as_signed, from_start
from afarray.numpy.indexing.taking import take
from afarray.numpy.manipulation.shapes import concatenate, moveaxis, ravel, stack
from afarray.numpy.manipulation.stacking import part
from afarray.numpy.ordering.searching import argmax, flatnonzero, where
from afarray.numpy.ordering.sorting import argsort
from afarray.runtime.bind import broadcast, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = ["append", "delete", "insert", "resize", "trim_zeros"]


@staged("arr", "values")
def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """Join values to the end of an axis, or of the flattened array."""
    return concatenate([arr, values], axis)


def _along(arr: ArrayLike, axis: int | None) -> tuple[Array, int]:
    arr = asarray(arr)
    return (ravel(arr), 0) if axis is None else (arr, as_axis(axis, arr.ndim))


def _positions(obj: Any, extent: int, highest: int) -> Array:
    """Return the positions or the mask that `obj` stands for, checked if they are known."""
    if isinstance(obj, slice):
        obj = np.arange(*obj.indices(extent))
    positions = as_operand(obj)
    if positions.dtype == BOOL:
        return positions
    if positions.dtype.kind not in "iu" and (positions.size or hasattr(obj, "dtype")):
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    if known_outside(positions, -extent, highest + 1):
        raise IndexError(f"an index is out of bounds for an axis with size {extent}")
    return positions


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    """Insert values before the positions that an integer, a slice, an array or a mask gives."""
    arr, axis = _along(arr, axis)
    extent = arr.shape[axis]
    positions = _positions(obj, extent, extent)
    if positions.ndim > 1 or (positions.dtype == BOOL and not positions.ndim):
        raise ValueError("the positions to insert at must be one-dimensional, or one integer")
    with use_backend(arr.device):  # host arguments follow the array to its device
        positions = flatnonzero(positions) if positions.dtype == BOOL else positions
        values = array(values, arr.dtype, ndmin=arr.ndim)
    if not positions.ndim:
        values = moveaxis(values, 0, axis)
    count = values.shape[axis] if positions.size == 1 else positions.size
    values = broadcast(values, (*arr.shape[:axis], count, *arr.shape[axis + 1 :]))
    if isinstance(obj, int | np.integer):
        cut = operator.index(obj)
        return concatenate([part(arr, axis, 0, cut), values, part(arr, axis, cut, None)], axis)
    return _merge(arr, positions, values, axis)


@staged("arr", "positions", "values")
def _merge(arr: Array, positions: Array, values: Array, axis: int) -> Array:
    extent = arr.shape[axis]
    places = broadcast(from_start(positions, extent), (values.shape[axis],))
    # A stable sort leaves each new element before the old one whose position it names.
    order = argsort(concatenate([places, arange(extent)]), stable=True)
    return take(concatenate([values, arr], axis), order, axis)


def delete(
    arr: ArrayLike, obj: Any, axis: int | None = None, *, assume_unique_indices: bool = False
) -> Array:
    """Remove the positions that an integer, a slice, an array or a mask gives.

    Several traced positions need `assume_unique_indices=True`, which fixes the result's size.
    """
    arr, axis = _along(arr, axis)
    extent = arr.shape[axis]
    positions = _positions(obj, extent, extent - 1)
    if positions.dtype == BOOL and positions.shape != (extent,):
        raise ValueError(f"a mask to delete by must be a vector of the axis's length, {extent}")
    if isinstance(obj, int | np.integer):
        cut = operator.index(obj) % extent
        return concatenate([part(arr, axis, 0, cut), part(arr, axis, cut + 1, None)], axis)
    if not is_traced(positions):
        with use_backend(arr.device), using_trace(None):
            kept = flatnonzero(_spared(positions, extent))
    elif positions.dtype != BOOL and (assume_unique_indices or positions.size < 2):
        kept = flatnonzero(_spared(positions, extent), size=extent - positions.size)
    else:
        raise TracerError(
            "delete cannot tell how many elements traced positions remove; "
            "pass distinct integers and assume_unique_indices=True"
        )
    return take(arr, kept, axis, mode="clip")


@staged("positions")
def _spared(positions: Array, extent: int) -> Array:
    if positions.dtype == BOOL:
        return ~positions
    return ones(extent, BOOL).at[as_signed(ravel(positions), extent)].set(False)


@staged("a")
def resize(a: ArrayLike, new_shape: ShapeLike) -> Array:
    """Fill a new shape with the elements in order, starting again when they run out."""
    shape = as_shape(new_shape)
    if not a.size:
        return zeros(shape, a.dtype)
    size = math.prod(shape)
    repeated = broadcast(ravel(a), (-(-size // a.size), a.size))
    return reshape(ravel(repeated)[:size], shape)


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: Axes = None) -> Array:
    """Cut the zeros off the front ("f") and back ("b") of axes. The values must be known."""
    x, trim = asarray(filt), trim.lower()
    if trim not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    axes = as_axes(axis, x.ndim)
    if not axes:
        return x
    bounds = _nonzero_bounds(x, axes).tolist() if x.size else [(0, 0)] * len(axes)
    for number, (start, stop) in zip(axes, bounds, strict=True):
        stop = stop if "b" in trim or not stop else None
        x = part(x, number, start if "f" in trim else 0, stop)
    return x


@staged("x")
def _nonzero_bounds(x: Array, axes: tuple[int, ...]) -> Array:
    """Return a (start, stop) for each axis, which is (0, 0) if all elements are zero."""
    bounds = []
    for axis in axes:
        used = x.any(tuple(other for other in range(x.ndim) if other != axis))
        bounds.append(stack([argmax(used), where(used, arange(1, used.size + 1), 0).max()]))
    return stack(bounds)
