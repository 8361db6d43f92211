"""Has a loop's body run all of some tiny branches and choose, which takes no stage of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, where
from afarray.compiler.primitives import is_fusable, is_movement
from afarray.core.graph import Atom, Graph, Node, replay, rewrite
from afarray.core.primitive import Primitive
from afarray.ops import control, elementwise, movement


def merge_branches(graph: Graph, model: CostModel) -> Graph:
    if model.repeated and any(node.primitive is control.cond for node in graph.nodes):
        return rewrite(graph, _Builder())
    return graph


class _Builder(Simplifier):
    def keep(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        if primitive is not control.cond or _work(params["branches"]) > limits.TINY_BRANCHES:
            return super().keep(primitive, inputs, params)
        index, *operands = inputs
        results, *others = (replay(graph, operands, self.add) for graph in params["branches"])
        for number, other in enumerate(others, 1):
            taken, pairs = Term(self, index).equals(number), zip(other, results, strict=True)
            results = [where(taken, Term(self, new), Term(self, old)).atom for new, old in pairs]
        return results


def _work(branches: Sequence[Graph]) -> float:
    choices = sum(x.type.size for graph in branches[1:] for x in graph.outputs)
    return choices + sum(_node_work(node) for graph in branches for node in graph.nodes)


def _node_work(node: Node) -> float:
    if node.primitive is control.cond:
        return _work(node.params["branches"])
    if not is_fusable(node) and node.primitive is not movement.concat:
        return float("inf")
    cost = node.primitive.cost if isinstance(node.primitive, elementwise.Elementwise) else 1
    return 0 if is_movement(node) else cost * max(x.type.size for x in (*node.inputs, node.output))
