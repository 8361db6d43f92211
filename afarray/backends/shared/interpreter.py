"""Runs a graph node by node, for libraries that have no compiler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from afarray.core.errors import AfError, ErrorCode
from afarray.core.graph import Graph, replay
from afarray.core.primitive import Primitive
from afarray.core.quiet import quiet
from afarray.dispatch.contract import Executable


def missing_operation(name: str) -> AfError:
    """Return the error for a primitive that a library cannot run."""
    return AfError(
        ErrorCode.MISSING_OPERATION,
        f"the active backend library has no operation {name!r}; add it, or use another library",
    )


def interpreter(graph: Graph, rules: Mapping[str, Callable[..., Any]]) -> Executable:
    """Return an executable that calls `rules[name](*operands, **params)` for each node.

    Constants and host scalars reach a rule as NumPy scalars. A rule with several results returns
    a tuple or a list. NumPy gives no floating-point warning while rules run.
    """
    for node in graph.nodes:
        if node.primitive.name not in rules:
            raise missing_operation(node.primitive.name)

    def apply(
        primitive: Primitive, operands: list[Any], params: Mapping[str, Any]
    ) -> Sequence[Any]:
        result = rules[primitive.name](*operands, **params)
        return result if isinstance(result, tuple | list) else [result]

    return lambda *inputs: quiet().run(replay, graph, inputs, apply, lambda literal: literal.value)
