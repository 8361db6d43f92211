"""NumPy definitions of the elementwise primitives that no ufunc gives exactly."""

from __future__ import annotations

import functools
import platform
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.core.dtypes import FLOAT16, FLOAT32, FLOAT64, UINT16, DType, bfloat16, complex_dtype

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


@functools.cache
def _special() -> Any:
    import scipy.special  # on first use, since it takes longer than all of afarray

    return scipy.special


def cast(x: Any, dtype: DType) -> Any:
    """`astype`. A float that does not fit an integer gives what it does in kernels, and on x86."""
    if _IS_X86 or x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    x = x.astype(np.promote_types(x.dtype, FLOAT32), copy=False)
    if dtype == np.uint64:
        high = _to_signed(x - 2.0**63, np.int64) ^ np.int64(-(2**63))
        return np.where(x >= 2.0**63, high, _to_signed(x, np.int64)).astype(dtype)
    return _to_signed(x, np.int32 if np.can_cast(dtype, np.int32) else np.int64).astype(dtype)


def _to_signed(x: Any, integer: type[np.signedinteger]) -> Any:
    lowest = float(np.iinfo(integer).min)
    return np.where(np.abs(x) < -lowest, x, lowest).astype(integer)


def power(base: Any, exponent: Any) -> Any:
    """`np.power`, except that a negative integer exponent truncates: a kernel cannot raise."""
    if exponent.dtype.kind != "i" or not np.any(exponent < 0):
        return np.power(base, exponent)
    result = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), result.dtype.type(0), result)


def make_complex(real: Any, imaginary: Any) -> Any:
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), complex_dtype(real.dtype))
    result.real, result.imag = real, imaginary
    return result


def from_bfloat16(bits: Any) -> Any:
    return bits.view(bfloat16()).astype(FLOAT32)


def to_bfloat16(x: Any) -> Any:
    return x.astype(bfloat16()).view(UINT16)


def special(name: str) -> Callable[[Any], Any]:
    """Return a function of `scipy.special` that keeps its operand's dtype, float16 included."""
    return lambda x: getattr(_special(), name)(x).astype(x.dtype, copy=False)


def lgamma(x: Any) -> Any:
    """As in C, minus infinity gives infinity, on which SciPy's versions disagree."""
    return np.where(np.isinf(x), np.abs(x), special("gammaln")(x))


def digamma(x: Any) -> Any:
    """SciPy loses digits beside the poles, so there x is reflected as it is in kernels."""
    result = special("digamma")(x)
    if not np.any(x < 0):
        return result
    wide = x.astype(FLOAT64)
    part = wide - np.rint(wide)
    reflected = _special().digamma(1 - wide) - np.pi / np.tan(np.pi * part)
    return np.where((x < 0) & (part != 0), reflected.astype(x.dtype), result)


def polygamma(order: Any, x: Any) -> Any:
    order = np.where((order >= 0) & (order % 1 == 0), order.astype(FLOAT64), np.nan)
    higher = _special().polygamma(order, x.astype(FLOAT64)).astype(x.dtype)
    return np.where(order == 0, digamma(x), higher)


def fma(a: Any, b: Any, c: Any) -> Any:
    """Boldo and Melquiond's emulation. Only a subnormal float64 result is rounded twice."""
    if a.dtype == FLOAT16:  # kernels compute it in float32
        return fma(*(x.astype(FLOAT32) for x in (a, b, c))).astype(FLOAT16)
    if a.dtype == FLOAT32:
        result = _add_to_odd(a.astype(FLOAT64) * b, c.astype(FLOAT64)).astype(FLOAT32)
    else:
        (x, first), (y, second) = np.frexp(a), np.frexp(b)
        product, product_error = _exact_product(x, y)
        total, total_error = _exact_sum(product, np.ldexp(c, -first - second))
        result = np.ldexp(total + _add_to_odd(total_error, product_error), first + second)
    return np.where(np.isfinite(result) & (a != 0) & (b != 0), result, a * b + c)


def _exact_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _exact_product(a: Any, b: Any) -> tuple[Any, Any]:
    a_high, b_high = (np.rint(x * 2.0**26) * 2.0**-26 for x in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _add_to_odd(a: Any, b: Any) -> Any:
    """Add, and mark an inexact sum in its last bit, so that rounding it again does no harm."""
    total, error = _exact_sum(a, b)
    inexact = error != 0
    beyond = inexact & (np.signbit(error) != np.signbit(total))
    odd = ((total.view(np.int64) - beyond) | inexact).view(FLOAT64)
    return np.where(np.isfinite(total), odd, total)


def threefry(key: Any, counter: Any) -> Any:
    first, second = _words(key)
    keys = (first, second, first ^ second ^ np.uint32(0x1BD11BDA))
    x, y = _words(counter)
    x, y = x + first, y + second
    for block in range(5):
        for distance in _ROTATIONS[block % 2]:
            x += y
            y = ((y << distance) | (y >> (32 - distance))) ^ x
        x += keys[(block + 1) % 3]
        y += keys[(block + 2) % 3] + np.uint32(block + 1)
    return (x.astype(np.uint64) << 32) | y


def _words(packed: Any) -> tuple[Any, Any]:
    return (packed >> 32).astype(np.uint32), packed.astype(np.uint32)
