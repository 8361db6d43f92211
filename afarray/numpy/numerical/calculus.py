"""Interpolation, finite differences, integrals and phase unwrapping."""

from __future__ import annotations

import math
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype
from afarray.numpy.arguments import Axes, as_axes, as_axis, chosen_dtype
from afarray.numpy.elementwise.arithmetic import clip
from afarray.numpy.elementwise.logic import isnan
from afarray.numpy.known import known_anywhere
from afarray.numpy.manipulation.shapes import concatenate
from afarray.numpy.ordering.searching import where
from afarray.numpy.ordering.sorting import argsort, searchsorted
from afarray.numpy.promotion import common_dtype, promote_inexact, widen_half
from afarray.numpy.statistics.cumulative import cumsum, diff
from afarray.ops import elementwise, indexing
from afarray.runtime.bind import apply, broadcast, convert, move_axis, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = ["gradient", "interp", "trapezoid", "unwrap"]


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike = None,
    right: ArrayLike = None,
    period: ArrayLike = None,
) -> Array:
    """Interpolate linearly at `x` between the points with increasing places `xp` and values `fp`.

    Beyond the ends the result is `left` and `right`: by default the end values, or a number, or
    "extrapolate". With `period` the places are angles, and there are no ends.
    """
    if period is not None and known_anywhere(lambda period: period == 0, period):
        raise ValueError("period must be a non-zero value")
    extended = tuple(isinstance(end, str) for end in (left, right))
    if any(isinstance(end, str) and end != "extrapolate" for end in (left, right)):
        raise ValueError("the only word that left and right take is 'extrapolate'")
    left, right = (None if isinstance(end, str) else end for end in (left, right))
    return _interpolate(x, xp, fp, left, right, period, extended=extended)


@staged("x", "places", "values", "left", "right", "period")
def _interpolate(
    x: Array,
    places: Array,
    values: Array,
    left: Array | None = None,
    right: Array | None = None,
    period: Array | None = None,
    *,
    extended: tuple[bool, ...],
) -> Array:
    if places.ndim != 1 or places.shape != values.shape or not places.size:
        raise ValueError(
            "xp and fp must be vectors of one length that are not empty, but their shapes are "
            f"{places.shape} and {values.shape}"
        )
    if "c" in (x.dtype.kind, places.dtype.kind):
        raise TypeError("x and xp must be real")
    dtype = chosen_dtype(float)
    x, places = convert(x, dtype), convert(places, dtype)
    values = convert(values, complex_dtype(dtype) if values.dtype.kind == "c" else dtype)
    if period is not None:
        period = abs(convert(period, dtype))
        x, order = x % period, argsort(places % period)
        places, values = (apply(indexing.gather, y, order) for y in (places % period, values))
        places = concatenate([places[-1:] - period, places, places[:1] + period])
        values = concatenate([values[-1:], values, values[:1]])
    if values.dtype.kind == "c":
        parts = (_along_segments(x, places, part) for part in (values.real, values.imag))
        result = apply(elementwise.make_complex, *parts)
    else:
        result = _along_segments(x, places, values)
    for beyond, given, end, goes_on in (
        (x < places[0], left, values[0], extended[0]),
        (x > places[-1], right, values[-1], extended[1]),
    ):
        if not goes_on:
            result = where(beyond, end if given is None else convert(given, result.dtype), result)
    return result


def _along_segments(x: Array, places: Array, values: Array) -> Array:
    if places.size == 1:
        return broadcast(values[0], x.shape)
    after = clip(searchsorted(places, x, side="right"), 1, places.size - 1)
    x0, x1, y0, y1 = (
        apply(indexing.gather, y, at) for y in (places, values) for at in (after - 1, after)
    )
    slope = (y1 - y0) / where(x1 == x0, 1, x1 - x0)
    forward, backward = slope * (x - x0) + y0, slope * (x - x1) + y1
    result = where((x == x1) | isnan(forward), backward, forward)
    # Beside a value that is not finite, a point or a level stretch still has its own value.
    is_level = (x == x0) | ((y0 == y1) & ~isnan(x))
    rescued = where(x == x1, y1, where(is_level, y0, result))
    return where(isnan(forward) | isnan(backward), rescued, result)


@staged("f", "varargs", keep_weak=True)
def gradient(
    f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int | None = None
) -> Any:
    """Estimate the derivative along each axis by central differences.

    `varargs` are a spacing for all axes, or for each its spacing or its coordinates. At the ends
    the differences are one-sided, and of order `edge_order`: 1, the default, or 2.
    """
    axes = as_axes(axis, f.ndim)
    spacings = list(varargs) or [as_operand(1.0)]
    if len(varargs) < 2 and not spacings[0].ndim:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"invalid number of arguments: {len(varargs)} spacings, {len(axes)} axes")
    if edge_order not in (None, 1, 2):
        raise ValueError(f"an edge_order of {edge_order} is not supported; use 1 or 2")
    if f.dtype.kind == "b":
        raise TypeError("booleans have no differences; cast them to numbers first")
    (f,) = promote_inexact(f)
    slopes = tuple(
        move_axis(_slopes(move_axis(f, number, 0), spacing, edge_order or 1), 0, number)
        for number, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Array, spacing: Array, edge_order: int) -> Array:
    """Differentiate along the first axis."""
    if spacing.shape not in ((), f.shape[:1]):
        raise ValueError(f"{len(f)} values cannot have coordinates of shape {spacing.shape}")
    if len(f) <= edge_order:
        raise ValueError(f"a gradient needs at least {edge_order + 1} elements along each axis")
    y, (spacing,) = widen_half(f), promote_inexact(spacing)
    column = (len(f) - 1,) + (1,) * (f.ndim - 1)
    steps = reshape(diff(spacing), column) if spacing.ndim else broadcast(spacing, column)
    chords = (y[1:] - y[:-1]) / steps
    before, after = steps[:-1], steps[1:]
    if spacing.ndim:
        middle = (chords[:-1] * after + chords[1:] * before) / (before + after)
    else:
        middle = (y[2:] - y[:-2]) / (2 * spacing)
    first, last = chords[:1], chords[-1:]
    if edge_order == 2:
        # On a parabola, a chord's slope is the mean of the slopes at its two ends.
        first, last = 2 * first - middle[:1], 2 * last - middle[-1:]
    return concatenate([convert(part, f.dtype) for part in (first, middle, last)])


@staged("y", "x", "dx", keep_weak=True)
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> Array:
    """Integrate along an axis by the trapezoid rule, over coordinates `x` or in steps of `dx`."""
    axis = as_axis(axis, y.ndim) - y.ndim
    if x is not None and x.ndim == 1:
        dx = diff(x).reshape((-1,) + (1,) * (-axis - 1))
    elif x is not None:
        dx = diff(x, axis=axis)
    sums = _part(y, axis, slice(1, None)) + _part(y, axis, slice(-1))
    return (dx * sums / 2.0).sum(axis)


def _part(x: Array, axis: int, part: slice) -> Array:
    return x[(slice(None),) * as_axis(axis, x.ndim) + (part,)]


@staged("p", "discont", "period", keep_weak=True)
def unwrap(
    p: ArrayLike, discont: ArrayLike = None, axis: int = -1, period: ArrayLike = math.tau
) -> Array:
    """Add multiples of `period` so as to undo each jump of more than `discont` or half a period."""
    period, jumps = as_operand(period), diff(p, axis=axis)
    dtype = common_dtype(jumps, period)
    if dtype.kind == "u":
        raise OverflowError(f"{dtype} cannot hold a negative jump; cast to a signed dtype first")
    half = period // 2 if dtype.kind == "i" else period / 2
    wrapped = (jumps + half) % period - half
    wrapped = where((wrapped == -half) & (jumps > 0) & (2 * half == period), half, wrapped)
    is_small = abs(jumps) < (period / 2 if discont is None else discont)
    rest = _part(p, axis, slice(1, None)) + cumsum(where(is_small, 0, wrapped - jumps), axis)
    return concatenate([convert(x, dtype) for x in (_part(p, axis, slice(1)), rest)], axis)
