"""Times this checkout beside another. Each is in a process of its own, and they take turns."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import afarray as af
from benchmarks import overheads, timing
from benchmarks.cases import CASES
from benchmarks.runners import Runner, backends
from benchmarks.tables import header, mean, number, row

_ROOT = Path(__file__).resolve().parent.parent
_ROUNDS = 6
_BUDGET_SECONDS = {"cpu": 0.1, "gpu": 0.01}
# With a cache in common, the second version's first call would find the kernels of the other's.
_CACHES = ("AF_CACHE_DIR", "CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME")
_START = """
import sys
sys.path.insert(0, sys.argv[1])
import afarray
del sys.path[0]
from benchmarks.versions import serve
serve(sys.argv[2])
"""


class _Worker:
    """What a version's process can be asked to do."""

    def __init__(self, kind: str) -> None:
        self._kind, self._runners = kind, {x.name: x for x in backends(kind)}

    def warm_up(self, backend: str) -> None:
        """Load the library and its compiler, which no one program should be charged with."""
        assert af.lax and af.random
        timing.Call(self._runners[backend], lambda x: x * x, [np.ones(3)])

    def build(self, name: str) -> None:
        self._program = CASES[name].build(af, self._kind)

    def first_call(self, backend: str) -> tuple[float, list[np.ndarray]]:
        self._runner = self._runners[backend]
        self._call = timing.Call(self._runner, *self._program)
        return self._call.first, self._call.results()[0]

    def steady(self) -> float:
        seconds = self._call.steady(_BUDGET_SECONDS[self._kind])
        timing.rest(self._runner)
        return seconds

    def clear(self) -> None:
        self._call = None
        timing.clear(self._runner)

    def small_calls(self, backend: str) -> dict[str, dict[str, float]]:
        return overheads.small_calls([self._runners[backend]], rounds=3)


def serve(kind: str) -> None:
    """Answer each request on standard input with the result, or with the error's text."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a driver prints gets among the replies
    worker = _Worker(kind)
    while sys.stdin.buffer.peek():
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = getattr(worker, method)(*arguments)
        except Exception as error:
            reply = RuntimeError(f"{af.__path__[0]}: {error!r:.200}")
        pickle.dump(reply, replies)
        replies.flush()


class _Pair:
    """The processes of the new and the old version."""

    def __init__(self, processes: Sequence[Any]) -> None:
        self._processes = processes

    def ask(self, method: str, *arguments: Any, iteration: int | None = None) -> list[Any]:
        """Return both replies. The two work at once, or in an order that `iteration` alternates."""
        replies = {}
        for group in [(0, 1)] if iteration is None else [(iteration % 2,), (1 - iteration % 2,)]:
            for n in group:
                pickle.dump((method, arguments), self._processes[n].stdin)
                self._processes[n].stdin.flush()
            replies |= {n: pickle.load(self._processes[n].stdout) for n in group}
        for reply in replies.values():
            if isinstance(reply, RuntimeError):
                raise reply
        return [replies[0], replies[1]]


@contextlib.contextmanager
def _started(checkout: Path, kind: str) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", _START, checkout.resolve(), kind]
        settings = {**os.environ, **dict.fromkeys(_CACHES, cache)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=_ROOT, env=settings, **pipes) as process:
            yield process


def _cell(new: float, old: float, unit: float) -> str:
    return f"{number(new / unit)} / {number(old / unit)} ({new / old:.2f}x)"


def _programs(pair: _Pair, title: str, names: Sequence[str], ours: list[str]) -> Iterator[str]:
    columns = [x for backend in ours for x in (backend, f"{backend}, cold first call")]
    ratios: dict[str, list[float]] = {column: [] for column in columns}
    notes = []
    yield header(f"{title}: new time / old time, in milliseconds", "", *columns)
    for iteration, name in enumerate(names):
        pair.ask("build", name)
        cells = {}
        for backend in ours:
            try:
                firsts, samples = zip(
                    *pair.ask("first_call", backend, iteration=iteration), strict=True
                )
                steady = np.min([pair.ask("steady", iteration=n) for n in range(_ROUNDS)], axis=0)
            except RuntimeError as error:
                verdict = "Cannot yet run" if "AttributeError" in str(error) else "FAILED"
                notes.append(f"- {verdict}: {name} on {backend}: {error}")
                continue
            finally:
                pair.ask("clear")
            if timing.differ(*samples):
                notes.append(
                    f"- FAILED: the versions give different results for {name} on {backend}"
                )
            for column, (new, old) in {
                backend: steady,
                f"{backend}, cold first call": firsts,
            }.items():
                cells[column] = _cell(new, old, 1e-3)
                ratios[column].append(new / old)
        yield row(name, *(cells.get(column, "") for column in columns))
    yield row("**geometric mean**", *map(mean, ratios.values()))
    yield row("worst", *(f"{max(x):.2f}x" if x else "" for x in ratios.values()))
    yield from ["", *notes] if notes else []


def _small_calls(pair: _Pair, ours: list[str]) -> Iterator[str]:
    rounds = {x: [pair.ask("small_calls", x, iteration=n) for n in range(_ROUNDS)] for x in ours}
    yield header("Small float32 calls: new time / old time, in microseconds", "", *ours)
    for call in rounds[ours[0]][0][0]:
        least = [np.min([[v[call][x] for v in both] for both in rounds[x]], axis=0) for x in ours]
        yield row(call, *(_cell(new, old, 1e-6) for new, old in least))


def report(
    old: Path, sets: dict[str, Sequence[str]], small: bool, runners: list[Runner]
) -> Iterator[str]:
    """Yield a table for each set of cases, by its title, and one of small calls if asked."""
    kind, ours = runners[0].kind, [x.name for x in runners]
    with _started(_ROOT, kind) as new_process, _started(old, kind) as old_process:
        pair = _Pair([new_process, old_process])
        for backend in ours:
            pair.ask("warm_up", backend)
        for title, names in sets.items():
            yield from _programs(pair, title, names, ours)
        if small:
            yield from _small_calls(pair, ours)
