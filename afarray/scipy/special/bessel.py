"""Bessel functions of whole order."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.runtime.eager import staged
from afarray.scipy.special.elementwise import elementwise, real_operands
from afarray.scipy.special.integrals import wave
from afarray.scipy.special.series import descending, fitted, host, power_series
from afarray.transforms.control import scan

_WAVES_FROM, _DECAY_FROM = 3, 1  # below these, J and Y, and K, are power series


def _first_series(x: Array, order: int, sign: int) -> Array:
    """Return I (`sign` 1) or J (-1) beside zero."""
    series = power_series(sign * x * x / 4, lambda k: _coefficient(k, order), _WAVES_FROM**2 / 4)
    return series * x / 2 if order else series


def _coefficient(k: int, order: int) -> float:
    return 1 / (math.factorial(k) * math.factorial(k + order))


def _second_series(x: Array, order: int, sign: int) -> Array:
    """Return K (`sign` 1) or -pi Y / 2 (-1) beside zero."""

    def coefficient(k: int) -> float:
        return _coefficient(k, order) * (host().psi(k + 1) + host().psi(k + 1 + order)) / 2

    series = power_series(sign * x * x / 4, coefficient, _WAVES_FROM**2 / 4) * (x / 2) ** order
    value = series - (xp.log(x) - math.log(2)) * _first_series(x, order, sign)
    return xp.where(x == 0, math.inf, 1 / x - sign * value if order else value)


def _waves(x: Array, order: int) -> list[Array]:
    """Return J and Y away from zero."""
    parts = wave(
        lambda x: np.sqrt(x) * host().hankel1e(order, x), x, _WAVES_FROM, xp.cos(x), xp.sin(x)
    )
    return [part / xp.sqrt(x) for part in parts]


def _j(x: Array, order: int) -> Array:
    far = _waves(abs(x), order)[0] * xp.sign(x) ** order
    return xp.where(abs(x) < _WAVES_FROM, _first_series(x, order, -1), far)


def _y(x: Array, order: int) -> Array:
    near = _second_series(x, order, -1) * (-2 / math.pi)
    return xp.where(x < _WAVES_FROM, near, _waves(x, order)[1])


def _scaled_k(x: Array, order: int) -> Array:
    far = fitted(lambda x: np.sqrt(x) * host().kve(order, x), x, _DECAY_FROM, middle=4)
    return xp.where(x < _DECAY_FROM, _second_series(x, order, 1) * xp.exp(x), far / xp.sqrt(x))


def _grown(scaled: Array, x: Array) -> Array:
    root = xp.exp(abs(x) / 2)
    return xp.where(xp.isinf(root), xp.copysign(root, scaled), scaled * root * root)


@elementwise(lambda x: -j1(x))
def j0(x: ArrayLike) -> Array:
    """Return the Bessel function of the first kind and order 0."""
    return _j(x, 0)


@elementwise()
def j1(x: ArrayLike) -> Array:
    """Return the Bessel function of the first kind and order 1."""
    return _j(x, 1)


@elementwise(lambda x: -y1(x))
def y0(x: ArrayLike) -> Array:
    """Return the Bessel function of the second kind and order 0."""
    return _y(x, 0)


@elementwise(lambda x: y0(x) - y1(x) / x)
def y1(x: ArrayLike) -> Array:
    """Return the Bessel function of the second kind and order 1."""
    return _y(x, 1)


@elementwise()
def i0e(x: ArrayLike) -> Array:
    """Return exp(-|x|) i0(x)."""
    size = x * xp.sign(x)  # whose slope at the peak is zero
    level = fitted(lambda x: np.sqrt(1 + 4 * x) * host().i0e(x), size, 0, middle=8, start=1)
    return level / (2 * xp.sqrt(0.25 + size))


@elementwise()
def i1e(x: ArrayLike) -> Array:
    """Return exp(-|x|) i1(x)."""
    level = fitted(lambda x: (1 + x) ** 1.5 / x * host().i1e(x), abs(x), 0, middle=8, start=0.5)
    return level * xp.where(xp.isinf(x), xp.sign(x), x / (1 + abs(x))) / xp.sqrt(1 + abs(x))


@elementwise(lambda x: i1(x))
def i0(x: ArrayLike) -> Array:
    """Return the modified Bessel function of the first kind and order 0."""
    return _grown(i0e(x), x)


@elementwise()
def i1(x: ArrayLike) -> Array:
    """Return the modified Bessel function of the first kind and order 1."""
    return xp.where(abs(x) < _WAVES_FROM, _first_series(x, 1, 1), _grown(i1e(x), x))


@elementwise()
def k0e(x: ArrayLike) -> Array:
    """Return exp(x) k0(x)."""
    return _scaled_k(x, 0)


@elementwise()
def k1e(x: ArrayLike) -> Array:
    """Return exp(x) k1(x)."""
    return _scaled_k(x, 1)


@elementwise(lambda x: -k1(x))
def k0(x: ArrayLike) -> Array:
    """Return the modified Bessel function of the second kind and order 0."""
    return k0e(x) * xp.exp(-x)


@elementwise(lambda x: -k0(x) - k1(x) / x)
def k1(x: ArrayLike) -> Array:
    """Return the modified Bessel function of the second kind and order 1."""
    return k1e(x) * xp.exp(-x)


@staged("z")
def bessel_jn(z: ArrayLike, *, v: int, n_iter: int = 50) -> Array:
    """Return the Bessel functions of the first kind and orders 0 to v, along a new first axis.

    The recurrence starts at least `n_iter` orders above v.
    """
    (z,) = real_operands("bessel_jn", z)
    if operator.index(v) < 0:
        raise ValueError(f"the order must not be negative, and is {v}")
    orders = xp.arange(1, v + 1, dtype=z.dtype)

    # The recurrence is stable upwards while the order is below |z|, and downwards above that.
    def ratio(k: Array, following: Array) -> Array:
        return z / xp.where(k > abs(z), 2 * k - z * following, math.inf)

    def rise(pair: Any, row: Any) -> tuple[Any, Array]:
        (before, last), (k, quotient) = pair, row
        upwards = 2 * (k - 1) / xp.where(k > abs(z), 1, z) * last - before
        value = xp.where(k > abs(z), last * quotient, upwards)
        return (last, value), value

    depth = max(n_iter, math.ceil(8 * v ** (1 / 3)))
    top = descending(depth, lambda k, rest: ratio(k + v, rest), xp.zeros_like(z), z)
    ratios = scan(lambda rest, k: (ratio(k, rest),) * 2, top, orders, reverse=True)[1]
    return xp.concatenate([j0(z)[None], scan(rise, (-j1(z), j0(z)), (orders, ratios))[1]])
