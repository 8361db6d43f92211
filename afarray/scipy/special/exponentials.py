"""Functions made of exponentials and logarithms that keep their digits."""

from __future__ import annotations

import math
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes
from afarray.numpy.promotion import promote_inexact
from afarray.runtime.eager import staged, unary
from afarray.scipy.special.elementwise import elementwise, real_operands
from afarray.scipy.special.series import power_series
from afarray.transforms.control import stop_gradient


@unary
def expit(x: ArrayLike, /) -> Array:
    """Return the logistic function, 1 / (1 + exp(-x))."""
    (x,) = real_operands("expit", x)
    small = xp.exp(xp.where(x < 0, x, -x))  # an overflow would make the derivative NaN
    return xp.where(x < 0, small, 1) / (1 + small)


@unary
def logit(x: ArrayLike, /) -> Array:
    """Return log(x / (1 - x)), the inverse of `expit`."""
    (x,) = real_operands("logit", x)
    central = abs(x - 0.5) < 0.25
    excess = xp.where(central, 2 * x - 1, 0) / xp.where(central, 1 - x, 1)
    return xp.where(central, xp.log1p(excess), xp.log(x / (1 - x)))


@staged("x", "y", keep_weak=True)
def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """Return x * log(y), or zero where x is zero and y is not NaN."""
    x, y = promote_inexact(x, y)
    return x * xp.log(xp.where((x == 0) & ((y <= 0) | xp.isinf(y)), 1, y))


@staged("x", "y", keep_weak=True)
def xlog1py(x: ArrayLike, y: ArrayLike) -> Array:
    """Return x * log1p(y), or zero where x is zero and y is not NaN."""
    x, y = promote_inexact(x, y)
    return x * xp.log1p(xp.where((x == 0) & ((y <= -1) | xp.isinf(y)), 0, y))


@elementwise(lambda x: -1 - xp.log(x))
def entr(x: ArrayLike) -> Array:
    """Return -x log(x), or minus infinity for a negative x."""
    return xp.where(x < 0, -math.inf, 0 - xlogy(x, x))


@elementwise()
def rel_entr(p: ArrayLike, q: ArrayLike) -> Array:
    """Return p log(p / q), or infinity outside its domain."""
    return _divergence(p, q, p * log_ratio(p, q), 0)


@elementwise()
def kl_div(p: ArrayLike, q: ArrayLike) -> Array:
    """Return p log(p / q) - p + q, or infinity outside its domain."""
    return _divergence(p, q, deviance(p, q), q)


def _divergence(p: Array, q: Array, inside: Array, at_zero: ArrayLike) -> Array:
    outside = xp.where((p == 0) & (q >= 0), at_zero, math.inf)
    return xp.where((p > 0) & (q > 0) | xp.isnan(p) | xp.isnan(q), inside, outside)


def log_ratio(p: Array, q: Array) -> Array:
    """Return log(p / q), also where the ratio is close to 1 or leaves the dtype's range."""
    size = abs(rough := xp.log(p) - xp.log(q))
    return xp.where(size < 0.5, xp.log1p((p - q) / q), xp.where(size < 80, xp.log(p / q), rough))


def deviance(p: Array, q: Array) -> Array:
    """Return p log(p / q) - p + q, whose terms cancel where p is close to q."""
    v = (p - q) / 2 / (p / 2 + q / 2)
    near = v * (p - q + p * (2 * v * v) * power_series(v * v, lambda k: 1 / (2 * k + 3), 1 / 9))
    return xp.where(abs(v) < 1 / 3, near, p * log_ratio(p, q) + (q - p))


@elementwise(lambda x, lmbda: x ** (lmbda - 1))
def boxcox(x: ArrayLike, lmbda: ArrayLike) -> Array:
    """Return (x**lmbda - 1) / lmbda, which is log(x) at lmbda = 0."""
    return _box_cox(xp.log(x), lmbda)


@elementwise(lambda x, lmbda: (1 + x) ** (lmbda - 1))
def boxcox1p(x: ArrayLike, lmbda: ArrayLike) -> Array:
    """Return `boxcox(1 + x, lmbda)`, accurate for a small x."""
    return _box_cox(xp.log1p(x), lmbda)


def _box_cox(logarithm: Array, power: Array) -> Array:
    product = xp.where(xp.isinf(logarithm) & (power == 0), 0, power * logarithm)
    near = logarithm * power_series(product, lambda k: 1 / math.factorial(k + 1), 0.5)
    return xp.where(abs(product) < 0.5, near, xp.expm1(product) / power)


def _peak(x: Array, axis: Axes) -> Array:
    """Return the shift that keeps exponentials from overflowing. Results do not depend on it."""
    x = stop_gradient(xp.real(x))
    return xp.max(x, axis, keepdims=True, initial=None if x.size else -math.inf)


@staged("a", "b", "where", keep_weak=True)
def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike = None,
) -> Any:
    """Return log(sum(b * exp(a))) over the elements that `where` picks, without overflow.

    With `return_sign`, return the logarithm of the sum's magnitude, and its sign.
    """
    if b is None:
        (a,) = promote_inexact(a)
    else:
        a, b = promote_inexact(a, b)
        a = xp.where(b == 0, -math.inf, a)
    if where is not None:
        a = xp.where(where, a, -math.inf)
        b = None if b is None else xp.where(where, b, 0)
    peak = _peak(a, axis)
    peak = xp.where(xp.isfinite(peak), peak, 0)
    terms = xp.exp(a - peak)
    total = xp.sum(terms if b is None else b * terms, axis, keepdims=keepdims)
    empty = total == 0  # where the logarithm's infinite slope would meet the terms' zero one
    result = xp.log(xp.where(empty, 1, abs(total) if return_sign else total))
    result = xp.where(empty, -math.inf, result + peak.reshape(total.shape))
    return (result, xp.sign(total)) if return_sign else result


@staged("x")
def softmax(x: ArrayLike, axis: Axes = None) -> Array:
    """Return exp(x), scaled to sum to one along an axis, or by default over all of them."""
    (x,) = promote_inexact(x)
    terms = xp.exp(x - _peak(x, axis))
    return terms / xp.sum(terms, axis, keepdims=True)


@staged("x")
def log_softmax(x: ArrayLike, axis: Axes = None) -> Array:
    """Return the logarithm of `softmax`, accurate where that underflows."""
    (x,) = promote_inexact(x)
    shifted = x - _peak(x, axis)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis, keepdims=True))
