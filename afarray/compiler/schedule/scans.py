"""Has the threads of a row make its running sum together, in one pass over memory.

They take a tile of the row at a time. Each scans a short run of it in local memory, the runs'
totals are scanned by doubling, and each element then gets the total of all before its run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from afarray.compiler.schedule.value import LANE, Schedule
from afarray.compiler.statements import reductions
from afarray.compiler.statements.form import (
    For,
    If,
    Kind,
    Let,
    Routine,
    Statement,
    Store,
    Sync,
    counted,
    rewritten,
    uses,
    with_values,
)
from afarray.compiler.statements.values import THREAD, Apply, Element, Name, Number, Scratch, Value
from afarray.compiler.target import Target
from afarray.core.dtypes import BOOL
from afarray.ops import elementwise

SCAN_RUN = 15  # odd, so that the runs of a warp begin in different banks


def share_scans(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    local: list[Scratch] = []

    def change(x: Statement) -> list[Statement] | None:
        if not isinstance(x, For) or not any(reduction.running for reduction in x.reductions):
            return None
        dtype = x.reductions[0].state[0].dtype
        assert dtype
        fitting = target.local_bytes // (routine.threads * dtype.itemsize) - 1
        run = min(SCAN_RUN, (fitting - 1) | 1)
        local.extend(
            Scratch(*y, True)
            for y in (("tile", dtype, routine.threads * run), ("sums", dtype, routine.threads))
        )
        return [_scan(x, schedule, *local, generic=target.generic)]

    body = rewritten(routine.body, change) if schedule.row_lanes > 1 else routine.body
    return routine.with_body(body, *local)


def _scan(loop: For, schedule: Schedule, tile: Scratch, sums: Scratch, *, generic: bool) -> For:
    ((op, (carry,), _),) = loop.reductions
    lanes, spacing, run = schedule.row_lanes, schedule.spacing, tile.size // sums.size
    first, leader = Name("first"), THREAD - LANE * spacing
    split = next(n for n, x in enumerate(loop.body) if carry in uses([x]))
    accumulate = loop.body[split]
    assert isinstance(accumulate, Store) and isinstance(accumulate.value, Apply)
    term, nothing = accumulate.value.operands[1], reductions.neutral(op, carry[0])

    def combined(a: Value, b: Value) -> Value:
        return Apply(op, (a, b), carry.dtype)

    def at(position: Value) -> Element:
        return tile[(leader if schedule.interleaved else leader * run) + position * spacing]

    def sum_before(lane: Value, gap: int) -> Value:
        none = Apply(elementwise.convert, [lane < gap], BOOL)
        return Apply(
            elementwise.select, (none, nothing, sums[leader + (lane - gap) * spacing]), carry.dtype
        )

    def across_lanes(body: Callable[[Value], Sequence[Statement]]) -> For:
        return counted("t", run, lambda t: body(t * lanes + LANE), Kind.UNROLLED)

    def read(position: Value) -> list[Statement]:
        # Terms past the end repeat the last, and reach no result that is stored.
        place = Let(loop.variable, (first + position).at_most(loop.stop - 1))
        return [place, *loop.body[:split], Store(at(position), term)]

    def scan_run(t: Value) -> list[Statement]:
        before = LANE * run + t
        return [Store(at(before + 1), combined(at(before), at(before + 1)))]

    def write(position: Value) -> list[Statement]:
        result = combined(combined(carry[0], sum_before(position // run, 1)), at(position))
        rest = with_values(loop.body[split + 1 :], [carry], lambda _: result)
        return [Let(loop.variable, first + position), If(loop.variable < loop.stop, rest)]

    body: list[Statement] = [across_lanes(read), Sync.BARRIER]
    body += [counted("t", run - 1, scan_run, Kind.UNROLLED)]
    body += [Store(sums[THREAD], at(LANE * run + (run - 1))), Sync.BARRIER]
    for gap in (2**n for n in range(lanes.bit_length() - 1)):
        total = Name("sum", carry.dtype)
        body += [Let(total, combined(sum_before(LANE, gap), sums[THREAD])), Sync.BARRIER]
        body += [Store(sums[THREAD], total), Sync.BARRIER]
    whole = combined(carry[0], sums[leader + (lanes - 1) * spacing])
    body += [across_lanes(write), Store(carry[0], whole), Sync.BARRIER]
    # The rows of a group may differ in length, but must all reach the same barriers.
    stop, span = Number(loop.extent, fixed=not generic), lanes * run
    return For(first, stop, -(-loop.extent // span), body, step=span)
