"""Questions about a graph that several passes ask, and its verifier."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from afarray.core.dtypes import INT64
from afarray.core.graph import Atom, Graph, Literal, Node, Variable
from afarray.ops import control, elementwise, indexing

Pass: TypeAlias = Callable[[Graph], Graph]


def producers(graph: Graph) -> dict[Atom, Node]:
    return {variable: node for node in graph.nodes for variable in node.outputs}


def count_uses(graph: Graph) -> Counter[Atom]:
    return Counter([*graph.outputs, *(atom for node in graph.nodes for atom in node.inputs)])


def readers(graph: Graph) -> dict[Atom, list[Node | None]]:
    """List the uses of each value. None stands for its being an output."""
    found: dict[Atom, list[Node | None]] = defaultdict(list)
    for node in (*graph.nodes, None):
        for atom in node.inputs if node else graph.outputs:
            found[atom].append(node)
    return found


def product_sizes(node: Node) -> tuple[int, int, int, int, int]:
    """Describe a `matmul` as `CostModel.generates_product` asks."""
    a, b = (x.type for x in node.inputs)
    *batch, rows, inner = a.shape
    return math.prod(batch), rows, inner, b.shape[-1], max(a.dtype.itemsize, 4)


def update_chains(graph: Graph) -> dict[Atom, list[Node]]:
    """Find the runs of updates with states between them that nothing else reads, by result."""
    uses, chains = count_uses(graph), dict[Atom, list[Node]]()
    for node in graph.nodes:
        if node.primitive is indexing.update:
            chain = chains.pop(node.inputs[0], []) if uses[node.inputs[0]] == 1 else []
            chain.append(node)
            chains[node.output] = chain
    return chains


def carried_chains(body: Graph, carries: Mapping[Variable, Atom]) -> dict[Variable, list[Node]]:
    """Find the carries that an iteration only updates, with the updates in order."""
    chains = update_chains(body)
    return {
        before: chains[after]
        for before, after in carries.items()
        if after in chains and chains[after][0].inputs[0] is before
    }


def row_index(body: Graph, iterations: range) -> Atom:
    """Return a counted loop's index, or that counted down if its body has it."""
    index, last = body.inputs[0], Literal(iterations[0] + iterations[-1], INT64)
    downwards = (
        x for x in body.nodes if (x.primitive, *x.inputs) == (elementwise.subtract, last, index)
    )
    return next((node.output for node in downwards), index)


def stacked_rows(
    body: Graph, carries: Mapping[Variable, Atom], iterations: range
) -> dict[Variable, Atom]:
    """Find the carries that a counted loop fills row by row and never reads, with each row."""
    uses, row, found = count_uses(body), row_index(body, iterations), {}
    for carry, (update, *others) in carried_chains(body, carries).items():
        _, values, *starts = update.inputs
        shape = carry.type.shape
        if uses[carry] == uses[update.output] == 1 and not others and starts[:1] == [row]:
            whole = iterations == range(shape[0]) and values.type.shape == (1, *shape[1:])
            if whole and set(update.params["steps"]) == {1}:
                found[carry] = values
    return found


def computed_from(
    graph: Graph, sources: Iterable[Atom], allowed: Callable[[Node], bool]
) -> set[Atom]:
    """Return `sources` and every value that allowed nodes make from nothing else."""
    found = set(sources)
    for node in graph.nodes:
        if all(isinstance(x, Literal) or x in found for x in node.inputs) and allowed(node):
            found.update(node.outputs)
    return found


def outermost(graph: Graph, qualifies: Callable[[Node], bool]) -> list[Node]:
    """List the nodes that qualify and that the outputs need other than through such a node."""
    needed, found = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            if qualifies(node):
                found.append(node)
            else:
                needed.update(node.inputs)
    return found[::-1]


def at_every_depth(change: Pass, graph: Graph, in_loops: Pass | None = None) -> Graph:
    """Apply a pass to a graph, and then to the graphs of its loops and branches.

    `in_loops` takes its place in all that lies within a loop.
    """

    def inside(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(at_every_depth(change, branch, in_loops) for branch in value)
        return at_every_depth(in_loops or change, value) if isinstance(value, Graph) else value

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
