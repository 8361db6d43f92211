"""Activations and normalisations."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import afarray.numpy as xp
from afarray import lax
from afarray.core.array import Array, ArrayLike
from afarray.numpy import tanh
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, as_axis, chosen_dtype
from afarray.numpy.promotion import promote_inexact, widen_half
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged, unary
from afarray.scipy import special
from afarray.scipy.special import logsumexp
from afarray.transforms.custom import custom_jvp

__all__ = [
    "celu",
    "elu",
    "gelu",
    "glu",
    "hard_sigmoid",
    "hard_silu",
    "hard_swish",
    "hard_tanh",
    "identity",
    "leaky_relu",
    "log1mexp",
    "log_sigmoid",
    "log_softmax",
    "logmeanexp",
    "logsumexp",
    "mish",
    "one_hot",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "silu",
    "soft_sign",
    "softmax",
    "softplus",
    "sparse_plus",
    "sparse_sigmoid",
    "squareplus",
    "standardize",
    "swish",
    "tanh",
]


@unary
def identity(x: ArrayLike, /) -> Array:
    """Return x."""
    return x


@unary
def relu(x: ArrayLike, /) -> Array:
    """Return max(x, 0). The derivative at zero is zero."""
    return xp.where(x <= 0, 0, x)


@unary
def relu6(x: ArrayLike, /) -> Array:
    """Return x limited to the range from 0 to 6. The derivative at both ends is zero."""
    return xp.where(x >= 6, 6, relu(x))


@staged("x", "negative_slope", keep_weak=True)
def leaky_relu(x: ArrayLike, negative_slope: ArrayLike = 0.01) -> Array:
    """Return x, multiplied by a slope where it is negative."""
    return xp.where(x >= 0, x, negative_slope * x)


@staged("x", "alpha", keep_weak=True)
def elu(x: ArrayLike, alpha: ArrayLike = 1.0) -> Array:
    """Return x where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    (x,) = promote_inexact(x)
    return xp.where(x > 0, x, alpha * xp.expm1(xp.where(x > 0, 0, x)))


@staged("x", "alpha", keep_weak=True)
def celu(x: ArrayLike, alpha: ArrayLike = 1.0) -> Array:
    """Return x where it is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""
    return xp.where(x > 0, x, alpha * xp.expm1(xp.where(x > 0, 0, x) / alpha))


@unary
def selu(x: ArrayLike, /) -> Array:
    """Return `elu` with the constants that keep a mean of zero and a variance of one."""
    return 1.0507009873554805 * elu(x, 1.6732632423543772)


@staged("x", keep_weak=True)
def gelu(x: ArrayLike, approximate: bool = True) -> Array:
    """Return x times the normal distribution function, by default approximated with tanh."""
    (x,) = promote_inexact(x)
    if approximate:
        return x * (0.5 + 0.5 * tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * (x * x * x))))
    return x * special.ndtr(x)


@unary
def sigmoid(x: ArrayLike, /) -> Array:
    """Return 1 / (1 + exp(-x))."""
    return special.expit(x)


@unary
def log_sigmoid(x: ArrayLike, /) -> Array:
    """Return the logarithm of `sigmoid`, accurate where that underflows."""
    return -softplus(-promote_inexact(x)[0])


@unary
def silu(x: ArrayLike, /) -> Array:
    """Return x * sigmoid(x)."""
    return x * sigmoid(x)


@unary
def softplus(x: ArrayLike, /) -> Array:
    """Return log(1 + exp(x)), without overflow on the way."""
    return xp.logaddexp(promote_inexact(x)[0], 0)


@unary
def mish(x: ArrayLike, /) -> Array:
    """Return x * tanh(softplus(x))."""
    return x * tanh(softplus(x))


@unary
def soft_sign(x: ArrayLike, /) -> Array:
    """Return x / (1 + abs(x))."""
    (x,) = promote_inexact(x)
    return x / (1 + abs(x))


@staged("x", "b", keep_weak=True)
def squareplus(x: ArrayLike, b: ArrayLike = 4) -> Array:
    """Return (x + sqrt(x**2 + b)) / 2."""
    (x,) = promote_inexact(x)
    return (x + xp.sqrt(x * x + b)) / 2


@unary
def sparse_plus(x: ArrayLike, /) -> Array:
    """Return `relu`, with a parabola in place of its corner from -1 to 1."""
    (x,) = promote_inexact(x)
    return xp.where(abs(x) < 1, (x + 1) ** 2 / 4, relu(x))


@unary
def sparse_sigmoid(x: ArrayLike, /) -> Array:
    """Return the derivative of `sparse_plus`."""
    return xp.clip(x + 1.0, 0, 2) / 2


@unary
def hard_tanh(x: ArrayLike, /) -> Array:
    """Return x limited to the range from -1 to 1."""
    return xp.where(abs(x) > 1, xp.sign(x), x)


@unary
def hard_sigmoid(x: ArrayLike, /) -> Array:
    """Return relu6(x + 3) / 6."""
    return relu6(x + 3.0) / 6


@unary
def hard_silu(x: ArrayLike, /) -> Array:
    """Return x * hard_sigmoid(x)."""
    return x * hard_sigmoid(x)


@staged("x")
def glu(x: ArrayLike, axis: int = -1) -> Array:
    """Return the first half of an axis times the sigmoid of the second."""
    axis = as_axis(axis, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ValueError(f"glu needs an axis of even length, not {x.shape[axis]}")
    before = (slice(None),) * axis
    return x[*before, :half] * sigmoid(x[*before, half:])


@unary
def log1mexp(x: ArrayLike, /) -> Array:
    """Return log(1 - exp(-x)), accurate at both ends."""
    (x,) = promote_inexact(x)
    is_small = x < math.log(2)
    near, far = xp.where(is_small, x, 1), xp.where(is_small, 1, x)
    return xp.where(is_small, xp.log(-xp.expm1(-near)), xp.log1p(-xp.exp(-far)))


@staged("x", "where")
def logmeanexp(
    x: ArrayLike, axis: Axes = None, where: ArrayLike = None, keepdims: bool = False
) -> Array:
    """Return log(mean(exp(x))) over the elements that `where` picks, without overflow."""
    total = logsumexp(x, axis, keepdims=keepdims, where=where)
    count = xp.ones(x.shape, widen_half(total).dtype).sum(axis, keepdims=keepdims, where=where)
    return convert(total - xp.log(count), total.dtype)


def _normalised(
    function: Callable[..., Array], x: Array, axis: Axes, where: Array | None, outside: float
) -> Array:
    (x,) = promote_inexact(x)
    wide = widen_half(x) if where is None else xp.where(where, widen_half(x), -math.inf)
    result = convert(function(wide, axis), x.dtype)
    return result if where is None else xp.where(where, result, outside)


@staged("x", "where")
def softmax(x: ArrayLike, axis: Axes = -1, where: ArrayLike = None) -> Array:
    """Return exp(x), scaled to sum to one along an axis. Elements outside `where` give zero."""
    return _normalised(special.softmax, x, axis, where, 0)


@staged("x", "where")
def log_softmax(x: ArrayLike, axis: Axes = -1, where: ArrayLike = None) -> Array:
    """Return the logarithm of `softmax`, accurate where that underflows."""
    return _normalised(special.log_softmax, x, axis, where, -math.inf)


@staged("x", "mean", "variance", "epsilon", "where", keep_weak=True)
def standardize(
    x: ArrayLike,
    axis: Axes = -1,
    mean: ArrayLike = None,
    variance: ArrayLike = None,
    epsilon: ArrayLike = 1e-5,
    where: ArrayLike = None,
    *,
    algorithm: str = "fast",
) -> Array:
    """Return (x - mean) / sqrt(variance + epsilon), by default with those of x along an axis.

    Both algorithms, "fast" and "stable", subtract the mean before they square.
    """
    if algorithm not in ("fast", "stable"):
        raise ValueError(f"algorithm must be 'fast' or 'stable', not {algorithm!r}")
    given = (y for y in (x, mean, variance, epsilon) if isinstance(y, Array))
    dtype, x = promote_inexact(*given)[0].dtype, widen_half(x)
    if (
        mean is None
        and variance is None
        and where is None
        and not xp.ndim(epsilon)
        and x.dtype.kind == "f"
    ):
        axes, rows = sorted(as_axes(axis, x.ndim)), x
        if axes and axes[-1] - axes[0] < len(axes):  # one long sum is shared out better than many
            axes, rows = axes[:1], lax.collapse(x, axes[0], axes[-1] + 1)
        result, _ = _standardized(rows, xp.asarray(epsilon, x.dtype), tuple(axes))
        return convert(result.reshape(x.shape), dtype)
    if variance is None:
        variance = xp.var(x, axis, keepdims=True, where=where)
    if mean is None:
        mean = xp.mean(x, axis, keepdims=True, where=where)
    return convert((x - mean) / xp.sqrt(variance + epsilon), dtype)


@functools.partial(custom_jvp, nondiff_argnums=(2,))
def _standardized(x: Array, epsilon: Array, axis: Axes) -> tuple[Array, Array]:
    factor = 1 / xp.sqrt(x.var(axis, keepdims=True) + epsilon)
    return (x - x.mean(axis, keepdims=True)) * factor, factor


@_standardized.defjvp
def _standardized_jvp(axis: Axes, primals: Any, tangents: Any) -> Any:
    """Neither mean here waits for the other, so a gradient takes two passes instead of four."""
    result, factor = _standardized(*primals, axis)
    step = tangents[0] * factor
    shrinking = (step * result).mean(axis, keepdims=True) + tangents[1] * (factor * factor / 2)
    slope = step - step.mean(axis, keepdims=True) - result * shrinking
    return (result, factor), (slope, -factor * shrinking)


@staged("x")
def one_hot(x: ArrayLike, num_classes: int, *, dtype: DTypeLike = None, axis: int = -1) -> Array:
    """Add an axis that holds a one at each index in x. An index out of range gives all zeros."""
    count, axis = operator.index(num_classes), as_axis(axis, x.ndim + 1)
    classes = xp.arange(count).reshape(count, *[1] * (x.ndim - axis))
    return (xp.expand_dims(x, axis) == classes).astype(chosen_dtype(dtype))


swish = silu
hard_swish = hard_silu
