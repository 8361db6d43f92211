"""Elementwise comparisons and truth tests."""

from __future__ import annotations

import math

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT64, UINT64, value_range
from afarray.numpy.arguments import common_shape, refuse_out
from afarray.numpy.elementwise.ufunc_types import binary
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import apply_ufunc, broadcast_all, cast_all, promote_inexact
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply, convert, filled, scalar
from afarray.runtime.eager import staged, unary
from afarray.runtime.operands import host_value, is_constant

__all__ = [
    "allclose",
    "equal",
    "greater",
    "greater_equal",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
    "signbit",
]


def _python_integer(x: Array) -> int | None:
    return int(host_value(x)) if is_constant(x) and x.weak_type else None


def _compare(primitive: ops.Elementwise, x1: Array, x2: Array) -> Array:
    """Compare. As in NumPy, integers compare by value even where no dtype holds both."""
    if x1.dtype.kind not in "iu" or x2.dtype.kind not in "iu":
        return apply_ufunc(primitive, x1, x2)
    first, second = _python_integer(x1), _python_integer(x2)
    if first is not None and second is not None:
        return scalar(primitive.evaluate(first - second, 0), BOOL, weak=True)
    for value, other in ((first, x2), (second, x1)):
        if value is not None:
            low, high = value_range(other.dtype)
            if low <= value <= high:
                return apply_ufunc(primitive, x1, x2)
            return filled(primitive.evaluate(first or 0, second or 0), other.shape, BOOL)
    if UINT64 in (x1.dtype, x2.dtype) and x1.dtype.kind != x2.dtype.kind:
        signed_first = x1.dtype.kind == "i"
        x1, x2 = convert(x1, x1.dtype), convert(x2, x2.dtype)
        if_negative = bool(primitive.evaluate(*((0, 1) if signed_first else (1, 0))))
        as_unsigned = apply(primitive, *broadcast_all(cast_all([x1, x2], UINT64)))
        return where((x1 if signed_first else x2) < 0, if_negative, as_unsigned)
    if x1.weak_type != x2.weak_type:
        x1, x2 = cast_all([x1, x2], INT64)
    return apply_ufunc(primitive, x1, x2)


@binary
def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 == x2."""
    return _compare(ops.equal, x1, x2)


@binary
def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 != x2."""
    return _compare(ops.not_equal, x1, x2)


@binary
def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 < x2."""
    return _compare(ops.less, x1, x2)


@binary
def less_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 <= x2."""
    return _compare(ops.less_equal, x1, x2)


@binary
def greater(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 > x2."""
    common_shape(x1, x2)  # so that an error lists the shapes in the caller's order
    return less(x2, x1)


@binary
def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 >= x2."""
    common_shape(x1, x2)
    return less_equal(x2, x1)


def _truth(x: Array) -> Array:
    return convert(x, BOOL, x.weak_type)


@binary
def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tell where both are non-zero."""
    return _truth(x1) & _truth(x2)


@binary
def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tell where either is non-zero."""
    return _truth(x1) | _truth(x2)


@binary
def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tell where exactly one is non-zero."""
    return _truth(x1) ^ _truth(x2)


@unary
def logical_not(x: ArrayLike, /) -> Array:
    """Tell where x is zero."""
    return ~_truth(x)


@unary
def isnan(x: ArrayLike, /) -> Array:
    """Tell where x, or a part of it, is NaN."""
    return not_equal(x, x)


@unary
def isinf(x: ArrayLike, /) -> Array:
    """Tell where x, or a part of it, is infinite."""
    if x.dtype.kind == "c":
        return isinf(x.real) | isinf(x.imag)
    return abs(x) == math.inf if x._type.kind == "f" else filled(False, x.shape, BOOL)


@unary
def isfinite(x: ArrayLike, /) -> Array:
    """Tell where x is neither infinite nor NaN."""
    if x.dtype.kind == "c":
        return isfinite(x.real) & isfinite(x.imag)
    return abs(x) < math.inf if x._type.kind == "f" else filled(True, x.shape, BOOL)


@unary
def signbit(x: ArrayLike, /) -> Array:
    """Tell where the sign bit is set, as it is in -0.0."""
    return apply_ufunc(ops.signbit, x)


@staged("a", "b", "rtol", "atol", keep_weak=True)
def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Array:
    """Tell where `a` is within `atol + rtol * abs(b)` of `b`."""
    (b,) = promote_inexact(b)
    close = ((abs(a - b) <= atol + rtol * abs(b)) & isfinite(b)) | (a == b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


@staged("a", "b", "rtol", "atol", keep_weak=True)
def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Array:
    """Tell whether `isclose` holds everywhere."""
    return isclose(a, b, rtol, atol, equal_nan).all()


@staged("x")
def isposinf(x: ArrayLike, out: None = None) -> Array:
    """Tell where x is positive infinity."""
    refuse_out(out)
    return _equals_infinity(x, math.inf)


@staged("x")
def isneginf(x: ArrayLike, out: None = None) -> Array:
    """Tell where x is negative infinity."""
    refuse_out(out)
    return _equals_infinity(x, -math.inf)


def _equals_infinity(x: Array, infinity: float) -> Array:
    if x.dtype.kind == "c":
        raise TypeError(f"the sign of a {x.dtype} infinity is ambiguous")
    return x == infinity if x._type.kind == "f" else filled(False, x.shape, BOOL)
