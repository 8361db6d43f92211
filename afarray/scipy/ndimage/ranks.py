"""Filters that choose one element of a window by its place in their order."""

from __future__ import annotations

import itertools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32, INT64, DType
from afarray.core.types import Shape
from afarray.numpy.arguments import Axes, DTypeLike
from afarray.ops import indexing
from afarray.ops.reductions import identity
from afarray.runtime.bind import apply, convert
from afarray.scipy.compiling import compiled
from afarray.scipy.ndimage.arguments import (
    Integers,
    Modes,
    Window,
    real_input,
    result_dtype,
    truncated,
    window_of,
    window_over,
)
from afarray.scipy.stencils import fold, sliding, view
from afarray.transforms.control import scan, stop_gradient

_SORTED_WINDOW = 49  # elements, up to which a network of exchanges fits in one kernel


def neighbourhood(
    ndim: int, size: Any, footprint: Any, mode: Modes, origin: Integers, axes: Axes
) -> tuple[Window, np.ndarray]:
    """Return a window, and which of its elements count."""
    if footprint is None:
        if size is None:
            raise RuntimeError("a filter needs a size or a footprint")
        window = window_over(ndim, axes, size, origin, mode)
        return window, np.ones(window.shape, bool)
    if size is not None:
        warnings.warn("ignoring size because footprint is set", stacklevel=4)
    footprint = np.array(footprint).astype(bool)
    if not footprint.any():
        raise ValueError("a footprint of only zeros is not supported")
    window = window_of(footprint, ndim, axes, origin, mode)
    return window, footprint.reshape(window.shape)


def extremes(x: Array, cval: Array, window: Window, footprint: np.ndarray, op: str) -> Array:
    """Return the "minimum" or "maximum" of each window."""
    padded, combine = window.extend(x, cval), getattr(xp, op)
    if footprint.all():
        for axis, size in enumerate(window.shape):
            padded = sliding(combine, padded, size, axis)
        return padded
    start, corners = xp.full(x.shape, identity(op, x.dtype), x.dtype), np.argwhere(footprint)
    return fold(lambda best, corner: combine(best, view(padded, corner, x.shape)), start, corners)


def _ordered_keys(x: Array) -> Array:
    """Return integers that are in the order of the elements, with NaN last."""
    if x.dtype.kind != "f":
        return x.astype("u1") if x.dtype == bool else x
    bits = stop_gradient(x).view(f"i{x.dtype.itemsize}")
    largest = np.iinfo(bits.dtype).max
    return xp.where(xp.isnan(x), largest, xp.where(bits < 0, bits ^ largest, bits))


def _merged(first: list[Array], second: list[Array]) -> list[Array]:
    """Batcher's odd-even merge."""
    if not first or not second:
        return first + second
    if len(first) == len(second) == 1:
        return [xp.minimum(*first, *second), xp.maximum(*first, *second)]
    (least, *evens), odds = _merged(first[::2], second[::2]), _merged(first[1::2], second[1::2])
    pairs = (_merged(evens[n : n + 1], odds[n : n + 1]) for n in range(len(odds) + 1))
    return [least, *itertools.chain(*pairs)]


def _sorted(keys: list[Array]) -> list[Array]:
    """Order whole arrays elementwise, so that only the exchanges that one rank needs are kept."""
    half = len(keys) // 2
    return _merged(_sorted(keys[:half]), _sorted(keys[half:])) if half else keys


def _searched(keys: Array, bits: int, corners: np.ndarray, shape: Shape, rank: int) -> Array:
    """Find the key with `rank` keys of its window below it, a bit at a time, by counting."""
    counter = keys.dtype if len(corners) <= np.iinfo(keys.dtype).max else INT32

    def refine(found: Array, bit: Array) -> tuple[Array, None]:
        trial, none = found + bit, xp.zeros(shape, counter)
        below = fold(lambda count, at: count + (view(keys, at, shape) < trial), none, corners)
        return xp.where(below <= rank, trial, found), None

    values = (1 << np.arange(bits)).astype(keys.dtype)
    return scan(refine, xp.full(shape, np.iinfo(keys.dtype).min, keys.dtype), values[::-1])[0]


def _by_places(padded: Array, corners: np.ndarray, shape: Shape, rank: int) -> Array:
    """Search among the elements' places in their order, which have fewer bits than they."""
    flat, dtype = padded.ravel(), np.min_scalar_type(padded.size)
    order = xp.argsort(stop_gradient(flat))
    places = xp.arange(flat.size, dtype=dtype)
    places = apply(indexing.scatter, xp.zeros_like(places), places, order, op="set", unique=True)
    found = _searched(places.reshape(padded.shape), flat.size.bit_length(), corners, shape, rank)
    return apply(indexing.gather, flat, apply(indexing.gather, order, found.astype(INT64)))


def _selected(padded: Array, corners: np.ndarray, shape: Shape, rank: int) -> Array:
    is_narrow = len(corners) <= _SORTED_WINDOW
    if not is_narrow and padded.itemsize > 2 and padded.size:
        return _by_places(padded, corners, shape, rank)
    keys = _ordered_keys(padded)
    if is_narrow:
        found = _sorted([view(keys, corner, shape) for corner in corners])[rank]
    else:
        found = _searched(keys, 8 * keys.itemsize, corners, shape, rank)
    if padded.dtype.kind != "f":
        return convert(found, padded.dtype)

    def pick(value: Array, corner: Any) -> Array:  # the element itself has a derivative
        return xp.where(view(keys, corner, shape) == found, view(padded, corner, shape), value)

    return fold(pick, xp.zeros(shape, padded.dtype), corners)


@compiled
def ranked(
    x: Array, cval: Array, *, window: Window, footprint: np.ndarray, rank: int, dtype: DType
) -> Array:
    """Return the element of each window that has `rank` others before it."""
    corners = np.argwhere(footprint)
    if rank in (0, len(corners) - 1):
        result = extremes(x, cval, window, footprint, "maximum" if rank else "minimum")
    else:
        result = _selected(window.extend(x, cval), corners, x.shape, rank)
    return truncated(result, dtype)


def _filter(
    choose: Callable[[int], int],
    input: ArrayLike,
    size: Any,
    footprint: Any,
    output: DTypeLike,
    mode: Modes,
    cval: ArrayLike,
    origin: Integers,
    axes: Axes,
) -> Array:
    """`choose` gives the rank from the number of elements in a window."""
    x = real_input(input)
    window, footprint = neighbourhood(x.ndim, size, footprint, mode, origin, axes)
    count, dtype = int(footprint.sum()), result_dtype(output, x.dtype)
    if not -count <= (rank := choose(count)) < count:
        raise RuntimeError(f"rank {rank} is not within a footprint of {count} elements")
    return ranked(x, cval, window=window, footprint=footprint, rank=rank % count, dtype=dtype)


def rank_filter(
    input: ArrayLike,
    rank: int,
    size: Integers | None = None,
    footprint: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the element that would be at index `rank` of each window if it were sorted."""
    rank = operator.index(rank)
    return _filter(lambda _: rank, input, size, footprint, output, mode, cval, origin, axes)


def percentile_filter(
    input: ArrayLike,
    percentile: float,
    size: Integers | None = None,
    footprint: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the element at a percentile of each window. A negative one counts from 100."""
    if not -100 <= percentile <= 100:
        raise RuntimeError(f"invalid percentile {percentile}")

    def choose(count: int) -> int:
        return min(int(count * (percentile + 100 * (percentile < 0)) / 100), count - 1)

    return _filter(choose, input, size, footprint, output, mode, cval, origin, axes)


def median_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the middle element of each window, or the larger of the middle two."""
    return _filter(lambda n: n // 2, input, size, footprint, output, mode, cval, origin, axes)


def minimum_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the least element of each window."""
    return _filter(lambda _: 0, input, size, footprint, output, mode, cval, origin, axes)


def maximum_filter(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the greatest element of each window."""
    return _filter(lambda _: -1, input, size, footprint, output, mode, cval, origin, axes)


def minimum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    origin: int = 0,
) -> Array:
    """`minimum_filter` along one axis."""
    return minimum_filter(input, size, None, output, mode, cval, origin, axes=axis)


def maximum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    origin: int = 0,
) -> Array:
    """`maximum_filter` along one axis."""
    return maximum_filter(input, size, None, output, mode, cval, origin, axes=axis)
