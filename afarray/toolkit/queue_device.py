"""A kernel device with memory of its own, behind a driver and a queue for each thread."""

from __future__ import annotations

import functools
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import numpy as np

from afarray.compiler.cost import BATCH
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.render.rendered import Rendered
from afarray.compiler.stages.program import Nested, Program
from afarray.compiler.target import Target
from afarray.core import out_of_memory, process
from afarray.core.contract import Executable
from afarray.core.errors import AfError, ErrorCode, OutOfMemoryError
from afarray.core.types import ArrayType
from afarray.ops import control
from afarray.runtime.control_flow import host_driver
from afarray.toolkit.kernel_device import KernelDevice
from afarray.toolkit.linker import link
from afarray.toolkit.pool import Block
from afarray.toolkit.queues import TRAY, Queue, QueuePool
from afarray.toolkit.staging import PIECE, Staging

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
        for queue in () if device.forked else device.pool.queues.copy():
            with suppress(AfError), queue.lock:
                device.call(queue.finish)


def _release_pools() -> None:
    for device in _started:
        if not device.forked:
            device.release_idle()


process.at_fork(after_in_child=_abandon_drivers)
process.at_exit.append(_finish_queued_work)
out_of_memory.releases.append(_release_pools)


class QueueDevice(KernelDevice):
    """Its buffers, and its loaded kernels, are Blocks. `driver_errors` become error 101 or 103.

    Work is queued under its queue's lock, and only after `check` if the device is `closed`.
    """

    driver_errors: tuple[type[Exception], ...] = ()
    staged_from: float = 4 * PIECE  # bytes, from which threads and pinned memory pay for a copy
    forked: bool

    def __init__(self, name: str, target: Target, dialect: Dialect, memory_size: int) -> None:
        super().__init__(target, dialect)
        self.name = name
        # Another load of the same library has the same driver under it.
        kind = type(self).__name__
        self.forked = self.closed = any(x.forked and type(x).__name__ == kind for x in _started)
        self.check()
        new_queue = functools.partial(self.call, self.new_queue)
        self.pool = QueuePool(self._obtain, memory_size // 4, name, new_queue)
        self.pool.capacity = memory_size  # beyond which some drivers page, and others crash
        self.thread = self.pool.thread
        self._allocator = functools.lru_cache(self.pool.allocator)
        self._staging = Staging(self.pin, self.call)
        self._retired: list[Any] = []  # kernels that nothing holds, which may still be queued
        _started.append(self)

    @abstractmethod
    def obtain(self, size: int) -> Any:
        """Return new device memory, or raise MemoryError."""

    @abstractmethod
    def pin(self, size: int) -> np.ndarray:
        """Return new bytes of pinned host memory."""

    @abstractmethod
    def new_queue(self) -> Queue:
        """Return a queue that no other waits for."""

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
        """Surround any use of the driver. Ctrl-C could leave a generator holding a lock."""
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

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the driver."""
        with self.driver():
            return process.uninterrupted(function, *arguments)

    def with_retry(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call the driver, and if it lacks memory, free all that can be spared and call again."""
        try:
            return self.call(function, *arguments)
        except OutOfMemoryError as error:
            if error.__cause__ is None:  # it is the pool's, which has tried that already
                raise
        out_of_memory.reclaim()
        self.synchronize()
        return self.call(function, *arguments)

    def quickly(self, queue: Queue, load: int, function: Callable[..., Any], *given: Any) -> None:
        """As `with_retry`, for a call that queues nothing if it fails. It adds `load`, if any."""
        with queue.lock:
            if self.closed:
                self.check()
            try:
                function(*given)
            except self.driver_errors:
                self.with_retry(function, *given)
            try:
                if load:
                    queue.add(load)
            except self.driver_errors as error:
                raise self.failure(error) from error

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
        if self.pool.has_released:  # memory that queued work still uses is not yet free
            self.pool.has_released = False
            self.synchronize()
        return self.call(self.obtain, size)

    def allocator(self, type: ArrayType) -> Callable[[], Block]:
        return self.pool.allocator(type.nbytes)

    def load(self, source: str) -> Block:
        if self.closed:
            self.check()
        return self._loaded.obtain(source, lambda: self.retiring(self.build(source)))

    def retiring(self, item: Any) -> Block:
        """Hold something that queued work may still need when its last holder lets go."""
        if len(self._retired) >= _RETIRED_KERNELS:
            self._unload_kernels()
        return Block(item, self._retired)

    def _unload_kernels(self) -> None:
        retired = self._retired.copy()
        self.synchronize()
        del self._retired[: len(retired)]

    def linked(self, program: Program, kernels: Rendered) -> Executable:
        run, thread = super().linked(program, kernels), self.thread
        buffers = [(n, x.donated) for n, x in enumerate(program.inputs) if not x.on_host]

        def ordered(*operands: Any) -> Sequence[Any]:
            alone = thread.queue.alone
            for number, overwrites in buffers:
                if operands[number].users is not alone:
                    self._use(operands[number], overwrites)
            return run(*operands)

        return ordered

    def _use(self, block: Block, overwrites: bool) -> None:
        queue = self.thread.queue
        if overwrites or queue not in block.users:
            self.quickly(queue, 0, self.pool.use, block, overwrites)

    def nested(self, step: Nested, kernels: Rendered) -> Executable:
        programs = [link(self, program, kernels) for program in step.programs]
        return self.driven(step, programs, kernels)

    def driven(self, step: Nested, programs: list[Executable], kernels: Rendered) -> Executable:
        """As `nested`, given a function for each of the step's programs."""
        if step.node.primitive is not control.repeat:
            return host_driver(step.node, programs, self._read_scalar)
        (body,), (program,), carries = programs, step.programs, len(step.writes)

        def several(*given: Any) -> Sequence[Any]:
            operands = list(given)
            for _ in range(BATCH):
                operands[:carries] = body(None, *operands)
            return operands[:carries]

        batch = None
        if not step.reads_counter:
            batch = self._paced(self.replayed(several, program, kernels, BATCH))
        return host_driver(step.node, [self._paced(body)], self._read_scalar, batch)

    def _paced(self, body: Executable) -> Executable:
        """Wait for the device now and then, since Ctrl-C cannot stop the work that is queued."""
        interval = left = 4

        def run(*operands: Any) -> Sequence[Any]:
            nonlocal interval, left
            if (left := left - 1) < 0:
                started = time.perf_counter()
                self.call(self.thread.queue.finish)
                is_behind = time.perf_counter() - started > _QUEUED_SECONDS
                interval = left = interval // 2 if is_behind else interval * 2 + 1
            return body(*operands)

        return run

    def _read_scalar(self, scalar: Block | np.integer[Any], type: ArrayType) -> int:
        return int(self.download(scalar, type) if isinstance(scalar, Block) else scalar)

    def upload(self, host: np.ndarray) -> Block:
        block, queue = self._allocator(size := host.nbytes)(), self.thread.queue
        if not host.flags.c_contiguous:
            host = out_of_memory.with_retry(np.ascontiguousarray, host)
        if 0 < size <= TRAY and queue.is_brief:
            self.quickly(queue, 1, queue.put, block.memory, host)
        elif size >= self.staged_from:
            self.call(queue.finish)
            self._staging.copy(queue, block.memory, host.reshape(-1).view(np.uint8), upwards=True)
        elif size:
            self.quickly(queue, 1, queue.write, block.memory, 0, host.reshape(-1))
        return block

    def download(self, buffer: Block, type: ArrayType) -> np.ndarray:
        host, queue = out_of_memory.with_retry(np.empty, type.shape, type.dtype), self.thread.queue
        small = 0 < host.nbytes <= TRAY
        # A read that waits holds up the copies of other threads in the driver.
        if not (small and queue.is_brief and buffer.users is queue.alone):
            self.wait_for([buffer])
        if small and queue.is_brief:
            self.quickly(queue, 0, queue.get, buffer.memory, host)
        elif host.nbytes >= self.staged_from:
            self._staging.copy(queue, buffer.memory, host.reshape(-1).view(np.uint8), upwards=False)
        elif host.size:
            self.quickly(queue, 0, queue.read, buffer.memory, 0, host.reshape(-1))
        return host

    def wait_for(self, buffers: Iterable[Block]) -> None:
        for writer in {x.users[0] for x in buffers if x.users}:
            self.quickly(self.thread.queue, 0, writer.finish)

    def synchronize(self) -> None:
        if self.closed:
            self.check()
        for queue in self.pool.queues.copy():
            self.quickly(self.thread.queue, 0, queue.finish)

    def can_overwrite(self, buffer: Any) -> bool:
        return True

    def memory_usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        return self.pool.usage()

    def pinned_bytes(self) -> int:
        return self._staging.nbytes + sum(len(queue.tray) for queue in self.pool.queues.copy())

    def release_idle(self) -> None:
        """Give back the memory that no array needs, without waiting for another thread."""
        self.pool.release()

    def release_memory(self) -> None:
        for queue in (x for x in self.pool.queues.copy() if x.tray):
            self.quickly(queue, 0, queue.drop_tray)
        self.call(self._staging.release)
        self.call(self.release_idle)
        self._unload_kernels()
