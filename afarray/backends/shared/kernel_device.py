"""A device that runs graphs as generated kernels and library calls."""

from __future__ import annotations

import dataclasses
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from contextlib import suppress
from typing import Any

from afarray.backends.shared.linker import link
from afarray.backends.shared.nested import host_driver
from afarray.compiler.pipeline import compile_graph
from afarray.compiler.program import Buffer, Kernel, LibraryCall, Nested, Program
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.render.sharing import render_kernels
from afarray.compiler.render.writer import RenderedKernel
from afarray.compiler.target import Target
from afarray.core.cache import BoundedCache
from afarray.core.contract import BackendDevice, Executable
from afarray.core.explanation import Explanation, KernelReport
from afarray.core.graph import Graph, Node
from afarray.core.script import Script
from afarray.core.types import ArrayType

_LOADED_KERNELS = 4096


def render_program(
    graph: Graph, target: Target, dialect: Dialect
) -> tuple[Program, dict[Kernel, RenderedKernel]]:
    """Compile a graph, and print each of its kernels."""
    program = compile_graph(graph, target)
    return program, render_kernels(program, target, dialect)


class KernelDevice(BackendDevice):
    """A subclass says how to allocate, to build and start a kernel, and to call its libraries."""

    fuses = True

    def __init__(self, target: Target, dialect: Dialect) -> None:
        self.target = target
        self.dialect = dialect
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

    def runs_on_host(self, node: Node) -> bool:
        """Tell whether a library call copies its operands to the host and computes there."""
        return False

    def dense(self, script: Script, buffer: str) -> str:
        """Add to `script` whatever makes an input dense."""
        return buffer

    def reshaped(self, script: Script, buffer: str, type: ArrayType) -> str:
        """Add to `script` whatever gives a result another shape."""
        return buffer

    def load(self, source: str) -> Any:
        """`build`, once for each source."""
        return self._loaded.obtain(source, lambda: self.build(source))

    def prepare(self, graph: Graph) -> Executable:
        return self._executable(graph, dataclasses.replace(self.target, generic=True))

    def compile(self, graph: Graph) -> Executable:
        return self._executable(graph, self.target)

    def nested(self, step: Nested, kernels: Mapping[Kernel, RenderedKernel]) -> Executable:
        """Return a function from the buffers that a loop or a branch reads to its results."""
        return host_driver(step, [link(self, x, kernels) for x in step.programs], self.download)

    def explain(self, graph: Graph) -> Explanation:
        program, kernels = render_program(graph, self.target, self.dialect)
        programs = list(program.walk())
        calls = [x.node for inner in programs for x in inner.steps if isinstance(x, LibraryCall)]
        return Explanation(
            kernels=tuple(
                KernelReport(text.summary, text.source, _types(step.reads), _types(step.writes))
                for step, text in kernels.items()
            ),
            library_calls=tuple(map(_describe, calls)),
            copies=tuple(copy for inner in programs for copy in inner.copies),
            host_work=tuple(_describe(node) for node in calls if self.runs_on_host(node)),
            buffers=_types(
                [*program.temporaries(), *(b for x in programs[1:] for b in x.written())]
            ),
            refusals=tuple(reason for inner in programs for reason in inner.refusals),
        )

    def _executable(self, graph: Graph, target: Target) -> Executable:
        program, kernels = render_program(graph, target, self.dialect)
        sources = {kernel.source for kernel in kernels.values()}
        missing = [source for source in sources if self._loaded.get(source) is None]
        if len(missing) > 1:
            # Threads cannot start once the main one has ended; then linking builds one by one.
            workers = min(len(missing), os.cpu_count() or 1)
            with suppress(RuntimeError), futures.ThreadPoolExecutor(workers) as builders:
                list(builders.map(self.load, missing))
        return link(self, program, kernels, outermost=True)


def _types(buffers: Sequence[Buffer]) -> tuple[ArrayType, ...]:
    return tuple(buffer.type for buffer in buffers)


def _describe(node: Node) -> str:
    return f"{node.primitive}({', '.join(str(atom.type) for atom in node.inputs)})"
