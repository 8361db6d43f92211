"""The Poisson, binomial and multinomial distributions."""

from __future__ import annotations

import math
from collections.abc import Callable

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import DTypeLike, ShapeLike, chosen_dtype
from afarray.random.arguments import float_dtype, integer_dtype, sample_shape, saturated
from afarray.random.continuous import exponential, uniform
from afarray.random.keys import split
from afarray.random.rejection import State, first_accepted
from afarray.runtime.bind import broadcast, convert
from afarray.runtime.eager import staged
from afarray.scipy.special import gammaln
from afarray.transforms.control import stop_gradient, while_loop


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
    few = _by_inversion(first, xp.where(small, xp.exp(-mean), 1), lambda count: mean / (count + 1))
    many = _poisson_by_rejection(second, xp.where(large, mean, 1e4))
    count = xp.where(small, few, xp.where(large, many, xp.where(mean > 0, mean, -1)))
    return saturated(count, dtype)


def _by_inversion(key: Array, first: Array, ratio: Callable[[Array], Array]) -> Array:
    """Add up probabilities, from the `first`, that of zero. `ratio` leads from each to the next."""
    target = uniform(key, first.shape, first.dtype)

    def short(state: State) -> Array:
        _, term, total = state
        return (total <= target) & (total + term > total)  # rounding may keep the total below 1

    def advance(state: State) -> State:
        count, term, total = state
        going = short(state)
        term = xp.where(going, term * ratio(count), 0)
        return count + going, term, total + term

    start = (xp.zeros_like(first), first, first)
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

    return first_accepted(key, mean, propose)


def _log_probability(count: Array, mean: Array) -> Array:
    """For a large count the plain formula cancels, and Stirling's takes its place."""
    excess = count - mean
    stirling = excess - count * xp.log1p(excess / mean) - xp.log(2 * math.pi * count) / 2
    plain = count * xp.log(mean) - mean - gammaln(count + 1)
    return xp.where(count > 100, stirling - 1 / (12 * count), plain)


@staged("key", "n", "p")
def binomial(
    key: ArrayLike, n: ArrayLike, p: ArrayLike, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw the number of successes in n trials, as a float. Impossible parameters give NaN."""
    dtype, shape = float_dtype(dtype), sample_shape(shape, n.shape, p.shape)
    n, p = (broadcast(convert(stop_gradient(x), chosen_dtype(float)), shape) for x in (n, p))
    n, rare = xp.floor(n), xp.minimum(p, 1 - p)
    valid, (first, second) = (n >= 0) & (rare >= 0), split(key)
    small, large = valid & (n * rare < 10), valid & (n * rare >= 10) & (n * rare < 2.0**65)
    none = xp.where(small, xp.exp(n * xp.log1p(-rare)), 1)
    few = _by_inversion(first, none, lambda count: (n - count) * rare / (1 - rare) / (count + 1))
    many = _binomial_by_rejection(second, xp.where(large, n, 1e4), xp.where(large, rare, 0.5))
    count = xp.where(large, many, few)
    count = xp.where(small | large, xp.where(p > 0.5, n - count, count), n * p)
    return convert(xp.where(valid, count, math.nan), dtype)


def _binomial_by_rejection(key: Array, n: Array, p: Array) -> Array:
    """Hörmann's transformed rejection again, for p up to a half and a mean from 10 up."""
    mean, deviation = n * p, xp.sqrt(n * p * (1 - p))
    width = 1.15 + 2.53 * deviation
    tail = 0.0248 * width + 0.01 * p - 0.0873

    def log_weight(count: Array) -> Array:
        """Successes and failures are two Poisson counts, given their sum."""
        return _log_probability(count, mean) + _log_probability(n - count, n - mean)

    def propose(first: Array, second: Array) -> tuple[Array, Array]:
        u = uniform(first, n.shape, n.dtype) - 0.5
        margin = 0.5 - abs(u)
        count = xp.floor((2 * tail / margin + width) * u + mean + 0.5)
        hat = (2.83 + 5.1 / width) * deviation / (tail / (margin * margin) + width)
        height = xp.log(hat) - exponential(second, n.shape, n.dtype)
        return count, (count >= 0) & (count <= n) & (height <= log_weight(count) - peak)

    peak = log_weight(xp.floor(mean + p))
    return first_accepted(key, n, propose)


@staged("key", "n", "p")
def multinomial(
    key: ArrayLike, n: ArrayLike, p: ArrayLike, *, shape: ShapeLike = None, dtype: DTypeLike = None
) -> Array:
    """Draw how often each outcome, along the last axis of p, occurs in n trials, as floats."""
    if not p.ndim:
        raise ValueError("p needs an axis, with an element for each outcome")
    dtype, shape = float_dtype(dtype), sample_shape(shape, (*n.shape, 1), p.shape)
    p, depth = broadcast(convert(p, chosen_dtype(float)), shape), (shape[-1] - 1).bit_length()
    p = xp.pad(p, [(0, 0)] * (p.ndim - 1) + [(0, 2**depth - shape[-1])])
    counts = broadcast(convert(n[..., None], p.dtype), (*shape[:-1], 1))
    # Each round divides every group's count between its halves, so the rounds are few.
    for level, part in enumerate(split(key, depth)):
        halves = p.reshape(*shape[:-1], 2**level, 2, 2 ** (depth - level - 1)).sum(-1)
        total = halves.sum(-1)
        left = binomial(part, counts, xp.where(total == 0, 0, halves[..., 0] / total))
        counts = xp.stack([left, counts - left], -1).reshape(*shape[:-1], 2 ** (level + 1))
    return convert(counts[..., : shape[-1]], dtype)
