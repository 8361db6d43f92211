"""The error function and its relatives."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply, convert
from afarray.runtime.eager import unary
from afarray.scipy.special.elementwise import elementwise, real_operands
from afarray.scipy.special.series import by_precision, fitted, host, integral, polynomial


@unary
def erf(x: ArrayLike, /) -> Array:
    """Return the error function."""
    return apply(ops.erf, *real_operands("erf", x))


@unary
def erfc(x: ArrayLike, /) -> Array:
    """Return 1 - erf(x), accurate where that is tiny."""
    return apply(ops.erfc, *real_operands("erfc", x))


@unary
def erfinv(x: ArrayLike, /) -> Array:
    """Return the inverse of `erf`."""
    return apply(ops.erfinv, *real_operands("erfinv", x))


@unary
def erfcinv(x: ArrayLike, /) -> Array:
    """Return the inverse of `erfc`."""
    return apply(ops.erfcinv, *real_operands("erfcinv", x))


@unary
def ndtr(x: ArrayLike, /) -> Array:
    """Return the probability that a standard normal variable is below x."""
    (x,) = real_operands("ndtr", x)
    return 0.5 * erfc(x * -math.sqrt(0.5))


@unary
def ndtri(x: ArrayLike, /) -> Array:
    """Return the inverse of `ndtr`."""
    (x,) = real_operands("ndtri", x)
    return 0 - math.sqrt(2) * erfcinv(2 * x)  # a negation would give a half the result -0


@elementwise()
def erfcx(x: ArrayLike) -> Array:
    """Return exp(x**2) erfc(x), which does not underflow."""
    size = abs(x)
    right = fitted(lambda x: (1 + x) * host().erfcx(x), size, 0, middle=4, start=1) / (1 + size)
    return xp.where(x < 0, 2 * xp.exp(x * x) - right, right)


@elementwise(lambda x: math.sqrt(2 / math.pi) / erfcx(x * -math.sqrt(0.5)))
def log_ndtr(x: ArrayLike) -> Array:
    """Return the logarithm of `ndtr`, accurate in both tails."""
    scaled, exponent = erfcx(abs(x) * math.sqrt(0.5)) / 2, x * (x / -2)
    return xp.where(x < 0, xp.log(scaled) + exponent, xp.log1p(-scaled * xp.exp(exponent)))


@elementwise()
def dawsn(x: ArrayLike) -> Array:
    """Return Dawson's integral, that of exp(t**2 - x**2) from 0 to x."""
    level = fitted(lambda s: (s**0.5 + s**-0.5) * host().dawsn(s**0.5), x * x, 0, middle=16)
    return level * xp.where(abs(x) < 1, x / (1 + x * x), 1 / (x + 1 / x))


@unary
def wofz(z: ArrayLike, /) -> Array:
    """Return the Faddeeva function, exp(-z**2) erfc(-iz)."""
    return _faddeeva(convert(z, complex_dtype((z * 1.0).dtype), z.weak_type))


@elementwise(lambda z: 2j / math.sqrt(math.pi) - 2 * z * _faddeeva(z), analytic=True)
def _faddeeva(z: Array) -> Array:
    """Weideman's rational series, which holds in the upper half-plane."""
    count = by_precision(z, 20, 44)
    scale = math.sqrt(count / math.sqrt(2))
    angles: Any = np.pi * np.arange(1 - 2 * count, 2 * count) / (2 * count)
    t = scale * np.tan(angles / 2)
    terms = np.cos(np.outer(range(1, count + 1), angles)) @ (np.exp(-t * t) * (scale**2 + t * t))
    inverse = 1 / (scale - 1j * xp.where(z.imag < 0, -z, z))
    series = polynomial(2 * scale * inverse - 1, terms / (2 * count))
    upper = xp.where(xp.isinf(z), 0, (series * inverse + 1 / math.sqrt(math.pi)) * inverse)
    gaussian = xp.exp(-z * z)
    result = xp.where(z.imag < 0, gaussian + gaussian - upper, upper)
    # The series is accurate beside |w|, and on the real axis the real part is far smaller.
    return xp.where(z.imag == 0, xp.exp(-(z.real**2)) + 1j * result.imag, result)


@elementwise(
    lambda h, a: xp.exp(h * h / -2) * erf(a * h * math.sqrt(0.5)) / -math.sqrt(8 * math.pi),
    lambda h, a: _owen_integrand(h, a),
)
def owens_t(h: ArrayLike, a: ArrayLike) -> Array:
    """Return Owen's T function."""
    h, slope = abs(h), abs(a)
    far = xp.where(h == 0, 0, h * slope)
    height, end = xp.where(slope > 1, far, h), xp.minimum(slope, 1 / slope)
    part = integral(lambda t: _owen_integrand(height, t), xp.minimum(end, 9 / height))
    first, second = ndtr(-h), ndtr(-far)
    return xp.sign(a) * xp.where(slope > 1, (first + second) / 2 - first * second - part, part)


def _owen_integrand(h: Array, t: Array) -> Array:
    return xp.exp(h * h * (1 + t * t) / -2) / (math.tau * (1 + t * t))
