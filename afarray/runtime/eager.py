"""Decorators that make a function composed of primitives one cached call to a device.

Outside a trace, such a function is traced once for each combination of operand types and static
arguments, and the device's prepared callable is kept. Inside a trace it simply runs.
"""

from __future__ import annotations

import copy
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from afarray.core.array import Array
from afarray.core.dtypes import UINT64
from afarray.core.trace import tracing
from afarray.dispatch.active import check_owner, thread
from afarray.runtime.bind import convert
from afarray.runtime.deferred import Deferred, run_or_defer
from afarray.runtime.operands import INT64_MAX, INT64_MIN, as_operand, freeze, inspect_operands
from afarray.runtime.plan import make_plan

Function = TypeVar("Function", bound=Callable[..., Any])


_new = object.__new__


class _Staged:
    """A staged function's body, and which of its arguments are operands."""

    def __init__(self, body: Callable[..., Any], names: tuple[str, ...], keep_weak: bool) -> None:
        self.body = body
        self.keep_weak = keep_weak
        self.places: set[int | str] = set(names)  # by position and by name
        self.optional: set[int | str] = set()
        self.variadic_from = sys.maxsize
        for position, (name, parameter) in enumerate(inspect.signature(body).parameters.items()):
            if name not in names:
                continue
            if parameter.kind is parameter.VAR_POSITIONAL:
                self.variadic_from = position
            elif parameter.kind is not parameter.KEYWORD_ONLY:
                self.places.add(position)
            if parameter.default is None:
                self.optional.update((position, name))

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call with operands of any kind."""
        arguments: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        operands = {
            place: value
            for place, value in arguments.items()
            if place in self.places or (type(place) is int and place >= self.variadic_from)
            if value is not None or place not in self.optional
        }

        def trace(*values: Any) -> Any:
            given = arguments | dict(zip(operands, map(self._checked, values), strict=True))
            return self.body(*map(given.get, range(len(args))), **{n: given[n] for n in kwargs})

        if tracing.trace is not None:
            # A new object, as outside a trace, since item assignment changes just one.
            result = trace(*operands.values())
            return copy.copy(result) if any(result is x for x in operands.values()) else result
        device, keys, data = inspect_operands(list(operands.values()))
        keyed = dict(zip(operands, keys, strict=True))
        parts = (keyed[place] if place in keyed else freeze(x) for place, x in arguments.items())
        key = (self.body, *parts, *([tuple(kwargs)] if kwargs else ()))
        plan = device._plans.obtain(
            key, lambda: make_plan(trace, keys, device, self.body.__name__, optimise=False)
        )
        return run_or_defer(plan, data)

    def _checked(self, value: Any) -> Array:
        operand = as_operand(value)
        if operand._is_placed:
            check_owner(operand._owner, None)
        return operand if self.keep_weak else _strong(operand)


def staged(*operand_names: str, keep_weak: bool = False) -> Callable[[Function], Function]:
    """Stage a function. The named parameters are operands, and all others are static.

    The body receives each operand as an Array, or as None where that is its default. Python
    scalars stay weak only with `keep_weak`. The body cannot read values, and the graph it makes
    must depend on nothing but its arguments.
    """

    def decorate(body: Function) -> Function:
        # Reading a signature is slow, and most of the namespace is never called.
        describe = functools.cache(lambda: _Staged(body, operand_names, keep_weak))

        @functools.wraps(body)
        def call(*args: Any, **kwargs: Any) -> Any:
            """Find the plan quickly, if the operands are the active device's or Python's own."""
            function, device = describe(), thread.selection.device
            if device is None or tracing.trace is not None:
                return function.call(args, kwargs)
            key: list[Any] = [body]
            data, waiting = [], False
            place: Any
            for place, value in (*enumerate(args), *kwargs.items()) if kwargs else enumerate(args):
                kind = type(value)
                if place not in function.places and (
                    type(place) is str or place < function.variadic_from
                ):
                    key.append(value if kind is int else freeze(value))
                elif kind is Array and value._owner is device:
                    key.append(value._type)
                    data.append(value._data)
                elif kind is Deferred and value._owner is device:
                    key.append(value._type)
                    data.append(Deferred._peek(value))
                    waiting = True
                elif kind is float or (kind is int and INT64_MIN <= value <= INT64_MAX):
                    key.append(kind)
                    data.append(value)
                elif value is None:
                    key.append(None)
                else:
                    return function.call(args, kwargs)
            plan = device._plans.get((*key, tuple(kwargs)) if kwargs else tuple(key))
            if plan is None:
                return function.call(args, kwargs)
            return (
                run_or_defer(plan, data) if waiting or plan.large else plan.finish(plan.run(*data))
            )

        return cast(Function, call)

    return decorate


def _strong(x: Array) -> Array:
    # NumPy reads a Python integer above int64's range as unsigned.
    unsigned = not x._is_placed and type(x._data) is int and x._data > INT64_MAX
    return convert(x, UINT64 if unsigned else x.dtype)


def unary(body: Function) -> Function:
    """`staged` for a function of one possibly weak operand `x`, with a shorter way to its plan."""
    general = staged("x", keep_weak=True)(body)

    @functools.wraps(body)
    def call(x: Any, /) -> Any:
        device: Any = thread.selection.device
        if type(x) is Array and x._owner is device and tracing.trace is None:
            plan = device._plans.get((body, x._type))
            if plan is not None and not plan.large:
                return plan.finish(plan.run(x._data))
        return general(x)

    return cast(Function, call)


def binary(body: Function) -> Function:
    """As `unary`, for a function of two operands `x1` and `x2`."""
    general = staged("x1", "x2", keep_weak=True)(body)

    @functools.wraps(body)
    def call(x1: Any, x2: Any, /) -> Any:
        device: Any = thread.selection.device
        if not (type(x1) is Array and x1._owner is device and tracing.trace is None):
            return general(x1, x2)
        if type(x2) is Array and x2._owner is device:
            plan, second = device._plans.get((body, x1._type, x2._type)), x2._data
        elif type(x2) is float or (type(x2) is int and INT64_MIN <= x2 <= INT64_MAX):
            plan, second = device._plans.get((body, x1._type, type(x2))), x2
        else:
            plan = None
        if plan is None or plan.large or plan.only_type is None:
            return general(x1, x2)
        result = _new(Array)  # `plan.finish`, without the price of a call
        (result._data,) = plan.run(x1._data, second)
        result._type = plan.only_type
        result._owner = device
        return result

    return cast(Function, call)
