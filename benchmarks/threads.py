"""Small requests from threads, alone and beside a busy one, and large copies.

A request uploads a 256 x 256 array, sums its `tanh` by columns, and downloads the result. The busy
thread queues ten 4096 x 4096 products at a time. Each of CuPy's threads has a stream of its own.
"""

from __future__ import annotations

import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from benchmarks.runners import Runner
from benchmarks.tables import header, number, row
from benchmarks.timing import clear
from benchmarks.workloads import uniform

SECONDS, ROUNDS, THREADS, COPIED = 0.5, 6, 8, 2**29


def _own_thread(runner: Runner) -> AbstractContextManager[Any]:
    is_cupy = runner.name == "CuPy"
    return runner.library.numpy.cuda.Stream(non_blocking=True) if is_cupy else runner.active()


def _times(runner: Runner, request: Callable[[], Any]) -> list[float]:
    with _own_thread(runner):
        marks = [time.perf_counter()]
        while marks[-1] - marks[0] < SECONDS:
            request()
            marks.append(time.perf_counter())
    return list(np.diff(marks))


def _requests(runner: Runner) -> list[float]:
    """Return the milliseconds alone and beside a busy thread, and requests a second."""
    xp, host = runner.library.numpy, uniform(0, -1, 1, 256, 256)
    function, stop = runner.compile(lambda x: xp.tanh(x).sum(0)), threading.Event()
    product, side = runner.compile(lambda x: x @ x), 4096 if runner.kind == "gpu" else 1024

    def request() -> np.ndarray:
        return runner.get(function(runner.put(host)))

    def busy(started: threading.Event) -> None:
        with _own_thread(runner):
            x = runner.put(np.ones((side, side), np.float32))
            while not stop.is_set():
                runner.wait([product(x) for _ in range(10)])
                started.set()

    def rate(threads: int) -> float:
        started = time.perf_counter()
        count = sum(map(len, pool.map(_times, [runner] * threads, [request] * threads)))
        return count / (time.perf_counter() - started)

    with _own_thread(runner):
        np.testing.assert_allclose(request(), np.tanh(host).sum(0), atol=1e-3)
    with ThreadPoolExecutor(THREADS) as pool:
        rate(THREADS)  # which starts them
        rates = np.mean([[rate(1), rate(THREADS)] for _ in range(ROUNDS)], 0)
        alone, neighbour = _times(runner, request), pool.submit(busy, started := threading.Event())
        neighbour.add_done_callback(lambda _: started.set())
        started.wait()
        beside = _times(runner, request)
        stop.set()
        neighbour.result()
    return [statistics.median(alone) * 1e3, statistics.median(beside) * 1e3, *rates]


def _copies(runner: Runner) -> list[float]:
    """Return the GB/s up from an ordinary array, and down into a new one."""
    host, rounds = np.arange(COPIED // 4, dtype=np.int32), []
    with runner.active():
        for _ in range(4):
            marks = [time.perf_counter()]
            runner.wait(x := runner.put(host))
            marks.append(time.perf_counter())
            back = runner.get(x)
            rounds.append(np.diff([*marks, time.perf_counter()]))
            assert np.array_equal(back[::1021], host[::1021])
            del x, back
    return list(COPIED / 1e9 / np.median(rounds[1:], 0))


def report(everyone: list[Runner]) -> Iterator[str]:
    labels = ["a request alone, ms", "beside a busy thread, ms", "requests a second, 1 thread"]
    labels += [f"requests a second, {THREADS} threads", "512 MB up, GB/s", "512 MB down, GB/s"]
    columns = []
    for runner in everyone:
        columns.append([*_requests(runner), *_copies(runner)])
        clear(runner)
    yield header("Threads and copies", "", *(x.name for x in everyone))
    for label, *figures in zip(labels, *columns, strict=True):
        yield row(label, *map(number, figures))
