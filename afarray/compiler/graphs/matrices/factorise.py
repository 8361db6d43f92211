"""Replaces library calls on small matrices, where a call would cost more than its work."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.matrices import jacobi, stepwise, written_out
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, where
from afarray.core.graph import Atom, Graph, rewrite
from afarray.core.primitive import Primitive
from afarray.ops import indexing, linalg, movement

_Method: TypeAlias = Callable[..., list[Term]]

_STEPWISE: dict[Primitive, _Method] = {
    linalg.lu: stepwise.lu,
    linalg.cholesky: stepwise.cholesky,
    linalg.triangular_solve: stepwise.triangular_solve,
    linalg.qr: stepwise.qr,
    linalg.eigh: jacobi.eigh,
    linalg.svd: jacobi.svd,
    linalg.svdvals: jacobi.svdvals,
}
# With the side up to which each takes a few hundred operations.
_WRITTEN_OUT: dict[Primitive, tuple[_Method, int]] = {
    linalg.lu: (written_out.lu, 6),
    linalg.cholesky: (written_out.cholesky, 8),
    linalg.triangular_solve: (written_out.triangular_solve, 12),
}


def factorise(graph: Graph, model: CostModel) -> Graph:
    if model.target.generic or not any(node.primitive in _STEPWISE for node in graph.nodes):
        return graph
    return rewrite(graph, _Builder(model))


class _Builder(Simplifier):
    def __init__(self, model: CostModel) -> None:
        super().__init__()
        self._model = model
        self._sides: set[int] = set()  # of the matrices whose `lu` is written out

    def keep(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        if primitive in _STEPWISE and inputs[0].type.size:
            if method := self._method(primitive, inputs):
                return [x.atom for x in method(*(Term(self, x) for x in inputs), **params)]
        if primitive is indexing.gather and inputs[0].type.shape[len(inputs) - 2] in self._sides:
            if rows := _chosen_rows(*(Term(self, x) for x in inputs)):
                return [rows.atom]
        return super().keep(primitive, inputs, params)

    def _method(self, primitive: Primitive, inputs: Sequence[Atom]) -> _Method | None:
        model, (*batch, rows, columns) = self._model, inputs[-1].type.shape
        side = max(inputs[0].type.shape[-2:])
        if primitive in (linalg.eigh, linalg.svd, linalg.svdvals):
            sizes = math.prod(batch), rows, columns, jacobi.is_written_out(inputs[0].type)
            return _STEPWISE[primitive] if model.generates_spectrum(*sizes) else None
        short, longest = _WRITTEN_OUT.get(primitive, (None, 0))
        if not model.generates_factorisation(math.prod(batch), side, columns, side <= longest):
            return None
        if side <= longest:
            self._sides.update([side] * (primitive is linalg.lu))
            return short
        # NumPy runs through a stack of these without Python, in half the time of the steps.
        called = primitive is linalg.cholesky and not (model.repeated or model.target.is_gpu)
        return None if called else _STEPWISE[primitive]


def _chosen_rows(x: Term, *indices: Term) -> Term | None:
    """Reorder the rows of each matrix by choices, which unlike a gather keep it in registers."""
    *leading, order = indices
    axis = len(leading)
    if order.shape != x.shape[: axis + 1] or not all(map(_is_position, leading, range(axis))):
        return None
    order = order.reshape(order.shape + (1,) * (len(x.shape) - axis - 1))
    rows = x.part(axis, 0)
    for number in range(1, x.shape[axis]):
        rows = where(order >= number, x.part(axis, number), rows)
    return rows.broadcast(x.shape)


def _is_position(index: Term, axis: int) -> bool:
    """The builder makes equal nodes once, so positions that are made again are the same atom."""
    line = index.builder.emit(movement.iota, size=index.shape[axis], dtype=index.dtype)
    shape = line.type.shape + (1,) * (len(index.shape) - axis - 1)
    return Term(index.builder, line).reshape(shape).broadcast(index.shape).atom is index.atom
