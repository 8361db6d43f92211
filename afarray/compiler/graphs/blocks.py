"""Joins the blocks that a loop's body writes into a constant or a tiny array.

The gradient of `split`, or of any slices of one axis, has this form. Each update would otherwise
be a stage that waits for the one before.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, join
from afarray.core.graph import Atom, Graph, Literal, rewrite
from afarray.core.primitive import Primitive
from afarray.core.types import Shape
from afarray.ops import indexing

_MOST = 16  # blocks of one array


def join_blocks(graph: Graph, model: CostModel) -> Graph:
    if model.repeated and any(node.primitive is indexing.update for node in graph.nodes):
        return rewrite(graph, _Builder())
    return graph


class _Builder(Simplifier):
    def __init__(self) -> None:
        super().__init__()
        self._joined: dict[tuple[Atom, int], list[Term]] = {}  # by the result and the axis

    def replace(
        self, primitive: Primitive, inputs: Sequence[Atom], params: Mapping[str, Any]
    ) -> Atom | None:
        if (simpler := super().replace(primitive, inputs, params)) is not None:
            return simpler
        if primitive not in (indexing.update, indexing.slice_) or set(params["steps"]) != {1}:
            return None
        x, writes = inputs[0], primitive is indexing.update
        shape = inputs[1].type.shape if writes else params["shape"]
        if not (window := _window(x.type.shape, shape, inputs[1 + writes :])):
            return None
        axis, start, stop = window
        short = axis == x.type.ndim - 1 and x.type.shape[axis] <= limits.SHORT_AXIS
        tiny = x in self.producers and (short or x.type.size <= limits.STATE_PER_POINT)
        cheap = tiny or self.uniform_value(x) is not None
        blocks = self._joined.get((x, axis), [Term(self, x)] * (writes and cheap))
        if not 0 < len(blocks) < _MOST:
            return None
        if not writes:
            return join(_parts(blocks, axis, start, stop), axis).atom
        after = _parts(blocks, axis, stop, x.type.shape[axis])
        blocks = [*_parts(blocks, axis, 0, start), Term(self, inputs[1]), *after]
        result = join(blocks, axis).atom
        self._joined[result, axis] = blocks
        return result


def _window(whole: Shape, shape: Shape, starts: Sequence[Atom]) -> tuple[int, int, int] | None:
    """Return the axis and the ends of a fixed window that leaves out part of just one axis."""
    axes = [axis for axis, extent in enumerate(whole) if shape[axis] != extent]
    if len(axes) != 1 or not isinstance(given := starts[axes[0]], Literal):
        return None
    (axis,) = axes
    start = min(max(int(given.value), 0), whole[axis] - shape[axis])
    return axis, start, start + shape[axis]


def _parts(blocks: list[Term], axis: int, start: int, stop: int) -> list[Term]:
    parts, first = [], 0
    for block in blocks:
        low, high = max(start - first, 0), min(stop - first, block.shape[axis])
        parts += [block.part(axis, low, high - low)] if low < high else []
        first += block.shape[axis]
    return parts
