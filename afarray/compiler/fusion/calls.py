"""Places the nodes that hand whole buffers to something else: loops, branches and libraries."""

from __future__ import annotations

from collections.abc import Iterator

from afarray.compiler.fusion.drafts import Drafts
from afarray.compiler.fusion.recurrence import find_recurrence
from afarray.compiler.fusion.views import find_view
from afarray.compiler.stages.program import Buffer, LibraryCall, Nested, View
from afarray.core.graph import Atom, Graph, Literal, Node
from afarray.ops import control


def call_library(drafts: Drafts, node: Node, level: int) -> None:
    operands = []
    for atom in node.inputs:
        base, strides, start = find_view(drafts.lowering, drafts.producers, node, atom)
        operands.append(View(drafts.in_memory(base, level), atom.type, strides, start))
    drafts.levels[level].append(LibraryCall(node, operands, list(map(drafts.buffer, node.outputs))))


def loop_or_branch(drafts: Drafts, node: Node, level: int) -> None:
    results = list(map(drafts.buffer, node.outputs))
    if node.primitive is control.repeat and _loop_inside_kernel(drafts, node, level, results):
        return

    def argument(atom: Atom) -> Buffer:
        buffer = drafts.buffer(atom)
        return buffer if buffer.on_host else drafts.in_memory(atom, level)

    def carry(atom: Atom) -> Buffer:
        if not (drafts.is_broadcast(atom) and atom.type.size):
            return drafts.in_memory(atom, level)
        buffer = Buffer(atom.type)
        drafts.start_as(atom, buffer, level)
        return buffer

    count = control.LEADING_SCALARS[node.primitive]
    end = count + node.params.get("carries", 0)
    scalars = [int(x.value) if isinstance(x, Literal) else argument(x) for x in node.inputs[:count]]
    operands = [*map(carry, node.inputs[count:end]), *map(argument, node.inputs[end:])]
    drafts.levels[level].append(Nested(node, scalars, operands, results))


def _loop_inside_kernel(drafts: Drafts, node: Node, level: int, results: list[Buffer]) -> bool:
    if len(node.inputs) + len(results) >= drafts.choices.target.max_arguments:
        return False
    found = find_recurrence(drafts.lowering, node, results)
    if found is None:
        return False
    draft = drafts.new(level, found.loops)
    for first, result in found.arrays:
        draft.copies += drafts.start_as(first, result, level)
    draft.run_in_order()
    draft.definitions, draft.operations = found.definitions, found.operations
    draft.stores = found.stores
    draft.arguments.update(results)
    for element in found.elements:
        drafts.demand(draft, element, (element.detail,))
    return True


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
