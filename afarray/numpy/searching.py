"""Functions that choose elements or find their positions."""

from __future__ import annotations

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL
from afarray.numpy.arguments import as_axis, refuse_out
from afarray.numpy.promotion import broadcast_all, promote
from afarray.ops import elementwise, reductions
from afarray.runtime.bind import apply, convert, reshape
from afarray.runtime.eager import staged

__all__ = ["argmax", "argmin", "where"]


@staged("condition", "x", "y", keep_weak=True)
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array:
    """Take elements from `x` where `condition` holds, and from `y` elsewhere."""
    mask = convert(condition, BOOL, condition.weak_type)
    return apply(elementwise.select, *broadcast_all([mask, *promote(x, y)]))


@staged("a")
def argmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool = False
) -> Array:
    """Return the first position of the largest element, or of the first NaN."""
    refuse_out(out)
    return _position_of("maximum", a, axis, keepdims)


@staged("a")
def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool = False
) -> Array:
    """Return the first position of the smallest element, or of the first NaN."""
    refuse_out(out)
    return _position_of("minimum", a, axis, keepdims)


def _position_of(op: str, a: Array, axis: int | None, keepdims: bool) -> Array:
    if axis is None or not a.ndim:
        as_axis(axis or 0, 1)
        found = apply(reductions.argreduce, reshape(a, (a.size,)), axis=0, op=op)
        return reshape(found, (1,) * a.ndim) if keepdims else found
    axis = as_axis(axis, a.ndim)
    found = apply(reductions.argreduce, a, axis=axis, op=op)
    return reshape(found, (*a.shape[:axis], 1, *a.shape[axis + 1 :])) if keepdims else found
