"""Computes before a counted loop, for all steps at once, costly work that needs no carry."""

from __future__ import annotations

import math
from functools import partial

from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import outermost, producers
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.graphs.loops.stacks import Stacks, couples
from afarray.compiler.graphs.terms import Term
from afarray.compiler.primitives import is_movement
from afarray.core.graph import Atom, Graph, Node, Variable, dependents
from afarray.ops import linalg, movement

_PIECES = 3  # more would make too many small products


def hoist_rows(graph: Graph, model: CostModel) -> Graph:
    return edit_loops(graph, partial(_hoist, model=model))


def _hoist(loop: OpenLoop, model: CostModel) -> dict[Variable, Atom]:
    if not (iterations := loop.iterations):
        return loop.close()
    stacks = Stacks(loop, iterations)
    sources = producers(stacks.body)
    for node in stacks.body.nodes:
        if node.primitive is linalg.matmul and couples(node) and node.output not in stacks.free:
            _split_product(node, sources, stacks)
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


def _split_product(product: Node, sources: dict[Atom, Node], stacks: Stacks) -> None:
    """`concat(x, h) @ w` is `x @ w[:n] + h @ w[n:]`, of which a part may need no carry."""
    inner = product.inputs[0].type.shape[-1]
    for side, (joined, weights) in enumerate((product.inputs, product.inputs[::-1])):
        node = sources.get(joined)
        if node and node.primitive is movement.reshape:
            node = sources.get(node.inputs[0])
        if not node or node.primitive is not movement.concat or weights not in stacks.steady:
            continue
        shape, axis = node.output.type.shape, node.params["axis"]
        after = joined.type.shape[-1] if side else 1
        contracted = (shape[axis], math.prod(shape[axis + 1 :])) == (inner, after)
        if contracted and len(node.inputs) <= _PIECES and not stacks.free.isdisjoint(node.inputs):
            by_pieces = partial(_by_pieces, side, axis)
            stacks.loop.replace(product, by_pieces, joined, weights, *node.inputs)


def _by_pieces(side: int, axis: int, joined: Term, weights: Term, *pieces: Term) -> Term:
    products, start = [], 0
    for piece in pieces:
        shape = list(joined.shape)
        shape[-1 - side] = count = piece.shape[axis]
        factors = [piece.reshape(tuple(shape)), weights.part(side - 2, start, count)]
        products.append(factors[side].then(linalg.matmul, factors[1 - side]))
        start += count
    return sum(products[1:], products[0])
