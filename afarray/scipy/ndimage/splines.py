"""B-splines through the elements of an array: their coefficients, and their values anywhere."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32, INT64, DType, real_dtype
from afarray.numpy.arguments import DTypeLike
from afarray.ops import indexing
from afarray.runtime.bind import apply, convert
from afarray.scipy.ndimage.arguments import padding, result_dtype, truncated, working_dtype
from afarray.scipy.ndimage.linear import correlate1d
from afarray.scipy.stencils import view

# Modes in which SciPy continues the coefficients otherwise than a filter continues its input.
_MIRRORED = {"constant": "mirror", "wrap": "mirror"}
_PREFILTERED = {**_MIRRORED, "grid-constant": "mirror", "nearest": "reflect"}
_SETTLING = 12  # elements that SciPy adds before filtering, where neither continuation is right


def check_spline(order: int, mode: str, lowest: int = 0) -> None:
    padding(mode)
    if order not in range(lowest, 6):
        raise RuntimeError(f"the order of a spline must be from {lowest} to 5, not {order}")


def _basis(fraction: Any, order: int) -> list[Any]:
    """Return the weights of `order + 1` neighbouring coefficients, by de Boor's recurrence."""
    weights = [1]
    for degree in range(1, order + 1):
        shares = [weight * (1 / degree) for weight in weights]
        falling = [share * (n + 1 - fraction) for n, share in enumerate(shares)]
        rising = [share * (fraction + (degree - 1 - n)) for n, share in enumerate(shares)]
        inner = [a + b for a, b in zip(rising, falling[1:], strict=False)]
        weights = [falling[0], *inner, rising[-1]]
    return weights


@functools.cache
def _prefilter(order: int, dtype: DType) -> np.ndarray:
    """Return the inverse of a sampled B-spline, as far as its weights matter in this dtype.

    It decays so quickly that a window does the work of the usual recursion, and in parallel.
    """
    samples = np.trim_zeros(_basis(0.5 * (1 - order % 2), order))
    poles = [pole for pole in np.roots(samples).real if abs(pole) < 1]
    radius = math.ceil(math.log(np.finfo(dtype).eps / 4, max(map(abs, poles))))
    powers = abs(np.arange(-2 * radius, 2 * radius + 1))
    weights = functools.reduce(np.convolve, [pole**powers for pole in poles])
    half = weights[len(weights) // 2 :][: radius + 1]
    return np.concatenate([half[:0:-1], half]) / (2 * half.sum() - half[0])


def spline_filter1d(
    input: ArrayLike,
    order: int = 3,
    axis: int = -1,
    output: DTypeLike = float,
    mode: str = "mirror",
) -> Array:
    """`spline_filter` along one axis."""
    check_spline(order, mode)
    x = xp.asarray(input)
    dtype = result_dtype(output, x.dtype)
    if order < 2:
        return truncated(x, dtype)
    weights = _prefilter(order, working_dtype(x.dtype, dtype))
    return correlate1d(x, weights, axis, dtype, _PREFILTERED.get(mode, mode))


def spline_filter(
    input: ArrayLike, order: int = 3, output: DTypeLike = float, mode: str = "mirror"
) -> Array:
    """Return the coefficients of the spline that passes through every element."""
    check_spline(order, mode, lowest=2)
    x = xp.asarray(input)
    for axis in range(x.ndim):
        x = spline_filter1d(x, order, axis, output, mode)
    return truncated(x, result_dtype(output, x.dtype))


def _folded(place: Array, extent: int, mode: str, reach: int) -> Array:
    """Move a coordinate to where the spline has the same value, at most `reach` outside."""
    last = extent - 1
    if mode in ("constant", "nearest", "grid-constant"):
        return xp.clip(place, -reach, last + reach)
    if not last:
        return xp.zeros_like(place)
    period = {"mirror": 2 * last, "wrap": last, "grid-wrap": extent}.get(mode, 2 * extent)
    if mode == "wrap":  # whose two ends are one place, with two values
        turns = xp.where(place < 0, xp.ceil(place / period) - 1, xp.floor(place / period))
        return xp.where(place == last, place, place - period * turns)
    if mode == "grid-wrap":
        return place - period * xp.floor(place / period)
    mirror, is_negative = 0 if mode == "mirror" else -1, place < 0
    place = xp.where(is_negative, mirror - place, place)
    place -= period * xp.trunc(place / period)
    # Just past the end either side would do, but for the way that order 0 rounds a half.
    is_past = xp.where(is_negative & (not mirror), place > last, place >= extent)
    return xp.where(is_past, period + mirror - place, place)


def interpolate(
    x: Array, places: Sequence[Array], cval: Array, order: int, mode: str, prefilter: bool
) -> Array:
    """Evaluate the spline along the leading axes, at places of one shape. Other axes follow."""
    count, rest = len(places), x.shape[len(places) :]
    if not x.size:
        return xp.broadcast_to(cval, places[0].shape + rest)

    def extended(x: Array, width: int, mode: str) -> Array:
        constant = {"constant_values": cval} if mode == "grid-constant" else {}
        return xp.pad(x, dict.fromkeys(range(count), width), padding(mode), **constant)

    def trailing(value: Array) -> Array:
        return value.reshape(value.shape + (1,) * len(rest))

    if prefilter and order > 1:
        if mode in ("nearest", "grid-constant"):
            x, places = extended(x, _SETTLING, mode), [place + _SETTLING for place in places]
        for axis in range(count):
            x = spline_filter1d(x, order, axis, x.dtype, mode)
    margin, starts, weights = order + 2, [], []
    for place, extent in zip(places, x.shape, strict=False):
        place = _folded(place, extent, mode, order // 2 + 1) + 0.5 * (1 - order % 2)
        whole = xp.floor(place)
        starts.append(convert(whole, INT32 if extent < 2**30 else INT64) + (margin - order // 2))
        fraction = convert(place - whole, real_dtype(working_dtype(x.dtype)))
        weights.append(_basis(trailing(fraction), order))
    padded = extended(x, margin, _MIRRORED.get(mode, mode))
    span = (*(extent - order for extent in padded.shape[:count]), *rest)

    def blend(*corner: int) -> Array:
        """Each term shifts the array and not the indices, so that all share one address."""
        if len(corner) == count:
            return apply(indexing.gather, view(padded, corner + (0,) * len(rest), span), *starts)
        terms = (blend(*corner, n) * weight for n, weight in enumerate(weights[len(corner)]))
        return functools.reduce(xp.add, terms)

    values = blend() if order else blend(*[0] * count)
    if mode == "constant":
        tests = ((p >= 0) & (p <= n - 1) for p, n in zip(places, x.shape, strict=False))
        values = xp.where(trailing(functools.reduce(xp.logical_and, tests)), values, cval)
    return values
