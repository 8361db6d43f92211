"""Rewrites counted loops so that they carry no more than they must."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from afarray.compiler.graphs.analysis import count_uses
from afarray.compiler.graphs.simplify import Simplifier
from afarray.core.graph import Atom, Graph, Literal, Node, Variable, replay, rewrite, with_outputs
from afarray.core.primitive import Primitive
from afarray.ops import control, elementwise


def tidy_loops(graph: Graph) -> Graph:
    if not any(node.primitive is control.repeat for node in graph.nodes):
        return graph
    builder, uses, nodes = Simplifier(), count_uses(graph), iter(graph.nodes)

    def add(primitive: Primitive, inputs: list[Atom], params: Mapping[str, Any]) -> Sequence[Atom]:
        wanted = [number for number, output in enumerate(next(nodes).outputs) if uses[output]]
        if primitive is control.repeat:
            return _tidy(builder, inputs, wanted, **params)
        return builder.add(primitive, inputs, params)

    return builder.finish(graph.inputs, replay(graph, graph.inputs, add))


def _tidy(
    outer: Simplifier, inputs: list[Atom], wanted: list[int], *, body: Graph, carries: int
) -> list[Atom]:
    """Drop the carries that nothing reads, that never change, or that only count the iterations."""
    start, stop, *operands = inputs
    if isinstance(start, Literal) and isinstance(stop, Literal) and stop.value <= start.value:
        return operands[:carries]
    simplifier = Simplifier()
    body = rewrite(body, simplifier)
    given = body.inputs[1:]
    strides = {n: _stride(simplifier, given[n], body.outputs[n]) for n in range(carries)}
    changing = [n for n in range(carries) if strides[n] is None and body.outputs[n] is not given[n]]
    kept = _needed(body, changing, wanted)

    inner, iteration = Simplifier(), Variable(body.inputs[0].type)
    state = {number: Variable(given[number].type) for number in kept}
    constants: dict[Atom, Variable] = {}

    def inside(atom: Atom) -> Atom:
        value = outer.uniform_value(atom)
        if value is not None:
            return inner.filled(value, atom.type.shape, atom.type.dtype)
        return constants.setdefault(atom, Variable(atom.type))

    arguments = [state.get(number) or inside(atom) for number, atom in enumerate(operands)]
    results, last = operands[:carries], outer.emit(elementwise.maximum, start, stop)
    for number, stride in strides.items():
        if stride is not None:
            arguments[number] = _advanced(
                inner, arguments[number], stride, inside(start), iteration
            )
            results[number] = _advanced(outer, operands[number], stride, start, last)
    if not kept:
        return results
    needed = with_outputs(body, [body.outputs[number] for number in kept])
    outputs = replay(needed, [iteration, *arguments], inner.add)
    body = inner.finish([iteration, *state.values()], outputs)
    uses = count_uses(body)
    read = {atom: variable for atom, variable in constants.items() if uses[variable]}
    first = [operands[number] for number in kept]
    params = {
        "body": Graph((*body.inputs, *read.values()), body.nodes, body.outputs),
        "carries": len(first),
    }
    finals = outer.keep(control.repeat, [start, stop, *first, *read], params)
    for number, final in zip(kept, finals, strict=True):
        results[number] = final
    return results


def _stride(builder: Simplifier, before: Atom, after: Atom) -> Literal | None:
    """Return the constant that each iteration adds to an integer scalar, if that is all it does."""
    node = builder.producers.get(after)
    if node and node.primitive is elementwise.add and node.inputs[0] is before:
        if isinstance(node.inputs[1], Literal) and before.type.dtype.kind in "iu":
            return node.inputs[1]
    return None


def _advanced(
    builder: Simplifier, first: Atom, stride: Literal, start: Atom, iteration: Atom
) -> Atom:
    done = builder.convert(builder.emit(elementwise.subtract, iteration, start), first.type.dtype)
    return builder.emit(elementwise.add, first, builder.emit(elementwise.multiply, done, stride))


def _needed(body: Graph, changing: list[int], wanted: list[int]) -> list[int]:
    """List the changing carries that the wanted ones depend on, over any number of iterations."""
    sources: dict[Atom | Node, Sequence[Atom | Node]] = {x: x.inputs for x in body.nodes}
    sources |= {variable: (node,) for node in body.nodes for variable in node.outputs}
    sources |= {body.inputs[1 + n]: (body.outputs[n],) for n in changing}
    reached: set[Atom | Node] = set()
    waiting: list[Atom | Node] = [body.inputs[1 + n] for n in wanted]
    while waiting:
        if (atom := waiting.pop()) not in reached:
            reached.add(atom)
            waiting += sources.get(atom, ())
    return [n for n in changing if body.inputs[1 + n] in reached]
