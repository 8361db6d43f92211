"""Gaussian smoothing and derivatives, which correlate with a vector along each axis."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, as_axis
from afarray.runtime.bind import convert
from afarray.scipy.ndimage.arguments import (
    Integers,
    Modes,
    Reals,
    per_axis,
    result_dtype,
    truncated,
    working_dtype,
)
from afarray.scipy.ndimage.linear import correlate1d


def _in_turn(
    input: ArrayLike, passes: Iterable[tuple[Any, int, str]], output: DTypeLike, cval: ArrayLike
) -> Array:
    """Correlate with each vector, along its axis and in its mode."""
    x = xp.asarray(input)
    dtype = result_dtype(output, x.dtype)
    for weights, axis, mode in passes:
        x = correlate1d(x, weights, axis, dtype, mode, cval)
    return truncated(x, dtype)


@functools.lru_cache(typed=True)
def _gaussian(sigma: float, order: int, truncate: float, radius: int | None) -> np.ndarray:
    radius = int(truncate * sigma + 0.5) if radius is None else radius
    if not isinstance(radius, numbers.Integral) or radius < 0 or order < 0:
        raise ValueError(f"radius and order must be non-negative integers, not {radius}, {order}")
    places = np.arange(-int(radius), radius + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * places**2)
    hermite = np.polynomial.hermite_e.hermeval(places / sigma, [0] * order + [1])
    return bell / bell.sum() * hermite / sigma**order


def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: DTypeLike = None,
    mode: str = "reflect",
    cval: ArrayLike = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Array:
    """`gaussian_filter` along one axis."""
    weights = _gaussian(float(sigma), order, truncate, radius)
    return correlate1d(input, weights, axis, output, mode, cval)


def gaussian_filter(
    input: ArrayLike,
    sigma: Reals,
    order: Integers = 0,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    truncate: float = 4.0,
    *,
    radius: Integers | None = None,
    axes: Axes = None,
) -> Array:
    """Convolve with a Gaussian, or with its derivative of some `order` along each axis.

    It is cut off at `radius` elements, or else at `truncate` standard deviations.
    """
    chosen = as_axes(axes, xp.ndim(input))
    options = (per_axis(option, len(chosen)) for option in (sigma, order, radius, mode))
    passes = [
        (_gaussian(float(width), derivative, truncate, reach), axis, name)
        for axis, width, derivative, reach, name in zip(chosen, *options, strict=True)
        if width > 1e-15
    ]
    return _in_turn(input, passes, output, cval)


def _edges(
    input: ArrayLike, axis: int, output: DTypeLike, mode: Modes, cval: ArrayLike, middle: int
) -> Array:
    modes = per_axis(mode, xp.ndim(input))
    axis = as_axis(axis, len(modes))
    across = [([1, middle, 1], other, name) for other, name in enumerate(modes) if other != axis]
    return _in_turn(input, [([-1, 0, 1], axis, modes[axis]), *across], output, cval)


def sobel(
    input: ArrayLike,
    axis: int = -1,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
) -> Array:
    """Return central differences along an axis, smoothed by 1, 2, 1 along the others."""
    return _edges(input, axis, output, mode, cval, 2)


def prewitt(
    input: ArrayLike,
    axis: int = -1,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
) -> Array:
    """Return central differences along an axis, smoothed by 1, 1, 1 along the others."""
    return _edges(input, axis, output, mode, cval, 1)


def _sum_over_axes(
    input: ArrayLike, term: Callable[..., Array], output: DTypeLike, mode: Modes, axes: Axes
) -> Array:
    """Add up `term(input, axis, mode)`."""
    x = xp.asarray(input)
    chosen = as_axes(axes, x.ndim)
    terms = [term(x, *pair) for pair in zip(chosen, per_axis(mode, len(chosen)), strict=True)]
    return functools.reduce(xp.add, terms) if terms else _in_turn(x, (), output, 0)


def laplace(
    input: ArrayLike,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the sum of the second differences along each axis."""

    def term(x: Array, axis: int, mode: str) -> Array:
        return correlate1d(x, [1, -2, 1], axis, output, mode, cval)

    return _sum_over_axes(input, term, output, mode, axes)


def gaussian_laplace(
    input: ArrayLike,
    sigma: Reals,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """Return the sum of the Gaussian second derivatives. Keywords go to `gaussian_filter`."""

    def term(x: Array, axis: int, mode: str) -> Array:
        order = [2 * (other == axis) for other in as_axes(axes, x.ndim)]
        return gaussian_filter(x, sigma, order, output, mode, cval, axes=axes, **kwargs)

    return _sum_over_axes(input, term, output, mode, axes)


def gaussian_gradient_magnitude(
    input: ArrayLike,
    sigma: Reals,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """Return the norm of the Gaussian first derivatives. Keywords go to `gaussian_filter`."""

    def term(x: Array, axis: int, mode: str) -> Array:
        order = [int(other == axis) for other in range(x.ndim)]
        return xp.square(gaussian_filter(x, sigma, order, output, mode, cval, **kwargs))

    squares = _sum_over_axes(input, term, output, mode, axes)
    return truncated(xp.sqrt(convert(squares, working_dtype(squares.dtype))), squares.dtype)
