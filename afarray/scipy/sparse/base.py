"""What sparse matrices of every format share: their arithmetic, and their place in pytrees."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType
from afarray.core.trace import is_traced, tracing, using_trace
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, as_axis
from afarray.runtime.operands import as_operand
from afarray.scipy.sparse.products import Product, by_entries
from afarray.scipy.sparse.structure import add_up, at_once, expand, index_dtype, merge, pick
from afarray.tree_util import register_pytree_node_class

_CLASSES: dict[tuple[str, bool], Any] = {}  # by format, and by whether `*` is the matrix product


class Sparse(ABC):
    """A matrix that stores some entries, and is zero elsewhere. Entries at one place add up."""

    format: ClassVar[str]
    _is_matrix: ClassVar[bool] = False
    ndim = 2
    __array_ufunc__ = None  # so that NumPy's operators give way to these

    data: Array
    shape: tuple[int, int]
    _indices: tuple[Array, Array]
    _longest: int | None  # of the compressed rows or columns, if it is known

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "format"):
            _CLASSES.setdefault((cls.format, cls._is_matrix), cls)
            register_pytree_node_class(cls)

    def tree_flatten(self) -> tuple[tuple[Array, ...], Any]:
        return (self.data, *self._indices), (self.shape, self._longest)

    @classmethod
    def tree_unflatten(cls, static: Any, leaves: Any) -> Self:
        self = object.__new__(cls)
        self._hold(static, leaves)
        return self

    def _hold(self, static: Any, leaves: Any) -> None:
        (self.shape, self._longest), self.data, self._indices = static, leaves[0], tuple(leaves[1:])
        self._home = tracing.trace
        self._prepared: tuple[list[Array], Product] | None = None

    def _become(self, other: Sparse) -> None:
        self._hold(*other.tree_flatten()[::-1])

    def __reduce__(self) -> Any:
        return type(self).tree_unflatten, self.tree_flatten()[::-1]

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "data":
            self._home = tracing.trace

    def __repr__(self) -> str:
        entries = getattr(self.data, "_type", self.data)
        return f"<{type(self).__name__} of shape {self.shape}, storing {entries}>"

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries, zeros included."""
        return len(self.data)

    @property
    def T(self) -> Sparse:
        return self.transpose()

    @abstractmethod
    def transpose(self) -> Sparse:
        """Swap the axes. CSR becomes CSC, and no entry moves."""

    @abstractmethod
    def _coordinates(self) -> tuple[Array, Array]:
        """Return each entry's row and column."""

    @classmethod
    @abstractmethod
    def _from_entries(cls, shape: Shape, data: Array, rows: Array, columns: Array) -> Self:
        """Build a matrix from coordinates that need no check."""

    def _is_traced(self) -> bool:
        return any(map(is_traced, (self.data, *self._indices)))

    def _kin(self, format: str) -> Any:
        return format_class(format, self._is_matrix)

    def _with_data(self, data: Array) -> Self:
        return self.tree_unflatten((self.shape, self._longest), (data, *self._indices))

    def asformat(self, format: str | None) -> Sparse:
        """Convert to "csr", "csc" or "coo". Compressing sorts the entries and sums duplicates."""
        if format in (None, self.format):
            return self
        return self._kin(format)._from_entries(self.shape, self.data, *self._coordinates())

    def tocsr(self) -> Sparse:
        return self.asformat("csr")

    def tocsc(self) -> Sparse:
        return self.asformat("csc")

    def tocoo(self) -> Sparse:
        return self.asformat("coo")

    def toarray(self) -> Array:
        """Return the dense matrix."""
        return add_up(self.shape, self.data, *self._coordinates())

    todense = toarray

    def to_scipy(self) -> Any:
        """Copy to the class of `scipy.sparse` that has this one's name."""
        import scipy.sparse

        data, *indices = (np.array(x) for x in (self.data, *self._indices))
        parts = (data, tuple(indices)) if self.format == "coo" else (data, *indices)
        return getattr(scipy.sparse, self._kin(self.format).__name__)(parts, self.shape)

    def copy(self) -> Self:
        return self._with_data(copy.copy(self.data))

    def astype(self, dtype: DTypeLike) -> Self:
        if np.dtype(dtype).kind in "fc" and self.dtype.kind != "b":
            return self._with_data(self.data.astype(dtype))
        return self._mapped(lambda x: x.astype(dtype))

    def conj(self) -> Self:
        return self._with_data(self.data.conj())

    conjugate = conj

    @abstractmethod
    def _merged(self) -> Self:
        """Sort the entries, and sum those at one place."""

    def _mapped(self, function: Any) -> Self:
        """Apply a function that is not linear, and so must see each place's total."""
        merged = self._merged()
        return merged._with_data(function(merged.data))

    def _pruned(self) -> Self:
        """Drop the zeros, if it is known which they are."""
        if self._is_traced():
            return self
        with at_once():
            kept = xp.flatnonzero(self.data)
            if len(kept) == self.nnz:
                return self
            entries = (pick(x, kept) for x in (self.data, *self._coordinates()))
            return self._from_entries(self.shape, *entries)

    def sum_duplicates(self) -> None:
        """Make this matrix hold its entries sorted, and one for each place."""
        self._become(self._merged())

    def eliminate_zeros(self) -> None:
        """Make this matrix hold no zeros. A traced one keeps them."""
        self._become(self._pruned())

    def sum(self, axis: int | None = None, dtype: DTypeLike = None) -> Array:
        """Sum all entries, or along an axis, which a `_matrix` keeps."""
        total = self.data.sum(dtype=dtype)
        if axis is None:
            return total
        summed = self if as_axis(axis, 2) else self.T
        if dtype is not None:
            summed = summed._with_data(self.data.astype(dtype))
        sums = summed @ xp.ones(summed.shape[1], total.dtype)
        return xp.expand_dims(sums, axis) if self._is_matrix else sums

    def mean(self, axis: int | None = None) -> Array:
        """Average all entries, zeros included, or along an axis."""
        count = self.shape[0] * self.shape[1] if axis is None else self.shape[as_axis(axis, 2)]
        return self.sum(axis) / count

    def diagonal(self, k: int = 0) -> Array:
        """Return the diagonal that is k places above the main one."""
        rows, columns = self._coordinates()
        length = max(min(self.shape[0] + min(k, 0), self.shape[1] - max(k, 0)), 0)
        places = xp.where(columns - rows == k, xp.minimum(rows, columns), -1)
        return add_up((length,), self.data, places)

    def trace(self, offset: int = 0) -> Array:
        return self.diagonal(offset).sum()

    def power(self, n: ArrayLike) -> Self:
        """Raise each entry to a positive power."""
        if not is_traced(n) and not n > 0:
            raise NotImplementedError(f"the power {n} would make every zero something else")
        return self._mapped(lambda x: x**n)

    def multiply(self, other: Any) -> Self:
        """Multiply entry by entry, by a sparse matrix or by what broadcasts to this shape."""
        if isinstance(other, Sparse):
            both = self._joined(other)
            own = xp.arange(both.nnz)[:, None] < self.nnz
            pairs = xp.where(own ^ xp.asarray([False, True]), both.data[:, None], False)
            pairs, *places = merge(pairs, *both._coordinates())
            return self._from_entries(self.shape, pairs[:, 0] * pairs[:, 1], *places)._pruned()
        if (factor := as_operand(other)).ndim:
            if np.broadcast_shapes(factor.shape, self.shape) != self.shape:
                raise ValueError(f"inconsistent shapes {self.shape} and {factor.shape}")
            factor = xp.atleast_2d(factor).at[self._coordinates()].get(mode="clip")
        return self._with_data(self.data * factor)

    def _joined(self, other: Sparse) -> Sparse:
        if other.shape != self.shape:
            raise ValueError(f"inconsistent shapes {self.shape} and {other.shape}")
        return gathered(self.shape, [(self, 0, 0), (other, 0, 0)])

    def __neg__(self) -> Self:
        return self._with_data(-self.data)

    def __abs__(self) -> Self:
        return self._mapped(abs)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Sparse):
            both = self._joined(other)
            kind = self._kin("csc" if self.format == "csc" else "csr")
            return kind._from_entries(self.shape, both.data, *both._coordinates())._pruned()
        if as_operand(other).ndim:
            return self.toarray() + other
        if isinstance(other, int | float) and other == 0:  # where the built-in `sum` starts
            return self.copy()
        raise NotImplementedError("adding a nonzero scalar to a sparse matrix is not supported")

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, Sparse):
            return self + other._with_data(xp.zeros((), self.dtype) - other.data)
        return self.toarray() - other if as_operand(other).ndim else self + other

    def __rsub__(self, other: Any) -> Any:
        return other - self.toarray() if as_operand(other).ndim else -self + other

    def _multiplies_as_matrix(self, other: Any) -> bool:
        return self._is_matrix and (isinstance(other, Sparse) or as_operand(other).ndim > 0)

    def __mul__(self, other: Any) -> Any:
        return self @ other if self._multiplies_as_matrix(other) else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        return (
            self.__rmatmul__(other) if self._multiplies_as_matrix(other) else self.multiply(other)
        )

    def __truediv__(self, other: ArrayLike) -> Self:
        return self.multiply(1 / as_operand(other))

    def _lay_out(self) -> Product:
        return by_entries(self.data, *self._coordinates(), self.shape[0])

    def _product(self) -> Product:
        """Lay the entries out once, in the trace that made them, and so before any later loop."""
        leaves = self.tree_flatten()[0]
        if self._prepared is None or any(
            now._peek() is not then._peek()
            for now, then in zip(leaves, self._prepared[0], strict=True)
        ):
            with using_trace(self._home if self._is_traced() else None):
                # The copies hold the buffers, which therefore cannot be overwritten.
                self._prepared = list(map(copy.copy, leaves)), self._lay_out()
        return self._prepared[1]

    def __matmul__(self, other: Any) -> Any:
        x = other if isinstance(other, Sparse) else as_operand(other)
        if x.ndim not in (1, 2) or x.shape[0] != self.shape[1]:
            raise ValueError(f"matmul: dimension mismatch, between {self.shape} and {x.shape}")
        return self._times_sparse(x) if isinstance(x, Sparse) else self._product()(x)

    dot = __matmul__

    def __rmatmul__(self, other: ArrayLike) -> Array:
        return (self.T @ xp.transpose(other)).T

    def _times_sparse(self, other: Sparse) -> Sparse:
        """List each entry's product with the other's row, and sum those at one place."""
        (rows, inner), other = self._coordinates(), other.tocsr()
        columns, starts = other._indices
        if any(map(is_traced, (rows, inner, columns, starts))):
            raise TypeError(
                "the size of a product of two sparse matrices depends on their indices, so those "
                "cannot be traced; multiply outside jit, or close over the matrices"
            )
        with at_once():
            ends = xp.cumulative_sum(pick(xp.diff(starts), inner), include_initial=True)
            left = expand(ends, int(ends[-1]))
            right = xp.arange(len(left)) + pick(pick(starts, inner) - ends[:-1], left)
            places = pick(rows, left), pick(columns, right)
        data, shape = (
            pick(self.data, left) * pick(other.data, right),
            (self.shape[0], other.shape[1]),
        )
        return self._kin("csr")._from_entries(shape, data, *places)._pruned()


def format_class(format: str, is_matrix: bool) -> Any:
    if (format, is_matrix) not in _CLASSES:
        raise ValueError(f"format must be 'csr', 'csc' or 'coo', not {format!r}")
    return _CLASSES[format, is_matrix]


def gathered(shape: Shape, blocks: Sequence[tuple[Sparse, int, int]]) -> Sparse:
    """Return the entries of some matrices as COO, each moved to a first row and column."""
    places = [block._coordinates() for block, _, _ in blocks]
    dtype = index_dtype(*shape)
    with at_once(*(x for pair in places for x in pair)):
        rows, columns = (
            xp.concatenate(
                [
                    pair[axis].astype(dtype) + at[1 + axis]
                    for pair, at in zip(places, blocks, strict=True)
                ]
            )
            for axis in (0, 1)
        )
    data = xp.concatenate([block.data for block, _, _ in blocks])
    return format_class("coo", False)._from_entries(shape, data, rows, columns)
