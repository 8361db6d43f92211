"""The compiler's passes, in order."""

from __future__ import annotations

from collections.abc import Sequence

from afarray.compiler.buffers import BufferPlan
from afarray.compiler.choices import Choices
from afarray.compiler.decompose import Decomposer
from afarray.compiler.fuse import Fusion
from afarray.compiler.loops import tidy_loops
from afarray.compiler.program import Program
from afarray.compiler.target import Target
from afarray.core.graph import Graph, Variable, replay


def compile_graph(graph: Graph, target: Target) -> Program:
    """Return the steps that compute a graph. `compiler.render` prints the kernels among them."""

    def compile_for(graph: Graph, inputs: Sequence[Variable], own_outputs: bool) -> Program:
        decomposer = Decomposer(target)
        graph = decomposer.finish(inputs, replay(tidy_loops(graph), inputs, decomposer.add))
        fusion = Fusion(graph, Choices(target, decomposer.estimates))
        plan = BufferPlan(
            fusion.steps(), fusion.inputs, fusion.outputs, fusion.lowering, target, compile_for
        )
        if own_outputs:
            plan.own_outputs()
        plan.program.refusals = fusion.refusals[::-1]
        return plan.program

    return compile_for(graph, graph.inputs, own_outputs=False)
