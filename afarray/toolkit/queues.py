"""A queue for each thread of a device, and the waits that let memory pass between queues.

A block's `users` are the queue that wrote it, and then those that have waited for that to read
it. A block with one user goes back to that queue's own free list, where it needs no wait.
"""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from afarray.compiler.render.rendered import RenderedKernel
from afarray.core.cache import lazy
from afarray.core.process import new_lock
from afarray.toolkit.pool import Block, Pool

# A queue's load is counted in cycles, roughly.
LONG = 2**16  # from which a wait is worth handing the GIL over for
_LAUNCH = 2**12
_THREADS_AT_ONCE = 2**13
_LAUNCHES_PER_MARK = 64
TRAY = 2**20  # bytes


def load_of(kernel: RenderedKernel) -> int:
    """Estimate how long a kernel takes. Only a kernel with no loop of the user's can tell."""
    if kernel.results or not kernel.work:
        return LONG
    threads = min(kernel.groups * kernel.group_size, _THREADS_AT_ONCE)
    return _LAUNCH + math.ceil(kernel.work / threads)


class Queue(ABC):
    """It runs work in order. One thread at a time adds to it, under `lock`, and any may wait.

    Handing the GIL to another thread takes longer than most calls of a driver, so a queue keeps
    the GIL through launches, and through the waits and copies that are `brief`. Such copies go
    through its `tray`, from `pin`, since a driver would stage them more slowly.
    """

    def __init__(self, pin: Callable[[int], np.ndarray]) -> None:
        self._pin, self.tray = pin, memoryview(b"")
        self._tray_address = self._filled = 0  # queued copies use the tray up to there
        self.lock = new_lock()
        self.alone = (self,)
        self.idle: dict[int, list[Any]] = defaultdict(list)  # by size
        self.taken: dict[int, tuple[Any, int]] | None = None  # noted while it is not None
        self.added = self._finished = self._launches = 0
        self._mark: Any = None

    @abstractmethod
    def mark(self) -> Any:
        """Return an event that follows all the work so far."""

    @abstractmethod
    def hold(self, event: Any) -> None:
        """Make later work wait for an event of another queue."""

    @abstractmethod
    def reach(self, event: Any) -> None:
        """Wait for an event."""

    @abstractmethod
    def drain(self, brief: bool) -> None:
        """Wait for all the work so far."""

    @abstractmethod
    def write(self, memory: Any, offset: int, host: np.ndarray) -> None:
        """Copy some dense bytes to the device. They may change once this returns."""

    @abstractmethod
    def read(self, memory: Any, offset: int, host: np.ndarray) -> None:
        """Fill some dense bytes from the device, after all the work so far."""

    @abstractmethod
    def send(self, memory: Any, address: int, pinned: memoryview) -> None:
        """Queue a copy of pinned bytes, which lie at an address, to the device."""

    @abstractmethod
    def receive(self, memory: Any, address: int, pinned: memoryview) -> None:
        """Fill pinned bytes from the device, after all the work so far, which is brief."""

    def _room(self, nbytes: int) -> tuple[int, memoryview]:
        if not self.tray:
            tray = self._pin(TRAY)
            self._tray_address, self.tray = tray.ctypes.data, tray.data
        if self._filled + nbytes > TRAY:
            self.drain(True)
            self._filled = 0
        start, self._filled = self._filled, self._filled + nbytes
        return self._tray_address + start, self.tray[start : self._filled]

    def put(self, memory: Any, host: np.ndarray) -> None:
        address, room = self._room(host.nbytes)
        room[:] = host.data.cast("B")  # NumPy would let the GIL go
        self.send(memory, address, room)

    def get(self, memory: Any, host: np.ndarray) -> None:
        address, room = self._room(host.nbytes)
        self.receive(memory, address, room)
        host.data.cast("B")[:] = room
        self._finished, self._launches, self._filled = self.added, 0, 0

    def drop_tray(self) -> None:
        self.drain(False)
        self.tray = memoryview(b"")

    @property
    def is_brief(self) -> bool:
        return self.added - self._finished < LONG

    def add(self, load: int) -> None:
        """Count a launch, and keep pace: a full queue would block with the GIL, or fill memory."""
        self.added += load
        self._launches += 1
        if not self._launches % _LAUNCHES_PER_MARK:
            previous, self._mark = self._mark, self.mark()
            if previous is not None:
                self.reach(previous)

    def follow(self, others: Iterable[Queue]) -> None:
        """Make later work wait for all that other queues have now."""
        for other in others:
            if other is not self and (load := other.added - other._finished):
                self.hold(other.mark())
                self.added += load

    def finish(self) -> None:
        """Wait for all the work so far."""
        if (added := self.added) != self._finished:
            self.drain(self.is_brief)
            self._finished = added
            if added == self.added:  # so that a caller who waits anyway keeps the GIL
                self._launches = 0


class _Thread(threading.local):
    """A thread takes a queue when it first needs one, and gives it back as it ends."""

    def __init__(self, take: Callable[[], Block]) -> None:
        self._take = take

    @lazy
    def queue(self) -> Any:
        self._lease = self._take()
        return self._lease.memory


class QueuePool(Pool):
    """A pool that gives a thread only memory that its queue can use at once."""

    def __init__(
        self, obtain: Callable[[int], Any], idle_limit: int, name: str, new: Callable[[], Queue]
    ) -> None:
        super().__init__(obtain, idle_limit, name)
        self.queues: list[Queue] = []
        self.thread = _Thread(self._lease)
        self.recordings: dict[Any, Any] = {}  # that name memory, and so end when some is released
        self._new_queue = new
        self._spare: list[Queue] = []
        self._shared: dict[int, list[Any]] = defaultdict(list)  # memory with its users, by size

    def _lease(self) -> Block:
        try:
            queue = self._spare.pop()
        except IndexError:
            self.queues.append(queue := self._new_queue())
        return Block(queue, self._spare)

    def allocator(self, nbytes: int) -> Callable[[], Block]:
        size, thread, reuses = self.rounded(nbytes), self.thread, bool(self.idle_limit)

        def allocate() -> Block:
            queue = thread.queue
            home = queue.idle[size]
            try:
                memory = home.pop() if reuses else None
            except IndexError:
                memory = self._from_others(queue, size)
            block = Block(self.grow(size) if memory is None else memory, home, size, queue.alone)
            if queue.taken is not None:
                queue.taken[id(block.memory)] = block.memory, size
            return block

        return allocate

    def _from_others(self, queue: Queue, size: int) -> Any:
        """Return idle memory that several queues used, or a queue that no thread has."""
        for other in (None, *self._spare):
            with suppress(IndexError):
                memory, users = (
                    (other.idle[size].pop(), other.alone) if other else self._shared[size].pop()
                )
                queue.follow(users)
                return memory
        return None

    def take(self, wanted: Iterable[tuple[Any, int]]) -> list[Block] | None:
        """Return blocks of some very memory, if this thread's queue has all of it idle."""
        queue, blocks = self.thread.queue, []
        for memory, size in wanted:
            try:
                (home := queue.idle[size]).remove(memory)
            except ValueError:
                return None
            blocks.append(Block(memory, home, size, queue.alone))
        return blocks

    def use(self, block: Block, overwrites: bool = False) -> None:
        """Make this thread's queue wait for what it must before it reads or writes a block."""
        queue = self.thread.queue
        if block.users and overwrites:
            queue.follow(block.users)
            block.send(queue.idle[block.size], block.memory)
            block.users = queue.alone
        elif block.users and queue not in block.users:
            queue.follow(block.users[:1])
            with self._lock:
                users = (*block.users, queue)
                block.send(self._shared[block.size], (block.memory, users))
                block.users = users

    def free_lists(self) -> Iterator[tuple[int, list[Any]]]:
        for lists in (self._shared, *(queue.idle for queue in self.queues.copy())):
            yield from lists.copy().items()

    def release(self, keep: int = 0) -> None:
        self.recordings.clear()
        super().release(keep)
