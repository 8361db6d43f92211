"""NumPy definitions of the elementwise primitives that no ufunc gives exactly."""

from __future__ import annotations

from typing import Any

import numpy as np

from afarray.core.dtypes import complex_dtype

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def power(base: Any, exponent: Any) -> Any:
    """`np.power`, except that a negative integer exponent truncates: a kernel cannot raise."""
    if exponent.dtype.kind != "i" or not np.any(exponent < 0):
        return np.power(base, exponent)
    result = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), result.dtype.type(0), result)


def make_complex(real: Any, imaginary: Any) -> Any:
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), complex_dtype(real.dtype))
    result.real, result.imag = real, imaginary
    return result


def threefry(key: Any, counter: Any) -> Any:
    first, second = _words(key)
    keys = (first, second, first ^ second ^ np.uint32(0x1BD11BDA))
    x, y = _words(counter)
    x, y = x + first, y + second
    for block in range(5):
        for distance in _ROTATIONS[block % 2]:
            x += y
            y = ((y << distance) | (y >> (32 - distance))) ^ x
        x += keys[(block + 1) % 3]
        y += keys[(block + 2) % 3] + np.uint32(block + 1)
    return (x.astype(np.uint64) << 32) | y


def _words(packed: Any) -> tuple[Any, Any]:
    return (packed >> 32).astype(np.uint32), packed.astype(np.uint32)
