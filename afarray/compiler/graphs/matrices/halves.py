"""Gives a library the 16-bit operands of a product as they are, where it has tensor cores.

A product of two such numbers is exact in float32, so only the rounding of the sums can differ.
"""

from __future__ import annotations

from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import count_uses, producers, product_sizes
from afarray.compiler.primitives import half_matmul, is_movement
from afarray.core.dtypes import FLOAT16, FLOAT32
from afarray.core.graph import Atom, Graph, GraphBuilder, Node
from afarray.ops import elementwise, linalg


def keep_halves(graph: Graph, model: CostModel) -> Graph:
    if not (model.target.half_products and any(x.primitive is linalg.matmul for x in graph.nodes)):
        return graph
    made, uses, builder = producers(graph), count_uses(graph), GraphBuilder()

    def narrow(x: Atom) -> Atom:
        """Return the 16-bit array that was widened into `x`, or else something like `x`."""
        moves = []
        while (node := made.get(x)) and (is_movement(node) or _is_idle(node)):
            moves += [node] * is_movement(node)
            x = node.inputs[0]
        x = node.inputs[0] if node and node.inputs and _is_cast(node, node.inputs[0]) else x
        for move in reversed(moves):
            x = builder.emit(move.primitive, x, *move.inputs[1:], **move.params)
        return x

    for node in graph.nodes:
        if node.primitive is linalg.matmul and not model.generates_product(*product_sizes(node)):
            a, b = map(narrow, node.inputs)
            suits = a.type.dtype == b.type.dtype and a.type.dtype in model.target.half_products
            if suits and node.output.type.dtype in (FLOAT16, FLOAT32):
                node = Node(half_matmul, (a, b), {"dtype": node.output.type.dtype}, node.outputs)
                made[node.output] = node
        elif node.inputs and (product := made.get(node.inputs[0])) and uses[node.inputs[0]] == 1:
            if product.primitive is half_matmul and _is_cast(node, node.outputs[0]):
                if (dtype := node.output.type.dtype) == product.inputs[0].type.dtype:
                    node = Node(half_matmul, product.inputs, {"dtype": dtype}, node.outputs)
        builder.nodes.append(node)
    return builder.finish(graph.inputs, graph.outputs)


def _is_idle(node: Node) -> bool:
    return node.primitive is elementwise.convert and node.inputs[0].type == node.output.type


def _is_cast(node: Node, narrow: Atom) -> bool:
    """Tell a cast that has a float16 or a bfloat16 as this operand or result."""
    if node.primitive is elementwise.convert:
        return narrow.type.dtype == FLOAT16
    cast = elementwise.to_bfloat16 if narrow in node.outputs else elementwise.from_bfloat16
    return node.primitive is cast
