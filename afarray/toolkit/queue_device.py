"""A kernel device with memory of its own, behind a driver and one queue that all threads share.

One in-order queue is what lets arrays, and pooled blocks, pass between threads with no events.
"""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import numpy as np

from afarray.compiler.cost import BATCH
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.render.rendered import Rendered
from afarray.compiler.stages.program import Nested
from afarray.compiler.target import Target
from afarray.core import out_of_memory, process
from afarray.core.contract import Executable
from afarray.core.errors import AfError, ErrorCode, OutOfMemoryError
from afarray.core.types import ArrayType
from afarray.ops import control
from afarray.runtime.control_flow import host_driver
from afarray.toolkit.kernel_device import KernelDevice
from afarray.toolkit.linker import link
from afarray.toolkit.pool import Block, Pool

_MAX_GROUPS = 2**31 - 1  # CUDA's limit, and so that of NVIDIA's OpenCL
_RETIRED_KERNELS = 32
_QUEUED_SECONDS = 0.1

_started: list[QueueDevice] = []


def _abandon_drivers() -> None:
    for device in _started:
        device.forked = device.closed = True
        process.never_free(device)  # freeing its memory, kernels or queue would call the driver


def _finish_queued_work() -> None:
    """A driver that is unloaded while it still works, as PoCL is, takes the process with it."""
    for device in _started:
        device.closed = True
    for device in _started:
        with suppress(AfError):
            device.synchronize()


def _release_pools() -> None:
    for device in _started:
        if not device.forked:
            device.release_idle()


process.at_fork(after_in_child=_abandon_drivers)
process.at_exit.append(_finish_queued_work)
out_of_memory.releases.append(_release_pools)


class QueueDevice(KernelDevice):
    """Its buffers, and its loaded kernels, are Blocks. `driver_errors` become error 101 or 103.

    The driver is called under `lock`, and only after `check` if the device is `closed`.
    """

    driver_errors: tuple[type[Exception], ...] = ()
    forked: bool

    def __init__(self, name: str, target: Target, dialect: Dialect, memory_size: int) -> None:
        super().__init__(target, dialect)
        self.name = name
        # Another load of the same library has the same driver under it.
        kind = type(self).__name__
        self.forked = self.closed = any(x.forked and type(x).__name__ == kind for x in _started)
        self.check()
        self.lock = process.new_lock()
        self.pool = Pool(self._obtain, memory_size // 4, name)
        self.pool.capacity = memory_size  # beyond which some drivers page, and others crash
        self._retired: list[Any] = []  # kernels that nothing holds, which may still be queued
        _started.append(self)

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

    @abstractmethod
    def lacks_memory(self, error: Exception) -> bool:
        """Tell whether one of `driver_errors` comes from a lack of memory."""

    def check(self) -> None:
        """Raise unless this thread may use the driver."""
        if self.forked:
            raise AfError(
                ErrorCode.RUNTIME,
                f"{self.name} was started before this process was forked, and its driver does not "
                "survive that. Start workers with multiprocessing.get_context('spawn'), or choose "
                "the CPU in them with af.set_default_backend('cpu')",
            )
        process.stop_if_exiting()

    @contextmanager
    def driver(self) -> Iterator[None]:
        """Surround any use of the driver, within `lock`.

        The caller takes that itself, since Ctrl-C could leave a generator holding it.
        """
        if self.closed:
            self.check()
        try:
            yield
        except self.driver_errors as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> AfError:
        """Return the error for a driver's exception."""
        if self.lacks_memory(error):
            wanted = f"the driver's own needs ({error})"
            return out_of_memory.error_101(self.name, wanted, self.pool.usage()[0])
        return AfError(ErrorCode.RUNTIME, f"{self.name} failed: {error}")

    def with_retry(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the driver, and if it lacks memory, free all that can be spared and call again."""
        try:
            with self.lock, self.driver():
                return function(*arguments)
        except OutOfMemoryError as error:
            if error.__cause__ is None:  # it is the pool's, which has tried that already
                raise
        out_of_memory.reclaim()
        with self.lock, self.driver():
            self.wait()
            return function(*arguments)

    def oversize(self, groups: int) -> Callable[..., NoReturn] | None:
        """Return a launcher that refuses, if a grid is too large. Error 101 may well come first."""

        def refuse(*buffers: Any) -> NoReturn:
            raise AfError(
                ErrorCode.NOT_SUPPORTED,
                f"a kernel needs {groups:,} work groups, and {self.name} starts at most "
                f"{_MAX_GROUPS:,}. Work on smaller pieces",
            )

        return refuse if groups > _MAX_GROUPS else None

    def _obtain(self, size: int) -> Any:
        with self.lock, self.driver():
            if self.pool.has_released:  # memory that queued work still uses is not yet free
                self.pool.has_released = False
                self.wait()
            return self.obtain(size)

    def allocator(self, type: ArrayType) -> Callable[[], Block]:
        return self.pool.allocator(type.nbytes)

    def load(self, source: str) -> Block:
        if self.closed:
            self.check()
        if len(self._retired) >= _RETIRED_KERNELS:
            self._unload_kernels()
        return self._loaded.obtain(source, lambda: Block(self.build(source), self._retired))

    def _unload_kernels(self) -> None:
        with self.lock, self.driver():
            self.wait()
            self._retired.clear()

    def nested(self, step: Nested, kernels: Rendered) -> Executable:
        programs = [link(self, program, kernels) for program in step.programs]
        if step.node.primitive is not control.repeat:
            return host_driver(step.node, programs, self._read_scalar)
        (body,), (program,), carries = programs, step.programs, len(step.writes)

        def several(*given: Any) -> Sequence[Any]:
            operands = list(given)
            for _ in range(BATCH):
                operands[:carries] = body(None, *operands)
            return operands[:carries]

        counts = any(program.inputs[0] in inner.reads for inner in program.steps)
        batch = None if counts else self._paced(self.replayed(several, program, kernels, BATCH))
        return host_driver(step.node, [self._paced(body)], self._read_scalar, batch)

    def _paced(self, body: Executable) -> Executable:
        """Wait for the device now and then, since Ctrl-C cannot stop the work that is queued."""
        interval = left = 4

        def run(*operands: Any) -> Sequence[Any]:
            nonlocal interval, left
            if (left := left - 1) < 0:
                started = time.perf_counter()
                self.synchronize()
                is_behind = time.perf_counter() - started > _QUEUED_SECONDS
                interval = left = interval // 2 if is_behind else interval * 2 + 1
            return body(*operands)

        return run

    def _read_scalar(self, scalar: Block | np.integer[Any], type: ArrayType) -> int:
        return int(self.download(scalar, type) if isinstance(scalar, Block) else scalar)

    def upload(self, host: np.ndarray) -> Block:
        block = self.pool.allocator(host.nbytes)()
        if host.size:
            self.with_retry(
                self.write, block.memory, out_of_memory.with_retry(np.ascontiguousarray, host)
            )
        return block

    def download(self, buffer: Block, type: ArrayType) -> np.ndarray:
        host = out_of_memory.with_retry(np.empty, type.shape, type.dtype)
        if host.size:
            with self.lock, self.driver():
                self.read(buffer.memory, host.reshape(-1))
        return host

    def synchronize(self) -> None:
        with self.lock, self.driver():
            self.wait()

    def can_overwrite(self, buffer: Any) -> bool:
        return True

    def memory_usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        return self.pool.usage()

    def release_idle(self) -> None:
        """Give back the memory that no array needs, without waiting for another thread."""
        self.pool.release()

    def release_memory(self) -> None:
        with self.lock, self.driver():
            self._unload_kernels()
            self.release_idle()
