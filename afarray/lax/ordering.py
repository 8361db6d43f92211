"""Functions of the order of an axis: running totals, sorting and selection."""

from __future__ import annotations

from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.lax.arguments import matched
from afarray.lax.control import associative_scan
from afarray.numpy.ordering.selection import top_k
from afarray.numpy.statistics.cumulative import accumulate
from afarray.runtime.eager import staged

__all__ = [
    "approx_max_k", "approx_min_k", "cumlogsumexp", "cummax", "cummin", "cumprod", "cumsum", "sort",
    "sort_key_val", "top_k",
]  # fmt: skip


@staged("x")
def _running(op: str, x: Array, axis: int, reverse: bool) -> Array:
    if reverse:
        return xp.flip(_running(op, xp.flip(x, axis), axis, False), axis)
    return accumulate(op, x, axis, x.dtype)


def cumsum(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """Return the running sum, in the operand's dtype."""
    return _running("add", operand, axis, reverse)


def cumprod(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """Return the running product, in the operand's dtype."""
    return _running("multiply", operand, axis, reverse)


def cummax(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """Return the largest element so far."""
    return _running("maximum", operand, axis, reverse)


def cummin(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """Return the smallest element so far."""
    return _running("minimum", operand, axis, reverse)


@staged("operand")
def cumlogsumexp(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """Return the logarithm of the running sum of exponentials, without overflow."""
    (x,) = matched("cumlogsumexp", operand, kinds="f")
    return associative_scan(xp.logaddexp, x, reverse, axis)


def sort(operand: Any, dimension: int = -1, is_stable: bool = True, num_keys: int = 1) -> Any:
    """Sort an array, or put several of one shape in the order of the first `num_keys` of them.

    Equal keys always keep their order, which `is_stable=False` allows too.
    """
    if isinstance(operand, tuple | list):
        return _sort(*operand, axis=dimension, keys=num_keys)
    return _sort(operand, axis=dimension, keys=num_keys)[0]


@staged("arrays")
def _sort(*arrays: Array, axis: int, keys: int) -> tuple[Array, ...]:
    if not 1 <= keys <= len(arrays):
        raise ValueError(f"num_keys must be from 1 to {len(arrays)}, not {keys}")
    if len({x.shape for x in arrays}) > 1:
        raise TypeError(f"sort needs arrays of one shape, not {[x.shape for x in arrays]}")
    if len(arrays) == 1:
        return (xp.sort(arrays[0], axis),)
    order = xp.lexsort(arrays[:keys][::-1], axis)
    return tuple(xp.take_along_axis(x, order, axis, mode="clip") for x in arrays)


def sort_key_val(
    keys: ArrayLike, values: ArrayLike, dimension: int = -1, is_stable: bool = True
) -> tuple[Array, Array]:
    """Sort keys, and put values in the same order."""
    return sort((keys, values), dimension, is_stable)


def approx_max_k(
    operand: ArrayLike, k: int, reduction_dimension: int = -1, recall_target: float = 0.95
) -> tuple[Array, Array]:
    """`top_k`, which is exact, and so meets any target of recall."""
    if not 0 < recall_target <= 1:
        raise ValueError(f"recall_target must be above 0 and at most 1, not {recall_target}")
    (x,) = matched("approx_max_k", xp.asarray(operand), kinds="f")
    return top_k(x, k, axis=reduction_dimension)


def approx_min_k(
    operand: ArrayLike, k: int, reduction_dimension: int = -1, recall_target: float = 0.95
) -> tuple[Array, Array]:
    """As `approx_max_k`, for the smallest elements."""
    values, positions = approx_max_k(xp.negative(operand), k, reduction_dimension, recall_target)
    return -values, positions
