"""Questions about a graph that several passes ask, and its verifier."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from afarray.core.graph import Atom, Graph, Literal, Node
from afarray.ops import control, indexing


def producers(graph: Graph) -> dict[Atom, Node]:
    return {variable: node for node in graph.nodes for variable in node.outputs}


def count_uses(graph: Graph) -> Counter[Atom]:
    return Counter([*graph.outputs, *(atom for node in graph.nodes for atom in node.inputs)])


def update_chains(graph: Graph) -> dict[Atom, list[Node]]:
    """Find the runs of updates with states between them that nothing else reads, by result."""
    uses, chains = count_uses(graph), dict[Atom, list[Node]]()
    for node in graph.nodes:
        if node.primitive is indexing.update:
            chain = chains.pop(node.inputs[0], []) if uses[node.inputs[0]] == 1 else []
            chain.append(node)
            chains[node.output] = chain
    return chains


def carried_chains(body: Graph, carries: int) -> dict[int, list[Node]]:
    """Find the carries of a `repeat` that an iteration only updates, with the updates in order."""
    chains, uses = update_chains(body), count_uses(body)
    return {
        number: chains[after]
        for number, after in enumerate(body.outputs[:carries])
        if after in chains
        and uses[after] == 1
        and chains[after][0].inputs[0] is body.inputs[1 + number]
    }


def at_every_depth(change: Callable[[Graph], Graph], graph: Graph) -> Graph:
    """Apply a pass to a graph, and then to the graphs of its loops and branches."""

    def inside(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(inside, value))
        return at_every_depth(change, value) if isinstance(value, Graph) else value

    graph = change(graph)
    nodes = (
        replace(node, params={name: inside(value) for name, value in node.params.items()})
        if node.primitive in control.LOOPS_AND_BRANCHES
        else node
        for node in graph.nodes
    )
    return Graph(graph.inputs, tuple(nodes), graph.outputs)


def verify(graph: Graph) -> Graph:
    """Assert that each value is made once, before it is read, and with its rule's type."""
    made: set[Atom] = set(graph.inputs)
    for node in graph.nodes:
        assert all(isinstance(x, Literal) or x in made for x in node.inputs), f"unmade in\n{graph}"
        assert made.isdisjoint(node.outputs), f"made twice in\n{graph}"
        types = node.primitive.result_types([atom.type for atom in node.inputs], node.params)
        for type_, variable in zip(types, node.outputs, strict=True):
            same = (type_.shape, type_.dtype) == (variable.type.shape, variable.type.dtype)
            assert same, f"{node.primitive} gives {type_}, not {variable.type}, in\n{graph}"
        made.update(node.outputs)
    assert all(isinstance(x, Literal) or x in made for x in graph.outputs), f"unmade in\n{graph}"
    return graph
