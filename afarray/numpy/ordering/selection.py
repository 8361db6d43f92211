"""The elements of given ranks along an axis."""

from __future__ import annotations

import operator

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32
from afarray.numpy.arguments import as_axis, offers
from afarray.numpy.ordering.sorting import argsort, sort, take_rows
from afarray.ops import sorting
from afarray.runtime.bind import apply, convert, move_axis
from afarray.runtime.eager import staged

_FEW_RANKS = 6  # more take longer to select than a sort does


@staged("operand")
def top_k(operand: ArrayLike, k: int, *, axis: int = -1) -> tuple[Array, Array]:
    """Return the `k` largest elements along an axis, and their positions. Ties go to the first."""
    axis, last = as_axis(axis, operand.ndim), operand.ndim - 1
    rows = move_axis(operand, axis, last)
    if not 0 <= k <= rows.shape[-1]:
        raise ValueError(f"top_k cannot take {k} of {rows.shape[-1]} elements")
    if k and _selects(sorting.top_k.name, rows):
        order = apply(sorting.top_k, rows, k=operator.index(k))
    else:
        order = argsort(rows, descending=True)[..., :k]
    values, positions = (move_axis(x, last, axis) for x in (take_rows(rows, order), order))
    return values, convert(positions, INT32) if rows.shape[-1] <= 2**31 else positions


def at_ranks(rows: Array, ranks: Array) -> Array:
    """Return what a sort would put at these places in each row. They must be in range."""
    if 0 < ranks.shape[-1] <= _FEW_RANKS and _selects(sorting.at_ranks.name, rows):
        return apply(sorting.at_ranks, rows, ranks)
    return take_rows(sort(rows), ranks)


def _selects(name: str, rows: Array) -> bool:
    return rows.size > 0 and rows.dtype.kind != "c" and offers(name)
