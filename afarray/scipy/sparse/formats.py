"""The CSR, CSC and COO formats, and the arguments that their constructors take."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, ShapeLike, as_shape
from afarray.numpy.indexing.bounds import known_extremes
from afarray.scipy.sparse.base import Sparse
from afarray.scipy.sparse.products import Product, by_rows
from afarray.scipy.sparse.structure import (
    as_indices,
    at_once,
    compress,
    expand,
    index_dtype,
    longest_run,
    merge,
    within,
)


def _as_data(values: ArrayLike, dtype: DTypeLike, *indices: Array) -> Array:
    with at_once(values):
        data = xp.asarray(values, dtype)
    if any(data.shape != x.shape for x in indices):
        shapes = " and ".join(str(x.shape) for x in (data, *indices))
        raise ValueError(f"data and its indices must be vectors of one length, not {shapes}")
    return data


def _extent(indices: Array) -> int:
    if (extremes := known_extremes(indices)) is None:
        raise ValueError(
            "cannot infer the shape from indices that are empty or traced; pass shape="
        )
    return extremes[1] + 1


def _matrix_shape(shape: ShapeLike) -> Shape:
    if len(extents := as_shape(shape)) != 2:
        raise ValueError(f"a sparse matrix has two axes, so its shape cannot be {extents}")
    return extents


class _Format(Sparse):
    def __init__(
        self, arg1: Any, shape: ShapeLike = None, dtype: DTypeLike = None, copy: bool = False
    ) -> None:
        """Take any matrix, a shape, `(data, (row, col))` or `(data, indices, indptr)`.

        `copy` changes nothing, since arrays are immutable.
        """
        shape = None if shape is None else _matrix_shape(shape)
        made = self._parse(arg1, shape, dtype)
        if shape not in (None, made.shape):
            raise ValueError(f"inconsistent shapes {shape} and {made.shape}")
        self._become(made.asformat(self.format))

    def _parse(self, given: Any, shape: Any, dtype: DTypeLike) -> Sparse:
        if isinstance(given, Sparse):
            return given if dtype is None else given.astype(dtype)
        if hasattr(given, "tocoo"):  # one of SciPy's
            host, shape = given.asformat(self.format), _matrix_shape(given.shape)
            if self.format == "coo":
                return _from_coordinates(host.data, host.row, host.col, shape, dtype)
            given = host.data, host.indices, host.indptr
        if not isinstance(given, tuple):
            dense = xp.atleast_2d(given) if self._is_matrix and np.ndim(given) < 2 else given
            dense = _as_data(dense, dtype)
            shape = _matrix_shape(dense.shape)
            with at_once(dense):
                rows, columns = xp.nonzero(dense)
                return _from_coordinates(dense[rows, columns], rows, columns, shape, dtype)
        if len(given) == 3 and isinstance(self, _Compressed):
            return self._from_runs(*given, shape=shape, dtype=dtype)
        if len(given) == 2 and all(isinstance(x, int | np.integer) for x in given):
            return _from_coordinates([], [], [], _matrix_shape(given), dtype)
        if len(given) != 2 or len(given[1]) != 2:
            raise ValueError(f"unrecognized {type(self).__name__} constructor input")
        return _from_coordinates(given[0], given[1][0], given[1][1], shape, dtype)


def _from_coordinates(data: Any, row: Any, col: Any, shape: Any, dtype: DTypeLike) -> Sparse:
    row, col = as_indices(row, "row"), as_indices(col, "col")
    data, shape = _as_data(data, dtype, row, col), shape or (_extent(row), _extent(col))
    narrow = index_dtype(*shape, len(data))
    row, col = within(row, shape[0], narrow, "row"), within(col, shape[1], narrow, "col")
    return coo_array._from_entries(shape, data, row, col)


class _Compressed(_Format):
    """Runs of entries, one for each row or each column."""

    _step: int  # 1 or -1, which turns a pair (row, column) into (run, place in the run) and back

    @property
    def indices(self) -> Array:
        """Each entry's column, or in CSC its row."""
        return self._indices[0]

    @property
    def indptr(self) -> Array:
        """Where each row's entries start, or in CSC each column's, and then their number."""
        return self._indices[1]

    @classmethod
    def _from_runs(cls, *parts: Any, shape: Any, dtype: DTypeLike) -> Self:
        indices, starts = as_indices(parts[1], "indices"), as_indices(parts[2], "indptr")
        data = _as_data(parts[0], dtype, indices)
        shape = shape or (len(starts) - 1, _extent(indices))[:: cls._step]
        runs, extent = shape[:: cls._step]
        if len(starts) != runs + 1 or not len(starts):
            raise ValueError(f"indptr must have {runs + 1} elements, not {len(starts)}")
        narrow = index_dtype(*shape, len(data))
        starts = within(starts, len(data) + 1, narrow, "indptr")
        longest = longest_run(starts)
        first, count = known_extremes(starts) or (0, len(data))
        if first:
            raise ValueError(f"indptr must start with 0, not {first}")
        if count < len(data):
            with at_once(indices):
                indices = indices[:count]
            data = data[:count]
        indices = within(indices, extent, narrow, "indices")
        return cls.tree_unflatten((shape, longest), (data, indices, starts))

    @classmethod
    def _from_entries(cls, shape: Shape, data: Array, rows: Array, columns: Array) -> Self:
        narrow = index_dtype(*shape, len(data))
        with at_once(rows, columns):
            places = (rows.astype(narrow), columns.astype(narrow))[:: cls._step]
        data, runs, indices = merge(data, *places)
        starts = compress(runs, shape[:: cls._step][0])
        return cls.tree_unflatten((shape, longest_run(starts)), (data, indices, starts))

    def _merged(self) -> Self:
        return self._from_entries(self.shape, self.data, *self._coordinates())

    def _coordinates(self) -> Any:
        return (expand(self.indptr, self.nnz), self.indices)[:: self._step]

    def transpose(self) -> Sparse:
        other = self._kin("csc" if self.format == "csr" else "csr")
        return other.tree_unflatten((self.shape[::-1], self._longest), self.tree_flatten()[0])


class csr_array(_Compressed):
    """Compressed sparse rows, the format for products. `*` multiplies entry by entry."""

    format, _step = "csr", 1

    def _lay_out(self) -> Product:
        return by_rows(self.data, self.indices, self.indptr, self._longest)


class csc_array(_Compressed):
    """Compressed sparse columns, which the transpose of CSR is."""

    format, _step = "csc", -1


class coo_array(_Format):
    """Entries with their coordinates, in any order."""

    format = "coo"

    @property
    def coords(self) -> tuple[Array, Array]:
        return self._indices

    @property
    def row(self) -> Array:
        return self._indices[0]

    @property
    def col(self) -> Array:
        return self._indices[1]

    @classmethod
    def _from_entries(cls, shape: Shape, data: Array, rows: Array, columns: Array) -> Self:
        return cls.tree_unflatten((shape, None), (data, rows, columns))

    def _merged(self) -> Self:
        return self._from_entries(self.shape, *merge(self.data, *self._indices))

    def _coordinates(self) -> tuple[Array, Array]:
        return self._indices

    def transpose(self) -> Sparse:
        return self._from_entries(self.shape[::-1], self.data, self.col, self.row)


class csr_matrix(csr_array):
    """`csr_array`, but `*` is the matrix product and sums keep their axis."""

    _is_matrix = True


class csc_matrix(csc_array):
    """`csc_array`, but `*` is the matrix product and sums keep their axis."""

    _is_matrix = True


class coo_matrix(coo_array):
    """`coo_array`, but `*` is the matrix product and sums keep their axis."""

    _is_matrix = True


def issparse(x: object) -> bool:
    """Tell whether this is one of afarray's sparse matrices."""
    return isinstance(x, Sparse)
