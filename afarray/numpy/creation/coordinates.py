"""Grids of coordinates, and conversion between coordinates and flat positions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT64
from afarray.core.trace import is_traced, using_trace
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_shape, chosen_dtype
from afarray.numpy.creation.basic import arange, asarray, linspace, meshgrid, zeros
from afarray.numpy.indexing.bounds import as_signed, wrapped
from afarray.numpy.manipulation.shapes import stack
from afarray.numpy.ordering.searching import flatnonzero
from afarray.numpy.promotion import broadcast_all, promote
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged
from afarray.runtime.operands import INT64_MAX, as_operand

__all__ = ["indices", "ix_", "mgrid", "ogrid", "ravel_multi_index", "unravel_index"]


@staged()
def indices(dimensions: Sequence[int], dtype: DTypeLike = None, sparse: bool = False) -> Any:
    """Return each element's coordinates in a grid, stacked, or with `sparse` as an open mesh."""
    target = chosen_dtype(dtype, int)
    axes = [convert(arange(extent), target) for extent in as_shape(tuple(dimensions))]
    grids = meshgrid(*axes, indexing="ij", sparse=sparse)
    if sparse:
        return grids
    return stack(grids) if grids else zeros(0, target)


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Return an open mesh that indexes every combination of these positions or masks."""
    vectors = []
    for sequence in args:
        vector = as_operand(sequence)
        if vector.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        if not vector.size and not hasattr(sequence, "dtype"):
            vector = convert(vector, INT64)
        vectors.append(flatnonzero(vector) if vector.dtype == bool else vector)
    return meshgrid(*vectors, indexing="ij", sparse=True)


def slice_values(entry: slice) -> Array:
    """Return the range that a slice spells. An imaginary step counts points, the stop included."""
    start = 0 if entry.start is None else entry.start
    if np.iscomplexobj(entry.step):
        return linspace(start, entry.stop, int(abs(entry.step)))
    return arange(start, entry.stop, entry.step)


class Grid:
    """Makes coordinate arrays from the slices in its square brackets, as `mgrid` and `ogrid`.

    >>> xp.mgrid[0:1:3j].tolist()
    [0.0, 0.5, 1.0]
    """

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return slice_values(key)
        grids = meshgrid(*promote(*map(slice_values, key)), indexing="ij", sparse=self._sparse)
        return grids if self._sparse else stack(grids)


mgrid = Grid(sparse=False)
ogrid = Grid(sparse=True)


def as_positions(value: ArrayLike) -> Array:
    """Return integers to index with, untraced if they are known."""
    positions = as_operand(value)
    if positions.dtype.kind not in "biu" and (positions.size or hasattr(value, "dtype")):
        raise TypeError(f"only int indices permitted, not {positions.dtype}")
    return positions


def known_outside(positions: Array, low: int, high: int) -> bool:
    """Tell whether a position is not in `range(low, high)`. A traced one cannot be checked."""
    if is_traced(positions):
        return False
    with using_trace(None):
        return bool(_any_outside(positions, low, high))


@staged("positions", "low", "high")
def _any_outside(positions: Array, low: Any, high: Any) -> Array:
    return ((positions < low) | (positions >= high)).any()


def _strides(shape: Shape, order: str) -> list[int]:
    if order not in ("C", "F"):
        raise ValueError(f"only 'C' or 'F' order is permitted, not {order!r}")
    if math.prod(shape) > INT64_MAX:
        raise ValueError(f"an array of shape {shape} is larger than the maximum possible size")
    axes = range(len(shape))
    return [math.prod(shape[axis + 1 :] if order == "C" else shape[:axis]) for axis in axes]


def ravel_multi_index(
    multi_index: Sequence[ArrayLike],
    dims: ShapeLike,
    mode: str | Sequence[str] = "raise",
    order: str = "C",
    *,
    dtype: DTypeLike = None,
) -> Array:
    """Turn coordinates into flat positions.

    `mode`, for all axes or for each, is "raise", "wrap", "clip" or "ignore". Traced coordinates
    cannot raise, and are clipped.
    """
    shape = as_shape(dims)
    modes = (mode,) * len(shape) if isinstance(mode, str) else tuple(mode)
    if not len(multi_index) == len(modes) == len(shape):
        raise ValueError(f"multi_index and mode must be sequences of length {len(shape)}")
    coordinates = [as_positions(x) for x in multi_index]
    for x, extent, axis_mode in zip(coordinates, shape, modes, strict=True):
        if axis_mode not in ("raise", "wrap", "clip", "ignore"):
            raise ValueError(f"mode must be 'raise', 'wrap', 'clip' or 'ignore', not {axis_mode!r}")
        if (x.size and not extent) or (axis_mode == "raise" and known_outside(x, 0, extent)):
            raise ValueError("invalid entry in coordinates array")
    return _ravel(*coordinates, shape=shape, modes=modes, order=order, dtype=dtype)


@staged("coordinates")
def _ravel(
    *coordinates: Array, shape: Shape, modes: Sequence[str], order: str, dtype: DTypeLike
) -> Array:
    target = chosen_dtype(dtype, int)
    if target.kind not in "iu" or math.prod(shape) - 1 > np.iinfo(target).max:
        raise ValueError(f"dtype {target} cannot hold the positions of shape {shape}")
    total = asarray(0)
    axes = zip(broadcast_all(coordinates), shape, _strides(shape, order), modes, strict=True)
    for coordinate, extent, stride, mode in axes:
        if mode == "ignore":
            x = convert(coordinate, INT64)
        elif mode == "wrap":
            x = wrapped(coordinate, extent)
        else:
            x = as_signed(coordinate, extent).clip(0, extent - 1)
        total = total + x * stride
    return convert(total, target)


def unravel_index(indices: ArrayLike, shape: ShapeLike, order: str = "C") -> tuple[Array, ...]:
    """Turn flat positions into coordinates. Traced positions cannot raise, and are clipped."""
    positions, extents = as_positions(indices), as_shape(shape)
    size = math.prod(extents)
    if known_outside(positions, 0, min(size, INT64_MAX)):
        raise ValueError(f"an index is out of bounds for array with size {size}")
    return _unravel(positions, extents, order)


@staged("positions")
def _unravel(positions: Array, shape: Shape, order: str) -> tuple[Array, ...]:
    strides = _strides(shape, order)
    last = math.prod(shape) - 1
    flat = as_signed(positions, max(last, 0)).clip(0, last)
    return tuple(flat // stride % extent for stride, extent in zip(strides, shape, strict=True))
