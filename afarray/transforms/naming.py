"""JAX's labels for its profiler. afarray's reports have no use for one, so they change nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from afarray.transforms.portable import Function


@contextmanager
def named_scope(name: str) -> Iterator[None]:
    """Label a block, or as a decorator a function."""
    if not isinstance(name, str):
        raise TypeError(f"the name of a scope must be a string, not a {type(name).__name__}")
    yield


def named_call(fun: Function, *, name: str | None = None) -> Function:
    """Label a function."""
    return named_scope(name or "")(fun)
