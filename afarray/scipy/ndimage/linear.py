"""Filters that are weighted sums of a window."""

from __future__ import annotations

from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType
from afarray.core.pytree import flatten
from afarray.core.trace import is_traced
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, as_axis
from afarray.runtime.bind import convert
from afarray.scipy.compiling import compiled
from afarray.scipy.ndimage.arguments import (
    Integers,
    Modes,
    Window,
    per_axis,
    result_dtype,
    truncated,
    unfused,
    window_of,
    window_over,
    working_dtype,
)
from afarray.scipy.stencils import fold, sliding, view

_NEGLIGIBLE = np.finfo(float).eps  # a weight that SciPy leaves out, and with it any NaN it meets


def _extended(x: Array, cval: Array, window: Window, dtype: DType) -> Array:
    """Pad before widening, unless the constant might not fit."""
    if "constant" in window.paddings:
        x = convert(x, dtype)
    return convert(window.extend(x, cval), dtype)


@compiled
def _weighted_sums(
    x: Array, weights: Array, cval: Array, *, window: Window, used: Any, parity: int, dtype: DType
) -> Array:
    """With a `parity` of 1 or -1, each weight before the middle serves its mirror image too.

    The terms are added in SciPy's order, since on a flat image that decides an integer result.
    """
    padded = _extended(x, cval, window, weights.dtype)
    corners = np.argwhere(used.reshape(window.shape))
    rounded = unfused if dtype.kind in "biu" else xp.asarray

    def add(total: Array, weight: Array, corner: Any, opposite: Any = None) -> Array:
        term = view(padded, corner, x.shape)
        if opposite is not None:
            term = (xp.add if parity > 0 else xp.subtract)(term, view(padded, opposite, x.shape))
        return total + rounded(term * weight)

    total, half = xp.zeros(x.shape, weights.dtype), len(corners) // 2
    if not parity:
        return truncated(fold(add, total, weights, corners), dtype)
    total = add(total, weights[half], corners[half])
    return truncated(fold(add, total, weights[:half], corners[:half], corners[:half:-1]), dtype)


def _correlate(
    input: ArrayLike,
    weights: Any,
    output: DTypeLike,
    mode: str,
    cval: ArrayLike,
    origin: Integers,
    axes: Axes,
    flip: bool = False,
    line: bool = False,
) -> Array:
    x, known = xp.asarray(input), not any(map(is_traced, flatten(weights)[0]))
    weights = np.asarray(weights) if known else xp.asarray(weights)
    window, is_complex = window_of(weights, x.ndim, axes, origin, mode), weights.dtype.kind == "c"
    dtype = result_dtype(output, x.dtype, is_complex)
    if xp.iscomplexobj(cval) and x.dtype.kind != "c":
        raise ValueError("cval cannot be complex when the input is real")
    weights = weights.ravel()[::-1] if flip else weights.ravel()
    weights = weights.conj() if is_complex and not flip else weights
    used, parity = np.ones(weights.size, bool), 0
    if known and not line:
        used = ~(abs(weights) <= _NEGLIGIBLE)
        weights = weights[used]
    elif known and weights.size % 2:
        same = (bool(abs(weights - s * weights[::-1]).max() <= _NEGLIGIBLE) for s in (1.0, -1.0))
        parity = 1 if next(same) else -next(same)
    weights = xp.asarray(weights, working_dtype(x.dtype, dtype))
    window = window.flipped() if flip else window
    return _weighted_sums(x, weights, cval, window=window, used=used, parity=parity, dtype=dtype)


def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the sum of each window times the conjugate of `weights`."""
    return _correlate(input, weights, output, mode, cval, origin, axes)


def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the sum of each window times `weights` reversed along every axis."""
    return _correlate(input, weights, output, mode, cval, origin, axes, flip=True)


def correlate1d(
    input: ArrayLike,
    weights: Any,
    axis: int = -1,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    origin: int = 0,
) -> Array:
    """`correlate` with a vector, along one axis."""
    return _correlate(input, weights, output, mode, cval, origin, axis, line=True)


def convolve1d(
    input: ArrayLike,
    weights: Any,
    axis: int = -1,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    origin: int = 0,
) -> Array:
    """`convolve` with a vector, along one axis."""
    return _correlate(input, weights, output, mode, cval, origin, axis, flip=True, line=True)


@compiled
def _means(x: Array, cval: Array, *, window: Window, axis: int, dtype: DType) -> Array:
    padded, size = _extended(x, cval, window, working_dtype(x.dtype, dtype)), window.shape[axis]
    return truncated(sliding(xp.add, padded, size, axis) / size, dtype)


def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    origin: int = 0,
) -> Array:
    """Return the mean of each window along one axis."""
    x = xp.asarray(input)
    window, dtype = window_over(x.ndim, axis, size, origin, mode), result_dtype(output, x.dtype)
    return _means(x, cval, window=window, axis=as_axis(axis, x.ndim), dtype=dtype)


def uniform_filter(
    input: ArrayLike,
    size: Integers = 3,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the mean of each window."""
    x = xp.asarray(input)
    chosen, dtype = as_axes(axes, x.ndim), result_dtype(output, x.dtype)
    options = (per_axis(option, len(chosen)) for option in (size, mode, origin))
    for axis, extent, name, shift in zip(chosen, *options, strict=True):
        if extent > 1:
            x = uniform_filter1d(x, extent, axis, dtype, name, cval, shift)
    return truncated(x, dtype)
