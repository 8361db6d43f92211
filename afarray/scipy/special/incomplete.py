"""The incomplete gamma and beta functions, in loops whose length does not depend on the values.

Each finds the tail that lies away from the mean, and takes the other from 1. Small shapes use a
series or a continued fraction. Those converge slowly for large shapes, whose density is then so
nearly Gaussian that quadrature serves.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.scipy.special.elementwise import elementwise
from afarray.scipy.special.exponentials import deviance, xlog1py, xlogy
from afarray.scipy.special.gammas import betaln, gammaln, log_factorial, stirling
from afarray.scipy.special.series import by_precision, descending, integral, power_series
from afarray.transforms.control import stop_gradient

_LARGE_SHAPE = 40


def log_poisson(a: Array, x: Array) -> Array:
    """Return log(x**a exp(-x) / a!), whose terms cancel where a is large."""
    far = -deviance(a, x) - (xp.log(a) + math.log(math.tau)) / 2 - stirling(a)
    return xp.where((a < 10) | (x == 0), xlogy(a, x) - x - gammaln(a + 1), far)


def _tail(fall: Callable[[Array], Array], slope: Array, curvature: Array) -> Array:
    """Integrate exp(-fall(u)) from 0 on, for a convex function with these derivatives at 0."""
    depth = 2 - math.log(np.finfo(slope.dtype).eps)
    end = depth / (slope / 2 + xp.hypot(slope / 2, xp.sqrt(curvature) * math.sqrt(depth / 2)))
    return integral(
        lambda u: xp.exp(-fall(u)), stop_gradient(end * xp.maximum(depth / fall(end), 1))
    )


def legendre_fraction(a: Array, x: Array) -> Array:
    """Return the upper incomplete gamma function over x**a exp(-x), for x above 1 and a."""

    def step(k: Array, rest: Array) -> Array:
        return k * ((a - k) / (x - a + (2 * k + 1) + rest))

    return 1 / (x - a + 1 + descending(by_precision(x, 30, 100), step, xp.zeros_like(x), x))


def _gamma_tails(a: Array, x: Array) -> tuple[Array, Array]:
    large, tiny = a > _LARGE_SHAPE, (a < 0.5) & (x < 1)
    above = x >= xp.where(large, a, xp.maximum(a, 1))

    def add(k: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        return 1 + sums[0] * (x / (a + k)), (1 / (a + k) - sums[1]) * (x / k)

    def fall(u: Array) -> Array:
        v = xp.where(above, u, -u)
        return (x - a) * v + x * v * v * power_series(v, lambda k: 1 / math.factorial(k + 2), 2.5)

    series, alternating = descending(by_precision(x, 44, 72), add, (xp.zeros_like(x),) * 2, x)
    ratio = xp.where(large, _tail(fall, abs(x - a), x), legendre_fraction(a, x))
    tail = xp.exp(log_poisson(a, x)) * xp.where(large | above, a * ratio, series)
    tail = xp.where((x == 0) | xp.isinf(x) | xp.isinf(a), 0, xp.minimum(tail, 1))
    # Nearly all of a tiny shape's mass is beside zero, so there the rest has a series of its own.
    power = a * xp.log(x) - log_factorial(a)
    rest = xp.where(tiny & (x > 0), xp.exp(power) * a * alternating - xp.expm1(power), 1 - tail)
    invalid = ~((a >= 0) & (x >= 0)) | (a == x) & ((a == 0) | xp.isinf(a))
    lower, upper = xp.where(above, rest, tail), xp.where(above, tail, rest)
    return xp.where(invalid, math.nan, lower), xp.where(invalid, math.nan, upper)


def _gamma_density(a: Array, x: Array) -> Array:
    plain = xp.exp(xlogy(a - 1, x) - x - gammaln(a))
    large = xp.exp(log_poisson(xp.maximum(a - 1, 0), xp.where(a > 10, x, 1)))
    return xp.where(x == math.inf, 0, xp.where(a > 10, large, plain))


@elementwise(None, _gamma_density)
def gammainc(a: ArrayLike, x: ArrayLike) -> Array:
    """Return the probability that a gamma variable of shape a is below x."""
    return _gamma_tails(a, x)[0]


@elementwise(None, lambda a, x: -_gamma_density(a, x))
def gammaincc(a: ArrayLike, x: ArrayLike) -> Array:
    """Return 1 - gammainc(a, x), accurate where that is tiny."""
    return _gamma_tails(a, x)[1]


def _lower_beta(a: Array, b: Array, x: Array, y: Array) -> Array:
    """Return the tail below an x that is not far above the mean. y is 1 - x."""
    total, gap = a + b, a * y - b * x

    def step(m: Array, rest: Array) -> Array:  # DiDonato and Morris's fraction
        inner = x / (a + (2 * m - 1))
        shared = m * ((b - m) * inner)
        denominator = m + shared + (a + m) / (a + (2 * m + 1)) * (gap + 1 + m * (1 + y))
        return (a + (m - 1)) * ((total + (m - 1)) * inner) * shared / (denominator + rest)

    def fall(u: Array) -> Array:  # in the logarithm of the odds
        return a * xp.log1p(y * xp.expm1(u)) + b * xp.log1p(x * xp.expm1(-u))

    rest = descending(by_precision(x, 30, 100), step, xp.zeros_like(x), x)
    fraction = 1 / ((gap + 1) / (a + 1) + rest / a)
    ratio = xp.where(xp.minimum(a, b) > _LARGE_SHAPE, a * _tail(fall, gap, total * x * y), fraction)
    weight = log_poisson(a, total * x) + log_poisson(b, total * y) - log_poisson(total, total)
    return xp.where(x == 0, 0, xp.minimum(xp.exp(weight) * ratio * (b / total), 1))


def beta_tails(a: Array, b: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """Return `betainc` and its complement, given x and y = 1 - x."""
    above = x * (b + 1) > y * (a + 1)
    pairs = ((b, a), (a, b), (y, x), (x, y))
    tail = _lower_beta(*(xp.where(above, *pair) for pair in pairs))
    lower, upper = xp.where(above, 1 - tail, tail), xp.where(above, tail, 1 - tail)
    at_zero, at_one = (a == 0) | xp.isinf(b), (b == 0) | xp.isinf(a)  # where all the mass is
    limit = xp.where(at_zero, x > 0, y == 0).astype(x.dtype)
    valid = (a >= 0) & (b >= 0) & (x >= 0) & (y >= 0) & ~(at_zero & at_one)
    return (
        xp.where(valid, xp.where(at_zero | at_one, limit, lower), math.nan),
        xp.where(valid, xp.where(at_zero | at_one, 1 - limit, upper), math.nan),
    )


def _beta_density(a: Array, b: Array, x: Array) -> Array:
    return xp.exp(xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b))


@elementwise(None, None, _beta_density)
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """Return the probability that a beta variable of shapes a and b is below x."""
    return beta_tails(a, b, x, 1 - x)[0]


@elementwise(None, None, lambda a, b, x: -_beta_density(a, b, x))
def betaincc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """Return 1 - betainc(a, b, x), accurate where that is tiny."""
    return beta_tails(a, b, x, 1 - x)[1]
