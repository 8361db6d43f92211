"""A kernel device with memory of its own, behind a driver and one queue that all threads share.

One in-order queue is what lets arrays, and pooled blocks, pass between threads with no events.
"""

from __future__ import annotations

import atexit
import os
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from afarray.backends.shared.kernel_device import KernelDevice
from afarray.backends.shared.pool import Block, Pool
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.target import Target
from afarray.core.errors import AfError, ErrorCode
from afarray.core.types import ArrayType

_started: weakref.WeakSet[QueueDevice] = weakref.WeakSet()


def _mark_forked() -> None:
    for device in _started:
        device.forked = True


@atexit.register
def _finish_queued_work() -> None:
    """A driver that is unloaded while it still works, as PoCL is, takes the process with it."""
    for device in _started:
        with suppress(AfError):
            device.synchronize()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_mark_forked)


class QueueDevice(KernelDevice):
    """Its buffers are Blocks. `driver_errors` are the exceptions that become error 103."""

    driver_errors: tuple[type[Exception], ...] = ()

    def __init__(self, name: str, target: Target, dialect: Dialect, memory_size: int) -> None:
        super().__init__(target, dialect)
        self.name = name
        self.forked = False
        self.pool = Pool(self._obtain, memory_size // 4, name)
        _started.add(self)

    @abstractmethod
    def obtain(self, size: int) -> Any:
        """Return new device memory, or raise MemoryError."""

    @abstractmethod
    def write(self, memory: Any, host: np.ndarray) -> None:
        """Copy a dense, non-empty array to the device. It may change once this returns."""

    @abstractmethod
    def read(self, memory: Any, host: np.ndarray) -> None:
        """Fill a dense, non-empty array from the device, after all queued work."""

    @abstractmethod
    def wait(self) -> None:
        """Wait for all queued work."""

    @contextmanager
    def driver(self) -> Iterator[None]:
        """Surround any use of the driver."""
        if self.forked:
            raise self.failure(None)
        try:
            yield
        except self.driver_errors as error:
            raise self.failure(error) from error

    def failure(self, error: Exception | None) -> AfError:
        """Return the error for a driver's exception, or with None for use after `fork`."""
        if error is not None:
            return AfError(ErrorCode.RUNTIME, f"{self.name} failed: {error}")
        return AfError(
            ErrorCode.RUNTIME,
            f"{self.name} was started before this process was forked, and its driver does not "
            "survive that. Start workers with multiprocessing.get_context('spawn')",
        )

    def _obtain(self, size: int) -> Any:
        with self.driver():
            return self.obtain(size)

    def allocator(self, type: ArrayType) -> Callable[[], Block]:
        return self.pool.allocator(type.nbytes)

    def load(self, source: str) -> Any:
        if self.forked:
            raise self.failure(None)
        return super().load(source)

    def upload(self, host: np.ndarray) -> Block:
        block = self.pool.allocator(host.nbytes)()
        if host.size:
            with self.driver():
                self.write(block.memory, np.ascontiguousarray(host))
        return block

    def download(self, buffer: Block, type: ArrayType) -> np.ndarray:
        host = np.empty(type.shape, type.dtype)
        if host.size:
            with self.driver():
                self.read(buffer.memory, host.reshape(-1))
        return host

    def synchronize(self) -> None:
        with self.driver():
            self.wait()

    def can_overwrite(self, buffer: Any) -> bool:
        return True

    def memory_usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        return self.pool.usage()

    def release_memory(self) -> None:
        self.synchronize()
        self.pool.release()
