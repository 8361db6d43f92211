"""One OpenCL device."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from afarray.backend_api import (
    LONG,
    AfError,
    Block,
    Capabilities,
    ErrorCode,
    Executable,
    Graph,
    Helpers,
    LibraryCall,
    Node,
    QueueDevice,
    RenderedKernel,
    Target,
    build_failure,
    cached_build,
    lazy,
    load_dialect,
    load_of,
    uninterrupted,
)

from .commands import Commands

_HERE = Path(__file__).parent
_DIALECT = load_dialect(
    _HERE / "dialect.h", *sorted(_HERE.glob("*.cl")), single_math="{}", double_math="{}"
)
_GROUP_SIZE, _WARP = 256, 32
_LOCAL_BYTES = 2**16  # a processor offers more, which is only its ordinary memory
_ARGUMENT_BYTES = 16  # of the largest, a complex128
_LOCAL_BYTES_PER_THREAD = 80  # for reductions of every dtype in one kernel
_SPARE_MAPPINGS = 2000
_ALLOCATING = ("create_buffer", "clCreateBuffer", "clEnqueueMigrateMemObjects")


def _kernel_of(program: cl._Program) -> cl.Kernel:
    """PyOpenCL's C++ calls back into Python for this, and crashes if exit ends the thread there."""
    return uninterrupted(cl.Kernel, program, "af_kernel")


def _spare_mappings() -> float:
    """PoCL 3.1 maps each kernel and never unmaps it, and aborts when Linux allows no more."""
    try:
        limit = int(Path("/proc/sys/vm/max_map_count").read_text())
        return limit - Path("/proc/self/maps").read_bytes().count(b"\n")
    except OSError:
        return math.inf


class _TooWide(Exception):
    """A built kernel takes smaller work groups than its device does: at most `args[0]` threads."""


class OpenClDevice(QueueDevice):
    """Library calls are built on the device's own kernels, so `plan_call` is given from above."""

    driver_errors = (cl.Error,)
    extensions = QueueDevice.extensions | {"fft_axis"}

    def __init__(
        self, handle: cl.Device, plan_call: Callable[[OpenClDevice, LibraryCall], Executable]
    ) -> None:
        # A driver may keep a little of its local memory for itself.
        local_bytes = min(handle.local_mem_size * 47 // 48, _LOCAL_BYTES)
        largest = min(_GROUP_SIZE, handle.max_work_group_size, handle.max_work_item_sizes[0])
        largest = max(min(largest, local_bytes // _LOCAL_BYTES_PER_THREAD), 1)
        group_size = 1 << (largest.bit_length() - 1)
        target = Target(
            group_size=group_size,
            largest_group=group_size,
            lanes=min(_WARP, group_size),
            units=handle.max_compute_units,
            registers=256,
            cache_bytes=handle.global_mem_cache_size,
            max_arguments=min(handle.max_parameter_size // _ARGUMENT_BYTES, 256) - 8,
            atomics_64="cl_khr_int64_base_atomics" in handle.extensions,
            local_bytes=local_bytes,
            spectra_on_host=True,
            emulated=handle.type & (cl.device_type.CPU | cl.device_type.GPU) == cl.device_type.CPU,
        )
        super().__init__(handle.name.strip(), target, _DIALECT, handle.global_mem_size)
        self.capabilities = Capabilities(
            float64="cl_khr_fp64" in handle.extensions,
            is_cpu=bool(handle.type & cl.device_type.CPU),
        )
        self.versions = {
            "PyOpenCL": cl.VERSION_TEXT,
            "platform": " ".join(handle.platform.version.split()[:4]),
            "driver": handle.driver_version,
        }
        self._handle = handle
        self._plan_call = plan_call
        self._context = cl.Context([handle])
        self.pool.largest = handle.max_mem_alloc_size
        if self.capabilities.is_cpu:
            self.staged_from = math.inf
        self._options = ["-w"]
        if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        versions = handle.platform.version, handle.version, handle.driver_version
        # PoCL, which would also compile each kernel once more to give a binary for ours.
        self.has_own_cache = "PoCL" in handle.platform.version
        self._toolchain = repr((versions, self.name, handle.extensions, self._options))

    def obtain(self, size: int) -> cl.Buffer:
        # Drivers allocate on first use, which would be too late to free the pool and retry. On a
        # CPU the flag forestalls that, and elsewhere the migration.
        at_once = cl.mem_flags.ALLOC_HOST_PTR if self.capabilities.is_cpu else 0
        buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE | at_once, size)
        cl.enqueue_migrate_mem_objects(
            self.thread.queue.handle, [buffer], flags=cl.mem_migration_flags.CONTENT_UNDEFINED
        )
        return buffer

    def lacks_memory(self, error: Any) -> bool:
        codes = cl.status_code
        if error.code == codes.OUT_OF_RESOURCES:  # which also reports a kernel that went wrong
            return error.routine in _ALLOCATING
        return error.code in (codes.MEM_OBJECT_ALLOCATION_FAILURE, codes.OUT_OF_HOST_MEMORY)

    def new_queue(self) -> Commands:
        return Commands(self._context, self.pin)

    @lazy
    def _mapper(self) -> cl.CommandQueue:
        return cl.CommandQueue(self._context)

    def pin(self, size: int) -> np.ndarray:
        buffer = cl.Buffer(self._context, cl.mem_flags.ALLOC_HOST_PTR, size)
        both = cl.map_flags.READ | cl.map_flags.WRITE
        return cl.enqueue_map_buffer(self._mapper, buffer, both, 0, size, "u1")[0]

    def build(self, source: str) -> cl.Kernel:
        if self.capabilities.is_cpu and _spare_mappings() < _SPARE_MAPPINGS:
            raise AfError(
                ErrorCode.NOT_SUPPORTED,
                f"{self.name} has loaded as many kernels as this process has memory mappings for. "
                "Restart the process, raise vm.max_map_count, or use the cpu backend",
            )
        built: list[cl._Program] = []

        def from_source(text: str) -> cl._Program:
            program = cl._Program(self._context, text)
            try:
                return self._built(program)
            except cl.Error as error:
                if self.lacks_memory(error):
                    raise
                log = program.get_build_info(self._handle, cl.program_build_info.LOG)
                raise build_failure(self.name, f"{error}\n{log}", text) from None

        def compile_source(text: str) -> bytes:
            built.append(from_source(text))
            return bytes(built[0].get_info(cl.program_info.BINARIES)[0])

        def load(binary: bytes) -> cl.Kernel:
            if built:
                return _kernel_of(built.pop())
            program = cl._Program(self._context, [self._handle], [binary])
            return _kernel_of(self._built(program))

        try:
            if self.has_own_cache:
                return _kernel_of(uninterrupted(from_source, source))
            return cached_build(source, self._toolchain, compile_source, load)
        except cl.Error as error:
            raise self.failure(error) from error

    def _built(self, program: cl._Program) -> cl._Program:
        # The public `build` warns whenever the compiler prints anything, and NVIDIA's always does.
        program._build(options=" ".join(self._options).encode(), devices=[self._handle])
        return program

    def _executable(self, graph: Graph, target: Target) -> Executable:
        """Once a kernel needs smaller groups, as one short of registers may, all get them."""
        try:
            return super()._executable(graph, target)
        except _TooWide as error:
            size = min(1 << (error.args[0].bit_length() - 1), self.target.group_size)
        self.target = dataclasses.replace(self.target, group_size=size, largest_group=size)
        return self._executable(graph, dataclasses.replace(self.target, generic=target.generic))

    def kernel_limits(self, function: cl.Kernel) -> tuple[int, int]:
        """Return the largest group that a built kernel takes, and the local memory it needs."""
        facts = cl.kernel_work_group_info
        with self.driver():
            widest = function.get_work_group_info(facts.WORK_GROUP_SIZE, self._handle)
            return widest, function.get_work_group_info(facts.LOCAL_MEM_SIZE, self._handle)

    def launcher(self, function: Block, kernel: RenderedKernel) -> Callable[..., None]:
        shape = (kernel.groups * kernel.group_size,), (kernel.group_size,)
        return self.starter(function, *shape, kernel.values, load_of(kernel))

    def starter(
        self,
        function: Block,
        threads: Sequence[int],
        group: Sequence[int],
        values: Sequence[Any],
        load: int = LONG,
    ) -> Callable[..., None]:
        """Return a function that starts a loaded kernel on its buffers, followed by `values`."""
        widest, local_bytes = self.kernel_limits(function.memory)
        if local_bytes > self._handle.local_mem_size:
            widest = min(widest, group[0] // 2)
        if not widest:
            message = f"a kernel needs more registers or local memory than {self.name} has"
            raise AfError(ErrorCode.NOT_SUPPORTED, message)
        if group[0] > widest:
            raise _TooWide(widest)
        copies: dict[Commands, cl.Kernel] = {}  # since a kernel's arguments are its state

        def enqueue(queue: Commands, buffers: Sequence[Any]) -> None:
            if (kernel := copies.get(queue)) is None:
                kernel = _kernel_of(function.memory.get_info(cl.kernel_info.PROGRAM))
                for position, value in enumerate(values, len(buffers)):
                    kernel._set_arg_buf(position, value.tobytes())
                copies[queue] = kernel
            for position, x in enumerate(buffers):
                if type(x) is Block:
                    kernel.set_arg(position, x.memory)
                else:  # `set_arg` finds out that bytes are no buffer by failing, which is slow
                    kernel._set_arg_buf(position, x.tobytes())
            cl.enqueue_nd_range_kernel(queue.handle, kernel, threads, group)

        def launch(*buffers: Any) -> None:
            queue = self.thread.queue
            self.quickly(queue, load, enqueue, queue, buffers)

        return self.oversize(threads[0] // group[0]) or launch

    def section_starter(
        self, name: str, dtype: np.dtype[Any], threads: int, values: Sequence[Any], **macros: Any
    ) -> Callable[..., None]:
        """As `starter`, for a kernel of a .cl file whose first value is its number of threads."""
        group = self.target.group_size
        source = Helpers(self.dialect).program(name, dtype, {"THREADS": group, **macros})
        whole_groups = -(-threads // group) * group
        return self.starter(
            self.load(source), (whole_groups,), (group,), [np.int64(threads), *values]
        )

    def library_call(self, call: LibraryCall) -> Executable:
        return self._plan_call(self, call)

    def runs_on_host(self, node: Node) -> bool:
        return node.primitive.name in ("eig", "eigh", "eigvalsh", "svd", "svdvals")
