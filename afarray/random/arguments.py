"""Checks of the arguments that many distributions take."""

from __future__ import annotations

from afarray.core.dtypes import DType
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_shape, broadcast_shapes, chosen_dtype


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


def is_high_precision(mode: str | None) -> bool:
    if mode not in (None, "low", "high"):
        raise ValueError(f"mode={mode!r} is not supported; use 'low' or 'high'")
    return mode == "high"
