"""Arrays made by a rule, or read from raw bytes and text."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT64
from afarray.core.trace import is_traced, using_trace
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_axis, chosen_dtype, common_shape
from afarray.numpy.creation.basic import arange, asarray, linspace, ones
from afarray.numpy.creation.coordinates import indices
from afarray.numpy.elementwise.arithmetic import sign
from afarray.numpy.elementwise.exponents import log10
from afarray.numpy.elementwise.logic import equal
from afarray.numpy.manipulation.shapes import concatenate
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import common_dtype
from afarray.numpy.statistics.cumulative import cumprod
from afarray.runtime.bind import broadcast, convert, move_axis, reshape, scalar
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = [
    "frombuffer",
    "fromfile",
    "fromfunction",
    "fromiter",
    "fromstring",
    "geomspace",
    "logspace",
    "vander",
]


@staged("start", "stop", "base", keep_weak=True)
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Array:
    """Return `base` to the power of `num` evenly spaced exponents from `start` to `stop`."""
    base = as_operand(base)
    exponents = linspace(broadcast(start, common_shape(start, stop, base)), stop, num, endpoint)
    values = move_axis(base**exponents, 0, as_axis(axis, exponents.ndim))
    return convert(values, chosen_dtype(dtype, values.dtype))


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Array:
    """Return `num` values from `start` to `stop`, each a constant multiple of the one before."""
    for end in map(as_operand, (start, stop)):
        if not is_traced(end):
            with using_trace(None):
                if equal(end, 0).any():
                    raise ValueError("Geometric sequence cannot include zero")
    return _geomspace(start, stop, num, endpoint, dtype, axis)


@staged("start", "stop")
def _geomspace(
    start: Array, stop: Array, num: int, endpoint: bool, dtype: DTypeLike, axis: int
) -> Array:
    working = common_dtype(start, stop, scalar(0, chosen_dtype(dtype)), as_operand(1.0))
    start, stop = convert(start, working), convert(stop, working)
    # Turning the start onto the positive real axis makes the logarithms follow the short spiral.
    direction = sign(start)
    values = direction * logspace(log10(start / direction), log10(stop / direction), num, endpoint)
    number = reshape(arange(num), (num,) + (1,) * (values.ndim - 1))
    if endpoint:
        values = where(number == num - 1, stop, values)
    values = move_axis(where(number == 0, start, values), 0, as_axis(axis, values.ndim))
    return convert(values, chosen_dtype(dtype, working))


@staged("x")
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    """Return the matrix whose `N` columns are the powers of a vector, by default falling."""
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    N = x.size if N is None else N
    if N < 0:
        raise ValueError("negative dimensions are not allowed")
    dtype = common_dtype(x, scalar(0, INT64))
    factors = broadcast(convert(x, dtype)[:, None], (x.size, max(N - 1, 0)))
    powers = concatenate([ones((x.size, min(N, 1)), dtype), cumprod(factors, 1)], 1)
    return powers if increasing else powers[:, ::-1]


def fromfunction(
    function: Callable[..., Any], shape: ShapeLike, *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """Call a function once, with an array of coordinates for each axis of `shape`."""
    return function(*indices(shape, dtype), **kwargs)


def frombuffer(buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0) -> Array:
    """Copy raw bytes to the active device, as a vector."""
    return asarray(np.frombuffer(buffer, dtype, count, offset))


def fromfile(
    file: Any, dtype: DTypeLike = float, count: int = -1, sep: str = "", offset: int = 0
) -> Array:
    """Read a vector from a file of raw bytes, or with `sep` from a text file."""
    return asarray(np.fromfile(file, dtype, count, sep, offset))


def fromstring(string: str, dtype: DTypeLike = float, count: int = -1, *, sep: str) -> Array:
    """Parse the numbers of a text, which `sep` separates, into a vector."""
    return asarray(np.fromstring(string, chosen_dtype(dtype), count, sep=sep))


def fromiter(iter: Iterable[Any], dtype: DTypeLike, count: int = -1) -> Array:
    """Collect the numbers that an iterable yields into a vector."""
    return asarray(np.fromiter(iter, chosen_dtype(dtype), count))
