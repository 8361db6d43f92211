"""Splits an index into a layout, which decides the program, and operands, which do not."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from afarray.core.array import Array
from afarray.core.cache import BoundedCache
from afarray.core.dtypes import INT64
from afarray.core.errors import TracerError
from afarray.core.settings import settings
from afarray.core.trace import check_alive, is_traced
from afarray.core.types import Shape
from afarray.core.writable import Writable
from afarray.dispatch.active import check_owner
from afarray.numpy.indexing.bounds import check_bounds, out_of_bounds
from afarray.numpy.known import remembered
from afarray.numpy.ordering.searching import count_nonzero, flatnonzero
from afarray.runtime.operands import as_operand, constant, host_value, is_constant


class Role(IntEnum):
    """What the operand of an axis is."""

    START = auto()  # of a slice
    POSITION = auto()  # an integer, which picks a window of one
    POSITIONS = auto()  # integers to gather
    MASK = auto()  # booleans that choose between old and new values


class Axis(NamedTuple):
    role: Role
    extent: int
    length: int  # of the window
    step: int = 1
    inside: bool = True  # the operand is known to lie from zero up to the extent


class Layout(NamedTuple):
    """An array reshaped to one axis for each operand is cut to a window, then gathered from."""

    axes: tuple[Axis, ...]
    result: Shape
    gathered: Shape  # the shape that the integer arrays broadcast to
    preceding: int  # how many sliced axes come before the gathered ones in the result


_plain_layouts: BoundedCache[Layout] = BoundedCache(1024)


def parse(
    shape: Shape, index: Any, check: bool, keep_mask: bool = False
) -> tuple[Layout, list[Any]]:
    """Return the layout of an index, and an operand for each of its axes.

    `check` refuses known positions that are out of range. With `keep_mask`, a mask that is the
    only array in the index stays a mask, and stands in the result as an axis of size one.
    """
    items = index if isinstance(index, tuple) else (index,)
    # Slices and integers within their axes are most indices, and have few layouts between them.
    key, starts, axis = [shape], [0] * len(shape), 0
    try:
        for item in items:
            if type(item) is slice:
                starts[axis], stop, step = item.indices(shape[axis])
                key.append((stop - starts[axis], step))
            elif type(item) is int and 0 <= item < shape[axis]:
                starts[axis] = item
                key.append(())
            else:
                break
            axis += 1
    except (IndexError, TypeError):  # `_parse` says what is wrong
        pass
    if axis < len(items):
        return _parse(shape, items, check, keep_mask)
    layout = _plain_layouts.get(plain := tuple(key))
    return layout or _plain_layout(plain, shape, items), starts


def _plain_layout(key: Any, shape: Shape, items: tuple[Any, ...]) -> Layout:
    """Kept out of `parse`, where the closure would slow every call."""
    return _plain_layouts.obtain(key, lambda: _parse(shape, items, True, False)[0])


def _parse(
    shape: Shape, items: tuple[Any, ...], check: bool, keep_mask: bool
) -> tuple[Layout, list[Any]]:
    entries = list(map(_entry, items))
    arrays = [x for x in entries if isinstance(x, Array) and (x.ndim or x.dtype.kind == "b")]
    keep_mask = keep_mask and len(arrays) == 1 and arrays[0].dtype.kind == "b"
    keep_mask = keep_mask and arrays[0].size > 0
    role = Role.POSITIONS if arrays and not keep_mask else Role.POSITION
    skipped = _skipped_axes(entries, len(shape))

    axes: list[Axis] = []
    operands: list[Any] = []
    result: list[int] = []
    places: list[tuple[int, int, int]] = []  # of integers and arrays: entry, result axis, axis
    unchecked: list[tuple[int, int]] = []
    source = 0
    for number, entry in enumerate(entries):
        if entry is None:
            result.append(1)
        elif entry is ... or type(entry) is slice:
            for _ in range(skipped if entry is ... else 1):
                window = range(shape[source]) if entry is ... else _window(entry, shape[source])
                length = len(window)
                axes.append(
                    Axis(Role.START, shape[source], length, window.step if length > 1 else 1)
                )
                operands.append(window.start if length else 0)
                result.append(length)
                source += 1
        else:
            places.append((number, len(result), len(axes)))
            if type(entry) is not int and entry.dtype.kind == "b":
                _check_mask(entry, shape, source)
                extent = math.prod(shape[source : source + entry.ndim])
                source += entry.ndim
                axes.append(Axis(Role.MASK if keep_mask else role, extent, extent))
                operands.append(entry if keep_mask else _true_positions(entry))
                continue
            extent = shape[source]
            entry, inside = _position(entry, source, extent, check)
            if check and not inside:
                unchecked.append((len(axes), source))
            axes.append(Axis(role, extent, 1 if role is Role.POSITION else extent, 1, inside))
            operands.append(entry)
            source += 1
    if not arrays:
        return Layout(tuple(axes), tuple(result), (), 0), operands

    gathered = (1,) if keep_mask else _broadcast([operands[axis] for _, _, axis in places])
    for axis, source in unchecked if math.prod(gathered) else ():
        axes[axis] = axes[axis]._replace(inside=check_bounds(operands[axis], source, shape[source]))
    # NumPy's rule: the gathered axes replace adjacent entries, and otherwise come first.
    adjacent = places[-1][0] - places[0][0] == len(places) - 1
    _, place, preceding = places[0] if adjacent else (0, 0, 0)
    result[place:place] = gathered
    return Layout(tuple(axes), tuple(result), gathered, preceding), operands


def _entry(item: Any) -> Any:
    """Return None, an ellipsis, a slice, an int, or an Array of integers or booleans."""
    if type(item) is int or type(item) is slice or item is None or item is ...:
        return item
    if isinstance(item, Array | Writable | np.ndarray | Sequence | bool | np.bool_):
        try:
            array = as_operand(item)
        except TypeError:
            raise _invalid(item) from None
        if not array.size and not hasattr(item, "dtype"):
            return constant(np.zeros(array.shape, INT64))
        if array.dtype.kind not in "biu":
            raise IndexError(
                f"arrays used as indices must be of integer (or boolean) type, not {array.dtype}"
            )
        return array
    if hasattr(item, "__index__"):
        return operator.index(item)
    raise _invalid(item)


def _invalid(item: Any) -> IndexError:
    return IndexError(
        "only integers, slices (`:`), ellipsis (`...`), None and integer or boolean arrays are "
        f"valid indices, not {item!r}"
    )


def _skipped_axes(entries: list[Any], ndim: int) -> int:
    """Count the axes that the ellipsis stands for, adding one at the end if it is needed."""
    used = ellipses = 0
    for entry in entries:
        if entry is ...:
            ellipses += 1
        elif entry is not None:
            used += entry.ndim if isinstance(entry, Array) and entry.dtype.kind == "b" else 1
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if used > ndim:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {used} were indexed"
        )
    if not ellipses and used < ndim:
        entries.append(...)
    return ndim - used


def _window(entry: slice, extent: int) -> range:
    try:
        return range(extent)[entry]
    except TracerError:
        raise TracerError(
            f"the bounds of {entry} are traced, so the shape of the result is not known. Use "
            "lax.dynamic_slice or lax.dynamic_update_slice, which take a traced start and a "
            "fixed size"
        ) from None


def _position(entry: Any, axis: int, extent: int, check: bool) -> tuple[Any, bool]:
    """Return the operand for an integer entry, and whether it is known to be inside the axis."""
    if type(entry) is not int:
        if entry.ndim or is_traced(entry) or not check:
            return entry, False
        if entry._is_placed:
            check_owner(entry.device, None)
        entry = int(entry)
    if 0 <= entry < extent:
        return entry, True
    if not check or (settings.as_jax and not -extent <= entry < 0):
        return max(-extent - 1, min(entry, extent)), False
    if not -extent <= entry < 0:
        raise out_of_bounds(entry, axis, extent)
    return entry + extent, True


def _check_mask(mask: Array, shape: Shape, first: int) -> None:
    for axis, size in enumerate(mask.shape, first):
        if size != shape[axis] and size:
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis}; size of axis is "
                f"{shape[axis]} but size of corresponding boolean axis is {size}"
            )


def _true_positions(mask: Array) -> Array:
    if not mask.size:
        return constant(np.zeros(0, INT64))
    if is_traced(mask):
        check_alive(mask)
        raise TracerError(
            "a traced mask selects a number of elements that is not known. Use xp.where(mask, x, "
            "y), x.at[mask].set(scalar), or xp.nonzero(mask, size=n)"
        )
    if is_constant(mask):
        return constant(np.flatnonzero(host_value(mask)))
    count, positions = remembered(_sparse_positions, mask)
    return flatnonzero(mask, size=count) if positions is None else positions


def _sparse_positions(mask: Array) -> tuple[int, Array | None]:
    """Count a mask's true elements, and find them if that takes no more memory than it does."""
    count = int(count_nonzero(mask))
    return count, flatnonzero(mask, size=count) if 8 * count <= mask.size else None


def _broadcast(operands: list[Any]) -> Shape:
    shapes = [x.shape for x in operands if type(x) is not int]
    try:
        return shapes[0] if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(
            "shape mismatch: indexing arrays could not be broadcast together with shapes "
            + " ".join(map(str, shapes))
        ) from None
