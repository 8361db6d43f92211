"""A layout together with its operands: the primitives that read and replace what it names."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from afarray.core.array import Array
from afarray.core.dtypes import INT64
from afarray.numpy.indexing.bounds import as_signed, from_start
from afarray.numpy.indexing.layout import Layout, Role
from afarray.numpy.manipulation.shapes import moveaxis
from afarray.ops import indexing
from afarray.ops.movement import iota
from afarray.runtime.bind import apply, broadcast, convert, reshape, scalar

_SMALL, _FEW = 2**16, 16  # elements, and one part in so many


class Selection:
    """Part of an array. The *window* keeps the array's axes; the *rows* are gathered from it."""

    def __init__(
        self, layout: Layout, operands: Sequence[Array], clip: bool, wrap_negative: bool
    ) -> None:
        self.layout = layout
        self.window_shape = tuple(axis.length for axis in layout.axes)
        self._source_shape = tuple(axis.extent for axis in layout.axes)
        self._steps = tuple(axis.step for axis in layout.axes)
        self._whole = self.window_shape == self._source_shape and set(self._steps) <= {1}
        self._starts: list[Array] = []
        self._gathered_axes: list[int] = []
        self.positions: list[Array] = []
        self._doubtful: list[tuple[Array, int]] = []
        self.mask: Array | None = None
        for number, (axis, operand) in enumerate(zip(layout.axes, operands, strict=True)):
            if not axis.inside:
                operand = (from_start if wrap_negative else as_signed)(operand, axis.extent)
                if clip:
                    operand = operand.clip(0, axis.extent - 1)
                else:
                    self._doubtful.append((operand, axis.extent))
            if axis.role is Role.MASK:
                self.mask = reshape(operand, (axis.extent,) + (1,) * (len(operands) - number - 1))
            elif axis.role is Role.POSITIONS:
                self._gathered_axes.append(number)
                self.positions.append(broadcast(convert(operand, INT64), layout.gathered))
            is_start = axis.role in (Role.START, Role.POSITION)
            self._starts.append(convert(operand, INT64) if is_start else scalar(0, INT64))
        self._sliced = tuple(axis.length for axis in layout.axes if axis.role is Role.START)

    def window(self, x: Array) -> Array:
        x = reshape(x, self._source_shape)
        if self._whole:
            return x
        return apply(indexing.slice_, x, *self._starts, shape=self.window_shape, steps=self._steps)

    def with_window(self, x: Array, window: Array) -> Array:
        if not self._whole:
            source = reshape(x, self._source_shape)
            window = apply(indexing.update, source, window, *self._starts, steps=self._steps)
        return reshape(window, x.shape)

    def to_front(self, window: Array) -> Array:
        """Bring the axes that are gathered from to the front, where the primitives want them."""
        return moveaxis(window, self._gathered_axes, range(len(self.positions)))

    def from_front(self, window: Array) -> Array:
        return moveaxis(window, range(len(self.positions)), self._gathered_axes)

    def is_sparse(self) -> bool:
        """Tell few rows of a large window, which would have to be copied or turned to take them."""
        in_front = self._whole and self._gathered_axes == list(range(len(self.positions)))
        window = math.prod(self.window_shape)
        is_large = 2 * window > max(math.prod(self._source_shape), _SMALL)
        return is_large and not in_front and _FEW * math.prod(self.layout.result) <= window

    def scattered(self, x: Array) -> tuple[Array, list[Array]]:
        """Return the array with an axis for each operand, and the rows' positions along each."""
        shape, places = self.layout.gathered + self._sliced, []
        gathered, later = iter(self.positions), len(self._sliced)
        for axis, start in zip(self.layout.axes, self._starts, strict=True):
            if axis.role is Role.START:
                later -= 1
                along, ones = apply(iota, size=axis.length, dtype=INT64) * axis.step + start, later
            else:
                along, ones = next(gathered), len(self._sliced)
            places.append(broadcast(reshape(along, along.shape + (1,) * ones), shape))
        return reshape(x, self._source_shape), places

    def inside(self) -> Array | None:
        """Tell where the positions are in range, or return None if that is everywhere."""
        tests = [(position >= 0) & (position < extent) for position, extent in self._doubtful]
        if not tests:
            return None
        found = functools.reduce(operator.and_, tests)
        return reshape(found, found.shape + (1,) * len(self._sliced)) if found.ndim else found

    def to_result(self, rows: Array) -> Array:
        if self.positions:
            rows = moveaxis(rows, *self._gathered_places())
        return reshape(rows, self.layout.result)

    def from_result(self, values: Array) -> Array:
        """Arrange values of the result's shape as the rows, or else as the window."""
        layout = self.layout
        if not self.positions:
            shape = tuple(1 if axis.role is Role.MASK else axis.length for axis in layout.axes)
            return broadcast(reshape(values, shape), self.window_shape)
        before, after = self._sliced[: layout.preceding], self._sliced[layout.preceding :]
        front, place = self._gathered_places()
        return moveaxis(reshape(values, before + layout.gathered + after), place, front)

    def _gathered_places(self) -> tuple[range, range]:
        rank, preceding = len(self.layout.gathered), self.layout.preceding
        return range(rank), range(preceding, preceding + rank)
