"""Records a function's launches as a CUDA graph, and replays that when the function comes again.

A recording has addresses in it. It serves a call with the same operands' memory, if the pool has
free the very blocks that were used, so it holds no memory that the pool could not give back.
"""

from __future__ import annotations

import operator
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import c_void_p
from typing import Any, NamedTuple

import cupy

from afarray.backend_api import AfError, Block, Executable, QueueDevice, new_lock

from .native import cuda
from .stream import NotRecordable, Stream

_CALLS = 256
_RECORDINGS_PER_CALL = 3  # since the caller may still hold the results of the last
_FREE_RECORDINGS = 6  # after so many that are not repaid, each waits twice as long as the last
_REPLAYS_TO_REPAY, _SECONDS_TO_REPAY = 4, 1e-3
_LONGEST_SLEEP = 0.01

# CUDA refuses to wait for a whole GPU while one of its streams records.
no_recording = new_lock()


class Recording(NamedTuple):
    graph: Any
    kept: list[Any]  # what its launches need
    has_loops: bool
    load: int
    blocks: list[tuple[Any, int]]  # the memory that it takes, with the sizes
    results: list[int]  # among the operands and then the blocks


def replaying(device: QueueDevice, function: Executable) -> Executable:
    pool, misses, unpaid = device.pool, 0, 0.0

    def first_usable(recordings: Sequence[Recording]) -> tuple[Recording, list[Block]] | None:
        for recording in recordings:
            if (blocks := pool.take(recording.blocks)) is not None:
                return recording, blocks
        return None

    def run(*operands: Any) -> Sequence[Any]:
        nonlocal misses, unpaid
        stream = device.thread.queue
        if stream.kept is not None:
            return function(*operands)
        places = [x.memory.ptr if type(x) is Block else x.tobytes() for x in operands]
        known = pool.recordings.get(key := (function, stream, *places), ())
        found = first_usable(known)
        if not found and (misses := misses + 1) > 1 + 2 ** max(unpaid - _FREE_RECORDINGS, 0):
            misses, unpaid = 2, unpaid + 1
            if recording := _record(device, stream, function, operands):
                if len(pool.recordings) >= _CALLS:
                    pool.recordings.clear()
                pool.recordings[key] = [recording, *known][:_RECORDINGS_PER_CALL]
                found = first_usable([recording])
        if not found:
            return function(*operands)
        recording, blocks = found
        seconds = launch(device, stream, recording)
        unpaid = max(unpaid - 1 / _REPLAYS_TO_REPAY - seconds / _SECONDS_TO_REPAY, 0)
        held = [*operands, *blocks]
        return [held[number] for number in recording.results]

    return run


def _record(
    device: QueueDevice, stream: Stream, function: Callable[..., Any], operands: Sequence[Any]
) -> Recording | None:
    """Whatever goes wrong, nothing has run, and the caller can do the work plainly."""
    for home in list(stream.idle.values()):  # so that the same blocks are taken each time
        home.sort(key=operator.attrgetter("ptr"))  # with no Python, or another thread could get in
    kept: list[Any] = []
    taken: dict[int, tuple[Any, int]] = {}
    with no_recording, suppress(NotRecordable, AfError), device.driver():
        recorder, before = cupy.cuda.Stream(non_blocking=True), stream.added
        stream.records_loops = False
        try:
            stream.target, stream.kept, stream.taken = c_void_p(recorder.ptr), kept, taken
            recorder.begin_capture()
            made = function(*operands)
        finally:
            stream.target, stream.kept, stream.taken = stream.own, None, None
            graph = recorder.end_capture()
        places = [*(id(getattr(x, "memory", x)) for x in operands), *taken]
        results = [places.index(id(block.memory)) for block in made]
        load, blocks = stream.added - before, list(taken.values())
        return Recording(graph, kept, stream.records_loops, load, blocks, results)
    return None


def launch(device: QueueDevice, stream: Stream, recording: Recording) -> float:
    """Return the seconds waited. Loops are waited for, so that Ctrl-C can end them."""
    start = cuda.quick.cuGraphLaunch, c_void_p(recording.graph.graphExec), stream.own
    device.quickly(stream, recording.load, *start)
    if not recording.has_loops:
        return 0
    started = time.perf_counter()
    try:
        while not device.call(getattr, stream.cupy, "done"):
            time.sleep(min((time.perf_counter() - started) / 32, _LONGEST_SLEEP))
    finally:
        stream.stop[:] = 1
        device.call(stream.finish)
        stream.stop[:] = 0
    return time.perf_counter() - started
