"""Reshapes serial loops: for accuracy, so that Ctrl-C is noticed, and for the C compiler."""

from __future__ import annotations

from afarray.compiler.cost import SERIAL_SCAN, SUM_BLOCK
from afarray.compiler.schedule.value import Schedule
from afarray.compiler.statements import reductions
from afarray.compiler.statements.form import (
    For,
    Kind,
    Let,
    Reduction,
    Routine,
    Statement,
    Sync,
    moved,
    rewritten,
    strips,
    walk,
    work,
)
from afarray.compiler.statements.values import Apply, Element, Value
from afarray.compiler.target import Target
from afarray.core.dtypes import FLOAT16
from afarray.ops import elementwise

_WORK_BETWEEN_POLLS = 2**22
_PARTLY_UNROLLED_STATEMENTS = 40


def block_sums(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    """Add a long sum up in blocks, which keeps its rounding error from growing with it."""

    def change(loop: Statement) -> list[Statement] | None:
        if not isinstance(loop, For) or not (sums := list(filter(_rounds, loop.reductions))):
            return None
        length = SERIAL_SCAN if sums[0].running else SUM_BLOCK
        long = target.generic or loop.extent > length
        return [strips(loop, length, lambda run: _block(run, sums))] if long else None

    return routine.with_body(rewritten(routine.body, change))


def _rounds(reduction: Reduction) -> bool:
    dtype = reduction.state[0].dtype
    return reduction.op is elementwise.add and bool(
        dtype and dtype.kind in "fc" and dtype != FLOAT16
    )


def _block(loop: For, sums: list[Reduction]) -> list[Statement]:
    parts = [reductions.fresh(total, total.state[0].size) for total in sums]
    totals = {part.state[0]: total.state[0] for part, total in zip(parts, sums, strict=True)}

    def with_total(x: Statement) -> list[Statement] | None:
        """A running sum reads its state, which now lacks the blocks before."""
        if isinstance(x, Let) and isinstance(x.value, Element) and x.value.memory in totals:
            whole = Apply(elementwise.add, (totals[x.value.memory][0], x.value), x.name.dtype)
            return [Let(x.name, whole)]
        return None

    def add(place: Value) -> list[Statement]:
        pairs = zip(sums, parts, strict=True)
        return [
            x for a, b in pairs for x in reductions.merge(a, reductions.state_at(b, place), place)
        ]

    body = moved(loop.body, {total: part for part, total in totals.items()})
    return [
        *(statement for part in parts for statement in reductions.begin(part)),
        loop._replace(body=rewritten(body, with_total), reductions=()),
        *reductions.each_place(parts[0].state[0].size, add),
    ]


def finish_loops(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    """A GPU wants several iterations' reads in flight, and a CPU must be able to stop."""

    def change(loop: Statement) -> list[Statement] | None:
        if not isinstance(loop, For) or loop.kind not in (Kind.SERIAL, Kind.ROW):
            return None
        if not target.is_gpu:
            length = -(-_WORK_BETWEEN_POLLS // max(work(loop.body), 1))
            long = loop.extent > length
            return [strips(loop, length, lambda run: [run, Sync.POLL])] if long else None
        inner = list(walk(loop.body))
        serial = (
            x
            for x in inner
            if x is Sync.BARRIER or (isinstance(x, For) and x.kind is not Kind.UNROLLED)
        )
        if len(inner) > _PARTLY_UNROLLED_STATEMENTS or any(serial):
            return None
        return [loop._replace(kind=Kind.PARTLY_UNROLLED)]

    return routine.with_body(rewritten(routine.body, change))
