"""Notes which array a slice was taken from, inside `item_assignment`, so that no write is lost."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from afarray.core.array import Array
from afarray.core.trace import trace_of


class Origin(NamedTuple):
    parent: Array
    take: Callable[[np.ndarray], Any]  # the same part of a NumPy array
    watcher: ref[Array]  # ends the entry with the slice


class _Block(threading.local):
    origins: dict[int, Origin] | None = None  # by a slice's id; None outside the block


block = _Block()


def taken_from(parent: Any, result: Array, take: Callable[..., Any], *arguments: Any) -> Array:
    """Return `result`, which NumPy would make by `take(parent, *arguments)`."""
    origins, key = block.origins, id(result)
    if origins is not None and type(parent) is Array and result is not parent:
        if trace_of(parent) is trace_of(result):
            watcher = ref(result, lambda _: origins.pop(key, None))
            origins[key] = Origin(parent, lambda host: take(host, *arguments), watcher)
    return result
