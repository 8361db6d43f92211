"""Records what a Python function does to its arguments as a graph."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.graph import Atom, Graph, GraphBuilder, Literal, Variable
from afarray.core.primitive import Primitive
from afarray.core.pytree import Structure, flatten
from afarray.core.trace import Trace, Tracer, opens_trace, using_trace
from afarray.core.types import ArrayType
from afarray.ops import control
from afarray.runtime.operands import Constant, as_operand


class Staged(NamedTuple):
    """A traced function. The graph's inputs are the function's, then one per captured array."""

    graph: Graph
    captured: tuple[Array, ...]
    structure: Structure  # of the result


class GraphTracer(Tracer):
    """Stands for an atom of the graph."""

    __slots__ = ("atom",)

    def __init__(self, trace: Trace, atom: Atom) -> None:
        super().__init__(trace)
        self.atom = atom

    def why_unknown(self, type: ArrayType) -> str:
        return (
            f"the value of a traced {type} is not known while "
            f"{self.trace.name} traces the function, so it cannot decide a Python `if` or "
            "`while`, give a shape or become a NumPy array. Use xp.where, lax.cond or "
            "lax.while_loop, or make the argument it comes from static with static_argnums"
        )


class GraphTrace(Trace):
    """Adds a node for each primitive."""

    def __init__(self, name: str, device: Device) -> None:
        super().__init__(name, device)
        self.builder = GraphBuilder()
        # Each entry keeps what its key is the address of, which an array drops when it is computed.
        self._captured: dict[tuple[int, ArrayType], tuple[Array, Variable, object]] = {}

    def tracer(self, atom: Atom) -> Array:
        return Array._make(atom.type, GraphTracer(self, atom))

    def atom(self, value: Array) -> Atom:
        """Return the atom for a value, making a hidden input of one from outside."""
        state = value._state
        if isinstance(state, GraphTracer) and state.trace is self:
            return state.atom
        if isinstance(state, Tracer):
            state.check_alive(value._type)
        elif isinstance(state, Constant) and not value.ndim:
            return Literal(state.value, value.dtype, value.weak_type)
        key = (id(identity := value._peek()), value._type)
        if key not in self._captured:
            self._captured[key] = (copy.copy(value), Variable(value._type), identity)
        return self._captured[key][1]

    def process(
        self, primitive: Primitive, operands: Sequence[Array], params: Mapping[str, Any]
    ) -> list[Array]:
        if primitive is control.custom and params["graph"] is None:
            operands, params = self._record_custom(operands, params["function"], params["rule"])
        outputs = self.builder.add(primitive, [self.atom(x) for x in operands], params)
        return [self.tracer(output) for output in outputs]

    def _record_custom(
        self, operands: Sequence[Array], function: Callable[..., Any], rule: Callable[..., Any]
    ) -> tuple[list[Array], dict[str, Any]]:
        """Trace a function that has a custom derivative. What it captured joins its operands."""
        count, inputs = len(operands), [Variable(x._type) for x in operands]
        graph, captured, _ = stage(function, inputs, self.device, self.name)

        def closed_rule(primals: Sequence[Array], tangents: Sequence[Array | None]) -> Any:
            if any(tangent is not None for tangent in tangents[count:]):
                raise TypeError(
                    "a function with a custom derivative was differentiated with respect to a "
                    "value that it closes over; pass that value as an argument"
                )
            return rule(primals[:count], tangents[:count])

        return [*operands, *captured], {"function": None, "rule": closed_rule, "graph": graph}

    def finish(self, inputs: Sequence[Variable], result: Any) -> Staged:
        leaves, structure = flatten(result)
        outputs = [self.atom(as_operand(leaf)) for leaf in leaves]
        hidden = self._captured.values()
        graph = self.builder.finish([*inputs, *(variable for _, variable, _ in hidden)], outputs)
        return Staged(graph, tuple(array for array, *_ in hidden), structure)


@opens_trace
def stage(
    function: Callable[..., Any], inputs: Sequence[Variable], device: Device, name: str
) -> Staged:
    """Call `function` with a tracer for each input. `name` says who traces, in error messages."""
    trace = GraphTrace(name, device)
    with using_trace(trace):
        return trace.finish(inputs, function(*map(trace.tracer, inputs)))
