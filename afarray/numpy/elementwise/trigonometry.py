"""Circular and hyperbolic functions, and units of angle."""

from __future__ import annotations

import math

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.numpy.elementwise.ufunc_types import binary
from afarray.numpy.promotion import apply_ufunc, real_operand, rounded_like, widen_half
from afarray.ops import elementwise as ops
from afarray.runtime.eager import unary

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "hypot",
    "rad2deg",
    "radians",
    "sin",
    "sinh",
    "tan",
    "tanh",
]


@unary
def sin(x: ArrayLike, /) -> Array:
    """Return the sine of an angle in radians."""
    return apply_ufunc(ops.sin, x)


@unary
def cos(x: ArrayLike, /) -> Array:
    """Return the cosine of an angle in radians."""
    return apply_ufunc(ops.cos, x)


@unary
def tan(x: ArrayLike, /) -> Array:
    """Return the tangent of an angle in radians."""
    return apply_ufunc(ops.tan, x)


@unary
def asin(x: ArrayLike, /) -> Array:
    """Return the inverse sine."""
    return apply_ufunc(ops.asin, x)


@unary
def acos(x: ArrayLike, /) -> Array:
    """Return the inverse cosine."""
    return apply_ufunc(ops.acos, x)


@unary
def atan(x: ArrayLike, /) -> Array:
    """Return the inverse tangent."""
    return apply_ufunc(ops.atan, x)


@binary
def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the angle of the point (x2, x1), from -pi to pi."""
    return apply_ufunc(ops.atan2, x1, x2)


@binary
def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return sqrt(x1**2 + x2**2), without overflow on the way."""
    return apply_ufunc(ops.hypot, x1, x2)


@unary
def sinh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic sine."""
    return apply_ufunc(ops.sinh, x)


@unary
def cosh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic cosine."""
    return apply_ufunc(ops.cosh, x)


@unary
def tanh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic tangent."""
    return apply_ufunc(ops.tanh, x)


@unary
def asinh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic sine."""
    return apply_ufunc(ops.asinh, x)


@unary
def acosh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic cosine."""
    return apply_ufunc(ops.acosh, x)


@unary
def atanh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic tangent."""
    return apply_ufunc(ops.atanh, x)


@unary
def deg2rad(x: ArrayLike, /) -> Array:
    """Convert degrees to radians."""
    x = real_operand(np.deg2rad, x)
    return rounded_like(widen_half(x) * (math.pi / 180), x)


@unary
def rad2deg(x: ArrayLike, /) -> Array:
    """Convert radians to degrees."""
    x = real_operand(np.rad2deg, x)
    return rounded_like(widen_half(x) * (180 / math.pi), x)


arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
degrees = rad2deg
radians = deg2rad
