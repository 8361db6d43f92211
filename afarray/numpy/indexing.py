"""`x[index]`."""

from __future__ import annotations

import operator
from typing import Any

from afarray.core.array import Array
from afarray.core.types import Shape
from afarray.ops import indexing
from afarray.runtime.bind import apply, reshape
from afarray.runtime.eager import staged


def get_item(x: Array, index: Any) -> Array:
    """Index with integers, slices, None and an ellipsis."""
    entries = list(index) if isinstance(index, tuple) else [index]
    used = sum(entry is not None and entry is not ... for entry in entries)
    if used > x.ndim:
        raise IndexError(
            f"too many indices for array: array is {x.ndim}-dimensional, but {used} were indexed"
        )
    ellipses = [position for position, entry in enumerate(entries) if entry is ...]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    gap = ellipses[0] if ellipses else len(entries)
    entries[gap : gap + 1] = [slice(None)] * (x.ndim - used)

    axes: list[range] = []
    result: list[int] = []
    for entry in entries:
        if entry is None:
            result.append(1)
            continue
        extent = x.shape[len(axes)]
        if isinstance(entry, slice):
            axes.append(range(extent)[entry])
            result.append(len(axes[-1]))
        else:
            position = _position(entry, len(axes), extent)
            axes.append(range(position, position + 1))
    shape = tuple(map(len, axes))
    steps = tuple(axis.step if len(axis) > 1 else 1 for axis in axes)
    starts = (axis.start if axis else 0 for axis in axes)
    return _window(x, *starts, shape=shape, steps=steps, result=tuple(result))


def _position(entry: Any, axis: int, extent: int) -> int:
    try:
        if isinstance(entry, bool):
            raise TypeError
        position = operator.index(entry)
    except TypeError:
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`) and None are supported as indices, "
            f"not {entry!r}"
        ) from None
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")
    return position % extent


@staged("x", "starts")
def _window(x: Array, *starts: Any, shape: Shape, steps: tuple[int, ...], result: Shape) -> Array:
    if shape != x.shape or any(step != 1 for step in steps):
        x = apply(indexing.slice_, x, *starts, shape=shape, steps=steps)
    return reshape(x, result)
