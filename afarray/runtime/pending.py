"""Calls that have been recorded and not yet run, and how a set of them is run."""

from __future__ import annotations

import copy
import itertools
import operator
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from afarray.core.array import Array, from_buffers
from afarray.core.cache import BoundedCache
from afarray.core.contract import Executable
from afarray.core.device import Device
from afarray.core.errors import OutOfMemoryError
from afarray.core.graph import Atom, Graph, GraphBuilder, Variable, replay
from afarray.core.state import PENDING, State, Status
from afarray.core.storage import Held
from afarray.ops import indexing
from afarray.runtime.execution import executable
from afarray.runtime.interrupts import interrupts_held
from afarray.runtime.plan import Plan

# Estimates, not measurements, so that a program compiles at the same moment in every run.
_SECONDS_PER_COMPILE = 0.1
_CALLS, _DIFFERENT = 256, 32  # so many calls, or different calls, take that long again
_HOST_BYTES_PER_SECOND, _GPU_BYTES_PER_SECOND = 5e9, 1e12
_SECONDS_PER_ELEMENT = 5e-10  # that a processor's kernel gains on NumPy, even for one call
_RUNS_TO_COME = 4  # at most, for each so far. Later processes count, as they find the build cached
_BRIEF_WORK = 2**31  # elements
_EXPRESSIONS_PER_DEVICE = 512
RETAINED_BYTES = 2**25  # what pending calls may hold, or if that is more, this many of the largest:
_RETAINED_ARRAYS = 6


# A plan, and the numbers of its operands. Results count up from 0. Inputs count down from -1:
# first the buffers, then each step's host scalars, which steps list only inside an Expression.
Step = tuple[Plan, tuple[int, ...]]


class Result(Held):
    """The state of a pending array: one result of a call of `plan`.

    It stands for the call too, and has no `__init__`, since a loop makes so many. Its holders are
    Arrays, and the results of calls that read it.
    """

    __slots__ = """
        __weakref__ array depth is_copied operands origin plan scalars serial siblings
    """.split()

    plan: Plan
    operands: list[Array | Result]  # the Arrays are its own copies
    scalars: Sequence[Any]
    serial: int  # the same for the results of one call
    depth: int  # how many calls wait for one another, up to this one
    siblings: Sequence[weakref.ref[Result]]  # all the call's results, if it has several
    array: Array | None  # once it has been computed
    origin: str  # the line of the program that made the call, if that takes much memory
    is_copied: bool

    def note_copy(self) -> None:
        self.is_copied = True

    def _holds(self, state: State) -> bool:
        return self.array is None

    def arrays(self) -> list[Array]:
        """List the Arrays that wait for it."""
        return [x for x in map(operator.call, self.holders) if type(x) is Array and x._holds(self)]

    def readers(self) -> list[Result]:
        """List the results that wait for it."""
        holders = map(operator.call, self.holders)
        return [x for x in holders if isinstance(x, Result) and x.array is None]


def calls_behind(results: Iterable[Result]) -> list[Result]:
    """List one result of each call that these wait for, in the order the calls were made."""
    found = {x.serial: x for x in results if x.array is None}
    calls = list(found.values())
    for call in calls:
        for x in call.operands:
            if isinstance(x, Result) and x.array is None and x.serial not in found:
                found[x.serial] = x
                calls.append(x)
    return [found[serial] for serial in sorted(found)]


def is_same_call(a: Array | Result, b: Array | Result, depth: int = 3) -> bool:
    """Tell values that are known to be equal, as those of one expression written twice are."""
    a, b = (
        x._state if isinstance(x, Array) and isinstance(x._state, Result) else x for x in (a, b)
    )
    a, b = (x.array if isinstance(x, Result) and x.array is not None else x for x in (a, b))
    if isinstance(a, Array) and isinstance(b, Array):
        return a._buffer is b._buffer is not None and a._type is b._type
    if a is b or isinstance(a, Array) or isinstance(b, Array):
        return a is b
    scalars = ([x.tobytes() for x in call.scalars] for call in (a, b))
    alike = depth > 0 and a.plan is b.plan and not a.siblings and operator.eq(*scalars)
    return alike and all(map(is_same_call, a.operands, b.operands, itertools.repeat(depth - 1)))


def is_too_much(total: float, largest: int) -> bool:
    """Tell whether pending calls should run, and not hold arrays of so many bytes."""
    return total > max(RETAINED_BYTES, _RETAINED_ARRAYS * largest)


class Expression:
    """A sequence of steps.

    It runs call by call until the time that a kernel is likely to save pays for compiling it.
    """

    def __init__(self, steps: Sequence[Step], outputs: Sequence[int]) -> None:
        self._steps, self._outputs = _with_scalars(steps), outputs
        plans = [plan for plan, _ in steps]
        self._device = device = plans[0].device
        self.types = types = [type_ for plan in plans for type_ in plan.types]
        self._offsets = _repeated_offsets(self._steps)
        in_place = _should_update_in_place(plans)
        # The types of the inputs that it may overwrite.
        self.overwrites = {x.type for plan in plans for x in plan.graph.inputs if in_place}
        if device.capabilities.is_cpu and _is_brief_and_sure(plans):
            self.overwrites |= {types[number] for number in outputs}
        self._traffic = needless = sum(plan.traffic for plan in plans)
        needless -= sum(types[number].nbytes for number in outputs) * (not in_place)
        speed = _HOST_BYTES_PER_SECOND if device.capabilities.is_cpu else _GPU_BYTES_PER_SECOND
        self._saving = 2 * max(needless, 0) / speed  # each such byte is written, and read again
        if device.capabilities.is_cpu:
            self._saving += sum(plan.work for plan in plans) * _SECONDS_PER_ELEMENT
        self._runs = 0
        self._debt = _SECONDS_PER_COMPILE * (1 + len(steps) / _CALLS + len({*plans}) // _DIFFERENT)
        self._compiled: BoundedCache[Executable] = BoundedCache(4)
        self._last_use = {
            n: position for position, (_, used) in enumerate(self._steps) for n in used
        }
        self._last_use.update(dict.fromkeys(outputs, len(steps)))

    def is_worth_compiling(self) -> bool:
        """Count one more run, and tell whether it should be a fused one."""
        self._runs += 1
        self._debt -= self._saving * min(self._runs, _RUNS_TO_COME)
        return self._debt <= 0

    def run_by_calls(self, inputs: Sequence[Any]) -> list[Any]:
        if self._runs == 1 and self._device.capabilities.host_memory:
            # NumPy cannot use pooled memory. Filling a pool of this size again costs little.
            if self._device._driver.memory_usage(())[1] <= self._traffic:
                self._device._driver.release_memory()
        values, made = [None] * len(self.types) + [*reversed(inputs)], 0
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
        device, build = self._device, self._device._driver.compile
        return self._compiled.obtain(
            (donated, steady), lambda: executable(self._graph(donated, steady), device, build)
        )

    def _graph(self, donated: tuple[int, ...], steady: bool) -> Graph:
        like = {
            n: v for plan, used in self._steps for n, v in zip(used, plan.graph.inputs, strict=True)
        }
        numbers = range(-1, min(like, default=0) - 1, -1)
        inputs = [Variable(like[n].type, like[n].on_host, n in donated) for n in numbers]
        builder, same = GraphBuilder(), self._offsets if steady else {}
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


def _is_brief_and_sure(plans: Sequence[Plan]) -> bool:
    """Tell calls for which Ctrl-C can wait, and that cannot fail once they have their memory."""
    return sum(x.work for x in plans) < _BRIEF_WORK and not any(x.calls_library for x in plans)


def _repeated_offsets(steps: Sequence[Step]) -> dict[int, int]:
    """Map the number of each offset of a large window to its number in that plan's first step.

    While they are equal they are one input, from which the compiler can tell a stencil.
    """
    first: dict[tuple[Plan, int], int] = {}
    return {
        used[position]: first.setdefault((plan, position), used[position])
        for plan, used in steps
        for position in _window_offsets(plan.graph)
    }


def _window_offsets(graph: Graph) -> list[int]:
    updates = (node.inputs for node in graph.nodes if node.primitive is indexing.update)
    starts = {n for x, window, *rest in updates if 2 * window.type.size > x.type.size for n in rest}
    return [position for position, x in enumerate(graph.inputs) if x in starts and x.on_host]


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

    def evaluate(self, targets: Iterable[Result]) -> list[Result]:
        """Compute `targets`, and the results behind them that anything else holds."""
        while True:
            steps, inputs, scalars, results = _number(calls_behind(targets))
            calls = set(map(id, results))
            outputs = [n for n, x in enumerate(results) if x is not None and x.is_held(calls)]
            if not (kept := [results[number] for number in outputs]):
                return []
            if not (readers := [x for x in _costly_readers(kept) if id(x) not in calls]):
                break
            targets = [*kept, *readers]
        expression = self._expressions.obtain(
            (*steps, *outputs), lambda: Expression(steps, outputs)
        )
        read = {~number: users[0] for number, users in enumerate(inputs)}
        arguments = [x._buffer for x in read.values()] + scalars

        def fill(buffers: Sequence[Any]) -> list[Result]:
            types = [expression.types[number] for number in outputs]
            arrays = from_buffers(types, buffers, list(read.values()), self._device)
            for result, array in zip(kept, arrays, strict=True):
                result.array, result.operands = array, []
            return kept

        if not expression.is_worth_compiling():
            return fill(expression.run_by_calls(arguments))
        wanted = expression.overwrites
        donated = tuple(
            n for n, x in read.items() if x._type in wanted and x._can_overwrite(inputs[~n])
        )
        run = expression.compiled(donated, arguments)
        if not donated:
            return fill(run(*arguments))
        read = {number: x for number, x in read.items() if number not in donated}
        with interrupts_held():
            _mark(results, Status.LOST)
            try:
                return fill(run(*arguments))
            except OutOfMemoryError as error:
                _mark(results, Status.LOST if error._overwrote else PENDING)
                raise


def _costly_readers(kept: Sequence[Result]) -> list[Result]:
    """List the calls that had better run too, since too much would be stored for them alone."""
    unseen = [x for x in kept if not x.arrays()] if len(kept) > _RETAINED_ARRAYS else []
    sizes = [x.plan.largest_result for x in unseen]
    if not is_too_much(sum(sizes), max(sizes, default=0)):
        return []
    return [reader for x in unseen for reader in x.readers()]


def _number(calls: Sequence[Result]) -> tuple[list[Step], list[list[Array]], list[Any], list[Any]]:
    """Return the steps, the calls' copies of each input, the scalars, and the pending results."""
    steps, inputs, scalars, results = [], list[list[Array]](), list[Any](), list[Any]()
    numbers: dict[Any, int] = {}
    for call in calls:
        if call.status is not PENDING:
            raise RuntimeError(
                "this array was lost: computing it failed while it was updated in place"
            )
        used: list[int] = []
        for x in call.operands:
            if isinstance(x, Result):
                if x.array is None:
                    used.append(numbers[x])
                    continue
                x = call.operands[len(used)] = copy.copy(x.array)
            # With its type, since a reshape may have the same buffer.
            used.append(number := numbers.setdefault((id(x._buffer), x._type), ~len(inputs)))
            if number == ~len(inputs):
                inputs.append([])
            inputs[~number].append(x)
        steps.append((call.plan, tuple(used)))
        scalars += call.scalars
        for result in map(operator.call, call.siblings) if call.siblings else (call,):
            numbers[result] = len(results)
            results.append(result if result and result.array is None else None)
    return steps, inputs, scalars, results


def _mark(results: Iterable[Result | None], status: Status) -> None:
    for result in filter(None, results):
        result.status = status
