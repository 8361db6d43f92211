"""Reads and replaces the part of an Array that an offset, a shape and strides name."""

from __future__ import annotations

import copy
import ctypes
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.dtypes import INT64, real_dtype
from afarray.core.types import Shape
from afarray.interop.numpy_protocols import check_output
from afarray.mutable import cells
from afarray.ops import elementwise, indexing
from afarray.runtime.bind import apply, broadcast, convert, reshape, scalar, transpose
from afarray.runtime.eager import run_staged

_FEW_STARTS = 32
_EDGE = 2
# NumPy's ABI puts an array's address first. Its attributes that tell it take ten times as long.
_DATA, _pointer_at = object.__basicsize__, ctypes.c_size_t.from_address


class Window(NamedTuple):
    """What decides the program: a slice of the Array once it is reshaped to `frame`."""

    shape: Shape  # the view's
    strides: Shape  # in elements
    part: str | None  # "real" or "imag"
    frame: Shape | None = None  # None if no slice will do, and the elements must be gathered
    starts: tuple[int | None, ...] = (None,)  # None where it is an operand
    lengths: Shape = ()
    steps: Shape = ()
    order: Shape = ()  # the frame's axes, as the view has them


# A value, its window unless all of it is meant, and the window's operands.
Source = tuple[Any, Window | None, Shape]


def locate(
    view: np.ndarray, root: np.ndarray, is_written: bool = False
) -> tuple[Window, Shape] | None:
    """Return a view's window and its operands, or None if it reinterprets the root's bytes."""
    size = root.itemsize
    offset, within = divmod(byte_offset(view, root), size)
    if view.dtype == root.dtype and not within:
        part = None
    elif view.dtype == real_dtype(root.dtype) and within in (0, view.itemsize):
        part = "imag" if within else "real"
    else:
        return None
    return _locate(root.shape, offset, view.shape, view.strides, size, part, is_written)


def byte_offset(view: np.ndarray, root: np.ndarray) -> int:
    if view is root or not view.size:
        return 0
    return _pointer_at(id(view) + _DATA).value - _pointer_at(id(root) + _DATA).value


@functools.lru_cache(maxsize=4096)
def _locate(
    source: Shape,
    offset: int,
    shape: Shape,
    byte_strides: Shape,
    size: int,
    part: str | None,
    is_written: bool,
) -> tuple[Window, Shape] | None:
    if any(stride % size for stride, extent in zip(byte_strides, shape, strict=True) if extent > 1):
        return None
    strides = tuple(s // size * (n > 1) for s, n in zip(byte_strides, shape, strict=True))
    window = Window(shape, strides, part)
    repeats = _unbroadcast(window) != shape
    if 0 in shape or (repeats and is_written):
        return window, (offset,)
    # A view of a reshaped array is a slice of a frame whose strides divide its own.
    cuts = [
        *itertools.accumulate(sorted(map(abs, strides))[::-1], math.gcd, initial=math.prod(source))
    ]
    derived = tuple(a // b for a, b in itertools.pairwise([*cuts, 1]) if a > b)
    return (
        _slice_of(source, offset, window)
        or _slice_of(derived, offset, window)
        or (window, (offset,))
    )


def _slice_of(frame: Shape, offset: int, window: Window) -> tuple[Window, Shape] | None:
    units = [math.prod(frame[axis + 1 :]) for axis in range(len(frame))]
    starts = [offset // unit % extent for unit, extent in zip(units, frame, strict=True)]
    lengths, steps, order = [1] * len(frame), [1] * len(frame), list[int]()
    for length, stride in zip(window.shape, window.strides, strict=True):
        if stride:
            axis = next(
                (n for n, unit in enumerate(units) if frame[n] > 1 and not stride % unit), None
            )
            if axis is None or axis in order:
                return None
            lengths[axis], steps[axis] = length, stride // units[axis]
            order.append(axis)
    fixed: list[int | None] = []
    for start, extent, length, step in zip(starts, frame, lengths, steps, strict=True):
        low, high = indexing.start_range(extent, length, step)
        if not low <= start <= high:
            return None
        # The compiler tells stencils by known starts, but a loop over rows must not compile each.
        is_near = high - low < _FEW_STARTS or not low + _EDGE < start < high - _EDGE
        is_fixed = low == high or (is_near and math.prod(frame) >= cells.SMALL)
        fixed.append(start if is_fixed else None)
    order += [axis for axis in range(len(frame)) if axis not in order]
    whole = Window(*window[:3], frame, tuple(fixed), tuple(lengths), tuple(steps), tuple(order))
    return whole, tuple(start for start, known in zip(starts, fixed, strict=True) if known is None)


def read(array: Array, window: Window, starts: Shape) -> Array:
    in_order = window.shape == array.shape and window.order == tuple(range(array.ndim))
    if in_order and not (_is_cut(window) or window.part or window.frame != array.shape):
        return copy.copy(array)
    return run_staged((_read, window), (array, *starts))


def compute(
    function: Callable[..., Array] | None, sources: Sequence[Source], target: Source | None = None
) -> Array:
    """Read, apply and write in one call. With no function, the one source is what is written."""
    windows = []
    operands: list[Any] = []
    for value, window, starts in sources:
        windows.append(window)
        operands += (value, *starts)
    if target is None:
        return run_staged((_apply, function, tuple(windows)), operands)
    array, window, starts = target
    return run_staged((_store, function, tuple(windows), window), [*operands, *starts, array])


def _apply(function: Any, windows: Sequence[Window | None], *operands: Array) -> Array:
    rest = iter(operands)
    parts = [
        _read(x, *itertools.islice(rest, 1 + x.starts.count(None))) if x else next(rest)
        for x in windows
    ]
    return function(*parts) if function else parts[0]


def _store(
    function: Any, windows: Sequence[Window | None], into: Window, *operands: Array
) -> Array:
    *starts, x = operands[-1 - into.starts.count(None) :]
    values = _apply(function, windows, *operands)
    if function:
        check_output(values, into.shape, real_dtype(x.dtype) if into.part else x.dtype, "same_kind")
    return _write(into, x, values, *starts)


def _read(window: Window, x: Array, *starts: Array) -> Array:
    if window.frame is None:
        x = apply(indexing.gather, reshape(x, (x.size,)), _positions(window, *starts))
    else:
        x = reshape(x, window.frame)
        if _is_cut(window):
            every = _starts(window, starts)
            x = apply(indexing.slice_, x, *every, shape=window.lengths, steps=window.steps)
        x = broadcast(reshape(transpose(x, window.order), _unbroadcast(window)), window.shape)
    return getattr(x, window.part) if window.part else x


def _write(window: Window, x: Array, values: Array, *starts: Array) -> Array:
    values = convert(values, real_dtype(x.dtype) if window.part else x.dtype)
    extra = max(0, values.ndim - len(window.shape))  # NumPy drops leading axes of size one
    values = xp.broadcast_to(xp.squeeze(values, tuple(range(extra))), window.shape)
    if window.part:
        old = _read(window._replace(part=None), x, *starts)
        parts = (values, old.imag) if window.part == "real" else (old.real, values)
        values = apply(elementwise.make_complex, *parts)
    if window.frame is None:
        flat, positions = reshape(x, (x.size,)), _positions(window, *starts)
        new = apply(indexing.scatter, flat, values, positions, op="set", unique=False)
        return reshape(new, x.shape)
    values = reshape(values, tuple(window.lengths[axis] for axis in window.order))
    values = transpose(values, [window.order.index(axis) for axis in range(values.ndim)])
    if _is_cut(window):
        every = _starts(window, starts)
        values = apply(
            indexing.update, reshape(x, window.frame), values, *every, steps=window.steps
        )
    return reshape(values, x.shape)


def _is_cut(window: Window) -> bool:
    return window.lengths != window.frame or -1 in window.steps


def _unbroadcast(window: Window) -> Shape:
    return tuple(n if stride else 1 for n, stride in zip(window.shape, window.strides, strict=True))


def _starts(window: Window, given: tuple[Array, ...]) -> list[Array]:
    rest = iter(given)
    return [convert(next(rest), INT64) if n is None else scalar(n, INT64) for n in window.starts]


def _positions(window: Window, offset: Array) -> Array:
    positions = convert(offset, INT64)
    for extent, stride in zip(window.shape, window.strides, strict=True):
        positions = positions[..., None] + xp.arange(extent, dtype=INT64) * stride
    return positions
