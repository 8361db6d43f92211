"""Runs a graph as a sequence of NumPy calls. Kernels are tested against it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np

from afarray.backend_api import (
    ELEMENTWISE,
    Executable,
    Graph,
    Literal,
    Node,
    Script,
    control_rule,
    drop_factors,
    last_uses,
    missing_operation,
)

from .rules import RULES

_COMPARISONS = ("equal", "not_equal", "less", "less_equal")


def rule_for(node: Node) -> Callable[..., Any]:
    """Return the NumPy function for a node, with its parameters bound."""
    name = node.primitive.name
    if name in RULES:
        return functools.partial(RULES[name], **node.params) if node.params else RULES[name]
    if name in ELEMENTWISE:
        return ELEMENTWISE[name].evaluate
    raise missing_operation(name)


def numpy_executable(graph: Graph) -> Executable:
    graph = drop_factors(graph)
    script = Script(len(graph.inputs))
    names: dict[Any, str] = dict(zip(graph.inputs, script.parameters, strict=True))
    # NumPy broadcasts by itself, so a value stays small until something needs its full shape.
    small: dict[Any, tuple[int, ...]] = {}
    holders: Counter[str] = Counter(script.parameters)  # how many live variables go by each name

    unconverted = _needless_casts(graph)

    def name(atom: Any) -> str:
        return script.constant(atom.value) if isinstance(atom, Literal) else names[atom]

    def expanded(atom: Any, expand: Callable[..., Any]) -> str:
        if atom not in small:
            return name(atom)
        return script.call(expand, name(atom), script.constant(atom.type.shape))

    for node, dead in zip(graph.nodes, last_uses(graph), strict=True):
        kind = node.primitive.name
        if kind == "broadcast" or kind == "convert" or kind in ELEMENTWISE:
            shapes = {small.get(atom, atom.type.shape) for atom in node.inputs}
            if (shape := np.broadcast_shapes(*shapes)) != node.output.type.shape:
                small[node.output] = shape
            operands = list(map(name, node.inputs))
        else:
            operands = [expanded(atom, np.broadcast_to) for atom in node.inputs]
        if kind == "broadcast" or (
            kind == "convert" and (_keeps_dtype(node) or node.output in unconverted)
        ):
            results = operands
        elif kind == "reduce" and node.inputs[0] in unconverted:
            details = map(script.constant, (node.params["axes"], node.output.type.dtype))
            results = [script.call(*script.quietly(_widened_sum, *operands, *details))]
        elif kind == "reshape":
            results = [script.call(methodcaller("reshape", node.params["shape"]), *operands)]
        elif several := control_rule(node, numpy_executable):
            results = script.call_many(len(node.outputs), several, *operands)
        elif len(node.outputs) == 1:
            results = [script.call(*script.quietly(rule_for(node), *operands))]
        else:
            results = script.call_many(
                len(node.outputs), *script.quietly(rule_for(node), *operands)
            )
        for variable, result in zip(node.outputs, results, strict=True):
            names[variable] = result
            holders[result] += 1
        for variable in dead:
            holders[names[variable]] -= 1
            script.release([] if holders[names[variable]] else [names[variable]])

    return script.finish([expanded(atom, _filled) for atom in graph.outputs], retries=True)


def _needless_casts(graph: Graph) -> set[Any]:
    """Find the widened integers that are only summed or compared, which needs no wide copy."""
    casts, needed = set(), set(graph.outputs)
    for node in graph.nodes:
        kind = node.primitive.name
        if kind == "convert" and node.output.type.dtype.kind in "iu":
            if np.can_cast(node.inputs[0].type.dtype, node.output.type.dtype):
                casts.add(node.output)
        if kind not in _COMPARISONS and (kind != "reduce" or node.params["op"] != "add"):
            needed.update(node.inputs)
    return casts - needed


def _widened_sum(x: Any, axes: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    if x.dtype.kind == "b" and len(axes) == x.ndim:
        return np.int64(np.count_nonzero(x)).astype(dtype)
    return np.add.reduce(x, axes, dtype)


def _keeps_dtype(node: Node) -> bool:
    return node.inputs[0].type.dtype == node.output.type.dtype


def _filled(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    result = np.empty(shape, value.dtype)
    result[...] = value
    return result
