"""Joins the scheduled stages of a nest by its loops and branches, with the barriers they need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from afarray.compiler.cost import UNKNOWN_EXTENT
from afarray.compiler.persistent.teams import Team
from afarray.compiler.stages.program import Buffer, Kernel, Nested, Program
from afarray.compiler.statements.form import (
    Declare,
    For,
    If,
    Let,
    Routine,
    Statement,
    Store,
    Swap,
    Sync,
    While,
    moved,
    with_values,
)
from afarray.compiler.statements.values import (
    GROUP,
    PROBLEM,
    THREAD,
    ZERO,
    Apply,
    Element,
    Name,
    Number,
    Scratch,
    Symbol,
    Value,
)
from afarray.compiler.target import Target
from afarray.core.dtypes import INT32, INT64
from afarray.ops import control, elementwise

# Given a kernel, a target, and whether the kernel's first loop is the group's PROBLEM.
Scheduler = Callable[[Kernel, Target, bool], Routine]


def weave(step: Nested, team: Team, target: Target, schedule: Scheduler) -> Routine:
    """Return a routine over the team's slots, which have no memory yet."""
    return _Weave(step, team, target, schedule).routine


class _Weave:
    def __init__(self, step: Nested, team: Team, target: Target, schedule: Scheduler) -> None:
        self._team, self._slots, self._schedule = team, team.slots, schedule
        self._target = target
        if target.is_gpu:
            self._target = replace(
                target,
                group_size=team.threads,
                lanes=min(target.lanes, team.threads),
                resident=team.threads,
                local_bytes=target.local_bytes // 2,
                exchanges=target.exchanges and team.threads >= target.lanes,
            )
        self._counters: dict[Buffer, Scratch] = {}
        self._local: dict[tuple[Any, int], Scratch] = {}  # one stage after another uses each
        self._index_dtype = INT32 if target.is_gpu else INT64
        self._read: set[Symbol] = set()  # since the last barrier
        self._written: set[Symbol] = set()
        body = self._nested(step)
        body = [Let(PROBLEM, GROUP), *map(Declare, self._counters.values()), *body]
        local = [*self._local.values()]
        self.routine = Routine(
            (), body, self._index_dtype, team.groups, team.threads, local, persistent=True
        )

    def _barrier(self, symbols: set[Symbol]) -> list[Statement]:
        """Have all threads finish their accesses to these memories."""
        shared = self._team.shared if self._team.cooperative else frozenset()
        across = not shared.isdisjoint(symbols)
        for pending in (self._read, self._written) if symbols else ():
            pending &= frozenset() if across else shared
        return [Sync.GRID] if across else [Sync.BARRIER] * bool(symbols and self._team.threads > 1)

    def _access(self, reads: Iterable[Symbol], writes: Iterable[Symbol] = ()) -> list[Statement]:
        reads, writes = set(reads), set(writes)
        barrier = self._barrier(self._written & (reads | writes) | self._read & writes)
        self._read |= reads
        self._written |= writes
        return barrier

    def _settle(self) -> list[Statement]:
        return self._barrier(self._read | self._written)

    def _scalar(self, source: Buffer | int) -> Value:
        if isinstance(source, int):
            return Number(source, INT64)
        slot = self._slots[source]
        return Element(self._counters.get(slot, slot), ZERO)

    def _program(self, program: Program) -> list[Statement]:
        statements: list[Statement] = []
        for step in program.steps:
            assert isinstance(step, Kernel | Nested)
            statements += self._stage(step) if isinstance(step, Kernel) else self._nested(step)
        swaps = [Swap(Element(a, ZERO), Element(b, ZERO)) for a, b in self._slots.swaps[program]]
        return [*statements, *self._settle(), *swaps]

    def _nested(self, step: Nested) -> list[Statement]:
        """All that its programs do is settled before them and after them."""
        names = [Name("bound", INT64) for _ in step.scalars]
        values = list(map(self._scalar, step.scalars))
        statements = [*self._settle(), *map(Let, names, values)]

        def inner(program: Program, tested: Iterable[Value]) -> list[Statement]:
            self._read = {symbol for value in tested for symbol in value.uses}
            return self._program(program)

        if step.node.primitive is control.cond:
            for number, branch in enumerate(step.programs):
                statements.append(If(names[0].equals(number), inner(branch, values)))
        elif step.node.primitive is control.repeat:
            (program,), counter = step.programs, Scratch("counter", INT64, uniform=True)
            counter = self._counters.setdefault(program.inputs[0], counter)
            advanced = Apply(elementwise.add, (counter[0], Number(step.stride, INT64)), INT64)
            body = [*inner(program, values), Store(counter[0], advanced)]
            fixed = [x for x in step.scalars if isinstance(x, int)]
            extent = len(range(fixed[0], fixed[1], step.stride)) if fixed[1:] else UNKNOWN_EXTENT
            statements += [Store(counter[0], names[0]), While(counter[0] < names[1], body, extent)]
        else:
            program, test = step.programs
            values = [self._scalar(test.outputs[0][0])]
            statements += self._program(test)
            body = [*inner(program, values), *self._program(test)]
            statements.append(While(values[0], body, UNKNOWN_EXTENT))
        self._read = {symbol for value in values for symbol in value.uses}
        return statements

    def _stage(self, kernel: Kernel) -> list[Statement]:
        """The groups that the kernel's schedule asks for become iterations of a loop."""
        team, is_spread = self._team, kernel in self._team.spread
        sharers = team.groups if is_spread and team.cooperative else 1
        target = replace(self._target, units=sharers)
        routine = self._schedule(kernel, target, is_spread and not team.cooperative)
        if routine.index_dtype == INT64:
            self._index_dtype = INT64

        reads, writes = kernel.reads, kernel.writes
        homes: dict[Any, Any] = {x: self._slots[x] for x in (*reads, *writes)}
        homes = {buffer: self._counters.get(slot, slot) for buffer, slot in homes.items()}
        counts = Counter[Any]()
        for x in routine.local:
            counts[x.dtype] += 1
            homes[x] = home = self._local.setdefault((x.dtype, counts[x.dtype]), replace(x))
            home.size = max(home.size, x.size)

        group = Name("group")
        body = with_values(
            moved(routine.body, homes), [GROUP], lambda x: group if x is GROUP else None
        )
        if routine.threads < team.threads:
            body = [If(routine.threads > THREAD, body)]
        if routine.local and routine.groups > sharers and team.threads > 1:
            body.append(Sync.BARRIER)
        first, extent = PROBLEM if sharers > 1 else ZERO, -(-routine.groups // sharers)
        loop = For(group, Number(routine.groups), extent, body, start=first, step=sharers)
        changed = [homes[x] for x in (*writes, *routine.local)]
        return [*self._access([homes[x] for x in reads], changed), loop]
