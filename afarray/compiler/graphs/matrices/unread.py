"""Spares a factorisation the factors that nothing reads."""

from __future__ import annotations

from afarray.compiler.graphs.analysis import count_uses
from afarray.compiler.primitives import eigvalsh, qr_triangle
from afarray.core.graph import Graph, Node
from afarray.ops import linalg

# What computes one result alone, and that result's place.
_ALONE = {linalg.qr: (qr_triangle, 1), linalg.eigh: (eigvalsh, 0), linalg.svd: (linalg.svdvals, 1)}


def drop_factors(graph: Graph) -> Graph:
    if not any(node.primitive in _ALONE for node in graph.nodes):
        return graph
    uses = count_uses(graph)

    def lighter(node: Node) -> Node:
        if node.primitive in _ALONE:
            alone, place = _ALONE[node.primitive]
            read = tuple(x for x in node.outputs if uses[x])
            if read == (node.outputs[place],) and read[0].type == alone.type_rule(
                node.inputs[0].type
            ):
                return Node(alone, node.inputs, {}, read)
        return node

    return Graph(graph.inputs, tuple(map(lighter, graph.nodes)), graph.outputs)
