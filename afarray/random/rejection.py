"""Distributions that are drawn in a loop, until every element has an accepted value."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, DType
from afarray.numpy.arguments import DTypeLike, ShapeLike, chosen_dtype
from afarray.random.arguments import float_dtype, integer_dtype, sample_shape
from afarray.random.continuous import exponential, normal, uniform
from afarray.random.keys import fold_in, split
from afarray.runtime.bind import broadcast, convert, scalar
from afarray.runtime.eager import staged
from afarray.scipy.special import digamma, expit, gammaln
from afarray.transforms.control import stop_gradient, while_loop
from afarray.transforms.custom import custom_jvp

State = tuple[Array, ...]


def _first_accepted(key: Array, like: Array, propose: Callable[..., tuple[Array, Array]]) -> Array:
    """Call `propose` with two new keys an iteration. It returns candidates and which it accepts."""

    def attempt(state: State) -> State:
        iteration, values, done = state
        candidates, accepted = propose(*split(fold_in(key, iteration)))
        return iteration + 1, xp.where(done, values, candidates), done | accepted

    start = (xp.zeros((), "uint32"), xp.zeros_like(like), xp.zeros(like.shape, bool))
    return while_loop(lambda state: ~xp.all(state[2]), attempt, start)[1]


@staged("key", "a")
def gamma(key: ArrayLike, a: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None) -> Array:
    """Draw from the gamma distribution of shape a and scale 1. It is differentiable in a."""
    dtype = float_dtype(dtype)
    return convert(xp.exp(loggamma(key, a, shape, _working(dtype))), dtype)


@staged("key", "a")
def loggamma(
    key: ArrayLike, a: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw the logarithms of `gamma` numbers, which do not underflow when a is small."""
    dtype = float_dtype(dtype)
    a = broadcast(convert(a, _working(dtype)), sample_shape(shape, a.shape))
    return convert(_following(a, _log_gamma(key, stop_gradient(a))), dtype)


@staged("key", "a", "b")
def beta(
    key: ArrayLike, a: ArrayLike, b: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw from the beta distribution. It is differentiable in a and b."""
    dtype, shape = float_dtype(dtype), sample_shape(shape, a.shape, b.shape)
    first, second = split(key)
    odds = loggamma(first, a, shape, _working(dtype)) - loggamma(second, b, shape, _working(dtype))
    return convert(expit(odds), dtype)


def _working(dtype: DType) -> DType:
    return np.promote_types(dtype, FLOAT32)


def _log_gamma(key: Array, a: Array) -> Array:
    """Marsaglia and Tsang's method, which draws a shape below 1 as one that is larger by 1."""
    ordinary = (a > 0) & (a < math.inf)  # any other would never be accepted
    centre = xp.where(ordinary, xp.where(a < 1, a + 1, a), 1) - 1 / 3

    def propose(first: Array, second: Array) -> tuple[Array, Array]:
        x = normal(first, a.shape, a.dtype)
        step = x / (3 * xp.sqrt(centre))
        growth = 3 * xp.log1p(step)
        bound = x * x / 2 + centre * (growth - step * (3 + step * (3 + step)))
        return growth, -exponential(second, a.shape, a.dtype) < bound

    main, extra = split(key)
    shrink = xp.where(a < 1, exponential(extra, a.shape, a.dtype) / a, 0)
    drawn = xp.log(centre) + _first_accepted(main, a, propose) - shrink
    return xp.where(ordinary, drawn, xp.log(a))


@custom_jvp
def _following(a: Array, drawn: Array) -> Array:
    """Return the logarithm of a gamma number, as one that keeps its quantile when a changes."""
    return drawn


@_following.defjvp
def _following_derivative(primals: State, tangents: State) -> tuple[Array, Array]:
    a, drawn = primals
    drawn = _following(a, drawn)
    wide = chosen_dtype(float)
    return drawn, convert(_slope(convert(a, wide), convert(drawn, wide)), a.dtype) * tangents[0]


def _slope(a: Array, drawn: Array) -> Array:
    """Differentiate the power series of the distribution function, and divide by the density."""
    large = a > 1e4  # here the series is long, and the limit is good to six digits
    x, epsilon = xp.exp(drawn), np.finfo(a.dtype).eps

    def add_term(state: State) -> State:
        order, term, factor, total = state
        return order + 1, term * x / order, factor + 1 / order, total + term * factor

    def unfinished(state: State) -> Any:
        return xp.any(state[1] > epsilon * abs(state[3]))

    start = (a + 1, xp.where(large, 0, 1 / a), digamma(a + 1) - drawn, xp.zeros_like(a))
    excess = drawn - xp.log(a)
    limit = (1 - excess / 2 + excess * excess / 12 + 1 / (6 * a)) / a
    return xp.where(large, limit, while_loop(unfinished, add_term, start)[3])


@staged("key", "lam")
def poisson(
    key: ArrayLike, lam: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw counts with mean `lam`. A mean that is negative or NaN gives -1.

    A count that the dtype cannot hold gives its largest value.
    """
    dtype = integer_dtype(dtype)
    mean = broadcast(
        convert(stop_gradient(lam), chosen_dtype(float)), sample_shape(shape, lam.shape)
    )
    small, large = (mean >= 0) & (mean < 10), (mean >= 10) & (mean < 2.0**65)
    first, second = split(key)
    few = _poisson_by_inversion(first, xp.where(small, mean, 0))
    many = _poisson_by_rejection(second, xp.where(large, mean, 1e4))
    count = xp.where(small, few, xp.where(large, many, xp.where(mean > 0, mean, -1)))
    largest = np.iinfo(dtype).max
    return xp.where(count >= float(largest), scalar(largest, dtype), convert(count, dtype))


def _poisson_by_inversion(key: Array, mean: Array) -> Array:
    target = uniform(key, mean.shape, mean.dtype)

    def short(state: State) -> Array:
        _, term, total = state
        return (total <= target) & (total + term > total)  # rounding may keep the total below 1

    def advance(state: State) -> State:
        count, term, total = state
        going = short(state)
        term = xp.where(going, term * mean / (count + 1), 0)
        return count + going, term, total + term

    start = (xp.zeros_like(mean), xp.exp(-mean), xp.exp(-mean))
    return while_loop(lambda state: xp.any(short(state)), advance, start)[0]


def _poisson_by_rejection(key: Array, mean: Array) -> Array:
    """Hörmann's transformed rejection, with his constants, for a mean from 10 up."""
    width = 0.931 + 2.53 * xp.sqrt(mean)
    tail = 0.02483 * width - 0.059

    def propose(first: Array, second: Array) -> tuple[Array, Array]:
        u = uniform(first, mean.shape, mean.dtype) - 0.5
        margin = 0.5 - abs(u)
        count = xp.floor((2 * tail / margin + width) * u + mean + 0.43)
        hat = (1.1239 + 1.1328 / (width - 3.4)) / (tail / (margin * margin) + width)
        height = xp.log(hat) - exponential(second, mean.shape, mean.dtype)
        return count, (count >= 0) & (height <= _log_probability(count, mean))

    return _first_accepted(key, mean, propose)


def _log_probability(count: Array, mean: Array) -> Array:
    """For a large count the plain formula cancels, and Stirling's takes its place."""
    excess = count - mean
    stirling = excess - count * xp.log1p(excess / mean) - xp.log(2 * math.pi * count) / 2
    plain = count * xp.log(mean) - mean - gammaln(count + 1)
    return xp.where(count > 100, stirling - 1 / (12 * count), plain)
