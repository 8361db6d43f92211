"""Prints a kernel for a GPU: a grid of work groups, whose lanes are threads."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from afarray.compiler import schedule
from afarray.compiler import target as limits
from afarray.compiler.expressions import Expr
from afarray.compiler.nest import Assign, Nest, Recall, Repeat, walk
from afarray.compiler.program import Store
from afarray.compiler.render.dialect import value_type
from afarray.compiler.render.lanes import Lanes, Run
from afarray.compiler.render.writer import RenderedKernel, Writer, local_type

_POINTS_PER_THREAD = 4  # enough reads in flight to fill the memory bus
_UNROLLED_STATEMENTS = 150
_UNROLLED_POINTS = 2**16
_TURNS_PER_THREAD = 24
_BUSY_THREADS = 2**16
_WARP = 32
_RADIX = 16  # results that one thread reads from local memory at a time


class GridWriter(Writer):
    """`lanes` threads share a row; where it is 1, each thread has points of its own."""

    def plan(self) -> Nest:
        nest, size = Nest(self.kernel), self.target.group_size
        self.local_arrays: dict[str, str] = {}  # their types, by name
        self.lanes = 1
        if not schedule.lanes_share_rows(nest, self.target):
            return nest
        if nest.row_scatter:
            self.lanes = size
            return nest
        longest = max(loop.turns for loop in schedule.row_loops(nest))
        wanted = max(
            -(-longest // _TURNS_PER_THREAD), min(_BUSY_THREADS // nest.points, longest), 8
        )
        if self.target.generic:  # few choices, so that few shapes need a kernel of their own
            wanted = _WARP if wanted <= 2 * _WARP else size
        self.lanes = min(schedule.power_of_two(wanted), size)
        if self.target.generic or self.lanes == 1:
            return nest
        limit = self.lanes * limits.CACHED_PER_THREAD
        return Nest(self.kernel, lambda expr: expr.scope is not None and expr.scope.extent <= limit)

    def render(self) -> RenderedKernel:
        size = self.target.group_size
        self.total = self.values.size(self.nest.points, "points") if self.nest.parallel else "1"
        self.serial = any(s.collides and not self._is_atomic(s) for s in self.kernel.stores)
        if self.serial:
            with self.outer_loops(self.nest.parallel):
                self.statements(self.nest.body)
            groups, size, manner = 1, 1, "one thread, for want of an atomic operation"
        elif self.nest.row_scatter:
            self._scatter_through_local_memory(self.nest.row_scatter)
            groups, manner = self.nest.points, "a group per piece, through local memory"
        elif self.lanes > 1:
            self._shared_rows()
            groups, manner = (
                -(-self.nest.points * self.lanes // size),
                f"{self.lanes} threads per row",
            )
        else:
            each = self._own_points()
            groups, manner = -(-self.nest.points // (size * each)), f"{each} point(s) per thread"
        local = [f"    LOCAL {type_} {name}[{size}];" for name, type_ in self.local_arrays.items()]
        header = f"KERNEL({size}) af_kernel({', '.join(self.declarations())}) {{"
        return self.finish("\n".join([header, *local, *self.lines, "}"]), groups, size, manner)

    def _own_points(self) -> int:
        """Print a kernel whose threads do not cooperate, and return the points of each."""
        nest, size = self.nest, self.target.group_size
        light = len(nest.body) <= _UNROLLED_STATEMENTS and not schedule.row_loops(nest)
        if not (
            light and nest.parallel and (self.target.generic or nest.points >= _UNROLLED_POINTS)
        ):
            self.line(f"const idx point = (idx)GROUP * {size} + THREAD;")
            self.line(f"if (point >= {self.total}) return;")
            self.declare_registers()
            self.turn("point", nest.parallel, nest.body)
            return 1
        self.width = _POINTS_PER_THREAD
        lanes = Lanes({axis.loop for axis in nest.parallel}, loads_first=True)
        body, self.arrays = lanes.split(nest.body), lanes.arrays
        self.line(f"const idx base = (idx)GROUP * {size * self.width} + THREAD;")
        self.statements(body)
        return self.width

    @contextmanager
    def lane_loop(self, run: Run) -> Iterator[None]:
        size = self.target.group_size
        whole = not self.target.generic and self.nest.points % (size * self.width) == 0
        self.line("UNROLL")
        with self.every_lane():
            self.line(f"const idx point = base + l * {size};")
            with self.block(None if whole else f"if (point < {self.total})"):
                self.coordinates("point", self.nest.parallel)
                yield

    def _shared_rows(self) -> None:
        rows = self.target.group_size // self.lanes
        self.line(f"const int lane = THREAD % {self.lanes};")
        self.line(f"const idx row = (idx)GROUP * {rows} + THREAD / {self.lanes};")
        # Threads past the last row repeat it and store nothing, since all must reach each barrier.
        self.line(f"const bool live = row < {self.total};")
        self.coordinates(f"SMALLER(row, {self.total} - 1)", self.nest.parallel)
        for statement in self.nest.body:
            if isinstance(statement, Repeat):
                self._shared_loop(statement)
            else:
                with self.block("if (live && lane == 0)" if isinstance(statement, Store) else None):
                    self.statements([statement])

    def _scatter_through_local_memory(self, store: Store) -> None:
        size, start = self.row_target(store)
        room = schedule.power_of_two(size) if self.target.generic else size
        count = self.values.size(size, "places")
        each = f"for (idx n = THREAD; n < {count}; n += {self.lanes})"
        self.line(f"LOCAL {value_type(store.value.dtype)} places[{room}];")
        self.line(f"const idx first_place = (idx)GROUP * {count};")
        self.line(f"{each} places[n] = {start};")
        self.line("BARRIER;")
        self._shared_rows()
        self.line("BARRIER;")
        self.line(f"{each} out0[first_place + n] = places[n];")

    def _shared_loop(self, repeat: Repeat) -> None:
        def body(turn: str) -> None:
            self.turn(turn, repeat.axes, repeat.body)

        cached = any(
            isinstance(s, Recall) or (isinstance(s, Assign) and s.saved) for s in repeat.body
        )
        with self.block(None if repeat.accumulators else "if (live)"):
            if cached:  # unrolled, so that the kept values are in registers
                turns = -(-repeat.turns // self.lanes)
                self.declare_caches(repeat, turns)
                self.cache_index = "t"
                for expr in repeat.accumulators:
                    self.begin(expr)
                self.line("UNROLL")
                with self.block(f"for (int t = 0; t < {turns}; t++)"):
                    self.line(f"const idx k = lane + t * {self.lanes};")
                    with self.block(
                        f"if (k < {repeat.turns})" if repeat.turns % self.lanes else None
                    ):
                        body("k")
            else:
                flat = len(repeat.axes) > 1 and self.values.size(repeat.turns, repeat)
                self.loop(repeat, "lane", self.lanes, body, flat or None)
        for expr in repeat.accumulators:
            self._combine_lanes(expr)
            self.name_result(expr, self.states[expr])

    def before_loop(self, repeat: Repeat) -> None:
        inner = list(walk(repeat.body))
        if len(inner) <= _UNROLLED_STATEMENTS // 4 and not any(
            isinstance(s, Repeat) for s in inner
        ):
            self.line("UNROLL_A_LITTLE")

    def _combine_lanes(self, expr: Expr) -> None:
        """Leave the whole row's result in every lane."""
        state = self.states[expr]
        if not all(self.helpers.dialect.section("exchange", slot.dtype) for slot in state):
            if self.lanes > _RADIX:
                self._through_local_memory(expr, self.lanes // _RADIX, _RADIX, readers=_RADIX)
            self._through_local_memory(expr, min(self.lanes, _RADIX), 1)
            return
        with self.block(f"for (int gap = {min(self.lanes, _WARP) // 2}; gap; gap /= 2)"):
            others = [self.fresh("v") for _ in state]
            for other, (name, dtype, _) in zip(others, state, strict=True):
                exchange = self.helpers.function("exchange", dtype)
                self.line(f"const {value_type(dtype)} {other} = {exchange}({name}, gap);")
            self.merge(expr, state, others)
        if self.lanes > _WARP:
            self._through_local_memory(expr, self.lanes // _WARP, _WARP)

    def _through_local_memory(self, expr: Expr, count: int, stride: int, readers: int = 0) -> None:
        """Combine `count` lanes, `stride` apart: from the row's first, or each reader's own."""
        state = self.states[expr]
        if self.local_arrays:
            self.line("BARRIER;")  # its last contents may still be wanted
        types = {
            f"local_{local_type(s.dtype)}_{n}": local_type(s.dtype) for n, s in enumerate(state)
        }
        self.local_arrays |= types
        arrays = list(types)
        for array, slot in zip(arrays, state, strict=True):
            self.line(f"{array}[THREAD] = {slot.name};")
        self.line("BARRIER;")
        first = "THREAD" if readers else "THREAD - lane"
        with self.block(f"if (lane < {readers})" if readers else None):
            for array, slot in zip(arrays, state, strict=True):
                self.line(f"{slot.name} = {array}[{first}];")
            with self.block(f"for (int n = 1; n < {count}; n++)"):
                self.merge(expr, state, [f"{array}[{first} + n * {stride}]" for array in arrays])

    def _is_atomic(self, store: Store) -> bool:
        dtype = store.value.dtype
        return dtype.kind != "c" and (dtype.itemsize == 4 or self.target.atomics_64)

    def store(self, store: Store) -> None:
        if self.serial or not store.collides:
            super().store(store)
            return
        dtype, value = store.value.dtype, self.values[store.value]
        place, space = self.values.place(store.buffer, store.address), ""
        if self.nest.row_scatter:
            place, space = f"places[{self.values[store.address]} - first_place]", "local_"
        with self.guarded(store):
            if self.helpers.dialect.section(f"{space}atomic_{store.combine}", dtype):
                function = self.helpers.function(f"{space}atomic_{store.combine}", dtype)
                self.line(f"{function}(&{place}, {value});")
                return
            assert store.combine
            combined = self.values.operation(store.combine, dtype, "old", value)
            replace = self.helpers.function(f"{space}replace", dtype)
            # A stale first guess costs only one more try.
            guess = place if space else self.helpers.literal(0, dtype)
            with self.block(""):
                self.line(f"{value_type(dtype)} old = {guess};")
                self.line(f"while (!{replace}(&{place}, &old, {combined}));")
