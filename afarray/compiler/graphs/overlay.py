"""Has a loop's body make an array with its updates in it, where it makes the whole array anyway.

Each update would otherwise be a stage that waits for the one before.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import readers
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, where
from afarray.core.graph import Atom, Graph, Node, replay
from afarray.core.primitive import Primitive
from afarray.ops import elementwise, indexing

_MOST = 8  # updates of one array, each of which may cost every element a choice


def overlay(graph: Graph, model: CostModel) -> Graph:
    if not (model.repeated and any(node.primitive is indexing.update for node in graph.nodes)):
        return graph
    builder = _Builder(graph, model)
    return builder.finish(graph.inputs, replay(graph, graph.inputs, builder.translate))


class _Builder(Simplifier):
    def __init__(self, graph: Graph, model: CostModel) -> None:
        super().__init__()
        self._old, self._readers = iter(graph.nodes), readers(graph)
        self._estimates, self._is_gpu = Estimates(model, graph.nodes), model.target.is_gpu
        self._layers: dict[Atom, int] = {}  # how many updates an array has in it
        self._copies: dict[Atom, tuple[Term, list[Term]]] = {}  # an array, and positions in it

    def translate(
        self, primitive: Primitive, inputs: list[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        node = next(self._old)
        if primitive is indexing.update and set(params["steps"]) == {1}:
            x, values, *starts = (Term(self, atom) for atom in inputs)
            layers = self._layers.get(x.atom, 0)
            axes = [axis for axis, extent in enumerate(x.shape) if values.shape[axis] != extent]
            if axes and values.atom.type.size and layers < _MOST:
                window = {axis: starts[axis] for axis in axes}
                if result := self._chosen(node, x, values, window):
                    self._layers[result.atom] = layers + 1
                    return [result.atom]
        return self.add(primitive, inputs, params)

    def _chosen(self, update: Node, x: Term, values: Term, window: dict[int, Term]) -> Term | None:
        """A row, a column or an element of a computed array is chosen by its position."""
        source, users = self.producers.get(x.atom), self._readers[update.inputs[0]]
        computed = source and isinstance(source.primitive, elementwise.Elementwise)
        if not (computed or x.atom in self._copies) or any(values.shape[n] > 1 for n in window):
            return None
        if sum(node is None or node.primitive is not indexing.slice_ for node in users) > 1:
            return None  # it is stored for the others, and can then be updated in place
        tests = (
            x.positions(n).equals(start.clip(0, x.shape[n] - 1)) for n, start in window.items()
        )
        inside = functools.reduce(operator.and_, tests)
        if len(users) == 1 and self._estimates[update.inputs[1]].cost <= limits.CHEAP_COST:
            return where(inside, values, x)
        axis, *others = window
        vectorised = axis == len(x.shape) - 1 and not self._is_gpu  # it would not be
        return None if others or vectorised else self._copied(x, values, axis, inside)

    def _copied(self, x: Term, values: Term, axis: int, inside: Term) -> Term | None:
        """A copy of one row or column into another only changes where an element is read."""
        own = [x.positions(n) for n in range(len(x.shape))]
        base, places = self._copies.get(x.atom, (x, own))
        read = self.producers.get(values.atom)
        if not read or read.primitive is not indexing.slice_ or set(read.params["steps"]) != {1}:
            return None
        if read.inputs[0] not in (x.atom, base.atom):
            return None
        origin, sources = (
            Term(self, read.inputs[1 + axis]),
            places if read.inputs[0] is x.atom else own,
        )
        moved = [p.part(axis, origin) if p.shape[axis] > 1 else p for p in sources]
        pairs = zip(moved, places, strict=True)
        places = [old if new.atom is old.atom else where(inside, new, old) for new, old in pairs]
        rank = 1 + max(n for n, place in enumerate(places) if place.atom is not own[n].atom)
        indices = (p.reshape(p.shape[:rank]).broadcast(x.shape[:rank]) for p in places[:rank])
        result = base.then(indexing.gather, *indices)
        self._copies[result.atom] = base, places
        return result
