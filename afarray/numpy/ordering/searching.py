"""Functions that choose elements or find their positions."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT32, INT64
from afarray.core.errors import TracerError
from afarray.core.trace import check_alive, is_traced, using_trace
from afarray.numpy.arguments import Axes, as_axis, as_shape, offers, refuse_out
from afarray.numpy.manipulation.shapes import stack
from afarray.numpy.promotion import broadcast_all, promote
from afarray.ops import elementwise, indexing, movement, reductions, sorting
from afarray.runtime.bind import apply, broadcast, convert, filled, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand, host_value, is_constant

__all__ = ["argmax", "argmin", "argwhere", "count_nonzero", "flatnonzero", "nonzero", "where"]

_LONG_MASK = 2**12  # a shorter one is not worth a library call in a loop


@overload
def where(
    condition: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike = None
) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array: ...
def where(
    condition: ArrayLike,
    x: ArrayLike = None,
    y: ArrayLike = None,
    /,
    *,
    size: int | None = None,
    fill_value: ArrayLike = None,
) -> Any:
    """Take elements from `x` where `condition` holds and from `y` elsewhere; alone, `nonzero`."""
    if x is None and y is None:
        return nonzero(condition, size=size, fill_value=fill_value)
    if x is None or y is None:
        raise ValueError("either both or neither of x and y should be given")
    if size is not None or fill_value is not None:
        raise ValueError("size and fill_value belong to the form of where that has no x and y")
    return _where(condition, x, y)


@staged("condition", "x", "y", keep_weak=True)
def _where(condition: Array, x: Array, y: Array) -> Array:
    mask = convert(condition, BOOL, condition.weak_type)
    return apply(elementwise.select, *broadcast_all([mask, *promote(x, y)]))


@staged("a")
def count_nonzero(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Array:
    """Count the elements that are not zero."""
    return convert(a, BOOL).sum(axis, keepdims=keepdims)


def result_size(a: ArrayLike, size: int | None, name: str) -> int:
    """Return `size`, or else wait for the number of non-zero elements. `name` is the caller's."""
    if size is not None:
        return as_shape((size,))[0]
    a = as_operand(a)
    if is_constant(a):
        return int(np.count_nonzero(host_value(a)))
    if is_traced(a):
        check_alive(a)
        raise TracerError(
            f"the size of the result of {name} depends on traced values. Give it a fixed size=, "
            "to which the result is cut or padded with fill_value"
        )
    with using_trace(None):
        return int(count_nonzero(a))


def nonzero(
    a: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = None
) -> tuple[Array, ...]:
    """Return the positions of the non-zero elements, one array for each axis.

    With `size`, which `jit` needs, they are cut to that many or padded with `fill_value`: zero by
    default, or a tuple of one value for each axis.
    """
    a = as_operand(a)
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed. Use xp.atleast_1d first")
    fills = fill_value if isinstance(fill_value, tuple) else (fill_value,) * a.ndim
    if len(fills) != a.ndim:
        raise ValueError(f"fill_value must be a scalar or a tuple of {a.ndim}, not {fill_value}")
    return _nonzero(
        a, *(0 if x is None else x for x in fills), size=result_size(a, size, "nonzero")
    )


@staged("a", "fills")
def _nonzero(a: Array, *fills: Any, size: int) -> tuple[Array, ...]:
    if a.ndim == 1:
        return (_flatnonzero(a, fills[0], size),)
    rest = flat = _flatnonzero(a, -1, size)
    found: list[Array] = []
    for extent in a.shape[:0:-1]:
        rest, found = (quotient := rest // extent), [rest - quotient * extent, *found]
    pairs = zip(fills, [rest, *found], strict=True)
    return tuple(where(flat < 0, convert(fill, INT64), position) for fill, position in pairs)


def flatnonzero(a: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = None) -> Array:
    """Return the positions of the non-zero elements of the flattened array; see `nonzero`."""
    fill = 0 if fill_value is None else fill_value
    return _flatnonzero(a, fill, result_size(a, size, "flatnonzero"))


@staged("a", "fill")
def _flatnonzero(a: Array, fill: Any, size: int) -> Array:
    padding = broadcast(convert(fill, INT64), (size,))
    if not size or not a.size:
        return padding
    mask = reshape(convert(a, BOOL), (a.size,))
    if a.size >= _LONG_MASK and offers(sorting.flatnonzero.name):
        return apply(sorting.flatnonzero, mask, padding[:1], size=size)
    ones = convert(mask, INT32 if a.size < 2**31 else INT64)
    places = where(mask, apply(reductions.cumulate, ones, axis=0, op="add") - 1, -1)
    positions = apply(movement.iota, size=a.size, dtype=INT64)
    return apply(indexing.scatter, padding, positions, places, op="set", unique=True)


def argwhere(a: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = None) -> Array:
    """Return the positions of the non-zero elements, one to a row; see `nonzero`."""
    a = as_operand(a)
    size = result_size(a, size, "argwhere")
    if not a.ndim:
        return _no_positions(a, size)
    return stack(nonzero(a, size=size, fill_value=fill_value), axis=1)


@staged("a")
def _no_positions(a: Array, size: int) -> Array:
    return filled(0, (size, 0), INT64)


@staged("a")
def argmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool = False
) -> Array:
    """Return the first position of the largest element, or of the first NaN."""
    refuse_out(out)
    return _position_of("maximum", a, axis, keepdims)


@staged("a")
def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool = False
) -> Array:
    """Return the first position of the smallest element, or of the first NaN."""
    refuse_out(out)
    return _position_of("minimum", a, axis, keepdims)


def _position_of(op: str, a: Array, axis: int | None, keepdims: bool) -> Array:
    if axis is None or not a.ndim:
        as_axis(axis or 0, 1)
        found = apply(reductions.argreduce, reshape(a, (a.size,)), axis=0, op=op)
        return reshape(found, (1,) * a.ndim) if keepdims else found
    axis = as_axis(axis, a.ndim)
    found = apply(reductions.argreduce, a, axis=axis, op=op)
    return reshape(found, (*a.shape[:axis], 1, *a.shape[axis + 1 :])) if keepdims else found
