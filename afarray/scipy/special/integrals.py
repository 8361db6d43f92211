"""The exponential, trigonometric, Fresnel and logarithmic integrals, and the zeta function."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.scipy.special.elementwise import elementwise
from afarray.scipy.special.gammas import alternating, digamma, gamma, gammaln, is_pole, sin_pi
from afarray.scipy.special.incomplete import legendre_fraction
from afarray.scipy.special.series import by_precision, descending, fitted, host, power_series


def _scaled_exp1(z: Any) -> Any:
    """Return z exp(z) exp1(z) for a NumPy array, far beyond where its factors are in range."""
    rest = 0
    for k in range(200, 0, -1):
        rest = k * k / (z + 2 * k + 1 - rest)
    return z / (z + 1 - rest)


def _scaled_expi(x: Any) -> Any:
    near, far = np.minimum(x, 50), np.maximum(x, 50)
    series = sum(float(math.factorial(k)) * far ** float(-k) for k in range(40))
    return np.where(x < 50, near * np.exp(-near) * host().expi(near), series)


@elementwise(lambda x: xp.exp(x) / x)
def expi(x: ArrayLike) -> Array:
    """Return the exponential integral Ei, that of exp(t) / t up to x."""
    series = x * power_series(x, lambda k: 1 / ((k + 1) * math.factorial(k + 1)), 6)
    left, right = fitted(_scaled_exp1, -x, 1, middle=5), fitted(_scaled_expi, x, 6, middle=30)
    root = xp.exp(x / 2)
    far = xp.where(x == math.inf, x, root * (xp.where(x < 0, left, right) / x) * root)
    return xp.where((x > -1) & (x < 6), np.euler_gamma + xp.log(abs(x)) + series, far)


@elementwise(lambda x: -xp.exp(-x) / x)
def exp1(x: ArrayLike) -> Array:
    """Return the exponential integral E1, that of exp(-t) / t from x on."""
    return xp.where(x < 0, math.nan, -expi(-x))


@elementwise(lambda n, x: xp.zeros_like(x), lambda n, x: _expn_slope(n, x))
def expn(n: ArrayLike, x: ArrayLike) -> Array:
    """Return the integral of exp(-x t) / t**n from 1 on, for a whole number n."""
    n, count = xp.trunc(n), by_precision(x, 12, 22)

    def term(k: ArrayLike) -> Array:
        return xp.where(k == n - 1, digamma(n) - xp.log(x), 1 / (n - 1 - k))

    near = term(0) + descending(count, lambda k, s: (term(k) + s) * -x / k, xp.zeros_like(x), x)
    far = xp.exp(-x) * xp.where(n == 0, 1 / x, legendre_fraction(1 - n, x))
    result = xp.where(x == 0, 1 / xp.maximum(n - 1, 0), xp.where((x < 1) & (n > 0), near, far))
    return xp.where((n < 0) | (x < 0), math.nan, result)


def _expn_slope(n: Array, x: Array) -> Array:
    return -xp.where(n < 1, xp.exp(-x) * (1 + x) / (x * x), expn(xp.maximum(n - 1, 0), x))


def wave(
    amplitude: Callable[[Any], Any], x: Array, low: float, cosine: Array, sine: Array
) -> tuple[Array, Array]:
    """Return the parts of `amplitude(x) * (cosine + i sine)`, fitting that from `low` on."""
    real, imaginary = (
        fitted(lambda x, part=part: part(amplitude(x)), x, low, middle=3 * low)  # type: ignore[misc]
        for part in (np.real, np.imag)
    )
    return real * cosine - imaginary * sine, real * sine + imaginary * cosine


def sici(x: ArrayLike) -> tuple[Array, Array]:
    """Return the sine integral and the real part of the cosine integral."""
    return _sine_integral(x), _cosine_integral(x)


def _trigonometric_tails(x: Array) -> list[Array]:
    parts = wave(lambda x: (1 + 1j) * _scaled_exp1(-1j * x), x, 3, xp.cos(x), xp.sin(x))
    real, imaginary = (xp.where(xp.isinf(x), 0, part / x / 2) for part in parts)
    return [real + imaginary, imaginary - real]


@elementwise(lambda x: xp.sinc(x / math.pi))
def _sine_integral(x: Array) -> Array:
    near = x * power_series(-x * x, lambda k: 1 / ((2 * k + 1) * math.factorial(2 * k + 1)), 9)
    return xp.where(abs(x) < 3, near, xp.sign(x) * (math.pi / 2 - _trigonometric_tails(abs(x))[0]))


@elementwise(lambda x: xp.cos(x) / x)
def _cosine_integral(x: Array) -> Array:
    series = power_series(-x * x, lambda k: 1 / ((2 * k + 2) * math.factorial(2 * k + 2)), 9)
    near = np.euler_gamma + xp.log(abs(x)) - x * x * series
    return xp.where(abs(x) < 3, near, _trigonometric_tails(abs(x))[1])


def fresnel(x: ArrayLike) -> tuple[Array, Array]:
    """Return the integrals of sin(pi t**2 / 2) and of cos(pi t**2 / 2) from 0 to x."""
    return _fresnel_sine(x), _fresnel_cosine(x)


def _fresnel(x: Array, odd: int) -> Array:
    def amplitude(x: Any) -> Any:
        return x * host().wofz((1 + 1j) * math.sqrt(math.pi) / 2 * x)

    def coefficient(k: int) -> float:
        return 1 / (math.factorial(2 * k + odd) * (4 * k + 2 * odd + 1))

    size, phase, half = abs(x), math.pi / 2 * x * x, x * x / 2
    near = x * phase**odd * power_series(-phase * phase, coefficient, 6)
    real, imaginary = wave(amplitude, size, 1.25, sin_pi(half % 2 + 0.5), sin_pi(half))
    tail = xp.where(xp.isinf(half), 0, (real + imaginary if odd else real - imaginary) / size)
    return xp.where(size < 1.25, near, xp.sign(x) * (1 - tail) / 2)


@elementwise(lambda x: xp.sin(math.pi / 2 * x * x))
def _fresnel_sine(x: Array) -> Array:
    return _fresnel(x, 1)


@elementwise(lambda x: xp.cos(math.pi / 2 * x * x))
def _fresnel_cosine(x: Array) -> Array:
    return _fresnel(x, 0)


@elementwise()
def spence(x: ArrayLike) -> Array:
    """Return the dilogarithm of 1 - x, the integral of log(t) / (1 - t) from 1 to x."""
    inner, logarithm = xp.where(x > 2, 1 / x, x), xp.log(x)
    u = xp.where(inner < 0.5, -xp.log1p(-inner), -logarithm)
    series = power_series(u * u, lambda k: _bernoulli_ratio(k + 1) / (2 * k + 3), 0.5)
    value = u * (1 - u / 4 + u * u * series)
    reflected = math.pi**2 / 6 - value + xp.where(x == 0, 0, u * -abs(logarithm))
    value = xp.where(inner < 0.5, reflected, value)
    return xp.where(x > 2, -value - logarithm**2 / 2, value)


def _bernoulli_ratio(k: int) -> float:
    """Return B(2k) / (2k)!."""
    return float((-1) ** (k + 1) * 2 * host().zeta(2 * k) / math.tau ** (2 * k))


def bernoulli(n: int) -> Array:
    """Return the Bernoulli numbers from the 0th to the nth."""
    if operator.index(n) < 0:
        raise ValueError(f"n must not be negative, and is {n}")
    return xp.asarray(host().bernoulli(n).tolist())


def zeta(x: ArrayLike, q: ArrayLike = None) -> Array:
    """Return the sum of (k + q)**-x over k from 0, or without q Riemann's function of any x."""
    return _riemann(x) if q is None else _hurwitz(x, q)


def _power_sum(s: Array, q: Array) -> Array:
    """Euler and Maclaurin's formula, for a positive q."""
    count = by_precision(s, 6, 12)
    end, order = q + count, xp.minimum(s, 200)  # beyond which the tail is nothing, or underflows
    rest: Any = 0
    for k in range(count, 0, -1):
        rest = _bernoulli_ratio(k) + (order + 2 * k - 1) * (order + 2 * k) / (end * end) * rest
    tail = end ** (1 - s) * (1 / (s - 1) + (0.5 + order / end * rest) / end)
    return sum(((q + k) ** -s for k in reversed(range(count))), tail)


@elementwise()
def _hurwitz(s: Array, q: Array) -> Array:
    # The terms left of zero are the difference of two sums that start right of it.
    part = q - xp.floor(q)
    starts = xp.stack([xp.where(q > 0, q, part), 1 - part, 1 - q])
    right, near, far = _power_sum(s, starts)
    left = xp.where(s % 1 == 0, alternating(s) * (near - far), math.nan)
    result = xp.where(is_pole(q) | (s == 1), math.inf, xp.where(q > 0, right, right + left))
    return xp.where(s >= 1, result, math.nan)


@elementwise()
def _riemann(s: Array) -> Array:
    mirrored = s < -0.01
    right = _power_sum(xp.where(mirrored, 1 - s, s), xp.ones_like(s))
    far = xp.exp(gammaln(1 - s) + s * math.log(math.tau))
    size, sine = xp.where(s > -30, gamma(1 - s) * math.tau**s, far), sin_pi(s / 2)
    left = xp.where((sine == 0) & xp.isinf(size), 0, size * sine / math.pi * right)
    return xp.where(mirrored, left, right)
