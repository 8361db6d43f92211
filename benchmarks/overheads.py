"""The costs that do not grow with the work: small calls, and importing."""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray as af
from benchmarks.runners import Runner

DISPATCH_SIZES = (500, 1000, 10_000, 100_000)
_CALLS, _ROUNDS = 100, 15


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


def small_calls(everyone: list[Runner]) -> dict[str, dict[str, float]]:
    """Return the seconds per call of each runner: the best of several rounds, taken in turns."""
    best: dict[str, dict[str, float]] = {}
    timed = [runner for runner in everyone if runner.name != "torch.compile"]
    calls = {}
    for _, runner in itertools.product(range(_ROUNDS), timed):
        with af.use_backend(runner.device or "cpu"):
            if runner.name not in calls:
                calls[runner.name] = _calls(runner)
            for name, call in calls[runner.name].items():
                runner.wait(call())
                started = time.perf_counter()
                for _ in range(_CALLS - 1):
                    call()
                runner.wait(call())
                seconds, row = (time.perf_counter() - started) / _CALLS, best.setdefault(name, {})
                row[runner.name] = min(seconds, row.get(runner.name, seconds))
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
