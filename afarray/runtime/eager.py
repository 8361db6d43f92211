"""Decorators that make a function composed of primitives one cached call to a device.

Outside a trace, such a function is traced once for each combination of operand types and static
arguments, and the device's prepared callable is kept. Inside a trace it simply runs.
"""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from afarray.core.array import Array
from afarray.core.dtypes import UINT64
from afarray.core.trace import tracing
from afarray.dispatch.active import check_owner, thread
from afarray.runtime.bind import convert
from afarray.runtime.lookup import MISS, Callee, run_cached
from afarray.runtime.operands import INT64_MAX, INT64_MIN, as_operand, freeze, host_value

Function = TypeVar("Function", bound=Callable[..., Any])


def run_staged(key: tuple[Any, ...], operands: Sequence[Any]) -> Any:
    """Call a function, which `key` begins with, on the rest of `key` and the operands as Arrays."""
    result = run_cached(key, operands) if tracing.trace is None else MISS
    return _run_any(key, operands) if result is MISS else result


def _run_any(
    key: tuple[Any, ...], operands: Sequence[Any], staged_call: Any = None, keep_weak: bool = True
) -> Any:
    """`staged` passes its form and arguments too, since its key only stands for them."""

    def trace(*values: Any) -> Any:
        arrays = [_checked(value, keep_weak) for value in values]
        if staged_call is None:
            return key[0](*key[1:], *arrays)
        form, arguments = staged_call
        return form.call(arguments, *arrays)

    if tracing.trace is not None:
        # A new object, as outside a trace, since item assignment changes just one.
        result = trace(*operands)
        return copy.copy(result) if any(result is x for x in operands) else result
    return Callee(key, trace, key[0].__name__).run(operands)


def _checked(value: Any, keep_weak: bool) -> Array:
    operand = as_operand(value)
    if operand._is_placed:
        check_owner(operand.device, None)
    return operand if keep_weak else _strong(operand)


class _Form:
    """One way to call a staged function: `count` arguments by position, and others by `names`."""

    def __init__(
        self, body: Callable[..., Any], operands: tuple[str, ...], count: int, *names: str
    ) -> None:
        self.key = (body, count, *names)
        self._body, self._count, self._names = body, count, names
        signature = inspect.signature(body)
        try:
            bound = signature.bind(*range(count), **dict(zip(names, itertools.count(count))))
        except TypeError as error:
            raise TypeError(f"{body.__name__}() {error}") from None
        self.static: list[int] = []
        self.required: list[int] = []
        self.optional: list[int] = []  # operands, unless they are None
        for name, given in bound.arguments.items():
            places = given.values() if type(given) is dict else given
            is_optional = signature.parameters[name].default is None
            kind = self.optional if is_optional else self.required
            (kind if name in operands else self.static).extend(
                [places] if type(places) is int else places
            )

    def call(self, values: Sequence[Any], *operands: Array) -> Any:
        """Call the function with `operands` in the places of those among `values`."""
        places = self.required + [n for n in self.optional if values[n] is not None]
        given = list(
            {**dict(enumerate(values)), **dict(zip(places, operands, strict=True))}.values()
        )
        named = dict(zip(self._names, given[self._count :], strict=True))
        return self._body(*given[: self._count], **named)


def staged(*operand_names: str, keep_weak: bool = False) -> Callable[[Function], Function]:
    """Stage a function. The named parameters are operands, and all others are static.

    The body receives each operand as an Array, or as None where that is its default. Python
    scalars stay weak only with `keep_weak`. The body cannot read values, and the graph it makes
    must depend on nothing but its arguments.
    """

    def decorate(body: Function) -> Function:
        # Reading a signature is slow, and most of the namespace is never called.
        describe = functools.lru_cache(functools.partial(_Form, body, operand_names))

        @functools.wraps(body)
        def call(*args: Any, **kwargs: Any) -> Any:
            form = describe(len(args), *kwargs)
            values = (*args, *kwargs.values()) if kwargs else args
            key, operands = form.key, []
            for place in form.required:
                operands.append(values[place])
            for place in form.optional:
                key += (values[place] is None,)
                operands += () if values[place] is None else (values[place],)
            for place in form.static if tracing.trace is None else ():
                value = values[place]
                key += (value if type(value) is int else freeze(value),)
            if tracing.trace is None and (result := run_cached(key, operands)) is not MISS:
                return result
            return _run_any(key, operands, (form, values), keep_weak)

        return cast(Function, call)

    return decorate


def _strong(x: Array) -> Array:
    # NumPy reads a Python integer above int64's range as unsigned.
    unsigned = type(value := host_value(x)) is int and value > INT64_MAX
    return convert(x, UINT64 if unsigned else x.dtype)


def unary(body: Function) -> Function:
    """`staged` for a function of one possibly weak operand `x`. It unrolls `run_cached`."""

    @functools.wraps(body)
    def call(x: Any, /) -> Any:
        device = thread.selection().device
        if type(x) is Array and x._state.ready_on is device is not None and tracing.trace is None:
            plan = device._plans.get((device, body, x._type))
            if plan is not None and not plan.large:
                return plan.run(x)
        return run_staged((body,), (x,))

    return cast(Function, call)


def binary(body: Function, accepts: Callable[[Any, Any], bool] | None = None) -> Function:
    """As `unary`, for `x1` and `x2`. An operator gives NotImplemented unless it `accepts` them."""
    key = (body,)

    @functools.wraps(body)
    def call(x1: Any, x2: Any, /) -> Any:
        device = thread.selection().device
        if type(x1) is Array and x1._state.ready_on is device is not None and tracing.trace is None:
            kind: Any = type(x2)
            if kind is Array and x2._state.ready_on is device:
                plan = device._plans.get((device, body, x1._type, x2._type))
            elif kind is float or (kind is int and INT64_MIN <= x2 <= INT64_MAX):
                plan = device._plans.get((device, body, x1._type, kind))
            else:
                plan = None
            if plan is not None and not plan.large:
                return plan.run(x1, x2)
        if tracing.trace is None and (result := run_cached(key, (x1, x2))) is not MISS:
            return result
        return _run_any(key, (x1, x2)) if not accepts or accepts(x1, x2) else NotImplemented

    return cast(Function, call)
