"""Lets a persistent kernel stop between iterations, so that no launch is long.

On a CPU it only looks for Ctrl-C. On a GPU a group saves its state when its fuel runs out, and the
next launch takes it up again. The variable `at` is 0 while it runs, minus a loop's number once it
has stopped there, and that number on its way back, when it skips all else.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from afarray.compiler.cost import CostModel
from afarray.compiler.persistent.memory import WorkAreas, copied
from afarray.compiler.stages.program import Buffer
from afarray.compiler.statements.form import (
    Declare,
    If,
    Let,
    Routine,
    Statement,
    Store,
    Sync,
    While,
    rewritten,
    walk,
    work,
)
from afarray.compiler.statements.values import (
    PROBLEM,
    THREAD,
    ZERO,
    Element,
    Number,
    Scratch,
)
from afarray.core.dtypes import BOOL, INT32, INT64
from afarray.core.types import array_type

FINISHED = -1  # `at`, when nothing is left
_POLLED_WORK, _MOST_PER_ITERATION = 2**22, 2**16


class Suspension(NamedTuple):
    """The arguments by which the host runs a kernel to its end."""

    resumes: Buffer  # false for the first launch
    places: Buffer  # each group's `at`


def allow_stops(
    routine: Routine, model: CostModel, areas: WorkAreas
) -> tuple[Routine, Suspension | None]:
    fuel, at = Scratch("fuel", None, uniform=True), Scratch("at", None, uniform=True)
    if not model.target.is_gpu:
        return _polled(routine, fuel), None
    budget = model.launch_budget(routine.groups, routine.threads)
    if work(routine.body) <= budget:
        return routine, None
    running, numbers = at[0].equals(0), itertools.count(1 - FINISHED)

    def guarded(block: Sequence[Statement]) -> Iterator[Statement]:
        for plain, run in itertools.groupby(block, _is_plain):
            if plain:
                yield If(running, list(run))
                continue
            for x in run:
                if isinstance(x, While):
                    yield from resumable(x)
                else:
                    yield x._replace(body=[*guarded(x.body)]) if isinstance(x, If) else x

    def resumable(loop: While) -> Iterator[Statement]:
        number, spent = next(numbers), min(_own_work(loop), budget + 1)
        stop = If(fuel[0] < 0, [Store(at[0], Number(-number))])
        body = [*loop.body, Store(fuel[0], fuel[0] - spent), stop]
        inner = sum(isinstance(x, While) for x in walk(body))
        condition = running & loop.condition
        if inner:
            body = list(guarded(body))
            condition |= (Number(number) < at[0]) & (at[0] < number + inner + 1)
        yield If(at[0].equals(number), [Store(at[0], ZERO)])
        yield While(condition, body, loop.extent)

    suspension = Suspension(
        Buffer(array_type((), BOOL), on_host=True), Buffer(array_type((routine.groups,), INT32))
    )
    place, unfinished = Element(suspension.places, PROBLEM), Number(-FINISHED) < at[0]
    head = [x for x in routine.body if isinstance(x, Declare)]
    saves, restores = _spills(routine, [x.scratch for x in head], areas)
    barrier = [Sync.BARRIER] * (routine.threads > 1)
    body = [
        routine.body[0],
        *head,
        *(Declare(fuel), Store(fuel[0], Number(budget)), Declare(at), Store(at[0], ZERO)),
        If(
            Element(suspension.resumes, ZERO),
            [Store(at[0], ZERO - place), If(unfinished, restores), *barrier],
        ),
        If(running | unfinished, [*guarded([x for x in routine.body[1:] if x not in head])]),
        If(running, [Store(at[0], Number(FINISHED))]),
        If(at[0] < FINISHED, saves),
        If((at[0] < 0) & (THREAD < 1), [Store(place, at[0])]),
    ]
    return replace(routine, body=body, index_dtype=areas.index_dtype(routine)), suspension


def _is_plain(statement: Statement) -> bool:
    """Tell what a group skips on its way back. A bound is read again, since nothing changed it."""
    if isinstance(statement, Let):
        return statement.name.dtype is None
    return not any(isinstance(x, While) for x in walk([statement]))


def _own_work(loop: While) -> int:
    """Estimate an iteration, less the loops inside it."""
    return 1 + work(rewritten(loop.body, lambda x: [] if isinstance(x, While) else None))


def _spills(
    routine: Routine, variables: list[Scratch], areas: WorkAreas
) -> tuple[list[Statement], list[Statement]]:
    """Return the statements that save a group's state, and those that restore it."""
    saves, restores, firsts = list[Statement](), list[Statement](), list[Statement]()
    for x in routine.local:
        assert x.dtype
        saved = areas.reserve(x.dtype, x.size, routine.groups)
        saves.append(copied(saved, x[0], x.size, routine.threads))
        restores.append(copied(x[0], saved, x.size, routine.threads))
    for x in variables:
        saved = areas.reserve(INT64, 1, routine.groups)
        firsts.append(Store(saved, x[0]))
        restores.append(Store(x[0], saved))
    return [*saves, If(THREAD < 1, firsts)], restores


def _polled(routine: Routine, fuel: Scratch) -> Routine:
    full = Store(fuel[0], Number(_POLLED_WORK))

    def change(loop: Statement) -> list[Statement] | None:
        if not isinstance(loop, While):
            return None
        spend = Store(fuel[0], fuel[0] - min(_own_work(loop), _MOST_PER_ITERATION))
        return [loop._replace(body=[*loop.body, spend, If(fuel[0] < 0, [full, Sync.POLL])])]

    return routine.with_body([Declare(fuel), full, *rewritten(routine.body, change)])
