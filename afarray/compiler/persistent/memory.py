"""Gives memory to the slots of a persistent kernel: local memory, while that lasts.

Slots that swap lie in one array, and it is their offsets that swap. What is neither local nor
left where the caller has it goes to a work area, of which there is one for each dtype.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from afarray.compiler.persistent.teams import Team
from afarray.compiler.stages.program import Buffer, Nested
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
    rewritten,
    with_values,
    written,
)
from afarray.compiler.statements.values import (
    PROBLEM,
    THREAD,
    ZERO,
    Element,
    Name,
    Number,
    Scratch,
    Value,
)
from afarray.compiler.target import Target
from afarray.core.dtypes import INT64, DType
from afarray.core.types import array_type

_ALIGNMENT = 16  # elements


class WorkAreas(dict[DType, Buffer]):
    def reserve(self, dtype: DType, size: int, groups: int = 1) -> Element:
        """Return the start of so many elements for this group, or if `groups` is 1, for all."""
        area = self.setdefault(dtype, Buffer(array_type((0,), dtype)))
        first = -(-area.type.size // _ALIGNMENT) * _ALIGNMENT
        area.type = array_type((first + size * groups,), dtype)
        return Element(area, PROBLEM * (size * (groups > 1)) + first)

    def index_dtype(self, routine: Routine) -> DType:
        return INT64 if any(x.type.size >= 2**30 for x in self.values()) else routine.index_dtype


def copied(to: Element, source: Element, size: int, threads: int, groups: int = 1) -> Statement:
    """Have all the threads of so many groups copy a run of elements."""
    n, first = Name("n"), PROBLEM * (threads * (groups > 1)) + (THREAD if threads > 1 else ZERO)
    move = Store(Element(to.memory, to.address + n), Element(source.memory, source.address + n))
    step = threads * groups
    return For(n, Number(size), -(-size // step), [move], start=first, step=step)


def place_slots(
    routine: Routine, step: Nested, team: Team, target: Target, areas: WorkAreas
) -> tuple[Routine, list[Buffer]]:
    """Return the routine, and the buffer that each result of the step will be in."""
    slots, rings, free = team.slots, team.slots.rings(), target.local_bytes
    results = [slots[buffer] for buffer in step.writes]
    outside = {*step.operands, *results}
    starts: dict[Any, Element] = {}  # of the group's part of each memory that moves
    local: list[Scratch] = []
    before: list[Statement] = []

    def size_of(memory: Buffer | Scratch) -> int:
        return (
            memory.size
            if isinstance(memory, Scratch)
            else team.strides.get(memory, memory.type.size)
        )

    changed = [x for x in written(routine.body) if isinstance(x, Buffer)]
    memories: list[Any] = [*routine.local, *sorted(dict.fromkeys([*changed, *rings]), key=size_of)]
    for memory in memories:
        ring = rings.get(memory, [memory])
        size, dtype, is_shared = size_of(memory), Element(memory, ZERO).dtype, memory in team.shared
        assert dtype
        stays = is_shared or team.groups == 1 or memory in team.strides
        needed = -(-size * len(ring) * max(dtype.itemsize, 4) // _ALIGNMENT) * _ALIGNMENT
        if memory in starts or not size:
            continue
        if needed <= free and not is_shared:
            free -= needed
            local.append(Scratch("slot", dtype, size * len(ring), local=True))
            home = local[-1][0]
        elif memory in outside and len(ring) == 1 and stays:
            continue
        else:
            home = areas.reserve(dtype, size * len(ring), 1 if is_shared else team.groups)
        for number, member in enumerate(ring):
            offset: Value = ZERO
            if len(ring) > 1:
                variable = Scratch("offset", None, uniform=True)
                offset = variable[0]
                before += [Declare(variable), Store(variable[0], Number(number * size))]
            starts[member] = Element(home.memory, home.address + offset)

    def own_part(buffer: Buffer, slot: Buffer) -> Element:
        return Element(buffer, PROBLEM * team.strides.get(slot, 0))

    def copy(to: Element, source: Element, slot: Buffer) -> Statement:
        groups = team.groups if slot in team.shared else 1
        return copied(to, source, size_of(slot), team.threads, groups)

    given = [x for x in dict.fromkeys(step.operands) if x in starts]
    before += [copy(starts[x], own_part(x, x), x) for x in given]
    if team.cooperative and not team.shared.isdisjoint(given):
        before.append(Sync.GRID)
    elif team.threads > 1:
        before.append(Sync.BARRIER)
    after: list[Statement] = []
    for number, (slot, result) in enumerate(zip(results, step.writes, strict=True)):
        if slot in starts:
            results[number], statement = result, copy(own_part(result, slot), starts[slot], slot)
            repeated = team.groups > 1 and slot not in team.shared and slot not in team.strides
            after.append(If(PROBLEM < 1, [statement]) if repeated else statement)

    def relocated(x: Value) -> Value | None:
        if not isinstance(x, Element) or x.memory not in starts:
            return None
        within = x.address - PROBLEM * team.strides.get(x.memory, 0)
        return Element(starts[x.memory].memory, starts[x.memory].address + within)

    body = with_values(rewritten(routine.body, _swapper(starts)), starts, relocated)
    body = [body[0], *before, *body[1:], *after]
    return replace(routine, body=body, local=local, index_dtype=areas.index_dtype(routine)), results


def _swapper(starts: dict[Any, Element]) -> Callable[[Statement], list[Statement] | None]:
    def change(x: Statement) -> list[Statement] | None:
        if not isinstance(x, Swap):
            return None
        if x.first.memory not in starts:  # they are empty
            return []
        a, b = (
            next(y for y in starts[z.memory].address.uses if isinstance(y, Scratch))[0] for z in x
        )
        old = Name("old")
        return [Let(old, a), Store(a, b), Store(b, old)]

    return change
