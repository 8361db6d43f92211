"""`pad`, which extends the axes of an array one after another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.types import Shape
from afarray.numpy.arguments import as_axis
from afarray.numpy.creation.basic import asarray, linspace
from afarray.numpy.elementwise.rounding import rint
from afarray.numpy.functional.mapping import apply_along_axis
from afarray.numpy.manipulation.shapes import concatenate, flip, ndim
from afarray.numpy.manipulation.stacking import part
from afarray.numpy.statistics import totals
from afarray.numpy.statistics.quantiles import median
from afarray.runtime.bind import broadcast, convert, scalar
from afarray.runtime.eager import staged

__all__ = ["pad"]

Pair: TypeAlias = tuple[Any, Any]

_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": totals.max,
    "mean": totals.mean,
    "median": median,
    "minimum": totals.min,
}
# The one keyword that each mode takes.
_KEYWORDS = {
    "constant": "constant_values",
    "edge": None,
    "empty": None,
    "linear_ramp": "end_values",
    "reflect": "reflect_type",
    "symmetric": "reflect_type",
    "wrap": None,
    **dict.fromkeys(_STATISTICS, "stat_length"),
}


def pad(
    array: ArrayLike, pad_width: Any, mode: str | Callable[..., Any] = "constant", **kwargs: Any
) -> Array:
    """Extend each axis by (before, after) elements, in any of NumPy's modes and with its keywords.

    A function as `mode` is called as in NumPy, but returns the padded vector.

    >>> xp.pad(xp.asarray([1, 2, 3]), (2, 1), "reflect").tolist()
    [3, 2, 1, 2, 3, 2]
    """
    widths = _widths(pad_width, ndim(array))
    if callable(mode):
        return _pad_by_function(asarray(array), widths, mode, kwargs)
    if mode not in _KEYWORDS:
        raise ValueError(f"mode '{mode}' is not supported")
    if unsupported := set(kwargs) - {_KEYWORDS[mode]}:
        raise ValueError(f"unsupported keyword arguments for mode '{mode}': {unsupported}")
    values = kwargs.pop("constant_values", kwargs.pop("end_values", None))
    return _pad(array, values, widths, mode, **kwargs)


def _widths(pad_width: Any, rank: int) -> tuple[Pair, ...]:
    if isinstance(pad_width, dict):
        given = {
            as_axis(axis, rank): np.broadcast_to(np.asarray(pair), 2)
            for axis, pair in pad_width.items()
        }
        pad_width = [given.get(axis, (0, 0)) for axis in range(rank)]
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu":
        raise TypeError("`pad_width` must be of integral type.")
    return _pairs(widths, rank)


def _pairs(lengths: np.ndarray, rank: int) -> tuple[Pair, ...]:
    if (lengths < 0).any():
        raise ValueError("index can't contain negative values")
    return tuple(map(tuple, np.broadcast_to(lengths, (rank, 2)).tolist()))


def _pad_by_function(
    x: Array, widths: tuple[Pair, ...], function: Callable[..., Any], options: dict[str, Any]
) -> Array:
    def fill(vector: Array, axis: int) -> Array:
        filled = function(vector, widths[axis], axis, options)
        if filled is None:
            raise TypeError("arrays are immutable, so a padding function must return its vector")
        return filled

    x = _pad(x, None, widths, "constant")
    for axis in range(x.ndim):
        x = apply_along_axis(fill, axis, x, axis)
    return x


@staged("x", "values", keep_weak=True)
def _pad(
    x: Array,
    values: Array | None = None,
    widths: tuple[Pair, ...] = (),
    mode: str = "constant",
    reflect_type: str = "even",
    stat_length: Any = None,
) -> Array:
    if reflect_type not in ("even", "odd"):
        raise ValueError(f"reflect_type must be 'even' or 'odd', not {reflect_type!r}")
    x = convert(x, x.dtype)
    if not x.size and mode not in ("constant", "empty"):
        if any(any(pair) and not extent for pair, extent in zip(widths, x.shape, strict=True)):
            raise ValueError("can't extend an empty axis in modes other than 'constant' or 'empty'")
        mode = "constant"
    for axis, pair in enumerate(widths):
        if not any(pair):
            continue
        if mode in ("reflect", "symmetric", "wrap") and x.shape[axis] > 1:
            x = _continue_period(x, axis, pair, mode, reflect_type == "odd")
            continue
        if mode in ("constant", "empty"):
            sides = [convert(value, x.dtype) for value in _side_values(values, x, axis)]
        elif mode == "linear_ramp":
            sides = _ramps(x, axis, pair, _side_values(values, x, axis))
        elif mode in _STATISTICS:
            sides = _statistics(x, axis, mode, stat_length)
        else:
            sides = _edges(x, axis)
        before, after = (
            broadcast(side, _with_extent(x.shape, axis, width))
            for side, width in zip(sides, pair, strict=True)
        )
        x = concatenate([before, x, after], axis)
    return x


def _with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def _side_values(values: Array | None, x: Array, axis: int) -> list[Array]:
    values = scalar(0, np.dtype(int)) if values is None else values
    return list(broadcast(values, (x.ndim, 2))[axis]) if values.ndim else [values, values]


def _edges(x: Array, axis: int) -> list[Array]:
    return [part(x, axis, 0, 1), part(x, axis, -1, None)]


def _ramps(x: Array, axis: int, widths: Pair, ends: list[Array]) -> list[Array]:
    before, after = (
        linspace(asarray(end), edge.squeeze(axis), width, False, dtype=x.dtype, axis=axis)
        for end, edge, width in zip(ends, _edges(x, axis), widths, strict=True)
    )
    return [before, flip(after, axis)]


def _statistics(x: Array, axis: int, mode: str, stat_length: Any) -> list[Array]:
    extent = x.shape[axis]
    lengths = np.rint(np.asarray(extent if stat_length is None else stat_length)).astype(int)
    first, last = _pairs(lengths, x.ndim)[axis]
    sides = []
    for end in (part(x, axis, 0, first), part(x, axis, max(extent - last, 0), None)):
        value = _STATISTICS[mode](end, axis, keepdims=True)
        rounded = x.dtype.kind in "iu" and value._type.kind == "f"
        sides.append(convert(rint(value) if rounded else value, x.dtype))
    return sides


def _continue_period(x: Array, axis: int, widths: Pair, mode: str, odd: bool) -> Array:
    """Mirror or repeat whole periods of what there is so far, so that the reach doubles."""
    skipped = int(mode == "reflect")  # the edge itself is not mirrored
    period = x.shape[axis] - skipped
    before, after = widths
    while before or after:
        extent = x.shape[axis]
        reach = (extent - skipped) // period * period
        first, last = min(before, reach), min(after, reach)
        if mode == "wrap":
            start = extent - reach
            sides = [part(x, axis, reach - first, reach), part(x, axis, start, start + last)]
        else:
            stop = extent - skipped
            ends = (part(x, axis, skipped, skipped + first), part(x, axis, stop - last, stop))
            sides = [flip(end, axis) for end in ends]
        if odd:
            pairs = zip(_edges(x, axis), sides, strict=True)
            sides = [convert(2 * edge - side, x.dtype) for edge, side in pairs]
        x = concatenate([sides[0], x, sides[1]], axis)
        before, after = before - first, after - last
    return x
