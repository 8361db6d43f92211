"""The compiler's passes, in order."""

from __future__ import annotations

from afarray.compiler.buffers import resolve_copies
from afarray.compiler.choices import Choices
from afarray.compiler.decompose import Decomposer
from afarray.compiler.fuse import Fusion
from afarray.compiler.program import Program
from afarray.compiler.target import Target
from afarray.core.graph import Graph, rewrite


def compile_graph(graph: Graph, target: Target) -> Program:
    """Return the steps that compute a graph. `compiler.render` prints the kernels among them."""
    decomposer = Decomposer(target)
    fusion = Fusion(rewrite(graph, decomposer), Choices(target, decomposer.estimates))
    program = resolve_copies(fusion.steps(), fusion.inputs, fusion.outputs, fusion.lowering)
    program.refusals = fusion.refusals[::-1]
    return program
