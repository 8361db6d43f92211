"""Checks of the arguments that many distributions take."""

from __future__ import annotations

from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, DType
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_shape, broadcast_shapes, chosen_dtype
from afarray.runtime.bind import convert, scalar
from afarray.runtime.operands import as_operand


def float_dtype(dtype: DTypeLike) -> DType:
    chosen = chosen_dtype(dtype)
    if chosen.kind in "biuc":
        raise ValueError(f"this distribution draws real floating-point numbers, not {chosen}")
    return chosen


def integer_dtype(dtype: DTypeLike) -> DType:
    chosen = chosen_dtype(dtype, int)
    if chosen.kind not in "iu":
        raise ValueError(f"this distribution draws integers, not {chosen}")
    return chosen


def sample_shape(shape: ShapeLike, *parameter_shapes: Shape) -> Shape:
    """Return the shape to draw, which the parameters must broadcast to. None means theirs."""
    if shape is None:
        return broadcast_shapes(*parameter_shapes)
    shape = as_shape(shape)
    if broadcast_shapes(shape, *parameter_shapes) != shape:
        listed = " and ".join(map(str, parameter_shapes))
        raise ValueError(f"parameters of shape {listed} do not broadcast to the shape {shape}")
    return shape


def working(dtype: DType) -> DType:
    return np.promote_types(dtype, FLOAT32)


def parameters(shape: ShapeLike, dtype: DTypeLike, *values: ArrayLike) -> tuple[Any, ...]:
    """Return the shape and float dtype to draw, then the values in at least single precision."""
    dtype = float_dtype(dtype)
    arrays = [convert(as_operand(value), working(dtype)) for value in values]
    return sample_shape(shape, *(x.shape for x in arrays)), dtype, *arrays


def saturated(count: Array, dtype: DType) -> Array:
    """Cast counts to an integer dtype. One that it cannot hold gives its largest value."""
    largest = np.iinfo(dtype).max
    return xp.where(count >= float(largest), scalar(largest, dtype), convert(count, dtype))


def is_high_precision(mode: str | None) -> bool:
    if mode not in (None, "low", "high"):
        raise ValueError(f"mode={mode!r} is not supported; use 'low' or 'high'")
    return mode == "high"
