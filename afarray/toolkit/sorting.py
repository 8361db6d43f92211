"""Sorts and selects on a GPU, with the kernels in `helpers/sort.h`.

Rows that fit in local memory are merge sorted there. Longer ones take a radix sort, except that
`at_ranks` only counts digits, and `top_k` keeps the best of each piece until the rest fits.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.compiler.render.dialect import Helpers
from afarray.compiler.render.rendered import RenderedKernel
from afarray.compiler.stages.program import LibraryCall
from afarray.core.contract import Executable
from afarray.core.dtypes import INT64, DType
from afarray.core.types import array_type
from afarray.toolkit.kernel_device import KernelDevice

_SHORT_RUN, _LONG_RUN = 9, 17  # elements of a thread
_GROUPS_PER_UNIT = 6
_COUNTER_BYTES = 40  # of local memory, for each thread of a radix pass
_SHRINKING = 4  # how many times longer than `k` a piece must be


class Moves(enum.IntFlag):
    """What a kernel stores, and what it reads beside the values."""

    VALUES = enum.auto()
    POSITIONS = enum.auto()
    FINAL_POSITIONS = enum.auto()
    GIVEN_POSITIONS = enum.auto()
    RANKS = enum.auto()


def sort_key_arguments(dtype: DType) -> tuple[Any, Any]:
    """Return the bits of the sign and of infinity, or 0 for what the dtype lacks."""
    bits = np.dtype(f"u{dtype.itemsize}")
    sign = 1 << (8 * dtype.itemsize - 1) if dtype.kind in "if" else 0
    infinity = dtype.type(np.inf).view(bits) if dtype.kind == "f" else 0
    return bits.type(sign), bits.type(infinity)


def plan_sort(device: KernelDevice, call: LibraryCall) -> Executable:
    """Return the function for a call of `sort`, `argsort`, `top_k` or `at_ranks`."""
    plan, name = _Planner(device, call), call.node.primitive.name
    length, width = call.operands[0].type.shape[-1], call.writes[0].type.shape[-1]
    if name == "at_ranks" and length > plan.tile:
        return plan.radix_select(length, width)
    last = {"sort": Moves.VALUES, "at_ranks": Moves.VALUES | Moves.RANKS}.get(
        name, Moves.FINAL_POSITIONS
    )
    carried = Moves.VALUES if name == "sort" else Moves.VALUES | Moves.POSITIONS
    steps, given = [], Moves(0)
    while length > plan.tile >= _SHRINKING * width:
        step, length = plan.merge_sort(length, width, carried | given)
        steps.append(step)
        given = Moves.GIVEN_POSITIONS
    if length <= plan.tile:
        steps.append(plan.merge_sort(length, width, last | given)[0])
    else:
        for shift in plan.shifts[:-1]:
            steps.append(plan.radix_pass(length, length, shift, carried | given))
            given = Moves.GIVEN_POSITIONS if Moves.POSITIONS in carried else given
        steps.append(plan.radix_pass(length, width, plan.shifts[-1], last | given))

    def run(values: Any, *ranks: Any) -> list[Any]:
        positions = ranks[0] if ranks else values  # stands in where a kernel does not look
        for step in steps:
            values, positions = step(values, positions)
        return [values if Moves.VALUES in last else positions]

    return run


class _Planner:
    """Prepares steps from values and their positions to new ones, for the rows of one call."""

    def __init__(self, device: KernelDevice, call: LibraryCall) -> None:
        x, target = call.operands[0].type, device.target
        self._device, self._rows = device, x.size // x.shape[-1]
        self._order = sort_key_arguments(x.dtype)
        self._bits = self._order[0].dtype
        self._all = ~self._bits.type(0)
        self._flip = self._all if call.node.primitive.name == "top_k" else ~self._all
        self._position = INT64 if x.shape[-1] >= 2**32 else np.dtype("u4")
        self._digit_bits = 8 if target.local_bytes >= 2**13 else 4
        self._digits = 1 << self._digit_bits
        self.shifts = range(0, 8 * x.dtype.itemsize, self._digit_bits)
        room = (target.local_bytes - 8 * self._digits) // target.group_size
        self._merged = _odd(room // (x.dtype.itemsize + 2))
        self._ranked = _odd((room - _COUNTER_BYTES) // 4)
        self.tile = self._merged * target.group_size

    def _starter(self, name: str, groups: int, each: int, *values: Any) -> Callable[..., None]:
        device, threads = self._device, self._device.target.group_size
        settings = {"THREADS": threads, "EACH": each, "DIGIT_BITS": self._digit_bits}
        settings |= {"WIDE": int(self._position == INT64), "EMULATED": int(device.target.emulated)}
        settings |= {name: member.value for name, member in Moves.__members__.items()}
        source = _source(device.dialect, name, self._bits, *settings.items())
        numbers = tuple(np.int32(x) if isinstance(x, int) else x for x in values)
        kernel = RenderedKernel(source, (), numbers, groups, threads, 0, name)
        return device.launcher(device.load(source), kernel)

    def _allocator(self, width: int, dtype: DType) -> Callable[[], Any]:
        return self._device.allocator(array_type((self._rows, width), dtype))

    def _results(self, width: int, moves: Moves) -> Callable[[], tuple[Any, Any]]:
        """Return what allocates values and positions. One stands in for the other if not stored."""
        dtypes = {Moves.VALUES: self._bits, Moves.POSITIONS: self._position}
        dtypes[Moves.FINAL_POSITIONS] = INT64
        allocators = [self._allocator(width, dtypes[x]) for x in dtypes if x in moves]
        return lambda: ((made := [allocate() for allocate in allocators])[0], made[-1])

    def merge_sort(self, length: int, kept: int, moves: Moves) -> tuple[Callable[..., Any], int]:
        """Return the step that keeps some of each piece of a row, and the length that is left."""
        threads = self._device.target.group_size
        piece, pieces = min(length, self.tile), -(-length // self.tile)
        each = min(_SHORT_RUN, self._merged) if piece <= _SHORT_RUN * threads else self._merged
        width = kept if pieces == 1 else length // piece * kept + min(length % piece, kept)
        groups = -(-self._rows * pieces // (threads // -(-piece // each)))
        sizes = *map(np.int64, (self._rows, length, width, pieces)), piece, kept
        launch = self._starter("sort", groups, each, *sizes, moves, *self._order, self._flip)
        allocate = self._results(width, moves)

        def step(values: Any, positions_or_ranks: Any) -> tuple[Any, Any]:
            launch(values, positions_or_ranks, *(results := allocate()), positions_or_ranks)
            return results

        return step, width

    def _runs(self, length: int, jobs: int) -> tuple[np.int64, int]:
        """Cut a row into just enough runs of whole tiles. Return their length and number."""
        target = self._device.target
        tile = self._ranked * target.group_size
        wanted = -(-target.units * _GROUPS_PER_UNIT // (self._rows * jobs))
        run = min(-(-length // (wanted * tile)), 2**31 // tile) * tile
        return np.int64(run), -(-length // int(run))

    def _counter(self, length: int, jobs: int, shift: int, moves: Moves) -> Callable[..., Any]:
        """Return the function that counts digits, and gives where each run's are to start."""
        (run, runs), groups = self._runs(length, jobs), self._rows * jobs
        above = -1 << (shift + self._digit_bits) if Moves.RANKS in moves else 0
        known = self._bits.type(above & int(self._all))
        sizes = np.int64(length), run, runs, jobs, shift, known
        count = self._starter("count_digits", groups * runs, 1, *sizes, *self._order, self._flip)
        add = self._starter("add_digits", groups, 1, runs, shift, moves, known, *self._order)
        allocate = self._allocator(jobs * (runs + 1) * self._digits, self._position)

        def find(values: Any, ranks: Any, next_ranks: Any, prefixes: Any) -> Any:
            counts, starts = allocate(), allocate()
            count(values, prefixes, counts)
            add(counts, starts, ranks, next_ranks, prefixes)
            return starts

        return find

    def radix_pass(self, length: int, width: int, shift: int, moves: Moves) -> Callable[..., Any]:
        (run, runs), find = self._runs(length, 1), self._counter(length, 1, shift, moves)
        values = np.int64(length), np.int64(width), run, runs, shift, moves, *self._order
        launch = self._starter("move_digits", self._rows * runs, self._ranked, *values, self._flip)
        allocate = self._results(width, moves)

        def step(values: Any, positions: Any) -> tuple[Any, Any]:
            starts = find(values, values, values, values)
            launch(values, positions, *(results := allocate()), starts)
            return results

        return step

    def radix_select(self, length: int, width: int) -> Executable:
        passes = [self._counter(length, width, shift, Moves.RANKS) for shift in self.shifts[::-1]]
        new_ranks, new_values = self._allocator(width, INT64), self._allocator(width, self._bits)

        def run(values: Any, ranks: Any) -> list[Any]:
            left, prefixes = new_ranks(), new_values()
            for find in passes:
                find(values, ranks, left, prefixes)
                ranks = left
            return [prefixes]

        return run


def _odd(room: int) -> int:
    """Return the elements of a thread, given for how many it has room."""
    return max(min(room, _LONG_RUN) - 1, 0) | 1


@functools.lru_cache(maxsize=64)
def _source(dialect: Any, name: str, dtype: DType, *settings: tuple[str, int]) -> str:
    """The helpers use the macros too, so those come before all else."""
    helpers = Helpers(dialect)
    helpers.function("sorted_store", dtype)  # whose section has what all the kernels share
    macros = "".join(f"#define {macro} {value}\n" for macro, value in settings)
    return macros + helpers.program(name, dtype, {})
