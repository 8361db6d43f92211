"""Has a CPU's loop write its stacked results in the order in which they are read.

A scan along the last axis, as `vmap` makes of any, would otherwise end in a transposing copy.
"""

from __future__ import annotations

from dataclasses import replace

from afarray.compiler.cost import CostModel
from afarray.compiler.fusion.calls import filled_carries, recurrence_of
from afarray.compiler.fusion.drafts import Drafts
from afarray.compiler.graphs.analysis import readers
from afarray.compiler.primitives import REDUCTIONS
from afarray.compiler.stages.program import Buffer
from afarray.core.graph import Graph, Node
from afarray.ops import control, movement


def turn_stacks(graph: Graph, model: CostModel, inputs: list[Buffer]) -> Graph:
    """Give a loop that will be one kernel the transpositions of its results, as `orders`."""
    loops = [x for x in graph.nodes if x.primitive is control.repeat and not model.target.is_gpu]
    uses, changed = readers(graph) if loops else {}, dict[Node, Node | None]()
    for loop in loops:
        outputs, orders, turns = list(loop.outputs), {}, []
        for number in filled_carries(loop):
            turn, *others = uses[outputs[number]] or [None]
            if turn and turn.primitive is movement.transpose and not others:
                is_reduced = any(x and x.primitive in REDUCTIONS for x in uses[turn.output])
                if turn.params["axes"][-1] == 0 and not is_reduced:  # which suits either order
                    outputs[number], orders[number] = turn.output, turn.params["axes"]
                    turns.append(turn)
        turned = replace(loop, params={**loop.params, "orders": orders}, outputs=tuple(outputs))
        if turns and recurrence_of(Drafts(graph, model, inputs), turned):
            changed |= {loop: turned, **dict.fromkeys(turns)}
    nodes = filter(None, (changed.get(node, node) for node in graph.nodes))
    return Graph(graph.inputs, tuple(nodes), graph.outputs)
