"""Runs a graph node by node, for libraries that have no compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from afarray.core.contract import Executable
from afarray.core.errors import AfError, ErrorCode
from afarray.core.graph import Graph, replay
from afarray.core.primitive import Primitive
from afarray.core.quiet import quiet
from afarray.runtime.control_flow import control_rule


def missing_operation(name: str) -> AfError:
    """Return the error for a primitive that a library cannot run."""
    return AfError(
        ErrorCode.MISSING_OPERATION,
        f"the active backend library has no operation {name!r}; add it, or use another library",
    )


def interpreter(graph: Graph, rules: Mapping[str, Callable[..., Any]]) -> Executable:
    """Return an executable that calls `rules[name](*operands, **params)` for each node.

    Constants and host scalars reach a rule as NumPy scalars. A rule with several results returns
    a tuple or a list. Loops and branches need no rule. NumPy gives no floating-point warning
    while rules run.
    """
    functions = []
    for node in graph.nodes:
        name = node.primitive.name
        own = functools.partial(rules[name], **node.params) if name in rules else None
        functions.append(own or control_rule(node, lambda inner: interpreter(inner, rules)))
        if functions[-1] is None:
            raise missing_operation(name)

    def run(*inputs: Any) -> Sequence[Any]:
        remaining: Any = iter(functions)

        def apply(_: Primitive, operands: list[Any], params: object) -> Sequence[Any]:
            result = next(remaining)(*operands)
            return result if isinstance(result, tuple | list) else [result]

        return quiet().run(replay, graph, inputs, apply, lambda literal: literal.value)

    return run
