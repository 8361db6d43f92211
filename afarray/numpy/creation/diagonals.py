"""Functions that read, build and index the diagonals and triangles of matrices."""

from __future__ import annotations

import operator
from collections.abc import Callable

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT64
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, as_axis, chosen_dtype, refuse_in_place
from afarray.numpy.creation.basic import arange, eye, ones, tril, zeros
from afarray.numpy.manipulation import shapes
from afarray.numpy.manipulation.shapes import concatenate, moveaxis, ravel
from afarray.numpy.ordering.searching import nonzero, where
from afarray.ops import indexing
from afarray.runtime.bind import apply, convert, reshape, scalar
from afarray.runtime.eager import staged

__all__ = [
    "diag",
    "diag_indices",
    "diag_indices_from",
    "diagflat",
    "diagonal",
    "fill_diagonal",
    "mask_indices",
    "tri",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
]


@staged("a")
def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a diagonal of the matrices that two axes span, as a new last axis."""
    if a.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    axes, offset = (as_axis(axis1, a.ndim), as_axis(axis2, a.ndim)), operator.index(offset)
    if axes[0] == axes[1]:
        raise ValueError("axis1 and axis2 cannot be the same")
    matrices = moveaxis(a, axes, (-2, -1))
    *batch, rows, columns = matrices.shape
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(rows - row, columns - column), 0)
    start, step = row * columns + column, columns + 1
    return reshape(matrices, (*batch, rows * columns))[..., start : start + length * step : step]


@staged("v")
def diag(v: ArrayLike, k: int = 0) -> Array:
    """Return diagonal `k` of a matrix, or the matrix that has a vector there and zeros elsewhere.

    >>> xp.diag(xp.asarray([1, 2])).tolist()
    [[1, 0], [0, 2]]
    """
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    k = operator.index(k)
    padded = concatenate([v, zeros(abs(k), v.dtype)]) if k else v
    on_diagonal = eye(padded.size, k=k, dtype=BOOL)
    return where(on_diagonal, padded[:, None] if k > 0 else padded, scalar(0, v.dtype))


@staged("v")
def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """Return the matrix that has the flattened array on diagonal `k`."""
    return diag(ravel(v), k)


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """Return the indices of the main diagonal of an array with `ndim` axes of size `n`."""
    return (arange(operator.index(n)),) * ndim


def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    """Return the indices of the main diagonal of an array whose axes have one size."""
    shape = shapes.shape(arr)
    if len(shape) < 2 or len(set(shape)) > 1:
        raise ValueError(f"the array must have two or more axes of equal length, not {shape}")
    return diag_indices(shape[0], len(shape))


@staged("a", "val", keep_weak=True)
def fill_diagonal(
    a: ArrayLike, val: ArrayLike, wrap: bool = False, *, inplace: bool = True
) -> Array:
    """Return a copy with `val`, repeated as needed, on the main diagonal. Pass `inplace=False`.

    With `wrap`, the diagonal of a tall matrix starts again after each square and one more row.
    """
    refuse_in_place(inplace, "fill_diagonal")
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"the array must be a matrix or have axes of equal length, not {a.shape}")
    step = sum(a.shape[1] ** power for power in range(a.ndim))
    count = len(range(0, a.size, step)) if wrap else min(a.shape)
    values = ravel(convert(val, a.dtype))
    if not (count and values.size):
        return a
    values = apply(indexing.gather, values, arange(count) % values.size)
    flat = apply(indexing.update, ravel(a), values, scalar(0, INT64), steps=(step,))
    return reshape(flat, a.shape)


@staged("k")
def tri(N: int, M: int | None = None, k: ArrayLike = 0, dtype: DTypeLike = None) -> Array:
    """Return a matrix with ones on and below diagonal `k`, and zeros above it."""
    shape = (max(N, 0), max(N if M is None else M, 0))
    return tril(ones(shape, chosen_dtype(dtype)), k)


def _count_below(rows: int, columns: int, k: int) -> int:
    """Return how many elements of a matrix lie on or below diagonal `k`."""
    return sum(min(max(row + k + 1, 0), columns) for row in range(rows))


@staged()
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """Return the indices of the elements on and below diagonal `k` of an n-by-m matrix."""
    lower = tri(n, m, k, BOOL)
    rows, columns = lower.shape
    return nonzero(lower, size=_count_below(rows, columns, k))


@staged()
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """Return the indices of the elements on and above diagonal `k` of an n-by-m matrix."""
    upper = ~tri(n, m, k - 1, BOOL)
    rows, columns = upper.shape
    return nonzero(upper, size=upper.size - _count_below(rows, columns, k - 1))


def _matrix_shape(arr: ArrayLike) -> Shape:
    shape = shapes.shape(arr)
    if len(shape) != 2:
        raise ValueError("input array must be 2-d")
    return shape


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    """Return `tril_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape(arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, ...]:
    """Return `triu_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape(arr)
    return triu_indices(rows, k, columns)


def mask_indices(
    n: int, mask_func: Callable[[Array, int], Array], k: int = 0, *, size: int | None = None
) -> tuple[Array, ...]:
    """Return the indices that a function such as `triu` keeps of an n-by-n matrix."""
    return nonzero(mask_func(ones((n, n), int), k), size=size)
