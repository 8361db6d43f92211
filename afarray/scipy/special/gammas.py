"""The gamma function, its logarithm and its ratios."""

from __future__ import annotations

import functools
import math
import operator

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.promotion import broadcast_all
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply
from afarray.runtime.eager import staged, unary
from afarray.scipy.special.elementwise import elementwise, real_operands
from afarray.scipy.special.series import by_precision, host, polynomial, power_series
from afarray.transforms.control import stop_gradient
from afarray.transforms.grad import jvp

_EXACT_FACTORS = 22  # a double holds the factorials up to this one
_STIRLING_FROM = 10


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


def is_pole(x: Array) -> Array:
    return (x <= 0) & (x == xp.floor(x))


def alternating(n: Array) -> Array:
    """Return (-1)**n for whole numbers."""
    return 1 - 2 * (n - 2 * xp.floor(n / 2))  # a CPU has no vectors for `%`


def sin_pi(x: Array) -> Array:
    whole = xp.rint(x.real)
    return xp.sin(math.pi * (x - whole)) * alternating(whole)


def stirling(x: Array) -> Array:
    """Return what Stirling's formula leaves out of gammaln(x), for |x| from 10 up."""
    terms = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
    return polynomial((1 / x) ** 2, terms) / x


def log_factorial(x: Array) -> Array:
    """Return gammaln(1 + x) for |x| up to a half, without rounding 1 + x."""
    series = power_series(-x, lambda k: host().zetac(k + 2) / (k + 2), 0.5)
    return x * (1 - np.euler_gamma + x * series) - xp.log1p(x)


@elementwise()
def gammasgn(x: ArrayLike) -> Array:
    """Return the sign of `gamma`."""
    signs = xp.where(x < 0, alternating(xp.floor(x)), xp.copysign(1, x))
    return xp.where(is_pole(x) & (x < 0) | xp.isnan(x), math.nan, signs)


@elementwise(
    lambda x: gamma(x) * (_complex_digamma(x) if x.dtype.kind == "c" else digamma(x)), analytic=True
)
def gamma(x: ArrayLike) -> Array:
    """Return the gamma function."""
    if x.dtype.kind == "c":
        return xp.exp(loggamma(x))
    size = xp.minimum(abs(x), 200)
    whole = xp.rint(size)
    part = size - whole
    near = xp.exp(log_factorial(part))
    for k in range(1, _EXACT_FACTORS + 1):
        near = xp.where(k < whole, near * (part + k), near)
    root = size ** (size / 2 - 0.25)  # whose square may overflow before the result does
    far = root * xp.exp(-size) * root * (math.sqrt(math.tau) * xp.exp(stirling(size)))
    right = xp.where(whole <= _EXACT_FACTORS + 1, near, xp.where(xp.isinf(root), root, far))
    left = xp.where(is_pole(x), math.nan, -math.pi / (x * sin_pi(x)) / right)
    beside_zero = xp.exp(log_factorial(x)) / x
    return xp.where(whole == 0, beside_zero, xp.where(x < 0, left, right))


@elementwise(analytic=True)
def loggamma(x: ArrayLike) -> Array:
    """Return the principal branch of log(gamma(x)). A real x that is negative gives NaN."""
    if x.dtype.kind != "c":
        return xp.where(x < 0, math.nan, gammaln(x))
    below, left = xp.signbit(x.imag), x.real < 0
    upper = xp.where(below, x.conj(), x)
    z = xp.where(left, 1 - upper, upper)
    far = z + _STIRLING_FROM
    right = (far - 0.5) * xp.log(far) - far + math.log(math.tau) / 2 + stirling(far)
    right -= sum(xp.log(z + k) for k in range(_STIRLING_FROM))
    # This form of log(2 sin(pi x)) is continuous in the upper half-plane, and does not overflow.
    turn = 2j * math.pi * (upper - xp.rint(x.real))
    sine = xp.log(-xp.expm1(turn)) - 1j * math.pi * (upper - 0.5)
    result = xp.where(left, math.log(math.tau) - sine - right, right)
    result = xp.where(below, result.conj(), result)
    return xp.where(is_pole(x.real) & (x.imag == 0), complex(math.nan, math.nan), result)


def _complex_digamma(z: Array) -> Array:
    return jvp(loggamma, (z,), (xp.ones_like(z),))[1]


@staged("n", keep_weak=True)
def factorial(n: ArrayLike, exact: bool = False) -> Array:
    """Return gamma(n + 1) as a float, or zero for a negative n."""
    if exact:
        raise NotImplementedError("factorial does not support exact=True; use math.factorial")
    (n,) = real_operands("factorial", n)
    return xp.where(n < 0, 0, gamma(xp.where(n < 0, 0, n) + 1))


@staged("a", keep_weak=True)
def multigammaln(a: ArrayLike, d: int) -> Array:
    """Return the logarithm of the gamma function of dimension d."""
    (a,), d = real_operands("multigammaln", a), operator.index(d)
    halves = xp.arange(d, dtype=a.dtype) / 2
    total = gammaln(a[..., None] - halves).sum(-1) + d * (d - 1) / 4 * math.log(math.pi)
    return xp.where(a > (d - 1) / 2, total, math.nan)


def _log_rise(z: Array, m: Array) -> Array:
    """Return gammaln(z + m) - gammaln(z). Large values would cancel, and Stirling's do not."""
    series = (z - 0.5) * xp.log1p(m / z) + m * (xp.log(z + m) - 1) + stirling(z + m) - stirling(z)
    far = xp.where(z == math.inf, xp.where(m == 0, 0, z * m), series)
    return xp.where(xp.minimum(z, z + m) >= _STIRLING_FROM, far, gammaln(z + m) - gammaln(z))


def _moderate(*operands: Array) -> Array:
    """Tell where `gamma` is well in range, and so more accurate than exp(gammaln)."""
    limit = by_precision(operands[0], 20, 100)
    tests = ((abs(x) < limit) & (abs(x) > 1e-5) & ~is_pole(x) for x in operands)
    return functools.reduce(operator.and_, tests)


@elementwise()
def poch(z: ArrayLike, m: ArrayLike) -> Array:
    """Return the rising factorial, gamma(z + m) / gamma(z)."""
    mirrored = is_pole(z) & is_pole(z + m)
    z = xp.where(mirrored, 1 - z - m, z)
    far = gammasgn(z + m) * gammasgn(z) * xp.exp(_log_rise(z, m))
    ratio = xp.where(_moderate(z, z + m), gamma(z + m) / gamma(z), far)
    # 1 / gamma passes through zero at a pole, with the slope of a factorial.
    offset = z - stop_gradient(z)
    crossing = offset * xp.nan_to_num(alternating(z) * gamma(1 - z) * gamma(z + m))
    ratio = xp.where(is_pole(z + m), math.inf, xp.where(is_pole(z) & ~xp.isnan(m), crossing, ratio))
    return xp.where(mirrored, stop_gradient(alternating(m)), 1) * ratio


def _beta_operands(a: Array, b: Array) -> tuple[Array, Array, Array]:
    """Order the operands. Where two poles cancel, give ones with the same beta, and its sign."""
    small, large = xp.where(a < b, a, b), xp.where(a < b, b, a)
    mirrored = is_pole(small) & is_pole(a + b) & (large > 0)
    sign = xp.where(mirrored, stop_gradient(alternating(large)), 1)
    return xp.where(mirrored, large, small), xp.where(mirrored, 1 - a - b, large), sign


@elementwise()
def betaln(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the logarithm of the magnitude of the beta function."""
    a, b, _ = _beta_operands(a, b)
    result = xp.where(xp.minimum(a, b) == math.inf, -a, gammaln(a) - _log_rise(b, a))
    return xp.where((is_pole(a) | is_pole(b)) & ~xp.isnan(a + b), math.inf, result)


@elementwise()
def beta(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the beta function, gamma(a) gamma(b) / gamma(a + b)."""
    a, b, sign = _beta_operands(a, b)
    signs = gammasgn(a) * gammasgn(b) * xp.where(is_pole(a + b), 1, gammasgn(a + b))
    far = xp.where(is_pole(a) | is_pole(b), 1, signs) * xp.exp(betaln(a, b))
    return sign * xp.where(_moderate(a, b, a + b), gamma(b) / gamma(a + b) * gamma(a), far)


@staged("N", "k", keep_weak=True)
def comb(N: ArrayLike, k: ArrayLike, *, repetition: bool = False) -> Array:
    """Return the number of ways to choose k of N things, as a float."""
    N, k = real_operands("comb", N, k)
    return (
        xp.where((k == 0) & (N == 0), 1, _choices(N + k - 1, k)) if repetition else _choices(N, k)
    )


@elementwise()
def _choices(n: Array, k: Array) -> Array:
    count = 1 / ((n + 1) * beta(n - k + 1, k + 1))
    whole = (n % 1 == 0) & (k % 1 == 0) & xp.isfinite(count)
    count += stop_gradient(xp.where(whole, xp.rint(count) - count, 0))
    return xp.where((k < 0) | (k > n), 0, count)
