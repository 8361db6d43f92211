"""Has a CPU's loop write its stacked results in the order in which they are read.

A scan along the last axis, as `vmap` makes of any, would otherwise end in a transposing copy.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from afarray.compiler.cost import CostModel
from afarray.compiler.fusion.calls import filled_carries, recurrence_of
from afarray.compiler.fusion.drafts import Drafts
from afarray.compiler.graphs.analysis import readers
from afarray.compiler.primitives import REDUCTIONS
from afarray.compiler.stages.program import Buffer
from afarray.core.graph import Atom, Graph, Node
from afarray.ops import control, movement


def turn_stacks(graph: Graph, model: CostModel, inputs: list[Buffer]) -> Graph:
    """Give a loop that will be one kernel the transpositions of its results, as `orders`."""
    loops = [x for x in graph.nodes if x.primitive is control.repeat]
    if model.target.is_gpu or not loops:
        return graph
    uses, changed = readers(graph), dict[Node, Node | None]()
    for loop in loops:
        turns = {n: x for n in filled_carries(loop) if (x := _turn(loop.outputs[n], uses))}
        outputs = tuple(turns[n].output if n in turns else x for n, x in enumerate(loop.outputs))
        orders = {n: x.params["axes"] for n, x in turns.items()}
        turned = replace(loop, params={**loop.params, "orders": orders}, outputs=outputs)
        if turns and recurrence_of(Drafts(graph, model, inputs), turned):
            changed |= {loop: turned, **dict.fromkeys(turns.values())}
    nodes = filter(None, (changed.get(node, node) for node in graph.nodes))
    return Graph(graph.inputs, tuple(nodes), graph.outputs)


def _turn(stack: Atom, uses: Mapping[Atom, list[Node | None]]) -> Node | None:
    """Return a stack's only reader, if that puts its rows last. A reduction takes either order."""
    turn, *others = uses[stack] or [None]
    if not turn or others or turn.primitive is not movement.transpose:
        return None
    is_reduced = any(x and x.primitive in REDUCTIONS for x in uses[turn.output])
    return turn if turn.params["axes"][-1] == 0 and not is_reduced else None
