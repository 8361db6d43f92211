"""`x[index] = values`, for code that assumes writable arrays."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.process import new_lock
from afarray.numpy.indexing.writing import write
from afarray.numpy.origins import block
from afarray.runtime.deferred import settle

_lock = new_lock()


@contextmanager
def item_assignment() -> Iterator[None]:
    """In this thread, make `x[i] = v` point the Array object `x` at `x.at[i].set(v)`.

    No buffer changes, so slices and copies taken earlier keep their values. A write to a slice
    that was taken in the block reaches the array it was taken from. `x += y` still rebinds.

    >>> x = xp.zeros(3)
    >>> with af.item_assignment():
    ...     x[1:][0] = 5
    >>> x.tolist()
    [0.0, 5.0, 0.0]
    """
    previous = block.origins
    block.origins = {} if previous is None else previous
    try:
        yield
    finally:
        block.origins = previous


def set_item(x: Array, index: Any, values: ArrayLike) -> None:
    if block.origins is None:
        raise TypeError(
            "afarray arrays are immutable; instead of `x[i] = v`, write `x = x.at[i].set(v)`. For "
            "NumPy's own style use `import afarray.mutable as np`, and run code that you cannot "
            "change inside `with af.item_assignment():`"
        )
    with _lock:
        result = write(x, index, values, "set")
        settle([result])  # while `x` holds its buffer, which another thread may be reading
        x._become(result)
    if origin := block.origins.get(id(x)):
        shape = origin.parent.shape
        places = np.arange(origin.parent.size).reshape(shape)
        if np.may_share_memory(seen := origin.take(places), places):  # NumPy would have a view
            written = np.unravel_index(seen[index], shape) if shape else ()
            set_item(origin.parent, written, x[index] if shape else x.reshape(()))
