"""Groups a graph's nodes into kernels.

The graph is walked from its outputs back. By the time a node is reached, every kernel that reads
its result has said at which indices. The node is then either defined inside those kernels, which
passes the demand on to its operands, or stored by a kernel of a higher level, which runs earlier.
"""

from __future__ import annotations

from afarray.compiler.cost import CostModel
from afarray.compiler.fusion import calls, writes
from afarray.compiler.fusion.draft import Draft
from afarray.compiler.fusion.drafts import Drafts
from afarray.compiler.fusion.hazards import early_reads, reads_elsewhere, slices_first
from afarray.compiler.fusion.turns import turn_stacks
from afarray.compiler.primitives import (
    is_fusable,
    is_movement,
    partial_cumulate,
    partial_reduce,
    partial_scatter,
    reads_own_window,
    reread,
)
from afarray.compiler.stages.program import Buffer, Nested, Program
from afarray.core.graph import Atom, Graph, Node
from afarray.ops import control, indexing, movement, reductions

# Each places a node at a level, and returns the kernel that overwrites its operand, if one does.
_PLACERS = {
    partial_reduce: Drafts.store,
    movement.concat: writes.concatenate,
    partial_scatter: writes.scatter_in_pieces,
    **dict.fromkeys((indexing.update, indexing.scatter), writes.replace_part),
    **dict.fromkeys((reductions.cumulate, partial_cumulate), writes.cumulate),
    **dict.fromkeys(control.LOOPS_AND_BRANCHES, calls.loop_or_branch),
}


def fuse(graph: Graph, model: CostModel, inputs: list[Buffer] | None = None) -> Program:
    """Return the steps of a decomposed graph. An array is copied before any part is replaced."""
    inputs = inputs or [Buffer(x.type, x.on_host, x.donated) for x in graph.inputs]
    program = _Walk(turn_stacks(slices_first(graph), model, inputs), model, inputs).program
    for step in program.steps:
        if isinstance(step, Nested):
            step.programs = [fuse(inner, model, given) for inner, given in calls.bodies(step)]
    return program


class _Walk:
    def __init__(self, graph: Graph, model: CostModel, inputs: list[Buffer]) -> None:
        self._drafts = drafts = Drafts(graph, model, inputs)
        self._refusals: list[str] = []
        self._must_load: dict[Atom, str] = {}  # values that no kernel may compute again, and why
        self._placed: dict[Node, tuple[int, Draft | None]] = {}

        outputs = [(drafts.in_memory(atom, -1), atom.type) for atom in graph.outputs]
        writers = early_reads(graph, [buffer.donated for buffer in inputs])
        for node in reversed(graph.nodes):
            for writer in writers.get(node, ()):
                self._order_before(node, writer)
            if is_fusable(node):
                self._place_fusable(node)
            elif node.primitive is movement.concat and self._needs_no_memory(node):
                drafts.define(node, drafts.demands[node.output])
            else:
                level = 1 + max(map(drafts.last_reader, node.outputs))
                place = _PLACERS.get(node.primitive, calls.call_library)
                self._placed[node] = level, place(drafts, node, level)
        refusals = self._refusals[::-1]
        self.program = Program(inputs, drafts.steps(), outputs, drafts.lowering, refusals)

    def _order_before(self, reader: Node, writer: Node) -> None:
        """Have a result stored before `writer` overwrites its operand, unless it is read sooner."""
        drafts, (level, kernel) = self._drafts, self._placed[writer]
        harmless = kernel and (
            not kernel.loops
            or reads_elsewhere(reader, writer)
            or (reads_own_window(reader, writer) and drafts.reads_in_step(kernel, reader.output))
        )
        for variable in reader.outputs:
            late = [draft for draft in drafts.demands[variable] if draft.level <= level]
            if (
                variable in drafts.needed_at
                or not is_fusable(reader)
                or late != [kernel] * len(late)
                or (late and not harmless)
            ):
                drafts.need(variable, level)
                self._must_load[variable] = "its operand is about to be overwritten"

    def _needs_no_memory(self, concat: Node) -> bool:
        drafts = self._drafts
        demands, pieces = drafts.demands[concat.output], map(drafts.producers.get, concat.inputs)
        computes = any(x and is_fusable(x) and not is_movement(x) for x in pieces)
        is_needed = concat.output in drafts.needed_at or concat.output in self._must_load
        return not is_needed and drafts.choices.joins_in_readers(concat, demands, computes)

    def _place_fusable(self, node: Node) -> None:
        drafts, variable = self._drafts, node.output
        demands, needed = drafts.demands[variable], variable in drafts.needed_at
        reason = self._must_load.get(variable) or drafts.choices.refusal(node, demands)
        if node.primitive is reread:
            self._must_load[drafts.unshaped(node.inputs[0])] = "a tiled product reads it"
        if node.primitive is control.barrier and variable.type.shape:
            drafts.need(held := drafts.unshaped(node.inputs[0]), drafts.last_reader(variable))
            self._must_load[held] = "a barrier follows it"
        if reason is None and (is_movement(node) or not needed):
            drafts.define(node, demands)
            demands.clear()
            if not needed:
                return
        if not variable.type.size or (demands and drafts.join_reader(node)):
            return
        if reason and not needed:
            self._refusals.append(f"{node.primitive} {variable.type} is stored: {reason}")
        drafts.store(node, drafts.last_reader(variable) + 1)
