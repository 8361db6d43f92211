"""Primitives that order the last axis: ascending and stable, with NaN last and zeros tied.

A device is given those after `argsort` only if it lists them among its `extensions`.
"""

from __future__ import annotations

from afarray.core.dtypes import INT64
from afarray.core.primitive import primitive, require
from afarray.core.types import ArrayType, array_type


def _check(x: ArrayType) -> None:
    require(x.ndim and x.dtype.kind != "c", "sorting needs real values along an axis", x)


@primitive
def sort(x: ArrayType) -> ArrayType:
    """The elements of each row in order."""
    _check(x)
    return array_type(x.shape, x.dtype)


@primitive
def argsort(x: ArrayType) -> ArrayType:
    """The positions that `sort` takes the elements of each row from."""
    _check(x)
    return array_type(x.shape, INT64)


@primitive
def partition(x: ArrayType, *, rank: int) -> ArrayType:
    """Each row in any order that has no larger element before `rank`, and no smaller after."""
    _check(x)
    return array_type(x.shape, x.dtype)


@primitive
def argpartition(x: ArrayType, *, rank: int) -> ArrayType:
    """The positions of each row's elements in such an order."""
    _check(x)
    return array_type(x.shape, INT64)


@primitive
def top_k(x: ArrayType, *, k: int) -> ArrayType:
    """The positions of each row's `k` largest elements, largest first. Ties go to the first."""
    _check(x)
    require(0 < k <= x.shape[-1], "top_k needs a row of at least k elements", x, k)
    return array_type((*x.shape[:-1], k), INT64)


@primitive
def at_ranks(x: ArrayType, ranks: ArrayType) -> ArrayType:
    """Values that tie with those that `sort` puts at each row's `ranks`, which must be in range."""
    _check(x)
    require(ranks.shape[:-1] == x.shape[:-1] and ranks.dtype == INT64, "unlike rows", x, ranks)
    return array_type(ranks.shape, x.dtype)


@primitive
def flatnonzero(mask: ArrayType, fill: ArrayType, *, size: int) -> ArrayType:
    """The first `size` positions in each row that are true, padded with its one `fill`."""
    require(
        mask.dtype.kind == "b" and fill.shape == (*mask.shape[:-1], 1), "unlike rows", mask, fill
    )
    return array_type((*mask.shape[:-1], size), INT64)
