"""Computes once, before a loop, the costly values that are the same in every iteration."""

from __future__ import annotations

from functools import partial

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.analysis import computed_from, outermost, readers
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.graphs.terms import Term
from afarray.compiler.primitives import is_fusable, is_movement
from afarray.core.graph import Atom, Graph, Node, Variable, replay, with_outputs
from afarray.ops import control, linalg, movement
from afarray.ops.user_kernel import user_kernel

_SHORT_ROW = 64


def hoist_invariants(graph: Graph, model: CostModel) -> Graph:
    return edit_loops(graph, partial(_hoist, model=model))


def _hoist(loop: OpenLoop, model: CostModel) -> dict[Variable, Atom]:
    body, constants = loop.body, loop.constants
    steady = computed_from(body, constants, _can_run_early)
    estimates = Estimates(model, body.nodes)
    affordable = max([limits.SPARE_BYTES, *(x.type.nbytes for x in body.inputs)])
    factors = {node.inputs[1] for node in body.nodes if node.primitive is linalg.matmul}
    stored = {x for node in body.nodes if node.primitive is user_kernel for x in node.inputs}

    def is_worth_storing(node: Node) -> bool:
        if not is_fusable(node) or node.output in stored:
            return True
        result, estimate = node.output.type, estimates[node.output]
        if node.primitive is movement.transpose and node.output in factors:
            # A generated product reads its second factor along the rows.
            return limits.SMALL_PRODUCT_RESULT < result.size <= model.prices.call_work // 4
        costly = estimate.reduced or (estimate.cost > limits.CHEAP_COST and result.size > 1)
        return costly and not is_movement(node) and result.nbytes <= affordable

    chosen = outermost(body, lambda node: node.outputs[0] in steady and is_worth_storing(node))
    hoisted = [variable for node in chosen for variable in node.outputs]
    given = [constants.get(x) for x in body.inputs]
    values = replay(with_outputs(body, hoisted), given, loop.outer.add)
    loop.outside.update(zip(hoisted, values, strict=True))
    loop.inner.nodes = [node for node in body.nodes if node not in chosen]
    _lay_out_tall_matrices(loop)
    return loop.close()


def _lay_out_tall_matrices(loop: OpenLoop) -> None:
    """Transpose a constant with short rows that only multiplies vectors, so that lanes are full."""
    users = readers(loop.body)

    def multiplies_vectors(atom: Atom) -> bool:
        return all(
            node
            and (
                multiplies_vectors(node.output)
                if node.primitive is movement.transpose
                else node.primitive is linalg.matmul and 1 in node.output.type.shape
            )
            for node in users[atom]
        )

    for matrix in (x for x in list(loop.outside) if x not in loop.carries and x.type.ndim == 2):
        rows, columns = matrix.type.shape
        is_tall = 1 < columns < _SHORT_ROW < rows and matrix.type.nbytes <= limits.SPARE_BYTES
        if is_tall and users.get(matrix) and multiplies_vectors(matrix):
            wide = loop.take_in(Term(loop.outer, loop.outside[matrix]).transposed.atom)
            loop.inner.nodes.insert(
                0, Node(movement.transpose, (wide,), {"axes": (1, 0)}, (matrix,))
            )
            del loop.outside[matrix]


def _can_run_early(node: Node) -> bool:
    """An inner loop might never end where the outer one does not begin. A barrier saves memory."""
    return (
        node.primitive not in control.LOOPS_AND_BRANCHES and node.primitive is not control.barrier
    )
