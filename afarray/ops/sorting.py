"""Primitives that order the last axis: ascending and stable, with NaN last and zeros tied."""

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
