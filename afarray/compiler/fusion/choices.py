"""Decides whether a value is computed inside the kernels that read it, or stored.

Each function returns None to allow fusion, or the reason for refusing it.
"""

from __future__ import annotations

import itertools
from typing import TypeAlias

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.fusion.draft import Draft
from afarray.compiler.fusion.lower import pieces_reached
from afarray.compiler.graphs.estimates import Estimates
from afarray.compiler.primitives import REDUCTIONS, is_movement, reduced_axis, reduced_extent
from afarray.compiler.stages.expressions import Expr, Loop, Op, depth, iterations, postorder
from afarray.core.graph import Node, Variable
from afarray.ops.elementwise import from_bfloat16

# The distinct elements of one variable that each kernel reads.
Demands: TypeAlias = dict[Draft, dict[Expr, None]]


class Choices:
    def __init__(self, model: CostModel, estimates: Estimates) -> None:
        self.model, self.target = model, model.target
        self.estimates = estimates

    def refusal(self, node: Node, demands: Demands) -> str | None:
        for draft, wanted in demands.items():
            if reason := self.over_limit(node, draft, len(wanted)):
                return reason
        elements = [element for wanted in demands.values() for element in wanted]
        if any(element.terms > limits.MAX_INDEX_TERMS for element in elements):
            return "its index arithmetic has grown too long"
        if is_movement(node) or node.primitive is from_bfloat16:  # whose operand is half the size
            return None
        if self.model.stores_for_scatter(node.output.type.size, self.estimates[node.output].cost):
            if any(x.split is None and x.stores[0].collides for x in demands if x.stores):
                return "the scatter that reads it runs on one thread"
        if node.primitive in REDUCTIONS and not self.unrolls(node, demands):
            return self._reduction_refusal(node, demands)
        return self._repetition_refusal(node, demands)

    def over_limit(self, node: Node, draft: Draft, copies: int = 1) -> str | None:
        """The limits of a device and of its compiler."""
        fresh = {atom for atom in node.inputs if isinstance(atom, Variable)} - draft.arguments
        if len(fresh) > 1 and len(draft.arguments) + len(fresh) >= self.target.max_arguments:
            return "the kernel has as many arguments as the device allows"
        if not is_movement(node) and draft.operations + copies > limits.MAX_KERNEL_OPERATIONS:
            return "the kernel is long enough"
        return None

    def can_take(self, draft: Draft, arguments: int) -> bool:
        """Tell whether a kernel can take one more store."""
        return (
            len(draft.arguments) + arguments < self.target.max_arguments
            and draft.operations < limits.MAX_KERNEL_OPERATIONS // 2
            and draft.reductions < limits.MAX_KERNEL_REDUCTIONS
        )

    def can_split(self, draft: Draft, scope: Loop | None) -> bool:
        """Tell whether the loops down to `scope` alone hold enough independent work."""
        row = iterations(draft.innermost) // iterations(scope)
        return iterations(scope) >= self.model.enough_rows or row <= limits.SMALL_ROW

    def is_tiled(self, reduction: Node) -> bool:
        """Tell a product whose sums fill the registers, and leave no room for another's."""
        return self.estimates[reduction.inputs[0]].tiled

    def unrolls(self, node: Node, demands: Demands) -> bool:
        """Tell whether a reduction is written out term by term, which hides it from scheduling."""
        x, extent = node.inputs[0].type, reduced_extent(node)
        copies = sum(map(len, demands.values()))
        too_long = extent > self.model.longest_unrolled or extent * copies > limits.UNROLLED_COPIES
        if too_long or self.target.generic or self.is_tiled(node):
            return False
        # Lanes with a row each would read a large operand with a stride.
        strided = extent > limits.SHORT_AXIS and reduced_axis(node) == x.ndim - 1
        by_rows = all(draft.has_loop(e.scope) for draft, wanted in demands.items() for e in wanted)
        suits_loop = by_rows or extent > self.model.longest_last_axis
        if strided and suits_loop and copies == 1 and x.size >= self.model.prices.row_piece:
            return self._reduction_refusal(node, demands) is not None
        return True

    def writes_out_last_axis(self, variable: Variable) -> bool:
        """Tell whether one point of a kernel stores the whole of a short last axis."""
        shape, estimate = variable.type.shape, self.estimates[variable]
        longest = self.model.longest_last_axis if estimate.shares else limits.SHORT_AXIS
        if self.target.generic or not shape or shape[-1] < 2:
            return False
        if (
            len(estimate.seams) + 1
            == shape[-1]
            <= (limits.STATE_PER_POINT if len(shape) == 1 else longest)
        ):
            return True  # each element comes from a piece of its own, and needs no choice
        if len(shape) < 2 or shape[-1] > longest:
            return False
        return estimate.reduced or not (estimate.flat or self.target.is_gpu)

    def strips(self, variable: Variable) -> list[range]:
        """Cut the last axis where a CPU would choose between pieces, which breaks up a vector."""
        extent, estimate = variable.type.shape[-1], self.estimates[variable]
        long = extent >= 2 * self.target.lanes and variable.type.size >= limits.SMALL_ROW
        cuts = long and not (self.target.is_gpu or self.target.generic or estimate.reduced)
        seams = sorted(estimate.seams) if cuts and len(estimate.seams) <= limits.SHORT_AXIS else []
        return list(itertools.starmap(range, itertools.pairwise([0, *seams, extent])))

    def joins_in_readers(self, concat: Node, demands: Demands, computes: bool) -> bool:
        """Tell whether the readers of a concatenation take each element from its piece.

        `computes` says that some piece is more than a view.
        """
        elements = [element for wanted in demands.values() for element in wanted]
        if self.target.generic or any(x.terms > limits.MAX_INDEX_TERMS for x in elements):
            return False
        if any(self.over_limit(concat, draft, len(wanted)) for draft, wanted in demands.items()):
            return False
        reached = [pieces_reached(concat, element.args) for element in elements]
        evaluations = self._evaluations(demands, reduced=False)
        if all(len(pieces) == 1 for pieces in reached):
            # Pieces may share work, which a second kernel or a second loop would do again.
            places = {(draft, x.scope) for draft, wanted in demands.items() for x in wanted}
            if not computes or (len(places) == 1 and evaluations <= concat.output.type.size):
                return True
        estimates = [self.estimates[piece] for pieces in reached for _, piece in pieces]
        cost = sum(estimate.cost + limits.CHOICE_COST for estimate in estimates)
        shape = concat.output.type.shape
        by_rows = concat.params["axis"] < len(shape) - 1 and shape[-1] >= self.target.lanes
        return (
            (self.target.is_gpu or by_rows)  # a choice along a row would break up a CPU's vector
            and not any(estimate.reduced for estimate in estimates)
            and cost <= limits.MAX_REPEATED_CODE
            and evaluations * cost <= self.model.storing(concat.output.type.size) * len(elements)
        )

    def _evaluations(self, demands: Demands, reduced: bool) -> int:
        alone = self.target.is_gpu and not reduced  # no thread shares its work
        return sum(
            max(iterations(element.scope), iterations(draft.innermost) * alone)
            for draft, elements in demands.items()
            for element in elements
        )

    def _repetition_refusal(self, node: Node, demands: Demands) -> str | None:
        estimate, size = self.estimates[node.output], node.output.type.size
        evaluations = self._evaluations(demands, estimate.reduced)
        copies = sum(map(len, demands.values()))
        if evaluations <= size:
            return None
        if self.model.recomputes(size, evaluations, estimate.cost):
            if (copies - 1) * estimate.cost <= limits.MAX_REPEATED_CODE:
                return None
        return f"each element would be computed {evaluations / size:.3g} times"

    def _reduction_refusal(self, node: Node, demands: Demands) -> str | None:
        scopes = [element.scope for elements in demands.values() for element in elements]
        if sum(map(iterations, scopes)) > node.output.type.size:
            return "the reduction would be repeated"
        for draft, elements in demands.items():
            if draft.refuses_reductions:
                return "it feeds a scatter, a running sum or a loop"
            if draft.reductions >= limits.MAX_KERNEL_REDUCTIONS:
                return "the kernel has reductions enough"
            along = [[x.scope is draft.innermost for x in read.args[-2:]] for read in elements]
            if self.is_tiled(node) and (draft.reductions or along != [[False, True]]):
                return "a tiled product needs a kernel's loops to itself"
            if len({element.scope for element in elements}) > 1:
                return "it is read at several depths of one loop nest"
            for element in elements:
                if reason := self._placement_refusal(node, draft, element):
                    return reason
        return None

    def _placement_refusal(self, node: Node, draft: Draft, element: Expr) -> str | None:
        """A reduction runs once per row of a kernel, or inside one of the row's own loops."""
        if any(expr.op is Op.CLAMP for expr in postorder(element.args, _index_parts)):
            return "it is read at computed positions"
        scope = element.scope
        extent, results = reduced_extent(node), node.output.type.size
        if iterations(scope) < min(results, self.model.enough_rows):
            if results * extent > self.model.prices.row_piece:
                return "its rows would run one after another"
        if draft.has_loop(scope) and draft.split in (None, depth(scope)):
            if not self.can_split(draft, scope):
                return "too few rows would share the work of writing the result"
            return None
        if draft.has_loop(scope) and depth(scope) < max(len(draft.loops), draft.split or 0):
            return "the kernel's other reductions run over different axes"
        if extent > self.model.longest_nested:
            return "it is too long to run inside another loop"
        rows = iterations(draft.loops[draft.split - 1]) if draft.split else 1
        if (
            rows < self.model.enough_rows
            and iterations(scope) * extent > limits.SMALL_ROW * 8 * rows
        ):
            return "too few rows would share the work of both reductions"
        return None


def _index_parts(expr: Expr) -> tuple[Expr, ...]:
    return () if expr.op is Op.CLAMP else expr.args
