"""Finds the reads that must happen before an array is overwritten, if that is to be in place."""

from __future__ import annotations

from collections.abc import Sequence

from afarray.compiler.fusion.lower import Lowering
from afarray.compiler.primitives import is_fusable, is_movement
from afarray.compiler.stages.expressions import Expr
from afarray.compiler.stages.indices import can_meet
from afarray.core.graph import Atom, Graph, Literal, Node
from afarray.ops import control, indexing

_SMALL_PART = 4  # a read of less than this fraction of an array is cheaper to store than a copy


def slices_first(graph: Graph) -> Graph:
    """Take each fixed slice as soon as its array is made, and so before any update of that."""
    places: dict[Atom, int] = {
        x: number for number, node in enumerate(graph.nodes) for x in node.outputs
    }

    def place(node: Node) -> float:
        fixed = all(isinstance(start, Literal) for start in node.inputs[1:])
        if node.primitive is indexing.slice_ and fixed:
            return places.get(node.inputs[0], -1) + 0.5
        return places[node.outputs[0]]

    return Graph(graph.inputs, tuple(sorted(graph.nodes, key=place)), graph.outputs)


def early_reads(graph: Graph, donated: Sequence[bool]) -> dict[Node, list[Node]]:
    """Map each node that reads an array to the later nodes that could overwrite that array."""
    last_reader = {atom: node for node in graph.nodes for atom in node.inputs}
    kept = {*graph.outputs, *(x for x, own in zip(graph.inputs, donated, strict=True) if not own)}
    writers: dict[Atom, list[tuple[Node, int]]] = {}
    for node in graph.nodes:
        for atom in _overwritten(node):
            if last_reader[atom] is node and atom not in kept and atom.type.size > 1:
                writers[atom] = [(node, atom.type.size)]

    found: dict[Node, list[Node]] = {}
    passed: set[Node] = set()  # a view may still be read after its array's writer
    for node in graph.nodes:
        passed.add(node)
        for writer, size in (pair for atom in node.inputs for pair in writers.get(atom, ())):
            if writer in passed:
                continue
            if not is_fusable(node) or node.output.type.size * _SMALL_PART <= max(
                size, _SMALL_PART
            ):
                found.setdefault(node, []).append(writer)
            elif is_movement(node):  # a view: its own readers are the ones that matter
                writers.setdefault(node.output, []).append((writer, size))
    return found


def reads_elsewhere(reader: Node, writer: Node) -> bool:
    """Tell a slice that shares no element with the window that an update replaces."""
    if (reader.primitive, writer.primitive) != (indexing.slice_, indexing.update):
        return False
    lowering, whole = Lowering(), writer.inputs[0].type.shape

    def address(node: Node, window: Atom, starts: tuple[Atom, ...]) -> Expr:
        shape, steps = window.type.shape, node.params["steps"]
        place = lowering.window_index(whole, starts, shape, steps, lowering.nest(shape)[1])
        return lowering.address(place, whole)

    return reader.inputs[0] is writer.inputs[0] and not can_meet(
        address(reader, reader.output, reader.inputs[1:]),
        address(writer, writer.inputs[1], writer.inputs[2:]),
    )


def _overwritten(node: Node) -> tuple[Atom, ...]:
    if node.primitive in (indexing.update, indexing.scatter):
        return node.inputs[:1]
    if node.primitive in control.LOOPS_AND_BRANCHES:
        first = control.LEADING_SCALARS[node.primitive]
        return node.inputs[first : first + node.params.get("carries", len(node.inputs))]
    return ()
