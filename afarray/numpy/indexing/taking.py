"""Functions that read or replace the elements at given positions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT64
from afarray.core.settings import settings
from afarray.numpy.arguments import as_axis, refuse_in_place, refuse_out
from afarray.numpy.creation.basic import arange, asarray
from afarray.numpy.indexing.bounds import check_bounds, known_extremes, wrapped
from afarray.numpy.manipulation.shapes import ravel, stack
from afarray.numpy.ordering.searching import flatnonzero, result_size, where
from afarray.numpy.promotion import broadcast_all, promote
from afarray.runtime.bind import convert, reshape
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = [
    "choose",
    "compress",
    "extract",
    "place",
    "put",
    "put_along_axis",
    "take",
    "take_along_axis",
]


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
    return positions, {"mode": None if mode == "raise" else _or_default(mode)}


def _or_default(mode: str | None) -> str | None:
    return "fill" if mode is None and settings.as_jax else mode


@staged("positions", "extent", keep_weak=True)
def _wrap(positions: Array, extent: Any) -> Array:
    return wrapped(positions, extent)


def take_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    axis: int | None = -1,
    mode: str | None = None,
    fill_value: ArrayLike = None,
) -> Array:
    """Take from each line of `arr` along `axis` the elements that that line of `indices` names."""
    arr, indices, axis = _along_axis(arr, indices, axis, mode)
    return _take_along_axis(arr, indices, axis, _or_default(mode), fill_value)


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


def put_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int | None,
    inplace: bool = True,
    *,
    mode: str | None = None,
) -> Array:
    """Return `arr` with `values` where `take_along_axis` would read. It needs `inplace=False`."""
    refuse_in_place(inplace, "put_along_axis")
    lines, indices, along = _along_axis(arr, indices, axis, mode)
    result = _put_along_axis(lines, indices, values, along, mode)
    return reshape(result, as_operand(arr).shape)


@staged("arr", "indices", "values", keep_weak=True)
def _put_along_axis(
    arr: Array, indices: Array, values: Array, axis: int, mode: str | None
) -> Array:
    return arr.at[_lines(arr, indices, axis)].set(values, mode=mode or "drop")


def put(
    a: ArrayLike, ind: ArrayLike, v: ArrayLike, mode: str | None = None, *, inplace: bool = True
) -> Array:
    """Return `a` with the values `v`, repeated as needed, at flat positions; see `take` for `mode`.

    It needs `inplace=False`.
    """
    refuse_in_place(inplace, "put")
    a = as_operand(a)
    positions, options = _resolve(ravel(_as_positions(ind)), a.size, mode)
    if positions.size and not a.size:
        raise IndexError("cannot replace elements of an empty array")
    values = asarray(v, a.dtype)
    if not values.size:
        return asarray(a, copy=True)
    values = take(values, arange(positions.size), mode="wrap")
    return reshape(ravel(a).at[positions].set(values, **options), a.shape)


def place(arr: ArrayLike, mask: ArrayLike, vals: ArrayLike, *, inplace: bool = True) -> Array:
    """Return `arr` with `vals`, repeated as needed, in turn where `mask` holds.

    It needs `inplace=False`.
    """
    refuse_in_place(inplace, "place")
    return _place(arr, mask, vals)


@staged("arr", "mask", "vals")
def _place(arr: Array, mask: Array, vals: Array) -> Array:
    if mask.size != arr.size:
        raise ValueError("place: mask and data must be the same size")
    if not vals.size:
        raise ValueError("Cannot insert from an empty array!")
    mask = convert(ravel(mask), BOOL)
    chosen = take(convert(vals, arr.dtype), mask.cumsum() - 1, mode="wrap")
    return reshape(where(mask, chosen, ravel(arr)), arr.shape)


def compress(
    condition: ArrayLike,
    a: ArrayLike,
    axis: int | None = None,
    *,
    size: int | None = None,
    fill_value: ArrayLike = 0,
    out: None = None,
) -> Array:
    """Keep the slices along an axis, by default of the flattened array, where `condition` holds.

    With `size`, which `jit` needs, they are cut to that many or padded with `fill_value`.
    """
    refuse_out(out)
    condition, a = as_operand(condition), as_operand(a)
    if condition.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    count = result_size(condition, size, "compress")
    if size is None:
        return take(a, flatnonzero(condition, size=count), axis)
    positions = flatnonzero(condition, size=count, fill_value=a.size + condition.size)
    return take(a, positions, axis, mode="fill", fill_value=fill_value)


def extract(
    condition: ArrayLike, arr: ArrayLike, *, size: int | None = None, fill_value: ArrayLike = 0
) -> Array:
    """Return the elements where `condition` holds, both being flattened; see `compress`."""
    condition = as_operand(condition)
    count = result_size(condition, size, "extract")
    if size is None:
        return take(arr, flatnonzero(condition, size=count))
    return compress(ravel(condition), arr, size=count, fill_value=fill_value)


def choose(
    a: ArrayLike, choices: Sequence[ArrayLike], out: None = None, mode: str = "raise"
) -> Array:
    """Take each element from the choice that `a` numbers there; `mode` may be "wrap" or "clip".

    Traced numbers cannot be checked, so there "raise" clips.
    """
    refuse_out(out)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if not len(choices):
        raise ValueError("0-length sequence.")
    numbers = _as_positions(a)
    extremes = known_extremes(numbers) if mode == "raise" else None
    if extremes and not (extremes[0] >= 0 and extremes[1] < len(choices)):
        raise ValueError("invalid entry in choice array")
    return _choose(numbers, *choices, wrap=mode == "wrap")


@staged("numbers", "choices", keep_weak=True)
def _choose(numbers: Array, *choices: Array, wrap: bool) -> Array:
    numbers, *spread = broadcast_all([numbers, *promote(*choices)])
    numbers, options = _resolve(numbers[None], len(choices), "wrap" if wrap else "clip")
    stacked = stack(spread)
    return stacked.at[_lines(stacked, numbers, 0)].get(**options)[0]
