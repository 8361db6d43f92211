"""Ways to draw a network's first weights. Each makes a function of `(key, shape, dtype)`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import afarray.numpy as xp
from afarray import random
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType, real_dtype
from afarray.core.types import Shape
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, as_shape, chosen_dtype

__all__ = [
    "Initializer", "constant", "delta_orthogonal", "glorot_normal", "glorot_uniform", "he_normal",
    "he_uniform", "kaiming_normal", "kaiming_uniform", "lecun_normal", "lecun_uniform", "normal",
    "ones", "orthogonal", "truncated_normal", "uniform", "variance_scaling", "xavier_normal",
    "xavier_uniform", "zeros",
]  # fmt: skip

# What JAX divides a real and a complex normal variable by, once they are cut off at 2.
_CUT_REAL, _CUT_COMPLEX = 0.8796256610342398, 0.9531116438049121
_FANS: dict[str, Callable[[float, float], float]] = {
    "fan_in": lambda inputs, outputs: inputs,
    "fan_out": lambda inputs, outputs: outputs,
    "fan_avg": lambda inputs, outputs: (inputs + outputs) / 2,
    "fan_geo_avg": lambda inputs, outputs: math.sqrt(inputs * outputs),
}
_DISTRIBUTIONS = ("truncated_normal", "normal", "uniform")


class Initializer(Protocol):
    """A function that draws an array."""

    def __call__(self, key: ArrayLike, shape: Sequence[int], dtype: DTypeLike = None) -> Array: ...


def _initializer(draw: Callable[[Any, Shape, DType], Array], default: DTypeLike) -> Initializer:
    def initialize(key: ArrayLike, shape: Sequence[int], dtype: DTypeLike = None) -> Array:
        dtype = chosen_dtype(default if dtype is None else dtype)
        return draw(key, as_shape(shape), dtype).astype(dtype)

    return initialize


def constant(value: ArrayLike, dtype: DTypeLike = None) -> Initializer:
    """Fill with a value, which may be an array that broadcasts."""
    return _initializer(lambda _, shape, dtype: xp.full(shape, value, dtype), dtype)


def zeros(key: ArrayLike, shape: Sequence[int], dtype: DTypeLike = None) -> Array:
    """Return zeros. This is itself an initializer."""
    return constant(0)(key, shape, dtype)


def ones(key: ArrayLike, shape: Sequence[int], dtype: DTypeLike = None) -> Array:
    """Return ones. This is itself an initializer."""
    return constant(1)(key, shape, dtype)


def uniform(scale: ArrayLike = 1e-2, dtype: DTypeLike = None) -> Initializer:
    """Draw evenly from 0 up to `scale`."""
    return _initializer(lambda *request: random.uniform(*request) * scale, dtype)


def normal(stddev: ArrayLike = 1e-2, dtype: DTypeLike = None) -> Initializer:
    """Draw from a normal distribution with mean 0."""
    return _initializer(lambda *request: random.normal(*request) * stddev, dtype)


def truncated_normal(
    stddev: ArrayLike = 1e-2,
    dtype: DTypeLike = None,
    lower: ArrayLike = -2.0,
    upper: ArrayLike = 2.0,
) -> Initializer:
    """Draw from the standard normal distribution between two bounds, and multiply by `stddev`."""
    return _initializer(
        lambda key, *request: random.truncated_normal(key, lower, upper, *request) * stddev, dtype
    )


def _unit_variance(distribution: str, key: Any, shape: Shape, dtype: DType) -> Array:
    if distribution == "normal":
        return random.normal(key, shape, dtype)
    if dtype.kind != "c":
        if distribution == "uniform":
            return random.uniform(key, shape, dtype, -1) * math.sqrt(3)
        return random.truncated_normal(key, -2, 2, shape, dtype) / _CUT_REAL
    area, turn = (random.uniform(part, shape, real_dtype(dtype)) for part in random.split(key))
    square = (
        2 * area
        if distribution == "uniform"
        else -xp.log1p(area * math.expm1(-4)) / _CUT_COMPLEX**2
    )
    return xp.sqrt(square) * xp.exp(1j * math.tau * turn)


def variance_scaling(
    scale: ArrayLike,
    mode: str,
    distribution: str,
    in_axis: Axes = -2,
    out_axis: Axes = -1,
    batch_axis: Axes = (),
    dtype: DTypeLike = None,
) -> Initializer:
    """Draw with mean 0, and a variance of `scale` over a count of each unit's connections.

    `mode` is "fan_in", "fan_out", "fan_avg" or "fan_geo_avg". `distribution` is "truncated_normal",
    "normal" or "uniform". Axes that are not named are a convolution's window, and count each way.
    """
    if mode not in _FANS or distribution not in _DISTRIBUTIONS:
        raise ValueError(
            f"mode must be one of {tuple(_FANS)} and distribution one of {_DISTRIBUTIONS}, not "
            f"{mode!r} and {distribution!r}"
        )

    def draw(key: Any, shape: Shape, dtype: DType) -> Array:
        if len(shape) < 2 and in_axis == -2:
            raise ValueError(f"weights of shape {shape} have no axes for both inputs and outputs")
        inputs, outputs, batch = (
            math.prod(shape[axis] for axis in as_axes(axes, len(shape)))
            for axes in (in_axis, out_axis, batch_axis)
        )
        fan = math.prod(shape) and _FANS[mode](inputs, outputs) * math.prod(shape) / (
            inputs * outputs * batch
        )
        return _unit_variance(distribution, key, shape, dtype) * (scale / (fan or 1)) ** 0.5

    return _initializer(draw, dtype)


class _Preset(Protocol):
    def __call__(
        self,
        in_axis: Axes = -2,
        out_axis: Axes = -1,
        batch_axis: Axes = (),
        dtype: DTypeLike = None,
    ) -> Initializer: ...


def _preset(name: str, scale: int, mode: str, distribution: str) -> _Preset:
    def preset(
        in_axis: Axes = -2, out_axis: Axes = -1, batch_axis: Axes = (), dtype: DTypeLike = None
    ) -> Initializer:
        return variance_scaling(scale, mode, distribution, in_axis, out_axis, batch_axis, dtype)

    preset.__name__ = preset.__qualname__ = name
    preset.__doc__ = f"`variance_scaling({scale}, {mode!r}, {distribution!r})`."
    return preset


glorot_normal = xavier_normal = _preset("glorot_normal", 1, "fan_avg", "truncated_normal")
glorot_uniform = xavier_uniform = _preset("glorot_uniform", 1, "fan_avg", "uniform")
he_normal = kaiming_normal = _preset("he_normal", 2, "fan_in", "truncated_normal")
he_uniform = kaiming_uniform = _preset("he_uniform", 2, "fan_in", "uniform")
lecun_normal = _preset("lecun_normal", 1, "fan_in", "truncated_normal")
lecun_uniform = _preset("lecun_uniform", 1, "fan_in", "uniform")


def orthogonal(
    scale: ArrayLike = 1.0, column_axis: int = -1, dtype: DTypeLike = None
) -> Initializer:
    """Draw a matrix with orthonormal columns, or rows if those are fewer. Other axes are rows."""

    def draw(key: Any, shape: Shape, dtype: DType) -> Array:
        if len(shape) < 2:
            raise ValueError(f"orthogonal weights need at least two axes, not shape {shape}")
        others = list(shape)
        columns, rows = others.pop(column_axis), math.prod(others)
        drawn = random.normal(key, (max(rows, columns), min(rows, columns)), dtype)
        q, r = xp.linalg.qr(drawn.astype(xp.promote_types(dtype, xp.float32)))
        q *= xp.sign(xp.diagonal(r))  # which makes every such matrix equally likely
        q = (q.T if rows < columns else q).reshape(*others, columns)
        return scale * xp.moveaxis(q, -1, column_axis)

    return _initializer(draw, dtype)


def delta_orthogonal(
    scale: ArrayLike = 1.0, column_axis: int = -1, dtype: DTypeLike = None
) -> Initializer:
    """Draw a convolution's kernel that is `orthogonal` at its centre, and zero elsewhere."""

    def draw(key: Any, shape: Shape, dtype: DType) -> Array:
        if not 3 <= len(shape) <= 5 or shape[-1] < shape[-2]:
            raise ValueError(
                f"shape {shape} must have 3 to 5 axes, and no more inputs than outputs"
            )
        matrix = orthogonal(scale, column_axis)(key, shape[-2:], dtype)
        return xp.zeros(shape, dtype).at[*((size - 1) // 2 for size in shape[:-2])].set(matrix)

    return _initializer(draw, dtype)
