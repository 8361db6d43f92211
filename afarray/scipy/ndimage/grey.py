"""Erosion and dilation of grey images, and the filters that are made of them."""

from __future__ import annotations

from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType
from afarray.numpy.arguments import Axes, DTypeLike
from afarray.runtime.bind import convert
from afarray.scipy.compiling import compiled
from afarray.scipy.ndimage.arguments import (
    Integers,
    Modes,
    Window,
    real_input,
    result_dtype,
    truncated,
    working_dtype,
)
from afarray.scipy.ndimage.ranks import neighbourhood, ranked
from afarray.scipy.stencils import fold, view


@compiled
def _raised(
    x: Array, heights: Array, cval: Array, *, window: Window, used: Any, grow: bool, dtype: DType
) -> Array:
    """Return the least of each window less the heights, or to `grow` the greatest plus them."""
    padded = convert(window.extend(x, cval), heights.dtype)

    def step(best: Array, corner: Any, height: Array) -> Array:
        values = view(padded, corner, x.shape)
        return xp.maximum(best, values + height) if grow else xp.minimum(best, values - height)

    start = xp.full(x.shape, -np.inf if grow else np.inf, heights.dtype)
    heights = (xp.flip(heights) if grow else heights).ravel()[np.flatnonzero(used)]
    return truncated(fold(step, start, np.argwhere(used), heights), dtype)


def _morph(
    steps: str,
    input: ArrayLike,
    size: Any,
    footprint: Any,
    structure: Any,
    output: DTypeLike,
    mode: Modes,
    cval: ArrayLike,
    origin: Integers,
    axes: Axes,
) -> Array:
    """Take each of the `steps`, which are "erode" and "dilate"."""
    x = real_input(input)
    dtype = result_dtype(output, x.dtype)
    if structure is not None:
        structure = xp.asarray(structure, working_dtype(x.dtype))
        if footprint is None:
            size, footprint = None, np.ones(structure.shape, bool)
        if structure.shape != np.shape(footprint):
            raise RuntimeError("structure and footprint must have one shape")
    elif size is None and footprint is None:
        raise ValueError("size, footprint or structure must be given")
    window, footprint = neighbourhood(x.ndim, size, footprint, mode, origin, axes)
    for step in steps.split():
        grow = step == "dilate"
        reach, used = (window.flipped(), np.flip(footprint)) if grow else (window, footprint)
        if structure is None:
            rank = grow * (int(used.sum()) - 1)
            x = ranked(x, cval, window=reach, footprint=used, rank=rank, dtype=x.dtype)
        else:
            x = _raised(x, structure, cval, window=reach, used=used, grow=grow, dtype=dtype)
    return truncated(x, dtype)


def _difference(a: ArrayLike, b: ArrayLike, dtype: DType) -> Array:
    return convert((xp.not_equal if dtype.kind == "b" else xp.subtract)(a, b), dtype)


def grey_erosion(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the least of each window, after subtracting the heights in `structure`."""
    return _morph("erode", input, size, footprint, structure, output, mode, cval, origin, axes)


def grey_dilation(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the greatest of each mirrored window, after adding the heights in `structure`."""
    return _morph("dilate", input, size, footprint, structure, output, mode, cval, origin, axes)


def grey_opening(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Erode and then dilate, which removes small bright details."""
    return _morph(
        "erode dilate", input, size, footprint, structure, output, mode, cval, origin, axes
    )


def grey_closing(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Dilate and then erode, which removes small dark details."""
    return _morph(
        "dilate erode", input, size, footprint, structure, output, mode, cval, origin, axes
    )


def morphological_gradient(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the dilation less the erosion."""
    arguments = input, size, footprint, structure, output, mode, cval, origin, axes
    high, low = _morph("dilate", *arguments), _morph("erode", *arguments)
    return _difference(high, low, high.dtype)


def morphological_laplace(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the dilation plus the erosion, less twice the input."""
    arguments = input, size, footprint, structure, output, mode, cval, origin, axes
    high, low = _morph("dilate", *arguments), _morph("erode", *arguments)
    return convert(high + low - input - input, high.dtype)


def white_tophat(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the input less its opening."""
    low = _morph(
        "erode dilate", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    return _difference(input, low, low.dtype)


def black_tophat(
    input: ArrayLike,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: DTypeLike = None,
    mode: Modes = "reflect",
    cval: ArrayLike = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the closing less the input."""
    high = _morph(
        "dilate erode", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    return _difference(high, input, high.dtype)
