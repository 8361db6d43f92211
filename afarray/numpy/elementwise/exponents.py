"""Exponentials and logarithms."""

from __future__ import annotations

import math

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.numpy.elementwise.complex_parts import by_parts
from afarray.numpy.elementwise.logic import isinf
from afarray.numpy.elementwise.ufunc_types import binary
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import apply_ufunc, rounded_like, ufunc_operands, widen_half
from afarray.ops import elementwise as ops
from afarray.runtime.eager import unary

__all__ = ["exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "logaddexp", "logaddexp2"]


@unary
def exp(x: ArrayLike, /) -> Array:
    """Return e**x."""
    return apply_ufunc(ops.exp, x)


@unary
def exp2(x: ArrayLike, /) -> Array:
    """Return 2**x."""
    if x.dtype.kind == "c":
        return exp(by_parts(lambda part: part * math.log(2), x))
    return apply_ufunc(ops.exp2, x)


@unary
def expm1(x: ArrayLike, /) -> Array:
    """Return exp(x) - 1, accurate near zero."""
    return apply_ufunc(ops.expm1, x)


@unary
def log(x: ArrayLike, /) -> Array:
    """Return the natural logarithm."""
    return apply_ufunc(ops.log, x)


@unary
def log2(x: ArrayLike, /) -> Array:
    """Return the logarithm to base 2."""
    return _logarithm(ops.log2, 2, x)


@unary
def log10(x: ArrayLike, /) -> Array:
    """Return the logarithm to base 10."""
    return _logarithm(ops.log10, 10, x)


def _logarithm(primitive: ops.Elementwise, base: int, x: Array) -> Array:
    if x.dtype.kind == "c":
        return by_parts(lambda part: part / math.log(base), log(x))
    return apply_ufunc(primitive, x)


@unary
def log1p(x: ArrayLike, /) -> Array:
    """Return log(1 + x), accurate near zero."""
    return apply_ufunc(ops.log1p, x)


@binary
def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return log(exp(x1) + exp(x2)), without overflow on the way."""
    return apply_ufunc(ops.logaddexp, x1, x2)


@binary
def logaddexp2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return log2(2**x1 + 2**x2), without overflow on the way."""
    x1, x2 = ufunc_operands(np.logaddexp2, x1, x2)
    first_wins = x1 > x2
    high, low = widen_half(where(first_wins, x1, x2)), widen_half(where(first_wins, x2, x1))
    gap = where(isinf(high) & (low == high), 0, low - high)
    return rounded_like(high + log1p(exp2(gap)) * math.log2(math.e), x1)
