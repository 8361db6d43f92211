"""Replaces library calls on small matrices, where a call would cost more than its work."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.matrices import stepwise, written_out
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term
from afarray.core.graph import Atom, Graph, rewrite
from afarray.core.primitive import Primitive
from afarray.ops import linalg


class _Methods(NamedTuple):
    longest: int  # the side up to which it is written out, in a few hundred operations
    written_out: Callable[..., list[Term]]
    stepwise: Callable[..., list[Term]]


_METHODS = {
    linalg.lu: _Methods(6, written_out.lu, stepwise.lu),
    linalg.cholesky: _Methods(8, written_out.cholesky, stepwise.cholesky),
    linalg.triangular_solve: _Methods(12, written_out.triangular_solve, stepwise.triangular_solve),
}


def factorise(graph: Graph, model: CostModel) -> Graph:
    if model.target.generic or not any(node.primitive in _METHODS for node in graph.nodes):
        return graph
    return rewrite(graph, _Builder(model))


class _Builder(Simplifier):
    def __init__(self, model: CostModel) -> None:
        super().__init__()
        self._model = model

    def keep(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        if primitive in _METHODS and inputs[0].type.size:
            methods, (*batch, side, columns) = _METHODS[primitive], inputs[-1].type.shape
            short = side <= methods.longest
            if self._model.generates_factorisation(math.prod(batch), side, columns, short):
                method = methods.written_out if short else methods.stepwise
                return [x.atom for x in method(*(Term(self, x) for x in inputs), **params)]
        return super().keep(primitive, inputs, params)
