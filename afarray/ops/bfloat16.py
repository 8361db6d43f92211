"""Removes bfloat16 from a graph: devices hold its bits as uint16, and compute in float32."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from afarray.core.dtypes import FLOAT32, INT16, INT32, UINT16, is_bfloat16
from afarray.core.graph import Atom, Graph, GraphBuilder, Literal, Node, Variable, walk
from afarray.ops import attention, control, elementwise, indexing, movement

_MOVES = {
    *(movement.broadcast, movement.reshape, movement.transpose, movement.concat),
    *(indexing.slice_, indexing.update, indexing.gather),
    *(elementwise.select, elementwise.bitcast, control.barrier, *control.LOOPS_AND_BRANCHES),
    *(attention.attention, attention.attention_gradient),  # which take the bits
}


def without_bfloat16(graph: Graph) -> Graph:
    """Each primitive's result is rounded once, so a sum or a product is added up in float32."""
    if not (_any(graph.inputs + graph.outputs) or any(map(_touches, walk(graph.nodes)))):
        return graph
    builder = GraphBuilder()
    inputs = [Variable(x.type.stored(), x.on_host, x.donated) for x in graph.inputs]
    held: dict[Atom, Atom] = dict(zip(graph.inputs, inputs, strict=True))

    def read(atom: Atom) -> Atom:
        if not isinstance(atom, Literal):
            return held[atom]
        return Literal(atom.value.view(UINT16), UINT16) if _any([atom]) else atom

    for node in graph.nodes:
        operands = list(map(read, node.inputs))
        moves = node.primitive in _MOVES or node.params.get("op") == "set"
        params = {name: _parameter(value) for name, value in node.params.items()}
        if "dtype" in params and is_bfloat16(params["dtype"]):
            params["dtype"] = UINT16 if moves else FLOAT32
        add = _move if moves or not _touches(node) else _compute
        held.update(zip(node.outputs, add(builder, node, operands, params), strict=True))
    return builder.finish(inputs, map(read, graph.outputs))


def _any(atoms: Sequence[Atom]) -> bool:
    return any(is_bfloat16(atom.type.dtype) for atom in atoms)


def _touches(node: Node) -> bool:
    return _any(node.inputs + node.outputs)


def _parameter(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_parameter, value))
    return without_bfloat16(value) if isinstance(value, Graph) else value


def _move(builder: GraphBuilder, node: Node, operands: list[Atom], params: Any) -> Sequence[Atom]:
    return builder.add(node.primitive, operands, params)


def _compute(builder: GraphBuilder, node: Node, operands: list[Atom], params: Any) -> list[Atom]:
    def cast(how: elementwise.Elementwise, atoms: Sequence[Atom], like: Any) -> list[Atom]:
        pairs = zip(atoms, like, strict=True)
        return [builder.emit(how, x) if _any([model]) else x for x, model in pairs]

    wide = cast(elementwise.from_bfloat16, operands, node.inputs)
    results = builder.add(node.primitive, wide, params)
    if node.primitive is elementwise.nextafter:
        results = [_whole_step(builder, *results)]
    return cast(elementwise.to_bfloat16, results, node.outputs)


def _whole_step(builder: GraphBuilder, x: Atom) -> Atom:
    """Stretch a float32's step away from a bfloat16, which is its low half, to bfloat16's."""
    emit = builder.emit
    step = bits = emit(elementwise.bitcast, x, dtype=INT32)
    for dtype in (INT16, INT32):
        step = emit(elementwise.convert, step, dtype=dtype, weak=False)
    factor = emit(movement.broadcast, Literal(2**16 - 1, INT32), shape=x.type.shape)
    moved = emit(elementwise.add, bits, emit(elementwise.multiply, step, factor))
    return emit(elementwise.bitcast, moved, dtype=FLOAT32)
