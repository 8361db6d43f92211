"""Primitives that hold graphs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from afarray.core.graph import Atom, Graph, GraphBuilder, replay, rewrite
from afarray.core.primitive import Primitive, primitive
from afarray.core.types import ArrayType


@primitive
def call(*operands: ArrayType, graph: Graph) -> list[ArrayType]:
    """A jitted function called inside another trace. No device ever sees one."""
    return [atom.type for atom in graph.outputs]


class _Inliner(GraphBuilder):
    def add(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        if primitive is call:
            return replay(params["graph"], inputs, self.add)
        return super().add(primitive, inputs, params)


def inline_calls(graph: Graph) -> Graph:
    """Replace each `call` by the nodes of its graph."""
    if any(node.primitive is call for node in graph.nodes):
        return rewrite(graph, _Inliner())
    return graph
