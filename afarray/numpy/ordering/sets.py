"""Distinct elements, membership, and the operations on sets.

The size of a result depends on the values, so under `jit` it is given as `size=`. A result is cut
to that size, or filled up with `fill_value`, which by default is its first element.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT64
from afarray.numpy.arguments import as_axis
from afarray.numpy.creation.basic import arange, asarray, ones, zeros
from afarray.numpy.elementwise.logic import isnan
from afarray.numpy.manipulation.shapes import concatenate, ravel
from afarray.numpy.ordering.searching import flatnonzero, result_size, where
from afarray.numpy.ordering.sorting import argsort, lexsort, searchsorted, sort
from afarray.numpy.promotion import promote
from afarray.numpy.statistics.cumulative import cumsum
from afarray.ops import indexing
from afarray.runtime.bind import apply, broadcast, convert, move_axis, reshape
from afarray.runtime.eager import staged

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

# Up to this many test elements, comparing with each costs less than sorting and searching.
_COMPARE_ALL_LIMIT = 32


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: Array
    inverse_indices: Array


def _rows(x: Array, positions: Array) -> Array:
    """Return `x[positions]` with the positions clamped, or zeros if `x` has no elements."""
    if not x.size:
        return zeros(positions.shape + x.shape[1:], x.dtype)
    return apply(indexing.gather, x, positions)


def _pick(values: Array, chosen: Array, size: int, fill_value: Array | None) -> tuple[Array, Array]:
    """Return the chosen rows and their positions, which in the filling are `len(values)`."""
    positions = flatnonzero(chosen, size=size, fill_value=len(values))
    picked = _rows(values, positions)
    real = reshape(positions < len(values), (size,) + (1,) * (values.ndim - 1))
    fill = picked[:1] if fill_value is None else convert(fill_value, values.dtype)
    return where(real, picked, broadcast(fill, picked.shape)), positions


def _run_starts(ordered: Array, equal_nan: bool) -> Array:
    """Mark each of the sorted rows that differs from the one before it."""
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and ordered.ndim == 1:
        differs &= ~isnan(ordered[:-1])  # all that follows a NaN is NaN
    first = ones(min(len(ordered), 1), BOOL)
    return concatenate([first, differs.any(tuple(range(1, ordered.ndim)))])


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    size: int | None = None,
    fill_value: ArrayLike = None,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements, or slices along `axis`, in order even with `sorted=False`.

    The flags add each one's first position, the positions that rebuild `ar`, and the counts. As in
    NumPy, slices that hold a NaN are always distinct.

    >>> xp.unique(xp.asarray([3, 1, 3]), size=3, fill_value=-1).tolist()
    [1, 3, -1]
    """
    ar = asarray(ar)
    axis = None if axis is None else as_axis(axis, ar.ndim)
    ordered, starts, order = _sort_runs(ar, axis, equal_nan, return_index or return_inverse)
    size = result_size(starts, size, "unique")
    results = _describe_runs(
        ordered,
        starts,
        order,
        fill_value,
        size=size,
        axis=axis or 0,
        index=return_index,
        inverse_shape=(ar.shape if axis is None else starts.shape) if return_inverse else None,
        counts=return_counts,
    )
    return results if len(results) > 1 else results[0]


@staged("ar")
def _sort_runs(
    ar: Array, axis: int | None, equal_nan: bool, with_order: bool
) -> tuple[Array, Array, Any]:
    """Return the sorted rows, where each run of equal ones starts, and perhaps the order."""
    rows = ravel(ar) if axis is None else move_axis(ar, axis, 0)
    order: Array | None
    if rows.ndim > 1:
        keys = reshape(rows, (len(rows), math.prod(rows.shape[1:]))).T[::-1]
        order = lexsort(keys) if keys.size else arange(len(rows))
    else:
        order = argsort(rows, stable=True) if with_order else None
    ordered = sort(rows) if order is None else _rows(rows, order)
    return ordered, _run_starts(ordered, equal_nan), order


@staged("ordered", "starts", "order", "fill_value", keep_weak=True)
def _describe_runs(
    ordered: Array,
    starts: Array,
    order: Any = None,
    fill_value: Array | None = None,
    *,
    size: int,
    axis: int,
    index: bool,
    inverse_shape: tuple[int, ...] | None,
    counts: bool,
) -> tuple[Array, ...]:
    # One more than is asked for, because a run ends where the next one starts.
    values, bounds = _pick(ordered, starts, size + 1, fill_value)
    results = [move_axis(values[:size], 0, axis)]
    if index:
        results.append(_rows(order, where(bounds < len(order), bounds, 0)[:size]))
    if inverse_shape is not None:
        runs = cumsum(starts, dtype=INT64) - 1
        inverse = apply(
            indexing.scatter, zeros(len(runs), INT64), runs, order, op="set", unique=True
        )
        results.append(reshape(inverse, inverse_shape))
    if counts:
        results.append(bounds[1:] - bounds[:-1])
    return tuple(results)


def unique_all(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike = None
) -> UniqueAllResult:
    """Return the distinct elements, their first positions, the inverse and the counts."""
    found = unique(x, True, True, True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueAllResult(*found)


def unique_counts(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike = None
) -> UniqueCountsResult:
    """Return the distinct elements and how often each occurs."""
    found = unique(x, return_counts=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueCountsResult(*found)


def unique_inverse(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike = None
) -> UniqueInverseResult:
    """Return the distinct elements, and the positions in them that rebuild `x`."""
    found = unique(x, return_inverse=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueInverseResult(*found)


def unique_values(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike = None
) -> Array:
    """Return the distinct elements in order. Each NaN is distinct."""
    return unique(x, equal_nan=False, size=size, fill_value=fill_value)


@staged("element", "test_elements")
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    method: str = "auto",
    kind: str | None = None,
) -> Array:
    """Tell which elements are among the test elements.

    `method` is "compare_all", or "binary_search" or "sort", which both sort and search. NumPy's
    `kind` and `assume_unique` are hints that cannot change the result.
    """
    if method not in ("auto", "compare_all", "binary_search", "sort"):
        raise ValueError(f"method {method!r} is not supported")
    if kind not in (None, "sort", "table"):
        raise ValueError(f"Invalid kind: {kind!r}. Please use None, 'sort' or 'table'.")
    tests = ravel(test_elements)
    few = method == "auto" and tests.size <= _COMPARE_ALL_LIMIT
    if few or method == "compare_all" or not tests.size:
        found = (element[..., None] == tests).any(-1)
    elif {element.dtype.kind, tests.dtype.kind} == {"i", "u"}:
        # Promotion could round these. Only the non-negative int64 values exist in both dtypes.
        signed = convert(element, INT64)
        found = _search(signed, convert(tests, INT64)) & (signed >= 0)
    else:
        found = _search(*promote(element, tests))
    return ~found if invert else found


def _search(element: Array, tests: Array) -> Array:
    ordered = sort(tests)
    return _rows(ordered, searchsorted(ordered, element)) == element


def _distinct(ar: Array, assume_unique: bool) -> tuple[Array, Array]:
    """Return the sorted elements, and a mask that keeps one of each."""
    ordered = sort(ravel(ar))
    return ordered, ones(ar.size, BOOL) if assume_unique else _run_starts(ordered, True)


def _collect(
    name: str, values: Array, chosen: Array, size: int | None, fill_value: ArrayLike
) -> Array:
    return _compress(values, chosen, fill_value, size=result_size(chosen, size, name))


@staged("values", "chosen", "fill_value", keep_weak=True)
def _compress(values: Array, chosen: Array, fill_value: Array | None = None, *, size: int) -> Array:
    return _pick(values, chosen, size, fill_value)[0]


def union1d(
    ar1: ArrayLike, ar2: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = None
) -> Array:
    """Return the distinct elements that are in either array, in order."""
    return unique(concatenate([ar1, ar2], axis=None), size=size, fill_value=fill_value)


def intersect1d(
    ar1: ArrayLike,
    ar2: ArrayLike,
    assume_unique: bool = False,
    return_indices: bool = False,
    *,
    size: int | None = None,
    fill_value: ArrayLike = None,
) -> Any:
    """Return the distinct elements that are in both arrays, and perhaps their first positions."""
    common = _collect("intersect1d", *_shared(ar1, ar2, assume_unique), size, fill_value)
    if return_indices:
        return common, _first_positions(ar1, common), _first_positions(ar2, common)
    return common


@staged("ar1", "ar2")
def _shared(ar1: Array, ar2: Array, assume_unique: bool) -> tuple[Array, Array]:
    ar1, ar2 = promote(ar1, ar2)
    ordered, distinct = _distinct(ar1, assume_unique)
    return ordered, distinct & isin(ordered, ar2)


@staged("ar", "values")
def _first_positions(ar: Array, values: Array) -> Array:
    flat = convert(ravel(ar), values.dtype)
    order = argsort(flat, stable=True)
    return _rows(order, searchsorted(_rows(flat, order), values))


def setdiff1d(
    ar1: ArrayLike,
    ar2: ArrayLike,
    assume_unique: bool = False,
    *,
    size: int | None = None,
    fill_value: ArrayLike = None,
) -> Array:
    """Return the distinct elements of `ar1` that `ar2` lacks: sorted, unless assumed unique."""
    return _collect("setdiff1d", *_difference(ar1, ar2, assume_unique), size, fill_value)


@staged("ar1", "ar2")
def _difference(ar1: Array, ar2: Array, assume_unique: bool) -> tuple[Array, Array]:
    if assume_unique:
        return ravel(ar1), isin(ravel(ar1), ar2, invert=True)
    ordered, distinct = _distinct(ar1, False)
    return ordered, distinct & isin(ordered, ar2, invert=True)


def setxor1d(
    ar1: ArrayLike,
    ar2: ArrayLike,
    assume_unique: bool = False,
    *,
    size: int | None = None,
    fill_value: ArrayLike = None,
) -> Array:
    """Return the distinct elements that are in exactly one of the arrays, in order."""
    return _collect("setxor1d", *_unshared(ar1, ar2, assume_unique), size, fill_value)


@staged("ar1", "ar2")
def _unshared(ar1: Array, ar2: Array, assume_unique: bool) -> tuple[Array, Array]:
    ar1, ar2 = promote(ar1, ar2)
    halves = _difference(ar1, ar2, assume_unique), _difference(ar2, ar1, assume_unique)
    values, chosen = map(concatenate, zip(*halves, strict=True))
    order = argsort(values)
    return _rows(values, order), _rows(chosen, order)
