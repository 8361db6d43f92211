"""Forward-mode differentiation, and its split into a forward pass and a linear graph.

A tangent of None is zero. A value whose tangent is zero needs no tracer.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from afarray.core.array import Array
from afarray.core.graph import Atom, Graph, Variable, with_outputs
from afarray.core.primitive import Primitive
from afarray.core.pytree import map_leaves
from afarray.core.trace import Trace, Tracer, opens_trace, trace_of, using_trace
from afarray.core.types import ArrayType
from afarray.dispatch.active import current_device
from afarray.ops import control, movement
from afarray.runtime.bind import bind, broadcast, call_custom, evaluate
from afarray.runtime.staging import GraphTrace
from afarray.transforms.common import (
    FlatFunction,
    RuleTable,
    derived,
    input_types,
    presence,
    present,
    spread,
    trace_over,
)

Tangents = Sequence[Array | None]

# rule(primals, tangents, **params) returns the lists of results and of their tangents.
JVP_RULES = RuleTable("derivative")


class JvpTracer(Tracer):
    """Holds a primal and a tangent. Outside `jit` its value can decide Python's control flow."""

    __slots__ = ("primal", "tangent")

    def __init__(self, trace: Trace, primal: Array, tangent: Array) -> None:
        super().__init__(trace)
        self.primal, self.tangent = primal, tangent

    def deciding_value(self) -> Array:
        return self.primal

    def why_unknown(self, type: ArrayType) -> str:
        return (
            f"turning a {type} into a Python or NumPy value would lose its "
            "derivative. Use afarray.numpy's functions on it, or lax.stop_gradient first"
        )

    def describe(self, type: ArrayType) -> str:
        return f"Differentiated({self.primal!r})"


class JvpTrace(Trace):
    def tracer(self, primal: Array, tangent: Array | None) -> Array:
        if tangent is None:
            return primal
        return Array._make(primal._type, JvpTracer(self, primal, tangent))

    def split(self, values: Sequence[Array]) -> tuple[list[Array], list[Array | None]]:
        pairs = [
            (s.primal, s.tangent)
            if isinstance(s := x._state, JvpTracer) and s.trace is self
            else (x, None)
            for x in values
        ]
        return [primal for primal, _ in pairs], [tangent for _, tangent in pairs]

    def process(
        self, primitive: Primitive, operands: Sequence[Array], params: Mapping[str, Any]
    ) -> Sequence[Array]:
        primals, tangents = self.split(operands)
        with using_trace(self.parent):
            if not any(presence(tangents)):
                return bind(primitive, primals, params)
            results, slopes = JVP_RULES[primitive](primals, tangents, **params)
        return [self.tracer(*pair) for pair in zip(results, slopes, strict=True)]


@opens_trace
def jvp_flat(
    function: Callable[..., Sequence[Array]], primals: Sequence[Array], tangents: Tangents
) -> tuple[list[Array], list[Array | None]]:
    """Return a function's results and their tangents."""
    trace = JvpTrace("a derivative", current_device())
    with using_trace(trace):
        results = function(*(trace.tracer(*pair) for pair in zip(primals, tangents, strict=True)))
    if isinstance(function, FlatFunction) and function.extra is not None:
        function.extra = map_leaves(
            lambda x: trace.split([x])[0][0] if isinstance(x, Array) else x, function.extra
        )
    return trace.split(results)


def jvp_graph(graph: Graph, primals: Sequence[Array], tangents: Tangents) -> Any:
    return jvp_flat(lambda *values: evaluate(graph, values), primals, tangents)


class LinearTrace(GraphTrace):
    """Records only the work on tangents. The rest goes to the parent, and is captured."""

    def process(
        self, primitive: Primitive, operands: Sequence[Array], params: Mapping[str, Any]
    ) -> list[Array]:
        if not any(trace_of(x) is self for x in operands):
            with using_trace(self.parent):
                return list(bind(primitive, operands, params))
        # A custom rule may call these on primals and tangents together.
        if primitive is control.custom:
            return call_custom(params, *operands)
        if primitive in (control.call, control.checkpoint) and not params.get("linear"):
            return evaluate(params["graph"], operands)
        return super().process(primitive, operands, params)


def is_recorded(tangents: Tangents) -> bool:
    """Tell whether tangents are being recorded to be transposed, rather than computed."""
    return any(isinstance(trace_of(tangent), LinearTrace) for tangent in present(tangents))


class Linear(NamedTuple):
    """A derivative as a graph from the non-zero tangents, then the `residuals`, to tangents."""

    graph: Graph
    residuals: Sequence[Array]
    nonzero: tuple[bool, ...]  # which of the function's results have an output of the graph

    def __call__(self, tangents: Tangents) -> list[Array | None]:
        return spread(self.nonzero, evaluate(self.graph, [*present(tangents), *self.residuals]))


@opens_trace
def linearize_flat(
    function: Callable[..., Sequence[Array]], primals: Sequence[Array], varied: Sequence[bool]
) -> tuple[list[Array], Linear]:
    """Return a function's results, and its derivative with respect to the `varied` primals."""
    trace = LinearTrace("a derivative", current_device())
    inputs = [Variable(x._type) for x, flag in zip(primals, varied, strict=True) if flag]
    with using_trace(trace):
        results, tangents = jvp_flat(function, primals, spread(varied, map(trace.tracer, inputs)))
        graph, residuals, _ = trace.finish(inputs, present(tangents))
    if any(trace_of(x) is trace for x in results):
        raise TypeError("a custom derivative computed a primal result from a tangent")
    return results, Linear(graph, residuals, presence(tangents))


class SplitGraph(NamedTuple):
    """A graph's derivative in two parts. `forward` returns its results, then the residuals."""

    forward: Graph
    linear: Linear  # with no residuals yet

    @property
    def residuals(self) -> Sequence[Atom]:
        return self.forward.outputs[len(self.linear.nonzero) :]

    def tangents(self, residuals: Sequence[Array], tangents: Tangents) -> list[Array | None]:
        wanted = self.linear.graph.inputs[len(self.linear.graph.inputs) - len(residuals) :]
        whole = [broadcast(x, v.type.shape) for x, v in zip(residuals, wanted, strict=True)]
        return self.linear._replace(residuals=whole)(tangents)


def split_graph(graph: Graph, varied: tuple[bool, ...]) -> SplitGraph:
    return derived(graph, ("split", varied), functools.partial(_split_graph, graph, varied))


def _split_graph(graph: Graph, varied: tuple[bool, ...]) -> SplitGraph:
    found: list[Linear] = []

    def forward(*primals: Array) -> list[Array]:
        results, linear = linearize_flat(lambda *values: evaluate(graph, values), primals, varied)
        found.append(linear._replace(residuals=()))
        return [*results, *linear.residuals]

    whole = trace_over(forward, input_types(graph), "a derivative").graph
    # A residual is kept as it was before any broadcast.
    sources: dict[Atom, Atom] = {}
    for node in whole.nodes:
        if node.primitive is movement.broadcast:
            sources[node.output] = sources.get(node.inputs[0], node.inputs[0])
    count = len(graph.outputs)
    residuals = [sources.get(atom, atom) for atom in whole.outputs[count:]]
    return SplitGraph(with_outputs(whole, [*whole.outputs[:count], *residuals], True), found[0])
