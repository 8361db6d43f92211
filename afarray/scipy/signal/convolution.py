"""Convolution and correlation in any number of dimensions, with SciPy's values."""

from __future__ import annotations

import math

from afarray.core.array import Array, ArrayLike
from afarray.core.types import Shape
from afarray.numpy import fft
from afarray.numpy.arguments import Axes, as_axes
from afarray.numpy.creation.basic import asarray, zeros
from afarray.numpy.elementwise.rounding import rint
from afarray.numpy.manipulation.padding import pad
from afarray.numpy.manipulation.shapes import moveaxis
from afarray.numpy.products.convolution import direct_convolution, kept_part, mirrored
from afarray.numpy.products.precision import PrecisionLike, check_precision
from afarray.numpy.promotion import promote, promote_inexact, widen_half
from afarray.runtime.eager import staged

# Three transforms of n points take about as long as this many times n log2(n) direct products.
_TRANSFORM_COST = 8
_BLOCK_TAILS, _SHORTEST_BLOCK, _FEWEST_BLOCKS = 4, 2**10, 16
_PADDING_MODES = {"wrap": "wrap", "circular": "wrap", "symm": "symmetric", "symmetric": "symmetric"}


def _operands(in1: ArrayLike, in2: ArrayLike) -> list[Array]:
    first, second = asarray(in1), asarray(in2)
    if first.ndim != second.ndim:
        raise ValueError(
            f"in1 and in2 must have the same dimensionality, not {first.ndim} and {second.ndim}"
        )
    return promote(first, second)


def convolve(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: str = "full",
    method: str = "auto",
    precision: PrecisionLike = None,
) -> Array:
    """Convolve two arrays of one rank.

    The result has every overlap ("full"), the shape of `in1` ("same"), or only the complete
    overlaps ("valid"). `method` is "direct", "fft", or "auto": the FFT where that saves work and
    the operands are floating-point.
    """
    check_precision(precision)
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"method must be 'auto', 'direct' or 'fft', not {method!r}")
    first, second = _operands(in1, in2)
    corner, shape = kept_part(first.shape, second.shape, mode)
    if not first.ndim:
        return first * second
    if not first.size or not second.size:
        raise ValueError("cannot convolve an empty array")
    if method == "fft" or (method == "auto" and _transform_pays(first, second, shape)):
        result = fftconvolve(first, second, mode)
        return asarray(result if first._type.kind in "fc" else rint(result), first.dtype)
    return direct_convolution(first, second, corner, shape)


def _transform_pays(first: Array, second: Array, shape: Shape) -> bool:
    points = math.prod(kept_part(first.shape, second.shape, "full")[1])
    products = math.prod(shape) * min(first.size, second.size)
    return first._type.kind in "fc" and products > _TRANSFORM_COST * points * math.log2(points + 1)


def correlate(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: str = "full",
    method: str = "auto",
    precision: PrecisionLike = None,
) -> Array:
    """Cross-correlate two arrays of one rank. The options are those of `convolve`."""
    return convolve(in1, mirrored(in2), mode, method, precision)


def convolve2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: ArrayLike = 0,
    precision: PrecisionLike = None,
) -> Array:
    """Convolve two matrices directly.

    Beyond its edges `in1` holds `fillvalue` ("fill"), repeats ("wrap") or is mirrored ("symm").
    """
    check_precision(precision)
    return _convolve_matrices(in1, in2, mode, boundary, fillvalue, late=False)


def correlate2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: ArrayLike = 0,
    precision: PrecisionLike = None,
) -> Array:
    """Cross-correlate two matrices directly. The options are those of `convolve2d`."""
    check_precision(precision)
    return _convolve_matrices(in1, mirrored(in2), mode, boundary, fillvalue, late=True)


def _convolve_matrices(
    in1: ArrayLike, in2: ArrayLike, mode: str, boundary: str, fillvalue: ArrayLike, late: bool
) -> Array:
    image, kernel = _operands(in1, in2)
    if image.ndim != 2 or not image.size or not kernel.size:
        raise ValueError("in1 and in2 must be matrices that are not empty")
    if boundary not in ("fill", "pad", *_PADDING_MODES):
        raise ValueError(f"boundary must be 'fill', 'wrap' or 'symm', not {boundary!r}")
    corner, shape = kept_part(image.shape, kernel.shape, mode, late)
    if mode != "valid":
        bounds = zip(corner, shape, image.shape, kernel.shape, strict=True)
        margins = [(k - 1 - start, start + count - n) for start, count, n, k in bounds]
        if boundary in _PADDING_MODES:
            image = pad(image, margins, _PADDING_MODES[boundary])
        else:
            image = pad(image, margins, constant_values=fillvalue)
        corner = tuple(k - 1 for k in kernel.shape)
    return direct_convolution(image, kernel, corner, shape)


@staged("in1", "in2")
def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Axes = None) -> Array:
    """Convolve two arrays through the FFT, along `axes` or along all; the others broadcast."""
    first, second = map(widen_half, promote_inexact(*_operands(in1, in2)))
    if not first.size or not second.size:
        return zeros(0)
    chosen = as_axes(axes, first.ndim)
    if axes is not None and not chosen:
        raise ValueError("when provided, axes cannot be empty")
    # Along an axis where one operand has a single element, to convolve is to broadcast.
    chosen = tuple(axis for axis in chosen if 1 not in (first.shape[axis], second.shape[axis]))
    extents = [tuple(x.shape[axis] for axis in chosen) for x in (first, second)]
    corner, shape = kept_part(extents[0], extents[1], mode)
    if len(chosen) == 1:
        pair = (moveaxis(x, chosen[0], -1) for x in (first, second))
        result = moveaxis(_by_blocks(*sorted(pair, key=lambda x: x.shape[-1])), -1, chosen[0])
    else:
        result = _by_transforms(first, second, chosen) if chosen else first * second
    window = dict(zip(chosen, zip(corner, shape, strict=True), strict=True))
    for axis, extent in enumerate(result.shape):
        count = first.shape[axis] if mode == "same" else extent
        window.setdefault(axis, ((extent - count) // 2, count))
    return result[
        tuple(slice(start, start + count) for _, (start, count) in sorted(window.items()))
    ]


def _by_transforms(first: Array, second: Array, axes: Shape) -> Array:
    """Return the full convolution, which may have grown further at its ends."""
    lengths = [_quick_length(first.shape[axis] + second.shape[axis] - 1) for axis in axes]
    is_complex = first.dtype.kind == "c"
    forward, inverse = (fft.fftn, fft.ifftn) if is_complex else (fft.rfftn, fft.irfftn)
    return inverse(forward(first, lengths, axes) * forward(second, lengths, axes), lengths, axes)


def _by_blocks(short: Array, long: Array) -> Array:
    """The same along the last axis, by overlapping blocks where the lengths differ enough."""
    tail, extent = short.shape[-1] - 1, long.shape[-1]
    step = max(1 << (_BLOCK_TAILS * tail).bit_length(), _SHORTEST_BLOCK) - tail
    if (count := -(-(extent + tail) // step)) < _FEWEST_BLOCKS:
        return _by_transforms(short, long, (-1,))
    blocks = pad(long, {-1: (0, count * step - extent)}).reshape(*long.shape[:-1], count, step)
    pieces = _by_transforms(short[..., None, :], blocks, (-1,))
    tails = pad(pieces[..., :-1, step:], {-2: (1, 0), -1: (0, step - tail)})
    return (pieces[..., :step] + tails).reshape(*pieces.shape[:-2], count * step)


def _quick_length(least: int) -> int:
    """Return the first length from `least` on that has no prime factor above 5."""
    from scipy.fft import next_fast_len

    return next_fast_len(least, real=True)
