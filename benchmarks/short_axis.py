"""Looks for cliffs: the time per element of three programs as their last axis grows by one.

The count of elements stays the same, so a change of time is a change of schedule.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import afarray as af
from benchmarks import wide_workloads
from benchmarks.runners import Runner, unchanged
from benchmarks.tables import header, number, row
from benchmarks.timing import Call, clear

PROGRAMS = ("nearest", "forces", "softmax")
_VALUES = {"cpu": 2**22, "gpu": 2**26}  # as in the wide set
_BUDGET_SECONDS = {"cpu": 0.01, "gpu": 0.001}
_BATCH = 16  # lengths that are compiled together and take turns
_ROUNDS, _CONFIRMING_ROUNDS = 3, 10
_SUSPECTS = 3  # pairs that are timed again, in each direction

Timer = Callable[[Sequence[int], int], list[float]]


def thinned(low: int, high: int, every: int) -> list[int]:
    """Keep all of the shortest lengths, of which one more is a large share."""
    return [n for n in range(low, high + 1) if n <= 2 * every or n % every == 0 or n in (low, high)]


def _shapes(program: str, length: int, values: int) -> tuple[list[tuple[int, int]], int]:
    """Return the shapes of the inputs, and the elements of the largest array of the formula."""
    if program == "nearest":
        points = values // 32 // length
        return [(points, length), (50, length)], points * 50 * length
    if program == "forces":
        bodies = math.isqrt(4 * values // length)
        return [(bodies, length)], bodies**2 * length
    return [(values // length, length)], values // length * length


def _timer(runner: Runner, program: str) -> Timer:
    """Return a function that gives each length's least time per element, over rounds of turns."""
    function = functools.partial(getattr(wide_workloads, program), af)
    with runner.active():
        values = runner.put(wide_workloads.unit(_VALUES[runner.kind]))

    @functools.lru_cache(_BATCH)
    def prepare(length: int) -> tuple[Call, int]:
        shapes, elements = _shapes(program, length, values.size)
        with runner.active():  # cutting the inputs on the device spares an upload for each length
            inputs = [values[: math.prod(shape)].reshape(shape) for shape in shapes]
        return Call(runner._replace(put=unchanged), function, inputs), elements

    def timer(lengths: Sequence[int], rounds: int) -> list[float]:
        with ThreadPoolExecutor() as compilers:
            calls = list(compilers.map(prepare, lengths))
        budget = _BUDGET_SECONDS[runner.kind]
        times = [[call.steady(budget) / count for call, count in calls] for _ in range(rounds)]
        clear(runner)
        return [min(column) for column in zip(*times, strict=True)]

    return timer


def _confirmed(timer: Timer, low: int, high: int, sign: int) -> tuple[float, int]:
    """Halve a gap down to the neighbours with its steepest step, and time those back to back."""
    while high - low > 1:
        middle = (low + high) // 2
        a, b, c = timer((low, middle, high), _ROUNDS)
        low, high = (low, middle) if (b / a) ** sign > (c / b) ** sign else (middle, high)
    before, after = timer((low, high), _CONFIRMING_ROUNDS)
    return (after / before) ** sign, low


def report(runner: Runner, programs: Sequence[str], lengths: Sequence[int]) -> Iterator[str]:
    summary = []
    yield header(f"Short axis on {runner.name}, in picoseconds per element", "", "lengths", "times")
    for program in programs:
        timer, steps = _timer(runner, program), {}
        for start in range(0, len(lengths) - 1, _BATCH - 1):  # each pair falls within one batch
            batch = lengths[start : start + _BATCH]
            times = timer(batch, _ROUNDS)
            ratios = [after / before for before, after in itertools.pairwise(times)]
            steps.update(zip(itertools.pairwise(batch), ratios, strict=True))
            yield row(program, " ".join(map(str, batch)), " ".join(number(x * 1e12) for x in times))
        cells = []
        for sign in (1, -1):
            suspects = sorted(steps, key=steps.__getitem__, reverse=sign > 0)[:_SUSPECTS]
            found = sorted((_confirmed(timer, *pair, sign) for pair in suspects), reverse=True)
            cells.append("; ".join(f"{ratio:.2f}x, {low} to {low + 1}" for ratio, low in found))
        summary.append(row(program, *cells))
    yield header(f"Largest steps between neighbours on {runner.name}", "", "rising", "falling")
    yield from summary
