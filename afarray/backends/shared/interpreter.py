"""Runs a graph node by node, for libraries that have no compiler."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from afarray.core.contract import Executable
from afarray.core.errors import AfError, ErrorCode
from afarray.core.graph import Graph, Node, replay
from afarray.core.primitive import Primitive
from afarray.core.quiet import quiet
from afarray.ops import control


def missing_operation(name: str) -> AfError:
    """Return the error for a primitive that a library cannot run."""
    return AfError(
        ErrorCode.MISSING_OPERATION,
        f"the active backend library has no operation {name!r}; add it, or use another library",
    )


def control_rule(node: Node, prepare: Callable[[Graph], Executable]) -> Callable[..., Any] | None:
    """Return the meaning of a loop, a branch or a barrier, for buffers that `int` can read."""
    params = node.params
    if node.primitive is control.barrier:
        return lambda x: [x]
    if node.primitive is control.cond:
        branches = list(map(prepare, params["branches"]))
        return lambda index, *operands: branches[int(index)](*operands)
    if node.primitive not in control.LOOPS_AND_BRANCHES:
        return None
    body, carries = prepare(params["body"]), params["carries"]
    test = prepare(params["test"]) if "test" in params else None

    def loop(*given: Any) -> list[Any]:
        operands = list(given if test else given[2:])
        if test:
            while int(test(*operands)[0]):
                operands[:carries] = body(*operands)
        else:
            for turn in range(int(given[0]), int(given[1])):
                operands[:carries] = body(np.int64(turn), *operands)
        return operands[:carries]

    return loop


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
