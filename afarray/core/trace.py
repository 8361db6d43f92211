"""The per-thread stack of traces, each of which gives primitives a meaning of its own."""

from __future__ import annotations

import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, ParamSpec, TypeVar

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.errors import TracerError
from afarray.core.location import user_line
from afarray.core.primitive import Primitive
from afarray.core.state import State, Status
from afarray.core.types import ArrayType

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


class Trace(ABC):
    """An interpreter of primitives. `parent` was current when this one began."""

    def __init__(self, name: str, device: Device) -> None:
        self.name = name
        self.device = device
        self.parent = tracing.trace
        self.origin = user_line()
        self.tag = self  # the owner of its tracers, which a resumed copy shares

    @abstractmethod
    def process(
        self, primitive: Primitive, operands: Sequence[Array], params: Mapping[str, Any]
    ) -> Sequence[Array]:
        """Apply a primitive to operands, which may belong to this trace or to one outside it."""


class _Tracing(threading.local):
    trace: Trace | None = None

    def __reduce__(self) -> str:
        return "tracing"  # by name, when cloudpickle copies a closure that refers to it


tracing = _Tracing()


class using_trace:
    """Makes `trace` current in this thread. With `None`, operations run at once.

    It is no generator, because one that Ctrl-C leaves suspended would restore a finished trace
    whenever the traceback is dropped.
    """

    def __init__(self, trace: Trace | None) -> None:
        self._trace = trace

    def __enter__(self) -> None:
        self._previous, tracing.trace = tracing.trace, self._trace

    def __exit__(self, *error: object) -> None:
        tracing.trace = self._previous


def opens_trace(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Mark a function that starts a trace, which then ends even if Ctrl-C lands in `__exit__`."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        previous = tracing.trace
        try:
            return function(*args, **kwargs)
        finally:
            tracing.trace = previous

    return call


class Tracer(State):
    """The state of an array inside a transformation. Each kind of trace has its own subclass."""

    __slots__ = ("device", "trace")
    status = Status.TRACED

    def __init__(self, trace: Trace) -> None:
        self.trace, self.device = trace, trace.device

    def to_host(self, type: ArrayType) -> NoReturn:
        self.check_alive(type)
        raise TracerError(f"{user_line()}: {self.why_unknown(type)}")

    def why_unknown(self, type: ArrayType) -> str:
        """Say why Python cannot have the values, and what to do."""
        raise NotImplementedError

    def describe(self, type: ArrayType) -> str:
        return f"Traced({type})"

    def check_alive(self, type: ArrayType) -> None:
        """Raise unless its trace is the current one or encloses it."""
        current = tracing.trace
        while current is not None and current.tag is not self.trace:
            current = current.parent
        if current is None:
            raise TracerError(
                f"{user_line()}: a traced {type} escaped from {self.trace.name}, called at "
                f"{self.trace.origin}. It was kept in a global, an attribute or another thread, "
                "and used outside the traced function. Return it from the function instead"
            )


def trace_of(x: Array) -> Trace | None:
    return x._state.trace if isinstance(x._state, Tracer) else None


def is_traced(value: object) -> bool:
    return isinstance(value, Array) and isinstance(value._state, Tracer)


def check_alive(x: Array) -> None:
    """Refuse a traced array that is used outside its trace."""
    if isinstance(x._state, Tracer):
        x._state.check_alive(x._type)
