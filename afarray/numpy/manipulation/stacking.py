"""Functions that split arrays, assemble them from blocks, and turn them."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from numpy.exceptions import AxisError

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import DTypeLike, as_axis, as_integers
from afarray.numpy.creation.basic import array, asarray
from afarray.numpy.creation.coordinates import slice_values
from afarray.numpy.manipulation.shapes import concatenate, flip, moveaxis, swapaxes
from afarray.numpy.promotion import common_dtype
from afarray.runtime.bind import reshape
from afarray.runtime.eager import staged

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block",
    "c_",
    "column_stack",
    "dsplit",
    "dstack",
    "fliplr",
    "flipud",
    "hsplit",
    "r_",
    "rollaxis",
    "rot90",
    "split",
    "vsplit",
]


def part(x: Array, axis: int, start: int | None, stop: int | None) -> Array:
    """Return `x[start:stop]` along a non-negative axis."""
    return x[(*[slice(None)] * axis, slice(start, stop))]


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cut an array at these positions, or into this many pieces, the longer ones first."""
    ary = asarray(ary)
    axis = as_axis(axis, ary.ndim)
    if _is_count(indices_or_sections):
        sections = int(indices_or_sections)
        if sections <= 0:
            raise ValueError("number sections must be larger than 0.")
        length, longer = divmod(ary.shape[axis], sections)
        cuts = tuple(number * length + min(number, longer) for number in range(1, sections))
    else:
        cuts = as_integers(indices_or_sections)
    return [part(ary, axis, *ends) for ends in itertools.pairwise((None, *cuts, None))]


def _is_count(indices_or_sections: Any) -> bool:
    listed = isinstance(indices_or_sections, Sequence)
    return not listed and getattr(indices_or_sections, "ndim", 0) == 0


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cut an array at these positions, or into this many equal pieces.

    >>> [piece.tolist() for piece in xp.split(xp.arange(5), [2, 3])]
    [[0, 1], [2], [3, 4]]
    """
    ary = asarray(ary)
    if _is_count(indices_or_sections):
        if ary.shape[as_axis(axis, ary.ndim)] % int(indices_or_sections):
            raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def _with_rank(ary: ArrayLike, rank: int, name: str) -> Array:
    ary = asarray(ary)
    if ary.ndim < rank:
        raise ValueError(f"{name} only works on arrays of {rank} or more dimensions")
    return ary


def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """Split along the second axis, or along a vector's only one."""
    ary = _with_rank(ary, 1, "hsplit")
    return split(ary, indices_or_sections, min(1, ary.ndim - 1))


def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """Split along the first axis."""
    return split(_with_rank(ary, 2, "vsplit"), indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """Split along the third axis."""
    return split(_with_rank(ary, 3, "dsplit"), indices_or_sections, 2)


def _raise_rank(x: Array, rank: int) -> Array:
    if x.ndim >= rank:
        return x
    padded = (1,) * (min(rank, 2) - x.ndim) + x.shape
    return reshape(x, padded + (1,) * (rank - len(padded)))


def _at_least(arrays: Sequence[ArrayLike], rank: int) -> Any:
    results = tuple(_raise_rank(asarray(x), rank) for x in arrays)
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: ArrayLike) -> Any:
    """Return each argument with at least one dimension; several give a tuple."""
    return _at_least(arys, 1)


def atleast_2d(*arys: ArrayLike) -> Any:
    """Return each argument with at least two dimensions: a vector becomes a row."""
    return _at_least(arys, 2)


def atleast_3d(*arys: ArrayLike) -> Any:
    """Return each argument with at least three dimensions: (1, N, 1) or (M, N, 1)."""
    return _at_least(arys, 3)


def _members(tup: Any) -> Any:
    if not hasattr(tup, "__getitem__"):
        raise TypeError(f"arrays to stack must be a list or a tuple, not {type(tup).__name__}")
    return tup


def dstack(tup: Sequence[ArrayLike], dtype: DTypeLike = None) -> Array:
    """Join arrays along their third axis."""
    return _dstack(*_members(tup), dtype=dtype)


@staged("arrays")
def _dstack(*arrays: Array, dtype: DTypeLike) -> Array:
    return concatenate([_raise_rank(x, 3) for x in arrays], 2, dtype)


def column_stack(tup: Sequence[ArrayLike]) -> Array:
    """Join arrays side by side, with each vector as a column."""
    return _column_stack(*_members(tup))


@staged("arrays")
def _column_stack(*arrays: Array) -> Array:
    return concatenate([x if x.ndim > 1 else reshape(x, (x.size, 1)) for x in arrays], 1)


def block(arrays: Any) -> Array:
    """Assemble nested lists of blocks: the innermost lists join along the last axis."""
    blocks: list[ArrayLike] = []

    def layout_of(item: Any) -> tuple[Any, int]:
        """Return the nesting, with each block's number in its place, and its depth."""
        if isinstance(item, tuple):
            raise TypeError("only lists can be used to arrange blocks, not tuples")
        if not isinstance(item, list):
            blocks.append(item)
            return len(blocks) - 1, 0
        if not item:
            raise ValueError("a list of blocks cannot be empty")
        layouts, depths = zip(*map(layout_of, item), strict=True)
        if len(set(depths)) > 1:
            raise ValueError(f"list depths are mismatched: {depths}")
        return layouts, depths[0] + 1

    layout, depth = layout_of(arrays)
    return _block(*blocks, layout=layout, depth=depth)


@staged("blocks")
def _block(*blocks: Array, layout: Any, depth: int) -> Array:
    rank = max(depth, *(x.ndim for x in blocks))

    def assemble(item: Any, level: int) -> Array:
        if not level:
            return array(blocks[item], ndmin=rank)
        return concatenate([assemble(inner, level - 1) for inner in item], -level)

    return assemble(layout, depth)


class Concatenator:
    """Joins the arrays, scalars and ranges in its square brackets, as `r_` and `c_`.

    A leading string "axis,ndmin,position" sets the axis to join along, the least number of
    dimensions, and where an entry with fewer has its own; "r" and "c" ask for a row or a column.

    >>> xp.r_[0:3, 7, [8, 9]].tolist()
    [0, 1, 2, 7, 8, 9]
    """

    def __init__(self, axis: int, ndmin: int, position: int) -> None:
        self._defaults = (axis, ndmin, position)

    def __getitem__(self, key: Any) -> Array:
        entries = list(key) if isinstance(key, tuple) else [key]
        directive = entries.pop(0) if entries and isinstance(entries[0], str) else None
        if any(isinstance(entry, str) for entry in entries):
            raise ValueError("special directives must be the first entry.")
        axis, ndmin, position = self._settings(directive)
        operands = [slice_values(x) if isinstance(x, slice) else x for x in entries]
        result = _join_entries(*operands, axis=axis, ndmin=ndmin, position=position)
        if directive in ("r", "c") and result.ndim == 1:
            return reshape(result, (1, result.size) if directive == "r" else (result.size, 1))
        return result

    def _settings(self, directive: str | None) -> tuple[int, ...]:
        if directive is None or directive in ("r", "c"):
            return self._defaults
        try:
            given = tuple(map(int, directive.split(",")))[:3]
        except ValueError:
            raise ValueError(f"unknown special directive {directive!r}") from None
        return given + self._defaults[len(given) :]


@staged("entries", keep_weak=True)
def _join_entries(*entries: Array, axis: int, ndmin: int, position: int) -> Array:
    dtype, pieces = common_dtype(*entries), []
    for entry in entries:
        piece = array(entry, dtype, ndmin=ndmin)
        spare = piece.ndim - entry.ndim
        if spare and entry.ndim:
            first = position if position >= 0 else position + spare + 1
            piece = moveaxis(piece, range(spare, ndmin), range(first, first + entry.ndim))
        pieces.append(piece)
    return concatenate(pieces, axis)


r_ = Concatenator(axis=0, ndmin=1, position=-1)
c_ = Concatenator(axis=-1, ndmin=2, position=0)


def fliplr(m: ArrayLike) -> Array:
    """Reverse the order of the columns."""
    return flip(_with_rank(m, 2, "fliplr"), 1)


def flipud(m: ArrayLike) -> Array:
    """Reverse the order of the rows."""
    return flip(_with_rank(m, 1, "flipud"), 0)


@staged("m")
def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """Turn by `k` right angles, from the first of the two axes towards the second."""
    if len(axes) != 2:
        raise ValueError("len(axes) must be 2.")
    first, second = (as_axis(axis, m.ndim) for axis in axes)
    if first == second:
        raise ValueError("Axes must be different.")
    turns = operator.index(k) % 4
    flipped = flip(m, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


@staged("a")
def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """Move an axis so that it lies before the one that is now at `start`."""
    axis = as_axis(axis, a.ndim)
    if not -a.ndim <= start <= a.ndim:
        raise AxisError(f"'start' must lie in [{-a.ndim}, {a.ndim}], but it is {start}")
    start = start + a.ndim if start < 0 else start
    return moveaxis(a, axis, start - 1 if axis < start else start)
