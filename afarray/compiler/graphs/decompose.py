"""Rewrites reductions, products, scans and scatters into forms that one kernel does well."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from afarray.compiler import cost as limits
from afarray.compiler.cost import LOAD_COST, CostModel
from afarray.compiler.graphs.collisions import scatter_by_sorting
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, where
from afarray.compiler.primitives import (
    partial_cumulate,
    partial_reduce,
    partial_scatter,
    reread,
    rotate,
)
from afarray.core.dtypes import FLOAT16, FLOAT32, INT32, INT64
from afarray.core.graph import Atom, Graph, Literal, rewrite
from afarray.core.primitive import Primitive
from afarray.ops import elementwise, indexing, linalg, movement, reductions


def decompose(graph: Graph, model: CostModel) -> Graph:
    return rewrite(graph, _Decomposer(model))


class _Decomposer(Simplifier):
    """A builder after which every reduction has one axis and enough independent work."""

    def __init__(self, model: CostModel) -> None:
        super().__init__()
        self.model, self.target = model, model.target
        self.estimates = Estimates(model)
        self._rules: dict[Primitive, Callable[..., Atom | None]] = {
            reductions.reduce: self._reduce,
            reductions.argreduce: self._argreduce,
            reductions.cumulate: self._cumulate,
            linalg.matmul: self._matmul,
            movement.concat: self._concat,
            indexing.scatter: self._scatter,
            elementwise.exp: self._exp,
        }

    def keep(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        outputs = super().keep(primitive, inputs, params)
        self.estimates.visit(self.nodes[-1])
        return outputs

    def replace(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Atom | None:
        simpler = super().replace(primitive, inputs, params)
        if simpler is None and primitive in self._rules:
            return self._rules[primitive](*inputs, **params)
        return simpler

    def _reduce(self, x: Atom, *, axes: tuple[int, ...], op: str) -> Atom | None:
        shape = x.type.shape
        if x.type.dtype == FLOAT16:
            wide = self.emit(reductions.reduce, self.convert(x, FLOAT32), axes=axes, op=op)
            return self.convert(wide, FLOAT16)
        if not axes:
            return x
        last = axes[-1]
        if shape[last] == 1:
            x = self.reshape(x, reductions.without_axes(shape, (last,)))
            return self.emit(reductions.reduce, x, axes=axes[:-1], op=op)
        if len(axes) > 1:
            return self._reduce_several(x, axes, op)
        chunk = self.model.piece(*self._around(x, last))
        return None if chunk is None else self._reduce_in_pieces(x, last, op, chunk)

    def _reduce_several(self, x: Atom, axes: tuple[int, ...], op: str) -> Atom:
        """From the last of the axes back, merge those that merge freely, and reduce the others."""
        terms, results = x.type.size, math.prod(reductions.without_axes(x.type.shape, axes))
        while len(axes) > 1:
            shape, breaks = x.type.shape, self.estimates[x].breaks
            first = last = axes[-1]
            while first - 1 in axes and (shape[first - 1] == 1 or not breaks >> (first - 1) & 1):
                first -= 1
            if first < last:
                merged = math.prod(shape[first : last + 1])
                x = self.reshape(x, (*shape[:first], merged, *shape[last + 1 :]))
            elif self.model.stores_subtotals(terms, x.type.size // shape[last], results):
                chunk = self.model.piece(*self._around(x, last)) or shape[last]
                x = self._reduce_in_pieces(x, last, op, chunk)
                terms = x.type.size
            else:
                x = self.emit(reductions.reduce, x, axes=(last,), op=op)
            axes = axes[: -max(last - first, 1)]
        return self.emit(reductions.reduce, x, axes=axes, op=op)

    def _reduce_in_pieces(self, x: Atom, axis: int, op: str, chunk: int) -> Atom:
        partial = self.emit(partial_reduce, x, axis=axis, op=op, chunk=chunk, positions=False)
        return self._finish(partial, axis, op)

    def _finish(self, partial: Atom, axis: int, op: str) -> Atom:
        return self.keep(reductions.reduce, [partial], {"axes": (axis,), "op": op})[0]

    def _argreduce(self, x: Atom, *, axis: int, op: str) -> Atom | None:
        if x.type.shape[axis] == 1:
            return self.filled(0, reductions.without_axes(x.type.shape, (axis,)), INT64)
        chunk = self.model.piece(*self._around(x, axis))
        if chunk is None:
            return None
        values = self.emit(partial_reduce, x, axis=axis, op=op, chunk=chunk, positions=False)
        places = self.emit(partial_reduce, x, axis=axis, op=op, chunk=chunk, positions=True)
        shape = values.type.shape
        best = self.reshape(self._finish(values, axis, op), (*shape[:axis], 1, *shape[axis + 1 :]))
        wins = self.emit(
            elementwise.bitwise_or,
            self.emit(elementwise.equal, values, self.broadcast(best, shape)),
            self.emit(elementwise.not_equal, values, values),
        )
        beyond = self.filled(x.type.shape[axis], shape, INT64)
        return self._finish(self.emit(elementwise.select, wins, places, beyond), axis, "minimum")

    def _around(self, x: Atom, axis: int) -> tuple[int, int, int]:
        """Return the rows before an axis, its extent, and the columns that need a lane each."""
        shape = x.type.shape
        columns = math.prod(shape[axis + 1 :])
        written_out = self.estimates[x].spread and columns == shape[-1] and not self.target.generic
        columns = 1 if written_out or columns <= limits.SHORT_AXIS else columns
        return math.prod(shape[:axis]), shape[axis], columns

    def _concat(self, *pieces: Atom, axis: int) -> Atom | None:
        """The end of an array joined to its beginning needs no memory, only a remainder."""
        slices = [self.producers.get(piece) for piece in pieces]
        if len(pieces) != 2 or not slices[0] or slices[0].primitive is not indexing.slice_:
            return None
        x, first = slices[0].inputs[0], pieces[1].type.shape[axis]
        rest = x.type.shape[axis] - first
        vectorised = axis == x.type.ndim - 1 and not self.target.is_gpu  # it would not be
        if vectorised or self.target.generic or rest < 1:
            return None
        if pieces != (self._part(x, axis, first, rest), self._part(x, axis, 0, first)):
            return None
        return self.emit(rotate, x, axis=axis, first=first)

    def _exp(self, z: Atom) -> Atom | None:
        """Take a complex one's sine and cosine out of its helper, where they would stay scalar."""
        if z.type.kind != "c" or elementwise.sin not in self.target.block_functions:
            return None
        x, y = Term(self, z).real, Term(self, z).then(elementwise.imag)
        # A part may be finite though exp(x) is not, and so that is then a product of four roots.
        is_huge = x > math.floor(math.log(np.finfo(x.dtype).max))
        root = where(is_huge, x * 0.25, x).then(elementwise.exp)
        more = where(is_huge, root, x.like(1))
        cosine, sine = y.then(elementwise.cos), y.then(elementwise.sin)
        # C99 gives some infinite `x` a result even where `y` is no angle.
        cosine = where(cosine.differs(cosine) & x.magnitude.equals(math.inf), 1, cosine)
        sine = where(sine.differs(sine) & x.equals(-math.inf), 1, sine)
        real, imag = (factor * root * more * more * more for factor in (cosine, sine))
        return real.then(elementwise.make_complex, where(y.equals(0), y, imag)).atom

    def _matmul(self, a: Atom, b: Atom) -> Atom | None:
        dtype = a.type.dtype
        if dtype == FLOAT16:
            wide = self.emit(linalg.matmul, self.convert(a, FLOAT32), self.convert(b, FLOAT32))
            return self.convert(wide, FLOAT16)
        *batch, rows, inner = a.type.shape
        columns = b.type.shape[-1]
        sizes = math.prod(batch), rows, inner, columns, dtype.itemsize
        if not self.model.generates_product(*sizes):
            if dtype.kind in "fiu" and self.model.tiles_product(*sizes[1:]):
                b = self.emit(reread, b)
                is_computed = self.estimates[a].cost > LOAD_COST  # and would be again for each tile
                if is_computed and columns * dtype.itemsize > self.target.tile_bytes:
                    a = self.emit(reread, a)
            elif self.model.is_thin_product(rows, inner, columns, dtype.kind == "c"):
                if self.target.lanes <= columns < rows > inner:  # so vectors lie along its rows
                    b = self.emit(reread, b)
            elif dtype.kind in "fc":
                piece = None if batch else self.model.product_piece(rows, inner, columns)
                return self._in_pieces(Term(self, a), Term(self, b), piece).atom if piece else None
        shape = (*batch, rows, inner, columns)
        left = self.broadcast(self.reshape(a, (*batch, rows, inner, 1)), shape)
        right = self.broadcast(self.reshape(b, (*batch, 1, inner, columns)), shape)
        products = self.emit(elementwise.multiply, left, right)
        return self.emit(reductions.reduce, products, axes=(len(batch) + 1,), op="add")

    def _in_pieces(self, a: Term, b: Term, piece: int) -> Term:
        """Make a stack of products out of one with a long inner axis."""
        count, rest = divmod(b.shape[0], piece)
        cut = (x.part(0, 0, count * piece) for x in (a.transposed, b))
        left, right = (x.reshape((count, piece, x.shape[1])) for x in cut)
        stack = left.transposed.then(linalg.matmul, right)
        total = stack.then(reductions.reduce, axes=(0,), op="add")
        ends = a.part(1, count * piece, rest), b.part(0, count * piece, rest)
        return total + ends[0].then(linalg.matmul, ends[1]) if rest else total

    def _cumulate(self, x: Atom, *, axis: int, op: str) -> Atom | None:
        """Where rows are few, reduce the pieces of each, and then scan those side by side."""
        if x.type.shape[axis] == 1:
            return x
        chunk = self.model.scan_piece(*self._around(x, axis))
        if chunk is None or x.type.dtype == FLOAT16:  # which NumPy rounds after each step
            return None
        totals = self.emit(partial_reduce, x, axis=axis, op=op, chunk=chunk, positions=False)
        totals = self.emit(reductions.cumulate, totals, axis=axis, op=op)
        return self.emit(partial_cumulate, x, totals, axis=axis, op=op, chunk=chunk)

    def _part(self, x: Atom, axis: int, start: int, count: int) -> Atom:
        shape = (*x.type.shape[:axis], count, *x.type.shape[axis + 1 :])
        starts = [Literal(start if other == axis else 0, INT64) for other in range(len(shape))]
        return self.emit(indexing.slice_, x, *starts, shape=shape, steps=(1,) * len(shape))

    def _scatter(self, x: Atom, values: Atom, *indices: Atom, op: str, unique: bool) -> Atom | None:
        """Leave to parallel threads only writes that cannot collide, or that are atomic."""
        if unique:
            return None
        if indices[0].type.size == 1:
            return self.emit(indexing.scatter, x, values, *indices, op=op, unique=True)
        if chunk := self._scatter_chunk(x, values, op):
            layout = {"shape": x.type.shape, "op": op, "chunk": chunk}
            partial = self.emit(partial_scatter, values, *indices, **layout)
            combined = self.emit(reductions.reduce, partial, axes=(0,), op=op)
            return self.emit(elementwise.ELEMENTWISE[op], x, combined)
        if not self.target.is_gpu:
            return None
        dtype = x.type.dtype
        if op == "set":
            chosen = self._last_writes(x, indices)
            return self.emit(indexing.scatter, x, values, chosen, *indices[1:], op=op, unique=True)
        if dtype.itemsize < 4:
            wide = np.dtype("f4" if dtype.kind == "f" else "i4")
            op = {"add": "maximum", "multiply": "minimum"}.get(op, op) if dtype.kind == "b" else op
            operands = self.convert(x, wide), self.convert(values, wide), *indices
            return self.convert(self.emit(indexing.scatter, *operands, op=op, unique=False), dtype)
        if dtype.kind == "c" and op == "add":
            parts = [
                self.emit(
                    indexing.scatter,
                    *(self.emit(part, x), self.emit(part, values), *indices),
                    op=op,
                    unique=False,
                )
                for part in (elementwise.real, elementwise.imag)
            ]
            return self.emit(elementwise.make_complex, *parts)
        return scatter_by_sorting(self, self.target, x, values, indices, op)

    def _scatter_chunk(self, x: Atom, values: Atom, op: str) -> int | None:
        """Many values into few places would collide, so each group or task gets its own copy."""
        dtype = x.type.dtype
        atomic = dtype.itemsize == 4 or (dtype.itemsize == 8 and self.target.atomics_64)
        if op == "set" or dtype.kind == "c" or not atomic:
            return None
        return self.model.scatter_piece(values.type.size, x.type.size, dtype.itemsize)

    def _last_writes(self, x: Atom, indices: Sequence[Atom]) -> Atom:
        """Return the first index array, with -1 wherever a later write names the same place."""
        first = indices[0].type
        dtype = INT32 if first.size < 2**31 else INT64
        order = self.reshape(self.emit(movement.iota, size=first.size, dtype=dtype), first.shape)
        nobody = self.filled(-1, x.type.shape[: len(indices)], dtype)
        last = self.emit(indexing.scatter, nobody, order, *indices, op="maximum", unique=False)
        wins = self.emit(elementwise.equal, self.emit(indexing.gather, last, *indices), order)
        dropped = self.filled(-1, first.shape, first.dtype)
        return self.emit(elementwise.select, wins, indices[0], dropped)
