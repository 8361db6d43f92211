"""Sparse matrices made of diagonals, Kronecker products and blocks. The default format is CSR."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_integers, as_shape, chosen_dtype
from afarray.scipy.sparse.base import Sparse, format_class, gathered
from afarray.scipy.sparse.formats import coo_array, coo_matrix
from afarray.scipy.sparse.structure import at_once, index_dtype


def _finished(
    entries: Sparse, format: str | None, is_matrix: bool, dtype: DTypeLike = None
) -> Sparse:
    return format_class(format or "csr", is_matrix)(entries, dtype=dtype)


def _as_blocks(blocks: Sequence[Any]) -> tuple[list[Any], bool]:
    """Convert all but None. As in SciPy, the result is a `_matrix` unless one is an `_array`."""
    arrays = [
        not x._is_matrix if isinstance(x, Sparse) else type(x).__name__.endswith("_array")
        for x in blocks
    ]
    return [None if x is None else coo_matrix(x) for x in blocks], not any(arrays)


def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: ShapeLike = None,
    format: str | None = None,
    dtype: DTypeLike = None,
) -> Sparse:
    """Put each of `diagonals` that many places above the main one. A scalar fills its diagonal."""
    if not np.ndim(offsets) and (not len(diagonals) or not xp.ndim(diagonals[0])):
        diagonals = [diagonals]
    diagonals, offsets = [xp.atleast_1d(x) for x in diagonals], as_integers(offsets)
    if len(diagonals) != len(offsets) or len(set(offsets)) < len(offsets) or not offsets:
        raise ValueError(
            f"{len(diagonals)} diagonals need as many different offsets, not {offsets}"
        )
    shape = as_shape((len(diagonals[0]) + abs(offsets[0]),) * 2 if shape is None else shape)
    blocks = []
    for values, k in zip(diagonals, offsets, strict=True):
        length = min(shape[0] + min(k, 0), shape[1] - max(k, 0))
        if length < 0 or values.ndim > 1 or 1 != len(values) < length:
            raise ValueError(
                f"a diagonal of shape {values.shape} does not fit offset {k} of {shape}"
            )
        with at_once():
            places = xp.arange(length)
        data = xp.broadcast_to(values[:length], (length,))
        block = coo_array._from_entries((length, length), data, places, places)
        blocks.append((block, max(-k, 0), max(k, 0)))
    entries = gathered(shape, blocks)
    entries.data = entries.data * 1.0 if dtype is None else entries.data.astype(dtype)
    return _finished(entries._pruned(), format, False)


def diags(
    diagonals: Any,
    offsets: Any = 0,
    shape: ShapeLike = None,
    format: str | None = None,
    dtype: DTypeLike = None,
) -> Sparse:
    """`diags_array`, for a `_matrix`."""
    made = diags_array(diagonals, offsets=offsets, shape=shape, format=format, dtype=dtype)
    return _finished(made, format, True)


def eye_array(
    m: int, n: int | None = None, *, k: int = 0, dtype: DTypeLike = float, format: str | None = None
) -> Sparse:
    """Return ones on the diagonal that is k places above the main one."""
    shape = (m, m if n is None else n)
    return diags_array([1], offsets=k, shape=shape, format=format, dtype=chosen_dtype(dtype))


def eye(
    m: int, n: int | None = None, k: int = 0, dtype: DTypeLike = float, format: str | None = None
) -> Sparse:
    """`eye_array`, for a `_matrix`."""
    return _finished(eye_array(m, n, k=k, dtype=dtype, format=format), format, True)


def identity(n: int, dtype: DTypeLike = float, format: str | None = None) -> Sparse:
    """Return the identity, as a `_matrix`."""
    return eye(n, dtype=dtype, format=format)


def kron(A: Any, B: Any, format: str | None = None) -> Sparse:
    """Return the Kronecker product."""
    (a, b), is_matrix = _as_blocks([A, B])
    shape = (a.shape[0] * b.shape[0], a.shape[1] * b.shape[1])
    with at_once(a.coords, b.coords):
        rows, columns = (
            (outer.astype(index_dtype(*shape))[:, None] * extent + inner).ravel()
            for outer, inner, extent in zip(a.coords, b.coords, b.shape, strict=True)
        )
    data = (a.data[:, None] * b.data).ravel()
    return _finished(coo_array._from_entries(shape, data, rows, columns), format, is_matrix)


def kronsum(A: Any, B: Any, format: str | None = None) -> Sparse:
    """Return `kron(I, A) + kron(B, I)` for square matrices."""
    (a, b), is_matrix = _as_blocks([A, B])
    if a.shape[0] != a.shape[1] or b.shape[0] != b.shape[1]:
        raise ValueError(f"kronsum needs square matrices, not shapes {a.shape} and {b.shape}")
    left, right = identity(b.shape[0], a.dtype), identity(a.shape[0], b.dtype)
    return _finished(kron(left, a, "coo") + kron(b, right, "coo"), format, is_matrix)


def bmat(blocks: Any, format: str | None = None, dtype: DTypeLike = None) -> Sparse:
    """Join rows of blocks, among which None stands for zeros."""
    if len({len(row) for row in blocks}) != 1:
        raise ValueError("blocks must be rows of one length")
    flat, is_matrix = _as_blocks([block for row in blocks for block in row])
    grid = itertools.product(range(len(blocks)), range(len(blocks[0])))
    given = {place: block for place, block in zip(grid, flat, strict=True) if block is not None}
    tops, lefts = (
        _edges({at: block.shape for at, block in given.items()}, axis) for axis in (0, 1)
    )
    placed = [(block, tops[i], lefts[j]) for (i, j), block in given.items()]
    return _finished(gathered((tops[-1], lefts[-1]), placed), format, is_matrix, dtype)


def _edges(shapes: dict[Any, Shape], axis: int) -> list[int]:
    extents = [0] * (1 + max(place[axis] for place in shapes))
    for place, shape in shapes.items():
        extents[place[axis]] = shape[axis]
    if any(extents[place[axis]] != shape[axis] for place, shape in shapes.items()):
        raise ValueError(f"blocks of these shapes do not line up: {shapes}")
    return [0, *itertools.accumulate(extents)]


def block_array(blocks: Any, *, format: str | None = None, dtype: DTypeLike = None) -> Sparse:
    """`bmat`, for an `_array`."""
    return _finished(bmat(blocks, format, dtype), format, False)


def hstack(blocks: Sequence[Any], format: str | None = None, dtype: DTypeLike = None) -> Sparse:
    """Join matrices side by side."""
    return bmat([blocks], format, dtype)


def vstack(blocks: Sequence[Any], format: str | None = None, dtype: DTypeLike = None) -> Sparse:
    """Join matrices one below another."""
    return bmat([[block] for block in blocks], format, dtype)


def block_diag(mats: Sequence[Any], format: str | None = None, dtype: DTypeLike = None) -> Sparse:
    """Put matrices along the diagonal."""
    blocks, is_matrix = _as_blocks(mats)
    tops, lefts = ([0, *itertools.accumulate(x.shape[axis] for x in blocks)] for axis in (0, 1))
    placed = list(zip(blocks, tops, lefts, strict=False))
    return _finished(gathered((tops[-1], lefts[-1]), placed), format, is_matrix, dtype)
