"""Distributions that are formulas of other samplers' numbers."""

from __future__ import annotations

import math
import operator

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import float_limits
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_shape, chosen_dtype
from afarray.numpy.linalg.matrices import main_diagonal
from afarray.random.arguments import float_dtype, integer_dtype, parameters, saturated, working
from afarray.random.continuous import exponential, normal, uniform
from afarray.random.discrete import bernoulli
from afarray.random.keys import split
from afarray.random.rejection import gamma, loggamma
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged
from afarray.scipy.special import log_softmax, softmax


@staged("key")
def cauchy(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw from the standard Cauchy distribution."""
    unit = uniform(key, shape, dtype, float_limits(float_dtype(dtype)).eps)
    return xp.tan(math.pi * (unit - 0.5))


@staged("key")
def laplace(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw from the standard Laplace distribution."""
    unit = uniform(key, shape, dtype, float_limits(float_dtype(dtype)).epsneg - 1)
    return xp.sign(unit) * xp.log1p(-abs(unit))


@staged("key")
def logistic(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw from the standard logistic distribution."""
    unit = uniform(key, shape, dtype, float_limits(float_dtype(dtype)).tiny)
    return xp.log(unit) - xp.log1p(-unit)


@staged("key", "sigma")
def lognormal(
    key: ArrayLike, sigma: ArrayLike = 1.0, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw numbers whose logarithms are normal, with mean 0 and standard deviation sigma."""
    shape, dtype, sigma = parameters(shape, dtype, sigma)
    return convert(xp.exp(sigma * normal(key, shape, dtype)), dtype)


@staged("key", "b")
def pareto(key: ArrayLike, b: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None) -> Array:
    """Draw from the Pareto distribution of shape b, which starts at 1."""
    shape, dtype, b = parameters(shape, dtype, b)
    return convert(xp.exp(exponential(key, shape, dtype) / b), dtype)


@staged("key", "scale")
def rayleigh(
    key: ArrayLike, scale: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw the length of a normal vector in the plane, times a scale."""
    shape, dtype, scale = parameters(shape, dtype, scale)
    return convert(scale * xp.sqrt(-2 * xp.log(_positive_uniform(key, shape, dtype))), dtype)


def _positive_uniform(key: Array, shape: ShapeLike, dtype: DTypeLike) -> Array:
    """Replace a zero, whose logarithm is infinite, by the middle of the step that it stands for."""
    return xp.maximum(uniform(key, shape, dtype), float_limits(dtype).epsneg)


@staged("key", "scale", "concentration")
def weibull_min(
    key: ArrayLike,
    scale: ArrayLike,
    concentration: ArrayLike,
    shape: ShapeLike = (),
    dtype: DTypeLike = None,
) -> Array:
    """Draw from the Weibull distribution. The parameters broadcast against `shape`."""
    _, dtype, scale, concentration = parameters(None, dtype, scale, concentration)
    return convert(scale * exponential(key, shape, dtype) ** (1 / concentration), dtype)


@staged("key", "left", "mode", "right")
def triangular(
    key: ArrayLike,
    left: ArrayLike,
    mode: ArrayLike,
    right: ArrayLike,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
) -> Array:
    """Draw from a density that rises in a line from `left` to `mode`, and falls to `right`."""
    shape, dtype, left, mode, right = parameters(shape, dtype, left, mode, right)
    unit, width = uniform(key, shape, dtype), right - left
    rises = unit * width < mode - left
    share = xp.where(rises, unit * (mode - left), (1 - unit) * (right - mode))
    reach = xp.sqrt(share) * xp.sqrt(width)
    return convert(xp.where(rises, left + reach, right - reach), dtype)


@staged("key", "mean")
def wald(
    key: ArrayLike, mean: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw from the inverse Gaussian distribution of shape 1."""
    (shape, dtype, mean), (first, second) = parameters(shape, dtype, mean), split(key)
    spread = abs(normal(first, shape, dtype)) * xp.sqrt(mean) / 2
    ratio = (spread + xp.hypot(spread, 1)) ** 2  # of the larger root; the smaller would cancel
    smaller = uniform(second, shape, dtype) <= 1 / (1 + 1 / ratio)
    return convert(xp.where(smaller, mean / ratio, mean * ratio), dtype)


@staged("key", "p")
def geometric(
    key: ArrayLike, p: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw the number of trials up to the first success. A p outside 0 to 1 gives -1."""
    shape, real, p = parameters(shape, working(p.dtype) if p.dtype.kind == "f" else None, p)
    count = xp.floor(xp.log(_positive_uniform(key, shape, real)) / -abs(xp.log1p(-p))) + 1
    return saturated(xp.where((p >= 0) & (p <= 1), count, -1), integer_dtype(dtype))


@staged("key")
def rademacher(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw -1 or 1."""
    return convert(xp.where(bernoulli(key, 0.5, shape), 1, -1), chosen_dtype(dtype, int))


@staged("key")
def maxwell(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw the length of a normal vector in three dimensions."""
    return xp.sqrt((normal(key, (*as_shape(shape), 3), float_dtype(dtype)) ** 2).sum(-1))


@staged("key", "loc", "scale")
def double_sided_maxwell(
    key: ArrayLike, loc: ArrayLike, scale: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None
) -> Array:
    """Draw `maxwell` numbers with random signs. The parameters' axes follow those of `shape`."""
    own, dtype, loc, scale = parameters(None, dtype, loc, scale)
    shape, (first, second) = as_shape(shape) + own, split(key)
    signed = rademacher(second, shape, dtype) * maxwell(first, shape, dtype)
    return convert(loc + scale * signed, dtype)


@staged("key", "df")
def chisquare(
    key: ArrayLike, df: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw from the chi-squared distribution with df degrees of freedom."""
    shape, dtype, df = parameters(shape, dtype, df)
    return convert(2 * gamma(key, df / 2, shape, df.dtype), dtype)


def _log_mean_square(key: Array, df: Array, shape: ShapeLike) -> Array:
    """Draw log(chisquare / df), which is 0 for an infinite df."""
    half = xp.minimum(df, float_limits(df.dtype).max) / 2
    return loggamma(key, half, shape, df.dtype) - xp.log(half)


@staged("key", "df")
def t(key: ArrayLike, df: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None) -> Array:
    """Draw from Student's distribution with df degrees of freedom."""
    (shape, dtype, df), (first, second) = parameters(shape, dtype, df), split(key)
    spread = xp.exp(_log_mean_square(second, df, shape) / -2)
    return convert(normal(first, shape, df.dtype) * spread, dtype)


@staged("key", "dfnum", "dfden")
def f(
    key: ArrayLike,
    dfnum: ArrayLike,
    dfden: ArrayLike,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
) -> Array:
    """Draw from the F distribution, of the ratio of two mean squares."""
    (shape, dtype, dfnum, dfden), (first, second) = (
        parameters(shape, dtype, dfnum, dfden),
        split(key),
    )
    above, below = _log_mean_square(first, dfnum, shape), _log_mean_square(second, dfden, shape)
    return convert(xp.exp(above - below), dtype)


@staged("key", "alpha")
def dirichlet(
    key: ArrayLike, alpha: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw shares that sum to 1, along a last axis that follows those of `shape`."""
    if not alpha.ndim:
        raise ValueError("alpha needs an axis, with an element for each share")
    whole = None if shape is None else (*as_shape(shape), alpha.shape[-1])
    shape, dtype, alpha = parameters(whole, dtype, alpha)
    return convert(softmax(loggamma(key, alpha, shape, alpha.dtype), -1), dtype)


@staged("key", "p")
def generalized_normal(
    key: ArrayLike, p: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None
) -> Array:
    """Draw from the density that is proportional to exp(-|x|**p)."""
    (shape, dtype, p), (first, second) = parameters(shape, dtype, p), split(key)
    size = xp.exp(loggamma(first, 1 / p, shape, p.dtype) / p)
    return convert(size * rademacher(second, shape, p.dtype), dtype)


@staged("key", "p")
def ball(
    key: ArrayLike, d: int, p: ArrayLike = 2, shape: ShapeLike = (), dtype: DTypeLike = None
) -> Array:
    """Draw points evenly from the unit ball of the p-norm, along a last axis of length d."""
    (_, dtype, p), (first, second) = parameters((), dtype, p), split(key)
    # The p-th powers of the coordinates, and what they leave of 1, are Dirichlet shares.
    shapes = xp.where(xp.arange(operator.index(d) + 1) < d, 1 / p, 1)
    logarithms = loggamma(first, shapes, (*as_shape(shape), d + 1), p.dtype)
    sizes = xp.exp(log_softmax(logarithms, -1)[..., :d] / p)
    return convert(sizes * rademacher(second, sizes.shape, p.dtype), dtype)


@staged("key")
def orthogonal(
    key: ArrayLike, n: int, shape: ShapeLike = (), dtype: DTypeLike = None, m: int | None = None
) -> Array:
    """Draw n by m matrices with orthonormal rows or columns, evenly. By default they are square."""
    m, dtype = n if m is None else m, chosen_dtype(dtype)
    noise = normal(key, (*as_shape(shape), max(n, m), min(n, m)), dtype)
    q, r = xp.linalg.qr(convert(noise, working(dtype)))
    q *= xp.sign(main_diagonal(r))[..., None, :]
    return convert(q.mT if n < m else q, dtype)
