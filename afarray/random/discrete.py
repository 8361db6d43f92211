"""Random integers, truth values, choices and orders."""

from __future__ import annotations

import math
import operator

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT64, UINT32, UINT64, DType, float_limits
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_axis, as_shape
from afarray.numpy.promotion import promote_inexact
from afarray.random.arguments import integer_dtype, is_high_precision, sample_shape
from afarray.random.continuous import gumbel, uniform
from afarray.random.keys import bits, single_key, split
from afarray.runtime.bind import convert, move_axis, scalar
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand, host_value, is_constant


@staged("key", "minval", "maxval", keep_weak=True)
def randint(
    key: ArrayLike, shape: ShapeLike, minval: ArrayLike, maxval: ArrayLike, dtype: DTypeLike = None
) -> Array:
    """Draw integers evenly from `minval` up to `maxval`. An empty range gives `minval`."""
    dtype = integer_dtype(dtype)
    shape = sample_shape(shape, minval.shape, maxval.shape)
    (low, _), (high, beyond) = _clipped(minval, dtype), _clipped(maxval, dtype)
    start = convert(low, UINT64)
    span = xp.where(high > low, convert(high, UINT64) - start + beyond, 1)
    word = UINT64 if dtype.itemsize == 8 else UINT32
    upper, lower = (convert(bits(part, shape, word), UINT64) for part in split(key))
    # Twice as many random bits as the result has leave no bias that could be measured.
    offset = _reduced(upper, lower, span) if word == UINT64 else (upper << 32 | lower) % span
    return convert(start + offset, dtype)


def _clipped(bound: Array, dtype: DType) -> tuple[Array, ArrayLike]:
    """Return a bound brought into a dtype's range, and whether it lay above that."""
    limits = np.iinfo(dtype)
    if is_constant(bound) and not bound.ndim:  # it may be too large for any dtype
        number = int(host_value(bound))
        return scalar(min(max(number, limits.min), limits.max), dtype), number > limits.max
    bound = convert(bound, bound.dtype if bound.dtype.kind in "iu" else INT64)
    return convert(xp.clip(bound, limits.min, limits.max), dtype), bound > limits.max


def _reduced(upper: Array, lower: Array, span: Array) -> Array:
    """Map a 128-bit number evenly to the range below `span`, where zero stands for 2**64."""
    weight = (2**32 % span) ** 2 % span
    remainder = (upper % span * weight + lower % span) % span
    # That overflows for a long span, so there the number is read as a fraction and scaled.
    middle = upper * span
    scaled = _high_product(upper, span) + (middle + _high_product(lower, span) < middle)
    return xp.where(span == 0, lower, xp.where(span <= 2**32, remainder, scaled))


def _high_product(a: Array, b: Array) -> Array:
    mask = 2**32 - 1
    cross = (a >> 32) * (b & mask) + ((a & mask) * (b & mask) >> 32)
    return (a >> 32) * (b >> 32) + (cross >> 32) + ((a & mask) * (b >> 32) + (cross & mask) >> 32)


@staged("key", "p")
def bernoulli(
    key: ArrayLike, p: ArrayLike = 0.5, shape: ShapeLike = None, mode: str = "low"
) -> Array:
    """Draw True with probability p. Mode "high" resolves a p below its dtype's epsilon."""
    p = as_operand(p)
    if p._type.kind != "f":
        raise TypeError(f"a probability must be a real floating-point number, not {p.dtype}")
    shape = sample_shape(shape, p.shape)
    if not is_high_precision(mode):
        return uniform(key, shape, p.dtype) < p
    coarse, fine = uniform(key, (2, *shape), p.dtype)
    return fine * float_limits(p.dtype).eps < p - coarse


@staged("key", "logits")
def categorical(
    key: ArrayLike,
    logits: ArrayLike,
    axis: int = -1,
    shape: ShapeLike = None,
    replace: bool = True,
    mode: str | None = None,
) -> Array:
    """Draw positions along an axis, with the probabilities `softmax(logits, axis)`."""
    (logits,) = promote_inexact(logits)
    axis = as_axis(axis, logits.ndim)
    count, batch = logits.shape[axis], logits.shape[:axis] + logits.shape[axis + 1 :]
    shape = sample_shape(shape, batch)
    added = len(shape) - len(batch)
    scores = (*shape[added : added + axis], count, *shape[added + axis :])
    if replace:
        noise = gumbel(key, shape[:added] + scores, logits.dtype, mode)
        return xp.argmax(logits + noise, added + axis)
    draws = math.prod(shape[:added])
    _check_enough(draws, count)
    order = xp.argsort(-(logits + gumbel(key, scores, logits.dtype, mode)), axis, stable=True)
    return move_axis(order, axis, 0)[:draws].reshape(shape)


def permutation(key: ArrayLike, x: ArrayLike, axis: int = 0, independent: bool = False) -> Array:
    """Shuffle an array along an axis, or `arange(x)` for an integer x.

    With `independent`, each line along the axis gets an order of its own.
    """
    return _permutation(key, _population(x), axis, independent)


@staged("key", "x")
def _permutation(key: ArrayLike, x: ArrayLike, axis: int, independent: bool) -> Array:
    axis = as_axis(axis, x.ndim)
    if independent or x.ndim == 1:
        return _shuffled(key, x, axis)
    return xp.take(x, _shuffled(key, xp.arange(x.shape[axis]), 0), axis, mode="clip")


def _shuffled(key: Array, x: Array, axis: int) -> Array:
    """Sort by random words, often enough that a tie in every round is very unlikely."""
    key = single_key(key)
    for _ in range(math.ceil(3 * math.log(max(x.size, 1), 2**32 - 1))):
        key, part = split(key)
        order = xp.argsort(bits(part, x.shape, UINT32), axis, stable=True)
        x = xp.take_along_axis(x, order, axis, mode="clip")
    return x


def choice(
    key: ArrayLike,
    a: ArrayLike,
    shape: ShapeLike = (),
    replace: bool = True,
    p: ArrayLike = None,
    axis: int = 0,
    mode: str | None = None,
) -> Array:
    """Draw slices of an array along an axis, or integers below an integer a.

    `p` gives each a weight. `mode` is that of the Gumbel numbers behind weighted draws without
    replacement.
    """
    population = as_operand(a)
    if population.ndim:
        count = population.shape[as_axis(axis, population.ndim)]
        return xp.take(
            population, choice(key, count, shape, replace, p, 0, mode), axis, mode="clip"
        )
    as_axis(axis, 1)
    is_high_precision(mode)
    return _positions(
        key, p, count=operator.index(a), shape=as_shape(shape), replace=replace, mode=mode
    )


@staged("key", "p")
def _positions(
    key: ArrayLike,
    p: ArrayLike = None,
    *,
    count: int,
    shape: Shape,
    replace: bool,
    mode: str | None,
) -> Array:
    draws = math.prod(shape)
    if p is not None and p.shape != (count,):
        raise ValueError(f"p must hold one weight for each of {count} items, not {p.shape}")
    if draws and count <= 0:
        raise ValueError("there must be at least one item to choose from")
    if not draws or (replace and p is None):
        return randint(key, shape, 0, count)
    if p is None:
        _check_enough(draws, count)
        return _shuffled(key, xp.arange(count), 0)[:draws].reshape(shape)
    (p,) = promote_inexact(p)
    if not replace:
        return categorical(key, xp.log(p), shape=shape, replace=False, mode=mode)
    totals = xp.cumsum(p)
    return convert(xp.searchsorted(totals, totals[-1] * (1 - uniform(key, shape, p.dtype))), INT64)


def _population(x: ArrayLike) -> Array:
    items = as_operand(x)
    return items if items.ndim else xp.arange(as_shape(x)[0])


def _check_enough(draws: int, count: int) -> None:
    if draws > count:
        raise ValueError(f"cannot draw {draws} of {count} items without replacement")
