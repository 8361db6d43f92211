"""Keeps a row's values from one of its loops for the next, as softmax keeps its exponentials."""

from __future__ import annotations

from afarray.compiler.cost import CHEAP_COST
from afarray.compiler.schedule.value import Schedule
from afarray.compiler.statements.form import (
    Declare,
    For,
    Kind,
    Let,
    Routine,
    Statement,
    Store,
    own_work,
    uses,
)
from afarray.compiler.statements.values import Name, Number, Scratch, Symbol
from afarray.compiler.target import Target

_KEPT_VALUES = 4


def keep_rows(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    if not schedule.keeps:
        return routine
    # On a CPU the row is still in the cache, so only a value that is slow to compute is kept.
    least = 0 if target.is_gpu else CHEAP_COST
    costs: dict[Symbol, int] = {}  # of the values that some loop has computed
    homes: dict[Name, list[Statement]] = {}
    kept: dict[Name, Scratch] = {}

    def recalled(name: Name, loop: For) -> Let | None:
        if name not in kept and costs.get(name, 0) > least and len(kept) < _KEPT_VALUES:
            kept[name] = Scratch("row", name.dtype, loop.extent)
            homes[name].append(Store(kept[name][loop.variable], name))
        return Let(name, kept[name][loop.variable]) if name in kept else None

    def phase(loop: For) -> For:
        inner = {x.scratch for x in loop.body if isinstance(x, Declare)}
        body: list[Statement] = []
        needed: set[Symbol] = set()
        for statement in reversed(loop.body):
            if isinstance(statement, Let):
                dead = statement.name not in needed
                statement = (not dead and recalled(statement.name, loop)) or statement
            else:
                made = _made(statement)
                dead = bool(made) and made <= inner and needed.isdisjoint(made)
            if not dead:
                body.append(statement)
                needed |= uses([statement])
        body.reverse()
        for statement in body:
            if isinstance(statement, Let) and statement.name not in homes:
                before = (costs.get(x, CHEAP_COST * (x in inner)) for x in statement.value.uses)
                costs[statement.name] = own_work(statement) + sum(before)
                homes[statement.name] = body
        return loop._replace(body=body)

    body = [
        phase(x) if isinstance(x, For) and x.kind is Kind.ROW and isinstance(x.stop, Number) else x
        for x in routine.body
    ]
    return routine.with_body([*map(Declare, kept.values()), *body])


def _made(statement: Statement) -> set[Symbol]:
    """Return what a part of a reduction declares or changes."""
    if isinstance(statement, For):
        return {scratch for reduction in statement.reductions for scratch in reduction.state}
    if isinstance(statement, Store):
        return {statement.target.memory}
    return {statement.scratch} if isinstance(statement, Declare) else set()
