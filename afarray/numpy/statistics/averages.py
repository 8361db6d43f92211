"""Weighted averages, covariances and correlations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT64, real_dtype
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, chosen_dtype, narrow
from afarray.numpy.creation.diagonals import diagonal
from afarray.numpy.elementwise.arithmetic import clip, maximum, sqrt
from afarray.numpy.known import known_anywhere
from afarray.numpy.manipulation.shapes import concatenate
from afarray.numpy.promotion import common_dtype, widen_half
from afarray.ops import elementwise
from afarray.runtime.bind import apply, broadcast, convert, filled, reshape, transpose
from afarray.runtime.eager import staged

__all__ = ["average", "corrcoef", "cov"]


def aligned_weights(weights: Array, a: Array, axis: Axes) -> Array:
    """Give the shape of `a` to weights, which have it already or have that of the reduced axes."""
    if weights.shape == a.shape:
        return weights
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = as_axes(axis, a.ndim)
    if weights.shape != tuple(a.shape[number] for number in axes):
        raise ValueError(
            f"weights of shape {weights.shape} do not fit axes {axes} of the shape {a.shape}"
        )
    weights = transpose(weights, sorted(range(len(axes)), key=axes.__getitem__))
    spread = tuple(extent if number in axes else 1 for number, extent in enumerate(a.shape))
    return broadcast(reshape(weights, spread), a.shape)


def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike = None,
    returned: bool = False,
    keepdims: bool = False,
) -> Any:
    """Return the weighted mean; with `returned`, the sum of the weights too."""
    mean, total = _average(a, weights, axis, keepdims)
    if weights is not None and known_anywhere(lambda total: total == 0, total):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return (mean, total) if returned else mean


@staged("a", "weights")
def _average(
    a: Array, weights: Array | None = None, axis: Axes = None, keepdims: bool = False
) -> tuple[Array, Array]:
    if weights is None:
        count = math.prod(a.shape[number] for number in as_axes(axis, a.ndim))
        mean = a.mean(axis, keepdims=keepdims)
        return mean, filled(count, mean.shape, mean.dtype)
    weights = aligned_weights(weights, a, axis)
    dtype = common_dtype(a, weights)
    if a.dtype.kind in "biu":
        dtype = narrow(np.promote_types(dtype, FLOAT64))
    a, weights = (widen_half(convert(x, dtype)) for x in (a, weights))
    total = weights.sum(axis, keepdims=keepdims)
    mean = (a * weights).sum(axis, keepdims=keepdims) / total
    return convert(mean, dtype), convert(total, dtype)


def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    dtype: DTypeLike = None,
) -> Array:
    """Return the covariance matrix of the variables in the rows of `m` and of `y`.

    `fweights` counts how often each observation was made, and `aweights` says how much it matters.
    """
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    if fweights is not None and known_anywhere(lambda counts: counts % 1 != 0, fweights):
        raise TypeError("fweights must be integer")
    for name, weights in (("fweights", fweights), ("aweights", aweights)):
        if weights is not None and known_anywhere(lambda weights: weights < 0, weights):
            raise ValueError(f"{name} cannot be negative")
    ddof = int(not bias if ddof is None else ddof)
    return _covariance(m, y, fweights, aweights, rowvar=rowvar, ddof=ddof, dtype=dtype)


def _variables(m: Array, y: Array | None, rowvar: bool, dtype: DTypeLike) -> Array:
    """Return a matrix with a row for each variable."""
    given = [m] if y is None else [m, y]
    if any(x.ndim > 2 for x in given):
        raise ValueError("the observations have more than 2 dimensions")
    target = chosen_dtype(dtype, narrow(np.promote_types(common_dtype(*given), FLOAT64)))
    rows = [convert(reshape(x, (1,) * (2 - x.ndim) + x.shape), target) for x in given]
    if not rowvar:
        is_row = (m.ndim == 1, len(rows[-1]) == 1)
        rows = [x if stays else x.T for x, stays in zip(rows, is_row, strict=False)]
    return concatenate(rows)


@staged("m", "y", "fweights", "aweights")
def _covariance(
    m: Array,
    y: Array | None = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
    *,
    rowvar: bool,
    ddof: int,
    dtype: DTypeLike,
) -> Array:
    variables = _variables(m, y, rowvar, dtype)
    if variables._type.kind not in "fc":
        raise TypeError(f"a covariance cannot have the dtype {variables.dtype}")
    x = widen_half(variables)
    count = x.shape[1]

    def per_observation(weights: Array | None) -> Array:
        if weights is None:
            return filled(1, (count,), real_dtype(x.dtype))
        if weights.shape != (count,):
            raise RuntimeError(f"{count} observations cannot have weights of shape {weights.shape}")
        return convert(weights, real_dtype(x.dtype))

    importance = per_observation(aweights)
    weights = per_observation(fweights) * importance
    total = weights.sum()
    lost = ddof if aweights is None else ddof * (weights * importance).sum() / total
    offsets = x - (x * weights).sum(1, keepdims=True) / total
    weighted = offsets if fweights is None and aweights is None else offsets * weights
    products = offsets @ weighted.T.conj()
    return convert(products * (1 / maximum(total - lost, 0)), variables.dtype).squeeze()


@staged("x", "y")
def corrcoef(
    x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, dtype: DTypeLike = None
) -> Array:
    """Return Pearson's correlation of each pair of the variables in the rows of `x` and of `y`."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    deviations = sqrt(diagonal(covariance).real)
    result = covariance / deviations[:, None] / deviations
    if result.dtype.kind == "c":
        return apply(elementwise.make_complex, clip(result.real, -1, 1), clip(result.imag, -1, 1))
    return clip(result, -1, 1)
