"""ArrayFire's scripting helpers."""

from __future__ import annotations

import math
import operator
import threading
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, FLOAT64, UINT64, DType, as_dtype, float_limits, real_dtype
from afarray.core.errors import TracerError
from afarray.core.out_of_memory import try_again
from afarray.core.process import at_fork
from afarray.core.storage import unshared
from afarray.core.trace import tracing
from afarray.core.types import ArrayType, array_type
from afarray.dispatch.active import active_device
from afarray.numpy import cos, log1p, sin, sqrt
from afarray.numpy.arguments import DTypeLike, as_shape, chosen_dtype
from afarray.ops import elementwise as ops
from afarray.ops.movement import iota
from afarray.runtime.bind import apply, broadcast, convert, reshape
from afarray.runtime.eager import run_staged, staged


class _Generators(threading.local):
    generator: np.random.Generator | None = None
    seeded = False


_thread = _Generators()


def _forget_unseeded() -> None:
    if not _thread.seeded:
        _thread.generator = None


at_fork(after_in_child=_forget_unseeded)


def set_seed(seed: int) -> None:
    """Restart this thread's `randu` and `randn` from a seed."""
    _thread.generator = np.random.Generator(np.random.SFC64(operator.index(seed)))
    _thread.seeded = True


def randu(*shape: Any, dtype: DTypeLike = FLOAT32) -> Array:
    """Draw uniformly: floats from 0 up to 1, and integers from their whole range.

    Each thread has its own generator. One seed may give other values on another backend.
    """
    return _draw(_type_of(shape, dtype), normal=False)


def randn(*shape: Any, dtype: DTypeLike = FLOAT32) -> Array:
    """Draw from the standard normal distribution, with the generator of `randu`."""
    if as_dtype(dtype).kind in "biu":
        raise TypeError(f"randn draws floating-point numbers, not {as_dtype(dtype)}")
    return _draw(_type_of(shape, dtype), normal=True)


def constant(value: ArrayLike, *shape: Any, dtype: DTypeLike = FLOAT32) -> Array:
    """Return an array filled with a value."""
    return run_staged((_constant, _type_of(shape, dtype)), (value,))


def _constant(type_: ArrayType, value: Array) -> Array:
    return broadcast(convert(value, type_.dtype), type_.shape)


def _type_of(shape: tuple[Any, ...], dtype: DTypeLike) -> ArrayType:
    if len(shape) == 1 and type(shape[0]) is int and shape[0] >= 0 and dtype is FLOAT32:
        return array_type(shape, dtype)  # the commonest call, which needs no checking
    return array_type(as_shape(shape[0] if len(shape) == 1 else shape), chosen_dtype(dtype))


def _draw(type_: ArrayType, normal: bool) -> Array:
    shape, dtype = type_.shape, type_.dtype
    if tracing.trace is not None:
        raise TracerError(
            f"randu and randn keep state, so {tracing.trace.name} would repeat one draw for ever; "
            "draw outside and pass the array in"
        )
    generator = _thread.generator
    if generator is None:
        generator = _thread.generator = np.random.Generator(np.random.SFC64())
    device = active_device()
    capabilities = device.capabilities
    if capabilities.host_memory and (
        dtype is FLOAT32 or (dtype == FLOAT64 and capabilities.float64)
    ):
        draw: Any = generator.standard_normal if normal else generator.random
        try:
            host = draw(shape, dtype)
        except MemoryError:
            host = try_again(draw, shape, dtype)
        return Array._make(type_, unshared(device), device._driver.adopt(host))
    return _from_key(generator.bit_generator.random_raw() >> 1, type_, normal)


@staged("key", keep_weak=True)
def _from_key(key: ArrayLike, type_: ArrayType, normal: bool) -> Array:
    shape, dtype, size = type_.shape, type_.dtype, type_.size
    counter = reshape(apply(iota, size=size, dtype=UINT64), shape)

    def bits(stream: int) -> Array:
        return apply(ops.threefry, broadcast(convert(key, UINT64), shape), counter + stream * size)

    def uniform(stream: int, real: DType) -> Array:
        digits = float_limits(real).nmant + 1
        return convert(bits(stream) >> (64 - digits), real) * 2.0**-digits

    if dtype.kind in "biu":
        return convert(bits(0) & 1 if dtype.kind == "b" else bits(0), dtype)
    real = real_dtype(dtype)
    if normal:  # Box and Muller's pair, of which a real result uses one
        real = np.promote_types(real, FLOAT32)
        radius = sqrt(-2 * log1p(-uniform(0, real)))
        angle = 2 * math.pi * uniform(1, real)
        parts = radius * cos(angle), radius * sin(angle)
    else:
        parts = uniform(0, real), uniform(1, real)
    return apply(ops.make_complex, *parts) if dtype.kind == "c" else convert(parts[0], dtype)
