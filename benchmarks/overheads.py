"""The costs that do not grow with the work: small calls, and importing."""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import afarray as af
from benchmarks.runners import Runner
from benchmarks.tables import header, number, row

DISPATCH_SIZES = (500, 1000, 10_000, 100_000)
_CALLS = 100


def _dispatch_loop(runner: Runner, n: int) -> Callable[[], Any]:
    """Return `dot(randu(n), constant(1, n))` as each library spells it."""
    library, xp = runner.library, runner.library.numpy
    if runner.device:
        return lambda: af.dot(af.randu(n), af.constant(1, n))
    if runner.name == "JAX":
        key, draws = runner.put(library.random.key(0)), itertools.count()
        draw = library.random.uniform
        return lambda: xp.dot(
            draw(library.random.fold_in(key, next(draws)), (n,), "f4"), xp.ones(n, "f4")
        )
    generator = xp.random.default_rng(0)
    return lambda: xp.dot(generator.random(n, dtype=np.float32), xp.ones(n, np.float32))


def _calls(runner: Runner) -> dict[str, Callable[[], Any]]:
    x, double = runner.put(np.ones(1000, np.float32)), runner.compile(lambda x: x + x)
    calls = {"x + x": lambda: x + x, "jitted x + x": lambda: double(x)}
    return calls | {f"dispatch loop, n = {n:,}": _dispatch_loop(runner, n) for n in DISPATCH_SIZES}


def small_calls(everyone: list[Runner], rounds: int = 15) -> dict[str, dict[str, float]]:
    """Return the seconds per call of each runner: the best of several rounds, taken in turns."""
    best: dict[str, dict[str, float]] = {}
    calls = {}
    for _, runner in itertools.product(range(rounds), everyone):
        with runner.active():
            if runner.name not in calls:
                calls[runner.name] = _calls(runner)
            for name, call in calls[runner.name].items():
                runner.wait(call())
                started = time.perf_counter()
                for _ in range(_CALLS - 1):
                    call()
                runner.wait(call())
                seconds, least = (time.perf_counter() - started) / _CALLS, best.setdefault(name, {})
                least[runner.name] = min(seconds, least.get(runner.name, seconds))
    return best


def import_seconds(module: str) -> float:
    """Return the shortest of several imports in new processes, with bytecode cached."""
    script = (
        f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    )
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", script]
        return min(float(subprocess.check_output(command, env=environment)) for _ in range(7))


def report(everyone: list[Runner]) -> Iterator[str]:
    title = "Small float32 calls, in microseconds, with each time over the first column's"
    yield header(title, "", *(runner.name for runner in everyone))
    for name, seconds in small_calls(everyone).items():
        first, *others = seconds.values()
        yield row(
            name, number(first * 1e6), *(f"{number(x * 1e6)} ({x / first:.2f}x)" for x in others)
        )
    whole, numpy = map(import_seconds, ("afarray.numpy", "numpy"))
    yield f"\n`import afarray.numpy` takes {whole / numpy:.2f} times as long as `import numpy`."
