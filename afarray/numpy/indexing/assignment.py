"""`x[index] = values`, for code that assumes writable arrays."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.numpy.indexing.writing import write
from afarray.runtime.deferred import settle


class _Permission(threading.local):
    granted = False


_permission = _Permission()


@contextmanager
def item_assignment() -> Iterator[None]:
    """In this thread, make `x[i] = v` point the Array object `x` at `x.at[i].set(v)`.

    No buffer changes, so slices and copies taken earlier keep their values. `x += y` still rebinds.

    >>> x = xp.zeros(3)
    >>> with af.item_assignment():
    ...     x[1] = 5
    >>> x.tolist()
    [0.0, 5.0, 0.0]
    """
    previous, _permission.granted = _permission.granted, True
    try:
        yield
    finally:
        _permission.granted = previous


def set_item(x: Array, index: Any, values: ArrayLike) -> None:
    if not _permission.granted:
        raise TypeError(
            "afarray arrays are immutable; instead of `x[i] = v`, write `x = x.at[i].set(v)`, or "
            "run code that you cannot change inside `with af.item_assignment():`"
        )
    result = write(x, index, values, "set")
    settle([result])  # while `x` holds its buffer, which another thread may be reading
    x._become(result)
