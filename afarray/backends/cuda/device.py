"""One NVIDIA GPU as a device. All its work runs on CUDA's legacy default stream."""

from __future__ import annotations

import atexit
import gc
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime

from afarray.backend_api import (
    AfError,
    ArrayType,
    Block,
    BoundedCache,
    Executable,
    LibraryCall,
    Program,
    QueueDevice,
    Rendered,
    RenderedKernel,
    array_type,
    never_free,
)

from . import nvrtc
from .blas import Blas
from .replay import replaying
from .sharing import Export, Loans

_NEARLY_FULL = 2**30  # cuSOLVER has failed to start with a quarter of this
_FFT_PLANS = 8
_RECORDABLE = {"matmul", "fft", "rfft", "irfft"}  # the other libraries wait for the device
_FEWEST_REPLAYED = 3  # launches
_FIRST_PROCESS = os.getpid()
_OUT_OF_MEMORY = re.compile("MemoryAllocation|OUT_OF_MEMORY|ALLOC_FAILED")
# A library that finds no room to start in may say only that it did not start.
_PERHAPS_OUT_OF_MEMORY = re.compile("NOT_INITIALIZED|INTERNAL_ERROR|_FAILED")
_DLPACK_CUDA, _DLPACK_MANAGED = 2, 13


class _LegacyStream:
    """CuPy may be set to read stream 0 as one for each thread, and those are not ordered."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, runtime.streamLegacy


_STREAM = cupy.cuda.Stream.from_external(_LegacyStream())


class _NotRecordable(Exception):
    """Work that is being recorded needs new memory, or has to wait."""


@atexit.register
def _leave_cupy_loaded() -> None:
    """A forked child cannot unload CuPy's own kernels, and CuPy prints an error for each."""
    if os.getpid() != _FIRST_PROCESS:
        kinds = cupy.cuda.Module, cupy.cuda.device.Handle
        never_free([item for item in gc.get_objects() if type(item) in kinds])


class CudaDevice(QueueDevice):
    """Library calls are built on the device's memory, so `plan_call` is given from above."""

    driver_errors = (runtime.CUDARuntimeError, driver.CUDADriverError)

    def __init__(
        self, number: int, plan_call: Callable[[CudaDevice, LibraryCall], Executable]
    ) -> None:
        facts = runtime.getDeviceProperties(number)
        target = replace(
            nvrtc.TARGET,
            units=facts["multiProcessorCount"],
            cache_bytes=facts["l2CacheSize"],
            cooperative=bool(facts["cooperativeLaunch"]),
        )
        super().__init__(facts["name"].decode(), target, nvrtc.DIALECT, facts["totalGlobalMem"])
        self.number = number
        self.stream = _STREAM  # or, under `lock`, one that records
        self._plan_call = plan_call
        self._architecture = facts["major"] * 10 + facts["minor"]
        self.blas = Blas(self)
        self.loans = Loans(number)
        # CuPy's own are for each thread, and would share a work area with the program's streams.
        self.fft_plans: BoundedCache[Any] = BoundedCache(_FFT_PLANS)
        major, minor = divmod(runtime.driverGetVersion() // 10, 100)
        self.versions = {
            "CuPy": cupy.__version__,
            "CUDA driver": f"{major}.{minor}",
            "NVRTC": nvrtc.version(),
            "compute capability": f"{facts['major']}.{facts['minor']}",
        }

    @contextmanager
    def driver(self) -> Iterator[None]:
        """Also make this GPU and our stream CuPy's current ones, whatever the program chose."""
        with super().driver(), cupy.cuda.Device(self.number), self.stream:
            yield

    def obtain(self, size: int) -> Any:
        if self.stream is not _STREAM:
            raise _NotRecordable
        self.loans.settle()
        return cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)

    def lacks_memory(self, error: Exception) -> bool:
        if _PERHAPS_OUT_OF_MEMORY.search(str(error)):
            with suppress(*self.driver_errors), cupy.cuda.Device(self.number):
                if runtime.memGetInfo()[0] < _NEARLY_FULL:
                    return True
        return bool(_OUT_OF_MEMORY.search(str(error)))

    def with_retry(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Also outlast a full or read-only disk, on which CuPy fails to store its own kernels."""
        try:
            return super().with_retry(function, *arguments)
        except OSError:
            os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        return super().with_retry(function, *arguments)

    def write(self, memory: Any, host: np.ndarray) -> None:
        memory.copy_from_host(host.ctypes.data, host.nbytes)

    def read(self, memory: Any, host: np.ndarray) -> None:
        memory.copy_to_host(host.ctypes.data, host.nbytes)
        self.loans.settle()

    def wait(self) -> None:
        if self.stream is not _STREAM:
            raise _NotRecordable
        _STREAM.synchronize()
        self.loans.settle()

    def can_overwrite(self, buffer: Block) -> bool:
        return not self.loans.is_loan(buffer)

    def memory_usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        with self.lock, self.driver():
            self.loans.settle()
        return super().memory_usage(buffers)

    def build(self, source: str) -> Any:
        def load(binary: bytes) -> Any:
            module = cupy.cuda.Module()
            module.load(binary)
            return module.get_function("af_kernel")

        return nvrtc.compile_source(source, self._architecture, partial(self.with_retry, load))

    def launcher(self, function: Block, kernel: RenderedKernel) -> Callable[..., None]:
        grid, block, values, lock = (kernel.groups,), (kernel.group_size,), kernel.values, self.lock
        together = kernel.cooperative

        def launch(*buffers: Any) -> None:
            arguments = (*[x.memory if type(x) is Block else x for x in buffers], *values)
            with lock:
                try:
                    if not self.closed and runtime.getDevice() == self.number:
                        return function.memory(grid, block, arguments, 0, self.stream, together)
                except self.driver_errors:  # nothing was queued
                    pass
                start = function.memory, grid, block, arguments, 0, self.stream, together
                return self.with_retry(*start)

        return self.oversize(kernel.groups) or launch

    def replayed(
        self, function: Executable, program: Program, kernels: Rendered, runs: int = 1
    ) -> Executable:
        def is_recordable(step: Any) -> bool:
            if isinstance(step, LibraryCall):
                return step.node.primitive.name in _RECORDABLE
            return step in kernels and not kernels[step].suspension

        enough = len(program.steps) * runs >= _FEWEST_REPLAYED and self.pool.idle_limit
        if enough and all(map(is_recordable, program.steps)):
            return replaying(function, self.pool, self._capture)
        return function

    def _capture(self, work: Callable[[], None]) -> Callable[[], None] | None:
        """Whatever goes wrong, nothing has run, and the caller can do the work plainly."""
        with self.lock, suppress(_NotRecordable, AfError), self.driver():
            recorder = cupy.cuda.Stream(non_blocking=True)
            try:
                self.stream = recorder
                recorder.begin_capture()
                work()
            finally:
                self.stream = _STREAM
                graph = recorder.end_capture()
            return partial(self._launch_graph, graph)
        return None

    def _launch_graph(self, graph: Any) -> None:
        with self.lock, suppress(*self.driver_errors):  # after which nothing was queued
            if not self.closed and runtime.getDevice() == self.number:
                return graph.launch(_STREAM)
        return self.with_retry(graph.launch, _STREAM)

    def library_call(self, call: LibraryCall) -> Executable:
        return self._plan_call(self, call)

    def start_section(self, name: str, dtype: np.dtype[Any], threads: int, *arguments: Any) -> None:
        """Start a kernel of `kernels.cu`. Call it within `driver()`."""
        group = self.target.group_size
        function = self.load(nvrtc.section_source(name, dtype))
        grid = (-(-threads // group),)
        function.memory(grid, (group,), (np.int64(threads), *arguments), 0, _STREAM)

    def release_idle(self) -> None:
        """Also give back the work areas of FFT plans, and what the program's CuPy has pooled."""
        if self.lock.acquire(blocking=False):
            try:
                with suppress(AfError), self.lock, self.driver():
                    self.wait()  # queued work may use a plan
                    self.pool.recordings.clear()
                    self.fft_plans.clear()
                    cupy.get_default_memory_pool().free_all_blocks()
            finally:
                self.lock.release()
        super().release_idle()

    def workspace(self, size: int) -> Any:
        """Allocate for CuPy from our pool, where the memory is counted, bounded and released."""
        block = self.pool.allocator(size)()
        memory = cupy.cuda.UnownedMemory(block.memory.ptr, size, block, self.number)
        return cupy.cuda.MemoryPointer(memory, 0)

    def as_cupy(self, buffer: Block, type: ArrayType) -> Any:
        """Return a CuPy view of a buffer, which keeps the buffer alive."""
        memory = cupy.cuda.UnownedMemory(buffer.memory.ptr, type.nbytes, buffer, self.number)
        return cupy.ndarray(type.shape, type.dtype, cupy.cuda.MemoryPointer(memory, 0))

    def from_cupy(self, array: Any) -> Block:
        """Copy a CuPy array into a new buffer. Call it within `driver()`."""
        type_ = array_type(array.shape, array.dtype)
        block = self.allocator(type_)()
        if array.data.ptr % array.itemsize:  # a kernel that reads it would end the CUDA context
            array = array[..., None].view(np.uint8)
            type_ = array_type(array.shape, array.dtype)
        cupy.copyto(self.as_cupy(block, type_), array)
        return block

    def dlpack_device(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.number

    def export_dlpack(self, buffer: Block, type: ArrayType) -> Export:
        with self.lock, self.driver():
            return self.share_dlpack(self.from_cupy(self.as_cupy(buffer, type)), type)

    def share_dlpack(self, buffer: Block, type: ArrayType) -> Export:
        with self.lock, self.driver():
            loan = self.loans.block(buffer.memory.ptr, type.nbytes, buffer)
            return Export(self, self.as_cupy(loan, type))

    def import_dlpack(self, source: Any) -> tuple[Block, ArrayType] | None:
        array = self._view_dlpack(source)
        if array is None:
            return None
        with self.lock, self.driver():
            block = self.with_retry(self.from_cupy, array)
            self.wait()  # the producer may change its array once we return
        return block, array_type(array.shape, array.dtype)

    def borrow_dlpack(self, source: Any) -> tuple[Block, ArrayType] | None:
        array = self._view_dlpack(source)
        if array is None or not array.flags.c_contiguous or array.data.ptr % array.itemsize:
            return None
        type_ = array_type(array.shape, array.dtype)
        if not array.size:  # it may have no address
            return self.allocator(type_)(), type_
        with self.lock, self.driver():
            return self.loans.block(array.data.ptr, array.nbytes, array), type_

    def view_cuda_interface(self, source: Any) -> Any:
        if source.__cuda_array_interface__.get("mask") is not None:
            raise BufferError("afarray has no masked arrays")
        with cupy.cuda.Device(self.number):
            return cupy.asarray(source)  # which waits for the stream that the interface names

    def _view_dlpack(self, source: Any) -> Any:
        """Return a CuPy view, ready on our stream, of an array that is on this GPU."""
        kind, number = source.__dlpack_device__()
        if kind not in (_DLPACK_CUDA, _DLPACK_MANAGED) or number != self.number:
            return None
        # Within `driver()`, a CuPy producer would take our stream for the one it has worked on.
        with cupy.cuda.Device(self.number):
            try:
                capsule = source.__dlpack__(stream=runtime.streamLegacy, max_version=(1, 0))
            except TypeError:  # a producer from before DLPack 1.0
                capsule = source.__dlpack__(stream=runtime.streamLegacy)
        with self.lock, self.driver():
            return cupy.from_dlpack(capsule)
