"""`x.at[index]`: reading and updating with a choice of what out-of-range indices do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypedDict, Unpack

from afarray.core.array import Array, ArrayLike
from afarray.numpy.creation.basic import zeros_like
from afarray.numpy.indexing.bounds import check_mode
from afarray.numpy.indexing.reading import read
from afarray.numpy.indexing.writing import write
from afarray.numpy.ordering.searching import where
from afarray.transforms.control import fori_loop


class Options(TypedDict, total=False):
    """The keywords of every method of `x.at[index]`."""

    mode: str | None
    unique_indices: bool
    indices_are_sorted: bool
    wrap_negative_indices: bool


class At:
    """`x.at`, which waits for an index."""

    __slots__ = ("_array",)

    def __init__(self, array: Array) -> None:
        self._array = array

    def __getitem__(self, index: Any) -> Part:
        return Part(self._array, index)


class Part:
    """`x.at[index]`. Each update returns a new array, and applies a repeated index each time.

    By default an index out of range is an IndexError, unless it is traced: then a read clamps it
    and an update drops it. A `mode` makes no check: "clip" clamps, "fill" and "drop" read
    `fill_value` and drop updates, and "promise_in_bounds" may do either. `unique_indices` and
    `indices_are_sorted` are promises that never change the result if they are kept.

    >>> xp.zeros(3).at[xp.asarray([0, 0, 2])].add(1).tolist()
    [2.0, 0.0, 1.0]
    """

    __slots__ = ("_array", "_index")

    def __init__(self, array: Array, index: Any) -> None:
        self._array = array
        self._index = index

    def get(self, *, fill_value: ArrayLike = None, **options: Unpack[Options]) -> Array:
        """Return `x[index]`. The default fill is NaN, True, or the integer furthest from zero."""
        mode, _, wrap_negative = _settings(**options)
        return read(self._array, self._index, mode, fill_value, wrap_negative)

    def set(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Replace the part with `values`. For a repeated index the last value wins."""
        return self._update("set", values, options)

    def add(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Add `values` to the part."""
        return self._update("add", values, options)

    def subtract(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Subtract `values` from the part."""
        return self._update("subtract", values, options)

    def multiply(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Multiply the part by `values`."""
        return self._update("multiply", values, options)

    mul = multiply

    def divide(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Divide the part by `values`. An array of integers becomes one of floats."""
        return self._update("divide", values, options)

    def power(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Raise the part to `values`; for a repeated index, to their product."""
        return self._update("power", values, options)

    def min(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Keep the smaller of the part and `values`."""
        return self._update("minimum", values, options)

    def max(self, values: ArrayLike, **options: Unpack[Options]) -> Array:
        """Keep the larger of the part and `values`."""
        return self._update("maximum", values, options)

    def apply(self, func: Callable[[Array], Array], **options: Unpack[Options]) -> Array:
        """Apply an elementwise function to the part. It is traced, on the whole array."""
        counts = zeros_like(self._array, "int32").at[self._index].add(1, **options)

        def apply_once(iteration: Array, x: Array) -> Array:
            return where(counts > iteration, func(x).astype(x.dtype), x)

        return fori_loop(0, counts.max(initial=0), apply_once, self._array)

    def _update(self, op: str, values: ArrayLike, options: Options) -> Array:
        return write(
            self._array, self._index, values, op, *(_settings(**options) if options else ())
        )


def _settings(
    mode: str | None = None,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    wrap_negative_indices: bool = True,
) -> tuple[str | None, bool, bool]:
    check_mode(mode)
    if mode is None and not wrap_negative_indices:
        raise ValueError("wrap_negative_indices=False needs a mode, to say what those indices do")
    return mode, bool(unique_indices), bool(wrap_negative_indices)
