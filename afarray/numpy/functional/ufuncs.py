"""The attributes and methods of NumPy's ufuncs, for the elementwise functions of their names.

They are set on the plain functions, because calling an object would slow every `x + y`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT64, DType, as_dtype
from afarray.core.errors import TracerError
from afarray.core.trace import is_traced, using_trace
from afarray.numpy.arguments import (
    Axes,
    DTypeLike,
    as_axes,
    as_axis,
    chosen_dtype,
    narrow,
    refuse_in_place,
    refuse_out,
)
from afarray.numpy.creation.basic import arange
from afarray.numpy.indexing.bounds import known_extremes, out_of_bounds
from afarray.numpy.indexing.writing import write
from afarray.numpy.manipulation.rearranging import repeat
from afarray.numpy.manipulation.shapes import concatenate, moveaxis
from afarray.numpy.ordering import searching
from afarray.numpy.statistics import cumulative
from afarray.numpy.statistics.totals import reduce_axes, require_elements, working_dtype
from afarray.ops.reductions import identity
from afarray.runtime.bind import broadcast, convert, filled, move_axis, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand
from afarray.transforms.control import scan

__all__ = ["ufunc"]

_SCATTERS = ("add", "multiply", "maximum", "minimum")
_UPDATES = (*_SCATTERS, "subtract", "divide", "power")
# The functions that the reducing primitives can combine with, and under which name.
_PRIMITIVES = {
    **{op: op for op in _SCATTERS},
    **{
        f"{kind}_{op}": f"bitwise_{op}"
        for kind in ("bitwise", "logical")
        for op in ("and", "or", "xor")
    },
}
_ASSOCIATIVE = {*_PRIMITIVES, "fmax", "fmin", "gcd", "hypot", "logaddexp", "logaddexp2"}


@runtime_checkable
class ufunc(Protocol):
    """An elementwise function. One of two operands has the methods of `Methods` too."""

    nin: int
    nout: int
    nargs: int
    identity: Any

    def __call__(self, *operands: ArrayLike) -> Any: ...


def equip(functions: Iterable[tuple[str, Any]]) -> None:
    """Give each function that has the name of one of NumPy's ufuncs its attributes."""
    for name, function in functions:
        model = vars(np).get(name)  # `getattr` would import np.fft
        if isinstance(model, np.ufunc) and model.signature is None:
            for attribute in ("nin", "nout", "nargs", "identity"):
                setattr(function, attribute, getattr(model, attribute))
            if model.nin == 2:
                methods = Methods(function, model)
                for attribute in ("reduce", "accumulate", "reduceat", "outer", "at"):
                    setattr(function, attribute, getattr(methods, attribute))


class Methods:
    """The methods of a function of two operands, which takes its dtypes from NumPy's `model`."""

    def __init__(self, function: Callable[[Array, Array], Any], model: np.ufunc) -> None:
        self._function = function
        self._model = model
        self._name = model.__name__

    @staged("a", "initial", "where")
    def reduce(
        self,
        a: ArrayLike,
        axis: Axes = 0,
        dtype: DTypeLike = None,
        out: None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = None,
    ) -> Array:
        """Combine the elements along axes."""
        refuse_out(out)
        a = convert(a, self._dtype(a, dtype))
        if self._name in _PRIMITIVES:
            return reduce_axes(_PRIMITIVES[self._name], a, axis, keepdims, initial, where)
        axes = () if not a.ndim and axis in (0, -1) else as_axes(axis, a.ndim)
        if len(axes) > 1 and self._name not in _ASSOCIATIVE:
            raise ValueError(f"{self._name} depends on the order, so it can reduce only one axis")
        start = self._model.identity if initial is None else initial
        if start is None:
            require_elements(self._name, a, axes, where)
        rest = tuple(extent for number, extent in enumerate(a.shape) if number not in axes)
        shape = (math.prod(a.shape[number] for number in axes), *rest)

        def as_rows(x: Array) -> Array:
            return reshape(moveaxis(broadcast(x, a.shape), axes, range(len(axes))), shape)

        rows, kept = as_rows(a), filled(True, shape, BOOL) if where is None else as_rows(where)
        if start is not None:
            first = filled(start, (), a.dtype) if initial is None else convert(initial, a.dtype)
            rows = concatenate([broadcast(first, (1, *rest)), rows])
            kept = concatenate([filled(True, (1, *rest), BOOL), kept])
        result = self._fold(rows, None if where is None else kept)
        kept_shape = tuple(1 if n in axes else extent for n, extent in enumerate(a.shape))
        return reshape(result, kept_shape) if keepdims else result

    @staged("a")
    def accumulate(
        self, a: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: None = None
    ) -> Array:
        """Return the running combination along an axis."""
        refuse_out(out)
        if not a.ndim:
            raise TypeError("cannot accumulate on a scalar")
        a, axis = convert(a, self._dtype(a, dtype)), as_axis(axis, a.ndim)
        if self._name in _PRIMITIVES:
            return cumulative.accumulate(_PRIMITIVES[self._name], a, axis, a.dtype)
        if a.shape[axis] < 2:
            return a
        rows = move_axis(a, axis, 0)
        running = self._scan_in_pairs if self._name in _ASSOCIATIVE else self._scan_in_order
        return move_axis(running(rows), 0, axis)

    def reduceat(
        self,
        a: ArrayLike,
        indices: ArrayLike,
        axis: int = 0,
        dtype: DTypeLike = None,
        out: None = None,
    ) -> Array:
        """Reduce from each index up to the next. The indices must not be traced."""
        refuse_out(out)
        if self._name not in _SCATTERS:
            raise NotImplementedError(f"reduceat is supported only for {', '.join(_SCATTERS)}")
        a, starts = as_operand(a), as_operand(indices)
        axis = as_axis(axis, a.ndim)
        if is_traced(starts):
            raise TracerError("reduceat does not support traced indices; use x.at[segments].add")
        if starts.ndim != 1 or (starts.size and starts.dtype.kind not in "iu"):
            raise ValueError(f"reduceat needs a vector of integers as indices, not {starts._type}")
        for position in known_extremes(starts) or ():
            if not 0 <= position < a.shape[axis]:
                raise out_of_bounds(position, axis, a.shape[axis])
        with using_trace(None):
            starts = convert(starts, INT64)
            lengths = cumulative.diff(starts, append=a.shape[axis]).clip(1)
            total = int(lengths.sum())
        return self._reduce_segments(a, starts, lengths, total, axis, dtype)

    @staged("a", "starts", "lengths")
    def _reduce_segments(
        self, a: Array, starts: Array, lengths: Array, total: int, axis: int, dtype: DTypeLike
    ) -> Array:
        target = self._dtype(a, dtype)
        rows = move_axis(convert(convert(a, target), working_dtype(target)), axis, 0)
        owners = repeat(arange(starts.size), lengths, total_repeat_length=total)
        positions = arange(total) + (starts + lengths - lengths.cumsum())[owners]
        start = filled(identity(self._name, rows.dtype), (starts.size, *rows.shape[1:]), rows.dtype)
        return move_axis(
            convert(write(start, owners, rows[positions], self._name), target), 0, axis
        )

    @staged("A", "B")
    def outer(self, A: ArrayLike, B: ArrayLike, /) -> Any:
        """Apply the function to each element of `A` with each element of `B`."""
        return self._function(reshape(A, A.shape + (1,) * B.ndim), B)

    def at(self, a: Array, indices: Any, b: ArrayLike, /, *, inplace: bool = True) -> Array:
        """Return a copy of `a` with `b` combined into `a[indices]`. It needs `inplace=False`."""
        refuse_in_place(inplace, f"{self._name}.at")
        if self._name not in _UPDATES:
            raise NotImplementedError(f"at is supported only for {', '.join(_UPDATES)}")
        return write(as_operand(a), indices, b, self._name)

    def _dtype(self, a: Array, dtype: DTypeLike) -> DType:
        """Return the dtype that NumPy combines in, or raise what it would."""
        asked = None if dtype is None else chosen_dtype(dtype)
        return narrow(as_dtype(self._model.accumulate(np.empty(0, a.dtype), dtype=asked).dtype))

    def _fold(self, rows: Array, kept: Array | None) -> Array:
        if kept is not None or self._name not in _ASSOCIATIVE:
            return self._scan_in_order(rows, kept)[-1]
        while len(rows) > 1:
            half = len(rows) // 2
            pairs = self._function(rows[:half], rows[half : 2 * half])
            rows = concatenate([pairs, rows[2 * half :]])
        return rows[0]

    def _scan_in_pairs(self, rows: Array) -> Array:
        reach = 1
        while reach < len(rows):
            rows = concatenate([rows[:reach], self._function(rows[:-reach], rows[reach:])])
            reach *= 2
        return rows

    def _scan_in_order(self, rows: Array, kept: Array | None = None) -> Array:
        def step(total: Array, row: tuple[Array, Array | None]) -> tuple[Array, Array]:
            value, keep = row
            combined = self._function(total, value)
            total = combined if keep is None else searching.where(keep, combined, total)
            return total, total

        _, totals = scan(step, rows[0], (rows[1:], None if kept is None else kept[1:]))
        return concatenate([rows[:1], totals])
