"""Rough facts about each value of a graph, supposing that all before it is fused into it."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import NamedTuple

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.primitives import (
    REDUCTIONS,
    is_fusable,
    is_movement,
    partial_reduce,
    reread,
    rotate,
)
from afarray.core.graph import Atom, Literal, Node
from afarray.core.types import Shape
from afarray.ops import elementwise, indexing, movement


class Estimate(NamedTuple):
    cost: int  # of one element
    breaks: int = 0  # bit n is set if merging axes n and n + 1 would take a division
    reduced: bool = False  # a reduction is behind it
    spread: bool = False  # the elements along its last axis share costly work
    shares: bool = False  # they do so in each term of a reduction
    seams: frozenset[int] = frozenset()  # where along its last axis pieces behind it meet
    tiled: bool = False  # it is among the terms of a tiled product

    @property
    def flat(self) -> bool:
        return not self.breaks


_IN_MEMORY, _FREE = Estimate(limits.LOAD_COST), Estimate(0)
_EVERYWHERE = -1


class Estimates:
    def __init__(self, model: CostModel, nodes: Iterable[Node] = ()) -> None:
        self._longest = model.longest_unrolled
        self._known: dict[Atom, Estimate] = {}
        for node in nodes:
            self.visit(node)

    def __getitem__(self, atom: Atom) -> Estimate:
        return self._known.get(atom, _IN_MEMORY if atom.type.shape else _FREE)

    def visit(self, node: Node) -> None:
        """Estimate a node's result. Its operands must have been visited."""
        primitive, operands = node.primitive, [self[atom] for atom in node.inputs]
        seams = self._seams(node)
        if primitive is movement.concat:
            self._known[node.output] = _IN_MEMORY._replace(seams=seams)
        if primitive is reread:
            self._known[node.output] = _IN_MEMORY._replace(tiled=True)
            return
        if not is_fusable(node) and primitive is not partial_reduce:
            return
        cost = sum(operand.cost for operand in operands)
        breaks = functools.reduce(operator.or_, (operand.breaks for operand in operands), 0)
        reduced = any(operand.reduced for operand in operands)
        result = node.output.type
        last = result.shape[-1:]
        aligned = [self[atom] for atom in node.inputs if atom.type.shape[-1:] == last]
        spread, shares = any(x.spread for x in aligned), any(x.shares for x in aligned)
        if primitive is partial_reduce:
            cost, breaks, reduced, shares = limits.LOAD_COST, 0, True, spread
        elif primitive in REDUCTIONS:
            extent = node.inputs[0].type.size // result.size
            cost = (cost + 1) * extent if extent <= self._longest else limits.LOAD_COST
            spread &= not operands[0].tiled  # whose last axis is never written out
            breaks, reduced, shares = _EVERYWHERE, True, spread
        elif primitive is movement.broadcast:
            if (source := node.inputs[0].type).size == result.size:
                breaks = breaks and _EVERYWHERE
            else:
                breaks = _stretched(breaks, source.shape, result.shape)
            along_last = node.inputs[0].type.size > 1 and not aligned
            spread |= along_last and cost > limits.CHEAP_COST and result.shape[-1] <= self._longest
        elif primitive in (movement.transpose, rotate, indexing.slice_, indexing.gather):
            breaks = _EVERYWHERE
        elif primitive is movement.reshape:
            breaks = breaks and _EVERYWHERE
        elif not is_movement(node):
            cost += primitive.cost if isinstance(primitive, elementwise.Elementwise) else 1
        tiled = primitive not in (*REDUCTIONS, partial_reduce) and any(x.tiled for x in operands)
        self._known[node.output] = Estimate(
            min(cost, limits.MAX_COST), breaks, reduced, spread, shares, seams, tiled
        )

    def _seams(self, node: Node) -> frozenset[int]:
        shape, kind = node.outputs[0].type.shape, node.primitive
        if kind is movement.concat and node.params["axis"] == len(shape) - 1:
            return frozenset(itertools.accumulate(x.type.shape[-1] for x in node.inputs[:-1]))
        if kind is indexing.slice_ and shape and node.params["steps"][-1] == 1:
            if isinstance(start := node.inputs[-1], Literal):
                moved = (seam - int(start.value) for seam in self[node.inputs[0]].seams)
                return frozenset(seam for seam in moved if 0 < seam < shape[-1])
        aligned = (self[x].seams for x in node.inputs if x.type.shape[-1:] == shape[-1:])
        return frozenset().union(*aligned)


def _stretched(breaks: int, old: Shape, new: Shape) -> int:
    """Return the breaks after a broadcast. Two axes merge if it stretches both, or neither."""
    added = len(new) - len(old)
    kept = [n >= added and old[n - added] == extent > 1 for n, extent in enumerate(new)]
    pairs = enumerate(itertools.pairwise(kept))
    return sum(1 << n for n, (a, b) in pairs if a != b or (a and breaks << added >> n & 1))
