"""Orders short rows by networks of exchanges, which fuse with the work around them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, join, where
from afarray.core.dtypes import INT32, INT64
from afarray.core.graph import Atom, Graph, rewrite
from afarray.core.primitive import Primitive
from afarray.ops import movement, sorting

# The longest row of each whose network fits in one kernel.
_LONGEST = {
    **dict.fromkeys((sorting.sort, sorting.partition), 16),
    **dict.fromkeys((sorting.argsort, sorting.argpartition, sorting.top_k), 12),
    sorting.at_ranks: 27,
}
_MANY_ROWS = 256  # which are worth compiling a network for, even outside a loop
_INTERLEAVED = (1, 2, 3, 4, 8, 16)  # lengths of rows in memory that gcc vectorises across

_Pairs: TypeAlias = Iterable[tuple[int, int]]


def sort_short_rows(graph: Graph, model: CostModel) -> Graph:
    if model.target.generic or not any(node.primitive in _LONGEST for node in graph.nodes):
        return graph
    return rewrite(graph, _Builder(model))


class _Builder(Simplifier):
    def __init__(self, model: CostModel) -> None:
        super().__init__()
        self._model, self._estimates = model, Estimates(model)
        self._columns: dict[Atom, list[Term]] = {}  # of each network's result

    def keep(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        if primitive in _LONGEST and self._pays(inputs[0], _LONGEST[primitive]):
            columns = self._network(primitive, *(Term(self, x) for x in inputs), **params)
            self._columns[result := join(columns, -1).atom] = columns
            return [result]
        if primitive is movement.transpose and len(self._columns.get(inputs[0], ())) > 1:
            # Joined along the axis that was sorted, they need no second kernel to get there.
            moved = [x.then(primitive, **params) for x in self._columns[inputs[0]]]
            return [join(moved, params["axes"].index(inputs[0].type.ndim - 1)).atom]
        outputs = super().keep(primitive, inputs, params)
        self._estimates.visit(self.nodes[-1])
        return outputs

    def _pays(self, x: Atom, longest: int) -> bool:
        length, estimate = x.type.shape[-1], self._estimates[x]
        if length > longest or x.type.size < _MANY_ROWS * length:
            return length <= longest and self._model.repeated
        lie_as_rows = estimate.flat and not estimate.seams
        return self._model.target.is_gpu or length in _INTERLEAVED or not lie_as_rows

    def _network(self, primitive: Primitive, x: Term, *ranks: Term, **params: int) -> list[Term]:
        length, largest_first = x.shape[-1], primitive is sorting.top_k
        values = [x.part(-1, n) for n in range(length)]
        if primitive in (sorting.argsort, sorting.argpartition, sorting.top_k):
            places = [x.like(n, INT32) for n in range(length)]
            _exchange(_neighbours(length), values, places, largest_first=largest_first)
            shape = values[0].shape
            return [place.astype(INT64).broadcast(shape) for place in places[: params.get("k")]]
        ties_differ = primitive is sorting.sort and x.dtype.kind == "f"
        _exchange(_neighbours(length) if ties_differ else _merges(length), values)
        return [_choose(values, rank) for rank in self._each(*ranks)] if ranks else values

    def _each(self, ranks: Term) -> list[Term]:
        """List the columns of ranks. Those that are constants leave most exchanges unused."""
        node = self.producers.get(ranks.atom)
        if node and node.primitive is movement.concat and len(node.inputs) == ranks.shape[-1]:
            if all(x.type.shape[-1] == 1 for x in node.inputs):
                return [Term(self, x) for x in node.inputs]
        return [ranks.part(-1, n) for n in range(ranks.shape[-1])]


def _neighbours(length: int) -> _Pairs:
    """Exchange only neighbours, which is stable."""
    return ((n, n + 1) for turn in range(length) for n in range(turn % 2, length - 1, 2))


def _merges(length: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merges, which need fewer exchanges."""
    for level in range((length - 1).bit_length()):
        run = 1 << level
        for gap in (run >> n for n in range(level + 1)):
            for low in range(length - gap):
                if bool(low & gap) != (gap == run) and low ^ (low + gap) < 2 * run:
                    yield low, low + gap


def _exchange(
    pairs: _Pairs, values: list[Term], *others: list[Term], largest_first: bool = False
) -> None:
    """Put each pair of values in order, and have the `others` follow them."""
    for low, high in pairs:
        a, b = (values[high], values[low]) if largest_first else (values[low], values[high])
        stay = (a <= b) | b.differs(b) if a.dtype.kind == "f" else a <= b
        for wires in (values, *others):
            first, second = wires[low], wires[high]
            wires[low], wires[high] = where(stay, first, second), where(stay, second, first)


def _choose(values: list[Term], rank: Term) -> Term:
    chosen, rank = values[0], rank.astype(INT32)
    for number, value in enumerate(values[1:], 1):
        chosen = where(rank.equals(number), value, chosen)
    return chosen
