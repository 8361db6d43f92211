"""Has a loop's body make an array with its updates in it, where it makes the whole array anyway.

Each update would otherwise be a stage that waits for the one before.
"""

from __future__ import annotations

import functools
import operator

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import producers, readers
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, where
from afarray.compiler.primitives import reads_own_window
from afarray.core.graph import Atom, Graph, Node
from afarray.ops import elementwise, indexing

_MOST = 8  # updates of one array, each of which may cost every element a choice


def overlay(graph: Graph, model: CostModel) -> Graph:
    if model.repeated and any(node.primitive is indexing.update for node in graph.nodes):
        return _Builder(graph, model).graph
    return graph


class _Builder(Simplifier):
    def __init__(self, graph: Graph, model: CostModel) -> None:
        super().__init__()
        self._readers, self._sources = readers(graph), producers(graph)
        self._estimates, self._is_gpu = Estimates(model, graph.nodes), model.target.is_gpu
        self._layers: dict[Atom, int] = {}  # how many updates an array has in it
        self._copies: dict[Atom, tuple[Term, list[Term]]] = {}  # an array, and positions in it
        self._new: dict[Atom, Atom] = {}
        for node in graph.nodes:
            chosen = node.primitive is indexing.update and self._chosen(node)
            inputs = [self._term(x).atom for x in node.inputs]
            results = [chosen.atom] if chosen else self.add(node.primitive, inputs, node.params)
            self._new.update(zip(node.outputs, results, strict=True))
        self.graph = self.finish(graph.inputs, (self._term(x).atom for x in graph.outputs))

    def _term(self, old: Atom) -> Term:
        return Term(self, self._new.get(old, old))

    def _chosen(self, update: Node) -> Term | None:
        x, values, *starts = map(self._term, update.inputs)
        window = {  # its start along each axis that it cuts
            axis: starts[axis].clip(0, extent - values.shape[axis])
            for axis, extent in enumerate(x.shape)
            if values.shape[axis] < extent
        }
        layers, plain = self._layers.get(x.atom, 0), set(update.params["steps"]) == {1}
        if not (window and plain and values.atom.type.size and layers < _MOST):
            return None
        thin = all(values.shape[axis] == 1 for axis in window)
        if result := (self._thin if thin else self._wide)(update, x, values, window):
            self._layers[result.atom] = layers + 1
        return result

    def _is_fresh(self, update: Node, x: Term) -> bool:
        """Tell a computed array that need not be stored, as it would for other readers."""
        source, users = self.producers.get(x.atom), self._readers[update.inputs[0]]
        computed = source and isinstance(source.primitive, elementwise.Elementwise)
        whole = sum(not node or node.primitive is not indexing.slice_ for node in users)
        return bool(computed or x.atom in self._copies) and whole == 1

    def _wide(self, update: Node, x: Term, values: Term, window: dict[int, Term]) -> Term | None:
        """Most of an array is read at the nearest place in the window, which a CPU does slowly."""
        if not self._is_gpu or 2 * values.atom.type.size <= x.atom.type.size:
            return None
        continued = any(
            node and node.primitive is indexing.update for node in self._readers[update.output]
        )
        if not (continued or self._is_fresh(update, x)):
            return None
        places = [x.positions(n) - window.get(n, 0) for n in range(len(x.shape))]
        tests = ((places[n] >= 0) & (places[n] < values.shape[n]) for n in window)
        inside = functools.reduce(operator.and_, tests)
        total = self._sources.get(update.inputs[1])
        if total and total.primitive is elementwise.add:
            if (old := self._sources.get(total.inputs[0])) and reads_own_window(old, update):
                added = self._term(total.inputs[1])
                return where(inside, x + added.at(places), x)  # which reads `x` at one place only
        return where(inside, values.at(places), x)

    def _thin(self, update: Node, x: Term, values: Term, window: dict[int, Term]) -> Term | None:
        """A row, a column or an element is chosen by its position."""
        if not self._is_fresh(update, x):
            return None
        inside = functools.reduce(operator.and_, (x.positions(n).equals(window[n]) for n in window))
        cheap = self._estimates[update.inputs[1]].cost <= limits.CHEAP_COST
        if cheap and len(self._readers[update.inputs[0]]) == 1:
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
        result = base.at(places[:rank])
        self._copies[result.atom] = base, places
        return result
