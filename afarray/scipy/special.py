"""Special functions of real arguments, with the values of `scipy.special`."""

from __future__ import annotations

import math
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes
from afarray.numpy.promotion import broadcast_all, promote_inexact
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply
from afarray.runtime.eager import staged, unary
from afarray.transforms.control import stop_gradient

__all__ = [
    "betaln",
    "digamma",
    "erf",
    "erfc",
    "erfcinv",
    "erfinv",
    "expit",
    "gammaln",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "ndtri",
    "polygamma",
    "softmax",
    "xlog1py",
    "xlogy",
]


def real_operands(name: str, *operands: Array) -> list[Array]:
    """Promote and broadcast the operands of a function that takes only real numbers."""
    if any(x.dtype.kind == "c" for x in operands):
        raise TypeError(f"complex numbers are not supported in {name}")
    return broadcast_all(promote_inexact(*operands))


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


@unary
def gammaln(x: ArrayLike, /) -> Array:
    """Return the logarithm of the magnitude of the gamma function."""
    return apply(ops.lgamma, *real_operands("gammaln", x))


@unary
def digamma(x: ArrayLike, /) -> Array:
    """Return the derivative of `gammaln`."""
    return apply(ops.digamma, *real_operands("digamma", x))


@staged("n", "x", keep_weak=True)
def polygamma(n: ArrayLike, x: ArrayLike) -> Array:
    """Return the n-th derivative of `digamma`, in the dtype of x. A negative n gives NaN."""
    if n.dtype.kind not in "iu":
        raise TypeError(f"the order of polygamma must be an integer, not {n.dtype}")
    (x,) = real_operands("polygamma", x)
    return apply(ops.polygamma, *broadcast_all([n.astype(x.dtype), x]))


@staged("a", "b", keep_weak=True)
def betaln(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the logarithm of the magnitude of the beta function."""
    a, b = real_operands("betaln", a, b)
    small, large = xp.where(a < b, a, b), xp.where(a < b, b, a)
    # Two large values of gammaln would cancel, so there Stirling's series gives the difference.
    far = (large >= 10) & (small + large >= 10)
    p, q = xp.where(far, small, 1), xp.where(far, large, 10)
    series = p - (q - 0.5) * xp.log1p(p / q) - p * xp.log(p + q) + _stirling(q) - _stirling(p + q)
    difference = xp.where(large == math.inf, -large * xp.sign(small), series)
    return gammaln(small) + xp.where(far, difference, gammaln(large) - gammaln(small + large))


def _stirling(x: Array) -> Array:
    """Return what Stirling's formula leaves out of gammaln(x), for x from 10 up."""
    square, total = (1 / x) ** 2, xp.full_like(x, 1 / 156)
    for coefficient in (-691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12):
        total = coefficient + square * total
    return total / x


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
    result = xp.log(abs(total) if return_sign else total) + peak.reshape(total.shape)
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
