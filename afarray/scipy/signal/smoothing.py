"""Filters that fit a median or a polynomial to the samples."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import as_integers
from afarray.scipy import ndimage
from afarray.scipy.signal.arguments import inexact, time_last


def medfilt(volume: ArrayLike, kernel_size: Any = None) -> Array:
    """Return the median of each window, whose sides are odd, with zeros beyond the edges."""
    size = 3 if kernel_size is None else kernel_size
    if (np.asarray(size) % 2 != 1).any():
        raise ValueError(f"each element of kernel_size must be odd, not {size}")
    return ndimage.median_filter(xp.atleast_1d(volume), size, mode="constant")


def medfilt2d(input: ArrayLike, kernel_size: Any = 3) -> Array:
    """`medfilt` of a matrix."""
    if xp.ndim(input) != 2:
        raise ValueError(f"the input must be a matrix, not of shape {xp.shape(input)}")
    return medfilt(input, kernel_size)


def savgol_filter(
    x: ArrayLike,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: float = 1.0,
    axis: int = -1,
    mode: str = "interp",
    cval: ArrayLike = 0.0,
) -> Array:
    """Fit a polynomial to each window, and return it or its derivative at the window's centre.

    In mode "interp", the first and the last whole window give the results near the ends too.
    """
    from scipy.signal import savgol_coeffs

    if mode not in ("interp", "mirror", "constant", "nearest", "wrap"):
        raise ValueError(
            f"mode must be 'interp', 'mirror', 'constant', 'nearest' or 'wrap': {mode!r}"
        )
    (x,), fit = inexact(x), (window_length, polyorder, deriv, delta)
    if mode != "interp":
        return ndimage.convolve1d(x, savgol_coeffs(*fit), axis, mode=mode, cval=cval)
    x, half = time_last(x, axis), window_length // 2
    if window_length > x.shape[-1]:
        raise ValueError("in mode 'interp', window_length must not exceed the signal's length")
    inner = ndimage.convolve1d(x, savgol_coeffs(*fit))[..., half : x.shape[-1] - half]
    # The fit goes through its coefficients, so that no matrix has the window's length twice.
    places, polynomial = np.linspace(-1, 1, window_length), np.polynomial.polynomial
    fitting = xp.asarray(np.linalg.pinv(polynomial.polyvander(places, polyorder)).T, x.dtype)
    slopes = polynomial.polyder(np.eye(polyorder + 1), deriv, 2 / max(window_length - 1, 1) / delta)
    values = xp.asarray(polynomial.polyval(places, slopes), x.dtype)
    head = x[..., :window_length] @ fitting @ values[:, :half]
    tail = x[..., -window_length:] @ fitting @ values[:, window_length - half :]
    return xp.moveaxis(xp.concatenate([head, inner, tail], -1), -1, axis)


def _without_line(x: Array) -> Array:
    count = x.shape[-1]
    ramp = xp.arange(count, dtype=x.real.dtype) - (count - 1) / 2
    level = x - x.mean(-1, keepdims=True)
    return level - ramp * ((level * ramp).sum(-1, keepdims=True) * (12 / max(count**3 - count, 1)))


def detrend(
    data: ArrayLike, axis: int = -1, type: str = "linear", bp: Any = 0, overwrite_data: bool = False
) -> Array:
    """Subtract the mean ("constant"), or the line that best fits each piece between breaks `bp`."""
    (x,) = inexact(data)
    if type in ("constant", "c"):
        return x - x.mean(axis, keepdims=True)
    if type not in ("linear", "l"):
        raise ValueError(f"the trend's type must be 'linear' or 'constant', not {type!r}")
    x = time_last(x, axis)
    breaks = sorted({0, *as_integers(bp), x.shape[-1]})
    if breaks[0] < 0 or breaks[-1] > x.shape[-1]:
        raise ValueError(f"the breakpoints {bp} must be within the data")
    pieces = [_without_line(x[..., start:stop]) for start, stop in itertools.pairwise(breaks)]
    return xp.moveaxis(xp.concatenate(pieces or [x], -1), -1, axis)
