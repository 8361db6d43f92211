"""The distributions of one variable, each in its standard form."""

from __future__ import annotations

import math

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.scipy import special
from afarray.scipy.special import (
    betainc,
    betaincc,
    betaln,
    gammainc,
    gammaincc,
    gammaln,
    xlog1py,
    xlogy,
)
from afarray.scipy.special.elementwise import elementwise
from afarray.scipy.special.incomplete import beta_tails
from afarray.scipy.stats.distribution import Continuous, Discrete

_LINE, _POSITIVE, _UNIT = (-math.inf, math.inf), (0, math.inf), (0, 1)
_LOG_TAU = math.log(math.tau)


def _log_complement(logarithm: Array) -> Array:
    """Return log(1 - p) from log(p)."""
    near = logarithm > -1
    close, far = xp.where(near, logarithm, -1), xp.where(near, -1, logarithm)
    return xp.where(near, xp.log(-xp.expm1(close)), xp.log1p(-xp.exp(far)))


def _log_normal_mass(a: Array, b: Array) -> Array:
    """Return log(ndtr(b) - ndtr(a)), from the left tail, where probabilities keep their digits."""
    a, b = (xp.clip(x, -1e15, 1e15) for x in (a, b))  # an infinite bound has an infinite slope
    low, high = (special.log_ndtr(xp.where(a > 0, -x, y)) for x, y in ((b, a), (a, b)))
    return high + _log_complement(low - high)


def _log_student(z: Array, df: Array) -> Array:
    df = xp.minimum(df, 1e30)
    return -betaln(0.5, df / 2) - (xp.log(df) + (df + 1) * xp.log1p(z * z / df)) / 2


@elementwise(lambda z, df: xp.exp(_log_student(z, df)))
def _student_cdf(z: Array, df: Array) -> Array:
    x, y = 1 / (1 + z * z / df), 1 / (1 + df / (z * z))
    tail = beta_tails(df / 2, xp.full_like(df, 0.5), x, y)[0] / 2
    return xp.where(df > 1e18, special.ndtr(z), xp.where(z < 0, tail, 1 - tail))


def _gennorm_cdf(z: Array, beta: Array) -> Array:
    tail = gammaincc(1 / beta, xp.where(z == 0, 1, abs(z)) ** beta) / 2
    return xp.where(
        z == 0, 0.5 + z / 2 / special.gamma(1 + 1 / beta), xp.where(z < 0, tail, 1 - tail)
    )


def _laplace_cdf(z: Array) -> Array:
    tail = xp.exp(-abs(z)) / 2
    return xp.where(z < 0, tail, 1 - tail)


def _log_choices(n: Array, k: Array) -> Array:
    return -xp.log1p(n) - betaln(n - k + 1, k + 1)


def _is_probability(p: Array) -> Array:
    return (p >= 0) & (p <= 1)


def _is_count(n: Array) -> Array:
    return (n >= 0) & (n % 1 == 0)


beta = Continuous("beta", "a b", _UNIT, {
    "log_density": lambda z, a, b: xlogy(a - 1, z) + xlog1py(b - 1, -z) - betaln(a, b),
    "cdf": lambda z, a, b: betainc(a, b, z),
    "sf": lambda z, a, b: betaincc(a, b, z),
})  # fmt: skip
cauchy = Continuous("cauchy", "", _LINE, {
    "log_density": lambda z: -2 * xp.log(xp.hypot(1, z)) - math.log(math.pi),
    "cdf": lambda z: xp.arctan2(1, -z) / math.pi,
    "ppf": lambda q: xp.sin(math.pi * (q - 0.5)) / xp.sin(math.pi * xp.minimum(q, 1 - q)),
})  # fmt: skip
chi2 = Continuous("chi2", "df", _POSITIVE, {
    "log_density": lambda z, df: xlogy(df / 2 - 1, z / 2) - z / 2 - gammaln(df / 2) - math.log(2),
    "cdf": lambda z, df: gammainc(df / 2, z / 2),
    "sf": lambda z, df: gammaincc(df / 2, z / 2),
})  # fmt: skip
expon = Continuous("expon", "", _POSITIVE, {
    "log_density": lambda z: -z,
    "cdf": lambda z: -xp.expm1(-z),
    "sf": lambda z: xp.exp(-z),
    "logsf": lambda z: -z,
    "ppf": lambda q: -xp.log1p(-q),
    "isf": lambda q: -xp.log(q),
})  # fmt: skip
gamma = Continuous("gamma", "a", _POSITIVE, {
    "log_density": lambda z, a: xlogy(a - 1, z) - z - gammaln(a),
    "cdf": lambda z, a: gammainc(a, z),
    "sf": lambda z, a: gammaincc(a, z),
})  # fmt: skip
gennorm = Continuous("gennorm", "beta", _LINE, {
    "log_density": lambda z, beta: xp.log(beta / 2) - gammaln(1 / beta) - abs(z) ** beta,
    "cdf": _gennorm_cdf,
})  # fmt: skip
gumbel_l = Continuous("gumbel_l", "", _LINE, {
    "log_density": lambda z: z - xp.exp(z),
    "cdf": lambda z: -xp.expm1(-xp.exp(z)),
    "sf": lambda z: xp.exp(-xp.exp(z)),
    "logsf": lambda z: -xp.exp(z),
    "ppf": lambda q: xp.log(-xp.log1p(-q)),
    "isf": lambda q: xp.log(-xp.log(q)),
})  # fmt: skip
gumbel_r = Continuous("gumbel_r", "", _LINE, {
    "log_density": lambda z: -z - xp.exp(-z),
    "cdf": lambda z: xp.exp(-xp.exp(-z)),
    "logcdf": lambda z: -xp.exp(-z),
    "sf": lambda z: -xp.expm1(-xp.exp(-z)),
    "ppf": lambda q: -xp.log(-xp.log(q)),
    "isf": lambda q: -xp.log(-xp.log1p(-q)),
})  # fmt: skip
laplace = Continuous("laplace", "", _LINE, {
    "log_density": lambda z: -abs(z) - math.log(2),
    "cdf": _laplace_cdf,
    "logcdf": lambda z: xp.where(z < 0, z - math.log(2), xp.log1p(-xp.exp(-abs(z)) / 2)),
    "ppf": lambda q: xp.where(q < 0.5, xp.log(2 * q), -xp.log(2 - 2 * q)),
})  # fmt: skip
logistic = Continuous("logistic", "", _LINE, {
    "log_density": lambda z: -2 * xp.logaddexp(z / 2, -z / 2),
    "cdf": special.expit,
    "logcdf": lambda z: -xp.logaddexp(0, -z),
    "ppf": special.logit,
})  # fmt: skip
norm = Continuous("norm", "", _LINE, {
    "log_density": lambda z: (z * z + _LOG_TAU) / -2,
    "cdf": special.ndtr,
    "logcdf": special.log_ndtr,
    "ppf": special.ndtri,
})  # fmt: skip
pareto = Continuous("pareto", "b", (1, math.inf), {
    "log_density": lambda z, b: xp.log(b) - (b + 1) * xp.log(z),
    "cdf": lambda z, b: -xp.expm1(-b * xp.log(z)),
    "sf": lambda z, b: z**-b,
    "logsf": lambda z, b: -b * xp.log(z),
    "ppf": lambda q, b: (1 - q) ** (-1 / b),
    "isf": lambda q, b: q ** (-1 / b),
})  # fmt: skip
t = Continuous("t", "df", _LINE, {"log_density": _log_student, "cdf": _student_cdf})
truncnorm = Continuous("truncnorm", "a b", lambda a, b: (a, b), {
    "log_density": lambda z, a, b: (z * z + _LOG_TAU) / -2 - _log_normal_mass(a, b),
    "cdf": lambda z, a, b: xp.exp(_log_normal_mass(a, z) - _log_normal_mass(a, b)),
    "logcdf": lambda z, a, b: _log_normal_mass(a, z) - _log_normal_mass(a, b),
    "sf": lambda z, a, b: xp.exp(_log_normal_mass(z, b) - _log_normal_mass(a, b)),
    "logsf": lambda z, a, b: _log_normal_mass(z, b) - _log_normal_mass(a, b),
}, lambda a, b: a < b)  # fmt: skip
uniform = Continuous("uniform", "", _UNIT, {
    "log_density": xp.zeros_like,
    "cdf": lambda z: z,
    "sf": lambda z: 1 - z,
    "ppf": lambda q: q,
    "isf": lambda q: 1 - q,
})  # fmt: skip
vonmises = Continuous("vonmises", "kappa", _LINE, {
    "log_density": lambda z, kappa: (
        -2 * kappa * xp.sin(z / 2) ** 2 - xp.log(math.tau * special.i0e(kappa))
    ),
}, lambda kappa: kappa >= 0)  # fmt: skip
wrapcauchy = Continuous("wrapcauchy", "c", (0, math.tau), {
    "log_density": lambda z, c: (
        xp.log1p(-c * c) - xp.log((1 - c) ** 2 + 4 * c * xp.sin(z / 2) ** 2) - _LOG_TAU
    ),
}, lambda c: (c > 0) & (c < 1))  # fmt: skip

bernoulli = Discrete("bernoulli", "p", _UNIT, {
    "log_density": lambda k, p: xlogy(k, p) + xlog1py(1 - k, -p),
    "cdf": lambda k, p: 1 - p,
    "sf": lambda k, p: p,
    "ppf": lambda q, p: q > 1 - p,
    "isf": lambda q, p: q < p,
}, _is_probability)  # fmt: skip
betabinom = Discrete("betabinom", "n a b", lambda n, a, b: (0, n), {
    "log_density": lambda k, n, a, b: _log_choices(n, k) + betaln(k + a, n - k + b) - betaln(a, b),
}, lambda n, a, b: _is_count(n) & (a > 0) & (b > 0))  # fmt: skip
binom = Discrete("binom", "n p", lambda n, p: (0, n), {
    "log_density": lambda k, n, p: _log_choices(n, k) + xlogy(k, p) + xlog1py(n - k, -p),
    "cdf": lambda k, n, p: betaincc(k + 1, n - k, p),
    "sf": lambda k, n, p: betainc(k + 1, n - k, p),
}, lambda n, p: _is_count(n) & _is_probability(p))  # fmt: skip
geom = Discrete("geom", "p", (1, math.inf), {
    "log_density": lambda k, p: xlog1py(k - 1, -p) + xp.log(p),
    "cdf": lambda k, p: -xp.expm1(xlog1py(k, -p)),
    "sf": lambda k, p: xp.exp(xlog1py(k, -p)),
    "logsf": lambda k, p: xlog1py(k, -p),
}, lambda p: (p > 0) & (p <= 1))  # fmt: skip
nbinom = Discrete("nbinom", "n p", _POSITIVE, {
    "log_density": lambda k, n, p: xlogy(n, p) + xlog1py(k, -p) - xp.log(n + k) - betaln(n, k + 1),
    "cdf": lambda k, n, p: betainc(n, k + 1, p),
    "sf": lambda k, n, p: betaincc(n, k + 1, p),
}, lambda n, p: (n > 0) & (p > 0) & (p <= 1))  # fmt: skip
poisson = Discrete("poisson", "mu", _POSITIVE, {
    "log_density": lambda k, mu: xlogy(k, mu) - mu - gammaln(k + 1),
    "cdf": lambda k, mu: gammaincc(k + 1, mu),
    "sf": lambda k, mu: gammainc(k + 1, mu),
}, lambda mu: mu >= 0)  # fmt: skip
