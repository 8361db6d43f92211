"""Activations and other functions for neural networks, with JAX's names and arguments."""

from __future__ import annotations

import math
import operator

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy import tanh
from afarray.numpy.arguments import Axes, DTypeLike, as_axis, chosen_dtype
from afarray.numpy.promotion import promote_inexact
from afarray.runtime.eager import staged, unary
from afarray.scipy import special
from afarray.scipy.special import logsumexp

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
    "log_sigmoid",
    "log_softmax",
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


@staged("x", "where")
def softmax(x: ArrayLike, axis: Axes = -1, where: ArrayLike = None) -> Array:
    """Return exp(x), scaled to sum to one along an axis. Elements outside `where` give zero."""
    if where is None:
        return special.softmax(x, axis)
    return xp.where(where, special.softmax(xp.where(where, x, -math.inf), axis), 0)


@staged("x", "where")
def log_softmax(x: ArrayLike, axis: Axes = -1, where: ArrayLike = None) -> Array:
    """Return the logarithm of `softmax`, accurate where that underflows."""
    if where is None:
        return special.log_softmax(x, axis)
    return xp.where(where, special.log_softmax(xp.where(where, x, -math.inf), axis), -math.inf)


@staged("x", "mean", "variance", "epsilon", "where", keep_weak=True)
def standardize(
    x: ArrayLike,
    axis: Axes = -1,
    mean: ArrayLike = None,
    variance: ArrayLike = None,
    epsilon: ArrayLike = 1e-5,
    where: ArrayLike = None,
) -> Array:
    """Return (x - mean) / sqrt(variance + epsilon), by default with those of x along an axis."""
    if variance is None:
        variance = xp.var(x, axis, keepdims=True, where=where)
    if mean is None:
        mean = xp.mean(x, axis, keepdims=True, where=where)
    return (x - mean) / xp.sqrt(variance + epsilon)


@staged("x")
def one_hot(x: ArrayLike, num_classes: int, *, dtype: DTypeLike = None, axis: int = -1) -> Array:
    """Add an axis that holds a one at each index in x. An index out of range gives all zeros."""
    count, axis = operator.index(num_classes), as_axis(axis, x.ndim + 1)
    classes = xp.arange(count).reshape(count, *[1] * (x.ndim - axis))
    return (xp.expand_dims(x, axis) == classes).astype(chosen_dtype(dtype))


swish = silu
hard_swish = hard_silu
