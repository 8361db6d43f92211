"""Times the NumPy scripts of `scripts/`, unchanged, each as a whole process."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.runners import Runner
from benchmarks.tables import header, mean, number, row

FOLDER = Path(__file__).parent / "scripts"
TITLES = {"large": "NumPy scripts of large arrays", "small": "NumPy scripts of small arrays"}
ROUNDS = 2  # after one that fills the kernel cache
AS_CUPY = "import sys, cupy; exec(open(sys.argv[1]).read().replace('numpy as', 'cupy as'))"
# A small process stands between, because a child's peak of memory starts at its parent's size.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:])
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of resident memory
    numbers: list[float]  # that it printed


def run(arguments: Sequence[str], **settings: str) -> Run:
    command = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | settings
    printed = subprocess.check_output(command, env=environment)
    *numbers, seconds, kilobytes = map(float, re.findall(rb"-?\d+\.?\d*(?:e[-+]?\d+)?", printed))
    return Run(seconds, kilobytes / 1e3, numbers)


def best(arguments: Sequence[str], **settings: str) -> Run:
    return min([run(arguments, **settings) for _ in range(ROUNDS + 1)][1:])


def _agrees(ours: Run, expected: Run) -> bool:
    same_count = len(ours.numbers) == len(expected.numbers)
    return same_count and np.allclose(ours.numbers, expected.numbers, rtol=1e-6)


def _cell(timed: Run, note: str = "") -> str:
    return f"{number(timed.seconds)} s{note}, {timed.megabytes:,.0f} MB" if timed.numbers else ""


def _table(kind: str, ours: list[Runner]) -> Iterator[str]:
    has_cupy = ours[0].kind == "gpu" and kind == "large" and importlib.util.find_spec("cupy")
    peers = {"NumPy": []} | ({"CuPy": ["-c", AS_CUPY]} if has_cupy else {})
    yield header(
        f"{TITLES[kind]}, with the speed against the best peer", "", *(x.name for x in ours), *peers
    )
    speeds: dict[str, list[float]] = {x.name: [] for x in ours}
    for script in sorted((FOLDER / kind).glob("*.py")):
        theirs, cells = [best([*start, str(script)]) for start in peers.values()], []
        fastest = min(x.seconds for x in theirs if x.numbers)
        for runner in ours:
            device = f"{runner.device.backend}:{runner.device.id}"
            timed = best(["-m", "afarray", "run", str(script)], AF_BACKEND=device)
            speeds[runner.name].append(speed := fastest / timed.seconds)
            cells.append(
                _cell(timed, f" ({speed:.2f}x)") if _agrees(timed, theirs[0]) else "FAILED"
            )
        yield row(script.stem, *cells, *map(_cell, theirs))
    yield row("**geometric mean**", *map(mean, speeds.values()), *[""] * len(peers))


def report(ours: list[Runner]) -> Iterator[str]:
    for kind in TITLES:
        yield from _table(kind, ours)
