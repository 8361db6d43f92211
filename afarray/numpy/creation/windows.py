"""Symmetric windows that taper a signal towards its ends."""

from __future__ import annotations

import math

from afarray.core.array import Array, ArrayLike
from afarray.numpy.creation.basic import arange, zeros
from afarray.numpy.elementwise.arithmetic import sqrt
from afarray.numpy.elementwise.special import i0
from afarray.numpy.elementwise.trigonometry import cos
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged

__all__ = ["bartlett", "blackman", "hamming", "hanning", "kaiser"]


def _positions(count: int) -> Array:
    """Return points from -1 to 1. A single one lies in the middle."""
    return zeros(1) if count == 1 else arange(1 - count, count, 2, dtype=float) / (count - 1)


@staged()
def bartlett(M: int) -> Array:
    """Return the triangular window of `M` points."""
    return 1 - abs(_positions(M))


@staged()
def blackman(M: int) -> Array:
    """Return the Blackman window of `M` points."""
    phase = math.pi * _positions(M)
    return 0.42 + 0.08 * cos(2 * phase) + 0.5 * cos(phase)


@staged()
def hamming(M: int) -> Array:
    """Return the Hamming window of `M` points."""
    return 0.54 + 0.46 * cos(math.pi * _positions(M))


@staged()
def hanning(M: int) -> Array:
    """Return the Hann window of `M` points."""
    return 0.5 + 0.5 * cos(math.pi * _positions(M))


@staged("beta", keep_weak=True)
def kaiser(M: int, beta: ArrayLike) -> Array:
    """Return the Kaiser window of `M` points, which narrows as `beta` grows."""
    positions = _positions(M)
    beta = convert(beta, positions.dtype)
    return i0(beta * sqrt((1 - positions) * (1 + positions))) / i0(beta)
