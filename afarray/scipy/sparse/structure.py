"""Checks and conversions of a sparse matrix's index arrays.

Indices that are not traced are worked on at once, even under `jit`. They then stay known, so they
can be checked and can decide how many entries a result has.
"""

from __future__ import annotations

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32, INT64, DType
from afarray.core.pytree import flatten
from afarray.core.trace import is_traced, tracing, using_trace
from afarray.core.types import Shape
from afarray.numpy.indexing.bounds import as_signed, known_extremes
from afarray.ops import indexing, reductions
from afarray.runtime.bind import apply, convert


def at_once(*values: ArrayLike) -> using_trace:
    """Leave the current trace, unless one of these values belongs to a trace."""
    traced = tracing.trace is not None and any(map(is_traced, flatten(values)[0]))
    return using_trace(tracing.trace if traced else None)


def index_dtype(*extents: int) -> DType:
    return INT32 if max(extents) < 2**31 - 2**8 else INT64  # with room for a product's padding


def pick(x: Array, positions: Array) -> Array:
    """Return `x[positions]`, clamping them."""
    if not positions.size or not x.size:
        return xp.zeros(positions.shape + x.shape[1:], x.dtype)
    return apply(indexing.gather, x, positions)


def add_up(shape: Shape, values: Array, *positions: Array) -> Array:
    """Sum values into an array of zeros, dropping those whose position is outside it."""
    zeros = xp.zeros(shape, values.dtype)
    if not zeros.size or not values.size:
        return zeros
    return apply(indexing.scatter, zeros, values, *positions, op="add", unique=False)


def as_indices(values: ArrayLike, name: str) -> Array:
    with at_once(values):
        indices = xp.asarray(values)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be a vector of integers, not {indices._type}")
    return indices


def within(indices: Array, extent: int, dtype: DType, name: str) -> Array:
    """Cast indices, after refusing those that are known to lie outside an axis."""
    low, high = known_extremes(indices) or (0, -1)
    if low < 0 or high >= extent:
        raise ValueError(f"{name} must be from 0 to {extent - 1}, not {low if low < 0 else high}")
    with at_once(indices):
        if is_traced(indices) and not xp.can_cast(indices.dtype, dtype):  # a cast would wrap
            indices = as_signed(indices, extent).clip(-1, extent)
        return convert(indices, dtype)


def longest_run(starts: Array) -> int | None:
    """Return the most entries between two of `starts`, if that is known. Refuse a fall."""
    if is_traced(starts):
        return None
    with at_once():
        shortest, longest = known_extremes(xp.diff(starts)) or (0, 0)
    if shortest < 0:
        raise ValueError("indptr must be a non-decreasing sequence")
    return longest


def expand(starts: Array, count: int) -> Array:
    """Return the run that each of `count` entries is in."""
    with at_once(starts):
        ends = starts[1:]
        return xp.cumsum(add_up((count,), xp.ones_like(ends), ends), dtype=starts.dtype)


def compress(runs: Array, count: int) -> Array:
    """Return where each of `count` runs starts, and the last one ends."""
    with at_once(runs):
        return xp.cumsum(add_up((count + 1,), xp.ones_like(runs), runs + 1), dtype=runs.dtype)


def _order(major: Array, minor: Array) -> Array:
    if major.dtype != INT32:
        return xp.lexsort((minor, major))
    keys = major.astype(INT64) * (minor.max(initial=0) + 1) + minor
    is_sorted = not is_traced(keys) and (keys[:-1] <= keys[1:]).all()
    return xp.arange(len(keys)) if is_sorted else xp.argsort(keys)


def merge(data: Array, major: Array, minor: Array) -> tuple[Array, Array, Array]:
    """Sort entries and sum those at one place. With traced indices the others stay, as zeros."""
    with at_once(major, minor):
        order = _order(major, minor)
        major, minor, places = pick(major, order), pick(minor, order), xp.arange(len(order))
        first = (major != xp.roll(major, 1)) | (minor != xp.roll(minor, 1)) | (places == 0)
        if is_traced(first):
            slots = apply(reductions.cumulate, places * first, axis=0, op="maximum")
        else:
            slots, major, minor = xp.cumsum(first) - 1, major[first], minor[first]
    data = pick(data, order)
    if is_traced(first) or len(major) < len(data):
        data = add_up((len(major), *data.shape[1:]), data, slots)
    return data, major, minor
