"""Times code that uses no `jit`: the workloads on any device, and whole scripts on the CPU."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import afarray as af
import afarray.numpy as xp
from benchmarks.runners import Runner, unchanged
from benchmarks.tables import header, row

WARM_UP_CALLS = 50  # an expression is compiled only once it has been run often enough to pay
GRIDS, STEPS = (1024, 2048, 4096), 100
HEAT_ELEMENTS = 2**28  # a small grid gets more rounds, since it takes more to pay for a compile

ONE_OFFS = """
import time, numpy as np, afarray.numpy as xp
x = xp.asarray(np.random.default_rng(0).random((1000, 2000), "f4"))
started = time.perf_counter()
for first in (xp.sin, xp.exp, xp.sqrt, xp.tanh, xp.abs):
    for second in (xp.sum, xp.max, xp.mean, xp.var):
        for axis in (0, 1, None):
            np.asarray(second(first(x * 2 + 1) / (x + 3), axis=axis))
print(time.perf_counter() - started)
"""
MILLION_STEPS = """
import os, afarray.numpy as xp
x = xp.zeros(2**17, xp.float32)
for step in range(1, 10**6 + 1):
    x = x * 0.5 + 1
    if step in (10**5, 10**6):
        print(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
"""


def without_jit(runner: Runner) -> Runner:
    name = f"{runner.name}, no jit"
    return runner._replace(name=name, compile=unchanged, plain_only=True, warm_up=WARM_UP_CALLS)


def _around(u: Any) -> Any:
    return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def _step(u: Any) -> Any:
    return u.at[1:-1, 1:-1].set(_around(u))


def _heat(u: Any) -> Any:
    for _ in range(STEPS):
        u = _step(u)
    return u


def _heat_in_numpy(u: np.ndarray) -> np.ndarray:
    u = u.copy()
    for _ in range(STEPS):
        u[1:-1, 1:-1] = _around(u)
    return u


def _seconds(function: Callable[[Any], Any], u: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = af.block_until_ready(function(u))
    return time.perf_counter() - started, result


def _printed_by(script: str, fusion: str = "1") -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        settings = {**os.environ, "AF_BACKEND": "cpu", "AF_CACHE_DIR": cache, "AF_FUSION": fusion}
        return list(
            map(
                float, subprocess.check_output([sys.executable, "-c", script], env=settings).split()
            )
        )


def _heat_row(side: int) -> str:
    host = np.random.default_rng(0).random((side, side), np.float32)
    looped = af.jit(lambda u: af.lax.fori_loop(0, STEPS, lambda _, u: _step(u), u))
    with af.use_backend("cpu"):
        u, rounds = xp.asarray(host), HEAT_ELEMENTS // host.size + 5
        times = [[_seconds(form, u)[0] for form in (_heat, looped)] for _ in range(rounds)]
        (plain, jitted), result = np.min(times, axis=0), _heat(u)
    numpy, expected = _seconds(_heat_in_numpy, host)
    np.testing.assert_allclose(result, expected, rtol=1e-4)
    return row(
        f"heat equation as a Python loop, {side} x {side}, {STEPS} steps",
        f"{plain * 1e3:.0f} ms: {plain / jitted:.2f} times its jitted form's time, and "
        f"{numpy / plain:.1f} times NumPy's speed",
    )


def report() -> Iterator[str]:
    yield header("Scripts with no decorator", "Script on the CPU", "Result")
    yield from map(_heat_row, GRIDS)
    on, off = (min(_printed_by(ONE_OFFS, fusion)[0] for _ in range(3)) for fusion in "10")
    yield row(
        "60 one-off expressions, empty cache", f"{on / off:.2f} times the time with `AF_FUSION=0`"
    )
    early, late = _printed_by(MILLION_STEPS)
    yield row(
        "a million steps of `x = x * 0.5 + 1`",
        f"{early:.0f} MB resident after 100,000 steps, and {late:.0f} MB at the end",
    )
