"""Reuses device memory, since asking the system for it costs more than most kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

from afarray.core import out_of_memory
from afarray.core.log import byte_setting
from afarray.core.process import new_lock

_SMALLEST_STEP, _LARGEST_STEP = 512, 2**26
_SIZES_PER_DOUBLING = 8


class Block:
    """A piece of pooled memory, which goes back to its own pool when the last holder lets go."""

    __slots__ = ("__del__", "memory", "size", "users")

    def __init__(
        self, memory: Any, home: list[Any], size: int = 0, users: tuple[Any, ...] = ()
    ) -> None:
        self.memory, self.size, self.users = memory, size, users
        # This may run in any thread at any moment, so it takes no lock and calls no driver. It is
        # no Python function, in which Ctrl-C would be raised and then ignored.
        self.__del__ = functools.partial(home.append, memory)

    def send(self, home: list[Any], entry: Any) -> None:
        """Have its end add something else to another list."""
        self.__del__ = functools.partial(home.append, entry)


class Pool:
    """Free lists by size.

    `obtain(size)` returns memory that frees itself when dropped, or raises MemoryError. Before
    the pool grows, it gives back all that it holds if that is more than `idle_limit` bytes. With
    a limit of 0 it reuses nothing and rounds no size up, as memory checkers need.
    """

    largest: float = math.inf  # the size of one block
    capacity: float = math.inf  # that of all together

    def __init__(self, obtain: Callable[[int], Any], idle_limit: int, name: str) -> None:
        self.idle_limit = byte_setting("AF_POOL_BYTES", idle_limit)
        self.has_released = False  # until the owner resets it
        self._obtain = obtain
        self._name = name
        self._free: dict[int, list[Any]] = {}
        self._total = 0
        self._lock = new_lock()  # under which no driver is ever called

    def rounded(self, nbytes: int) -> int:
        """Return the size of the blocks that serve so many bytes."""
        step = (1 << nbytes.bit_length()) // (2 * _SIZES_PER_DOUBLING)
        step = min(max(step, _SMALLEST_STEP), _LARGEST_STEP) if self.idle_limit else 1
        return int(min(max(-(-nbytes // step), 1) * step, max(nbytes, self.largest)))

    def allocator(self, nbytes: int) -> Callable[[], Block]:
        """Return a function that gives a block of at least this size."""
        size = self.rounded(nbytes)
        home = self._free.setdefault(size, [])

        def allocate() -> Block:
            try:
                memory = home.pop() if self.idle_limit else None
            except IndexError:
                memory = None
            return Block(self.grow(size) if memory is None else memory, home)

        return allocate

    def free_lists(self) -> Iterable[tuple[int, list[Any]]]:
        return self._free.copy().items()

    def grow(self, size: int) -> Any:
        """Return new memory, or raise error 101."""
        wanted = f"{size:,} more bytes"
        if size > self.largest:
            wanted += f" in one buffer, which holds at most {self.largest:,},"
        else:
            if self.usage()[1] > self.idle_limit:
                self.release()
            for reclaim in (None, self.release, out_of_memory.reclaim):
                if reclaim:
                    reclaim()
                if (memory := self._attempt(size)) is not None:
                    return memory
        in_use = out_of_memory.host_bytes() if self._name == out_of_memory.HOST else self.usage()[0]
        raise out_of_memory.error_101(self._name, wanted, in_use)

    def _attempt(self, size: int) -> Any:
        if self._total + size > min(self.capacity, 2**62):
            return None
        try:
            memory = self._obtain(size)
        except MemoryError:
            return None
        with self._lock:
            self._total += size
        return memory

    def usage(self) -> tuple[int, int]:
        """Return the bytes in use and the bytes idle."""
        idle = sum(size * len(home) for size, home in self.free_lists())
        return self._total - idle, idle

    def is_large(self) -> bool:
        """Tell whether it would hold more than its limit if every block were idle."""
        return self._total > self.idle_limit

    def release(self, keep: int = 0) -> None:
        """Give idle blocks back to the system, the largest first, until `keep` bytes are left."""
        excess = self.usage()[1] - keep
        for size, home in sorted(self.free_lists(), key=lambda x: -x[0]):
            while excess > 0:
                try:
                    home.pop()
                except IndexError:
                    break
                excess -= size
                self.has_released = True
                with self._lock:
                    self._total -= size
