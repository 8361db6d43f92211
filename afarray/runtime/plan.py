"""Makes a traced function runnable on one device."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from afarray.compiler.cost import SHORT_AXIS
from afarray.core.array import Array, find_view, from_buffers
from afarray.core.cache import lazy
from afarray.core.contract import Executable
from afarray.core.device import Device
from afarray.core.dtypes import INT64, DType
from afarray.core.graph import Atom, Graph, Literal, Node, Variable
from afarray.core.primitive import Primitive
from afarray.core.pytree import Structure
from afarray.core.quiet import quiet
from afarray.core.script import Script
from afarray.core.storage import unshared
from afarray.core.types import Shape
from afarray.dispatch.active import check_owner
from afarray.ops import fft, indexing, linalg, movement, sorting
from afarray.ops.control import LOOPS_AND_BRANCHES
from afarray.ops.elementwise import ELEMENTWISE, convert
from afarray.ops.plain import plain_graph
from afarray.ops.user_kernel import user_kernel
from afarray.runtime.execution import executable, is_watched
from afarray.runtime.operands import Constant, HugeInteger, from_host, input_for
from afarray.runtime.staging import stage

# Calls on fewer elements run at once, since recording them costs more than fusing saves.
_LARGE_ON_HOST, _LARGE_ON_GPU = (0, 0) if os.environ.get("AF_FUSION") == "all" else (2**17, 2**22)
_IMPOSSIBLE_BYTES = 2**40  # a call that makes so much is tried at once, so that it fails there
_ROW = 32  # NumPy takes as long to start on a row as to go through so many elements
_TRANSFORM_PASSES = 8  # a compiled FFT gains as much as so many compiled loops
_PARTIAL_READS = (movement.reshape, indexing.slice_, indexing.gather)
_UPDATES = (indexing.update, indexing.scatter)
_TRANSFORMS = {fft.fft, fft.rfft, fft.irfft}
_LIBRARY_CALLS = {x for m in (linalg, sorting) for x in vars(m).values() if type(x) is Primitive}
_COMPILED = {*LOOPS_AND_BRANCHES, user_kernel}  # even outside `jit`
_VIEWS = (movement.broadcast, movement.reshape, movement.transpose, indexing.slice_)


class Plan:
    """A function ready to `run` on scalars and on READY Arrays of its device.

    That passes their buffers on to `execute`, the device's function for `graph`. A call of a plan
    that `can_wait` may be deferred, and is if the plan is `large`.
    """

    def __init__(self, lowered: Lowered, operand_count: int, optimise: bool) -> None:
        self.graph, _, _, self.structure, self.device = lowered
        graph, driver = self.graph, self.device._driver
        self.types = [atom.type for atom in graph.outputs]
        self.only_type = self.types[0] if self.structure.is_leaf() else None
        sizes: dict[bool, list[int]] = {True: [0], False: [0]}
        for node in graph.nodes:
            if node.primitive not in _VIEWS:
                sizes[node.primitive in _UPDATES] += [v.type.nbytes for v in node.outputs]
        self.largest_updated, self.largest_made = max(sizes[True]), max(sizes[False])
        self.traffic = sum(sizes[True]) + sum(sizes[False])  # when it is not fused
        primitives = {node.primitive for node in graph.nodes}
        self.calls_library = bool(primitives & (_LIBRARY_CALLS | _TRANSFORMS))
        self.largest_result = max((type_.nbytes for type_ in self.types), default=0)
        possible = self.largest_result < _IMPOSSIBLE_BYTES
        self.can_wait = driver.fuses and not optimise and possible and not is_watched(graph)
        large = _LARGE_ON_HOST if self.device.capabilities.is_cpu else _LARGE_ON_GPU
        shapes = _whole_shapes(graph)
        self.large = self.can_wait and max(map(math.prod, shapes), default=-1) >= large
        is_loop = self.traffic and all(map(_is_loop, graph.nodes))
        self.work = max(math.prod(x) + _ROW * math.prod(x[:-1]) for x in shapes) if is_loop else 0
        self.work *= _TRANSFORM_PASSES if primitives & _TRANSFORMS else 1
        self.makes_large = self.largest_made >= 4 * large

        self.execute: Executable = self._prepare_and_execute
        if not self.large:  # which may never run by itself
            self.execute = executable(
                graph, self.device, driver.compile if optimise else driver.prepare
            )
        self._routes, self._operand_count = lowered.routes, operand_count
        self._captured = [
            x if x._is_placed else from_host(x._to_host(), self.device) for x in lowered.captured
        ]
        for array in self._captured:
            array._state.compute()
        self.run = self._write_run()

    def _inputs(self, script: Script, operands: list[str]) -> list[tuple[str, Variable]]:
        """Name the Array or scalar for each input of the graph, given the operands' names."""
        names = [_routed(script, operands[x.position], x.dtype) for x in self._routes]
        names += map(script.constant, self._captured)
        return list(zip(names, self.graph.inputs, strict=True))

    def _write_run(self) -> Callable[..., Any]:
        script = Script(self._operand_count)
        inputs = self._inputs(script, script.parameters)
        arguments = [name if x.on_host else f"{name}._buffer" for name, x in inputs]
        buffers = script.call_many(len(self.types), self.execute, *arguments)
        read = [name for name, x in inputs if not (x.on_host or x.donated)]
        if not (self.only_type and self.device._driver.views_have_base):
            return script.function(script.call(self._finish, f"[{', '.join(read)}]", *buffers))
        # `_finish` takes longer than a small kernel, so it is written out for one result.
        (buffer,), x = buffers, script.call(object.__new__, script.constant(Array))
        type_, state = script.constant(self.only_type), script.constant(unshared(self.device))
        script.add(f"{x}._type, {x}._buffer, {x}._state = {type_}, {buffer}, {state}")
        if read and not _combines_two(self.graph):
            new = "".join(f" and {buffer} is not {name}._buffer" for name in read)
            script.add(f"if (base := getattr({buffer}, 'base', None)) is None{new}: pass")
            script.add(f"elif base is {read[0]}._buffer: {x}._state = {read[0]}._share({x})")
            script.add(f"else: {script.constant(find_view)}({x}, {', '.join(read)})")
        return script.function(x)

    def _finish(self, read: Sequence[Array], *buffers: Any) -> Any:
        return self.structure.unflatten(from_buffers(self.types, buffers, read, self.device))

    @lazy
    def arguments(self) -> Executable:
        """A function from the operands to the Arrays and the scalars that the graph reads."""
        script = Script(1)
        inputs = self._inputs(script, [f"p0[{n}]" for n in range(self._operand_count)])
        arrays = "".join(f"{name}, " for name, x in inputs if not x.on_host)
        scalars = "".join(f"{name}, " for name, x in inputs if x.on_host)
        return script.finish([f"({arrays})", f"({scalars})"])

    @lazy
    def _prepared(self) -> Executable:
        return executable(self.graph, self.device, self.device._driver.prepare)

    def _prepare_and_execute(self, *arguments: Any) -> Sequence[Any]:
        return self._prepared(*arguments)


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
    inputs = [input_for(key, device) for key in keys]

    def with_huge_integers(*tracers: Array) -> Any:
        return function(
            *(
                Array._make(x._type, Constant(key.value)) if isinstance(key, HugeInteger) else x
                for key, x in zip(keys, tracers, strict=True)
            )
        )

    staged = stage(with_huge_integers, inputs, device, name)
    common = None if all(variable.on_host for variable in inputs) else device
    for array in staged.captured:
        if array._is_placed:
            common = check_owner(array.device, common)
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
    lowered = lower(function, keys, device, name)
    needs_compiler = any(node.primitive in _COMPILED for node in lowered.graph.nodes)
    return Plan(lowered, len(keys), optimise or needs_compiler)


def _is_loop(node: Node) -> bool:
    """Tell work on which a kernel gains, as it does on products of short rows."""
    if node.primitive is linalg.matmul:
        return node.inputs[0].type.shape[-1] <= SHORT_AXIS
    return node.primitive not in _LIBRARY_CALLS


def _whole_shapes(graph: Graph) -> list[Shape]:
    """List the shapes of the arrays of which every element is read or returned."""
    read = [x for node in graph.nodes if node.primitive not in _PARTIAL_READS for x in node.inputs]
    return [atom.type.shape for atom in (*read, *graph.outputs)]


def _combines_two(graph: Graph) -> bool:
    """Tell whether a result is one function of two inputs' elements, and so a view of neither."""
    work = [x for x in graph.nodes if x.primitive not in (movement.broadcast, movement.reshape)]
    is_binary = len(work) == 1 and len(work[0].inputs) == len(graph.inputs) == 2
    return is_binary and work[0].primitive.name in (*ELEMENTWISE, "matmul")


def _routed(script: Script, operand: str, dtype: DType | None) -> str:
    if dtype is None:
        return operand
    if dtype == INT64:  # offsets, mostly, and the same few
        return script.call(_int64, operand)
    # NumPy's own constructor refuses a Python integer that the dtype cannot hold.
    return script.call(*script.quietly(dtype.type, operand))


@functools.lru_cache(maxsize=256)
def _int64(value: Any) -> np.int64:
    return quiet().run(np.int64, value)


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
            nodes.append(Node(movement.broadcast, (atom,), {"shape": ()}, (Variable(atom.type),)))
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
