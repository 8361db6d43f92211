"""Deals a routine's points out to groups, threads and vectors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

from afarray.compiler.schedule.value import LANE, Schedule, Side
from afarray.compiler.stages.program import Buffer
from afarray.compiler.statements.form import (
    Axis,
    For,
    If,
    Kind,
    Let,
    Routine,
    Scatter,
    Statement,
    Store,
    Sync,
    coordinates,
    rewritten,
    uses,
    walk,
)
from afarray.compiler.statements.values import GROUP, THREAD, ZERO, Name, Number, Value
from afarray.compiler.target import Target


def distribute(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    """Bind the axes from GROUP and THREAD. The points of one thread become loops that sink."""
    digits = {routine.axes.index(axis): axis for axis in schedule.outer(routine.axes)}
    origins, bindings = [], list[Statement]()
    for side in schedule.sides:
        block, origin = Name("block"), Name("origin")
        blocks = Axis(block, Number(side.blocks, fixed=not target.generic), side.blocks)
        digits[routine.axes.index(side.axes[-1]) if side.axes else 0] = blocks
        first = block * side.span
        if schedule.overlaps and side.extent % side.span:
            first = first.at_most(_size(side, target) - side.span)
        origins.append(origin)
        bindings.append(Let(origin, first))

    threaded = target.is_gpu and not schedule.serial
    body = (_threads if threaded else _vectors)(routine.body, schedule, origins, target)
    group, groups = Name("group") if schedule.serial else GROUP, schedule.groups(routine.axes)
    body = [*coordinates(group, [digits[n] for n in sorted(digits)]), *bindings, *body]
    if schedule.serial:
        body, groups = [For(group, Number(groups, fixed=not target.generic), groups, body)], 1
    starts = zip(schedule.sides, origins, strict=True)
    return replace(
        routine,
        axes=(),
        body=body,
        groups=groups,
        threads=target.group_size if threaded else 1,
        origins={side.axes[0].variable: origin for side, origin in starts if side.axes},
    )


def _size(side: Side, target: Target) -> Value:
    fixed = not (target.generic and side.axes)
    return side.axes[0].size if len(side.axes) == 1 else Number(side.extent, fixed=fixed)


def _is_ragged(side: Side, target: Target) -> bool:
    return target.generic or side.extent % side.span != 0


def _vectors(
    body: Sequence[Statement], schedule: Schedule, origins: list[Name], target: Target
) -> Sequence[Statement]:
    for side, origin in zip(schedule.sides, origins, strict=True):
        lane, count = Name("l"), Number(side.span)
        is_vector = side.lanes > 1
        cut = _is_ragged(side, target) and not schedule.overlaps
        stop = (_size(side, target) - origin).at_most(count) if cut else count
        inner = [*coordinates(origin + lane, side.axes), *body]
        kind = Kind.VECTOR if is_vector else Kind.SERIAL
        body = [For(lane, stop, side.span, inner, kind, sinks=True)]
    return body


def _threads(
    body: Sequence[Statement], schedule: Schedule, origins: list[Name], target: Target
) -> Sequence[Statement]:
    """Threads past the last point skip the body, or repeat that point and store nothing.

    They must do the second if they have barriers to reach, and it keeps tests out of loops.
    """
    lanes, sides = schedule.row_lanes, schedule.sides
    tiled = any(side.each > 1 for side in sides) and any(isinstance(x, For) for x in walk(body))
    repeats = lanes > 1 or tiled or schedule.staged
    points = [Name("point") for _ in sides]
    tests = [
        x < _size(side, target)
        for x, side in zip(points, sides, strict=True)
        if repeats and _is_ragged(side, target)
    ]
    last = body[-1].body[0] if isinstance(body[-1], If) else body[-1]
    if lanes > 1 and isinstance(last, Store | Scatter) and last.target.memory in uses(body[:-1]):
        body = [*body[:-1], Sync.BARRIER, body[-1]]  # it overwrites what other lanes read
    once = [*tests, LANE < 1] if lanes > 1 else tests
    body = [y for x in body for y in _guarded(x, tests if isinstance(x, For) else once)]

    thread = THREAD % schedule.spacing if schedule.interleaved else THREAD // lanes
    for number, (side, origin, point) in enumerate(zip(sides, origins, points, strict=True)):
        each, size = Name("e"), _size(side, target)
        ragged = _is_ragged(side, target) and not schedule.overlaps
        place = thread % side.lanes if number + 1 < len(sides) else thread
        thread //= side.lanes
        body = [
            *coordinates(point.at_most(size - 1) if ragged and repeats else point, side.axes),
            *body,
        ]
        body = [If(point < size, body)] if ragged and not repeats else body
        if side.each > 1 and schedule.overlaps:  # a thread's points are neighbours
            body = [Let(point, origin + place * side.each + each), *body]
        else:
            apart = each * side.lanes if side.each > 1 else ZERO
            body = [Let(point, origin + place + apart), *body]
        if side.each > 1:
            body = [For(each, Number(side.each), side.each, body, Kind.UNROLLED, sinks=True)]
    lane = THREAD // schedule.spacing if schedule.interleaved else THREAD % lanes
    return [Let(LANE, lane), *body] if lanes > 1 else body


def _guarded(statement: Statement, tests: list[Value]) -> list[Statement]:
    """Put conditions on the stores to buffers, and make scatters atomic."""

    def change(x: Statement) -> list[Statement] | None:
        if isinstance(x, Scatter):
            x = x._replace(atomic=True)
        if tests and isinstance(x, Store | Scatter) and isinstance(x.target.memory, Buffer):
            x = If(functools.reduce(operator.and_, tests), [x])
        return [x]

    return rewritten([statement], change)
