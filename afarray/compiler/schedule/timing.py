"""Estimates the cycles that a schedule takes, from the cost model's prices."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict

from afarray.compiler.cost import TILE_ROWS, CostModel
from afarray.compiler.schedule.profile import Access, Level, Profile, Site
from afarray.compiler.schedule.scans import SCAN_RUN
from afarray.compiler.schedule.value import Schedule
from afarray.compiler.statements.values import Name

_SECTOR_BYTES = 64  # the least that main memory hands over

# The figures below are in cycles, and are fitted to rank schedules, not to predict times. The
# benchmark's section `schedules` shows how well they do.

# A GPU. What a warp's instruction takes of its multiprocessor:
_START, _EXCHANGE, _BARRIER = 3, 2, 3
_COPY = 5  # of an element to or from a tile
_WRITE = 5  # more than a read, for each line, since it goes on to the next cache
# What its threads wait for:
_STEP_WAIT, _CACHED_WAIT, _EXCHANGE_WAIT, _BARRIER_WAIT = 6, 100, 14, 32
_TAIL = 2  # lifetimes of a group, during which the device fills and empties
_EMULATED_BARRIERS = 10**6  # to have any is slow there, and takes seconds to compile
_LINE_BYTES, _LOADS_IN_FLIGHT = 128, 8
_UNIT_REGISTERS, _BASE_REGISTERS = 2**16, 20

# A CPU. Starting a task or a loop; a step that waits for the last:
_TASK, _VECTOR_LOOP, _FOLD_STEP, _SERIAL_STEP = 10, 14, 48, 6
_SHUFFLES, _TRANSPOSE = 4, 24  # to fill a vector from a short stride, or a transposed square
_GATHER = 4.0  # for each of its elements, from any other stride
_REREAD = 2  # a vector from the second cache
_FAR_ELEMENT = 3  # times as long, if each is in a cache line of its own
_SPILL = 2.5  # an accumulator that is not in a register
_CHAIN = 3  # for each operation of a recurrence, whose steps wait for one another in few lanes
_STREAMS = 16  # places in memory that it follows at a time


def cycles(profile: Profile, schedule: Schedule, model: CostModel) -> float:
    return (_Threads if model.target.is_gpu else _Vectors)(profile, schedule, model).cycles()


class _Timing(ABC):
    """A unit issues instructions for one group after another, while memory serves them all."""

    def __init__(self, profile: Profile, schedule: Schedule, model: CostModel) -> None:
        self.profile, self.schedule = profile, schedule
        self.target, self.prices = model.target, model.prices
        self.groups = schedule.groups(profile.axes)
        self.work = {x: n for x, n in profile.work.items() if not (x.repeated and schedule.keeps)}
        self.accesses = [x for x in profile.accesses if not (x.site.repeated and schedule.keeps)]
        self.direct = [x for x in self.accesses if x.element not in schedule.staged]
        self.tiles = {x.element: x for x in self.accesses if x.element in schedule.staged}
        self.reductions = [x for row in profile.rows for x in row.reductions]

    def cycles(self) -> float:
        operations = sum(self.issues(site) * n for site, n in self.work.items())
        moves = sum(map(self.moves, self.accesses))
        issued = math.hypot(
            operations * self.prices.addition, moves
        )  # they have ports of their own
        issued += sum(self.copies(x) * self.copy_price(x) for x in self.tiles.values())
        moved = sum(x.bytes * self.waste(x) for x in (*self.direct, *self.tiles.values()))
        each, memory = issued + self.overhead(), moved * self.prices.byte
        rounds = -(-self.groups // self.target.units)
        together = rounds * each + memory / self.target.units + self.waiting(operations, moves)
        alone = self.groups * each + memory
        if self.schedule.serial:
            return alone
        return together if self.target.is_gpu else min(alone, together)

    def waste(self, access: Access) -> float:
        """Return how many bytes come from memory for each that this group uses."""
        if access.bytes <= self.target.cache_bytes:
            return 1
        outer = {axis.variable for axis in self.schedule.outer(self.profile.axes)}
        for side in self.schedule.sides:
            inside = side.span
            for axis in reversed(side.axes):
                outer |= {axis.variable} if inside < 2 else set()
                inside //= axis.extent
        steps = [abs(n) for variable, n in access.strides.items() if variable not in outer]
        return max(min(*steps, _SECTOR_BYTES / access.itemsize), 1) if steps else 1

    def chunks(self, access: Access) -> int:
        chunked = access.is_chunked(self.schedule)
        return -(-access.site.levels[0].extent // self.schedule.chunk) if chunked else 1

    def copies(self, access: Access) -> float:
        """Return the vectors or warps of elements that a group moves through a tile."""
        size = math.prod(access.tile(self.schedule).values())
        return size * self.chunks(access) / self.target.lanes

    @abstractmethod
    def issues(self, site: Site) -> float:
        """Return how often a group issues one instruction at this site."""

    @abstractmethod
    def moves(self, access: Access) -> float:
        """Return what a group spends on an access, apart from any copy to or from its tile."""

    @abstractmethod
    def copy_price(self, access: Access) -> float: ...

    @abstractmethod
    def overhead(self) -> float:
        """Return what a group spends on starting, on loops, and on combining its lanes."""

    @abstractmethod
    def waiting(self, operations: float, moves: float) -> float:
        """Return the time that no instruction accounts for."""


class _Threads(_Timing):
    def __init__(self, profile: Profile, schedule: Schedule, model: CostModel) -> None:
        super().__init__(profile, schedule, model)
        self._warps = self.target.group_size / self.target.lanes
        self._scans = schedule.row_lanes > 1 and any(x.running for x in self.reductions)
        nests = {site.levels for site in profile.work}
        self._iterations = {levels: self._count(levels) for levels in nests}
        self._exchanges, self._barriers = self._combining()
        runs = [(x.axes[0].variable, x.each) for x in schedule.sides[1:] if schedule.overlaps]
        self._shared = profile.shared_reads(*runs[0]) if runs else 0

    def _count(self, levels: tuple[Level, ...]) -> int:
        """Return how many iterations of some nested loops fall to one thread."""
        row = math.prod(level.extent for level in levels if level.in_row)
        rest = math.prod(level.extent for level in levels if not level.in_row)
        run = SCAN_RUN if levels and self._scans else 1
        return -(-row // (self.schedule.row_lanes * run)) * run * rest

    def issues(self, site: Site) -> float:
        count = self._iterations[site.levels] * self._warps
        for side in self.schedule.sides:
            if side.each > 1 and any(axis.variable in site.variables for axis in side.axes):
                count *= side.each
        return count

    def moves(self, access: Access) -> float:
        if access.element in self.tiles or self.target.emulated:
            return self.issues(access.site)
        schedule, levels = self.schedule, access.site.levels
        row = [([(x.variable, x.extent) for x in levels if x.in_row], schedule.row_lanes)]
        sides = [([(x.variable, x.extent) for x in y.axes], y.lanes) for y in schedule.sides]
        layout = sides + row if schedule.interleaved else row + sides
        loaded = 1 if access.writes else 1 - self._shared
        return self.issues(access.site) * self._lines(access, layout) * loaded

    def copy_price(self, access: Access) -> float:
        spans = list(access.tile(self.schedule).items())
        return _COPY + self._lines(access, [(spans, self.target.lanes)])

    def _lines(self, access: Access, layout: list[tuple[list[tuple[Name, int]], int]]) -> float:
        """Count the cache lines of a warp whose lanes are dealt out to variables, fastest first."""
        steps, left = [], float(self.target.lanes)
        for variables, lanes in layout:
            dealt = min(lanes, left)
            left /= dealt
            for variable, extent in reversed(variables):
                steps.append((abs(access.strides.get(variable, 0)), min(extent, dealt)))
                dealt /= steps[-1][1]
        span, pieces = float(access.itemsize), 1.0
        for stride, count in sorted(steps):
            if stride * access.itemsize <= max(span, _LINE_BYTES):
                span += stride * access.itemsize * (count - 1)
            else:  # lines that are a whole number apart also meet in one bank
                pieces *= count * (1 + (count > 1 and stride * access.itemsize % _LINE_BYTES == 0))
        return pieces * math.ceil(span / _LINE_BYTES) * (1 + _WRITE * access.writes)

    def _combining(self) -> tuple[float, float]:
        """Return a thread's exchanges with others, and its barriers."""
        lanes, spacing = self.schedule.row_lanes, self.schedule.spacing
        if self._scans:
            rounds = max(self._iterations.values()) / SCAN_RUN
            return rounds * (5 * SCAN_RUN + 2 * math.log2(lanes)), rounds * 2 * math.log2(2 * lanes)
        near = min(lanes, max(self.target.lanes // spacing, 1)) if self.target.exchanges else 1
        far, states = lanes // near, sum(len(x.state) for x in self.reductions if not x.running)
        through_memory = (far > 1) * (1 + min(far, 16) + far // 16)
        barriers = 2 * (far > 1) + 2 * (far > 16)
        return states * (math.log2(near) + through_memory), states * barriers

    def overhead(self) -> float:
        return self._warps * (_START + _EXCHANGE * self._exchanges + _BARRIER * self._barriers)

    def waiting(self, operations: float, moves: float) -> float:
        """A unit holds only so many groups, and each takes at least one thread's time."""
        schedule, size = self.schedule, self.target.group_size
        if self.target.emulated:
            return _EMULATED_BARRIERS * bool(self._barriers or self.tiles)
        waits: dict[tuple[Level, ...], float] = defaultdict(float)
        for access in (x for x in self.direct if not x.writes):
            cached = access.bytes * 4 < self.target.cache_bytes
            wait = _CACHED_WAIT if cached else self.prices.wait
            waits[access.site.levels] = max(waits[access.site.levels], wait)
        chain = sum(
            -(-self._iterations[levels] // (32 if schedule.keeps else _LOADS_IN_FLIGHT)) * wait
            for levels, wait in waits.items()
        )
        chain += max(map(self.chunks, self.tiles.values()), default=0) * self.prices.wait
        chain += (_STEP_WAIT * operations + moves) / self._warps
        chain += _EXCHANGE_WAIT * self._exchanges + _BARRIER_WAIT * self._barriers

        longest = max((row.extent for row in self.profile.rows), default=0)
        registers = self.profile.carried * math.prod(side.each for side in schedule.sides)
        registers += _BASE_REGISTERS + schedule.keeps * longest // schedule.row_lanes
        local = sum(math.prod(x.tile(schedule).values()) * x.itemsize for x in self.tiles.values())
        resident = min(
            self.target.resident // size,
            max(_UNIT_REGISTERS // (size * registers), 1),
            4 * self.target.local_bytes // (local + 1),
        )
        return chain * (max(self.groups / (self.target.units * resident), 1) + _TAIL)


class _Vectors(_Timing):
    @property
    def _height(self) -> int:
        """The rows of a tile whose sums stay in registers, and which so share their loads."""
        heights = [x.each for x in self.schedule.sides[1:] if self.schedule.overlaps]
        return heights[0] if heights and heights[0] <= TILE_ROWS else 1

    def waiting(self, operations: float, moves: float) -> float:
        return self.prices.meeting

    def _vectors(self, extent: int, width: int) -> int:
        """What a block leaves after whole vectors takes half a vector, then single elements."""

        def steps(count: int) -> int:
            whole, rest = divmod(count, self.target.lanes)
            return whole + sum(divmod(rest, self.target.lanes // 2))

        return extent // width * steps(width) + steps(extent % width)

    def _lane_level(self, site: Site) -> Level | None:
        levels = [x for x in site.levels if x.in_row and self.schedule.row_lanes > 1]
        return levels[-1] if levels else None

    def issues(self, site: Site, by_element: bool = False) -> float:
        schedule, shared, count = self.schedule, self._lane_level(site), 1.0
        for level in site.levels:
            is_vector = level is shared and not by_element
            count *= self._vectors(level.extent, schedule.row_lanes if is_vector else 1)
        for side in schedule.sides:
            # What differs along the vector is done again in each of the tile's rows.
            if not site.variables.isdisjoint(x.axes[0].variable for x in (side, schedule.sides[0])):
                extent = (
                    side.blocks * side.lanes
                    if schedule.overlaps and side.each == 1
                    else side.extent
                )
                count *= self._vectors(extent, 1 if by_element else side.lanes) / side.blocks
        return count

    def moves(self, access: Access) -> float:
        shared, sides = self._lane_level(access.site), self.schedule.sides
        lane = shared.variable if shared else sides[0].axes[0].variable if sides else None
        stride = abs(access.strides.get(lane, 0)) if lane else 0
        if stride in (0, 1) or access.element in self.tiles:
            loads = self.issues(access.site) * self._load_price(access, stride)
            return loads + self._bursts(access) * self.prices.wait
        far = stride * access.itemsize >= _SECTOR_BYTES and access.bytes > self.target.local_bytes
        price = _GATHER * (_FAR_ELEMENT if far else 1)
        price = _SHUFFLES / self.target.lanes if stride in (2, 3, 4) else price
        return self.issues(access.site, by_element=True) * price

    def _load_price(self, access: Access, stride: float) -> float:
        """Vectors that every row of points reads again come from the second cache."""
        sides, outer = self.schedule.sides, self.profile.axes[-2:]
        is_reread = access.site.levels and any(x.variable not in access.strides for x in outer)
        price = _REREAD if stride and is_reread and access.element not in self.tiles else 0.5
        is_shared = self._height > 1 and sides[1].axes[0].variable not in access.strides
        return price / self._height if is_shared else price

    def _bursts(self, access: Access) -> float:
        """Count a group's jumps in main memory, which the processor does not foresee."""
        if not self.schedule.sides or access.buffer.type.nbytes <= self.target.cache_bytes:
            return 0
        if self._height > 1:  # the tile before has fetched most of this one's lines
            return 0
        spans = access.tile(self.schedule)
        length = math.prod(span for x, span in spans.items() if abs(access.strides[x]) == 1)
        gaps = [span for x, span in spans.items() if abs(access.strides[x]) > length]
        return math.prod(gaps) * self.chunks(access) if math.prod(gaps) > _STREAMS else 0

    def copy_price(self, access: Access) -> float:
        tile, lane = access.tile(self.schedule), self.schedule.sides[0].axes[0].variable
        squares = access.is_transposed(self.schedule) and min(tile[lane], [*tile.values()][-1]) >= 4
        return _TRANSPOSE if squares else _GATHER * self.target.lanes

    def overhead(self) -> float:
        schedule, total = self.schedule, float(_TASK)
        height = math.prod(side.each for side in schedule.sides) // self._height
        for levels in {site.levels for site in self.work}:
            runs = math.prod(level.extent for level in levels) * height
            if schedule.sides:
                width = schedule.sides[0].lanes
                vectors = self._vectors(width, width) * bool(levels) * self._height
                stall = max(_SERIAL_STEP - 1 - vectors, 1)  # few accumulators wait for themselves
                if levels and not levels[-1].in_row:
                    stall += _CHAIN * self.profile.longest_chain
                total += runs * (stall if schedule.overlaps else _VECTOR_LOOP + vectors * _SPILL)
            elif levels and schedule.row_lanes > 1:
                total += -(-runs // schedule.row_lanes) * _VECTOR_LOOP
            else:
                total += runs * _SERIAL_STEP * bool(levels)
        states = sum(len(reduction.state) for reduction in self.reductions)
        return total + states * math.log2(schedule.row_lanes) * _FOLD_STEP
