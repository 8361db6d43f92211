"""Reuses device memory, since asking the system for it costs more than most kernels."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from afarray.core.errors import ErrorCode, OutOfMemoryError

_SMALLEST = 512
_SIZES_PER_DOUBLING = 8


class Block:
    """A piece of pooled memory, which goes back to its own pool when the last holder lets go."""

    __slots__ = ("_home", "memory")

    def __init__(self, memory: Any, home: list[Any]) -> None:
        self.memory = memory
        self._home = home

    def __del__(self) -> None:
        # This may run in any thread at any moment, so it takes no lock and calls no driver.
        self._home.append(self.memory)


class Pool:
    """Free lists by size. All users of a block must be ordered, as on one queue.

    `obtain(size)` returns memory that frees itself when dropped, or raises MemoryError. Before
    the pool grows, it gives back all that it holds if that is more than `idle_limit` bytes.
    """

    def __init__(self, obtain: Callable[[int], Any], idle_limit: int, name: str) -> None:
        self._obtain = obtain
        self._idle_limit = idle_limit
        self._name = name
        self._free: dict[int, list[Any]] = {}
        self._total = 0
        self._lock = threading.RLock()

    def allocator(self, nbytes: int) -> Callable[[], Block]:
        """Return a function that gives a block of at least this size."""
        step = max(_SMALLEST, (1 << nbytes.bit_length()) // (2 * _SIZES_PER_DOUBLING))
        size = max(-(-nbytes // step), 1) * step
        home = self._free.setdefault(size, [])

        def allocate() -> Block:
            try:
                return Block(home.pop(), home)
            except IndexError:
                pass
            return Block(self._grow(size), home)

        return allocate

    def _grow(self, size: int) -> Any:
        with self._lock:
            if self.usage()[1] > self._idle_limit:
                self.release()
            for _ in range(2):
                try:
                    memory = self._obtain(size)
                except MemoryError:
                    self.release()
                else:
                    self._total += size
                    return memory
        raise OutOfMemoryError(
            ErrorCode.NO_MEMORY,
            f"{self._name} has no room for {size:,} more bytes beside the {self.usage()[0]:,} that "
            "afarray is using. Delete arrays, or work on smaller pieces",
        )

    def usage(self) -> tuple[int, int]:
        """Return the bytes in use and the bytes idle."""
        idle = sum(size * len(home) for size, home in list(self._free.items()))
        return self._total - idle, idle

    def release(self) -> None:
        with self._lock:
            for size, home in list(self._free.items()):
                try:
                    while True:
                        home.pop()
                        self._total -= size
                except IndexError:
                    continue
