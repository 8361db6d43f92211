"""Decorators that make a function composed of primitives one cached call to a device.

Outside a trace, such a function is traced once for each combination of operand types and static
arguments, and the device's prepared callable is kept. Inside a trace it simply runs.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from afarray.core.array import Array
from afarray.core.dtypes import UINT64
from afarray.core.trace import tracing
from afarray.dispatch.active import check_owner, thread
from afarray.runtime.bind import convert
from afarray.runtime.operands import INT64_MAX, INT64_MIN, as_operand, freeze, inspect_operands
from afarray.runtime.plan import make_plan

Function = TypeVar("Function", bound=Callable[..., Any])

_OPERAND = object()  # holds an operand's place in a key


def staged(*operand_names: str, keep_weak: bool = False) -> Callable[[Function], Function]:
    """Stage a function. The named parameters are operands, and all others are static.

    The body receives each operand as an Array, or as None where that is its default. Python
    scalars stay weak only with `keep_weak`. The body cannot read values, and the graph it makes
    must depend on nothing but its arguments.
    """

    def decorate(body: Function) -> Function:
        parameters = inspect.signature(body).parameters
        places: set[int | str] = set(operand_names)
        optional: set[int | str] = set()
        variadic_from = None
        for position, (name, parameter) in enumerate(parameters.items()):
            if name not in operand_names:
                continue
            if parameter.kind is parameter.VAR_POSITIONAL:
                variadic_from = position
            elif parameter.kind is not parameter.KEYWORD_ONLY:
                places.add(position)
            if parameter.default is None:
                optional.update((position, name))

        def split(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], list[Any]]:
            """Return the places and the values of the operands."""
            found = [
                (place, value)
                for place, value in (*enumerate(args), *kwargs.items())
                if place in places
                or (variadic_from is not None and type(place) is int and place >= variadic_from)
                if value is not None or place not in optional
            ]
            return [place for place, _ in found], [value for _, value in found]

        def run_body(args: Any, kwargs: Any, where: list[Any], operands: Any) -> Any:
            args, kwargs = list(args), dict(kwargs)
            for place, value in zip(where, operands, strict=True):
                operand = as_operand(value)
                if type(operand) is Array:
                    check_owner(operand._owner, None)
                if not keep_weak:
                    operand = _strong(operand)
                (args if type(place) is int else kwargs)[place] = operand
            return body(*args, **kwargs)

        @functools.wraps(body)
        def call(*args: Any, **kwargs: Any) -> Any:
            where, operands = split(args, kwargs)
            if tracing.trace is not None:
                return run_body(args, kwargs, where, operands)
            device, keys, data = inspect_operands(operands)
            key: tuple[Hashable, ...] = (body, *keys)
            if kwargs or len(args) > len(operands):
                arguments = {**dict(enumerate(args)), **kwargs, **dict.fromkeys(where, _OPERAND)}
                key += (*arguments, *map(freeze, arguments.values()))
            plan = device._plans.get(key) or device._plans.obtain(
                key,
                lambda: make_plan(
                    lambda *tracers: run_body(args, kwargs, where, tracers),
                    keys,
                    device,
                    body.__name__,
                    optimise=False,
                ),
            )
            return plan.finish(plan.run(*data))

        return cast(Function, call)

    return decorate


def _strong(x: Array) -> Array:
    unsigned = type(x._data) is int and x._data > INT64_MAX  # as NumPy reads such an integer
    return convert(x, UINT64 if unsigned else x.dtype)


def unary(body: Function) -> Function:
    """`staged` for a function of one possibly weak operand `x`, with a shorter way to its plan."""
    general = staged("x", keep_weak=True)(body)

    @functools.wraps(body)
    def call(x: Any, /) -> Any:
        device: Any = thread.selection.device
        if type(x) is Array and x._owner is device and tracing.trace is None:
            plan = device._plans.get((body, x._type))
            if plan is not None:
                return plan.finish(plan.run(x._data))
        return general(x)

    return cast(Function, call)


def binary(body: Function) -> Function:
    """As `unary`, for a function of two operands `x1` and `x2`."""
    general = staged("x1", "x2", keep_weak=True)(body)

    @functools.wraps(body)
    def call(x1: Any, x2: Any, /) -> Any:
        device = thread.selection.device
        if device is None or tracing.trace is not None:
            return general(x1, x2)
        first: Any = type(x1)
        second: Any = type(x2)
        a, b = x1, x2
        if first is Array and x1._owner is device:
            first, a = x1._type, x1._data
        elif first is int and not INT64_MIN <= x1 <= INT64_MAX:
            return general(x1, x2)
        if second is Array and x2._owner is device:
            second, b = x2._type, x2._data
        elif second is int and not INT64_MIN <= x2 <= INT64_MAX:
            return general(x1, x2)
        # No plan is keyed by a class other than a Python scalar's, so anything else misses.
        plan = device._plans.get((body, first, second))
        return general(x1, x2) if plan is None else plan.finish(plan.run(a, b))

    return cast(Function, call)
