"""Keeps a CPU's memory busy during the slowest phase of a row, which itself touches none."""

from __future__ import annotations

from typing import Any

from afarray.compiler.schedule.profile import Profile
from afarray.compiler.schedule.value import Schedule
from afarray.compiler.statements.form import For, Prefetch, Routine, rewritten, walk, work
from afarray.compiler.statements.values import ZERO, Element, Value, substituted
from afarray.compiler.target import Target


def prefetch(routine: Routine, schedule: Schedule, target: Target, profile: Profile) -> Routine:
    """Fetch a group's results and the next group's operands, where each is one dense block."""
    if target.is_gpu or len(profile.rows) < 2 or len(schedule.sides) > 1 or not profile.axes:
        return routine
    stops = {row.stop for row in profile.rows}
    loops = (x for x in walk(routine.body) if isinstance(x, For))
    phases = [loop for loop in loops if loop.stop in stops or loop.step > 1]
    slowest = max(phases, key=lambda loop: work([loop]))
    side = schedule.sides[0] if schedule.sides else None
    point, points = (side.axes[0], side.span) if side else (profile.axes[-1], 1)
    extent, fetches = max(row.extent for row in profile.rows), {}
    for access in profile.accesses:
        row = [level.variable for level in access.site.levels if level.extent == extent]
        dense = (
            row and access.strides.get(row[0]) == 1 and access.strides.get(point.variable) == extent
        )
        large = access.buffer.type.nbytes > target.cache_bytes
        if dense and access.regular and large and len(access.site.levels) == 1:
            block = extent * points
            first: dict[Any, Value] = {row[0]: ZERO, **routine.origins}
            start = substituted(
                access.element.address, frozenset([row[0], *routine.origins]), first.get
            )
            ahead = start + slowest.variable * points + (0 if access.writes else block)
            if block * access.itemsize <= target.cache_bytes // 8:
                size = slowest.step * points * access.itemsize
                fetches[access.element] = Prefetch(Element(access.buffer, ahead), size)

    done = slowest._replace(body=[*fetches.values(), *slowest.body])
    return routine.with_body(rewritten(routine.body, lambda x: [done] if x == slowest else None))
