"""NumPy's ufuncs for writable arrays, with short ways to NumPy for small ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.dispatch.active import thread
from afarray.interop.numpy_protocols import ufunc_on_device
from afarray.mutable import cells, selections
from afarray.mutable.calls import (
    REFUSALS,
    SCALARS,
    Routine,
    broadcast_size,
    is_quiet,
    largest,
    present,
    quick,
    writable,
)
from afarray.mutable.indexing import indexed_size, present_index
from afarray.mutable.layouts import is_in_order, laid_out_like
from afarray.mutable.views import View, from_device, from_numpy, ndarray, scalar

_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")
_ATTRIBUTES = ("identity", "nargs", "nin", "nout", "ntypes", "resolve_dtypes", "signature", "types")


def outer_size(args: Sequence[Any], kwargs: dict[str, Any], arrays: Sequence[View]) -> int:
    return math.prod(getattr(x, "size", 1) for x in args[:2])


def on_device(ufunc: np.ufunc, method: str = "__call__") -> Callable[..., Any] | None:
    name = ufunc.__name__
    ours: Any = getattr(xp, name, None) if getattr(np, name, None) is ufunc else None
    if (ours := ours if method == "__call__" else getattr(ours, method, None)) is None:
        return None

    def at(a: Any, indices: Any, *operands: Any) -> None:
        a[...] = ours(present(a), present_index(indices), *present(operands), inplace=False)

    def run(*inputs: Any, out: Any = None, **options: Any) -> Any:
        options = present(options)
        if out is not None:
            options["out"] = out if type(out) is tuple else (out,)
        result = ufunc_on_device(ufunc, method, ours, present(inputs), options)
        is_elementwise = method == "__call__" and ufunc.signature is None
        return laid_out_like(inputs, result) if is_elementwise else writable(result)

    return at if method == "at" else run


def _elementwise(ufunc: np.ufunc) -> Callable[..., Any] | None:
    is_plain = ufunc.nout == 1 and not ufunc.signature and getattr(np, ufunc.__name__, 0) is ufunc
    return getattr(xp, ufunc.__name__, None) if is_plain else None


def on_selections(ufunc: np.ufunc, apply: Callable[..., Any]) -> Callable[..., Any] | None:
    return functools.partial(apply, ours) if (ours := _elementwise(ufunc)) else None


def large_at_once(ufunc: np.ufunc, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Return `otherwise`, with a short way for the usual large call: of arrays in C order."""
    if not (ours := _elementwise(ufunc)):
        return otherwise

    def call(*operands: Any) -> Any:
        if _are_usual(operands) and is_quiet():
            with suppress(*REFUSALS):
                values = [x if type(x) in SCALARS else x._value() for x in operands]
                result = from_device(ours(*values))
                cells.events.debug(cells.DEVICE_CALL)
                return result
        return otherwise(*operands)

    return call


def _are_usual(operands: Sequence[Any]) -> bool:
    arrays, is_large = [], False
    for x in operands:
        if type(x) is ndarray and is_in_order(x._view):
            arrays.append(x)
            is_large |= x._view.size >= cells.SMALL
        elif type(x) not in SCALARS and type(x) is not scalar:
            return False
    return is_large and all(x._cell.keeps_large_use(x._view.shape) for x in arrays)


def call_size(ufunc: np.ufunc) -> Callable[..., int]:
    return largest if ufunc.signature else broadcast_size


@functools.cache
def method_of(ufunc: np.ufunc, method: str) -> Callable[..., Any]:
    """Return a ufunc's method, which may be `__call__`."""
    sizes = {"__call__": call_size(ufunc), "outer": outer_size, "at": indexed_size}
    size = sizes.get(method, largest)
    lazy = on_selections(ufunc, selections.elementwise) if method == "__call__" else None
    routine = Routine(getattr(ufunc, method), on_device(ufunc, method), size, method == "at", lazy)
    run = quick(routine, grows=size in (broadcast_size, outer_size))
    if method != "__call__":
        return run
    count = ufunc.nin
    short = {1: of_one, 2: of_two}.get(count) if ufunc.nout == 1 else None
    plain = short(ufunc, large_at_once(ufunc, run)) if short else run

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > count:
            return run(*args[:count], out=args[count:], **kwargs)
        return run(*args, **kwargs) if kwargs or len(args) < count else plain(*args)

    return call


def for_writable(ufunc: np.ufunc) -> Callable[..., Any]:
    """Return a plain function with a ufunc's attributes, since calling an object is slower."""
    function = method_of(ufunc, "__call__")
    vars(function).update({name: getattr(ufunc, name) for name in _ATTRIBUTES})
    vars(function).update({name: method_of(ufunc, name) for name in _METHODS})
    return function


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
