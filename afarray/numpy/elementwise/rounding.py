"""Rounding to whole numbers and to decimal places."""

from __future__ import annotations

import operator

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import refuse_out
from afarray.numpy.elementwise.complex_parts import by_parts
from afarray.numpy.elementwise.floating import copysign
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import apply_ufunc, real_operand
from afarray.ops import elementwise as ops
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged, unary

__all__ = ["around", "ceil", "fix", "floor", "modf", "rint", "round", "trunc"]


@unary
def floor(x: ArrayLike, /) -> Array:
    """Round down. Integers are returned as they are."""
    return x if x.dtype.kind in "biu" else apply_ufunc(ops.floor, x)


@unary
def ceil(x: ArrayLike, /) -> Array:
    """Round up. Integers are returned as they are."""
    return x if x.dtype.kind in "biu" else apply_ufunc(ops.ceil, x)


@unary
def trunc(x: ArrayLike, /) -> Array:
    """Round towards zero. Integers are returned as they are."""
    return x if x.dtype.kind in "biu" else apply_ufunc(ops.trunc, x)


def fix(x: ArrayLike, out: None = None) -> Array:
    """Round towards zero."""
    refuse_out(out)
    return trunc(x)


@unary
def rint(x: ArrayLike, /) -> Array:
    """Round to the nearest whole number, halves to the even one."""
    return by_parts(rint, x) if x.dtype.kind == "c" else apply_ufunc(ops.rint, x)


@staged("a", keep_weak=True)
def round(a: ArrayLike, decimals: int = 0, out: None = None) -> Array:
    """Round to a number of decimal places, halves to the even neighbour."""
    refuse_out(out)
    decimals = operator.index(decimals)
    if a.dtype.kind == "c":
        return by_parts(lambda part: round(part, decimals), a)
    if decimals >= 0 and a.dtype.kind in "iu":
        return a
    if decimals == 0:
        return rint(a)
    scale = 10.0**decimals if decimals > 0 else 10.0**-decimals
    rounded = rint(a * scale) / scale if decimals > 0 else rint(a / scale) * scale
    return convert(rounded, a.dtype, a.weak_type)


@unary
def modf(x: ArrayLike, /) -> tuple[Array, Array]:
    """Split x into its fractional and its whole part, both with the sign of x."""
    x = real_operand(np.modf, x)
    whole = trunc(x)
    return where(x == whole, copysign(0, x), x - whole), whole


around = round
