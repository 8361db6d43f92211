"""Times one program in one library, and keeps enough of its results to check them."""

from __future__ import annotations

import gc
import statistics
import time
from typing import Any, NamedTuple

import numpy as np

import afarray as af
from benchmarks.runners import Runner

_BUDGET_SECONDS = {"cpu": 0.4, "gpu": 0.05}
_PATIENCE_SECONDS = 1  # after which a slow call is not repeated
_SAMPLES = 4099  # of each result


class Call:
    """A compiled function with its inputs on the device. Making one makes the first call."""

    def __init__(self, runner: Runner, function: Any, inputs: Any) -> None:
        self._runner = runner
        with runner.active():
            self._function, self._inputs = runner.compile(function), af.tree.map(runner.put, inputs)
            runner.wait(self._inputs)
            self.first = self._seconds()

    def _seconds(self) -> float:
        started = time.perf_counter()
        self._runner.wait(self._function(*self._inputs))
        return time.perf_counter() - started

    def steady(self, budget: float) -> float:
        """Return the median time of the calls that fit in `budget` seconds, or of three."""
        with self._runner.active():
            times = [self._seconds()]
            while len(times) < 200 and sum(times) < (budget if times[2:] else _PATIENCE_SECONDS):
                times.append(self._seconds())
        return statistics.median(times)

    def results(self) -> tuple[list[np.ndarray], int]:
        """Return a sample of each result, and the bytes of all the inputs and results."""
        with self._runner.active():
            for _ in range(self._runner.warm_up):
                self._seconds()
            results = [x.reshape(-1) for x in af.tree.leaves(self._function(*self._inputs))]
            samples = [
                self._runner.get(x[:: len(x) // _SAMPLES + 1]).astype(float) for x in results
            ]
        return samples, sum(x.nbytes for x in (*af.tree.leaves(self._inputs), *results))


class Timing(NamedTuple):
    first: float
    steady: float
    samples: list[np.ndarray]
    moved: int


def measure(runner: Runner, function: Any, inputs: Any) -> Timing:
    call = Call(runner, function, inputs)
    samples, moved = call.results()
    return Timing(call.first, call.steady(_BUDGET_SECONDS[runner.kind]), samples, moved)


def clear(runner: Runner) -> None:
    """Leave the device's memory and cores to the next library."""
    gc.collect(0)
    with runner.active():
        runner.release()
    rest(runner)


def rest(runner: Runner) -> None:
    if runner.kind == "cpu":
        time.sleep(0.15)  # for the idle threads of this library to stop spinning


def differ(ours: list[np.ndarray], theirs: list[np.ndarray], in_bfloat16: bool = False) -> bool:
    """Compare in norm, which allows for the few elements that rounding sends another way."""
    limit = 2 * 2**-7 if in_bfloat16 else 5e-3  # each side may be off by bfloat16's epsilon
    return [x.shape for x in ours] != [x.shape for x in theirs] or not all(
        np.linalg.norm(a - b) <= limit * np.linalg.norm(b)
        for a, b in zip(ours, theirs, strict=True)
    )
