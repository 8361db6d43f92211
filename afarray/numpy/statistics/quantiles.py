"""Quantiles, percentiles and medians, found by selecting the elements of a few ranks.

`overwrite_input` permits NumPy to spoil its operand, a permission that is never needed here.
"""

from __future__ import annotations

import math

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT16, FLOAT32, INT64, DType
from afarray.core.types import Shape
from afarray.numpy.arguments import Axes, as_axes, chosen_dtype, refuse_out
from afarray.numpy.elementwise.arithmetic import clip, maximum
from afarray.numpy.elementwise.logic import isnan
from afarray.numpy.elementwise.rounding import ceil, floor, rint
from afarray.numpy.known import known_anywhere
from afarray.numpy.manipulation.shapes import concatenate
from afarray.numpy.ordering.searching import where
from afarray.numpy.ordering.selection import at_ranks
from afarray.numpy.ordering.sorting import argsort, sort, take_rows
from afarray.numpy.promotion import common_dtype, promote_inexact, widen_half
from afarray.numpy.statistics.averages import aligned_weights
from afarray.numpy.statistics.cumulative import cumsum
from afarray.runtime.bind import convert, filled, reshape, transpose
from afarray.runtime.eager import staged

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

# Hyndman and Fan's alpha and beta, for the methods that interpolate linearly between neighbours.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
# The position, from the count and the quantile, for the methods that choose one element.
_CHOICES = {
    "inverted_cdf": lambda count, q: ceil(count * q) - 1,
    "closest_observation": lambda count, q: rint(count * q) - 1,
    "lower": lambda count, q: floor((count - 1) * q),
    "higher": lambda count, q: ceil((count - 1) * q),
    "nearest": lambda count, q: rint((count - 1) * q),
}
_METHODS = ("linear", "midpoint", "averaged_inverted_cdf", *_PLOTTING_POSITIONS, *_CHOICES)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Array:
    """Return the values that fractions `q` of the elements lie below, by one of NumPy's methods.

    The axes of `q` come first in the result.

    >>> xp.quantile(xp.arange(5), [0.5, 0.875]).tolist()
    [2.0, 3.5]
    """
    _check(q, 1, out, method, weights)
    return _quantile(a, q, weights, axis, method, keepdims)


def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Array:
    """As `quantile`, with `q` from 0 to 100."""
    _check(q, 100, out, method, weights)
    return _quantile(a, q, weights, axis, method, keepdims, in_percent=True)


def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Array:
    """As `quantile`, of the elements that are not NaN."""
    _check(q, 1, out, method, weights)
    return _quantile(a, q, weights, axis, method, keepdims, skip_nan=True)


def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike = None,
) -> Array:
    """As `percentile`, of the elements that are not NaN."""
    _check(q, 100, out, method, weights)
    return _quantile(a, q, weights, axis, method, keepdims, in_percent=True, skip_nan=True)


def median(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Return the middle element in order, or the mean of the middle two."""
    refuse_out(out)
    return _median(a, axis, keepdims, skip_nan=False)


def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """As `median`, of the elements that are not NaN."""
    refuse_out(out)
    return _median(a, axis, keepdims, skip_nan=True)


def _check(q: ArrayLike, whole: int, out: None, method: str, weights: ArrayLike) -> None:
    refuse_out(out)
    if method not in _METHODS:
        raise ValueError(f"{method!r} is not a valid method. Use one of: {', '.join(_METHODS)}")
    if known_anywhere(lambda q: ~((q >= 0) & (q <= whole)), q):
        raise ValueError(f"q must be in the range [0, {whole}]")
    if weights is None:
        return
    if method != "inverted_cdf":
        raise ValueError(f"Only method 'inverted_cdf' supports weights. Got: {method}.")
    if known_anywhere(lambda w: ~((w >= 0) & (w < math.inf)) | (w == 0).all(), weights):
        raise ValueError("weights must be finite, not negative, and not all zero")


def _as_rows(a: Array, axis: Axes, keepdims: bool) -> tuple[Array, Shape]:
    """Return a matrix with a row for each set of reduced elements, and the shape of the results."""
    axes = as_axes(axis, a.ndim)
    kept = [number for number in range(a.ndim) if number not in axes]
    count, length = (math.prod(a.shape[number] for number in part) for part in (kept, axes))
    numbers = range(a.ndim) if keepdims else kept
    shape = tuple(1 if number in axes else a.shape[number] for number in numbers)
    return reshape(transpose(a, [*kept, *axes]), (count, length)), shape


def _counts(rows: Array, skip_nan: bool) -> Array:
    """Return a column of how many elements of each row take part. Any others sort last."""
    if skip_nan and rows._type.kind in "fc":
        return (~isnan(rows)).sum(1, keepdims=True)
    return filled(rows.shape[1], (len(rows), 1), INT64)


def _elements(rows: Array, counts: Array, *ranks: Array) -> list[Array]:
    """Return the elements of some matrices of ranks, each kept within its row's count."""
    last = maximum(counts - 1, 0)
    found = at_ranks(rows, concatenate([clip(convert(x, INT64), 0, last) for x in ranks], 1))
    width = ranks[0].shape[1]
    return [found[:, n * width : (n + 1) * width] for n in range(len(ranks))]


def _spoiled(results: Array, rows: Array, skip_nan: bool) -> Array:
    """Put NaN in the results of each row that has one, unless those are skipped."""
    if skip_nan or rows._type.kind not in "fc":
        return results
    if rows._type.kind == "c":  # NumPy gives the one that sorts last
        last = sort(rows)[:, -1:]
        return where(isnan(last), last, results)
    return where(isnan(rows).any(1, keepdims=True), math.nan, results)


@staged("a")
def _median(a: Array, axis: Axes, keepdims: bool, skip_nan: bool) -> Array:
    rows, shape = _as_rows(a, axis, keepdims)
    if not rows.size:
        return reshape(rows.mean(1), shape)
    counts = _counts(rows, skip_nan)
    if rows.shape[1] % 2 and not skip_nan:
        (middle,) = promote_inexact(*_elements(rows, counts, counts >> 1))
    else:
        low, high = promote_inexact(*_elements(rows, counts, (counts - 1) >> 1, counts >> 1))
        between = convert((widen_half(low) + widen_half(high)) / 2, low.dtype)
        middle = where(counts & 1, low, between)
    return reshape(_spoiled(middle, rows, skip_nan), shape)


@staged("a", "q", "weights", keep_weak=True)
def _quantile(
    a: Array,
    q: Array,
    weights: Array | None = None,
    axis: Axes = None,
    method: str = "linear",
    keepdims: bool = False,
    in_percent: bool = False,
    skip_nan: bool = False,
) -> Array:
    if a.dtype.kind == "c":
        raise TypeError("a must be an array of real numbers")
    a, q = convert(a, a.dtype), q / 100 if in_percent else q
    rows, shape = _as_rows(a, axis, keepdims)
    if method == "linear" and q._type.kind != "f":
        method = "lower"  # the ends need no interpolation, so as in NumPy the dtype stays
    (q,) = promote_inexact(q)
    if skip_nan and not rows.shape[1]:
        return filled(math.nan, q.shape + shape, promote_inexact(a)[0].dtype)
    if a.dtype.kind == "b" and method not in _CHOICES:
        raise TypeError(f"the method {method!r} cannot interpolate between booleans")
    fractions = widen_half(convert(reshape(q, (1, q.size)), q.dtype))
    counts = _counts(rows, skip_nan)
    count = convert(counts, fractions.dtype)
    if weights is not None:
        weights, _ = _as_rows(aligned_weights(weights, a, axis), axis, keepdims)
        results = _weighted(rows, weights, fractions)
    elif method in _CHOICES:
        (results,) = _elements(rows, counts, _CHOICES[method](count, fractions))
    else:
        position = clip(_position(method, count, fractions), 0, maximum(count - 1, 0))
        before = floor(position)
        low, high = _elements(rows, counts, before, convert(before, INT64) + 1)
        results = _blend(low, high, position - before, common_dtype(a, q))
    return reshape(_spoiled(results, rows, skip_nan).T, q.shape + shape)


def _position(method: str, count: Array, q: Array) -> Array:
    """Return where among the sorted elements a quantile lies, which may be between two."""
    if method == "linear":
        return (count - 1) * q
    if method == "midpoint":
        return (floor((count - 1) * q) + ceil((count - 1) * q)) / 2
    if method == "averaged_inverted_cdf":
        return (floor(count * q) + ceil(count * q) - 1) / 2
    alpha, beta = _PLOTTING_POSITIONS[method]
    return count * q + (alpha + q * (1 - alpha - beta)) - 1


def _blend(low: Array, high: Array, share: Array, dtype: DType) -> Array:
    """Interpolate from the nearer end, so that both ends are exact."""
    if low._type.kind != "f":
        low, high = convert(low, dtype), convert(high, dtype)
    gap, share = high - low, convert(share, FLOAT32 if dtype == FLOAT16 else dtype)
    return convert(where(share < 0.5, low + gap * share, high - gap * (1 - share)), dtype)


def _weighted(rows: Array, weights: Array, fractions: Array) -> Array:
    """Return the first element at which the share of the weight so far reaches each fraction."""
    order = argsort(rows)
    rows, weights = take_rows(rows, order), convert(take_rows(weights, order), chosen_dtype(float))
    totals = cumsum(where(isnan(rows), 0, weights), 1)
    shares = convert(totals / totals[:, -1:], fractions.dtype)[:, None]
    return take_rows(rows, ((shares < fractions[:, :, None]) | (shares == 0)).sum(2))
