"""Places the nodes that hand whole buffers to something else: loops, branches and libraries."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import starmap

from afarray.compiler.fusion.drafts import Drafts
from afarray.compiler.fusion.recurrence import Recurrence, find_recurrence
from afarray.compiler.fusion.views import find_view
from afarray.compiler.graphs.analysis import stacked_rows
from afarray.compiler.stages.expressions import iterations
from afarray.compiler.stages.program import Buffer, LibraryCall, Nested, View
from afarray.core.graph import Atom, Graph, GraphBuilder, Literal, Node, Variable
from afarray.ops import control, elementwise


def call_library(drafts: Drafts, node: Node, level: int) -> None:
    operands = []
    for atom in node.inputs:
        base, strides, start = find_view(drafts.lowering, drafts.producers, node, atom)
        operands.append(View(drafts.in_memory(base, level), atom.type, strides, start))
    drafts.levels[level].append(LibraryCall(node, operands, list(map(drafts.buffer, node.outputs))))


def loop_or_branch(drafts: Drafts, node: Node, level: int) -> None:
    results, filled = list(map(drafts.buffer, node.outputs)), filled_carries(node)
    if found := recurrence_of(drafts, node):
        points, time = iterations(found.loops[-1].parent), found.loops[-1].extent
        length = drafts.choices.model.strip(points, time, found.operations)
        if length >= time or "most" in node.params:
            return _place(drafts, found, level, results, filled)
        node = _in_strips(node, length)

    def argument(atom: Atom) -> Buffer:
        buffer = drafts.buffer(atom)
        return buffer if buffer.on_host else drafts.in_memory(atom, level)

    def carry(number: int, atom: Atom) -> Buffer:
        if number in filled:
            return Buffer(atom.type, blank=True)
        if not (drafts.is_broadcast(atom) and atom.type.size):
            return drafts.in_memory(atom, level)
        buffer = Buffer(atom.type)
        drafts.start_as(atom, buffer, level)
        return buffer

    count = control.LEADING_SCALARS[node.primitive]
    end = count + node.params.get("carries", 0)
    scalars = [int(x.value) if isinstance(x, Literal) else argument(x) for x in node.inputs[:count]]
    operands = [
        *starmap(carry, enumerate(node.inputs[count:end])),
        *map(argument, node.inputs[end:]),
    ]
    drafts.levels[level].append(Nested(node, scalars, operands, results))


def filled_carries(node: Node) -> set[int]:
    """Number the carries that a loop replaces row by row, so that it needs no first value."""
    bounds = [int(x.value) for x in node.inputs[:2] if isinstance(x, Literal)]
    if node.primitive is not control.repeat or len(bounds) < 2:
        return set()
    body = node.params["body"]
    carries = dict(zip(body.inputs[1:], body.outputs, strict=False))
    return {body.inputs.index(x) - 1 for x in stacked_rows(body, carries, range(*bounds))}


def recurrence_of(drafts: Drafts, node: Node) -> Recurrence | None:
    results = list(map(drafts.buffer, node.outputs))
    fits = len(node.inputs) + len(results) < drafts.choices.target.max_arguments
    is_counted = node.primitive is control.repeat
    return find_recurrence(drafts.lowering, node, results) if fits and is_counted else None


def _in_strips(loop: Node, length: int) -> Node:
    """Return a loop over runs of iterations, between which the work can be stopped."""
    builder, (_, stop, *operands) = GraphBuilder(), loop.inputs
    first, last, *given = (Variable(x.type) for x in (stop, stop, *operands))
    end = builder.emit(elementwise.add, first, Literal(length, stop.type.dtype))
    inputs = first, builder.emit(elementwise.minimum, end, last), *given
    results = tuple(Variable(x.type) for x in loop.outputs)
    builder.nodes.append(Node(control.repeat, inputs, {**loop.params, "most": length}, results))
    params = {**loop.params, "body": builder.finish([first, *given, last], results)}
    return Node(control.repeat, (*loop.inputs, stop), params | {"stride": length}, loop.outputs)


def _place(
    drafts: Drafts, found: Recurrence, level: int, results: list[Buffer], filled: set[int]
) -> None:
    draft = drafts.new(level, found.loops)
    for first, result in found.arrays:
        if results.index(result) not in filled:
            draft.copies += drafts.start_as(first, result, level)
    draft.run_in_order()
    draft.definitions, draft.operations = found.definitions, found.operations
    draft.stores = found.stores
    draft.arguments.update(results)
    for element in found.elements:
        drafts.demand(draft, element, (element.detail,))


def bodies(step: Nested) -> Iterator[tuple[Graph, list[Buffer]]]:
    """Yield each graph of a step with its inputs, marking all that it could come to own."""
    node = step.node
    counter = [True] * (node.primitive is control.repeat)
    on_host = counter + [buffer.on_host for buffer in step.operands]
    owned = len(counter) + node.params.get("carries", len(on_host))
    graphs = [(graph, owned) for graph in node.params.get("branches") or [node.params["body"]]]
    if node.primitive is control.while_:
        graphs.append((node.params["test"], 0))
    for graph, count in graphs:
        pairs = enumerate(zip(graph.inputs, on_host, strict=True))
        yield graph, [Buffer(x.type, host, n < count and not host) for n, (x, host) in pairs]
