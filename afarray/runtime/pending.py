"""Calls that have been recorded and not yet run, and how a set of them is run."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from afarray.core.cache import BoundedCache
from afarray.core.graph import Atom, Graph, GraphBuilder, Variable, replay
from afarray.core.types import ArrayType
from afarray.dispatch.contract import Executable
from afarray.dispatch.library import Device
from afarray.ops import indexing
from afarray.runtime.plan import Plan

# Estimates, not measurements, so that a program compiles at the same moment in every run.
_SECONDS_PER_COMPILE = 0.1
_CALLS_PER_KERNEL = 64
_HOST_BYTES_PER_SECOND, _GPU_BYTES_PER_SECOND = 5e9, 1e12
_EXPRESSIONS_PER_DEVICE = 512


class Value:
    """One result of a call. `arrays` are weak references to the Arrays that stand for it."""

    __slots__ = ("__weakref__", "_readers", "arrays", "buffer", "call", "type")

    def __init__(self, call: Call, type: ArrayType) -> None:
        self.call: Call | None = call  # None once it has its buffer
        self.type = type
        self.buffer: Any = None
        self.arrays: list[Any] = []
        self._readers: dict[int, weakref.ref[Call]] = {}

    def add_reader(self, call: Call) -> None:
        # By address, so that the entries of calls that were dropped unrun are soon overwritten.
        self._readers[id(call)] = weakref.ref(call)

    def readers(self) -> list[Call]:
        return [call for reference in self._readers.values() if (call := reference()) is not None]

    def holders(self) -> list[Any]:
        return [array for reference in self.arrays if (array := reference()) is not None]


class Call:
    """A plan's graph and its inputs: buffers, host scalars and Values."""

    __slots__ = ("__weakref__", "depth", "failure", "operands", "plan", "results", "serial")

    def __init__(self, plan: Plan, operands: list[Any], serial: int) -> None:
        self.plan = plan
        self.operands = operands
        self.serial = serial
        self.results: list[weakref.ref[Value]] = []
        self.failure: BaseException | None = None
        self.depth = 1
        for operand in operands:
            if type(operand) is Value and operand.call:
                operand.add_reader(self)
                self.depth = max(self.depth, operand.call.depth + 1)

    def sources(self) -> list[Call]:
        return [x.call for x in self.operands if type(x) is Value and x.call]


def calls_behind(values: Iterable[Value]) -> list[Call]:
    """List the calls that these values wait for, in the order they were made."""
    found: set[Call] = set()
    stack = [value.call for value in values if value.call]
    while stack:
        call = stack.pop()
        if call not in found:
            found.add(call)
            stack += call.sources()
    return sorted(found, key=lambda call: call.serial)


class Expression:
    """A sequence of plans, each with the numbers of its operands: inputs first, then results.

    It runs call by call until the time that fusing would have saved pays for compiling it.
    """

    def __init__(
        self, steps: Sequence[tuple[Plan, tuple[int, ...]]], inputs: int, outputs: Sequence[int]
    ) -> None:
        self._steps, self._outputs = steps, outputs
        self._device = device = steps[0][0].device
        types = [type_ for plan, _ in steps for type_ in plan.types]
        kinds = (node.primitive for plan, _ in steps for node in plan.graph.nodes)
        self.updates = any(kind in (indexing.update, indexing.scatter) for kind in kinds)
        needless = sum(plan.traffic for plan, _ in steps)
        needless -= sum(types[number - inputs].nbytes for number in outputs) * (not self.updates)
        speed = _HOST_BYTES_PER_SECOND if device.capabilities.is_cpu else _GPU_BYTES_PER_SECOND
        self._saving = 2 * max(needless, 0) / speed  # each such byte is written, and read again
        self._debt = _SECONDS_PER_COMPILE * (1 + len(steps) // _CALLS_PER_KERNEL)
        self._compiled: BoundedCache[Executable] = BoundedCache(4)
        self._last_use = {n: position for position, (_, used) in enumerate(steps) for n in used}
        self._last_use.update(dict.fromkeys(outputs, len(steps)))

    def is_worth_compiling(self) -> bool:
        """Count one more run, and tell whether it should be a fused one."""
        self._debt -= self._saving
        return self._debt <= 0

    def run_by_calls(self, inputs: Sequence[Any]) -> list[Any]:
        values = list(inputs)
        for position, (plan, used) in enumerate(self._steps):
            values += plan.execute(*[values[number] for number in used])
            for number in used:
                if self._last_use[number] == position:
                    values[number] = None
        return [values[number] for number in self._outputs]

    def compiled(self, donated: tuple[bool, ...]) -> Executable:
        return self._compiled.obtain(
            donated, lambda: self._device._driver.compile(self._graph(donated))
        )

    def _graph(self, donated: tuple[bool, ...]) -> Graph:
        like = {
            n: v for plan, used in self._steps for n, v in zip(used, plan.graph.inputs, strict=True)
        }
        inputs = [Variable(like[n].type, like[n].on_host, flag) for n, flag in enumerate(donated)]
        builder = GraphBuilder()
        atoms: list[Atom] = list(inputs)
        for plan, used in self._steps:
            atoms += replay(plan.graph, [atoms[number] for number in used], builder.add)
        return builder.finish(inputs, [atoms[number] for number in self._outputs])


class Evaluator:
    """Runs pending calls on one device. Its caller holds that device's lock."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._expressions: BoundedCache[Expression] = BoundedCache(_EXPRESSIONS_PER_DEVICE)

    def evaluate(self, targets: Sequence[Value]) -> list[Value]:
        """Give buffers to `targets`, and to the values behind them that anything else holds."""
        calls = calls_behind(targets)
        if not calls:
            return []
        for call in calls:
            if call.failure:
                message = "this array was lost: computing it failed while it was updated in place"
                raise RuntimeError(message) from call.failure
        inputs, steps, results = _number(calls)
        members, wanted = set(calls), set(targets)
        kept = {
            number: value
            for value, number in results.items()
            if value in wanted or value.holders() or not members.issuperset(value.readers())
        }
        expression = self._expressions.obtain(
            (*steps, *kept), lambda: Expression(steps, len(inputs), list(kept))
        )
        if not expression.is_worth_compiling():
            buffers: Sequence[Any] = expression.run_by_calls(inputs)
        else:
            donated = (
                self._unshared(calls, inputs) if expression.updates else (False,) * len(inputs)
            )
            run = expression.compiled(donated)
            try:
                buffers = run(*inputs)
            except BaseException as error:
                for call in calls if any(donated) else ():
                    call.failure = error
                raise
        for value, buffer in zip(kept.values(), buffers, strict=True):
            value.buffer, value.call = buffer, None
            for reader in value.readers():
                if reader not in members:
                    reader.operands = [buffer if x is value else x for x in reader.operands]
        return list(kept.values())

    def _unshared(self, calls: Sequence[Call], inputs: list[Any]) -> tuple[bool, ...]:
        """Tell which inputs nothing holds but these calls."""
        counts = dict.fromkeys(map(id, inputs), 2)  # `inputs`, and getrefcount's own argument
        for identity in (id(x) for call in calls for x in call.operands if type(x) is not Value):
            counts[identity] += 1
        alone = [sys.getrefcount(inputs[n]) == counts[id(inputs[n])] for n in range(len(inputs))]
        pairs = zip(alone, inputs, strict=True)
        return tuple(flag and self._device._driver.can_overwrite(x) for flag, x in pairs)


def _number(
    calls: Sequence[Call],
) -> tuple[list[Any], list[tuple[Plan, tuple[int, ...]]], dict[Value, int]]:
    """Return the calls' distinct inputs, the steps of an Expression, and each result's number."""
    inputs: dict[Any, Any] = {}
    keys: list[list[Any]] = []
    for call in calls:
        keys.append(row := [])
        for position, (x, variable) in enumerate(
            zip(call.operands, call.plan.graph.inputs, strict=True)
        ):
            # A reshape shares a buffer, and scalars that are equal by chance must stay apart.
            key = (
                x
                if type(x) is Value
                else (call, position)
                if variable.on_host
                else (id(x), variable.type)
            )
            row.append(key)
            if type(x) is not Value:
                inputs[key] = x
    numbers = {key: number for number, key in enumerate(inputs)}
    results = {}
    for number, result in enumerate((x for call in calls for x in call.results), len(inputs)):
        if (value := result()) is not None and value.call:
            results[value] = numbers[value] = number
    steps = [
        (call.plan, tuple(map(numbers.__getitem__, row)))
        for call, row in zip(calls, keys, strict=True)
    ]
    return list(inputs.values()), steps, results
