"""A device that supplies the steps of a compiled program, for the linker to join."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from afarray.compiler.render.rendered import Rendered, RenderedKernel
from afarray.compiler.stages.program import LibraryCall, Nested, Program
from afarray.core.cache import BoundedCache
from afarray.core.contract import BackendDevice, Executable
from afarray.core.script import Script
from afarray.core.types import ArrayType

_LOADED_KERNELS = 4096


class ProgramDevice(BackendDevice):
    """A subclass says how to allocate, to build and start a kernel, and to run the other steps."""

    def __init__(self) -> None:
        self._loaded: BoundedCache[Any] = BoundedCache(_LOADED_KERNELS)

    @abstractmethod
    def allocator(self, type: ArrayType) -> Callable[[], Any]:
        """Return a function that gives a new, dense buffer."""

    @abstractmethod
    def build(self, source: str) -> Any:
        """Compile a source and return its function `af_kernel`, in any form."""

    @abstractmethod
    def launcher(self, function: Any, kernel: RenderedKernel) -> Callable[..., Any]:
        """Return a function that starts a built kernel on its buffers."""

    @abstractmethod
    def library_call(self, call: LibraryCall) -> Callable[..., Sequence[Any]]:
        """Return a function from the operands' buffers to new, dense buffers of the results."""

    @abstractmethod
    def nested(self, step: Nested, kernels: Rendered) -> Executable:
        """Return a function from the scalars and operands of a loop or a branch to its results."""

    def dense(self, script: Script, buffer: str, type: ArrayType) -> str:
        """Add to `script` whatever makes an input dense."""
        return buffer

    def reread(self, script: Script, buffer: str) -> str:
        """Add to `script` whatever speeds up a constant that a long loop will read many times."""
        return buffer

    def reshaped(self, script: Script, buffer: str, type: ArrayType) -> str:
        """Add to `script` whatever gives a result another shape."""
        return buffer

    def replayed(
        self, function: Executable, program: Program, kernels: Rendered, runs: int = 1
    ) -> Executable:
        """Given a function that `runs` a program, return it or one that needs fewer launches."""
        return function

    def load(self, source: str) -> Any:
        """`build`, once for each source."""
        return self._loaded.obtain(source, lambda: self.build(source))
