"""Hands a graph to a device, keeping back what no device knows: callbacks and bfloat16.

A graph with callbacks is cut at them. The device runs the pieces, and Python drives the loops and
branches that hold one. The search for a NaN's source cuts a graph at every node.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from afarray.core.contract import Executable
from afarray.core.device import Device
from afarray.core.dtypes import UINT16, is_bfloat16
from afarray.core.explanation import Explanation
from afarray.core.graph import Atom, Graph, GraphBuilder, Node, Variable, replay, source_line, walk
from afarray.core.primitive import Primitive
from afarray.core.settings import settings
from afarray.core.types import ArrayType
from afarray.ops import control, indexing, movement
from afarray.ops.bfloat16 import without_bfloat16
from afarray.runtime.control_flow import host_driver

Build = Callable[[Graph], Executable]


def is_watched(graph: Graph) -> bool:
    """Tell a graph whose values the host looks at, so that its calls cannot be deferred."""
    return settings.debug_nans or any(map(_calls_back, graph.nodes))


def executable(graph: Graph, device: Device, build: Build) -> Executable:
    """Return `build(graph)`, where that is the device's `prepare` or `compile`."""
    return _Cutter(device, build).link(graph) if is_watched(graph) else _built(graph, build)


def explanation(graph: Graph, device: Device) -> Explanation:
    """Join what a device says of each piece of a graph."""
    calls = [x for x in walk(graph.nodes) if x.primitive is control.callback]
    parts = [Explanation(host_work=tuple(f"callback({len(x.inputs)} operand(s))" for x in calls))]

    def describe(piece: Graph) -> Executable:
        parts.append(device._driver.explain(piece))
        return tuple  # which nothing calls

    executable(graph, device, describe)
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Explanation(*(functools.reduce(operator.add, column) for column in columns))


def _built(graph: Graph, build: Build) -> Executable:
    run = build(without_bfloat16(graph))
    scalars = [x.on_host and is_bfloat16(x.type.dtype) for x in graph.inputs]
    if not any(scalars):
        return run
    return lambda *inputs: run(
        *(x.view(UINT16) if flag else x for x, flag in zip(inputs, scalars, strict=True))
    )


def _calls_back(node: Node) -> bool:
    return any(inner.primitive is control.callback for inner in walk([node]))


def _piece(nodes: Sequence[Node], wanted: Iterable[Atom]) -> Graph:
    """Return some nodes as a graph of the variables that they read."""
    made = dict.fromkeys(x for node in nodes for x in node.outputs)
    read = (x for node in nodes for x in node.inputs if isinstance(x, Variable) and x not in made)
    return Graph(tuple(dict.fromkeys(read)), tuple(nodes), tuple(x for x in wanted if x in made))


class _Buffering(GraphBuilder):
    """Gives each operand of a callback, a loop or a branch a buffer, as a device's results have."""

    def add(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        driven = primitive is control.callback or primitive in control.LOOPS_AND_BRANCHES
        return super().add(primitive, list(map(self.buffer, inputs)) if driven else inputs, params)

    def buffer(self, x: Atom) -> Atom:
        has_one = isinstance(x, Variable) and not x.on_host
        return x if has_one else self.emit(movement.broadcast, x, shape=())


class _Cutter:
    """Links the pieces of graphs for one device."""

    def __init__(self, device: Device, build: Build) -> None:
        self._device, self._build, self._line = device, build, source_line()

    def link(
        self,
        graph: Graph,
        inputs: Sequence[Variable] = (),
        is_driven: Callable[[Node], bool] = _calls_back,
    ) -> Executable:
        """`inputs` take the place of the graph's, which otherwise are not overwritten."""
        inputs, builder = (
            inputs or [Variable(x.type, x.on_host) for x in graph.inputs],
            _Buffering(),
        )
        graph = builder.finish(inputs, map(builder.buffer, replay(graph, inputs, builder.add)))
        steps, live = [], dict.fromkeys(graph.outputs)
        for driven, group in itertools.groupby(reversed(graph.nodes), is_driven):
            if driven:
                new = [(x.inputs, self._driven(x), x.outputs) for x in group]
            else:
                piece: Any = _piece([*group][::-1], live)
                new = [(piece.inputs, self._pure(piece), piece.outputs)]
            steps += [Node(control.call, read, {"run": run}, made) for read, run, made in new]
            live |= dict.fromkeys(x for read, _, _ in new for x in read)
        whole = Graph(graph.inputs, tuple(reversed(steps)), graph.outputs)
        return lambda *buffers: replay(whole, buffers, lambda _, xs, step: step["run"](*xs))

    def _driven(self, node: Node) -> Executable:
        params, (upload, download) = node.params, (self._device._upload, self._device._download)
        if node.primitive is control.callback:
            types = [x.type for x in node.inputs]
            return lambda *buffers: [
                upload(x) for x in params["function"](*map(np.array, map(download, buffers, types)))
            ]
        graphs = params.get("branches") or [params[x] for x in ("body", "test") if x in params]
        first = [Variable(x.type) for x in graphs[0].inputs]
        if node.primitive is control.repeat:
            first[0].on_host = True
            for position in () if settings.debug_nans else _stacks(graphs[0], len(node.outputs)):
                first[position].donated = True
        programs = [self.link(graphs[0], first), *map(self.link, graphs[1:])]
        run = host_driver(node, programs, lambda x, type_: int(download(x, type_)))

        def drive(*given: Any) -> Sequence[Any]:
            buffers = list(given)
            for position, x in enumerate(first, len(given) - len(first)):
                if x.donated:  # so the loop needs a copy of its own
                    buffers[position] = upload(download(buffers[position], x.type))
            return run(*buffers)

        return drive

    def _pure(self, piece: Graph) -> Executable:
        run = _built(piece, self._build)

        def checked(*inputs: Any) -> Sequence[Any]:
            outputs = run(*inputs)
            for x, buffer in zip(piece.outputs, outputs, strict=True):
                if self._has_nan(buffer, x.type):
                    raise FloatingPointError(self._blame(piece, inputs, x))
            return outputs

        return checked if settings.debug_nans else run

    def _has_nan(self, buffer: Any, type: ArrayType) -> bool:
        return type.kind in "fc" and bool(np.isnan(self._device._download(buffer, type)).any())

    def _blame(self, piece: Graph, inputs: Sequence[Any], result: Atom) -> str:
        """Run a piece again node by node, and follow a result's NaN back to where it began."""
        values: dict[Atom, Any] = dict(zip(piece.inputs, inputs, strict=True))
        sources: dict[Atom, Node] = {}
        for node in piece.nodes:
            one = _piece([node], node.outputs)
            made = _built(one, self._device._driver.prepare)(*map(values.get, one.inputs))
            values.update(zip(node.outputs, made, strict=True))
            source = next((sources[x] for x in node.inputs if x in sources), node)
            sources |= {x: source for x in node.outputs if self._has_nan(values[x], x.type)}
        if result not in sources:
            return f"{source_line()}: this call made a NaN, but not when it was run unfused"
        node = sources[result]
        one = _piece([node], node.outputs)
        if node.primitive in control.LOOPS_AND_BRANCHES:  # which raises from within
            self.link(one, (), lambda x: x.primitive is node.primitive)(
                *map(values.get, one.inputs)
            )
        # A plan that one line made serves other lines too.
        line = source_line() if node.line in (None, self._line) else node.line
        given = any(not x.on_host and self._has_nan(values[x], x.type) for x in one.inputs)
        return f"{line}: {node.primitive} {'was given' if given else 'made'} a NaN"


def _stacks(body: Graph, carries: int) -> list[int]:
    """List the inputs of a `repeat`'s body that it only replaces a part of, and hands on."""
    uses = Counter([*body.outputs, *(x for node in body.nodes for x in node.inputs)])
    updated: dict[Atom, Atom] = {
        x.output: x.inputs[0]
        for x in body.nodes
        if x.primitive is indexing.update and x.inputs[1].type.size < x.output.type.size
    }
    pairs = enumerate(zip(body.inputs[1:], body.outputs[:carries], strict=False), 1)
    return [n for n, (x, y) in pairs if updated.get(y) is x and uses[x] == uses[y] == 1]
