"""Functions that rotate, repeat and take apart an array along its axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT64
from afarray.core.errors import TracerError
from afarray.core.trace import is_traced, using_trace
from afarray.core.types import Shape
from afarray.numpy.arguments import Axes, ShapeLike, as_axis, as_integers, as_shape
from afarray.numpy.creation.basic import zeros
from afarray.numpy.indexing.bounds import wrapped
from afarray.numpy.manipulation.shapes import concatenate, ravel
from afarray.numpy.statistics.cumulative import cumsum
from afarray.ops import indexing
from afarray.runtime.bind import apply, broadcast, convert, reshape, scalar
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand, is_constant

__all__ = ["repeat", "roll", "tile", "unstack"]


def roll(a: ArrayLike, shift: ArrayLike, axis: Axes = None) -> Array:
    """Move elements along axes, by default of the flattened array; those at the end come round."""
    a = as_operand(a)
    if axis is None:
        return reshape(roll(ravel(a), shift, 0), a.shape)
    axes = [as_axis(number, a.ndim) for number in as_integers(axis)]
    shifts = list(shift) if isinstance(shift, list | tuple) or np.ndim(shift) else [shift]
    if 1 not in (len(axes), len(shifts)) and len(axes) != len(shifts):
        raise ValueError(f"{len(shifts)} shifts cannot be broadcast with {len(axes)} axes")
    for number in range(len(axes) if len(shifts) == 1 else len(shifts)):
        amount, along = shifts[number % len(shifts)], axes[number % len(axes)]
        if isinstance(amount, Array) and not is_constant(amount):
            a = _roll_by_array(a, amount, along)
        else:
            a = _roll(a, -int(amount) % max(a.shape[along], 1), along)
    return a


@staged("a")
def _roll(a: Array, first: int, axis: int) -> Array:
    """A known shift is part of the program, so that a stencil reads at constant offsets."""
    others = (slice(None),) * axis
    return concatenate([a[*others, first:], a[*others, :first]], axis) if first else a


@staged("a", "shift")
def _roll_by_array(a: Array, shift: Array, axis: int) -> Array:
    if shift.ndim:
        raise ValueError("'shift' and 'axis' should be scalars or 1D sequences")
    starts = [scalar(0, INT64)] * a.ndim
    starts[axis] = a.shape[axis] - wrapped(shift, max(a.shape[axis], 1))
    twice = concatenate([a, a], axis)
    return apply(indexing.slice_, twice, *starts, shape=a.shape, steps=(1,) * a.ndim)


@staged("A")
def tile(A: ArrayLike, reps: ShapeLike) -> Array:
    """Lay copies of an array side by side, `reps` along each axis."""
    counts = as_shape(reps)
    shape = (1,) * (len(counts) - A.ndim) + A.shape
    counts = (1,) * (A.ndim - len(counts)) + counts
    pairs = list(zip(counts, shape, strict=True))
    kept = [x for count, extent in pairs for x in ((1, count), (extent, extent)) if x[1] != 1]
    spaced = reshape(A, tuple(given for given, _ in kept))
    copies = broadcast(spaced, tuple(wanted for _, wanted in kept))
    return reshape(copies, tuple(count * extent for count, extent in pairs))


def repeat(
    a: ArrayLike,
    repeats: ArrayLike,
    axis: int | None = None,
    *,
    total_repeat_length: int | None = None,
) -> Array:
    """Repeat each element along an axis, by default of the flattened array.

    Traced `repeats` need `total_repeat_length`, to which the result is cut, or padded with the last
    element.
    """
    a, counts = as_operand(a), as_operand(repeats)
    if axis is None or not a.ndim:
        a, axis = ravel(a), axis or 0
    axis = as_axis(axis, a.ndim)
    if counts.dtype.kind not in "biu" and counts.size:
        raise TypeError(f"repeats must be integers, not {counts.dtype}")
    if counts.shape not in ((), (1,), (a.shape[axis],)):
        raise ValueError(f"repeats of shape {counts.shape} do not fit an axis of {a.shape[axis]}")
    if total_repeat_length is not None:
        return _repeat_each(a, counts, axis, as_shape((total_repeat_length,))[0])
    total = _known_total(counts) if a.shape[axis] else 0
    return _repeat_all(a, total, axis) if counts.size == 1 else _repeat_each(a, counts, axis, total)


def _known_total(counts: Any) -> int:
    if is_traced(counts):
        raise TracerError("traced repeats give a result of unknown size; give total_repeat_length=")
    if is_constant(counts):
        counts = np.asarray(counts)
    with using_trace(None):
        if (counts < 0).any():
            raise ValueError("repeats may not contain negative values.")
        return int(counts.sum())


def _with_axis(a: Array, axis: int, *extents: int) -> Shape:
    return (*a.shape[:axis], *extents, *a.shape[axis + 1 :])


@staged("a")
def _repeat_all(a: Array, count: int, axis: int) -> Array:
    extent = a.shape[axis]
    spaced = reshape(a, _with_axis(a, axis, extent, 1))
    copies = broadcast(spaced, _with_axis(a, axis, extent, count))
    return reshape(copies, _with_axis(a, axis, extent * count))


@staged("a", "counts")
def _repeat_each(a: Array, counts: Array, axis: int, total: int) -> Array:
    ends = cumsum(broadcast(convert(counts, INT64), (a.shape[axis],)))
    positions = cumsum(zeros(total, INT64).at[ends].add(1, mode="drop"))
    return a.at[(slice(None),) * axis + (positions,)].get(mode="clip")


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Take an array apart along an axis."""
    x = as_operand(x)
    if not x.ndim:
        raise ValueError("Input array must be at least 1-d.")
    others = (slice(None),) * as_axis(axis, x.ndim)
    return tuple(x[*others, position] for position in range(x.shape[axis]))
