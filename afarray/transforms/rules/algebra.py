"""Small array operations that the rules are written with."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import INT64
from afarray.core.types import Shape
from afarray.ops import elementwise, indexing, movement
from afarray.runtime.bind import apply, broadcast, filled, reshape, scalar


def choose(mask: Array, if_true: Any, if_false: Any) -> Array:
    """`where`, for a result with the shape and dtype of whichever choice is an Array."""
    like = if_true if isinstance(if_true, Array) else if_false
    choices = (
        x if isinstance(x, Array) else filled(x, like.shape, like.dtype)
        for x in (if_true, if_false)
    )
    return apply(elementwise.select, broadcast(mask, like.shape), *choices)


def total(*terms: Array | None) -> Array | None:
    """Add the terms that are not None."""
    found = [term for term in terms if term is not None]
    return functools.reduce(operator.add, found) if found else None


def positions(shape: Shape, axis: int) -> Array:
    """Return each element's index along an axis."""
    line = apply(movement.iota, size=shape[axis], dtype=INT64)
    return broadcast(
        reshape(line, (shape[axis],) + (1,) * (len(shape) - 1 - axis % len(shape))), shape
    )


def with_trailing_axes(x: Array, ndim: int) -> Array:
    return reshape(x, x.shape + (1,) * (ndim - x.ndim))


def part(x: Array, axis: int, start: int, count: int) -> Array:
    """Return `count` elements along an axis."""
    axis %= x.ndim
    starts = [scalar(start if other == axis else 0, INT64) for other in range(x.ndim)]
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    return apply(indexing.slice_, x, *starts, shape=shape, steps=(1,) * x.ndim)


def join(pieces: Sequence[Array], axis: int) -> Array:
    return apply(movement.concat, *pieces, axis=axis % pieces[0].ndim)


def reordered(x: Array, order: Array) -> Array:
    """Take along the last axis of `order`, whose other axes are the first ones of `x`."""
    leading = [positions(order.shape, axis) for axis in range(order.ndim - 1)]
    return apply(indexing.gather, x, *leading, order)


def in_range(shape: Shape, indices: Sequence[Array], ndim: int) -> Array:
    """Tell which of a scatter's values land inside the array."""
    tests = [(index >= 0) & (index < extent) for index, extent in zip(indices, shape, strict=False)]
    return with_trailing_axes(functools.reduce(operator.and_, tests), ndim)
