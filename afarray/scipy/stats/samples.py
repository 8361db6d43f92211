"""Statistics of a sample."""

from __future__ import annotations

import math
from typing import NamedTuple

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import as_axis
from afarray.ops import reductions
from afarray.runtime.bind import apply
from afarray.runtime.eager import staged


class ModeResult(NamedTuple):
    mode: Array
    count: Array  # type: ignore[assignment]


def _omits(nan_policy: str) -> bool:
    if nan_policy not in ("propagate", "omit"):
        raise ValueError(f"nan_policy must be 'propagate' or 'omit', not {nan_policy!r}")
    return nan_policy == "omit"


def _lines(a: Array, axis: int | None) -> Array:
    return a.ravel() if axis is None else xp.moveaxis(a, axis, -1)


def _run_starts(ordered: Array) -> tuple[Array, Array]:
    """Return where each element's run of equal ones starts, and whether it is the first."""
    before = xp.roll(ordered, 1, -1)
    first = (ordered != before) & ~(xp.isnan(ordered) & xp.isnan(before))
    places = xp.where(first, xp.arange(ordered.shape[-1]), 0)
    starts = apply(reductions.cumulate, places, axis=places.ndim - 1, op="maximum")
    return starts, starts == xp.arange(ordered.shape[-1])


@staged("a")
def mode(
    a: ArrayLike, axis: int | None = 0, nan_policy: str = "propagate", keepdims: bool = False
) -> ModeResult:
    """Return the most common value, the smallest if several are, and its count."""
    ordered = xp.sort(_lines(xp.atleast_1d(a), axis))
    counts = xp.arange(1, ordered.shape[-1] + 1) - _run_starts(ordered)[0]
    counts = xp.where(xp.isnan(ordered) & _omits(nan_policy), 0, counts)
    if ordered.shape[-1]:
        values = xp.take_along_axis(ordered, counts.argmax(-1, keepdims=True), -1, mode="clip")
    else:
        values = xp.full((*ordered.shape[:-1], 1), math.nan)
    shape = xp.atleast_1d(a).sum(axis, keepdims=keepdims).shape
    return ModeResult(values.reshape(shape), counts.max(-1, initial=0).reshape(shape))


@staged("a")
def rankdata(
    a: ArrayLike, method: str = "average", *, axis: int | None = None, nan_policy: str = "propagate"
) -> Array:
    """Rank from 1, as floats. Ties get the "average", "min", "max", "dense" or "ordinal" rank."""
    lines = _lines(a, axis)
    order, count = xp.argsort(lines, stable=True), lines.shape[-1]
    ordered = xp.take_along_axis(lines, order, -1, mode="clip")
    starts, first = _run_starts(ordered)
    lowest, highest = starts + 1, count - _run_starts(ordered[..., ::-1])[0][..., ::-1]
    ranks = {
        "average": (lowest + highest) / 2,
        "min": lowest,
        "max": highest,
        "dense": xp.cumsum(first, -1),
        "ordinal": xp.broadcast_to(xp.arange(1, count + 1), lines.shape),
    }
    if method not in ranks:
        raise ValueError(f"method must be one of {list(ranks)}, not {method!r}")
    found = xp.take_along_axis(ranks[method].astype(float), xp.argsort(order), -1, mode="clip")
    missing = xp.isnan(lines) if _omits(nan_policy) else xp.isnan(lines).any(-1, keepdims=True)
    found = xp.where(missing, math.nan, found)
    return found if axis is None else xp.moveaxis(found, -1, as_axis(axis, a.ndim))


@staged("a")
def sem(
    a: ArrayLike,
    axis: int | None = 0,
    ddof: int = 1,
    nan_policy: str = "propagate",
    *,
    keepdims: bool = False,
) -> Array:
    """Return the standard error of the mean."""
    variance = (xp.nanvar if _omits(nan_policy) else xp.var)(a, axis, ddof=ddof, keepdims=keepdims)
    return xp.sqrt(variance / (~xp.isnan(a)).sum(axis, variance.dtype, keepdims=keepdims))
