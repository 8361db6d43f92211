"""`x[mask]`, whose elements are gathered only if something needs them side by side.

Until then it is a whole array and the mask. So `x[mask] = f(x[mask], y[mask])` is a `where` that
fuses, and has no shape that depends on values.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.trace import tracing, using_trace
from afarray.dispatch.active import use_backend
from afarray.mutable import cells
from afarray.mutable.cells import lock
from afarray.mutable.views import View, from_device, ndarray
from afarray.runtime.pending import is_same_call

_MOST_WAITING = 8  # since each keeps a whole array alive
_waiting: weakref.WeakValueDictionary[int, selection] = weakref.WeakValueDictionary()


class selection(ndarray):
    """It gets the slots of a view when one is first read."""

    __slots__ = ("_mask", "_whole")

    _mask: Array
    _whole: Array | None

    def __getattr__(self, name: str) -> Any:
        if name in View.__slots__:
            self._gather()
        return object.__getattribute__(self, name)

    def _gather(self) -> None:
        with lock, use_backend(self._mask.device), using_trace(None):
            if self._whole is not None:
                x = from_device(self._whole[self._mask])
                self._cell, self._root, self._view, self._base = x._cell, x._root, x._view, None
                self._whole, self._mask = None, self._mask[:0]
                del _waiting[id(self)]


def is_waiting(x: Any) -> bool:
    return type(x) is selection and x._whole is not None


def _selection(whole: Array, mask: Array) -> selection:
    x = object.__new__(selection)
    x._whole, x._mask = whole, mask
    with lock:
        _waiting[id(x)] = x
        for oldest in list(_waiting.values())[:-_MOST_WAITING]:
            oldest._gather()
    return x


def _large_mask(x: View, index: Any) -> Array | None:
    """Return the mask, if an index is nothing but a large one over some leading axes."""
    mask, *rest = index if type(index) is tuple and index else (index,)
    is_mask = isinstance(mask, View) and mask._view.dtype == bool and tracing.trace is None
    if not is_mask or any(type(item) is not slice or item != slice(None) for item in rest):
        return None
    shape = mask._view.shape
    fits = shape == x._view.shape[: len(shape)] and len(shape) + len(rest) <= x._view.ndim
    return mask._value() if fits and mask._view.size >= cells.SMALL else None


def _is_same(mask: Array, other: Array) -> bool:
    return mask.shape == other.shape and (is_same_call(mask, other) or bool((mask == other).all()))


def _spread(mask: Array, whole: Array) -> Array:
    return mask.reshape(mask.shape + (1,) * (whole.ndim - mask.ndim))


def select(x: View, index: Any) -> selection | None:
    mask = _large_mask(x, index)
    return None if mask is None else _selection(x._value(), mask)


def elementwise(function: Callable[..., Array], *operands: Any) -> selection | None:
    """Apply a function to waiting selections by one mask, and to what their rows broadcast with."""
    first, *others = filter(is_waiting, operands)
    mask, rank = first._mask, first._whole.ndim
    rest = [x for x in operands if not is_waiting(x)]
    if any(not isinstance(x, View | np.number | np.bool_ | int | float | complex) for x in rest):
        return None
    if any(x._view.ndim > rank - mask.ndim for x in rest if isinstance(x, View)):
        return None
    if not all(x._whole.ndim == rank and _is_same(mask, x._mask) for x in others):
        return None
    values = [
        x._whole if is_waiting(x) else x._value() if isinstance(x, View) else x for x in operands
    ]
    return _selection(function(*values), mask)


def update(function: Callable[..., Array], x: Any, other: Any) -> selection | None:
    """Do `x += other` and its kin. A waiting selection has no views that would have to see it."""
    new: Any = elementwise(function, x, other) if is_waiting(x) else None
    if new is None:
        return None
    if new._whole.shape != x._whole.shape or not np.can_cast(
        new._whole.dtype, x._whole.dtype, "same_kind"
    ):
        return None
    x._whole = new._whole.astype(x._whole.dtype)
    return x


def assign(x: Any, index: Any, values: Any) -> View | None:
    """Do `x[mask] = y[mask]`."""
    if not is_waiting(values) or is_waiting(x) or (mask := _large_mask(x, index)) is None:
        return None
    whole = values._whole
    loses_part = whole.dtype.kind == "c" != x.dtype.kind
    if loses_part or whole.shape != x.shape or not _is_same(mask, values._mask):
        return None
    x._check_writable()
    x._assign(xp.where(_spread(mask, whole), whole.astype(x.dtype), x._value()))
    return x


def total_of(name: str) -> Callable[..., Any] | None:
    """Return what sums or averages a waiting selection, whole or along its rows."""

    def total(x: Any, axis: Any = None) -> Any:
        if axis is not None and (type(axis) is not int or axis):
            return None
        axes = None if axis is None else tuple(range(x._mask.ndim))
        return from_device(getattr(xp, name)(x._whole, axes, where=_spread(x._mask, x._whole)))

    return total if name in ("mean", "sum") else None
