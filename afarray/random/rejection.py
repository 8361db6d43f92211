"""The gamma and beta distributions, drawn in a loop until every element has been accepted."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import float_limits
from afarray.numpy.arguments import DTypeLike, ShapeLike, chosen_dtype
from afarray.random.arguments import float_dtype, sample_shape, working
from afarray.random.continuous import exponential, normal
from afarray.random.keys import fold_in, split
from afarray.runtime.bind import broadcast, convert
from afarray.runtime.eager import staged
from afarray.scipy.special import digamma, expit
from afarray.transforms.control import stop_gradient, while_loop
from afarray.transforms.custom import custom_jvp

State = tuple[Array, ...]


def first_accepted(key: Array, like: Array, propose: Callable[..., tuple[Array, Array]]) -> Array:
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
    return convert(xp.exp(loggamma(key, a, shape, working(dtype))), dtype)


@staged("key", "a")
def loggamma(
    key: ArrayLike, a: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw the logarithms of `gamma` numbers, which do not underflow when a is small."""
    dtype = float_dtype(dtype)
    a = broadcast(convert(a, working(dtype)), sample_shape(shape, a.shape))
    return convert(_following(a, _log_gamma(key, stop_gradient(a))), dtype)


@staged("key", "a", "b")
def beta(
    key: ArrayLike, a: ArrayLike, b: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw from the beta distribution. It is differentiable in a and b."""
    dtype, shape = float_dtype(dtype), sample_shape(shape, a.shape, b.shape)
    first, second = split(key)
    odds = loggamma(first, a, shape, working(dtype)) - loggamma(second, b, shape, working(dtype))
    return convert(expit(odds), dtype)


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
    drawn = xp.log(centre) + first_accepted(main, a, propose) - shrink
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
    x, epsilon = xp.exp(drawn), float_limits(a.dtype).eps

    def add_term(state: State) -> State:
        order, term, factor, total = state
        return order + 1, term * x / order, factor + 1 / order, total + term * factor

    def unfinished(state: State) -> Any:
        return xp.any(state[1] > epsilon * abs(state[3]))

    start = (a + 1, xp.where(large, 0, 1 / a), digamma(a + 1) - drawn, xp.zeros_like(a))
    excess = drawn - xp.log(a)
    limit = (1 - excess / 2 + excess * excess / 12 + 1 / (6 * a)) / a
    return xp.where(large, limit, while_loop(unfinished, add_term, start)[3])
