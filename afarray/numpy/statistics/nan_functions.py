"""Reductions and running totals that pass over NaN."""

from __future__ import annotations

import math

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL
from afarray.numpy.arguments import Axes, DTypeLike, chosen_dtype, refuse_out
from afarray.numpy.elementwise.arithmetic import sqrt
from afarray.numpy.elementwise.logic import isnan
from afarray.numpy.known import known_anywhere
from afarray.numpy.ordering import searching
from afarray.numpy.statistics import totals
from afarray.numpy.statistics.cumulative import cumprod, cumsum
from afarray.ops import reductions
from afarray.runtime.bind import convert, scalar
from afarray.runtime.eager import staged

__all__ = [
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _neutralised(a: Array, op: str) -> Array:
    """Replace NaN by the value that makes no difference to `op`."""
    if a._type.kind not in "fc":
        return a
    return searching.where(isnan(a), scalar(reductions.identity(op, a.dtype), a.dtype), a)


def _counted(a: Array, where: Array | None) -> Array:
    """Return the mask of the elements that take part."""
    if where is None:
        return ~isnan(a)
    if where.dtype != BOOL:
        raise TypeError(f"where= must be boolean, not {where.dtype}")
    return ~isnan(a) & where


@staged("a", "initial", "where")
def nansum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
) -> Array:
    """Add the elements that are not NaN."""
    return totals.sum(_neutralised(a, "add"), axis, dtype, out, keepdims, initial, where)


@staged("a", "initial", "where")
def nanprod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
) -> Array:
    """Multiply the elements that are not NaN."""
    return totals.prod(_neutralised(a, "multiply"), axis, dtype, out, keepdims, initial, where)


@staged("a")
def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: None = None
) -> Array:
    """Return running sums, to which NaN adds nothing."""
    return cumsum(_neutralised(a, "add"), axis, dtype, out)


@staged("a")
def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: None = None
) -> Array:
    """Return running products, in which NaN counts as one."""
    return cumprod(_neutralised(a, "multiply"), axis, dtype, out)


@staged("a", "initial", "where")
def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
) -> Array:
    """Return the largest element, or NaN if there is nothing else."""
    refuse_out(out)
    return _extreme("maximum", a, axis, keepdims, initial, where)


@staged("a", "initial", "where")
def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
) -> Array:
    """Return the smallest element, or NaN if there is nothing else."""
    refuse_out(out)
    return _extreme("minimum", a, axis, keepdims, initial, where)


def _extreme(
    op: str, a: Array, axis: Axes, keepdims: bool, initial: Array | None, where: Array | None
) -> Array:
    if a._type.kind not in "fc":
        return totals.reduce_axes(op, a, axis, keepdims, initial, where)
    initial = None if initial is None else convert(initial, a.dtype)
    start = None if initial is None else _neutralised(initial, op)
    found = totals.reduce_axes(op, _neutralised(a, op), axis, keepdims, start, where)
    any_counted = totals.any(_counted(a, where), axis, keepdims=keepdims)
    return searching.where(any_counted, found, math.nan if initial is None else initial)


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool = False
) -> Array:
    """Return the first position of the largest element that is not NaN.

    Where there is none, that is a ValueError, or -1 if `a` is traced.
    """
    refuse_out(out)
    return _require_found(_position(a, "maximum", axis, keepdims))


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool = False
) -> Array:
    """As `nanargmax`, for the smallest element."""
    refuse_out(out)
    return _require_found(_position(a, "minimum", axis, keepdims))


@staged("a")
def _position(a: Array, op: str, axis: int | None, keepdims: bool) -> Array:
    find = searching.argmax if op == "maximum" else searching.argmin
    found = find(_neutralised(a, op), axis, keepdims=keepdims)
    return searching.where(totals.all(isnan(a), axis, keepdims=keepdims), -1, found)


def _require_found(positions: Array) -> Array:
    if known_anywhere(lambda found: found < 0, positions):
        raise ValueError("All-NaN slice encountered")
    return positions


def _require_inexact(a: Array, dtype: DTypeLike) -> None:
    if chosen_dtype(dtype, a.dtype).kind in "biu":
        raise TypeError("If a is inexact, then dtype must be inexact")


@staged("a", "where")
def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    keepdims: bool = False,
    where: ArrayLike = None,
) -> Array:
    """Return the average of the elements that are not NaN."""
    if a._type.kind in "fc":
        _require_inexact(a, dtype)
        where = _counted(a, where)
    return totals.mean(a, axis, dtype, out, keepdims, where=where)


@staged("a", "where", "mean")
def nanvar(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: ArrayLike = None,
    mean: ArrayLike = None,
    *,
    correction: float | None = None,
) -> Array:
    """Return the variance of the elements that are not NaN; NaN if they are `ddof` or fewer."""
    is_inexact = a._type.kind in "fc"
    if is_inexact:
        _require_inexact(a, dtype)
        a, where = _neutralised(a, "add"), _counted(a, where)
    variance = totals.var(
        a, axis, dtype, out, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    if not is_inexact:
        return variance
    enough = totals.sum(where, axis, keepdims=keepdims) > (correction or ddof)
    return searching.where(enough, variance, math.nan)


@staged("a", "where", "mean")
def nanstd(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: ArrayLike = None,
    mean: ArrayLike = None,
    *,
    correction: float | None = None,
) -> Array:
    """Return the square root of `nanvar`."""
    variance = nanvar(a, axis, dtype, out, ddof, keepdims, where, mean, correction=correction)
    return convert(sqrt(variance), variance.dtype)
