"""Computes once, before a loop, the costly values that are the same in every iteration."""

from __future__ import annotations

from functools import partial

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import computed_from, outermost
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.primitives import is_fusable, is_movement
from afarray.core.graph import Atom, Graph, Node, Variable, replay, with_outputs
from afarray.ops import control, linalg, movement


def hoist_invariants(graph: Graph, model: CostModel) -> Graph:
    return edit_loops(graph, partial(_hoist, model=model))


def _hoist(loop: OpenLoop, model: CostModel) -> dict[Variable, Atom]:
    body, constants = loop.body, loop.constants
    steady = computed_from(body, constants, _can_run_early)
    estimates = Estimates(model, body.nodes)
    room = max([limits.SPARE_BYTES, *(x.type.nbytes for x in body.inputs)])
    factors = {node.inputs[1] for node in body.nodes if node.primitive is linalg.matmul}

    def is_worth_storing(node: Node) -> bool:
        if not is_fusable(node):
            return True
        result, estimate = node.output.type, estimates[node.output]
        if node.primitive is movement.transpose and node.output in factors:
            # A generated product reads its second factor along the rows.
            return limits.SMALL_PRODUCT_RESULT < result.size <= model.prices.call_work // 4
        costly = estimate.reduced or (estimate.cost > limits.CHEAP_COST and result.size > 1)
        return costly and not is_movement(node) and result.nbytes <= room

    chosen = outermost(body, lambda node: node.outputs[0] in steady and is_worth_storing(node))
    hoisted = [variable for node in chosen for variable in node.outputs]
    given = [constants.get(x) for x in body.inputs]
    values = replay(with_outputs(body, hoisted), given, loop.outer.add)
    loop.outside.update(zip(hoisted, values, strict=True))
    loop.inner.nodes = [node for node in body.nodes if node not in chosen]
    return loop.close()


def _can_run_early(node: Node) -> bool:
    """An inner loop might never end where the outer one does not begin. A barrier saves memory."""
    return (
        node.primitive not in control.LOOPS_AND_BRANCHES and node.primitive is not control.barrier
    )
