"""Has several lanes share the loops of a row, and then combine what each has accumulated."""

from __future__ import annotations

import math
from dataclasses import replace

from afarray.compiler.schedule.value import LANE, Schedule
from afarray.compiler.statements import reductions
from afarray.compiler.statements.form import (
    Axis,
    Declare,
    Exchange,
    For,
    If,
    Kind,
    Let,
    Reduction,
    Routine,
    Statement,
    Store,
    Sync,
    coordinates,
    counted,
    moved,
    rewritten,
    uses,
    walk,
)
from afarray.compiler.statements.values import THREAD, ZERO, Name, Number, Scratch, Value, known
from afarray.compiler.target import Target

_RADIX = 16  # results that one thread reads from local memory at a time
_UNROLLED_STATEMENTS = 128


def share_rows(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    if not target.is_gpu:
        if schedule.row_lanes == 1:
            return routine
        return routine.with_body(
            rewritten(
                routine.body, lambda x: _vectorised(x, schedule.row_lanes) if _is_row(x) else None
            )
        )
    if schedule.row_lanes == 1 and not schedule.keeps:
        return routine
    threads = _Threads(routine, schedule, target)
    return routine.with_body(rewritten(routine.body, threads.change), *threads.local.values())


def _is_row(statement: Statement) -> bool:
    return isinstance(statement, For) and statement.kind is Kind.ROW


def _vectorised(loop: Statement, width: int) -> list[Statement]:
    """Run the innermost of a row's loops in vectors, with an accumulator for each lane."""
    assert isinstance(loop, For)
    if len(loop.body) == 1 and isinstance(loop.body[0], For):
        return [loop._replace(body=_vectorised(loop.body[0], width), kind=Kind.SERIAL)]
    first, lane = Name("first"), Name("l")
    wide = [reductions.fresh(reduction, width) for reduction in loop.reductions]
    pairs = list(zip(loop.reductions, wide, strict=True))
    homes = {x: y for old, new in pairs for x, y in zip(old.state, new.state, strict=True)}
    body = [Let(loop.variable, first + lane), *moved(loop.body, homes, lambda _: lane)]

    def vectors(start: int, stop: Value, count: Value, extent: int) -> For:
        vector = For(lane, count, width, body, Kind.VECTOR, sinks=True)
        sums = () if start else wide
        return For(first, stop, extent, [vector], start=Number(start), step=width, reductions=sums)

    if length := known(loop.stop):  # accumulators stay in registers only if all vectors are whole
        whole, rest = divmod(length, width)
        loops = [vectors(0, Number(length - rest), Number(width), whole)] * bool(whole)
        loops += [vectors(length - rest, loop.stop, Number(rest), 1)] * bool(rest)
    else:
        loops = [
            vectors(0, loop.stop, (loop.stop - first).at_most(width), -(-loop.extent // width))
        ]
    return [
        *(x for reduction in wide for x in reductions.begin(reduction)),
        *loops,
        *(x for pair in pairs for x in _folded(*pair)),
    ]


def _folded(result: Reduction, wide: Reduction) -> list[Statement]:
    def halved(half: int) -> list[Statement]:
        return reductions.each_place(
            half, lambda n: reductions.merge(wide, reductions.state_at(wide, n + half), n)
        )

    levels = reversed(range(wide.state[0].size.bit_length() - 1))
    statements = [statement for level in levels for statement in halved(2**level)]
    return [*statements, *reductions.assign(result, reductions.state_at(wide))]


class _Threads:
    def __init__(self, routine: Routine, schedule: Schedule, target: Target) -> None:
        self.local: dict[tuple[str, int], Scratch] = {}
        self._lanes, self._spacing, self._target = schedule.row_lanes, schedule.spacing, target
        self._lane = LANE if self._lanes > 1 else ZERO
        declared = (x.scratch for x in walk(routine.body) if isinstance(x, Declare))
        # Of a value that the row keeps, each thread needs only its own iterations.
        self._kept = {x: replace(x, size=-(-x.size // self._lanes)) for x in declared if x.size > 1}

    def change(self, statement: Statement) -> list[Statement] | None:
        if isinstance(statement, Declare):
            return [Declare(self._kept.get(statement.scratch, statement.scratch))]
        if isinstance(statement, For) and statement.kind is Kind.ROW:
            combined = (x for reduction in statement.reductions for x in self._combined(reduction))
            return [self._shared(self._flattened(statement)), *combined]
        return None

    def _flattened(self, loop: For) -> For:
        axes, body = [Axis(loop.variable, loop.stop, loop.extent)], loop.body
        while len(body) == 1 and isinstance(inner := body[0], For):
            axes, body = [*axes, Axis(inner.variable, inner.stop, inner.extent)], inner.body
        if len(axes) == 1:
            return loop
        number, extent = Name("n"), math.prod(axis.extent for axis in axes)
        stop = Number(extent, fixed=not self._target.generic)
        return For(number, stop, extent, [*coordinates(number, axes), *body])

    def _shared(self, loop: For) -> For:
        lanes, step = self._lanes, Name("t")
        extent = -(-loop.extent // lanes)
        nested = any(isinstance(x, For) for x in loop.body)
        short = known(loop.stop) and not nested and extent * len(loop.body) <= _UNROLLED_STATEMENTS
        unrolls = short or not uses(loop.body).isdisjoint(self._kept)
        # PoCL wrongly gives all threads the same iterations of a loop that holds another. So they
        # get the same, and skip those past the end.
        if not unrolls and not nested:
            return loop._replace(start=self._lane, step=lanes, extent=extent, kind=Kind.SERIAL)
        body = moved(loop.body, self._kept, lambda _: step)
        if (known(loop.stop) or 1) % lanes:
            body = [If(loop.variable < loop.stop, body)]
        body = [Let(loop.variable, step * lanes + self._lane), *body]
        stop = Number(extent) if known(loop.stop) else (loop.stop + (lanes - 1)) // lanes
        kind = Kind.UNROLLED if unrolls else Kind.SERIAL
        return For(step, stop, extent, body, kind, reductions=loop.reductions)

    def _combined(self, reduction: Reduction) -> list[Statement]:
        """Leave the whole row's result in every lane."""
        state, statements = reductions.state_at(reduction), list[Statement]()
        lanes, gap = self._lanes, self._spacing
        exchanges = self._target.exchanges and all(x.dtype and x.dtype.kind != "c" for x in state)
        while exchanges and lanes > 1 and gap < self._target.lanes:
            others = [Name("other", value.dtype) for value in state]
            statements += [Exchange(x, value, gap) for x, value in zip(others, state, strict=True)]
            statements += reductions.merge(reduction, others)
            lanes, gap = lanes // 2, gap * 2
        first = THREAD - self._lane * self._spacing
        if lanes > _RADIX:
            statements += self._published(reduction)
            some = self._gathered(reduction, THREAD, lanes // _RADIX, gap * _RADIX)
            statements.append(If(self._lane < _RADIX * gap // self._spacing, some))
        if lanes > 1:
            statements += self._published(reduction)
            statements += self._gathered(reduction, first, min(lanes, _RADIX), gap)
        return statements

    def _arrays(self, reduction: Reduction) -> list[Scratch]:
        size = self._target.group_size
        return [
            self.local.setdefault((str(x.dtype), n), Scratch("shared", x.dtype, size, local=True))
            for n, x in enumerate(reduction.state)
        ]

    def _published(self, reduction: Reduction) -> list[Statement]:
        wanted = [Sync.BARRIER] * bool(self.local)  # what was there may not have been read yet
        pairs = zip(self._arrays(reduction), reductions.state_at(reduction), strict=True)
        return [*wanted, *(Store(array[THREAD], value) for array, value in pairs), Sync.BARRIER]

    def _gathered(
        self, reduction: Reduction, first: Value, count: int, gap: int
    ) -> list[Statement]:
        """Combine what `count` threads have published, which are `gap` apart."""

        def terms(n: Value) -> list[Value]:
            return [array[first + n * gap] for array in self._arrays(reduction)]

        rest = counted(
            "n", count - 1, lambda n: reductions.merge(reduction, terms(n + 1)), Kind.SERIAL
        )
        return [*reductions.assign(reduction, terms(ZERO)), rest]
