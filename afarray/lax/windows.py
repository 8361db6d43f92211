"""Sliding windows: where they lie, the array of all of them, and its transpose.

Reverse mode transposes a derivative. That of a gather would be a scatter whose writes collide, so
each derivative here is written as a scatter, whose transpose is a gather that fuses.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.dtypes import INT64
from afarray.core.types import Shape
from afarray.lax.arguments import per_axis
from afarray.lax.shapes import broadcast_in_dim, pad, spread_extent
from afarray.numpy.arguments import as_integers
from afarray.ops import indexing, movement
from afarray.runtime.bind import apply, broadcast, filled
from afarray.runtime.eager import staged
from afarray.transforms.custom import custom_jvp
from afarray.transforms.jit import jit

Padding: TypeAlias = str | Sequence[Sequence[int]]

# How many elements of windows may be in memory at once where nothing fuses them into their readers.
_STORED_ELEMENTS = 2**18


class Window(NamedTuple):
    """How a window slides along one axis, whose elements are first spaced out and padded."""

    extent: int
    size: int = 1
    stride: int = 1
    dilation: int = 1
    low: int = 0
    high: int = 0
    spacing: int = 1

    @property
    def reach(self) -> int:
        return spread_extent(self.size, self.dilation)

    @property
    def padded(self) -> int:
        return self.low + spread_extent(self.extent, self.spacing) + self.high

    @property
    def places(self) -> int:
        return max((self.padded - self.reach) // self.stride + 1, 0)


Windows: TypeAlias = tuple[Window, ...]


def padtype_to_pads(
    in_shape: Sequence[int],
    window_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: str,
) -> list[tuple[int, int]]:
    """Return the (low, high) padding of each axis that "VALID", "SAME" or "SAME_LOWER" means."""
    if (name := padding.upper()) not in ("VALID", "SAME", "SAME_LOWER"):
        raise ValueError(f"padding must be 'VALID', 'SAME', 'SAME_LOWER' or pairs, not {padding!r}")
    pads = []
    for extent, size, stride in zip(in_shape, window_shape, window_strides, strict=True):
        total = 0 if name == "VALID" else max(size - 1 - (extent - 1) % stride, 0)
        low = (total + (name == "SAME_LOWER")) // 2
        pads.append((low, total - low))
    return pads


def lay_windows(
    shape: Sequence[int],
    sizes: Sequence[int],
    strides: Sequence[int] | None,
    padding: Padding,
    spacings: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
) -> Windows:
    """Check the arguments that describe windows, and return one for each axis of the shape."""
    rank = len(shape)
    sizes, strides = per_axis("window sizes", sizes, rank), per_axis("strides", strides, rank)
    spacings, dilations = (per_axis("dilations", x, rank) for x in (spacings, dilations))
    if isinstance(padding, str):
        padding = padtype_to_pads(shape, [*map(spread_extent, sizes, dilations)], strides, padding)
    pads = list(map(as_integers, padding))
    if list(map(len, pads)) != [2] * rank:
        raise ValueError(f"padding must be a name or {rank} pair(s) (low, high), not {padding}")
    lows, highs = ([pair[side] for pair in pads] for side in (0, 1))
    return tuple(map(Window, shape, sizes, strides, dilations, lows, highs, spacings))


def fused_when_large(body: Callable[..., Array]) -> Callable[..., Array]:
    """Stage `body(windows, options, *arrays)`, or compile it if the windows hold many elements."""
    small, large = staged("arrays")(body), jit(body, static_argnums=(0, 1))

    def call(windows: Windows, options: Any, *arrays: Array) -> Array:
        copies = math.prod(w.size * w.places / max(w.extent, 1) for w in windows)
        is_large = arrays[0].size * copies > _STORED_ELEMENTS
        return (large if is_large else small)(windows, options, *arrays)

    return call


def unfold(x: Array, windows: Windows, fill: Any) -> Array:
    """Replace the leading axes by those of the windows' places, and then of their elements."""
    count = len(windows)
    widths = [(w.low, w.high, w.spacing - 1) for w in windows] + [(0, 0, 0)] * (x.ndim - count)
    x = pad(x, fill, widths)
    if not all(w.reach == w.size == w.stride for w in windows):
        return _gathered(windows, x)
    x = x[*(slice(w.places * w.size) for w in windows)]  # they tile the array
    x = x.reshape((*(n for w in windows for n in (w.places, w.size)), *x.shape[count:]))
    return xp.moveaxis(x, range(1, 2 * count, 2), range(count, 2 * count))


def _positions(shape: Shape, axis: int, step: int = 1) -> Array:
    # The compiler knows a slice of an iota for a position anywhere, and a product only in an index.
    line = apply(movement.iota, size=shape[axis] * step, dtype=INT64)
    return broadcast_in_dim(line[::step], shape, [axis])


def _sources(windows: Windows) -> list[Array]:
    """Return the position in the array of each element of each window."""
    shape = (*(w.places for w in windows), *(w.size for w in windows))
    return [
        _positions(shape, axis, w.stride) + _positions(shape, len(windows) + axis, w.dilation)
        for axis, w in enumerate(windows)
    ]


def _readers(windows: Windows, rest: Shape) -> list[Array]:
    """Invert `_sources`. Leading axes list candidates, and those out of range do not count.

    The `rest` are indexed too, as the compiler would unroll a short one that shared a range test.
    """
    skips = [w.stride if w.dilation == 1 else 1 for w in windows]
    candidates = (-(-w.size // skip) for w, skip in zip(windows, skips, strict=True))
    shape = (*candidates, *(w.padded for w in windows), *rest)
    elements, places = [], []
    for axis, (w, skip) in enumerate(zip(windows, skips, strict=True)):
        element, position = _positions(shape, axis, skip), _positions(shape, len(windows) + axis)
        elements.append(element + position % skip if skip > 1 else element)
        start = position - elements[-1] * w.dilation
        places.append(xp.where(start % w.stride, -1, start // w.stride) if w.stride > 1 else start)
    return [
        *places,
        *elements,
        *(_positions(shape, n) for n in range(2 * len(windows), len(shape))),
    ]


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _gathered(windows: Windows, x: Array) -> Array:
    return apply(indexing.gather, x, *_sources(windows))


@_gathered.defjvp
def _gathered_jvp(windows: Windows, primals: Any, tangents: Any) -> tuple[Array, Array]:
    result = _gathered(windows, *primals)
    readers = _readers(windows, result.shape[2 * len(windows) :])
    copies = broadcast(tangents[0], readers[0].shape)
    zeros = filled(0, result.shape, result.dtype)
    return result, apply(indexing.scatter, zeros, copies, *readers, op="set", unique=True)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def fold(windows: Windows, parts: Array) -> Array:
    """Transpose `unfold` without its padding: add each element in where it would be read."""
    readers = _readers(windows, parts.shape[2 * len(windows) :])
    terms = parts.at[*readers].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return terms.sum(tuple(range(len(windows))), parts.dtype)


@fold.defjvp
def _fold_jvp(windows: Windows, primals: Any, tangents: Any) -> tuple[Array, Array]:
    result = fold(windows, *primals)
    operands = filled(0, result.shape, result.dtype), *tangents, *_sources(windows)
    return result, apply(indexing.scatter, *operands, op="add", unique=False)
