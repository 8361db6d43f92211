"""Functions that reshape, reorder, broadcast and join arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.types import Shape
from afarray.numpy.arguments import (
    Axes,
    DTypeLike,
    ShapeLike,
    as_axes,
    as_axis,
    as_integers,
    as_shape,
    chosen_dtype,
    refuse_out,
)
from afarray.numpy.origins import taken_from
from afarray.numpy.promotion import broadcast_all, common_dtype
from afarray.ops import movement
from afarray.runtime import bind
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = [
    "broadcast_arrays",
    "broadcast_to",
    "concat",
    "concatenate",
    "expand_dims",
    "flip",
    "hstack",
    "moveaxis",
    "ndim",
    "permute_dims",
    "ravel",
    "reshape",
    "shape",
    "size",
    "squeeze",
    "stack",
    "swapaxes",
    "transpose",
    "vstack",
]


def shape(a: ArrayLike) -> Shape:
    """Return the shape of an array."""
    return a.shape if hasattr(a, "shape") else as_operand(a).shape


def ndim(a: ArrayLike) -> int:
    """Return the number of dimensions of an array."""
    return len(shape(a))


def size(a: ArrayLike, axis: Axes = None) -> int:
    """Return the number of elements, in all or along some axes."""
    extents = shape(a)
    return math.prod(extents[number] for number in as_axes(axis, len(extents)))


def reshape(a: ArrayLike, shape: ShapeLike, order: str = "C", *, copy: bool | None = None) -> Array:
    """Give the same elements a new shape, in which one size may be -1.

    `copy` matters only inside `item_assignment`, since arrays are immutable.
    """
    result = _reshape(a, shape, order)
    return result if copy else taken_from(a, result, lambda x: x.reshape(shape, order=order))


@staged("a")
def _reshape(a: Array, shape: ShapeLike, order: str) -> Array:
    extents = as_integers(shape)
    unknown = [axis for axis, extent in enumerate(extents) if extent < 0]
    if len(unknown) > 1:
        raise ValueError(f"can only specify one unknown dimension, and the shape is {extents}")
    if unknown:
        known = math.prod(extent for extent in extents if extent >= 0)
        if not known or a.size % known:
            raise ValueError(f"cannot reshape array of size {a.size} into shape {extents}")
        extents = tuple(extent if extent >= 0 else a.size // known for extent in extents)
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}: arrays have no memory layout")
    if order == "F":
        return transpose(bind.reshape(transpose(a), extents[::-1]))
    return bind.reshape(a, extents)


def ravel(a: ArrayLike, order: str = "C") -> Array:
    """Flatten to one dimension."""
    return reshape(a, -1, order)


def transpose(a: ArrayLike, axes: Axes = None) -> Array:
    """Permute the axes, by default into reverse order."""
    return taken_from(a, _transpose(a, axes), np.transpose, axes)


@staged("a")
def _transpose(a: Array, axes: Axes) -> Array:
    return bind.transpose(a, range(a.ndim)[::-1] if axes is None else as_axes(axes, a.ndim))


def permute_dims(a: ArrayLike, /, axes: Axes) -> Array:
    """Permute the axes."""
    return transpose(a, axes)


@staged("a")
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Exchange two axes."""
    first, second = as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)
    swapped = {first: second, second: first}
    return bind.transpose(a, [swapped.get(axis, axis) for axis in range(a.ndim)])


@staged("a")
def moveaxis(a: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    """Move axes to new positions; the others keep their order."""
    sources, destinations = as_axes(source, a.ndim), as_axes(destination, a.ndim)
    if len(sources) != len(destinations):
        raise ValueError("`source` and `destination` must have the same number of elements")
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return bind.transpose(a, order)


@staged("a")
def expand_dims(a: ArrayLike, axis: int | Sequence[int]) -> Array:
    """Insert axes of size one at these positions of the result."""
    rank = a.ndim + len(as_integers(axis))
    new, old = as_axes(axis, rank), iter(a.shape)
    return bind.reshape(a, tuple(1 if number in new else next(old) for number in range(rank)))


@staged("a")
def squeeze(a: ArrayLike, axis: Axes = None) -> Array:
    """Remove axes of size one."""
    axes = as_axes(axis, a.ndim)
    if axis is not None and any(a.shape[number] != 1 for number in axes):
        raise ValueError(f"cannot squeeze axis {axis} of shape {a.shape}: its size is not one")
    kept = (extent for number, extent in enumerate(a.shape) if extent != 1 or number not in axes)
    return bind.reshape(a, tuple(kept))


@staged("array")
def broadcast_to(array: ArrayLike, shape: ShapeLike) -> Array:
    """Repeat an array along new leading axes and along axes of size one."""
    return bind.broadcast(array, as_shape(shape))


@staged("arrays")
def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """Broadcast arrays against one another."""
    return tuple(broadcast_all(arrays))


@staged("m")
def flip(m: ArrayLike, axis: Axes = None) -> Array:
    """Reverse the order of the elements along axes, by default along all."""
    axes = as_axes(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if number in axes else 1) for number in range(m.ndim))]


def _pieces(arrays: Any, name: str) -> list[Any]:
    if not isinstance(arrays, Sequence | Array | np.ndarray):
        raise TypeError(f"arrays to {name} must be a list or a tuple, not {type(arrays).__name__}")
    if not len(arrays):
        raise ValueError(f"need at least one array to {name}")
    return list(arrays)


def concatenate(
    arrays: Sequence[ArrayLike], axis: int | None = 0, dtype: DTypeLike = None
) -> Array:
    """Join arrays along an existing axis. With `axis=None` they are flattened first."""
    return _concatenate(*_pieces(arrays, "concatenate"), axis=axis, dtype=dtype)


concat = concatenate


@staged("arrays", keep_weak=True)
def _concatenate(*arrays: Array, axis: int | None, dtype: DTypeLike) -> Array:
    target = chosen_dtype(dtype, common_dtype(*arrays))
    for x in arrays:
        if not x.weak_type and not np.can_cast(x.dtype, target, "same_kind"):
            raise TypeError(f"cannot cast {x.dtype} to {target} under the rule 'same_kind'")
    pieces = [bind.convert(x, target) for x in arrays]
    if axis is None:
        pieces, axis = [ravel(x) for x in pieces], 0
    if not pieces[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    return bind.apply(movement.concat, *pieces, axis=as_axis(axis, pieces[0].ndim))


def stack(
    arrays: Sequence[ArrayLike], axis: int = 0, out: None = None, dtype: DTypeLike = None
) -> Array:
    """Join arrays of one shape along a new axis."""
    refuse_out(out)
    return _stack(*_pieces(arrays, "stack"), axis=axis, dtype=dtype)


@staged("arrays")
def _stack(*arrays: Array, axis: int, dtype: DTypeLike) -> Array:
    shapes = list(dict.fromkeys(x.shape for x in arrays))
    if len(shapes) > 1:
        raise ValueError(f"all arrays to stack must have the same shape, but they have {shapes}")
    axis = as_axis(axis, arrays[0].ndim + 1)
    return concatenate([expand_dims(x, axis) for x in arrays], axis, dtype)


def _at_least(x: Array, rank: int) -> Array:
    return bind.reshape(x, (1,) * (rank - x.ndim) + x.shape)


def vstack(tup: Sequence[ArrayLike], dtype: DTypeLike = None) -> Array:
    """Join arrays as rows."""
    return _stack_along(*_pieces(tup, "stack"), rows=True, dtype=dtype)


def hstack(tup: Sequence[ArrayLike], dtype: DTypeLike = None) -> Array:
    """Join arrays along their second axis, or vectors end to end."""
    return _stack_along(*_pieces(tup, "stack"), rows=False, dtype=dtype)


@staged("arrays")
def _stack_along(*arrays: Array, rows: bool, dtype: DTypeLike) -> Array:
    pieces = [_at_least(x, 2 if rows else 1) for x in arrays]
    return concatenate(pieces, 0 if rows or pieces[0].ndim == 1 else 1, dtype)
