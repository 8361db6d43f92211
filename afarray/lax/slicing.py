"""Blocks of an array, at fixed starts or at traced ones."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.lax.arguments import per_axis
from afarray.numpy.arguments import as_axis, as_integers, as_shape
from afarray.numpy.indexing.bounds import as_signed, from_start
from afarray.ops import indexing
from afarray.runtime.bind import apply, convert
from afarray.runtime.eager import staged

__all__ = [
    "dynamic_index_in_dim", "dynamic_slice", "dynamic_slice_in_dim", "dynamic_update_index_in_dim",
    "dynamic_update_slice", "dynamic_update_slice_in_dim", "index_in_dim", "slice", "slice_in_dim",
]  # fmt: skip


@staged("operand", keep_weak=True)
def slice(
    operand: ArrayLike,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None = None,
) -> Array:
    """Return a block between fixed bounds, which must lie in order inside the array."""
    starts, limits = as_integers(start_indices), as_integers(limit_indices)
    bounds = zip(starts, limits, operand.shape, strict=False)
    if not len(starts) == len(limits) == operand.ndim or not all(
        0 <= start <= limit <= extent for start, limit, extent in bounds
    ):
        raise TypeError(f"a slice from {starts} to {limits} does not fit shape {operand.shape}")
    return operand[*map(builtins.slice, starts, limits, per_axis("strides", strides, operand.ndim))]


def _along(operand: ArrayLike, axis: int, value: Any, others: Any) -> list[Any]:
    """Return a value for each axis. `others` is a tuple for all of them, or one for any."""
    values = list(others) if isinstance(others, tuple) else [others] * xp.ndim(operand)
    values[as_axis(axis, len(values))] = value
    return values


def slice_in_dim(
    operand: ArrayLike,
    start_index: int | None,
    limit_index: int | None,
    stride: int = 1,
    axis: int = 0,
) -> Array:
    """`slice` along one axis. A bound may be None, or count from the end."""
    extent = xp.shape(operand)[axis]
    bounds = start_index or 0, extent if limit_index is None else limit_index
    start, limit = (bound + extent * (bound < 0) for bound in as_integers(bounds))
    limits = _along(operand, axis, limit, xp.shape(operand))
    return slice(operand, _along(operand, axis, start, 0), limits, _along(operand, axis, stride, 1))


def index_in_dim(operand: ArrayLike, index: int, axis: int = 0, keepdims: bool = True) -> Array:
    """Return one fixed position of one axis."""
    result = xp.asarray(operand)[*_along(operand, axis, int(index), builtins.slice(None))]
    return xp.expand_dims(result, axis) if keepdims else result


def _starts(x: Array, starts: Sequence[Array], sizes: Sequence[int], wrap: Any) -> list[Array]:
    if not len(starts) == len(sizes) == x.ndim or any(
        a > b for a, b in zip(sizes, x.shape, strict=True)
    ):
        raise TypeError(
            f"a slice of shape {tuple(sizes)} with {len(starts)} start(s) does not fit an array of "
            f"shape {x.shape}"
        )
    if any(start.ndim or start.dtype.kind not in "iu" for start in starts):
        raise TypeError("the start of a slice must be an integer scalar")
    axes = zip(
        starts, x.shape, wrap if isinstance(wrap, Sequence) else [wrap] * x.ndim, strict=True
    )
    return [(from_start if wraps else as_signed)(start, extent) for start, extent, wraps in axes]


def dynamic_slice(
    operand: ArrayLike,
    start_indices: Sequence[ArrayLike],
    slice_sizes: Sequence[int],
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """Return a block of a fixed size from starts that may be traced.

    A negative start counts from the end if allowed, and each is then moved so that the block fits.
    """
    return _slice(operand, *start_indices, sizes=as_shape(slice_sizes), wrap=allow_negative_indices)


@staged("x", "starts")
def _slice(x: ArrayLike, *starts: ArrayLike, sizes: tuple[int, ...], wrap: Any) -> Array:
    where = _starts(x, starts, sizes, wrap)
    return apply(indexing.slice_, x, *where, shape=sizes, steps=(1,) * x.ndim)


def dynamic_update_slice(
    operand: ArrayLike,
    update: ArrayLike,
    start_indices: Sequence[ArrayLike],
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """Return `operand` with `update` in the block that `dynamic_slice` would read."""
    return _update(operand, update, *start_indices, wrap=allow_negative_indices)


@staged("x", "values", "starts", keep_weak=True)
def _update(x: ArrayLike, values: ArrayLike, *starts: ArrayLike, wrap: Any) -> Array:
    if values.dtype != x.dtype and not values.weak_type:
        raise TypeError(f"an update of {values.dtype} does not match an array of {x.dtype}")
    where = _starts(x, starts, values.shape, wrap)
    return apply(indexing.update, x, convert(values, x.dtype), *where, steps=(1,) * x.ndim)


def dynamic_slice_in_dim(
    operand: ArrayLike,
    start_index: ArrayLike,
    slice_size: int,
    axis: int = 0,
    *,
    allow_negative_indices: bool = True,
) -> Array:
    """`dynamic_slice` along one axis."""
    starts = _along(operand, axis, start_index, 0)
    sizes = _along(operand, axis, slice_size, xp.shape(operand))
    return dynamic_slice(operand, starts, sizes, allow_negative_indices=allow_negative_indices)


def dynamic_index_in_dim(
    operand: ArrayLike,
    index: ArrayLike,
    axis: int = 0,
    keepdims: bool = True,
    *,
    allow_negative_indices: bool = True,
) -> Array:
    """`dynamic_slice` of one position of one axis."""
    result = dynamic_slice_in_dim(
        operand, index, 1, axis, allow_negative_indices=allow_negative_indices
    )
    return result if keepdims else result.squeeze(axis)


def dynamic_update_slice_in_dim(
    operand: ArrayLike,
    update: ArrayLike,
    start_index: ArrayLike,
    axis: int,
    *,
    allow_negative_indices: bool = True,
) -> Array:
    """`dynamic_update_slice` along one axis."""
    starts = _along(operand, axis, start_index, 0)
    return _update(operand, update, *starts, wrap=allow_negative_indices)


def dynamic_update_index_in_dim(
    operand: ArrayLike,
    update: ArrayLike,
    index: ArrayLike,
    axis: int,
    *,
    allow_negative_indices: bool = True,
) -> Array:
    """`dynamic_update_slice` of one position of one axis, which `update` may lack."""
    if xp.ndim(update) < xp.ndim(operand):
        update = xp.expand_dims(xp.asarray(update, xp.result_type(operand, update)), axis)
    return _update(operand, update, *_along(operand, axis, index, 0), wrap=allow_negative_indices)
