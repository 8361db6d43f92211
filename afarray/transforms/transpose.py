"""Runs a linear graph backwards, which turns forward-mode derivatives into reverse-mode ones."""

from __future__ import annotations

from collections.abc import Sequence

from afarray.core.array import Array
from afarray.core.graph import Atom, Graph, Literal, dependents, on_behalf_of
from afarray.runtime.bind import bind, from_literal
from afarray.transforms.common import RuleTable, presence

# rule(cotangents, operands, **params) returns a cotangent, or None, for each operand.
TRANSPOSE_RULES = RuleTable("transpose, so a custom derivative must not apply it to a tangent")


class Unknown:
    """An operand that the graph is linear in."""

    def __init__(self, atom: Atom, cotangents: dict[Atom, Array]) -> None:
        self.type = atom.type
        self._atom = atom
        self._cotangents = cotangents

    def take(self) -> Array | None:
        """Hand over the cotangent gathered so far, which the rule's result must then include.

        A rule that touches a small part of a large array adds to this in place. Adding an array
        of zeros with one element set would make a loop of such reads quadratic.
        """
        return self._cotangents.pop(self._atom, None)


def backward_pass(
    graph: Graph,
    known: Sequence[Array | None],
    cotangents: Sequence[Array | None],
    initial: Sequence[Array | None] = (),
) -> list[Array | None]:
    """Return the cotangent of each input that is None in `known`, added to any `initial` one."""
    values: dict[Atom, Array] = {
        variable: x for variable, x in zip(graph.inputs, known, strict=True) if x is not None
    }
    linear = dependents(graph, (variable for variable in graph.inputs if variable not in values))
    sums: dict[Atom, Array] = {}

    def read(atom: Atom) -> Array:
        return from_literal(atom) if isinstance(atom, Literal) else values[atom]

    def gather(atoms: Sequence[Atom], parts: Sequence[Array | None]) -> None:
        for atom, part in zip(atoms, parts, strict=False):
            if part is not None and atom in linear:
                sums[atom] = sums[atom] + part if atom in sums else part

    for node in graph.nodes:
        if node.outputs and node.outputs[0] not in linear:
            results = bind(node.primitive, list(map(read, node.inputs)), node.params)
            values.update(zip(node.outputs, results, strict=True))
    gather(graph.inputs, initial)
    gather(graph.outputs, cotangents)
    for node in reversed(graph.nodes):
        incoming = [sums.pop(variable, None) for variable in node.outputs]
        if any(presence(incoming)):
            operands = [
                Unknown(atom, sums) if atom in linear else read(atom) for atom in node.inputs
            ]
            rule = TRANSPOSE_RULES[node.primitive]
            gather(node.inputs, on_behalf_of(node, rule, incoming, operands, **node.params))
    return [sums.get(variable) for variable in graph.inputs]
