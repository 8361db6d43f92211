"""Makes a traced function runnable on one device."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from afarray.core.array import Array
from afarray.core.dtypes import DType
from afarray.core.graph import Atom, Graph, Literal, Node, Variable
from afarray.core.pytree import Structure
from afarray.core.script import Script
from afarray.core.types import ArrayType
from afarray.core.value import Constant
from afarray.dispatch.active import check_owner
from afarray.dispatch.contract import Executable
from afarray.dispatch.library import Device
from afarray.ops.control import LOOPS_AND_BRANCHES
from afarray.ops.elementwise import convert
from afarray.ops.movement import broadcast
from afarray.ops.plain import plain_graph
from afarray.runtime.operands import Donation, HostScalar, HugeInteger, upload, weak_type
from afarray.runtime.staging import stage


class Plan:
    """A function ready to run: `finish(run(*data))` is its result."""

    __slots__ = ("device", "only_type", "run", "structure", "types")

    def __init__(
        self, run: Executable, types: list[ArrayType], structure: Structure, device: Device
    ) -> None:
        self.run = run
        self.types = types
        self.structure = structure
        self.device = device
        self.only_type = types[0] if structure.is_leaf() else None

    def finish(self, buffers: Sequence[Any]) -> Any:
        if self.only_type is not None:
            result = object.__new__(Array)
            result._type, result._data, result._owner = self.only_type, buffers[0], self.device
            return result
        pairs = zip(self.types, buffers, strict=True)
        return self.structure.unflatten([Array._make(t, data, self.device) for t, data in pairs])


class Route(NamedTuple):
    """Where one input of a device's graph comes from: an operand, cast if it is a host scalar."""

    position: int
    dtype: DType | None


class Lowered(NamedTuple):
    """A graph as a device receives it. Its inputs are the routed operands, then the captured."""

    graph: Graph
    routes: list[Route]
    captured: tuple[Array, ...]
    structure: Structure
    device: Device


def lower(
    function: Callable[..., Any], keys: Sequence[Hashable], device: Device, name: str
) -> Lowered:
    """Trace `function` for operands with these keys, and check that a device can run it."""
    inputs = [_input_for(key, device) for key in keys]

    def with_huge_integers(*tracers: Array) -> Any:
        return function(
            *(
                Constant._make(x._type, key.value, None) if isinstance(key, HugeInteger) else x
                for key, x in zip(keys, tracers, strict=True)
            )
        )

    staged = stage(with_huge_integers, inputs, device, name)
    common = None if all(variable.on_host for variable in inputs) else device
    for array in staged.captured:
        if type(array) is Array:
            common = check_owner(array._owner, common)
    graph, routes = _route_inputs(plain_graph(staged.graph), len(inputs))
    device = common or device
    _check_dtypes(graph, device)
    return Lowered(graph, routes, staged.captured, staged.structure, device)


def make_plan(
    function: Callable[..., Any],
    keys: Sequence[Hashable],
    device: Device,
    name: str,
    *,
    optimise: bool,
) -> Plan:
    """Trace `function` and hand it to a device: to `compile` if `optimise`, else to `prepare`."""
    graph, routes, captured, structure, device = lower(function, keys, device, name)
    # A loop earns its compile time even outside `jit`.
    optimise = optimise or any(node.primitive in LOOPS_AND_BRANCHES for node in graph.nodes)
    run = device._driver.compile(graph) if optimise else device._driver.prepare(graph)
    as_given = [route.position for route in routes if route.dtype is None]
    if captured or len(routes) != len(keys) or as_given != list(range(len(keys))):
        script = Script(len(keys))
        arguments = [_routed(script, route) for route in routes]
        for array in captured:
            buffer = array._data if type(array) is Array else upload(array._data, device)
            arguments.append(script.constant(buffer))
        run = script.finish(script.call_many(len(graph.outputs), run, *arguments))
    return Plan(run, [atom.type for atom in graph.outputs], structure, device)


def _routed(script: Script, route: Route) -> str:
    operand = script.parameters[route.position]
    if route.dtype is None:
        return operand
    # NumPy's own constructor refuses a Python integer that the dtype cannot hold.
    return script.call(*script.quietly(route.dtype.type, operand))


def _input_for(key: Any, device: Device) -> Variable:
    if isinstance(key, ArrayType):
        return Variable(key)
    if isinstance(key, Donation):
        return Variable(key.type, donated=True)
    if isinstance(key, HostScalar):
        return Variable(key.type, on_host=True)
    return Variable(weak_type(int if isinstance(key, HugeInteger) else key, device), on_host=True)


def _route_inputs(graph: Graph, operand_count: int) -> tuple[Graph, list[Route]]:
    """Move the casts of Python scalars to the host, and drop the operands that nothing reads."""
    operands, hidden = graph.inputs[:operand_count], graph.inputs[operand_count:]
    routes = {
        variable: Route(position, variable.type.dtype if variable.on_host else None)
        for position, variable in enumerate(operands)
    }
    python_scalars = {variable for variable in operands if variable.on_host and variable.type.weak}
    nodes = []
    for node in graph.nodes:
        source = node.inputs[0] if node.primitive is convert else None
        if isinstance(source, Variable) and source in python_scalars:
            node.output.on_host = True
            routes[node.output] = Route(routes[source].position, node.output.type.dtype)
        else:
            nodes.append(node)

    outputs: list[Atom] = []
    for atom in graph.outputs:
        if isinstance(atom, Literal) or atom.on_host:  # a result has to be in a buffer
            nodes.append(Node(broadcast, (atom,), {"shape": ()}, (Variable(atom.type),)))
            outputs.append(nodes[-1].output)
        else:
            outputs.append(atom)

    read = {atom for node in nodes for atom in node.inputs}.union(outputs)
    routes = {variable: route for variable, route in routes.items() if variable in read}
    return Graph((*routes, *hidden), tuple(nodes), tuple(outputs)), list(routes.values())


def _check_dtypes(graph: Graph, device: Device) -> None:
    if device.capabilities.float64:
        return
    for node in graph.nodes:
        for atom in (*node.inputs, *node.outputs):
            device._require(atom.type.dtype)
        for value in node.params.values():
            for inner in value if isinstance(value, tuple) else (value,):
                if isinstance(inner, Graph):
                    _check_dtypes(inner, device)
