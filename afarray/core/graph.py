"""Graphs of primitives: the one form in which work reaches a device."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from afarray.core.dtypes import DType
from afarray.core.location import user_line
from afarray.core.primitive import Primitive
from afarray.core.quiet import quiet
from afarray.core.settings import settings
from afarray.core.types import ArrayType, array_type


@dataclass(eq=False, slots=True)
class Variable:
    """An input of a graph or a result of a node.

    An input that is `on_host` arrives as a NumPy scalar of its dtype instead of a buffer. The
    buffer of one that is `donated` may be overwritten.
    """

    type: ArrayType
    on_host: bool = False
    donated: bool = False


class Literal:
    """A scalar constant. Two are equal when their dtypes and bits are, so 0.0 is not -0.0."""

    __slots__ = ("_key", "type", "value")

    def __init__(self, value: Any, dtype: DType, weak: bool = False) -> None:
        self.value = quiet().run(dtype.type, value)
        self.type = array_type((), dtype, weak)
        self._key = (self.type, self.value.tobytes())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return str(self.value)


Atom: TypeAlias = Variable | Literal


@dataclass(eq=False, slots=True)
class Node:
    """One application of a primitive. `line` is the user's, noted only while NaNs are sought."""

    primitive: Primitive
    inputs: tuple[Atom, ...]
    params: Mapping[str, Any]
    outputs: tuple[Variable, ...]
    line: str | None = None

    @property
    def output(self) -> Variable:
        (only,) = self.outputs
        return only


@dataclass(eq=False, slots=True)
class Graph:
    """A function, pure if a device sees it. A node comes after those whose results it reads."""

    inputs: tuple[Variable, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Atom, ...]
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __str__(self) -> str:
        names: dict[Atom, str] = {}

        def declare(variables: Iterable[Variable]) -> str:
            return ", ".join(
                f"{names.setdefault(v, f'v{len(names)}')}: {v.type}" for v in variables
            )

        def use(atoms: Iterable[Atom]) -> list[str]:
            return [names.get(atom) or repr(atom) for atom in atoms]

        lines = [f"graph({declare(self.inputs)}):"]
        for node in self.nodes:
            words = use(node.inputs) + [f"{key}={value}" for key, value in node.params.items()]
            line = f"{declare(node.outputs)} = {node.primitive}({', '.join(words)})"
            lines.append("  " + line.replace("\n", "\n    "))
        return "\n".join([*lines, f"  return {', '.join(use(self.outputs))}"])


class _Source(threading.local):
    line: str | None = None


_source = _Source()


def source_line() -> str:
    """Return the user's line that the present work comes from."""
    return _source.line or user_line()


def on_behalf_of(node: Node, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function, whose work then comes from a node's line."""
    previous, _source.line = _source.line, node.line
    try:
        return function(*args, **kwargs)
    finally:
        _source.line = previous


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Yield some nodes, and those of the graphs within them."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        for value in (*node.params.values(), *node.params.get("branches", ())):
            waiting += value.nodes if isinstance(value, Graph) else ()


class GraphBuilder:
    """Collects nodes in order, working out the type of each result."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def add(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Sequence[Atom]:
        types = primitive.result_types([atom.type for atom in inputs], params)
        line = source_line() if settings.debug_nans else None
        node = Node(primitive, tuple(inputs), params, tuple(map(Variable, types)), line)
        self.nodes.append(node)
        return node.outputs

    def emit(self, primitive: Primitive, *inputs: Atom, **params: Any) -> Atom:
        """Add a node that has one result."""
        (output,) = self.add(primitive, inputs, params)
        return output

    def finish(
        self, inputs: Iterable[Variable], outputs: Iterable[Atom], effects: bool = True
    ) -> Graph:
        """Return the graph, less the nodes that no output depends on, nor any of its `effects`."""
        results = tuple(outputs)
        live = set(results)
        kept = []
        for node in reversed(self.nodes):
            is_read = not live.isdisjoint(node.outputs)
            if is_read or (effects and any(x.params.get("effect") for x in walk([node]))):
                live.update(node.inputs)
                kept.append(node)
        return Graph(tuple(inputs), tuple(reversed(kept)), results)


def with_outputs(graph: Graph, outputs: Iterable[Atom], effects: bool = False) -> Graph:
    """Return the part of a graph that computes some of its values, and perhaps its effects."""
    builder = GraphBuilder()
    builder.nodes += graph.nodes
    return builder.finish(graph.inputs, outputs, effects)


def dependents(graph: Graph, sources: Iterable[Atom]) -> set[Atom]:
    """Return `sources` and every value that is computed from one of them."""
    found = set(sources)
    for node in graph.nodes:
        if not found.isdisjoint(node.inputs):
            found.update(node.outputs)
    return found


def replay(
    graph: Graph,
    arguments: Sequence[Any],
    apply: Callable[[Primitive, list[Any], Mapping[str, Any]], Sequence[Any]],
    literal: Callable[[Literal], Any] = lambda atom: atom,
) -> list[Any]:
    """Run a graph on values of any kind, with `apply` giving each primitive its meaning."""
    values: dict[Atom, Any] = dict(zip(graph.inputs, arguments, strict=True))

    def read(atoms: Iterable[Atom]) -> list[Any]:
        return [literal(atom) if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for node, dead in zip(graph.nodes, last_uses(graph), strict=True):
        call = node.primitive, read(node.inputs), node.params
        results = on_behalf_of(node, apply, *call) if node.line else apply(*call)
        values.update(zip(node.outputs, results, strict=True))
        for variable in dead:
            del values[variable]
    return read(graph.outputs)


def last_uses(graph: Graph) -> list[list[Variable]]:
    """List, for each node, the variables that nothing reads after it."""
    seen = set(graph.outputs)
    dead = []
    for node in reversed(graph.nodes):
        fresh = [a for a in dict.fromkeys(node.inputs) if isinstance(a, Variable) and a not in seen]
        seen.update(fresh)
        dead.append(fresh)
    return dead[::-1]


def rewrite(graph: Graph, builder: GraphBuilder) -> Graph:
    """Pass every node through `builder.add`, which may replace it."""
    return builder.finish(graph.inputs, replay(graph, graph.inputs, builder.add))
