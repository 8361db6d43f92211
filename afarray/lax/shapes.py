"""Functions that make arrays, or rearrange whole ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType
from afarray.lax.arguments import as_element, distinct_axes, matched
from afarray.numpy import broadcast_shapes, tile
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_axis, as_integers, as_shape
from afarray.runtime.eager import staged

__all__ = [
    "broadcast", "broadcast_in_dim", "broadcast_like", "broadcast_shapes", "broadcast_to_rank",
    "broadcasted_iota", "collapse", "concatenate", "dtype", "empty", "expand_dims", "full",
    "full_like", "iota", "pad", "reshape", "rev", "split", "squeeze", "stack", "tile", "transpose",
    "unstack",
]  # fmt: skip


def dtype(x: Any) -> DType:
    """Return the dtype of an array, or the one that a Python scalar gets."""
    return xp.result_type(x)


def full(shape: ShapeLike, fill_value: ArrayLike, dtype: DTypeLike = None) -> Array:
    """Return an array that repeats one scalar."""
    if xp.ndim(fill_value):
        raise TypeError(f"fill_value must be a scalar, not of shape {xp.shape(fill_value)}")
    return xp.full(shape, fill_value, dtype)


def full_like(
    x: ArrayLike, fill_value: ArrayLike, dtype: DTypeLike = None, shape: ShapeLike = None
) -> Array:
    """`full`, by default with the dtype and shape of x."""
    dtype = xp.result_type(x) if dtype is None else dtype
    return full(xp.shape(x) if shape is None else shape, fill_value, dtype)


def empty(shape: ShapeLike, dtype: DTypeLike) -> Array:
    """Return an array whose values do not matter."""
    return xp.empty(shape, dtype)


def iota(dtype: DTypeLike, size: int) -> Array:
    """Return 0, 1, ..., size - 1."""
    return xp.arange(as_shape(size)[0], dtype=dtype)


def broadcasted_iota(dtype: DTypeLike, shape: Sequence[int], dimension: int) -> Array:
    """Return the position of each element along one axis."""
    return broadcast_in_dim(iota(dtype, shape[dimension]), shape, [dimension])


def broadcast(operand: ArrayLike, sizes: Sequence[int]) -> Array:
    """Repeat an array along new leading axes."""
    return xp.broadcast_to(operand, (*sizes, *xp.shape(operand)))


@staged("operand", keep_weak=True)
def broadcast_in_dim(
    operand: ArrayLike, shape: Sequence[int], broadcast_dimensions: Sequence[int]
) -> Array:
    """Broadcast to a shape, in which the operand's axes become these ascending ones."""
    axes = distinct_axes("broadcast_dimensions", broadcast_dimensions, len(shape))
    sizes = dict(zip(sorted(axes), operand.shape, strict=False))
    fits = all(size in (1, shape[axis]) for axis, size in sizes.items())
    if not fits or len(axes) != operand.ndim or axes != tuple(sizes):
        raise TypeError(f"shape {operand.shape} does not broadcast to axes {axes} of {shape}")
    return xp.broadcast_to(operand.reshape([sizes.get(n, 1) for n in range(len(shape))]), shape)


def broadcast_like(arr: ArrayLike, like_arr: ArrayLike) -> Array:
    """Broadcast to the shape of another array."""
    return xp.broadcast_to(arr, xp.shape(like_arr))


def broadcast_to_rank(x: ArrayLike, rank: int) -> Array:
    """Add leading axes of length one until there are `rank` axes."""
    return broadcast(x, (1,) * (rank - xp.ndim(x)))


@staged("operand", keep_weak=True)
def reshape(
    operand: ArrayLike, new_sizes: Sequence[int], dimensions: Sequence[int] | None = None
) -> Array:
    """Give the elements a new shape, with no -1 in it, after any transposition by `dimensions`."""
    if math.prod(as_shape(new_sizes)) != operand.size:
        raise TypeError(f"cannot reshape an array of shape {operand.shape} to {new_sizes}")
    return (operand if dimensions is None else transpose(operand, dimensions)).reshape(new_sizes)


def collapse(operand: ArrayLike, start_dimension: int, stop_dimension: int | None = None) -> Array:
    """Merge a run of axes into one."""
    shape = xp.shape(operand)
    start, stop, _ = slice(start_dimension, stop_dimension).indices(len(shape))
    if stop < start:
        raise ValueError(f"cannot collapse the axes from {start} up to {stop}")
    return xp.reshape(operand, (*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


def transpose(operand: ArrayLike, permutation: Sequence[int]) -> Array:
    """Put the axes in a new order."""
    return xp.transpose(operand, distinct_axes("permutation", permutation, xp.ndim(operand)))


def rev(operand: ArrayLike, dimensions: Sequence[int]) -> Array:
    """Reverse the elements along some axes."""
    return xp.flip(operand, distinct_axes("dimensions", dimensions, xp.ndim(operand)))


def squeeze(array: ArrayLike, dimensions: Sequence[int]) -> Array:
    """Remove these axes of length one."""
    return xp.squeeze(array, as_integers(dimensions))


def expand_dims(array: ArrayLike, dimensions: Sequence[int]) -> Array:
    """Add axes of length one at these places of the result."""
    return xp.expand_dims(array, as_integers(dimensions))


def concatenate(operands: Sequence[ArrayLike], dimension: int) -> Array:
    """Join arrays of one dtype along an axis that they have."""
    return xp.concatenate(matched("concatenate", *map(xp.asarray, operands)), dimension)


def stack(operands: Sequence[ArrayLike], axis: int = 0) -> Array:
    """Join arrays of one dtype along a new axis."""
    return xp.stack(matched("stack", *map(xp.asarray, operands)), axis)


def unstack(x: ArrayLike, axis: int = 0) -> tuple[Array, ...]:
    """Undo `stack`."""
    return xp.unstack(x, axis=axis)


@staged("operand")
def split(operand: ArrayLike, sizes: Sequence[int], axis: int = 0) -> Sequence[Array]:
    """Cut an axis into pieces of these lengths."""
    extent = operand.shape[as_axis(axis, operand.ndim)]
    if sum(as_shape(sizes)) != extent:
        raise ValueError(f"sizes {sizes} do not add up to the {extent} elements of axis {axis}")
    return xp.split(operand, [sum(sizes[:count]) for count in range(1, len(sizes))], axis)


def spread_extent(extent: int, step: int) -> int:
    """Return the length that elements span when they are `step` apart."""
    return max((extent - 1) * step + 1, 0)


@staged("operand", "padding_value", keep_weak=True)
def pad(
    operand: ArrayLike, padding_value: ArrayLike, padding_config: Sequence[Sequence[int]]
) -> Array:
    """Put (low, high, interior) copies of a scalar before, after and between each axis's elements.

    A negative `low` or `high` removes elements.

    >>> af.lax.pad(xp.asarray([1, 2, 3]), 0, [(1, -1, 1)]).tolist()
    [0, 1, 0, 2, 0]
    """
    x, fill = operand, as_element("pad", padding_value, operand)
    if [len(widths) for widths in padding_config] != [3] * x.ndim:
        raise ValueError(f"pad needs (low, high, interior) for each of {x.ndim} axes")
    shape, placed, kept = [], [], []
    for extent, (low, high, interior) in zip(x.shape, padding_config, strict=True):
        span, before = spread_extent(extent, interior + 1), max(low, 0)
        if interior < 0 or low + span + high < 0:
            raise ValueError(f"cannot pad an axis of length {extent} by {low, high, interior}")
        shape.append(before + span + max(high, 0))
        placed.append(slice(before, before + span, interior + 1))
        kept.append(slice(before - low, before + span + high))
    if tuple(shape) != x.shape:
        x = xp.broadcast_to(fill, shape).at[*placed].set(x)
    return x[*kept]
