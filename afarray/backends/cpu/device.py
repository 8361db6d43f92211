"""The CPU as a device. A buffer is a NumPy array, possibly strided, or a NumPy scalar."""

from __future__ import annotations

import platform
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from afarray.backend_api import (
    ELEMENTWISE,
    AfError,
    ArrayType,
    BackendDevice,
    Capabilities,
    Executable,
    Explanation,
    Graph,
    Kernel,
    KernelDevice,
    LibraryCall,
    Nested,
    Rendered,
    RenderedKernel,
    Script,
    Target,
    array_type,
    link_call,
    link_nest,
    load_dialect,
    out_of_memory,
    usable_cores,
)

from .batches import batches
from .eager import numpy_executable
from .fft import plan_fft
from .library import plan_call
from .machine import Assembly
from .memory import HostMemory, without_slivers
from .runner import Launch, Runner
from .toolchain import Toolchain, cure, has_wide_vectors, processor_name

_HERE = Path(__file__).parent
_DLPACK_HOST_MEMORY = (1, 3)  # plain, and pinned by CUDA


class CpuDevice(KernelDevice):
    capabilities = Capabilities(is_cpu=True, host_memory=True)
    extensions = KernelDevice.extensions | {"partition", "argpartition", "flatnonzero", "fft_axis"}

    def __init__(self) -> None:
        dialect = load_dialect(
            *(_HERE / name for name in ("dialect.h", "polynomials.h", "vector_math.h")),
            single_math="__builtin_{}f",
            double_math="__builtin_{}",
        )
        # The functions that have a helper named `..._lanes` in vector_math.h.
        blocks = tuple(ELEMENTWISE[name] for name in ("sin", "cos", "tan"))
        # Other processors' vector registers hold a quarter of what those of AVX-512 do.
        lanes, tile_bytes = (16, 256) if has_wide_vectors() else (8, 64)
        super().__init__(
            Target(lanes=lanes, tile_bytes=tile_bytes, block_functions=blocks), dialect
        )
        self._memory = HostMemory()
        self._runners = [Runner(toolchain) for toolchain in Toolchain.candidates()]
        self._use(self._runners[0] if self._runners else None)
        self._has_warned = self._is_broken = False
        self.fuses = self._runner is not None
        self.name = f"{processor_name()}, {usable_cores()} threads"

    def _use(self, runner: Runner | None) -> None:
        self._runner, self._toolchain = runner, runner.toolchain if runner else None
        self.versions = {
            "NumPy": np.__version__,
            "Python": platform.python_version(),
            "C compiler": str(self._toolchain or "none, so jit runs on NumPy"),
        }

    def upload(self, host: np.ndarray) -> np.ndarray:
        try:
            return self._memory.copy(np.asarray(host))
        except MemoryError:
            return out_of_memory.try_again(np.asarray(host).copy)

    def adopt(self, host: np.ndarray) -> np.ndarray:
        return host

    def download(self, buffer: Any, type: ArrayType) -> np.ndarray:
        return np.asarray(buffer)

    def prepare(self, graph: Graph) -> Executable:
        return without_slivers(graph, numpy_executable(graph))

    def compile(self, graph: Graph) -> Executable:
        reason = "found no C compiler", cure()
        if (runner := self._runner) and not self._is_broken:
            runner.load_ahead()
            try:
                try:
                    return super().compile(graph)
                except AfError as error:
                    if runner.can_build():
                        raise
                    log = error.args[0].partition("Its source:")[0].strip()
                    reason = f"found a C compiler that does not work ({log})", cure()
                    is_broken = True
            except OSError as error:
                advice = "Set TMPDIR to a folder that has room and may hold programs"
                reason, is_broken = (f"could not build or load a kernel ({error})", advice), False
            if (working := next(filter(Runner.can_build, self._runners), runner)) is not runner:
                self._use(working)
                return self.compile(graph)
            self._is_broken, self.fuses = is_broken, not is_broken
        if not self._has_warned:
            self._has_warned = True
            message = "afarray {}, so jit on the CPU runs NumPy op by op. {}".format(*reason)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return self.prepare(graph)

    def explain(self, graph: Graph) -> Explanation:
        return super().explain(graph) if self._runner else BackendDevice.explain(self, graph)

    def allocator(self, type: ArrayType) -> Callable[[], np.ndarray]:
        return self._memory.allocator(type)

    def build(self, source: str) -> Any:
        assert self._toolchain
        return self._toolchain.kernel_loader([source])(source)

    def builds(self, sources: list[str]) -> list[Callable[[], object]]:
        assert self._toolchain
        # A user's text, which "#line" marks, could define anything, and so is built alone.
        new = [x for x in sources if not (self._toolchain.has_built(x) or "#line" in x)]
        return [partial(self._load_together, batch) for batch in batches(new, usable_cores())]

    def _load_together(self, sources: list[str]) -> None:
        assert self._toolchain
        load = self._toolchain.kernel_loader(sources)
        for source in sources:
            self._loaded.obtain(source, partial(load, source))

    def launcher(self, function: Any, kernel: RenderedKernel) -> Callable[..., Any]:
        assert self._runner
        return self._runner.launcher(Launch(function, kernel))

    def nested(self, step: Nested, kernels: Rendered) -> Executable:
        assert self._runner

        def plan(inner: Kernel | LibraryCall | Nested) -> list[Launch] | Executable | None:
            if isinstance(inner, Kernel):
                return [Launch(self.load(kernels[inner].source), kernels[inner])]
            if isinstance(inner, LibraryCall) and (last := plan_fft(inner)):
                return [Launch(self.load(x.source), x) for x in (*last.before, last)]
            if isinstance(inner, LibraryCall):
                return link_call(self, inner, kernels)
            return link_nest(self, inner, kernels) if inner in kernels else None

        return Assembly(step, plan, self.allocator).executable(self._runner)

    def can_overwrite(self, buffer: Any) -> bool:
        return self._memory.is_whole(buffer)

    def share_dlpack(self, buffer: Any, type: ArrayType) -> np.ndarray | None:
        view = np.asarray(buffer).view()
        if not view.flags.writeable:  # which NumPy would refuse to a consumer before DLPack 1.0
            layout = {**view.__array_interface__, "data": (view.ctypes.data, False)}
            view = np.asarray(SimpleNamespace(__array_interface__=layout, base=view))
        # A negative stride ends PyTorch's process.
        return view if min(view.strides, default=0) >= 0 else None

    def borrow_dlpack(self, source: Any) -> tuple[np.ndarray, ArrayType] | None:
        if source.__dlpack_device__()[0] not in _DLPACK_HOST_MEMORY:
            return None
        view = np.from_dlpack(source)
        view.flags.writeable = False
        return (view, array_type(view.shape, view.dtype)) if view.flags.aligned else None

    def dense(self, script: Script, buffer: str, type: ArrayType) -> str:
        if type.shape:  # this is quicker, but would give a scalar an axis
            return script.call(np.ascontiguousarray, buffer)
        return script.call(np.asarray, buffer)

    def reread(self, script: Script, buffer: str) -> str:
        return script.call(self._memory.aligned, buffer)

    def reshaped(self, script: Script, buffer: str, type: ArrayType) -> str:
        return script.call(_with_shape, buffer, script.constant(type.shape))

    def library_call(self, call: LibraryCall) -> Callable[..., Sequence[np.ndarray]]:
        if passes := plan_fft(call):
            return link_call(self, call, {call: passes})
        return plan_call(call, self.allocator)

    def memory_usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        return self._memory.usage(buffers)

    def release_memory(self) -> None:
        self._memory.pool.release()


def _with_shape(buffer: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return buffer if buffer.shape == shape else buffer.reshape(shape)
