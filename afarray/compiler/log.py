"""Collects the dumps that `explain` shows."""

from __future__ import annotations

from afarray.compiler.pipeline import Form
from afarray.compiler.stages import dump as stages
from afarray.compiler.statements import dump as statements
from afarray.compiler.statements.form import Routine
from afarray.core.graph import Graph


def dump(form: Form) -> str:
    if isinstance(form, Graph):
        return str(form)
    return statements.dump(form) if isinstance(form, Routine) else stages.dump(form)


class PassLog:
    """An observer that notes the result of each pass that changed something."""

    def __init__(self, graph: Graph) -> None:
        self._entries = [("trace", dump(graph))]

    def add(self, name: str, form: Form) -> None:
        if (text := dump(form)) != self._entries[-1][1]:
            self._entries.append((name, text))

    def __str__(self) -> str:
        return "\n\n".join(f"# {name}\n{text}" for name, text in self._entries)
