"""Primitives that combine the elements along axes.

Their `op` names an elementwise primitive: add, multiply, maximum, minimum or a bitwise one.
"""

from __future__ import annotations

from typing import Any

from afarray.core.dtypes import INT64, DType, value_range
from afarray.core.primitive import primitive
from afarray.core.types import ArrayType, Shape, array_type


def identity(op: str, dtype: DType) -> Any:
    """Return the value that `op` leaves any other unchanged with."""
    if op in ("maximum", "minimum"):
        return value_range(dtype)[op == "minimum"]
    if op == "bitwise_and":
        return ~dtype.type(0)
    return 1 if op == "multiply" else 0


def without_axes(shape: Shape, axes: tuple[int, ...]) -> Shape:
    return tuple(extent for axis, extent in enumerate(shape) if axis not in axes)


@primitive
def reduce(x: ArrayType, *, axes: tuple[int, ...], op: str) -> ArrayType:
    """Combine along the ascending `axes`, which vanish. An empty axis gives `op`'s identity."""
    return array_type(without_axes(x.shape, axes), x.dtype)


@primitive
def argreduce(x: ArrayType, *, axis: int, op: str) -> ArrayType:
    """The first position of the "maximum" or "minimum" along `axis`, or of the first NaN."""
    if x.shape[axis] == 0:
        raise ValueError(f"attempt to get arg{op[:3]} of an empty sequence")
    return array_type(without_axes(x.shape, (axis,)), INT64)


@primitive
def cumulate(x: ArrayType, *, axis: int, op: str) -> ArrayType:
    """The running combination along `axis`, each element's own value included."""
    return array_type(x.shape, x.dtype)
