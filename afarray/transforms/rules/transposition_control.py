"""Transposes of linear calls, loops and branches.

Each takes over the cotangents gathered so far and passes them in, to be added to in place.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.graph import Graph
from afarray.core.pytree import flatten
from afarray.ops import control
from afarray.runtime.bind import bind
from afarray.transforms.common import derived, input_types, is_inexact, or_zeros, trace_over
from afarray.transforms.control import scan, switch
from afarray.transforms.jvp import Tangents
from afarray.transforms.rules.transposition import known
from afarray.transforms.transpose import TRANSPOSE_RULES, Unknown, backward_pass

Operands = Sequence[Array | Unknown]


def _values(operands: Operands) -> list[Array | None]:
    return [None if isinstance(x, Unknown) else x for x in operands]


def _so_far(operands: Operands) -> list[Array | None]:
    return [x.take() if isinstance(x, Unknown) else None for x in operands]


def _whole(cotangents: Tangents, operands: Operands, types: Sequence[Any]) -> list[Array | None]:
    """Return a cotangent, if only of zeros, for exactly the unknown operands."""
    triples = zip(cotangents, operands, types, strict=True)
    return [or_zeros(c, type_) if isinstance(x, Unknown) else None for c, x, type_ in triples]


@TRANSPOSE_RULES.define(control.call)
def _call(cotangents: Tangents, operands: Operands, *, graph: Graph, **_: Any) -> Any:
    leaves, layout = flatten((_values(operands), list(cotangents), _so_far(operands)))
    types = tuple(x._type for x in leaves)
    staged = derived(
        graph,
        ("transposed", layout, types),
        lambda: trace_over(lambda *xs: backward_pass(graph, *layout.unflatten(xs)), types, "grad"),
    )
    return staged.structure.unflatten(bind(control.call, leaves, {"graph": staged.graph}))


@TRANSPOSE_RULES.define(control.custom_linear)
def _custom_linear(
    cotangents: Tangents,
    operands: Operands,
    *,
    backward: Any,
    residuals: int,
    results: Any,
    **_: Any,
) -> Any:
    whole = [or_zeros(*pair) for pair in zip(cotangents, results, strict=True)]
    return [*[None] * residuals, *backward(list(map(known, operands[:residuals])), whole)]


@TRANSPOSE_RULES.define(control.cond)
def _cond(cotangents: Tangents, operands: Operands, *, branches: Sequence[Graph]) -> Any:
    index, *rest = operands
    values, so_far = _values(rest), _so_far(rest)

    def backward(graph: Graph) -> Any:
        return _whole(backward_pass(graph, values, cotangents, so_far), rest, input_types(graph))

    return [None, *switch(known(index), [functools.partial(backward, graph) for graph in branches])]


@TRANSPOSE_RULES.define(control.scan)
def _scan(
    cotangents: Tangents,
    operands: Operands,
    *,
    body: Graph,
    carries: int,
    scanned: int,
    length: int,
    reverse: bool,
) -> Any:
    types, end = input_types(body), carries + scanned
    if not all(map(is_inexact, types[:carries])):
        raise TypeError(
            "a custom derivative may scan over tangents only with tangents as its state"
        )
    xs, constants = operands[carries:end], operands[end:]

    def of_carries(parts: Tangents) -> list[Array]:
        return [or_zeros(*pair) for pair in zip(parts, types[:carries], strict=False)]

    def step(state: Any, rows: Any) -> Any:
        values = [*[None] * carries, *rows[0], *_values(constants)]
        pulled = backward_pass(body, values, [*state[0], *rows[1]], [*[None] * end, *state[1]])
        state = of_carries(pulled), _whole(pulled[end:], constants, types[end:])
        return state, pulled[carries:end]

    first = of_carries(cotangents), _whole(_so_far(constants), constants, types[end:])
    rows = _values(xs), list(cotangents[carries:])
    (last, sums), stacked = scan(step, first, rows, length, not reverse)
    return [*last, *stacked, *sums]
