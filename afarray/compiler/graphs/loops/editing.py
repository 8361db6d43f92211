"""Opens a loop so that a pass can change its body, carries and constants, and closes it again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from afarray.compiler.graphs.analysis import count_uses
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term
from afarray.core.graph import Atom, Graph, Literal, Node, Variable, replay
from afarray.core.primitive import Primitive
from afarray.ops import control, movement

_LOOPS = (control.repeat, control.while_)


class OpenLoop:
    """`outer` makes the graph around a loop, and `inner` its body."""

    def __init__(
        self, outer: Simplifier, kind: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> None:
        body, leading = params["body"], control.LEADING_SCALARS[kind]
        self.outer, self.inner, self.kind = outer, Simplifier(), kind
        self.bounds = inputs[:leading]
        self.index = body.inputs[: bool(leading)]  # which a `while` lacks
        given = body.inputs[len(self.index) :]
        # What each carry begins as, and what each constant is.
        self.outside: dict[Variable, Atom] = dict(zip(given, inputs[leading:], strict=True))
        results = replay(body, body.inputs, self.inner.add)
        self.carries: dict[Variable, Atom] = dict(zip(given, results, strict=False))  # to the next
        self.test: Graph | None = None  # whose inputs are among the body's
        if kind is control.while_:
            builder = Simplifier()
            self.test = builder.finish(given, replay(params["test"], given, builder.add))

    @property
    def constants(self) -> dict[Atom, Atom]:
        return {x: value for x, value in self.outside.items() if x not in self.carries}

    @property
    def body(self) -> Graph:
        return self.inner.finish([*self.index, *self.outside], self.carries.values())

    @property
    def iterations(self) -> range | None:
        known = [int(x.value) for x in self.bounds if isinstance(x, Literal)]
        return range(*known) if len(known) == 2 else None

    def take_in(self, atom: Atom) -> Variable:
        """Return a new input of the body. It is a constant unless it is added to `carries`."""
        variable = Variable(atom.type)
        self.outside[variable] = atom
        return variable

    def replace(self, node: Node, function: Callable[..., Term], *operands: Atom) -> None:
        """Have a function of values that precede a node give the elements of its result."""
        builder, place = Simplifier(), self.inner.nodes.index(node)
        new = function(*(Term(builder, x) for x in operands)).atom
        shaped = Node(movement.reshape, (new,), {"shape": node.output.type.shape}, node.outputs)
        self.inner.nodes[place : place + 1] = [*builder.nodes, shaped]

    def close(self) -> dict[Variable, Atom]:
        """Add the loop to the outer graph, and return what each carry ends as."""
        if not self.carries:
            return {}
        graphs = {"body": self.body, **({"test": self.test} if self.test else {})}
        read = {x for graph in graphs.values() for x in count_uses(graph)}
        given = [*self.carries, *(x for x in self.outside if x in read and x not in self.carries)]
        params: dict[str, Any] = {
            name: Graph((*self.index, *given), graph.nodes, graph.outputs)
            for name, graph in graphs.items()
        }
        params |= {"carries": len(self.carries), **({"counted": False} if self.test else {})}
        inputs = [*self.bounds, *(self.outside[x] for x in given)]
        return dict(zip(self.carries, self.outer.keep(self.kind, inputs, params), strict=True))


def edit_loops(graph: Graph, edit: Callable[[OpenLoop], Mapping[Variable, Atom]]) -> Graph:
    """Pass each loop of a graph to `edit`, which returns what its carries end as."""
    if not any(node.primitive in _LOOPS for node in graph.nodes):
        return graph
    builder = Simplifier()

    def add(primitive: Primitive, inputs: list[Atom], params: Mapping[str, Any]) -> Sequence[Atom]:
        if primitive not in _LOOPS:
            return builder.add(primitive, inputs, params)
        loop = OpenLoop(builder, primitive, inputs, params)
        carries = list(loop.carries)
        finals = edit(loop)
        return [finals[carry] for carry in carries]

    return builder.finish(graph.inputs, replay(graph, graph.inputs, add))
