"""Running sums and products, and the differences that undo them."""

from __future__ import annotations

import operator

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL
from afarray.numpy.arguments import DTypeLike, as_axis, refuse_out
from afarray.numpy.manipulation.shapes import concatenate, ravel
from afarray.numpy.statistics.totals import accumulation_dtype
from afarray.ops import reductions
from afarray.runtime.bind import apply, broadcast, convert, filled
from afarray.runtime.eager import staged

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff", "ediff1d"]


def accumulate(op: str, a: Array, axis: int | None, dtype: DTypeLike, start: bool = False) -> Array:
    """Combine with the elementwise primitive `op`; with `start`, its identity comes first."""
    if axis is None or not a.ndim:
        a, axis = ravel(a), axis or 0
    axis = as_axis(axis, a.ndim)
    a = convert(a, accumulation_dtype(a, dtype))
    if a.size and a.shape[axis] > 1:
        a = apply(reductions.cumulate, a, axis=axis, op=op)
    if not start:
        return a
    first = filled(reductions.identity(op, a.dtype), _one_along(a, axis), a.dtype)
    return concatenate([first, a], axis)


def _one_along(a: Array, axis: int) -> tuple[int, ...]:
    return (*a.shape[:axis], 1, *a.shape[axis + 1 :])


@staged("a")
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: None = None
) -> Array:
    """Return the running sum along an axis, by default of the flattened array."""
    refuse_out(out)
    return accumulate("add", a, axis, dtype)


@staged("a")
def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: None = None
) -> Array:
    """Return the running product along an axis, by default of the flattened array."""
    refuse_out(out)
    return accumulate("multiply", a, axis, dtype)


@staged("x")
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> Array:
    """Return the running sum along an axis; with `include_initial`, zero comes first."""
    return accumulate("add", x, _required_axis(x, axis), dtype, include_initial)


@staged("x")
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> Array:
    """Return the running product along an axis; with `include_initial`, one comes first."""
    return accumulate("multiply", x, _required_axis(x, axis), dtype, include_initial)


def _required_axis(x: Array, axis: int | None) -> int:
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension `axis` is required.")
    return axis or 0


@staged("a", "prepend", "append")
def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None
) -> Array:
    """Subtract each element from the next, `n` times over, after adding any values at the ends."""
    if operator.index(n) < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if n == 0:
        return a
    if not a.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = as_axis(axis, a.ndim)
    pieces = [x for x in (prepend, a, append) if x is not None]
    if len(pieces) > 1:
        a = concatenate([x if x.ndim else broadcast(x, _one_along(a, axis)) for x in pieces], axis)
    others = (slice(None),) * axis
    for _ in range(n):
        later, earlier = a[*others, 1:], a[*others, :-1]
        a = later != earlier if a.dtype == BOOL else later - earlier
    return a


@staged("ary", "to_end", "to_begin")
def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Array:
    """Return the differences of the flattened array, between `to_begin` and `to_end`."""
    flat = ravel(ary)
    pieces = [x for x in (to_begin, flat[1:] - flat[:-1], to_end) if x is not None]
    if not all(np.can_cast(x.dtype, flat.dtype, "same_kind") for x in pieces):
        raise TypeError(f"to_begin and to_end must cast to {flat.dtype} under the rule 'same_kind'")
    return concatenate(pieces, None, flat.dtype)
