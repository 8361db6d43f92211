"""Resizing of images, with the names and values of `jax.image`."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, real_dtype
from afarray.core.types import Shape
from afarray.numpy.arguments import as_shape
from afarray.numpy.products.precision import PrecisionLike, check_precision
from afarray.numpy.promotion import widen_half
from afarray.scipy.compiling import compiled
from afarray.scipy.stencils import along, fold

__all__ = ["ResizeMethod", "resize"]


class ResizeMethod(enum.Enum):
    """How `resize` interpolates. Each value is the radius of the method's kernel."""

    NEAREST = 0
    LINEAR = 1
    CUBIC = 2
    LANCZOS3 = 3
    LANCZOS5 = 5

    @staticmethod
    def from_string(s: str) -> ResizeMethod:
        """Find a method by its name in lower case. "linear" and "cubic" take "bi" and "tri"."""
        if s not in _METHODS:
            raise ValueError(f"unknown resize method {s!r}; use one of {[*_METHODS]}")
        return _METHODS[s]


_METHODS = {
    **{method.name.lower(): method for method in ResizeMethod},
    **dict.fromkeys(["bilinear", "trilinear", "triangle"], ResizeMethod.LINEAR),
    **dict.fromkeys(["bicubic", "tricubic"], ResizeMethod.CUBIC),
}


def _kernel(method: ResizeMethod, distance: np.ndarray) -> np.ndarray:
    if method is ResizeMethod.LINEAR:
        weights = 1 - distance
    elif method is ResizeMethod.CUBIC:  # Keys's
        near, far = (
            np.polyval([1.5, -2.5, 0, 1], distance),
            np.polyval([-0.5, 2.5, -4, 2], distance),
        )
        weights = np.where(distance < 1, near, far)
    else:
        weights = np.sinc(distance) * np.sinc(distance / method.value)
    return np.where(distance < method.value, weights, 0)


def _resized_axis(x: Array, axis: int, count: int, method: ResizeMethod, antialias: bool) -> Array:
    extent = x.shape[axis]
    if method is ResizeMethod.NEAREST:
        return xp.take(x, (2 * np.arange(count) + 1) * extent // (2 * count), axis, mode="clip")
    centres = (np.arange(count) + 0.5) * extent / count - 0.5
    stretch = max(extent / count, 1) if antialias else 1
    radius = method.value * stretch
    places = np.floor(centres - radius) + 1 + np.arange(math.ceil(2 * radius))[:, None]
    weights = _kernel(method, abs(places - centres) / stretch) * (places >= 0) * (places < extent)
    weights = (weights / weights.sum(0)).astype(real_dtype(x.dtype))

    def add(total: Array, places: Array, weights: Array) -> Array:
        return total + xp.take(x, places, axis, mode="clip") * along(weights, axis, x.ndim)

    zeros = xp.zeros((*x.shape[:axis], count, *x.shape[axis + 1 :]), x.dtype)
    return fold(
        add, zeros, xp.asarray(places, "i4" if extent < 2**30 else int), xp.asarray(weights)
    )


@compiled
def _resized(x: Array, *, shape: Shape, method: ResizeMethod, antialias: bool) -> Array:
    if method is not ResizeMethod.NEAREST and x.dtype.kind not in "fc":
        x = x.astype(FLOAT32 if x.dtype.itemsize < 8 else float)
    if not x.size or not math.prod(shape):
        return xp.zeros(shape, x.dtype)
    y = widen_half(x)
    for axis, count in enumerate(shape):
        if count != x.shape[axis]:
            y = _resized_axis(y, axis, count, method, antialias)
    return y.astype(x.dtype)


def resize(
    image: ArrayLike,
    shape: Sequence[int],
    method: str | ResizeMethod,
    antialias: bool = True,
    precision: PrecisionLike = None,
) -> Array:
    """Interpolate to a new shape, which has an extent for every axis.

    `method` is "nearest", "linear", "cubic", "lanczos3" or "lanczos5". With `antialias`, an axis
    that shrinks is averaged over a kernel that is wider in proportion.

    >>> af.image.resize(xp.asarray([0.0, 4.0]), (4,), "linear").tolist()
    [0.0, 1.0, 3.0, 4.0]
    """
    check_precision(precision)
    x, shape = xp.asarray(image), as_shape(shape)
    if len(shape) != x.ndim:
        raise ValueError(f"shape must have an extent for each axis of {x.shape}, not be {shape}")
    method = method if isinstance(method, ResizeMethod) else ResizeMethod.from_string(method)
    return _resized(x, shape=shape, method=method, antialias=bool(antialias))
