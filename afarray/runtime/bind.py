"""Applies primitives to Arrays: under the current trace, or at once if there is none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.dtypes import DType
from afarray.core.graph import Graph, Literal, replay
from afarray.core.primitive import Primitive
from afarray.core.quiet import quiet
from afarray.core.trace import tracing
from afarray.core.types import Shape, array_type
from afarray.ops import control, elementwise, movement
from afarray.ops.host_math import cast
from afarray.runtime.lookup import MISS, Callee, run_cached
from afarray.runtime.operands import Constant, host_value


def bind(
    primitive: Primitive, operands: Sequence[Array], params: Mapping[str, Any]
) -> Sequence[Array]:
    """Return the results of a primitive."""
    trace = tracing.trace
    if trace is not None:
        return trace.process(primitive, operands, params)
    if primitive is control.custom:
        return call_custom(params, *operands)
    key = (primitive, *params.items())
    if (results := run_cached(key, operands)) is not MISS:
        return results
    name, optimise = primitive.name, primitive is control.call
    return Callee(key, lambda *xs: list(bind(primitive, xs, params)), name, optimise).run(operands)


def call_custom(params: Mapping[str, Any], *operands: Array) -> list[Array]:
    """Run a function that has a custom derivative, by its graph once it has been recorded."""
    graph = params["graph"]
    return params["function"](*operands) if graph is None else evaluate(graph, operands)


def apply(primitive: Primitive, *operands: Array, **params: Any) -> Array:
    """Return the one result of a primitive."""
    return bind(primitive, operands, params)[0]


def evaluate(graph: Graph, arguments: Sequence[Array]) -> list[Array]:
    """Bind each node of a graph in turn."""
    return replay(graph, arguments, bind, from_literal)


def from_literal(literal: Literal) -> Array:
    return Array._make(literal.type, Constant(literal.value))


def scalar(value: Any, dtype: DType, weak: bool = False) -> Array:
    return from_literal(Literal(value, dtype, weak))


def filled(value: Any, shape: Shape, dtype: DType) -> Array:
    return broadcast(scalar(value, dtype), shape)


def convert(x: Array, dtype: DType, weak: bool = False) -> Array:
    """Cast `x`. A complex number loses its imaginary part, unless it becomes a truth value."""
    if x.dtype == dtype and x.weak_type == weak:
        return x
    if x.dtype.kind == "c" and dtype.kind != "c":
        if dtype.kind == "b":
            x = apply(elementwise.not_equal, x, filled(0, x.shape, x.dtype))
        else:
            x = apply(elementwise.real, x)
        return convert(x, dtype, weak)
    if x.ndim or (value := host_value(x)) is None:
        return apply(elementwise.convert, x, dtype=dtype, weak=weak)
    if x.weak_type:  # as a Python scalar, an integer that does not fit is refused
        return scalar(value.item() if isinstance(value, np.generic) else value, dtype, weak)
    return Array._make(array_type((), dtype, weak), Constant(quiet().run(cast, value, dtype)))


def broadcast(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else apply(movement.broadcast, x, shape=shape)


def reshape(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else apply(movement.reshape, x, shape=shape)


def transpose(x: Array, axes: Sequence[int]) -> Array:
    order = tuple(axes)
    return x if order == tuple(range(x.ndim)) else apply(movement.transpose, x, axes=order)


def move_axis(x: Array, source: int, destination: int) -> Array:
    axes = [axis for axis in range(x.ndim) if axis != source]
    axes.insert(destination, source)
    return transpose(x, axes)
