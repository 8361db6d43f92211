"""Statistics of the elements that have each label.

`index` lists the labels to measure, or is one label. Without it all that are labelled count as one
group, and without `labels` all elements do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32
from afarray.core.trace import is_traced
from afarray.ops import indexing, reductions
from afarray.runtime.bind import apply
from afarray.scipy.compiling import compiled

Labels: TypeAlias = ArrayLike | None


class _Groups:
    """Elements, each with the number of its group. One outside `range(count)` is in none."""

    def __init__(self, values: Array, numbers: Array, count: int) -> None:
        self.values, self.numbers = xp.broadcast_arrays(values, numbers)
        self.count = count
        self.wide = self.values.astype(complex if values.dtype.kind == "c" else float)

    def combine(self, values: Any, op: str = "add") -> Array:
        values = xp.broadcast_to(values, self.numbers.shape)
        nothing = xp.asarray(reductions.identity(op, values.dtype), values.dtype)
        if self.count == 1:
            members = xp.where(self.numbers == 0, values, nothing).ravel()
            return apply(reductions.reduce, members, axes=(0,), op=op)[None]
        start = xp.broadcast_to(nothing, self.count)
        return apply(indexing.scatter, start, values, self.numbers, op=op, unique=False)

    def of_each(self, results: Array) -> Array:
        """Return for each element its group's result."""
        return apply(indexing.gather, results, self.numbers)

    def sizes(self) -> Array:
        return self.combine(xp.ones((), int))

    def sum(self) -> Array:
        return self.combine(self.wide)

    def mean(self) -> Array:
        return self.sum() / self.sizes()

    def variance(self) -> Array:
        return self.combine(abs(self.wide - self.of_each(self.mean())) ** 2) / self.sizes()

    def extreme(self, op: str) -> Array:
        return xp.where(self.sizes() > 0, self.combine(self.values, op), False)

    def position(self, op: str) -> Array:
        shape, size = self.values.shape, self.values.size
        attains = self.values == self.of_each(self.combine(self.values, op))
        first = self.combine(xp.where(attains, xp.arange(size).reshape(shape), size), "minimum")
        return xp.stack(xp.unravel_index(xp.where(first < size, first, 0), shape), -1)

    def median(self) -> Array:
        values, numbers, sizes = self.values.ravel(), self.numbers.ravel(), self.sizes()
        ordered = values[xp.lexsort((values, xp.where(numbers < 0, self.count, numbers)))]
        starts = xp.cumsum(sizes) - sizes
        middles = xp.stack([starts + (sizes - 1) // 2, starts + sizes // 2])
        return xp.where(sizes > 0, apply(indexing.gather, ordered, middles).mean(0), np.nan)

    def centre(self) -> Array:
        places = xp.indices(self.values.shape, sparse=True)
        return xp.stack([self.combine(self.wide * place) / self.sum() for place in places], -1)


@compiled
def _measured(values: Array, numbers: Array, *, count: int, how: Any, options: Any) -> Array:
    numbers = numbers if numbers.dtype.kind == "i" else numbers.astype(int)
    return how(_Groups(values, numbers, count), *options)


def _measure(
    input: ArrayLike, labels: Labels, index: Any, how: Callable[..., Array], *options: str
) -> Array:
    x, labels = xp.asarray(input), xp.asarray(True if labels is None else labels)
    wanted: Any = 0
    if index is None or not labels.ndim:
        numbers, count = labels <= 0, 1
    elif not xp.ndim(index):
        numbers, count = labels != index, 1
    elif _is_table(labels, index := index if is_traced(index) else np.asarray(index)):
        # A power of two, so that a few more labels need no new kernel.
        numbers, count, wanted = labels, 1 << int(index.max()).bit_length(), index
    else:
        ordered = xp.sort(xp.append(index, 0))  # never empty
        numbers, wanted = xp.searchsorted(ordered, labels), xp.searchsorted(ordered, index)
        numbers = xp.where(apply(indexing.gather, ordered, numbers) == labels, numbers, -1)
        count = len(ordered)
    return _measured(x, numbers, count=count, how=how, options=options)[wanted]


def _is_table(labels: Array, index: Any) -> bool:
    """Tell whether the labels themselves can number the groups."""
    whole = labels.dtype.kind in "biu" and index.dtype.kind in "iu" and not is_traced(index)
    return whole and index.size and index.min() >= 0 and index.max() <= labels.size


def _tuples(rows: Array) -> Any:
    """Return coordinates as SciPy does: a tuple or a list of them, of numbers if not traced."""
    listed = rows if is_traced(rows) else rows.tolist()
    return tuple(listed) if rows.ndim == 1 else [tuple(row) for row in listed]


def sum_labels(input: ArrayLike, labels: Labels = None, index: Any = None) -> Array:
    """Return the sum of each group."""
    x = xp.asarray(input)
    sums = _measure(x, labels, index, _Groups.sum)
    return sums if sums.ndim else sums.astype(x.ravel()[:0].sum().dtype)


def mean(input: ArrayLike, labels: Labels = None, index: Any = None) -> Array:
    """Return the mean of each group."""
    return _measure(input, labels, index, _Groups.mean)


def variance(input: ArrayLike, labels: Labels = None, index: Any = None) -> Array:
    """Return the variance of each group."""
    return _measure(input, labels, index, _Groups.variance)


def standard_deviation(input: ArrayLike, labels: Labels = None, index: Any = None) -> Array:
    """Return the standard deviation of each group."""
    return xp.sqrt(variance(input, labels, index))


def median(input: ArrayLike, labels: Labels = None, index: Any = None) -> Array:
    """Return the median of each group, or NaN for an empty one."""
    return _measure(input, labels, index, _Groups.median)


def minimum(input: ArrayLike, labels: Labels = None, index: Any = None) -> Array:
    """Return the least element of each group, or 0 for an empty one."""
    return _measure(input, labels, index, _Groups.extreme, "minimum")


def maximum(input: ArrayLike, labels: Labels = None, index: Any = None) -> Array:
    """Return the greatest element of each group, or 0 for an empty one."""
    return _measure(input, labels, index, _Groups.extreme, "maximum")


def minimum_position(input: ArrayLike, labels: Labels = None, index: Any = None) -> Any:
    """Return where each group first has its minimum."""
    return _tuples(_measure(input, labels, index, _Groups.position, "minimum"))


def maximum_position(input: ArrayLike, labels: Labels = None, index: Any = None) -> Any:
    """Return where each group first has its maximum."""
    return _tuples(_measure(input, labels, index, _Groups.position, "maximum"))


def extrema(input: ArrayLike, labels: Labels = None, index: Any = None) -> tuple[Any, ...]:
    """Return the minima, the maxima, and the positions of each."""
    measures = minimum, maximum, minimum_position, maximum_position
    return tuple(measure(input, labels, index) for measure in measures)


def center_of_mass(input: ArrayLike, labels: Labels = None, index: Any = None) -> Any:
    """Return the mean position of each group, weighted by its values."""
    return _tuples(_measure(input, labels, index, _Groups.centre))


def _bounds(groups: _Groups) -> Array:
    places = xp.indices(groups.values.shape, INT32, sparse=True)
    ends = [[groups.combine(x, "minimum"), groups.combine(x, "maximum") + 1] for x in places]
    return xp.moveaxis(xp.asarray(ends), -1, 0)


def find_objects(input: ArrayLike, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """Return the slices that bound each label from 1 on, or None for one that is absent."""
    labels = xp.asarray(input)
    if labels.dtype.kind not in "biu" or not labels.ndim:
        raise TypeError(f"labels must be an array of integers, not {labels._type}")
    index = np.arange(1, 1 + int(max_label if max_label > 0 else labels.max()))
    boxes = _measure(labels, labels, index, _bounds).tolist()
    return [tuple(slice(*ends) for ends in box) if box[0][1] > 0 else None for box in boxes]
