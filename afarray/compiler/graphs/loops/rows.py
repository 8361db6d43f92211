"""Computes before a counted loop, for all steps at once, costly work that needs no carry."""

from __future__ import annotations

from functools import partial

from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import outermost
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.graphs.loops.stacks import Stacks, couples
from afarray.compiler.primitives import is_movement
from afarray.core.graph import Atom, Graph, Node, Variable, dependents


def hoist_rows(graph: Graph, model: CostModel) -> Graph:
    return edit_loops(graph, partial(_hoist, model=model))


def _hoist(loop: OpenLoop, model: CostModel) -> dict[Variable, Atom]:
    if not (iterations := loop.iterations):
        return loop.close()
    stacks = Stacks(loop, iterations)
    body, estimates = stacks.body, Estimates(model, stacks.body.nodes)
    coupled = dependents(body, (node.output for node in body.nodes if couples(node)))
    lanes = model.target.units * model.target.lanes

    def is_worth_stacking(node: Node) -> bool:
        value = node.outputs[0]
        if value not in stacks.free or value in stacks.steady or is_movement(node):
            return False
        # Other work gains only where one step has too little of it to fill the device.
        slow = estimates[value].cost > model.prices.store_work and value.type.size < lanes
        return (slow or value in coupled) and stacks.reserve([value])

    for node in outermost(body, is_worth_stacking):
        stack = loop.take_in(stacks[node.output].atom)
        loop.replace(node, lambda x, row: x.part(0, row - stacks.first), stack, stacks.row)
    return loop.close()
