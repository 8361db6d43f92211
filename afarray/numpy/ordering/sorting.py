"""Sorting, and searching what is sorted.

Every sort is stable, whatever `kind` and `stable` ask for. NaN orders after all numbers, the two
zeros are equal, and complex numbers order by their real parts first.
"""

from __future__ import annotations

from collections.abc import Sequence

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import COMPLEX64, COMPLEX128, INT32, INT64, as_dtype
from afarray.numpy.arguments import as_axis, as_integers, narrow, offers
from afarray.numpy.manipulation.shapes import flip, ravel
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import broadcast_all, promote
from afarray.ops import indexing, movement, sorting
from afarray.runtime.bind import apply, broadcast, convert, filled, move_axis, reshape
from afarray.runtime.eager import staged

__all__ = [
    "argpartition",
    "argsort",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "sort_complex",
]

_SORTED_ROW = 2**13  # up to which a sort in local memory is quicker than a selection

_SORT_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")
_SEARCH_METHODS = ("scan", "scan_unrolled", "sort", "compare_all")


def take_rows(x: Array, positions: Array) -> Array:
    """Index the axis of `x` that is the last of `positions`, in each matrix or row of a stack."""
    *leading, _ = positions.shape
    stack = [
        reshape(apply(movement.iota, size=size, dtype=INT64), (size,) + (1,) * (len(leading) - n))
        for n, size in enumerate(leading)
    ]
    return apply(indexing.gather, x, *broadcast_all([*stack, positions]))


def _keys(x: Array) -> list[Array]:
    """Return real keys that order as `x` does, the most significant last."""
    if x.dtype.kind != "c":
        return [x]
    real, imag = (convert(part != part, as_dtype("u1")) for part in (x.real, x.imag))
    return [x.imag, x.real, 2 * real + imag]


def _order(arrays: Sequence[Array]) -> Array:
    """Return the positions that sort the last axis by these arrays, the most significant last."""
    first, *others = (key for x in arrays for key in _keys(x))
    if not first.size or first.shape[-1] == 1:
        return filled(0, first.shape, INT64)
    order = apply(sorting.argsort, first)
    for key in others:
        order = take_rows(order, apply(sorting.argsort, take_rows(key, order)))
    return order


def _rows(a: Array, axis: int | None) -> tuple[Array, int]:
    """Return `a` with the axis to sort last, and the place that the axis goes back to."""
    if axis is None:
        return ravel(a), 0
    axis = as_axis(axis, a.ndim)
    return move_axis(a, axis, a.ndim - 1), axis


def _check_options(kind: str | None, kinds: Sequence[str | None], order: None) -> None:
    if kind not in kinds:
        raise ValueError(f"kind must be one of {kinds}, not {kind!r}")
    if order is not None:
        raise ValueError("order= is not supported, because arrays have no fields")


@staged("a")
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = True,
    descending: bool = False,
) -> Array:
    """Return the elements in order along an axis, or with `axis=None` flattened.

    >>> xp.sort(xp.asarray([3.0, xp.nan, 1.0])).tolist()
    [1.0, 3.0, nan]
    """
    _check_options(kind, _SORT_KINDS, order)
    rows, axis = _rows(a, axis)
    if rows.size and rows.shape[-1] > 1:
        rows = flip(rows, -1) if descending else rows  # so that ties keep their order
        rows = take_rows(rows, _order([rows])) if a.dtype.kind == "c" else apply(sorting.sort, rows)
        rows = flip(rows, -1) if descending else rows
    return move_axis(rows, rows.ndim - 1, axis)


@staged("a")
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = True,
    descending: bool = False,
) -> Array:
    """Return the positions that `sort` takes its elements from."""
    _check_options(kind, _SORT_KINDS, order)
    rows, axis = _rows(a if a.ndim else ravel(a), axis)
    if descending:
        positions = rows.shape[-1] - 1 - flip(_order([flip(rows, -1)]), -1)
    else:
        positions = _order([rows])
    return move_axis(positions, rows.ndim - 1, axis)


@staged("a")
def sort_complex(a: ArrayLike) -> Array:
    """Sort along the last axis, and return the result as complex numbers."""
    if a.dtype.kind == "c":
        return sort(a)
    short = a.dtype.kind in "iu" and a.dtype.itemsize <= 2
    return convert(sort(a), COMPLEX64 if short else narrow(COMPLEX128))


def lexsort(keys: Sequence[ArrayLike] | ArrayLike, axis: int = -1) -> Array:
    """Return the positions that sort by the last key, then by the one before it, and so on."""
    if not len(keys):
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    return _lexsort(*keys, axis=axis)


@staged("keys")
def _lexsort(*keys: Array, axis: int) -> Array:
    if len({key.shape for key in keys}) > 1:
        raise ValueError("all keys need to be the same shape")
    if not keys[0].ndim:
        as_axis(axis, 1)
        return filled(0, (), INT64)
    axis, last = as_axis(axis, keys[0].ndim), keys[0].ndim - 1
    return move_axis(_order([move_axis(key, axis, last) for key in keys]), last, axis)


@staged("a")
def _partition(a: Array, ranks: tuple[int, ...], axis: int | None, positions: bool) -> Array:
    """Select where the device can. A sort is a partition too, about any number of ranks."""
    rows, axis = _rows(ravel(a) if positions and not a.ndim else a, axis)
    extent, primitive = rows.shape[-1], sorting.argpartition if positions else sorting.partition
    for rank in ranks:
        if a.size and not -extent <= rank < extent:
            raise ValueError(f"kth(={rank}) out of bounds ({extent})")
    selects = len(ranks) == 1 and a.size and a.dtype.kind != "c"
    if selects and offers(primitive.name):
        rows = apply(primitive, rows, rank=ranks[0] % extent)
    elif selects and extent > _SORTED_ROW and offers(sorting.at_ranks.name):
        rows = _split(rows, ranks[0] % extent, positions)
    else:
        rows = argsort(rows) if positions else sort(rows)
    return move_axis(rows, rows.ndim - 1, axis)


def _split(rows: Array, rank: int, positions: bool) -> Array:
    """Move the smaller elements before those that tie with one of a rank, and the larger after."""
    pivot = apply(sorting.at_ranks, rows, filled(rank, (*rows.shape[:-1], 1), INT64))
    extent, dtype = rows.shape[-1], INT32 if rows.size < 2**31 else INT64
    smaller, larger = _precedes(rows, pivot), _precedes(pivot, rows)
    before, after = (x.cumsum(-1, dtype) for x in (smaller, larger))
    own = apply(movement.iota, size=extent, dtype=dtype)
    tied = before[..., -1:] + own - before - after
    places = where(smaller, before - 1, where(larger, extent - after, tied)).reshape(-1, extent)
    places += apply(movement.iota, size=len(places), dtype=dtype)[:, None] * extent
    moved = broadcast(convert(own, INT64), rows.shape) if positions else rows
    empty = filled(0, (rows.size,), moved.dtype)
    arrays = empty, ravel(moved), ravel(places)
    return reshape(apply(indexing.scatter, *arrays, op="set", unique=True), rows.shape)


def partition(
    a: ArrayLike,
    kth: int | Sequence[int],
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """Put the element of rank `kth` in its place, with none larger before it or smaller after.

    The order on either side of it may differ between backends.
    """
    _check_options(kind, ("introselect",), order)
    return _partition(a, as_integers(kth), axis, positions=False)


def argpartition(
    a: ArrayLike,
    kth: int | Sequence[int],
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """Return positions that put the elements in an order such as `partition` gives."""
    _check_options(kind, ("introselect",), order)
    return _partition(a, as_integers(kth), axis, positions=True)


def _precedes(a: Array, b: Array) -> Array:
    """Tell where `a` sorts strictly before `b`."""

    def less(x: Array, y: Array) -> Array:
        return ~(y <= x) & (x == x) if x._type.kind == "f" else x < y

    first, *others = zip(_keys(a), _keys(b), strict=True)
    result = less(*first)
    for x, y in others:
        result = less(x, y) | (result & ~less(y, x))
    return result


@staged("a", "v", "sorter")
def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: str = "left",
    sorter: ArrayLike = None,
    *,
    method: str = "scan",
) -> Array:
    """Return where each of `v` goes in the sorted vector `a`: to the left or right of its equals.

    `sorter` holds the positions that sort `a`. Each of JAX's `method`s is a binary search here.
    """
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right', not {side!r}")
    if method not in _SEARCH_METHODS:
        raise ValueError(f"method must be one of {_SEARCH_METHODS}, not {method!r}")
    if a.ndim != 1:
        raise ValueError(f"searchsorted needs a vector to search, but the shape is {a.shape}")
    if sorter is not None:
        if sorter.dtype.kind not in "iu" or sorter.ndim != 1:
            raise TypeError("sorter must be a vector of integers")
        if sorter.size != a.size:
            raise ValueError("sorter.size must equal a.size")
        a = apply(indexing.gather, a, convert(sorter, INT64))
    a, v = promote(a, v)

    def is_passed(position: Array) -> Array:
        found = apply(indexing.gather, a, position)
        return _precedes(found, v) if side == "left" else ~_precedes(v, found)

    if not a.size:
        return filled(0, v.shape, INT64)
    low, remaining = filled(0, v.shape, INT32 if a.size < 2**31 else INT64), a.size
    while remaining > 1:
        middle = low + remaining // 2
        low = where(is_passed(middle), middle, low)
        remaining -= remaining // 2
    return convert(low + is_passed(low), INT64)
