"""The meaning of loops and branches, for all that drive them from Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.compiler.cost import BATCH
from afarray.core.contract import Executable
from afarray.core.graph import Graph, Node
from afarray.core.primitive import Primitive
from afarray.core.types import ArrayType, array_type
from afarray.ops import control

_INDEX, _VERDICT = array_type((), np.dtype(np.int64)), array_type((), np.dtype(bool))


def host_driver(
    node: Node,
    programs: Sequence[Executable],
    read: Callable[[Any, ArrayType], int],
    batch: Executable | None = None,
) -> Executable:
    """Return a function from the inputs of a loop or a branch to its results.

    `programs` are the branches, or the body and then any test. `read` gives a scalar's value.
    A `batch` runs several iterations of a `repeat` whose body ignores the counter.
    """
    carries, stride = len(node.outputs), node.params.get("stride", 1)

    def repeat(start: Any, stop: Any, *given: Any) -> Sequence[Any]:
        (body,), operands = programs, list(given)
        iterations = range(read(start, _INDEX), read(stop, _INDEX), stride)
        while batch and iterations[BATCH - 1 :]:
            operands[:carries], iterations = batch(*operands), iterations[BATCH:]
        for iteration in map(np.int64, iterations):
            operands[:carries] = body(iteration, *operands)
        return operands[:carries]

    def repeat_while(*given: Any) -> Sequence[Any]:
        (body, test), operands = programs, list(given)
        while read(test(*operands)[0], _VERDICT):
            operands[:carries] = body(*operands)
        return operands[:carries]

    def branch(index: Any, *operands: Any) -> Sequence[Any]:
        return programs[read(index, _INDEX)](*operands)

    drivers: dict[Primitive, Executable] = {
        control.repeat: repeat,
        control.while_: repeat_while,
        control.cond: branch,
    }
    return drivers[node.primitive]


def control_rule(node: Node, prepare: Callable[[Graph], Executable]) -> Executable | None:
    """Return the rule for a loop, a branch or a barrier, on buffers that `int` can read."""
    if node.primitive is control.barrier:
        return lambda x: [x]
    if node.primitive not in control.LOOPS_AND_BRANCHES:
        return None
    params = node.params
    graphs = params.get("branches") or [params[name] for name in ("body", "test") if name in params]
    return host_driver(node, list(map(prepare, graphs)), lambda scalar, _: int(scalar))
