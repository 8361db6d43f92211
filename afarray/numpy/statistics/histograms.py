"""Functions that sort values into bins and count them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, INT32, INT64, DType
from afarray.core.errors import TracerError
from afarray.core.trace import is_traced
from afarray.numpy.arguments import chosen_dtype
from afarray.numpy.creation.basic import arange, asarray
from afarray.numpy.elementwise.arithmetic import maximum, minimum
from afarray.numpy.indexing.bounds import known_extremes
from afarray.numpy.known import known_anywhere
from afarray.numpy.manipulation.shapes import flip, ndim, stack
from afarray.numpy.ordering.searching import where
from afarray.numpy.ordering.sorting import searchsorted
from afarray.numpy.promotion import common_dtype, promote_inexact
from afarray.numpy.statistics.cumulative import diff
from afarray.numpy.statistics.quantiles import quantile
from afarray.ops import indexing
from afarray.runtime.bind import apply, convert, filled, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = [
    "bincount",
    "digitize",
    "histogram",
    "histogram2d",
    "histogram_bin_edges",
    "histogramdd",
]

_MOST_EVEN_BINS = 2**20  # beyond this, float32 could miss a bin by more than one


def bincount(
    x: ArrayLike, weights: ArrayLike = None, minlength: int = 0, *, length: int | None = None
) -> Array:
    """Count how often each non-negative integer occurs, or add up its `weights`.

    Under `jit`, give the `length` of the result. Larger values are left out, and negative ones,
    which cannot be refused there, count as zero.
    """
    x = asarray(x, int if isinstance(x, list | tuple) and not x else None)
    if x.ndim != 1:
        raise ValueError(f"bincount needs a vector, but the shape is {x.shape}")
    if x.dtype.kind not in "biu":
        raise TypeError(f"bincount needs integers, not {x.dtype}")
    if operator.index(minlength) < 0 or operator.index(length or 0) < 0:
        raise ValueError("minlength and length must not be negative")
    lowest, highest = known_extremes(x) or (0, -1)
    if lowest < 0:
        raise ValueError("bincount cannot count negative numbers")
    if length is None:
        if is_traced(x):
            raise TracerError("the length of a bincount depends on traced values; pass length=")
        length = highest + 1
    return _bincount(x, weights, length=int(max(length, minlength)))


@staged("x", "weights")
def _bincount(x: Array, weights: Array | None = None, *, length: int) -> Array:
    weights = None if weights is None else _as_default_float(weights)
    return _tally(convert(maximum(x, 0), INT64), weights, length)


def _as_default_float(weights: Array) -> Array:
    if weights.dtype.kind == "c":
        raise TypeError(f"the weights must be real, not {weights.dtype}")
    return convert(weights, chosen_dtype(float))


def _tally(bins: Array, weights: Array | None, length: int) -> Array:
    """Add each weight to its bin, if there is such a bin."""
    if weights is None:
        # A GPU adds narrow integers atomically in one instruction.
        ones = filled(1, bins.shape, INT32 if bins.size < 2**31 else INT64)
        return convert(_tally(bins, ones, length), INT64)
    if weights.shape != bins.shape:
        raise ValueError(f"the values have shape {bins.shape}, but the weights {weights.shape}")
    totals = filled(0, (length,), weights.dtype)
    return apply(indexing.scatter, totals, weights, bins, op="add", unique=False)


def digitize(
    x: ArrayLike, bins: ArrayLike, right: bool = False, *, method: str | None = None
) -> Array:
    """Return the number of each value's bin, which has its right edge only with `right`."""
    x, bins = as_operand(x), as_operand(bins)
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError("x and bins may not be complex")
    if bins.ndim != 1:
        raise ValueError(f"bins must be a vector, but its shape is {bins.shape}")
    if known_anywhere(lambda edges: _falls(edges).any() & _falls(edges[::-1]), bins):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return _digitize(x, bins, "left" if right else "right", method or "scan")


def _falls(edges: Any) -> Any:
    return edges[:-1] > edges[1:]


@staged("x", "bins")
def _digitize(x: Array, bins: Array, side: str, method: str) -> Array:
    descends = (bins[:1] > bins[-1:]).any()
    places = searchsorted(where(descends, flip(bins), bins), x, side, method=method)
    return where(descends, bins.size - places, places)


def _spread(a: Array) -> float:
    return float(a.max()) - float(a.min())


def _freedman_diaconis(a: Array) -> float:
    lower, upper = quantile(a, [0.25, 0.75]).tolist()
    return 2 * (upper - lower) * a.size ** (-1 / 3)


def _doane(a: Array) -> float:
    count, deviation = a.size, float(a.std())
    if count <= 2 or not deviation:
        return 0
    skewness = abs(float((((a - a.mean()) / deviation) ** 3).mean()))
    error = math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
    return _spread(a) / (1 + math.log2(count) + math.log2(1 + skewness / error))


_BIN_WIDTHS: dict[str, Callable[[Array], float]] = {
    "auto": lambda a: min(
        max(_freedman_diaconis(a), _BIN_WIDTHS["sqrt"](a) / 2), _BIN_WIDTHS["sturges"](a)
    ),
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": lambda a: _spread(a) / (2 * a.size ** (1 / 3)),
    "scott": lambda a: (24 * math.sqrt(math.pi) / a.size) ** (1 / 3) * float(a.std()),
    "sqrt": lambda a: _spread(a) / math.sqrt(a.size),
    "sturges": lambda a: _spread(a) / (math.log2(a.size) + 1),
}


def _estimated_count(a: Array, rule: str, low: Array, high: Array) -> int:
    if rule not in _BIN_WIDTHS:
        raise ValueError(f"the estimator {rule!r} is not supported; use {', '.join(_BIN_WIDTHS)}")
    inside = a[(a >= low) & (a <= high)]
    width = _BIN_WIDTHS[rule](inside) if inside.size else 0
    if not width:
        return 1
    width = max(width, 1) if a.dtype.kind in "iu" else width
    return max(math.ceil((float(high) - float(low)) / width), 1)


def _outer_edges(a: Array, range: Any) -> tuple[Array, Array]:
    if range is None:
        range = (a.min(), a.max()) if a.size else (0, 1)
    low, high = map(as_operand, range)
    if known_anywhere(lambda low, high: ~(low <= high) | ~(high - low < math.inf), low, high):
        raise ValueError(f"the range [{low}, {high}] must be finite, and must not fall")
    return low, high


@staged("low", "high", keep_weak=True)
def _even_edges(low: Array, high: Array, count: int, dtype: DType) -> Array:
    low, high = (convert(x, x.dtype) for x in promote_inexact(low, high))
    low, high = where(low == high, low - 0.5, low), where(low == high, high + 0.5, high)
    steps = arange(count + 1)
    # The minimum keeps a compiler from fusing the product into the sum, which would round an edge
    # otherwise than NumPy does, and move the values that lie exactly on it to the next bin.
    offsets = minimum(convert(steps, low.dtype) * ((high - low) / count), high - low)
    return convert(where(steps == count, high, low + offsets), dtype)


def _edges(a: Array, bins: Any, range: Any, follows_data: bool) -> Array:
    """Return edges. Even ones have the dtype of the range, or with `follows_data` also of `a`."""
    if not isinstance(bins, str) and ndim(bins):
        if ndim(bins) > 1:
            raise ValueError("`bins` must be 1d, when an array")
        if known_anywhere(_falls, bins):
            raise ValueError("`bins` must increase monotonically, when an array")
        return asarray(bins)
    low, high = _outer_edges(a, range)
    count = _estimated_count(a, bins, low, high) if isinstance(bins, str) else operator.index(bins)
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    dtype = common_dtype(low, high, a) if follows_data else common_dtype(low, high)
    edges = _even_edges(low, high, count, dtype if dtype.kind == "f" else chosen_dtype(float))
    if follows_data and known_anywhere(lambda edges: edges[:-1] >= edges[1:], edges):
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def _real_values(a: ArrayLike) -> Array:
    a = asarray(a)
    if a.dtype.kind == "c":
        raise TypeError("a histogram of complex values is not supported")
    return a.astype("uint8") if a.dtype.kind == "b" else a


def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike = None
) -> Array:
    """Return the edges that `histogram` would use."""
    if isinstance(bins, str) and weights is not None:
        raise TypeError("estimating the number of bins is not supported for weighted data")
    return _edges(_real_values(a), bins, range, follows_data=True)


def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    weights: ArrayLike = None,
    density: bool | None = None,
) -> tuple[Array, Array]:
    """Return the count, or the total weight, of the values in each bin, and the bins' edges.

    `bins` is a number of equal bins over `range`, or the edges. Outside `jit` it may also name one
    of NumPy's estimators. The last bin includes its right edge.

    >>> xp.histogram(xp.asarray([0, 1, 1, 4]), bins=2)[0].tolist()
    [3, 1]
    """
    a = _real_values(a)
    edges = histogram_bin_edges(a, bins, range, weights)
    even = (isinstance(bins, str) or not ndim(bins)) and edges.size <= _MOST_EVEN_BINS
    return _histogram(a, edges, weights, density=bool(density), even=even), edges


def _bin_numbers(values: Array, edges: Array) -> Array:
    """Return each value's bin, or -1 if it has none."""
    numbers = searchsorted(edges[:-1], values, side="right") - 1
    return where(values <= edges[-1], numbers, -1)


def _even_bin_numbers(values: Array, edges: Array) -> Array:
    """As `_bin_numbers` with no search: a proportion finds the bin, or one next to it."""
    dtype, last = np.promote_types(common_dtype(values, edges), FLOAT32), edges.size - 2
    values, edges = convert(values, dtype), convert(edges, dtype)
    inside = (values >= edges[0]) & (values <= edges[-1])
    scale = where(edges[-1] - edges[0] < math.inf, 1, 0.5)
    first = edges[0] * scale
    share = where(inside, (values * scale - first) / (edges[-1] * scale - first), 0)
    guess = minimum(convert(share * (last + 1), INT32), last)
    low, high = (apply(indexing.gather, x, guess) for x in (edges[:-1], edges[1:]))
    return where(inside, minimum(guess - (values < low) + (values >= high), last), -1)


@staged("a", "edges", "weights")
def _histogram(
    a: Array, edges: Array, weights: Array | None = None, *, density: bool, even: bool
) -> Array:
    numbers, count = (_even_bin_numbers if even else _bin_numbers)(a, edges), edges.size - 1
    if weights is None:
        totals = _tally(numbers, None, count)
    else:
        # Weights join their bin one at a time, and in single precision the total would stall.
        wide = {"f": chosen_dtype(float), "c": chosen_dtype(complex)}
        weights_dtype = wide.get(weights.dtype.kind, weights.dtype)
        totals = convert(_tally(numbers, convert(weights, weights_dtype), count), weights.dtype)
    return totals / convert(diff(edges), chosen_dtype(float)) / totals.sum() if density else totals


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Sequence[Any] | None = None,
    weights: ArrayLike = None,
    density: bool | None = None,
) -> tuple[Array, list[Array]]:
    """Return the histogram of points, and its edges along each axis.

    `sample` is a matrix with a row for each point, or a list with a vector for each coordinate.
    """
    columns = _real_values(sample)
    if columns.ndim > 2:
        raise ValueError(f"the sample must be a matrix, but its shape is {columns.shape}")
    if columns.ndim < 2:
        columns = columns.reshape(1, columns.size)
    elif hasattr(sample, "shape"):
        columns = columns.T
    rank = len(columns)
    bins = bins if isinstance(bins, Sequence) or ndim(bins) else [bins] * rank
    ranges = [None] * rank if range is None else range
    if len(bins) != rank or len(ranges) != rank:
        raise ValueError(f"bins and range must have an entry for each of the {rank} dimensions")
    edges = [_edges(*axis, follows_data=False) for axis in zip(columns, bins, ranges, strict=True)]
    return _joint_histogram(columns, *edges, weights=weights, density=bool(density)), edges


@staged("columns", "edges", "weights")
def _joint_histogram(
    columns: Array, *edges: Array, weights: Array | None = None, density: bool
) -> Array:
    shape = tuple(along.size - 1 for along in edges)
    cells = filled(0, columns.shape[1:], INT64)
    for values, along, count in zip(columns, edges, shape, strict=True):
        numbers = _bin_numbers(values, along)
        cells = where((numbers < 0) | (cells < 0), -1, cells * count + numbers)
    weights = None if weights is None else _as_default_float(weights)
    totals = _as_default_float(reshape(_tally(cells, weights, math.prod(shape)), shape))
    if not density:
        return totals
    result = totals
    for axis, along in enumerate(edges):
        result = result / reshape(diff(along), (shape[axis],) + (1,) * (len(shape) - axis - 1))
    return result / totals.sum()


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Sequence[Any] | None = None,
    weights: ArrayLike = None,
    density: bool | None = None,
) -> tuple[Array, Array, Array]:
    """Return the histogram of the points `(x, y)`, and its edges along `x` and along `y`."""
    if (isinstance(bins, Sequence) or ndim(bins)) and len(bins) > 2:
        bins = [bins, bins]
    totals, (x_edges, y_edges) = histogramdd(stack([x, y], 1), bins, range, weights, density)
    return totals, x_edges, y_edges
