"""Rough facts about each value of a graph, supposing that all before it is fused into it."""

from __future__ import annotations

from typing import NamedTuple

from afarray.compiler import target
from afarray.compiler.lower import is_fusable, is_movement, partial_reduce, rotate
from afarray.core.graph import Atom, Literal, Node
from afarray.ops import elementwise, indexing, movement, reductions


class Estimate(NamedTuple):
    cost: int  # of one element
    flat: bool  # every buffer behind it is read in order, so its axes merge with no division
    reduced: bool  # a reduction is behind it


_IN_MEMORY = Estimate(target.LOAD_COST, flat=True, reduced=False)
_FREE = Estimate(0, flat=True, reduced=False)


class Estimates:
    def __init__(self) -> None:
        self._known: dict[Atom, Estimate] = {}

    def __getitem__(self, atom: Atom) -> Estimate:
        free = isinstance(atom, Literal) or atom.on_host
        return _FREE if free else self._known.get(atom, _IN_MEMORY)

    def visit(self, node: Node) -> None:
        """Estimate a node's result. Its operands must have been visited."""
        if node.primitive is partial_reduce:
            self._known[node.output] = _IN_MEMORY._replace(reduced=True)
        if not is_fusable(node):
            return
        primitive, operands = node.primitive, [self[atom] for atom in node.inputs]
        cost = sum(operand.cost for operand in operands)
        flat = all(operand.flat for operand in operands)
        reduced = any(operand.reduced for operand in operands)
        if primitive in (reductions.reduce, reductions.argreduce):
            extent = node.inputs[0].type.size // node.output.type.size
            short = extent <= target.UNROLLED_REDUCTION
            cost, flat, reduced = (cost + 1) * extent if short else target.LOAD_COST, False, True
        elif primitive is movement.broadcast:
            flat = node.inputs[0].type.size in (1, node.output.type.size) and flat
        elif primitive in (movement.transpose, rotate, indexing.slice_, indexing.gather):
            flat = False
        elif not is_movement(node):
            cost += primitive.cost if isinstance(primitive, elementwise.Elementwise) else 1
        self._known[node.output] = Estimate(min(cost, target.MAX_COST), flat, reduced)
