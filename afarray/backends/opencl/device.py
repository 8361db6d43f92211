"""One OpenCL device."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from afarray.backend_api import (
    FACTORISATIONS,
    Block,
    Capabilities,
    Helpers,
    LibraryCall,
    Node,
    QueueDevice,
    RenderedKernel,
    Target,
    build_failure,
    cached_build,
    load_dialect,
    missing_operation,
)

from .fft import fft
from .linalg import factorise_on_host, triangular_solve
from .matmul import matmul
from .sort import sort

_HERE = Path(__file__).parent
_DIALECT = load_dialect(
    _HERE / "dialect.h", *sorted(_HERE.glob("*.cl")), single_math="{}", double_math="{}"
)
_GROUP_SIZE = 256
_ARGUMENT_BYTES = 8
_LIBRARY_CALLS: dict[str, Callable[..., Callable[..., Sequence[Block]]]] = {
    "matmul": matmul,
    "triangular_solve": triangular_solve,
    **dict.fromkeys(("sort", "argsort"), sort),
    **dict.fromkeys(("fft", "rfft", "irfft"), fft),
    **dict.fromkeys(FACTORISATIONS, factorise_on_host),
}


class OpenClDevice(QueueDevice):
    driver_errors = (cl.Error,)

    def __init__(self, handle: cl.Device) -> None:
        largest = min(_GROUP_SIZE, handle.max_work_group_size, handle.max_work_item_sizes[0])
        target = Target(
            group_size=1 << (largest.bit_length() - 1),
            max_arguments=min(handle.max_parameter_size // _ARGUMENT_BYTES, 256) - 8,
            atomics_64="cl_khr_int64_base_atomics" in handle.extensions,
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
        self._context = cl.Context([handle])
        self.queue = cl.CommandQueue(self._context)
        # A kernel's arguments are state, and NVIDIA's driver crashes if a migration races a copy.
        self._lock = threading.RLock()
        self._options = ["-w"]
        if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self._options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        self._toolchain = repr(
            (handle.platform.version, handle.driver_version, self.name, self._options)
        )

    def obtain(self, size: int) -> cl.Buffer:
        if size > self._handle.max_mem_alloc_size:
            raise MemoryError
        try:
            buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
            # Drivers allocate on first use, which would be too late to free the pool and retry.
            with self._lock:
                cl.enqueue_migrate_mem_objects(
                    self.queue, [buffer], flags=cl.mem_migration_flags.CONTENT_UNDEFINED
                )
        except cl.Error as error:
            if isinstance(error, cl.MemoryError) or error.code == cl.status_code.OUT_OF_RESOURCES:
                raise MemoryError from None
            raise
        return buffer

    def write(self, memory: cl.Buffer, host: np.ndarray) -> None:
        with self._lock:
            cl.enqueue_copy(self.queue, memory, host, is_blocking=True)

    def read(self, memory: cl.Buffer, host: np.ndarray) -> None:
        with self._lock:
            cl.enqueue_copy(self.queue, host, memory, is_blocking=True)

    def wait(self) -> None:
        with self._lock:
            self.queue.finish()

    def compile_source(self, source: str) -> cl._Program:
        """Build a program, from the disk cache if it is there."""
        built: list[cl._Program] = []

        def build(text: str) -> bytes:
            program = cl._Program(self._context, text)
            try:
                built.append(self._built(program))
            except cl.Error as error:
                log = program.get_build_info(self._handle, cl.program_build_info.LOG)
                raise build_failure(self.name, f"{error}\n{log}", text) from None
            return bytes(program.get_info(cl.program_info.BINARIES)[0])

        binary = cached_build(source, self._toolchain, build)
        if built:
            return built[0]
        return self._built(cl._Program(self._context, [self._handle], [binary]))

    def _built(self, program: cl._Program) -> cl._Program:
        # The public `build` warns whenever the compiler prints anything, and NVIDIA's always does.
        program._build(options=" ".join(self._options).encode(), devices=[self._handle])
        return program

    def build(self, source: str) -> cl.Kernel:
        with self.driver():
            return cl.Kernel(self.compile_source(source), "af_kernel")

    def launcher(self, function: cl.Kernel, kernel: RenderedKernel) -> Callable[..., None]:
        shape = (kernel.groups * kernel.group_size,), (kernel.group_size,)
        return self.starter(function, *shape, kernel.values)

    def starter(
        self,
        function: cl.Kernel,
        threads: Sequence[int],
        group: Sequence[int],
        values: Sequence[Any],
    ) -> Callable[..., None]:
        """Return a function that starts a kernel on its buffers, followed by `values`."""
        lock, queue = self._lock, self.queue
        # `set_arg` finds out that bytes are no buffer by failing, which takes microseconds.
        set_memory, set_bytes = function.set_arg, function._set_arg_buf
        packed = [value.tobytes() for value in values]

        def launch(*buffers: Any) -> None:
            if self.forked:
                raise self.failure(None)
            arguments = [x.memory if type(x) is Block else x.tobytes() for x in buffers] + packed
            try:
                with lock:
                    for position, argument in enumerate(arguments):
                        (set_bytes if type(argument) is bytes else set_memory)(position, argument)
                    cl.enqueue_nd_range_kernel(queue, function, threads, group)
            except cl.Error as error:
                raise self.failure(error) from error

        return launch

    def section_starter(
        self, name: str, dtype: np.dtype[Any], threads: int, values: Sequence[Any], **macros: int
    ) -> Callable[..., None]:
        """As `starter`, for a kernel of a .cl file whose first value is its number of threads."""
        group = self.target.group_size
        source = Helpers(self.dialect).program(name, dtype, {"THREADS": group, **macros})
        whole_groups = -(-threads // group) * group
        return self.starter(
            self.load(source), (whole_groups,), (group,), [np.int64(threads), *values]
        )

    def library_call(self, call: LibraryCall) -> Callable[..., Sequence[Block]]:
        name = call.node.primitive.name
        if name not in _LIBRARY_CALLS:
            raise missing_operation(name)
        return _LIBRARY_CALLS[name](self, call)

    def runs_on_host(self, node: Node) -> bool:
        return node.primitive.name in FACTORISATIONS
