"""Python's operators on writable arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.core.trace import tracing
from afarray.dispatch.active import thread, workers
from afarray.mutable import cells, selections
from afarray.mutable.calls import SCALARS, Routine, quick
from afarray.mutable.cells import lock, other_threads
from afarray.mutable.shortcuts import at_once, of_one, of_two, on_device_or
from afarray.mutable.sizes import broadcast_size, largest
from afarray.mutable.ufuncs import call_size, counterpart, on_device, on_selections
from afarray.mutable.views import View, ndarray, scalar

_UNARY: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "invert": np.invert,
    "neg": np.negative,
    "pos": np.positive,
}
_COMPARISONS = {
    "eq": np.equal,
    "ge": np.greater_equal,
    "gt": np.greater,
    "le": np.less_equal,
    "lt": np.less,
    "ne": np.not_equal,
}
_ARITHMETIC: dict[str, np.ufunc] = {
    "add": np.add,
    "and": np.bitwise_and,
    "floordiv": np.floor_divide,
    "lshift": np.left_shift,
    "matmul": np.matmul,
    "mod": np.remainder,
    "mul": np.multiply,
    "or": np.bitwise_or,
    "pow": np.power,
    "rshift": np.right_shift,
    "sub": np.subtract,
    "truediv": np.divide,
    "xor": np.bitwise_xor,
}


def _any_operands(function: Callable[..., Any], ufunc: np.ufunc) -> Callable[..., Any]:
    size, lazy = call_size(ufunc), on_selections(ufunc, selections.elementwise)
    routine = Routine(function, on_device(ufunc), size, False, lazy)
    return on_device_or(counterpart(ufunc), quick(routine, grows=size is broadcast_size))


def _binary(name: str, ufunc: np.ufunc) -> Callable[..., Any]:
    function = getattr(operator, f"__{name}__")
    return of_two(function, _any_operands(function, ufunc))


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, other: function(other, x)


def _in_place(name: str, ufunc: np.ufunc) -> Callable[..., Any]:
    function, compute = getattr(operator, f"__i{name}__"), on_device(ufunc)
    assert compute
    ours, lazy = counterpart(ufunc), on_selections(ufunc, selections.update)
    otherwise = quick(Routine(function, lambda x, y: compute(x, y, out=x), largest, True, lazy))

    def call(x: ndarray, other: Any) -> Any:
        if type(x) is not ndarray:
            return otherwise(x, other)
        cell, host = x._cell, other
        if type(other) is ndarray and other._root is other._cell.host:
            host = other._view if other._cell.device is cell.device else other
        if (host is not other or type(host) in SCALARS) and x._view.size < cells.SMALL:
            if cell.device is thread.selection().device and tracing.trace is None:
                if not (workers or other_threads()) and x._root is cell.host:
                    function(x._view, host)
                    return x
                with lock:
                    if x._root is cell.host:
                        function(x._view, host)
                        return x
        return x if ours and at_once(ours, (x, other), x) is x else otherwise(x, other)

    return call


def _repeating(multiply: Callable[..., Any]) -> Callable[..., Any]:
    """Leave `[0] * count` to the list, as NumPy's scalars do."""
    return lambda x, y: NotImplemented if isinstance(y, list | tuple | str) else multiply(x, y)


def _attach() -> None:
    members: dict[str, Any] = {"divmod": _any_operands(divmod, np.divmod)}
    members |= {name: _binary(name, ufunc) for name, ufunc in _ARITHMETIC.items()}
    members |= {f"r{name}": _reflected(function) for name, function in members.items()}
    members |= {name: _binary(name, ufunc) for name, ufunc in _COMPARISONS.items()}
    for name, ufunc in _UNARY.items():
        members[name] = of_one(ufunc, _any_operands(getattr(operator, name), ufunc))
    for name, member in members.items():
        setattr(View, f"__{name}__", member)
    for name, ufunc in _ARITHMETIC.items():
        setattr(ndarray, f"__i{name}__", _in_place(name, ufunc))
    for name in ("mul", "rmul"):
        setattr(scalar, f"__{name}__", _repeating(members[name]))


_attach()
