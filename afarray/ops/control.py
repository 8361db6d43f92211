"""Primitives that hold graphs, or that matter only to transformations.

Of these a device sees only `repeat`, `while`, `cond` and `barrier`: see `ops.plain`. The last
operands of a loop are constants that its graphs read, after the `carries` that it replaces.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from afarray.core.graph import Graph
from afarray.core.primitive import primitive
from afarray.core.types import ArrayType, array_type


def result_types(graph: Graph) -> list[ArrayType]:
    return [atom.type for atom in graph.outputs]


@primitive
def call(*operands: ArrayType, graph: Graph, linear: bool = False) -> list[ArrayType]:
    """A jitted function inside another trace. A `linear` one is part of a derivative."""
    return result_types(graph)


@primitive
def checkpoint(*operands: ArrayType, graph: Graph) -> list[ArrayType]:
    """A call whose inner values are computed again for its derivative, not kept."""
    return result_types(graph)


@primitive
def custom(
    *operands: ArrayType,
    function: Callable[..., Any] | None,
    rule: Callable[..., Any],
    graph: Graph,
) -> list[ArrayType]:
    """A call of `function` whose derivative is `rule(primals, tangents)`.

    `graph` is None until the call is recorded, so that outside `jit` the function sees values. It
    then replaces `function`.
    """
    return result_types(graph)


@primitive
def custom_linear(
    *operands: ArrayType,
    backward: Callable[..., Any],
    residuals: int,
    results: tuple[Any, ...],
    graph: Graph | None = None,
) -> list[ArrayType]:
    """A linear map of the operands after `residuals`, known by its transpose, and any `graph`."""
    return list(results)


@primitive
def callback(
    *operands: ArrayType, function: Callable[..., Any], results: tuple[Any, ...], effect: bool
) -> list[ArrayType]:
    """A Python function from NumPy arrays to a list of them. With an `effect` it always runs."""
    return list(results)


@primitive
def stop_gradient(x: ArrayType) -> ArrayType:
    """The operand, with no derivative."""
    return x


@primitive
def barrier(x: ArrayType) -> ArrayType:
    """The operand. A compiler should not merge what follows with work done on the operand."""
    return x


@primitive
def scan(
    *operands: ArrayType, body: Graph, carries: int, scanned: int, length: int, reverse: bool
) -> list[ArrayType]:
    """Run `body(*carries, *rows, *constants)` along the first axis of the `scanned` operands.

    The body returns the next carries, and then values that are stacked into the other results.
    """
    stacked = [array_type((length, *y.shape), y.dtype) for y in result_types(body)[carries:]]
    return [*operands[:carries], *stacked]


@primitive
def while_(
    *operands: ArrayType, test: Graph, body: Graph, carries: int, counted: bool
) -> list[ArrayType]:
    """Replace the carries by `body(*operands)` for as long as `test(*operands)` holds.

    In a `counted` loop, which no device sees, the first carry goes up by one to the second.
    """
    return list(operands[:carries])


@primitive
def repeat(
    start: ArrayType, stop: ArrayType, *operands: ArrayType, body: Graph, carries: int
) -> list[ArrayType]:
    """Replace the carries by `body(i, *operands)` for each int64 `i` from `start` up to `stop`."""
    return list(operands[:carries])


@primitive
def cond(index: ArrayType, *operands: ArrayType, branches: tuple[Graph, ...]) -> list[ArrayType]:
    """Return `branches[index](*operands)`. The index is an int64 that is in range."""
    return result_types(branches[0])


LOOPS_AND_BRANCHES = frozenset({scan, while_, repeat, cond})
# How many bounds, or whether an index, come before the operands that the graphs receive.
LEADING_SCALARS = {scan: 0, while_: 0, repeat: 2, cond: 1}
