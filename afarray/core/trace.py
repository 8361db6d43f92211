"""The per-thread stack of traces, each of which gives primitives a meaning of its own."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from afarray.core.location import user_line
from afarray.core.primitive import Primitive

if TYPE_CHECKING:
    from afarray.core.array import Array
    from afarray.dispatch.library import Device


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


tracing = _Tracing()


@contextmanager
def using_trace(trace: Trace | None) -> Iterator[None]:
    """Make `trace` current in this thread. With `None`, operations run at once."""
    previous = tracing.trace
    tracing.trace = trace
    try:
        yield
    finally:
        tracing.trace = previous


def is_running(trace: Trace) -> bool:
    """Tell whether `trace` is the current trace or encloses it."""
    current = tracing.trace
    while current is not None and current.tag is not trace:
        current = current.parent
    return current is not None
