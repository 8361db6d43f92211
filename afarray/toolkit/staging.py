"""Copies large arrays through pinned memory, which a device reads and writes several times faster.

Several threads each take a piece at a time, so the host's copies and page faults overlap the bus's.
"""

from __future__ import annotations

import functools
import queue
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.toolkit.cores import together, usable_cores
from afarray.toolkit.queues import Queue

PIECE, _PIECES = 2**23, 12


class Staging:
    """`pin(size)` returns pinned bytes, and `call(function, *arguments)` calls the driver."""

    def __init__(self, pin: Callable[[int], np.ndarray], call: Callable[..., Any]) -> None:
        self._pin, self._call = pin, call
        self._all: list[list[np.ndarray]] = [[] for _ in range(_PIECES)]  # each pinned on first use
        self._free: queue.SimpleQueue[list[np.ndarray]] = queue.SimpleQueue()
        for slot in self._all:
            self._free.put(slot)

    @property
    def nbytes(self) -> int:
        return PIECE * sum(map(len, self._all))

    def release(self) -> None:
        for slot in self._all:
            slot.clear()

    def copy(self, into: Queue, memory: Any, host: np.ndarray, upwards: bool) -> None:
        """Move some dense bytes to or from device memory, by way of a queue with no other work."""
        step = PIECE if len(host) >= PIECE * _PIECES else PIECE // 2  # so that more threads work

        def move(start: int) -> None:
            part, slot = host[start : start + step], self._free.get()
            try:
                slot[:] = [pinned] = slot.copy() or [self._call(self._pin, PIECE)]
                if upwards:
                    pinned[: len(part)] = part
                    self._call(into.write, memory, start, pinned[: len(part)])
                else:
                    self._call(into.read, memory, start, pinned[: len(part)])
                    part[:] = pinned[: len(part)]
            finally:
                self._free.put(slot)

        jobs = [functools.partial(move, start) for start in range(0, len(host), step)]
        together(jobs, min(usable_cores(), _PIECES))
