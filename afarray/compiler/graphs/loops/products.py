"""Cuts the products of a loop's body down to the parts that each step has to compute."""

from __future__ import annotations

import math
from functools import partial

from afarray.compiler.graphs.analysis import producers, readers
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.graphs.loops.stacks import Stacks, couples
from afarray.compiler.graphs.terms import Term
from afarray.core.graph import Atom, Graph, Node, Variable
from afarray.ops import indexing, linalg, movement

_PIECES = 3  # more would make too many small products


def cut_products(graph: Graph) -> Graph:
    return edit_loops(graph, _cut)


def _cut(loop: OpenLoop) -> dict[Variable, Atom]:
    body = loop.body
    products = [node for node in body.nodes if node.primitive is linalg.matmul and couples(node)]
    if products and loop.iterations:
        stacks, sources, users = Stacks(loop, loop.iterations), producers(body), readers(body)
        for product in products:
            only, *others = users[product.output]
            if only and not others and _takes_columns(only):
                columns = partial(_columns, only.output.type.shape[-1])
                loop.replace(only, columns, *product.inputs, only.inputs[-1])
            elif product.output not in stacks.free:
                _split(product, sources, stacks)
    return loop.close()


def _takes_columns(node: Node) -> bool:
    """Tell a slice of some columns, which is how the gradient of a concatenation reads."""
    return (
        node.primitive is indexing.slice_
        and node.output.type.shape[:-1] == node.inputs[0].type.shape[:-1]
        and set(node.params["steps"]) == {1}
    )


def _columns(count: int, a: Term, b: Term, start: Term) -> Term:
    return a.then(linalg.matmul, b.part(-1, start, count))


def _split(product: Node, sources: dict[Atom, Node], stacks: Stacks) -> None:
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
