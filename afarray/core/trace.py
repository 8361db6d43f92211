"""The per-thread stack of traces, each of which gives primitives a meaning of its own."""

from __future__ import annotations

import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from afarray.core.location import user_line
from afarray.core.primitive import Primitive

if TYPE_CHECKING:
    from afarray.core.array import Array
    from afarray.core.device import Device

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


def is_running(trace: Trace) -> bool:
    """Tell whether `trace` is the current trace or encloses it."""
    current = tracing.trace
    while current is not None and current.tag is not trace:
        current = current.parent
    return current is not None
