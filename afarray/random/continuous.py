"""Continuous distributions that are a formula of uniform numbers."""

from __future__ import annotations

import math

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, DType, float_limits, real_dtype
from afarray.numpy.arguments import DTypeLike, ShapeLike, chosen_dtype
from afarray.numpy.promotion import broadcast_all
from afarray.ops import elementwise as ops
from afarray.random.arguments import float_dtype, is_high_precision, sample_shape
from afarray.random.keys import bits, split
from afarray.runtime.bind import apply, convert
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand
from afarray.scipy.special import erfinv, ndtr, ndtri
from afarray.transforms.control import stop_gradient


def _fractions(key: Array, shape: ShapeLike, dtype: DType) -> Array:
    """Fill the fraction of a float from 1 up to 2 with random bits, and take the 1 away."""
    limits, unsigned = float_limits(dtype), np.dtype(f"u{dtype.itemsize}")
    drawn = np.dtype("u1") if limits.nmant < 8 else unsigned  # as JAX draws a bfloat16
    fraction = convert(bits(key, shape, drawn) >> (8 * drawn.itemsize - limits.nmant), unsigned)
    return apply(ops.bitcast, fraction | dtype.type(1).view(unsigned), dtype=dtype) - 1


@staged("key", "minval", "maxval")
def uniform(
    key: ArrayLike,
    shape: ShapeLike = (),
    dtype: DTypeLike = None,
    minval: ArrayLike = 0.0,
    maxval: ArrayLike = 1.0,
) -> Array:
    """Draw floats evenly from `minval` up to `maxval`."""
    dtype = float_dtype(dtype)
    if not isinstance(minval, Array) and not isinstance(maxval, Array):  # neither was passed
        return _fractions(key, shape, dtype)
    low, high = (convert(as_operand(bound), dtype) for bound in (minval, maxval))
    unit = _fractions(key, sample_shape(shape, low.shape, high.shape), dtype)
    # Either way no compiler has a choice of roundings, and they are those that JAX makes.
    if dtype.itemsize == 2:
        return xp.maximum(low, unit * (high - low) + low)
    return xp.maximum(low, apply(ops.fma, *broadcast_all([unit, high - low, low])))


@staged("key")
def normal(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw from the normal distribution with mean 0 and variance 1, real or complex."""
    dtype = chosen_dtype(dtype)
    if dtype.kind == "c":
        parts = (normal(part, shape, real_dtype(dtype)) / math.sqrt(2) for part in split(key))
        return apply(ops.make_complex, *parts)
    above_minus_one = float_limits(float_dtype(dtype)).epsneg - 1
    return math.sqrt(2) * erfinv(2 * _fractions(key, shape, dtype) + above_minus_one)


@staged("key", "lower", "upper")
def truncated_normal(
    key: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
) -> Array:
    """Draw from the part of the standard normal distribution between two bounds."""
    dtype = float_dtype(dtype)
    lower, upper = convert(lower, dtype), convert(upper, dtype)
    unit = _fractions(key, sample_shape(shape, lower.shape, upper.shape), dtype)
    unit += float_limits(dtype).epsneg
    # Probabilities keep their digits only in the left tail, so a range on the right is mirrored.
    side = convert(xp.where(lower > 0, -1, 1), dtype)
    drawn = side * ndtri((1 - unit) * ndtr(side * lower) + unit * ndtr(side * upper))
    lower, upper = stop_gradient((lower, upper))
    return xp.clip(drawn, xp.nextafter(lower, math.inf), xp.nextafter(upper, -math.inf))


@staged("key")
def exponential(key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None) -> Array:
    """Draw from the exponential distribution with mean 1."""
    return -xp.log1p(-uniform(key, shape, dtype))


@staged("key")
def gumbel(
    key: ArrayLike, shape: ShapeLike = (), dtype: DTypeLike = None, mode: str | None = None
) -> Array:
    """Draw from the standard Gumbel distribution. Mode "high" reaches twice as far right."""
    limits = float_limits(float_dtype(dtype))
    if not is_high_precision(mode):
        return -xp.log(-xp.log(xp.maximum(uniform(key, shape, dtype), limits.tiny)))
    coarse, fine = uniform(key, (2, *sample_shape(shape)), dtype)
    unit = xp.where(coarse < 0.5, coarse + limits.eps * fine + limits.tiny, coarse)
    return -xp.log(-xp.log1p(-unit))


@staged("key", "mean", "cov")
def multivariate_normal(
    key: ArrayLike,
    mean: ArrayLike,
    cov: ArrayLike,
    shape: ShapeLike = None,
    dtype: DTypeLike = None,
    method: str = "cholesky",
) -> Array:
    """Draw normal vectors, along a last axis, with a mean and a covariance matrix.

    The methods "eigh" and "svd" also take a singular covariance, for which "cholesky" gives NaN.
    """
    dtype = float_dtype(dtype)
    if not mean.ndim or cov.shape[-2:] != mean.shape[-1:] * 2:
        raise ValueError(
            f"mean and cov need shapes (..., n) and (..., n, n), not {mean.shape} and {cov.shape}"
        )
    shape = sample_shape(shape, mean.shape[:-1], cov.shape[:-2])
    factor = _square_root(convert(cov, np.promote_types(dtype, FLOAT32)), method)
    noise = normal(key, (*shape, mean.shape[-1]), dtype)
    mixed = noise @ factor.T if factor.ndim == 2 else (factor @ noise[..., None])[..., 0]
    return convert(convert(mean, factor.dtype) + mixed, dtype)


def _square_root(cov: Array, method: str) -> Array:
    if method == "cholesky":
        return xp.linalg.cholesky(cov)
    if method == "eigh":
        values, vectors = xp.linalg.eigh(cov)
    elif method == "svd":
        vectors, values, _ = xp.linalg.svd(cov)
    else:
        raise ValueError(f"method must be 'cholesky', 'eigh' or 'svd', not {method!r}")
    return (
        vectors * xp.sqrt(xp.maximum(values, 0))[..., None, :]
    )  # rounding can make a zero negative
