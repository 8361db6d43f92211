"""Primitives that read or replace part of an array. None of them can leave its bounds."""

from __future__ import annotations

from collections.abc import Sequence

from afarray.core.primitive import primitive, require
from afarray.core.types import ArrayType, Shape, array_type


def start_range(extent: int, count: int, step: int) -> tuple[int, int]:
    """Return the lowest and highest start that keep a window inside an axis."""
    reach = (count - 1) * step if count else 0
    return (0, extent - 1 - reach) if reach >= 0 else (-reach, extent - 1)


def _check_window(
    x: ArrayType, starts: Sequence[ArrayType], shape: Shape, steps: tuple[int, ...]
) -> None:
    require(
        len(starts) == len(shape) == len(steps) == x.ndim
        and all(start.shape == () and start.dtype.kind == "i" for start in starts),
        "a window needs a signed integer start, a size and a step for each axis",
        x,
        *starts,
    )
    for extent, count, step in zip(x.shape, shape, steps, strict=True):
        low, high = start_range(extent, count, step)
        require(count == 0 or low <= high, "the window is larger than the array", shape, x)


def _indexed_shape(x: ArrayType, indices: Sequence[ArrayType]) -> Shape:
    require(
        0 < len(indices) <= x.ndim
        and all(index.shape == indices[0].shape and index.dtype.kind == "i" for index in indices),
        "indices must be signed integer arrays of one shape, at most one for each axis",
        x,
        *indices,
    )
    return indices[0].shape + x.shape[len(indices) :]


@primitive
def slice_(x: ArrayType, *starts: ArrayType, shape: Shape, steps: tuple[int, ...]) -> ArrayType:
    """The window `x[start + step * i]` of that shape. Starts are clamped so that it fits."""
    _check_window(x, starts, shape, steps)
    return x.with_shape(shape)


@primitive
def update(
    x: ArrayType, values: ArrayType, *starts: ArrayType, steps: tuple[int, ...]
) -> ArrayType:
    """A copy of `x` with `values` in the window that `slice` would read."""
    _check_window(x, starts, values.shape, steps)
    require(x.dtype == values.dtype, "update needs one dtype", x, values)
    return array_type(x.shape, x.dtype)


@primitive
def gather(x: ArrayType, *indices: ArrayType) -> ArrayType:
    """`x[indices]`, with each index clamped to its axis. A negative index does not wrap."""
    result = x.with_shape(_indexed_shape(x, indices))
    if result.size and not x.size:
        raise IndexError(f"cannot take elements from an empty array of shape {x.shape}")
    return result


@primitive
def scatter(
    x: ArrayType, values: ArrayType, *indices: ArrayType, op: str, unique: bool
) -> ArrayType:
    """A copy of `x` with `values` combined into `x[indices]`; indices out of range are dropped.

    `op` is "set" (the last value wins), "add", "multiply", "maximum" or "minimum". `unique`
    promises that no position is named twice.
    """
    require(
        values.shape == _indexed_shape(x, indices) and values.dtype == x.dtype,
        "scatter needs values of the shape and dtype that gather would give",
        x,
        values,
    )
    return array_type(x.shape, x.dtype)
