"""The report of what a device makes of a graph."""

from __future__ import annotations

from dataclasses import dataclass

from afarray.core.types import ArrayType


@dataclass(frozen=True)
class KernelReport:
    """One generated kernel."""

    summary: str
    source: str
    reads: tuple[ArrayType, ...]
    writes: tuple[ArrayType, ...]


@dataclass(frozen=True)
class Explanation:
    """What `jit` makes of a function. Printing it gives all but the sources and `dumps`."""

    kernels: tuple[KernelReport, ...] = ()
    library_calls: tuple[str, ...] = ()
    copies: tuple[ArrayType, ...] = ()  # whole arrays copied so that a part can be replaced
    host_work: tuple[str, ...] = ()  # operations that leave the device
    buffers: tuple[ArrayType, ...] = ()  # stored values that are neither inputs nor outputs
    refusals: tuple[str, ...] = ()  # why a value was stored instead of fused into its readers
    dumps: str = ""  # the graph, and then what each of the compiler's passes makes of it

    def _sections(self) -> dict[str, list[str]]:
        sections = {
            "kernels": [kernel.summary for kernel in self.kernels],
            "library calls": self.library_calls,
            "whole-array copies": self.copies,
            "work on the host": self.host_work,
            "temporary buffers": self.buffers,
            "fusions refused": self.refusals,
        }
        return {title: list(map(str, entries)) for title, entries in sections.items()}

    def __str__(self) -> str:
        lines = []
        for title, entries in self._sections().items():
            lines.append(f"{title}: {len(entries)}")
            lines.extend(f"  {entry}" for entry in entries)
        return "\n".join(lines)

    __repr__ = __str__
