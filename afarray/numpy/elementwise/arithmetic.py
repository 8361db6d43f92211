"""Arithmetic, powers, signs and the extremes of pairs."""

from __future__ import annotations

import math

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType, value_range
from afarray.core.trace import using_trace
from afarray.numpy.arguments import refuse_out
from afarray.numpy.elementwise.logic import isnan
from afarray.numpy.elementwise.ufunc_types import binary, has_methods
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import apply_ufunc, promote, real_operand, ufunc_operands
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply
from afarray.runtime.eager import staged, unary
from afarray.runtime.operands import as_operand, host_value, is_constant

__all__ = [
    "abs",
    "absolute",
    "add",
    "cbrt",
    "clip",
    "divide",
    "divmod",
    "fabs",
    "float_power",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "heaviside",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "positive",
    "pow",
    "power",
    "reciprocal",
    "remainder",
    "sign",
    "sqrt",
    "square",
    "subtract",
    "true_divide",
]

_USUAL_POWERS = frozenset({-1.5, -1, -0.5, 0.5, 1.5, 2, 3, 4})


@binary
def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 + x2."""
    return apply_ufunc(ops.add, x1, x2)


@binary
def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 - x2."""
    return apply_ufunc(ops.subtract, x1, x2)


@binary
def multiply(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 * x2."""
    return apply_ufunc(ops.multiply, x1, x2)


@binary
def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 / x2, in floating point."""
    return apply_ufunc(ops.divide, x1, x2)


@binary
def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 / x2 rounded down. An integer divided by zero gives zero."""
    return apply_ufunc(ops.floor_divide, x1, x2)


@binary
def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the remainder of `floor_divide`, which has the sign of x2."""
    return apply_ufunc(ops.remainder, x1, x2)


@binary
def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the remainder of a division cut towards zero, which has the sign of x1."""
    return apply_ufunc(ops.fmod, x1, x2)


@binary
def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """Return `floor_divide` and `remainder` together."""
    return floor_divide(x1, x2), remainder(x1, x2)


@unary
def negative(x: ArrayLike, /) -> Array:
    """Return -x."""
    return apply_ufunc(ops.negative, x)


@unary
def positive(x: ArrayLike, /) -> Array:
    """Return +x."""
    return ufunc_operands(np.positive, x)[0]


@unary
def absolute(x: ArrayLike, /) -> Array:
    """Return the magnitude."""
    return x if x.dtype.kind in "bu" else apply(ops.absolute, x)


@unary
def fabs(x: ArrayLike, /) -> Array:
    """Return the magnitude of a real number, in floating point."""
    return abs(real_operand(np.fabs, x))


@unary
def sign(x: ArrayLike, /) -> Array:
    """Return -1, 0 or 1 by the sign of x; for a complex number, x / abs(x)."""
    return apply_ufunc(ops.sign, x)


@binary
def heaviside(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return 0 where x1 is negative, x2 where it is zero, and 1 where it is positive."""
    x1, x2 = ufunc_operands(np.heaviside, x1, x2)
    return where(isnan(x1), math.nan, where(x1 < 0, 0, where(x1 > 0, 1, x2)))


@unary
def square(x: ArrayLike, /) -> Array:
    """Return x * x."""
    (x,) = ufunc_operands(np.square, x)
    return x * x


@unary
def reciprocal(x: ArrayLike, /) -> Array:
    """Return 1 / x. As in NumPy, an integer stays one, so most give zero."""
    (x,) = ufunc_operands(np.reciprocal, x)
    return 1 / x if x._type.kind in "fc" else where(absolute(x) == 1, x, 0)


@unary
def sqrt(x: ArrayLike, /) -> Array:
    """Return the square root."""
    return apply_ufunc(ops.sqrt, x)


@unary
def cbrt(x: ArrayLike, /) -> Array:
    """Return the cube root."""
    return apply_ufunc(ops.cbrt, x)


@has_methods
def power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 ** x2.

    A negative integer power of an integer is a ValueError. A traced exponent cannot be checked,
    and there the result is cut towards zero.
    """
    if type(x2) in (int, float) and x2 in _USUAL_POWERS:
        result = _square(x1) if type(x2) is int and x2 == 2 else _known_power(x1, x2)
    else:
        result = _power(x1, x2)
    if result.dtype.kind == "i" and result.size and _has_negative(x2):
        raise ValueError("Integers to negative integer powers are not allowed.")
    return result


def _has_negative(exponent: ArrayLike) -> bool:
    if type(exponent) is int:
        return exponent < 0
    known = as_operand(exponent)
    if is_constant(known):
        return bool((np.asarray(known) < 0).any())
    with using_trace(None):
        return known._is_placed and known.dtype.kind == "i" and bool((known < 0).any())


@binary
def _power(x1: Array, x2: Array, /) -> Array:
    return apply_ufunc(ops.power, x1, x2)


@staged("x", keep_weak=True)
def _known_power(x: Array, exponent: float) -> Array:
    """The exponent is in the graph, where the compiler may find a quicker way to it."""
    return apply_ufunc(ops.power, x, as_operand(exponent))


@unary
def _square(x: Array, /) -> Array:
    return square(promote(x, as_operand(2))[0])


@binary
def float_power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 ** x2, in the widest floating-point dtype."""
    return power(*ufunc_operands(np.float_power, x1, x2))


@binary
def maximum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the larger of each pair, or NaN if either is."""
    return apply_ufunc(ops.maximum, x1, x2)


@binary
def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the smaller of each pair, or NaN if either is."""
    return apply_ufunc(ops.minimum, x1, x2)


@binary
def fmax(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the larger of each pair, or NaN only if both are."""
    x1, x2 = ufunc_operands(np.fmax, x1, x2)
    return where(isnan(x2), x1, where(isnan(x1), x2, maximum(x1, x2)))


@binary
def fmin(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the smaller of each pair, or NaN only if both are."""
    x1, x2 = ufunc_operands(np.fmin, x1, x2)
    return where(isnan(x2), x1, where(isnan(x1), x2, minimum(x1, x2)))


@staged("a", "min", "max", "a_min", "a_max", keep_weak=True)
def clip(
    a: ArrayLike,
    /,
    min: ArrayLike = None,
    max: ArrayLike = None,
    out: None = None,
    *,
    a_min: ArrayLike = None,
    a_max: ArrayLike = None,
) -> Array:
    """Limit values to a range. A bound of None is no bound; `a_min` and `a_max` are older names."""
    refuse_out(out)
    if (min is not None and a_min is not None) or (max is not None and a_max is not None):
        raise ValueError("give a bound as min= and max=, or as a_min= and a_max=, but not as both")
    for limit, bound in ((maximum, min), (maximum, a_min), (minimum, max), (minimum, a_max)):
        if bound is not None:
            a = limit(a, _within(a.dtype, bound))
    return a


def _within(dtype: DType, bound: Array) -> Array:
    """Bring a Python integer into an integer dtype's range, so that it can meet that dtype."""
    if not (bound.weak_type and bound.dtype.kind == "i" and dtype.kind in "iu"):
        return bound
    low, high = value_range(dtype)
    if is_constant(bound):
        return as_operand(min(max(int(host_value(bound)), low), high))
    least, most = value_range(bound.dtype)
    return minimum(maximum(bound, max(low, least)), min(high, most))


abs = absolute
mod = remainder
pow = power
true_divide = divide
