"""Functions that read or replace the elements at given positions."""

from __future__ import annotations

from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT64
from afarray.numpy.arguments import as_axis, refuse_out
from afarray.numpy.creation import arange, asarray
from afarray.numpy.indexing.bounds import check_bounds
from afarray.numpy.manipulation import ravel
from afarray.runtime.bind import convert, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = ["take", "take_along_axis"]


def take(
    a: ArrayLike,
    indices: ArrayLike,
    axis: int | None = None,
    out: None = None,
    mode: str | None = None,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    fill_value: ArrayLike = None,
) -> Array:
    """Return the elements at `indices` along an axis, by default of the flattened array.

    `mode` is one of NumPy's "raise", "wrap" and "clip", or "fill" as for `x.at[...].get`.
    """
    refuse_out(out)
    a = as_operand(a)
    if axis is None or not a.ndim:
        a, axis = ravel(a), axis or 0
    axis = as_axis(axis, a.ndim)
    positions, options = _resolve(_as_positions(indices), a.shape[axis], mode)
    return a.at[(slice(None),) * axis + (positions,)].get(fill_value=fill_value, **options)


def _as_positions(indices: ArrayLike) -> Array:
    positions = as_operand(indices)
    if positions.dtype.kind == "b" or not (positions.size or hasattr(indices, "dtype")):
        return asarray(positions, INT64)
    if positions.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {positions.dtype}")
    return positions


def _resolve(positions: Array, extent: int, mode: str | None) -> tuple[Array, dict[str, Any]]:
    """Translate one of NumPy's modes into positions and keywords for `x.at`."""
    if mode == "wrap":
        return _wrap(positions, extent), {"mode": "clip"}
    if mode == "clip":
        return positions, {"mode": "clip", "wrap_negative_indices": False}
    return positions, {"mode": None if mode == "raise" else mode}


@staged("positions", "extent", keep_weak=True)
def _wrap(positions: Array, extent: Any) -> Array:
    return (positions if positions.itemsize == 8 else convert(positions, INT64)) % extent


def take_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    axis: int | None = -1,
    mode: str | None = None,
    fill_value: ArrayLike = None,
) -> Array:
    """Take from each line of `arr` along `axis` the elements that that line of `indices` names."""
    arr, indices, axis = _along_axis(arr, indices, axis, mode)
    return _take_along_axis(arr, indices, axis, mode, fill_value)


def _along_axis(
    arr: ArrayLike, indices: ArrayLike, axis: int | None, mode: str | None
) -> tuple[Array, Array, int]:
    arr, indices = as_operand(ravel(arr) if axis is None else arr), as_operand(indices)
    axis = as_axis(axis or 0, arr.ndim)
    if indices.dtype.kind not in "iu":
        raise IndexError(f"`indices` must be an integer array, not one of {indices.dtype}")
    if indices.ndim != arr.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    if mode is None:
        check_bounds(indices, axis, arr.shape[axis])
    return arr, indices, axis


@staged("arr", "indices", "fill_value", keep_weak=True)
def _take_along_axis(
    arr: Array, indices: Array, axis: int, mode: str | None, fill_value: Any = None
) -> Array:
    return arr.at[_lines(arr, indices, axis)].get(mode=mode or "clip", fill_value=fill_value)


def _lines(arr: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    """Return the index that has `indices` on one axis and each element's own place on the rest."""
    return tuple(
        indices
        if number == axis
        else reshape(arange(extent), (extent,) + (1,) * (arr.ndim - number - 1))
        for number, extent in enumerate(arr.shape)
    )
