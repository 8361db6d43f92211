"""Functions on the representation of floats: sign, exponent, neighbours and special values."""

from __future__ import annotations

import math

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT16, INT32, DType, float_limits
from afarray.numpy.elementwise.arithmetic import clip
from afarray.numpy.elementwise.logic import isfinite, isinf, isnan
from afarray.numpy.elementwise.ufunc_types import binary
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import apply_ufunc, loop_dtypes, real_operand
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply, convert
from afarray.runtime.eager import staged, unary

__all__ = ["copysign", "frexp", "ldexp", "nan_to_num", "nextafter", "spacing"]


@binary
def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the magnitude of x1 with the sign of x2."""
    return apply_ufunc(ops.copysign, x1, x2)


@binary
def nextafter(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the next representable value after x1 towards x2."""
    return apply_ufunc(ops.nextafter, x1, x2)


@unary
def spacing(x: ArrayLike, /) -> Array:
    """Return the step to the next value away from zero; for float16, as in NumPy, the next up."""
    x = real_operand(np.spacing, x)
    beyond = math.inf if x.dtype == FLOAT16 else copysign(math.inf, where(x == 0, 1, x))
    return where(isinf(x), math.nan, nextafter(x, beyond) - x)


def _bits_dtype(dtype: DType) -> DType:
    return np.dtype(f"i{dtype.itemsize}")


def _scaled(x: Array, exponent: Array) -> Array:
    """Multiply by 2**exponent in two steps, since the power itself may be out of range."""
    limits, half = float_limits(x.dtype), exponent >> 1
    for part in (half, exponent - half):
        bits = convert(part + (limits.maxexp - 1), _bits_dtype(x.dtype)) << limits.nmant
        x = x * convert(apply(ops.bitcast, bits, dtype=x.dtype), x.dtype, x.weak_type)
    return x


@unary
def frexp(x: ArrayLike, /) -> tuple[Array, Array]:
    """Split x into a fraction, of magnitude from 0.5 up to 1, and a power of two."""
    x = real_operand(np.frexp, x)
    limits = float_limits(x.dtype)
    is_subnormal = abs(x) < float(limits.tiny)
    normal = abs(where(is_subnormal, x * 2.0**limits.nmant, x))
    field = convert(apply(ops.bitcast, normal, dtype=_bits_dtype(x.dtype)) >> limits.nmant, INT32)
    exponent = where(is_subnormal, field - limits.nmant, field) + limits.minexp
    exponent = where(isfinite(x) & (x != 0), exponent, 0)
    return _scaled(x, -exponent), exponent


@binary
def ldexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 * 2**x2, rounded once."""
    dtype, exponent_dtype = loop_dtypes(np.ldexp, x1, x2)
    limits = float_limits(dtype)
    fraction, exponent = frexp(convert(x1, dtype, x1.weak_type and x2.weak_type))
    reach = 4 * limits.maxexp  # any number overflows or vanishes before this
    exponent = exponent + convert(clip(convert(x2, exponent_dtype), -reach, reach), INT32)
    return _scaled(fraction, clip(exponent, 2 * (limits.minexp + 1), 2 * (limits.maxexp - 1)))


@staged("x", "nan", "posinf", "neginf")
def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike = None,
    neginf: ArrayLike = None,
) -> Array:
    """Replace NaN and the infinities, by default with zero and the largest finite values."""
    if not copy:
        raise ValueError("copy=False is not supported, because arrays are immutable")
    if x.dtype.kind == "c":
        parts = (nan_to_num(part, copy, nan, posinf, neginf) for part in (x.real, x.imag))
        return apply(ops.make_complex, *parts)
    if x._type.kind != "f":
        return x
    largest, result = float(float_limits(x.dtype).max), x
    for found, value in (
        (isnan(x), nan),
        (x == math.inf, largest if posinf is None else posinf),
        (x == -math.inf, -largest if neginf is None else neginf),
    ):
        result = where(
            found, convert(value, x.dtype) if isinstance(value, Array) else value, result
        )
    return result
