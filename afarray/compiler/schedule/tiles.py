"""Passes the accesses that would be slow in main memory through a group's local memory."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from afarray.compiler.schedule.profile import Access, Profile
from afarray.compiler.schedule.value import Schedule, power_of_two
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
    Transpose,
    coordinates,
    counted,
    moved,
    rewritten,
    strips,
    uses,
    walk,
    with_values,
)
from afarray.compiler.statements.values import (
    THREAD,
    ZERO,
    Element,
    Name,
    Number,
    Scratch,
    Value,
    substituted,
)
from afarray.compiler.target import Target


def tile_size(spans: Mapping[Name, int], lane: Name, target: Target) -> int:
    """A GPU's tile has one more column, so that a column of it lies in different banks."""
    return math.prod(span + (name is lane and target.is_gpu) for name, span in spans.items())


def stage(routine: Routine, schedule: Schedule, target: Target, profile: Profile) -> Routine:
    """Copy tiles in the order of memory, and lay them out so that the lanes are neighbours."""
    if not schedule.staged:
        return routine
    accesses = {x.element: x for x in profile.accesses if x.element in schedule.staged}
    tiles = [_Tile(x, schedule, target, profile) for x in accesses.values()]
    whole = [tile for tile in tiles if not tile.access.is_chunked(schedule)]

    def through(
        statements: Sequence[Statement], some: list[_Tile], origins: Mapping[Name, Value]
    ) -> list[Statement]:
        places: dict[Value, Element] = {x.access.element: x.at(x.offsets(origins)) for x in some}
        inner = with_values(statements, {x.access.buffer for x in some}, places.get)
        before, after = (
            [y for x in some if x.access.writes == writes for y in x.copy(origins)]
            for writes in (False, True)
        )
        return [
            *before,
            *[Sync.BARRIER] * bool(before),
            *inner,
            *[Sync.BARRIER] * bool(after),
            *after,
        ]

    def in_chunks(loop: Statement) -> list[Statement] | None:
        if not isinstance(loop, For):
            return None
        some = [x for x in tiles if x not in whole and loop.variable in x.spans]
        some = [x for x in some if x.access.buffer in uses([loop])]

        def chunk(run: For) -> list[Statement]:
            return [
                *through([run], some, routine.origins | {loop.variable: run.start}),
                Sync.BARRIER,
            ]

        return [strips(loop, schedule.chunk, chunk)] if some else None

    body = rewritten(routine.body, in_chunks)
    bound = [x.name if isinstance(x, Let) else None for x in body]
    start = 1 + max(
        bound.index(origin) for origin in routine.origins.values() if isinstance(origin, Name)
    )
    body[start:] = through(body[start:], whole, routine.origins)
    return routine.with_body(body, *(tile.scratch for tile in tiles))


class _Tile:
    def __init__(
        self, access: Access, schedule: Schedule, target: Target, profile: Profile
    ) -> None:
        self.access, self.spans, self._target = access, access.tile(schedule), target
        self._is_transposed = access.is_transposed(schedule)
        self._lane = schedule.sides[0].axes[0].variable
        self._sizes = {x.variable: (x.size, x.extent) for x in profile.axes}
        self._sizes |= {
            x.variable: (x.stop, x.extent) for x in profile.loops if isinstance(x.stop, Number)
        }
        size = tile_size(self.spans, self._lane, target)
        self.scratch = Scratch("tile", access.element.dtype, size, local=True)

    def offsets(self, origins: Mapping[Name, Value]) -> dict[Name, Value]:
        return {name: name - origins.get(name, ZERO) for name in self.spans}

    def _gap(self, name: Name) -> int:
        """Return the stride of a variable in the tile."""
        order = sorted(self.spans, key=lambda x: x is self._lane)
        later = {x: self.spans[x] for x in order[order.index(name) + 1 :]}
        return tile_size(later, self._lane, self._target)

    def at(self, offsets: Mapping[Name, Value]) -> Element:
        return self.scratch[sum((x * self._gap(name) for name, x in offsets.items()), ZERO)]

    def _move(self, offsets: Mapping[Name, Value], places: Mapping[Any, Value]) -> Store:
        """Return the copy of one element, given where it is in the tile and on each axis."""
        far = substituted(self.access.element, frozenset(places), places.get)
        assert isinstance(far, Element)
        return Store(far, self.at(offsets)) if self.access.writes else Store(self.at(offsets), far)

    def copy(self, origins: Mapping[Name, Value]) -> list[Statement]:
        """Return statements for the whole group, which depend on no point."""
        starts = {name: origins.get(name, ZERO) for name in self.spans}
        ragged = {
            name: size
            for name, (size, extent) in self._sizes.items()
            if name in self.spans and (self._target.generic or extent % self.spans[name])
        }
        return (self._by_threads if self._target.is_gpu else self._by_vectors)(starts, ragged)

    def _by_vectors(self, starts: dict[Name, Value], ragged: dict[Name, Value]) -> list[Statement]:
        counts: dict[Name, Value] = {name: Number(span) for name, span in self.spans.items()}
        counts |= {x: (size - starts[x]).at_most(counts[x]) for x, size in ragged.items()}
        lane, last = self._lane, [*self.spans][-1]
        square = (lane, last) if self._is_transposed else ()
        loops = {name: Name("o") for name in self.spans if name not in square}
        offsets: dict[Name, Value] = {name: loops.get(name, ZERO) for name in self.spans}
        move = self._move(offsets, {name: starts[name] + x for name, x in offsets.items()})
        body: list[Statement] = [move]
        if square and isinstance(move.value, Element):
            far = Number(int(self.access.strides[lane]), fixed=not self._target.generic)
            gaps, shape = [Number(self._gap(last)), far], [counts[lane], counts[last]]
            order, size = -1 if self.access.writes else 1, self.spans[lane] * self.spans[last]
            (to, from_), (rows, columns) = gaps[::order], shape[::order]
            body = [Transpose(move.target, move.value, to, from_, rows, columns, size)]
        for name, variable in reversed(loops.items()):
            body = [For(variable, counts[name], self.spans[name], body)]
        return body

    def _by_threads(self, starts: dict[Name, Value], ragged: dict[Name, Value]) -> list[Statement]:
        offsets = {name: Name("o") for name in self.spans}
        places = {name: starts[name] + x for name, x in offsets.items()}
        if not self.access.writes:  # with no test around them, loads are all in flight together
            places |= {name: places[name].at_most(size - 1) for name, size in ragged.items()}
        body: list[Statement] = [self._move(offsets, places)]
        for name, size in ragged.items() if self.access.writes else ():
            body = [If(places[name] < size, body)]
        axes = [Axis(offsets[name], Number(span), span) for name, span in self.spans.items()]
        count, threads = math.prod(self.spans.values()), self._target.group_size

        def each(t: Value) -> list[Statement]:
            number = t * threads + THREAD
            inner = [*coordinates(number, axes), *body]
            return [If(number < count, inner)] if count % threads else inner

        return [counted("t", -(-count // threads), each, Kind.UNROLLED)]


def privatise(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    """Have a group scatter into local memory, where each point has a target of its own."""
    rows = [x for x in routine.body if isinstance(x, For) and x.kind is Kind.ROW]
    if not target.is_gpu or not any(isinstance(x, Scatter) for x in walk(rows)):
        return routine
    clear = rows[0]
    (store,) = clear.body
    assert isinstance(store, Store) and isinstance(store.target.memory, Buffer)
    buffer, size = store.target.memory, clear.extent
    if target.generic:
        size = min(power_of_two(size), target.local_bytes // buffer.type.dtype.itemsize)
    local, first = (
        Scratch("places", buffer.type.dtype, max(size, 2), local=True),
        routine.axes[0].variable * clear.stop,
    )
    body = moved(routine.body, {buffer: local}, lambda old: old.address - first)
    write = clear._replace(body=[Store(store.target, local[clear.variable])])
    return routine.with_body([*body, Sync.BARRIER, write], local)
