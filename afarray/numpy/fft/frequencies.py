"""The frequencies of a transform's terms, and their order."""

from __future__ import annotations

import numbers
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, chosen_dtype
from afarray.numpy.creation.basic import _on, arange
from afarray.numpy.manipulation.rearranging import roll
from afarray.numpy.ordering.searching import where
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged


def fftfreq(n: int, d: ArrayLike = 1.0, *, dtype: DTypeLike = None, device: Any = None) -> Array:
    """Return the frequency of each term of `fft`, for `n` samples that are `d` apart."""
    return _on(device, _frequencies, n, d, dtype, False)


def rfftfreq(n: int, d: ArrayLike = 1.0, *, dtype: DTypeLike = None, device: Any = None) -> Array:
    """Return the frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    return _on(device, _frequencies, n, d, dtype, True)


@staged("spacing", keep_weak=True)
def _frequencies(n: Any, spacing: Array, dtype: DTypeLike, half: bool) -> Array:
    if not isinstance(n, numbers.Integral):
        raise ValueError(f"n should be an integer, not {n!r}")
    count = int(n)
    if count < 1:
        raise (ValueError if count else ZeroDivisionError)(f"n must be positive, not {n}")
    cycles = arange(count // 2 + 1 if half else count)
    if not half:
        cycles = where(cycles < (count + 1) // 2, cycles, cycles - count)
    frequencies = cycles * (1.0 / (count * spacing))
    return convert(frequencies, chosen_dtype(dtype, frequencies.dtype))


@staged("x")
def fftshift(x: ArrayLike, axes: Axes = None) -> Array:
    """Move the zero frequency to the middle of these axes, by default of all."""
    for axis in as_axes(axes, x.ndim):
        x = roll(x, x.shape[axis] // 2, axis)
    return x


@staged("x")
def ifftshift(x: ArrayLike, axes: Axes = None) -> Array:
    """Undo `fftshift`."""
    for axis in as_axes(axes, x.ndim):
        x = roll(x, -(x.shape[axis] // 2), axis)
    return x
