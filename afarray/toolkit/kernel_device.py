"""A device that runs graphs as generated kernels and library calls."""

from __future__ import annotations

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from afarray.compiler.log import PassLog
from afarray.compiler.pipeline import Observer, compile_graph, unobserved
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.render.kernels import render_kernels
from afarray.compiler.render.rendered import Rendered
from afarray.compiler.stages.program import Buffer, LibraryCall, Nested, Program
from afarray.compiler.target import Target
from afarray.core.contract import Executable
from afarray.core.explanation import Explanation, KernelReport
from afarray.core.graph import Graph, Node
from afarray.core.types import ArrayType
from afarray.toolkit.cores import usable_cores
from afarray.toolkit.linker import link
from afarray.toolkit.program_cache import cached_program
from afarray.toolkit.program_device import ProgramDevice


def render_program(
    graph: Graph, target: Target, dialect: Dialect, observe: Observer = unobserved
) -> tuple[Program, Rendered]:
    """Compile a graph, and print each of its kernels."""
    program = compile_graph(graph, target, observe)
    return program, render_kernels(program, target, dialect, observe)


class KernelDevice(ProgramDevice):
    """It compiles each graph for its `target`, prints the kernels in its `dialect`, and links."""

    fuses = True
    views_have_base = True
    extensions = frozenset({"top_k", "at_ranks", "user_kernel"})

    def __init__(self, target: Target, dialect: Dialect) -> None:
        super().__init__()
        self.target = target
        self.dialect = dialect

    def runs_on_host(self, node: Node) -> bool:
        """Tell whether a library call copies its operands to the host and computes there."""
        return False

    def builds(self, sources: list[str]) -> list[Callable[[], object]]:
        """Return jobs that load some sources, and that may run side by side."""
        return [functools.partial(self.load, source) for source in sources]

    def prepare(self, graph: Graph) -> Executable:
        return self._executable(graph, dataclasses.replace(self.target, generic=True))

    def compile(self, graph: Graph) -> Executable:
        return self._executable(graph, self.target)

    def explain(self, graph: Graph) -> Explanation:
        log = PassLog(graph)
        program, kernels = render_program(graph, self.target, self.dialect, log.add)
        programs = list(program.walk())
        steps = [x for inner in programs for x in inner.steps if x not in kernels]
        calls = [x.node for x in steps if isinstance(x, LibraryCall)]
        return Explanation(
            kernels=tuple(
                KernelReport(text.summary, text.source, _types(step.reads), _types(step.writes))
                for step, text in kernels.items()
            ),
            library_calls=tuple(map(_describe, calls)),
            copies=tuple(copy for inner in programs for copy in inner.copies),
            host_work=tuple(_describe(node) for node in calls if self.runs_on_host(node)),
            buffers=_types([*program.temporaries(), *_inner_buffers(program, kernels)]),
            refusals=tuple(reason for inner in programs for reason in inner.refusals),
            dumps=str(log),
        )

    def _executable(self, graph: Graph, target: Target) -> Executable:
        program, kernels = cached_program(render_program, graph, target, self.dialect)
        sources = {kernel.source for kernel in kernels.values()}
        missing = [source for source in sources if self._loaded.get(source) is None]
        if len(missing) > 1:
            self._load_in_parallel(missing)
        return self.linked(program, kernels)

    def linked(self, program: Program, kernels: Rendered) -> Executable:
        """Return the executable of a whole program."""
        return self.replayed(link(self, program, kernels, outermost=True), program, kernels)

    def _load_in_parallel(self, sources: list[str]) -> None:
        """Build ahead of linking, which builds whatever is left and so raises any error.

        It uses no `ThreadPoolExecutor`: a child that is forked while that is imported hangs.
        """
        jobs = self.builds(sources)

        def work() -> None:
            with suppress(Exception):
                while jobs:
                    jobs.pop()()

        count = min(len(jobs), usable_cores())
        builders = [threading.Thread(target=work) for _ in range(count)]
        try:
            with suppress(RuntimeError):  # threads cannot start once the main one has ended
                for builder in builders:
                    builder.start()
                for builder in builders:
                    builder.join()
        finally:
            jobs.clear()  # so that Ctrl-C starts no further build


def _inner_buffers(program: Program, kernels: Rendered) -> Iterator[Buffer]:
    """Yield what a program's loops and branches take: work areas, or their programs' buffers."""
    for step in (step for step in program.steps if isinstance(step, Nested)):
        if step in kernels:
            yield from (x for x in kernels[step].buffers if x not in (*step.reads, *step.writes))
        for inner in () if step in kernels else step.programs:
            yield from (*inner.written(), *_inner_buffers(inner, kernels))


def _types(buffers: Sequence[Buffer]) -> tuple[ArrayType, ...]:
    return tuple(buffer.type for buffer in buffers)


def _describe(node: Node) -> str:
    return f"{node.primitive}({', '.join(str(atom.type) for atom in node.inputs)})"
