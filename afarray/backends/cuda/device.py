"""One NVIDIA GPU as a device."""

from __future__ import annotations

import atexit
import gc
import os
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import c_void_p
from dataclasses import replace
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, runtime

from afarray.backend_api import (
    LONG,
    RECORDED_CALLS,
    AfError,
    ArrayType,
    Block,
    BoundedCache,
    Executable,
    LibraryCall,
    Nested,
    Program,
    QueueDevice,
    Rendered,
    RenderedKernel,
    array_type,
    lazy,
    load_of,
    never_free,
)

from . import nvrtc
from .conditions import move_back, recorded
from .native import NativeError, cuda
from .replay import replaying
from .sharing import Export, Loans
from .stream import SLOT, Stream, pinned

_NEARLY_FULL = 2**30  # cuSOLVER has failed to start with a quarter of this
_FFT_PLANS = 32
_LONG_ROW, _LONG_ROW_OF_64_BITS = 2**21, 2**12  # beyond which CuPy sorts sooner
_FEWEST_REPLAYED = 3  # launches, of which a library call is worth two
_CONDITIONS_FROM, _HAS_WATCHDOG = 12040, 17  # a driver's version, and an attribute of a device
_FIRST_PROCESS = os.getpid()
_OUT_OF_MEMORY = re.compile("MemoryAllocation|OUT_OF_MEMORY|ALLOC_FAILED")
# A library that finds no room to start in may say only that it did not start.
_PERHAPS_OUT_OF_MEMORY = re.compile("NOT_INITIALIZED|INTERNAL_ERROR|_FAILED")
_THREE_SLOTS = struct.Struct(f"Q{SLOT - 8}x" * 3)
_DLPACK_CUDA, _DLPACK_MANAGED = 2, 13


class _LegacyStream:
    """CuPy may be set to read stream 0 as one for each thread, and those are not ordered."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, runtime.streamLegacy


_LEGACY = cupy.cuda.Stream.from_external(_LegacyStream())


@atexit.register
def _leave_cupy_loaded() -> None:
    """A forked child cannot unload CuPy's own kernels, and CuPy prints an error for each."""
    if os.getpid() != _FIRST_PROCESS:
        kinds = cupy.cuda.Module, cupy.cuda.device.Handle
        never_free([item for item in gc.get_objects() if type(item) in kinds])


def is_long_sort(call: LibraryCall) -> bool:
    """Tell a sort of one long row. CuPy does that well, but waits for it."""
    x, name = call.operands[0].type, call.node.primitive.name
    longest = _LONG_ROW if x.dtype.itemsize < 8 else _LONG_ROW_OF_64_BITS
    return name in ("sort", "argsort") and x.size == x.shape[-1] > longest


def _shape(function: Block, groups: int, threads: int) -> tuple[Any, ...]:
    return c_void_p(function.memory.ptr), groups, 1, 1, threads, 1, 1, 0


def _packed(arguments: Sequence[Any]) -> bytes:
    return b"".join(
        [
            x.memory.ptr.to_bytes(SLOT, "little") if type(x) is Block else x.tobytes().ljust(SLOT)
            for x in arguments
        ]
    )


class CudaDevice(QueueDevice):
    """Library calls are built on the device's memory, so `plan_call` is given from above."""

    driver_errors = (runtime.CUDARuntimeError, driver.CUDADriverError, NativeError)

    def __init__(
        self, number: int, plan_call: Callable[[CudaDevice, LibraryCall], Executable]
    ) -> None:
        facts = runtime.getDeviceProperties(number)
        self.architecture = facts["major"] * 10 + facts["minor"]
        target = replace(
            nvrtc.TARGET,
            units=facts["multiProcessorCount"],
            cache_bytes=facts["l2CacheSize"],
            cooperative=bool(facts["cooperativeLaunch"]),
            # A watchdog may take a whole graph for one launch.
            replays_conditions=runtime.driverGetVersion() >= _CONDITIONS_FROM
            and not runtime.deviceGetAttribute(_HAS_WATCHDOG, number),
            half_products=nvrtc.TARGET.half_products[: 1 + (self.architecture >= 80)],
        )
        super().__init__(facts["name"].decode(), target, nvrtc.DIALECT, facts["totalGlobalMem"])
        self.number = number
        self.extensions |= {"attention"} if self.architecture >= 80 else set()
        self._plan_call = plan_call
        self.loans = Loans(number)
        self.fft_plans: BoundedCache[Any] = BoundedCache(_FFT_PLANS)
        major, minor = divmod(runtime.driverGetVersion() // 10, 100)
        self.versions = {
            "CuPy": cupy.__version__,
            "CUDA driver": f"{major}.{minor}",
            "NVRTC": nvrtc.version(),
            "compute capability": f"{facts['major']}.{facts['minor']}",
        }

    @property
    def stream(self) -> Stream:
        """This thread's."""
        return self.thread.queue

    @contextmanager
    def driver(self) -> Iterator[None]:
        """Also make this GPU and the legacy stream current, whatever the program chose."""
        with super().driver(), cupy.cuda.Device(self.number), _LEGACY:
            runtime.setDevice(self.number)  # which a new thread needs for its context
            yield

    def new_queue(self) -> Stream:
        return Stream(self.number, self._copy_out)

    @lazy
    def _copier(self) -> Block:
        return self.load(nvrtc.section_source("copy", np.dtype("u1")))

    def _copy_out(self, stream: Stream, source: int, target: int, nbytes: int) -> None:
        group, arguments = self.target.group_size, _THREE_SLOTS.pack(nbytes, source, target)
        shape = _shape(self._copier, -(-nbytes // group), group)
        stream.launch(cuda.quick.cuLaunchKernel, shape, arguments)

    def pin(self, size: int) -> np.ndarray:
        return pinned(size)

    def obtain(self, size: int) -> Any:
        if self.stream.kept is None:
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

    def synchronize(self) -> None:
        super().synchronize()
        if self.loans.have_ended and self.stream.kept is None:
            self.call(self.loans.settle)

    def can_overwrite(self, buffer: Block) -> bool:
        return not self.loans.is_loan(buffer)

    def memory_usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        self.call(self.loans.settle)
        return super().memory_usage(buffers)

    def build(self, source: str) -> Any:
        def load(binary: bytes) -> Any:
            module = cupy.cuda.Module()
            module.load(binary)
            return module.get_function("af_kernel")

        return nvrtc.compile_source(source, self.architecture, partial(self.with_retry, load))

    def launcher(self, function: Block, kernel: RenderedKernel) -> Callable[..., None]:
        together, load, thread = kernel.cooperative, load_of(kernel), self.thread
        start = cuda.quick.cuLaunchCooperativeKernel if together else cuda.quick.cuLaunchKernel
        shape, values = _shape(function, kernel.groups, kernel.group_size), _packed(kernel.values)

        def launch(*buffers: Any, _loaded: Block = function) -> None:
            stream = thread.queue
            arguments = _packed(buffers) + values
            if together:
                arguments += stream.arrived.ptr.to_bytes(SLOT, "little")
            self.quickly(stream, load, stream.launch, start, shape, arguments)

        return self.oversize(kernel.groups) or launch

    def start(self, name: str, dtype: np.dtype[Any], threads: int, *arguments: Any) -> None:
        """Start a kernel of `kernels.cu`. An argument may be a CuPy array too."""
        stream, group = self.stream, min(self.target.group_size, threads)
        function = self.load(nvrtc.section_source(name, dtype))
        if stream.kept is not None:
            stream.kept.append(function)
        given = [np.uint64(x.data.ptr) if type(x) is cupy.ndarray else x for x in arguments]
        launch = _shape(function, -(-threads // group), group), _packed([np.int64(threads), *given])
        self.quickly(stream, LONG, stream.launch, cuda.quick.cuLaunchKernel, *launch)

    def _is_recordable(self, step: Any, kernels: Rendered) -> bool:
        if step in kernels:
            return not kernels[step].suspension
        if isinstance(step, LibraryCall):
            return step.node.primitive in RECORDED_CALLS and not is_long_sort(step)
        inner = [x for program in step.programs for x in program.steps]
        recordable = all(self._is_recordable(x, kernels) for x in inner)
        return recordable and self.target.replays_conditions and not step.reads_counter

    def replayed(
        self, function: Executable, program: Program, kernels: Rendered, runs: int = 1
    ) -> Executable:
        """A whole call is not recorded with its loops, which are quicker in their own ways.

        A batch of iterations ends in the memory where it began, so that one recording serves all.
        """

        def batch(*operands: Any) -> Sequence[Any]:
            made, types = function(*operands), [type_ for _, type_ in program.outputs]
            return made if self.stream.kept is None else move_back(self, types, operands, made)

        called: list[Any] = [step for step in program.steps if step not in kernels]
        loops = runs == 1 and any(x.node.primitive.name in ("repeat", "while") for x in called)
        enough = (len(program.steps) + len(called)) * runs >= _FEWEST_REPLAYED
        if enough and self.pool.idle_limit and not loops:
            if all(self._is_recordable(step, kernels) for step in program.steps):
                return replaying(self, function if runs == 1 else batch)
        return function

    def driven(self, step: Nested, programs: list[Executable], kernels: Rendered) -> Executable:
        """A `while` leaves all its remaining iterations to the device once it is recorded."""
        plain = super().driven(step, programs, kernels)
        if not (self._is_recordable(step, kernels) and self.pool.idle_limit):
            return plain

        def or_recorded(otherwise: Executable) -> Executable:
            return lambda *given: (otherwise if self.stream.kept is None else on_device)(*given)

        on_device = recorded(self, step, programs)
        if step.node.primitive.name == "while":
            onwards = replaying(self, or_recorded(programs[0]))
            plain = super().driven(step, [onwards, programs[1]], kernels)
        return or_recorded(plain)

    def library_call(self, call: LibraryCall) -> Executable:
        return self._plan_call(self, call)

    def release_idle(self) -> None:
        """Also give back FFT plans, and what the program's CuPy has pooled."""
        self.fft_plans.clear()
        with suppress(AfError), self.driver():
            cupy.get_default_memory_pool().free_all_blocks()
        super().release_idle()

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
        with self.stream.cupy:
            cupy.copyto(self.as_cupy(block, type_), array)
        self.stream.add(LONG)
        return block

    def dlpack_device(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.number

    def export_dlpack(self, buffer: Block, type: ArrayType) -> Export:
        with self.driver():
            self.pool.use(buffer)
            return self.share_dlpack(self.from_cupy(self.as_cupy(buffer, type)), type)

    def share_dlpack(self, buffer: Block, type: ArrayType) -> Export:
        with self.driver():
            loan = self.loans.block(buffer.memory.ptr, type.nbytes, buffer)
            return Export(self, self.as_cupy(loan, type))

    def import_dlpack(self, source: Any) -> tuple[Block, ArrayType] | None:
        array = self._view_dlpack(source)
        if array is None:
            return None
        block = self.with_retry(self.from_cupy, array)
        self.wait_for([block])  # the producer may change its array once we return
        return block, array_type(array.shape, array.dtype)

    def borrow_dlpack(self, source: Any) -> tuple[Block, ArrayType] | None:
        array = self._view_dlpack(source)
        if array is None or not array.flags.c_contiguous or array.data.ptr % array.itemsize:
            return None
        type_ = array_type(array.shape, array.dtype)
        if not array.size:  # it may have no address
            return self.allocator(type_)(), type_
        with self.driver():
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
        with self.driver():
            return cupy.from_dlpack(capsule)
