"""Short ways for the usual elementwise calls: to NumPy if they are small, or else to the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import afarray.numpy as xp
from afarray.core.trace import tracing
from afarray.dispatch.active import thread
from afarray.mutable import cells, windows
from afarray.mutable.calls import REFUSALS, SCALARS, suits_device
from afarray.mutable.cells import lock
from afarray.mutable.layouts import is_in_order
from afarray.mutable.views import from_device, from_numpy, ndarray, scalar


def at_once(
    function: Callable[..., Any] | None, operands: Sequence[Any], out: ndarray | None = None
) -> Any:
    """Return a function's result, or with none assign, if the call is a usual one; else None.

    The device gets one call, however many of the arrays are views, and so stores none of those.
    """
    arrays, size = ([], 0) if out is None else ([out], out._view.size)
    for x in operands:
        if type(x) is ndarray and (out is not None or is_in_order(x._view)):
            arrays.append(x)
            size = max(size, x._view.size)
        elif type(x) not in SCALARS and type(x) is not scalar:
            return None
    is_large = size >= cells.SMALL
    if tracing.trace is not None or not (is_large or (out is not None and out._cell.host is None)):
        return None
    try:
        with lock:
            if not suits_device(arrays, is_large):
                return None
            result = _compute(function, operands) if out is None else _fill(function, operands, out)
    except REFUSALS:
        return None
    cells.events.debug(cells.DEVICE_CALL)
    return result


def _compute(function: Any, operands: Sequence[Any]) -> Any:
    if function is xp.power:  # which looks at its exponent's value
        return from_device(function(*[x if type(x) in SCALARS else x._value() for x in operands]))
    return from_device(windows.compute(function, list(map(_source, operands))))


def _fill(function: Any, operands: Sequence[Any], out: ndarray) -> ndarray:
    if function is xp.power or not (out._view.flags.writeable and out._reaches_device()):
        raise NotImplementedError
    out._cell.array = windows.compute(function, list(map(_source, operands)), _located(out, True))
    return out


def _source(x: Any) -> windows.Source:
    if type(x) in SCALARS:
        return x, None, ()
    if not x._reaches_device():
        return x._value(), None, ()
    return (x._cell.array, None, ()) if x._view is x._cell.stand_in else _located(x, False)


def _located(x: ndarray, is_written: bool) -> windows.Source:
    if not (place := windows.locate(x._current(), x._root, is_written)):
        raise NotImplementedError
    return x._cell.array, *place


def on_device_or(function: Callable[..., Any] | None, otherwise: Callable[..., Any]) -> Any:
    """Return `otherwise`, with the short way to the device's `function`, if it has one."""

    def call(*operands: Any) -> Any:
        result = at_once(function, operands)
        return otherwise(*operands) if result is None else result

    return call if function else otherwise


def of_one(function: Callable[[Any], Any], otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function`, which makes a new array, where its operand is small and on the host."""

    def call(x: Any) -> Any:
        if type(x) is ndarray:
            cell = x._cell
            if cell.device is thread.selection().device and x._root is cell.host:
                if x._view.size < cells.SMALL:
                    return from_numpy(function(x._view), cell.device)
        elif type(x) in SCALARS:
            return function(x)
        return otherwise(x)

    return call


def of_two(function: Callable[..., Any], otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """As `of_one`, for two operands."""

    def call(x1: Any, x2: Any) -> Any:
        device, a, b, size = thread.selection().device, x1, x2, 1
        if type(a) is ndarray and a._root is a._cell.host and a._cell.device is device:
            a = a._view
            size = a.size
        elif type(a) not in SCALARS:
            return otherwise(x1, x2)
        if type(b) is ndarray and b._root is b._cell.host and b._cell.device is device:
            b = b._view
            if size * b.size >= cells.SMALL and (size == 1 or a.shape != b.shape):
                return otherwise(x1, x2)
        elif type(b) not in SCALARS:
            return otherwise(x1, x2)
        if size >= cells.SMALL or device is None:
            return otherwise(x1, x2)
        return from_numpy(function(a, b), device)

    return call
