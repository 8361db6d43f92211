"""Decides whether a value is computed inside the kernels that read it, or stored.

Each function returns None to allow fusion, or the reason for refusing it.
"""

from __future__ import annotations

from typing import TypeAlias

from afarray.compiler import target as limits
from afarray.compiler.draft import Draft
from afarray.compiler.estimates import Estimates
from afarray.compiler.expressions import Expr, Loop, depth, postorder, turns
from afarray.compiler.lower import REDUCTIONS, is_movement, reduced_axis
from afarray.compiler.target import Target
from afarray.core.graph import Node, Variable

# The distinct elements of one variable that each kernel reads.
Demands: TypeAlias = dict[Draft, dict[Expr, None]]


class Choices:
    def __init__(self, target: Target, estimates: Estimates) -> None:
        self.target = target
        self.tuning = target.tuning
        self.estimates = estimates

    def refusal(self, node: Node, demands: Demands) -> str | None:
        for draft, wanted in demands.items():
            if reason := self.over_limit(node, draft, len(wanted)):
                return reason
        elements = [element for wanted in demands.values() for element in wanted]
        if any(element.terms > limits.MAX_INDEX_TERMS for element in elements):
            return "its index arithmetic has grown too long"
        if is_movement(node):
            return None
        if node.primitive in REDUCTIONS and not self.unrolls(node, len(elements)):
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

    def has_room(self, draft: Draft, arguments: int) -> bool:
        """Tell whether a kernel can take one more store."""
        return (
            len(draft.arguments) + arguments < self.target.max_arguments
            and draft.operations < limits.MAX_KERNEL_OPERATIONS // 2
            and draft.reductions < limits.MAX_KERNEL_REDUCTIONS
        )

    def can_split(self, draft: Draft, scope: Loop | None) -> bool:
        """Tell whether the loops down to `scope` alone hold enough independent work."""
        row = turns(draft.innermost) // turns(scope)
        return turns(scope) >= self.tuning.enough_rows or row <= limits.SMALL_ROW

    def unrolls(self, node: Node, copies: int) -> bool:
        """Tell whether a reduction is written out term by term."""
        extent = node.inputs[0].type.shape[reduced_axis(node)]
        return (
            not self.target.generic
            and extent <= limits.UNROLLED_REDUCTION
            and extent * copies <= limits.UNROLLED_COPIES
        )

    def writes_out_last_axis(self, variable: Variable) -> bool:
        """Tell whether one point of a kernel stores the whole of a short last axis."""
        shape, estimate = variable.type.shape, self.estimates[variable]
        if self.target.generic or len(shape) < 2 or not 1 < shape[-1] <= limits.SHORT_AXIS:
            return False
        return estimate.reduced or not (estimate.flat or self.target.group_size)

    def _repetition_refusal(self, node: Node, demands: Demands) -> str | None:
        estimate, size = self.estimates[node.output], node.output.type.size
        evaluations = copies = 0
        for draft, elements in demands.items():
            copies += len(elements)
            for element in elements:
                count = turns(element.scope)
                if self.target.group_size and not estimate.reduced:  # no thread shares its work
                    count = max(count, turns(draft.innermost))
                evaluations += count
        if evaluations <= size:
            return None
        wasted = (evaluations - size) * estimate.cost
        affordable = max(size * self.tuning.store_work, self.tuning.launch_work)
        if estimate.cost <= limits.CHEAP_COST or wasted <= affordable:
            if (copies - 1) * estimate.cost <= limits.MAX_REPEATED_CODE:
                return None
        return f"each element would be computed {evaluations / size:.3g} times"

    def _reduction_refusal(self, node: Node, demands: Demands) -> str | None:
        scopes = [element.scope for elements in demands.values() for element in elements]
        if sum(map(turns, scopes)) > node.output.type.size:
            return "the reduction would be repeated"
        for draft, elements in demands.items():
            if draft.refuses_reductions:
                return "it feeds a scatter, a running sum or a loop"
            if draft.reductions >= limits.MAX_KERNEL_REDUCTIONS:
                return "the kernel has reductions enough"
            if len({element.scope for element in elements}) > 1:
                return "it is read at several depths of one loop nest"
            for element in elements:
                if reason := self._placement_refusal(node, draft, element):
                    return reason
        return None

    def _placement_refusal(self, node: Node, draft: Draft, element: Expr) -> str | None:
        """A reduction runs once per row of a kernel, or inside one of the row's own loops."""
        if any(expr.op == "clamp" for expr in postorder(element.args, _index_parts)):
            return "it is read at computed positions"
        scope = element.scope
        extent = node.inputs[0].type.shape[reduced_axis(node)]
        if draft.has_loop(scope) and draft.split in (None, depth(scope)):
            if not self.can_split(draft, scope):
                return "too few rows would share the work of writing the result"
            return None
        if draft.has_loop(scope) and depth(scope) < max(len(draft.loops), draft.split or 0):
            return "the kernel's other reductions run over different axes"
        if extent > limits.NESTED_REDUCTION:
            return "it is too long to run inside another loop"
        rows = turns(draft.loops[draft.split - 1]) if draft.split else 1
        if rows < self.tuning.enough_rows and turns(scope) * extent > limits.SMALL_ROW * 8 * rows:
            return "too few rows would share the work of both reductions"
        return None


def _index_parts(expr: Expr) -> tuple[Expr, ...]:
    return () if expr.op == "clamp" else expr.args
