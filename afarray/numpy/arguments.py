"""Checks of the shapes, axes and options that many functions take."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from afarray.core.array import Array
from afarray.core.dtypes import PYTHON_DTYPES, SINGLE_PRECISION, DType, as_dtype
from afarray.core.settings import settings
from afarray.core.types import Shape
from afarray.dispatch.active import current_device

Axes: TypeAlias = int | Sequence[int] | None
ShapeLike: TypeAlias = Any
DTypeLike: TypeAlias = Any


def as_integers(value: Any) -> tuple[int, ...]:
    """Return one integer or a sequence of them as a tuple."""
    many = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
    return tuple(map(operator.index, value if many else (value,)))


def as_shape(value: ShapeLike) -> Shape:
    shape = as_integers(value)
    if any(extent < 0 for extent in shape):
        raise ValueError(f"negative dimensions are not allowed, and the shape is {shape}")
    return shape


def as_axis(axis: int, ndim: int) -> int:
    return normalize_axis_index(operator.index(axis), ndim)


def as_axes(axis: Axes, ndim: int) -> tuple[int, ...]:
    """Return non-negative axes in the order given. None means all of them."""
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(as_integers(axis), ndim)


def narrow(dtype: DType) -> DType:
    """Return a dtype that a default or a promotion chose, as the current device can have it."""
    return current_device()._narrow(dtype)


def offers(extension: str) -> bool:
    """Tell whether the current device runs an optional primitive."""
    return extension in current_device()._driver.extensions


def chosen_dtype(dtype: DTypeLike, default: DTypeLike = float) -> DType:
    """Return the dtype that a `dtype=` argument asks for. Python's types mean the defaults."""
    dtype = default if dtype is None else dtype
    if isinstance(dtype, type) and dtype in PYTHON_DTYPES:
        return narrow(PYTHON_DTYPES[dtype])
    chosen = as_dtype(dtype)
    return chosen if settings.enable_x64 else SINGLE_PRECISION.get(chosen, chosen)


def broadcast_shapes(*shapes: ShapeLike) -> Shape:
    """Return the shape that arrays of these shapes broadcast to."""
    return np.broadcast_shapes(*dict.fromkeys(map(as_shape, shapes)))


def common_shape(*arrays: Array) -> Shape:
    shapes = {x.shape for x in arrays if x.ndim}
    if len(shapes) < 2:
        return shapes.pop() if shapes else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(str(x.shape) for x in arrays)
        raise ValueError(f"operands could not be broadcast together with shapes {listed}") from None


def check_order(order: str | None) -> None:
    """Accept any of NumPy's memory layouts, since no function of an Array can tell them apart."""
    if order not in (None, "C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")


def refuse_out(out: object) -> None:
    if out is not None:
        raise TypeError(
            "out= is not supported, as arrays are immutable; use the result, or afarray.mutable"
        )


def refuse_in_place(inplace: bool, name: str) -> None:
    if inplace:
        raise ValueError(
            f"{name} cannot change an array, because arrays are immutable; pass inplace=False and "
            "use the result"
        )
