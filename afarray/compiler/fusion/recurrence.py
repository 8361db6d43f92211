"""Moves a counted loop inside one kernel, where its elements do not depend on one another.

The leading axes of the state become the kernel's points. Each point keeps its part of the state
in registers, and an array that the loop fills row by row stays in memory.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from afarray.compiler import cost as limits
from afarray.compiler.fusion.lower import Lowering, pieces_reached
from afarray.compiler.graphs.analysis import carried_chains, producers
from afarray.compiler.primitives import REDUCTIONS, is_fusable, is_movement, reduced_extent
from afarray.compiler.stages.expressions import Expr, Op, postorder
from afarray.compiler.stages.indices import Index
from afarray.compiler.stages.program import Buffer, Store
from afarray.core.dtypes import INT64
from afarray.core.graph import Atom, Literal, Node
from afarray.core.types import Shape, array_type
from afarray.ops import elementwise, movement


class _Refused(Exception):
    """The loop does not have this form."""


def find_recurrence(lowering: Lowering, node: Node, results: Sequence[Buffer]) -> Recurrence | None:
    """Return a `repeat` node as the contents of a kernel."""
    if any(not result.type.size for result in results):
        return None
    body = node.params["body"]
    carried = carried_chains(body, dict(zip(body.inputs[1:], body.outputs, strict=False)))
    chains = {body.inputs.index(carry) - 1: chain for carry, chain in carried.items()}
    shapes = [result.type.shape for number, result in enumerate(results) if number not in chains]
    shapes += [update.inputs[1].type.shape[1:] for chain in chains.values() for update in chain]
    largest = max(shapes, key=math.prod)
    for rank in range(len(largest), -1, -1):
        try:
            return Recurrence(lowering, node, results, chains, largest[:rank])
        except _Refused:
            continue
    return None


class Recurrence:
    """The loops, stores and definitions of the kernel. Its `arrays` start as their operands."""

    def __init__(
        self,
        lowering: Lowering,
        node: Node,
        results: Sequence[Buffer],
        chains: dict[int, list[Node]],
        lead: Shape,
    ) -> None:
        self._lowering, self._lead = lowering, lead
        body, (start, stop, *operands) = node.params["body"], node.inputs
        points, self._point = lowering.nest(lead)
        self._outside = points[-1] if points else None
        self._count = None
        if isinstance(start, Literal) and isinstance(stop, Literal):
            iterations = int(stop.value) - int(start.value)
        else:
            bounds = [lowering.element(bound, ()) for bound in (stop, start)]
            iterations = node.params.get("most", limits.UNKNOWN_EXTENT)
            self._count = lowering.clamp(
                lowering.make(elementwise.subtract, bounds, INT64), 0, iterations
            )
        self._time = lowering.loop(self._outside, iterations)
        self._iteration = lowering.linear([(self._time, 1)])
        self.loops = (*points, self._time)
        self.stores: list[Store] = []
        self._stores_per_iteration = 0
        self.arrays = [(operands[number], results[number]) for number in chains]

        so_far = lowering.make(Op.POSITION, [self._iteration], INT64)
        counter = lowering.make(elementwise.add, [lowering.element(start, ()), so_far], INT64)
        self.definitions = {lowering.element(body.inputs[0], ()): counter}
        self._producers = producers(body)
        self._constants = dict(
            zip(body.inputs[1 + len(results) :], operands[len(results) :], strict=True)
        )
        self._state = set(body.inputs)
        self._arrays = {body.inputs[1 + number]: results[number] for number in chains}
        for number, result in enumerate(results):
            if number in chains:
                for update in chains[number]:
                    self._write_window(update, result, node.params.get("orders", {}).get(number))
            else:
                self._keep_in_registers(
                    operands[number], body.inputs[1 + number], body.outputs[number], result
                )
        self._define_all()

    def _own_indices(self, shape: Shape) -> list[Index]:
        """List the elements of an array that one point holds: all, if it has no leading axes."""
        point = self._point if shape[: len(self._lead)] == self._lead else ()
        rest = shape[len(point) :]
        if math.prod(rest) > limits.STATE_PER_POINT:
            raise _Refused
        places = itertools.product(*map(range, rest))
        return [(*point, *map(self._lowering.number, place)) for place in places]

    def _store_each_iteration(self, buffer: Buffer, address: Expr, value: Expr) -> None:
        self._stores_per_iteration += 1
        if self._stores_per_iteration > limits.STORES_PER_ITERATION:
            raise _Refused
        self.stores.append(Store(buffer, address, value, self._time, count=self._count))

    def _keep_in_registers(self, first: Atom, before: Atom, after: Atom, result: Buffer) -> None:
        lowering, (shape, dtype) = self._lowering, (result.type.shape, result.type.dtype)
        nowhere = lowering.number(0)
        for index in self._own_indices(shape):
            register = Buffer(array_type((), dtype), private=True)
            self.stores.append(
                Store(register, nowhere, lowering.element(first, index), self._outside)
            )
            current = lowering.make(Op.CURRENT, [self._iteration], dtype, register)
            self.definitions[lowering.element(before, index)] = current
            self._store_each_iteration(register, nowhere, lowering.element(after, index))
            final = lowering.make(Op.REGISTER, [], dtype, register)
            address = lowering.address(index, shape)
            self.stores.append(Store(result, address, final, self._outside, last=True))

    def _write_window(self, update: Node, result: Buffer, order: Shape | None) -> None:
        lowering, (_, values, *starts) = self._lowering, update.inputs
        whole, window, steps = update.output.type.shape, values.type.shape, update.params["steps"]
        if self._outside is None:
            indices = self._own_indices(window)
        elif window == (1, *whole[1:]) and set(steps) == {1}:
            indices = [(lowering.number(0), *index) for index in self._own_indices(whole[1:])]
        else:
            raise _Refused
        for index in indices:
            place = lowering.window_index(whole, tuple(starts), window, steps, index)
            place = tuple(place[axis] for axis in order) if order else place
            address = lowering.address(place, result.type.shape)
            self._store_each_iteration(result, address, lowering.element(values, index))

    def _define_all(self) -> None:
        def children(expr: Expr) -> Sequence[Expr]:
            if expr.op is not Op.ELEMENT:
                return expr.args
            if expr not in self.definitions:
                definition = self._definition(expr)
                if definition is None:
                    return expr.args
                self.definitions[expr] = definition
            return (self.definitions[expr],)

        self.operations = 0
        reached = postorder((x for store in self.stores for x in store.operands), children)
        # What is left undefined is read from outside the loop.
        self.elements = [x for x in reached if x.op is Op.ELEMENT and x not in self.definitions]

    def _definition(self, element: Expr) -> Expr | None:
        lowering, variable, index = self._lowering, element.detail, element.args
        if variable in self._constants:
            return lowering.element(self._constants[variable], index)
        if variable in self._arrays:
            own = slice(1, 1 + len(self._lead))
            if self._outside and (variable.type.shape[own], index[own]) != (
                self._lead,
                self._point,
            ):
                raise _Refused  # other points write this element
            # The second argument keeps the load inside the loop, which changes what it finds.
            args = [lowering.address(index, variable.type.shape), self._iteration]
            return lowering.make(Op.LOAD, args, element.dtype, self._arrays[variable])
        node = self._producers.get(variable)
        if node is None:
            if variable in self._state:
                raise _Refused  # another point's state
            return None
        self.operations += not is_movement(node)
        if self.operations > limits.MAX_KERNEL_OPERATIONS or element.terms > limits.MAX_INDEX_TERMS:
            raise _Refused
        if node.primitive is movement.concat:
            if len(pieces_reached(node, index)) > 1:
                raise _Refused
        elif node.primitive in REDUCTIONS:
            if reduced_extent(node) > limits.STATE_PER_POINT:
                raise _Refused
        elif not is_fusable(node):
            raise _Refused
        return lowering.define(node, index, unroll=True)
