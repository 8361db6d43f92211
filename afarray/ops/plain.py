"""Removes from a graph what only transformations need, leaving the primitives of devices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from afarray.core.dtypes import INT64
from afarray.core.graph import Atom, Graph, GraphBuilder, Literal, Variable, replay, rewrite
from afarray.core.primitive import Primitive
from afarray.core.types import Shape, array_type
from afarray.ops import control, elementwise, indexing, movement

_ZERO = Literal(0, INT64)
_REWRITTEN = {*control.LOOPS_AND_BRANCHES, control.stop_gradient, control.custom_linear}


def plain_graph(graph: Graph) -> Graph:
    """Inline calls, and turn scans and counted loops into `repeat`."""
    if any(node.primitive in _REWRITTEN or "graph" in node.params for node in graph.nodes):
        return rewrite(graph, _Builder())
    return graph


class _Builder(GraphBuilder):
    def add(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        if "graph" in params:  # a call, of whichever kind
            return replay(params["graph"], inputs, self.add)
        if primitive is control.stop_gradient:
            return inputs
        if primitive is control.custom_linear:
            raise TypeError(
                "a custom_vjp function has no forward-mode derivative; use grad or jacrev, or "
                "define it with custom_jvp"
            )
        if primitive is control.scan:
            return self._scan(inputs, **params)
        if primitive is control.while_:
            if params["counted"]:
                return self._counted(inputs, params["body"], params["carries"])
            params = {**params, **{name: plain_graph(params[name]) for name in ("test", "body")}}
        elif primitive is control.cond:
            params = {"branches": tuple(map(plain_graph, params["branches"]))}
        return super().add(primitive, inputs, params)

    def _cast(self, x: Atom, like: Atom) -> Atom:
        return self.emit(elementwise.convert, x, dtype=like.type.dtype, weak=like.type.weak)

    def _counted(self, inputs: Sequence[Atom], body: Graph, carries: int) -> Sequence[Atom]:
        start, stop, *rest = inputs
        inner, iteration = _Builder(), Variable(array_type((), INT64))
        given = [Variable(atom.type) for atom in (*rest, stop)]
        results = replay(body, [inner._cast(iteration, start), given[-1], *given[:-1]], inner.add)
        params = {"body": inner.finish([iteration, *given], results[2:]), "carries": carries - 2}
        bounds = self._cast(start, iteration), self._cast(stop, iteration)
        last = self.emit(elementwise.maximum, start, stop)
        return [last, stop, *super().add(control.repeat, [*bounds, *rest, stop], params)]

    def _scan(
        self,
        inputs: Sequence[Atom],
        body: Graph,
        carries: int,
        scanned: int,
        length: int,
        reverse: bool,
    ) -> Sequence[Atom]:
        """Each stacked result becomes one more carry, of which an iteration replaces one row."""
        stacks = [
            self.emit(movement.broadcast, Literal(0, y.dtype), shape=(length, *y.shape))
            for y in control.result_types(body)[carries:]
        ]
        state = [*inputs[:carries], *stacks]
        if not length:
            return state
        inner, iteration = _Builder(), Variable(array_type((), INT64))
        given = [Variable(atom.type) for atom in (*state, *inputs[carries:])]
        row = (
            inner.emit(elementwise.subtract, Literal(length - 1, INT64), iteration)
            if reverse
            else iteration
        )
        others = given[len(state) :]
        rows = [inner._read_row(x, row) for x in others[:scanned]]
        results = replay(body, [*given[:carries], *rows, *others[scanned:]], inner.add)
        for place in range(carries, len(state)):
            results[place] = inner._write_row(given[place], results[place], row)
        params = {"body": inner.finish([iteration, *given], results), "carries": len(state)}
        return super().add(
            control.repeat, [_ZERO, Literal(length, INT64), *state, *inputs[carries:]], params
        )

    def _read_row(self, x: Atom, row: Atom) -> Atom:
        starts, steps = _row_window(x.type.shape, row)
        window = self.emit(indexing.slice_, x, *starts, shape=(1, *x.type.shape[1:]), steps=steps)
        return self.emit(movement.reshape, window, shape=x.type.shape[1:])

    def _write_row(self, x: Atom, values: Atom, row: Atom) -> Atom:
        starts, steps = _row_window(x.type.shape, row)
        window = self.emit(movement.reshape, values, shape=(1, *values.type.shape))
        return self.emit(indexing.update, x, window, *starts, steps=steps)


def _row_window(shape: Shape, row: Atom) -> tuple[list[Atom], Shape]:
    return [row, *[_ZERO] * (len(shape) - 1)], (1,) * len(shape)
