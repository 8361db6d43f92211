"""Calls that have been recorded and not yet run, and how a set of them is run."""

from __future__ import annotations

import itertools
import operator
import sys
import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from afarray.core.cache import BoundedCache
from afarray.core.contract import Executable
from afarray.core.device import Device
from afarray.core.errors import OutOfMemoryError
from afarray.core.graph import Atom, Graph, Variable, replay
from afarray.runtime.alternation import Alternation, window_offsets
from afarray.runtime.interrupts import interrupts_held
from afarray.runtime.plan import Plan

# Estimates, not measurements, so that a program compiles at the same moment in every run.
_SECONDS_PER_COMPILE = 0.1
_CALLS_PER_KERNEL = 64
_HOST_BYTES_PER_SECOND, _GPU_BYTES_PER_SECOND = 5e9, 1e12
_EXPRESSIONS_PER_DEVICE = 512


# A plan, and the numbers of its operands. Results count up from 0. Inputs count down from -1:
# first the buffers, then each step's host scalars, which steps list only inside an Expression.
Step = tuple[Plan, tuple[int, ...]]


class Value:
    """One result of a call of `plan`. The results of one call have the same `serial`.

    A call makes just this one object, and with no `__init__`, since a loop makes so many.
    """

    __slots__ = (
        *("__weakref__", "arrays", "buffer", "depth", "operands", "plan"),
        *("scalars", "serial", "siblings", "spent", "waits"),
    )

    plan: Plan
    operands: list[Any]  # buffers and Values
    scalars: Sequence[Any]
    serial: int
    depth: int  # how many calls wait for one another, up to this one
    siblings: Sequence[weakref.ref[Value]]  # all the call's results, if it has several
    arrays: tuple[weakref.ref[Any], ...]  # the Arrays that stand for it
    waits: bool  # until it has its `buffer`
    buffer: Any
    spent: bool  # an input may have been overwritten, so the call cannot run again

    def holders(self) -> list[Any]:
        return [array for reference in self.arrays if (array := reference()) is not None]


def calls_behind(values: Iterable[Value]) -> list[Value]:
    """List one result of each call that these values wait for, in the order they were made."""
    found = {value.serial: value for value in values if value.waits}
    calls = list(found.values())
    for call in calls:
        for x in call.operands:
            if type(x) is Value and x.waits and x.serial not in found:
                found[x.serial] = x
                calls.append(x)
    return [found[serial] for serial in sorted(found)]


class Expression:
    """A sequence of steps.

    It runs call by call until the time that fusing would have saved pays for compiling it.
    """

    def __init__(self, steps: Sequence[Step], outputs: Sequence[int]) -> None:
        self._steps, self._outputs = _with_scalars(steps), outputs
        plans = [plan for plan, _ in steps]
        self._device = device = plans[0].device
        self._types = types = [type_ for plan in plans for type_ in plan.types]
        self._offsets = _repeated_offsets(self._steps)
        self.in_place = _should_update_in_place(plans)
        needless = sum(plan.traffic for plan in plans)
        needless -= sum(types[number].nbytes for number in outputs) * (not self.in_place)
        speed = _HOST_BYTES_PER_SECOND if device.capabilities.is_cpu else _GPU_BYTES_PER_SECOND
        self._saving = 2 * max(needless, 0) / speed  # each such byte is written, and read again
        self._debt = _SECONDS_PER_COMPILE * (1 + len(steps) // _CALLS_PER_KERNEL)
        self._compiled: BoundedCache[Executable] = BoundedCache(4)
        self._last_use = {
            n: position for position, (_, used) in enumerate(self._steps) for n in used
        }
        self._last_use.update(dict.fromkeys(outputs, len(steps)))

    def is_worth_compiling(self) -> bool:
        """Count one more run, and tell whether it should be a fused one."""
        self._debt -= self._saving
        return self._debt <= 0

    def run_by_calls(self, inputs: Sequence[Any]) -> list[Any]:
        values, made = [None] * len(self._types) + [*reversed(inputs)], 0
        for position, (plan, used) in enumerate(self._steps):
            first, made = made, made + len(plan.types)
            values[first:made] = plan.execute(*[values[number] for number in used])
            for number in used:
                if self._last_use[number] == position:
                    values[number] = None
        return [values[number] for number in self._outputs]

    def compiled(self, donated: tuple[int, ...], inputs: Sequence[Any]) -> Executable:
        """Return the fused function for these inputs. It may overwrite those numbered `donated`."""
        offsets = self._offsets
        steady = [inputs[~n] for n in offsets] == [inputs[~n] for n in offsets.values()]
        return self._compiled.obtain(
            (donated, steady), lambda: self._device._driver.compile(self._graph(donated, steady))
        )

    def _graph(self, donated: tuple[int, ...], steady: bool) -> Graph:
        like = {
            n: v for plan, used in self._steps for n, v in zip(used, plan.graph.inputs, strict=True)
        }
        numbers = range(-1, min(like, default=0) - 1, -1)
        inputs = [Variable(like[n].type, like[n].on_host, n in donated) for n in numbers]
        builder, same = Alternation(), self._offsets if steady else {}
        atoms: list[Atom] = []
        for plan, used in self._steps:
            operands = [inputs[~same.get(n, n)] if n < 0 else atoms[n] for n in used]
            atoms += replay(plan.graph, operands, builder.add)
        return builder.finish(inputs, [atoms[number] for number in self._outputs])


def _should_update_in_place(plans: Sequence[Plan]) -> bool:
    """A copy leaves a way back from a failure, and costs little beside other work of its size.

    Kernels take their memory before the first update, but a library may run out after it.
    """
    later = list(itertools.dropwhile(lambda plan: not plan.largest_updated, plans))
    if not later or any(plan.calls_library for plan in later):
        return False
    return max(x.largest_updated for x in later) >= 2 * max(x.largest_made for x in plans)


def _repeated_offsets(steps: Sequence[Step]) -> dict[int, int]:
    """Map the number of each offset of a large window to its number in that plan's first step."""
    first: dict[tuple[Plan, int], int] = {}
    return {
        used[position]: first.setdefault((plan, position), used[position])
        for plan, used in steps
        for position in window_offsets(plan.graph)
    }


def _with_scalars(steps: Sequence[Step]) -> list[Step]:
    scalars = itertools.count(min([0, *[n for _, used in steps for n in used]]) - 1, -1)
    complete = []
    for plan, used in steps:
        buffers = iter(used)
        numbers = [next(scalars if x.on_host else buffers) for x in plan.graph.inputs]
        complete.append((plan, tuple(numbers)))
    return complete


class Evaluator:
    """Runs pending calls on one device. Its caller holds that device's lock."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._expressions: BoundedCache[Expression] = BoundedCache(_EXPRESSIONS_PER_DEVICE)

    def evaluate(self, targets: Sequence[Value]) -> list[Value]:
        """Give buffers to `targets`, and to the values behind them that anything else holds."""
        steps, inputs, scalars, results, reads = _number(calls_behind(targets))
        if not steps:
            return []
        outputs = [
            number
            for number, count in enumerate(_references(results))
            if count > reads[number] and results[number] is not None
        ]
        kept = [results[number] for number in outputs]
        expression = self._expressions.obtain(
            (*steps, *outputs), lambda: Expression(steps, outputs)
        )
        if not expression.is_worth_compiling():
            return _fill(kept, expression.run_by_calls(inputs + scalars))
        waiting = [value for value in results if value]
        donated = self._unshared(waiting, inputs) if expression.in_place else ()
        run = expression.compiled(donated, inputs + scalars)
        if not donated:
            return _fill(kept, run(*inputs, *scalars))
        with interrupts_held():
            for value in waiting:
                value.spent = True
            try:
                return _fill(kept, run(*inputs, *scalars))
            except OutOfMemoryError as error:
                for value in waiting:
                    value.spent = error._overwrote
                raise

    def _unshared(self, waiting: Sequence[Value], inputs: list[Any]) -> tuple[int, ...]:
        """Return the numbers of the inputs that nothing holds but the calls of these values."""
        counts = _references(inputs)
        calls = {value.serial: value.operands for value in waiting}
        reads = Counter(id(x) for operands in calls.values() for x in operands)
        return tuple(
            ~position
            for position, (x, count) in enumerate(zip(inputs, counts, strict=True))
            if count == reads[id(x)] and self._device._driver.can_overwrite(x)
        )


class _Numbered(NamedTuple):
    steps: list[Step]
    inputs: list[Any]
    scalars: list[Any]
    results: list[Any]  # None for one that has been dropped, or has its buffer
    reads: list[int]  # how often the steps read each result


def _number(calls: Sequence[Value]) -> _Numbered:
    numbered = steps, inputs, scalars, results, reads = _Numbered([], [], [], [], [])
    numbers: dict[Any, int] = {}
    for call in calls:
        if call.spent:
            raise RuntimeError(
                "this array was lost: computing it failed while it was updated in place"
            )
        used: list[int] = []
        for x in call.operands:
            if type(x) is Value and x.waits:
                number = numbers[x]
                reads[number] += 1
            else:
                x = call.operands[len(used)] = x.buffer if type(x) is Value else x
                # With its type, since a reshape shares a buffer.
                number = numbers.setdefault(
                    (id(x), call.plan.buffer_types[len(used)]), ~len(inputs)
                )
                if number == ~len(inputs):
                    inputs.append(x)
            used.append(number)
        steps.append((call.plan, tuple(used)))
        scalars += call.scalars
        for value in map(operator.call, call.siblings) if call.siblings else (call,):
            numbers[value] = len(results)
            results.append(value if value and value.waits else None)
            reads.append(0)
    return numbered


def _references(items: list[Any]) -> list[int]:
    """Count the references to each item, other than the list's."""
    (baseline,) = map(sys.getrefcount, [object()])
    return [count - baseline for count in map(sys.getrefcount, items)]


def _fill(values: list[Value], buffers: Sequence[Any]) -> list[Value]:
    for value, buffer in zip(values, buffers, strict=True):
        value.buffer, value.waits, value.operands = buffer, False, []
    return values
