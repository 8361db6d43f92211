"""Defines one element of a node's result by elements of its operands."""

from __future__ import annotations

from afarray.compiler.expressions import Expr, Loop, depth
from afarray.compiler.indices import Index, Indices
from afarray.core.dtypes import BOOL, INT64
from afarray.core.graph import Atom, Node
from afarray.core.primitive import primitive
from afarray.core.types import ArrayType, Shape, array_type
from afarray.ops import control, elementwise, indexing, movement, reductions


@primitive
def partial_reduce(x: ArrayType, *, axis: int, op: str, chunk: int, positions: bool) -> ArrayType:
    """Reduce each run of `chunk` elements of an axis; with `positions`, as `argreduce` does.

    Only the compiler makes these.
    """
    shape = (*x.shape[:axis], -(-x.shape[axis] // chunk), *x.shape[axis + 1 :])
    return array_type(shape, INT64 if positions else x.dtype)


@primitive
def partial_scatter(
    values: ArrayType, *indices: ArrayType, shape: Shape, op: str, chunk: int
) -> ArrayType:
    """Scatter each run of `chunk` values into an array of its own, which starts as `op`'s identity.

    Only the compiler makes these.
    """
    return array_type((-(-values.size // chunk), *shape), values.dtype)


@primitive
def rotate(x: ArrayType, *, axis: int, first: int) -> ArrayType:
    """Begin an axis at `first`, and go round. Only the compiler makes these."""
    return x


_MOVEMENT = {
    rotate,
    movement.broadcast,
    movement.reshape,
    movement.transpose,
    indexing.slice_,
    control.barrier,
}
REDUCTIONS = {reductions.reduce, reductions.argreduce}
_OTHER_FUSABLE = {movement.iota, indexing.gather, elementwise.convert, elementwise.bitcast}


def is_movement(node: Node) -> bool:
    """Tell a node that only rewrites indices."""
    return node.primitive in _MOVEMENT


def is_fusable(node: Node) -> bool:
    """Tell a node whose elements can be computed one by one, wherever they are needed."""
    kind = node.primitive
    return (
        isinstance(kind, elementwise.Elementwise)
        or kind in _MOVEMENT
        or kind in REDUCTIONS
        or kind in _OTHER_FUSABLE
    )


def reduced_axis(node: Node) -> int:
    """Return the one axis that a reduction has once it is decomposed."""
    (axis,) = node.params.get("axes") or (node.params["axis"],)
    return axis


class Lowering(Indices):
    """Makes the expressions that define elements."""

    def define(self, node: Node, index: Index, unroll: bool = False) -> Expr:
        """Return the element of a fusable node. With `unroll`, a reduction needs no loop."""
        kind, dtype = node.primitive, node.output.type.dtype
        if is_movement(node):
            return self.element(node.inputs[0], self.moved_index(node, index))
        if kind is movement.iota:
            return self.make("position", index, dtype)
        if kind is indexing.gather:
            x, *indices = node.inputs
            return self.element(x, self.indirect_index(x.type.shape, indices, index))
        if kind is partial_reduce:
            return self._partial_reduction(node, index)
        if kind in REDUCTIONS:
            return self._unrolled(node, index) if unroll else self._reduction(node, index)
        return self.make(kind.name, [self.element(atom, index) for atom in node.inputs], dtype)

    def moved_index(self, node: Node, index: Index) -> Index:
        """Return where in its operand a movement finds an element."""
        source, result = node.inputs[0].type.shape, node.output.type.shape
        if node.primitive is rotate:
            axis = node.params["axis"]
            moved = self.modulo(self.linear([(index[axis], 1)], node.params["first"]), source[axis])
            return (*index[:axis], moved, *index[axis + 1 :])
        if node.primitive is control.barrier:
            return index
        if node.primitive is movement.broadcast:
            aligned = zip(index[len(index) - len(source) :], source, strict=True)
            return tuple(part if extent > 1 else self.number(0) for part, extent in aligned)
        if node.primitive is movement.transpose:
            return tuple(index[node.params["axes"].index(axis)] for axis in range(len(index)))
        if node.primitive is movement.reshape:
            return self._reshaped_index(index, result, source)
        return self.window_index(source, node.inputs[1:], result, node.params["steps"], index)

    def _reshaped_index(self, index: Index, shape: Shape, source: Shape) -> Index:
        """Match runs of axes with equal sizes, so that axes left alone need no arithmetic."""
        result: list[Expr] = []
        begin = end = 0
        run: list[int] = []
        have = want = 1
        for extent in source:
            run.append(extent)
            want *= extent
            while have < want:
                have *= shape[end]
                end += 1
            if have == want:
                result += self.unravel(self.address(index[begin:end], shape[begin:end]), tuple(run))
                begin, run = end, []
        return tuple(result)

    def window_index(
        self, whole: Shape, starts: tuple[Atom, ...], window: Shape, steps: Shape, index: Index
    ) -> Index:
        parts = []
        for extent, start, count, step, part in zip(
            whole, starts, window, steps, index, strict=True
        ):
            first = self.clamp(self.element(start, ()), *indexing.start_range(extent, count, step))
            parts.append(self.linear([(first, 1), (part, step)]))
        return tuple(parts)

    def indirect_index(self, whole: Shape, indices: list[Atom], index: Index) -> Index:
        rank = indices[0].type.ndim
        leading = [
            self.clamp(self.element(atom, index[:rank]), 0, extent - 1)
            for atom, extent in zip(indices, whole, strict=False)
        ]
        return (*leading, *index[rank:])

    def indices_in_range(self, whole: Shape, indices: list[Atom], index: Index) -> Expr:
        tests = []
        for atom, extent in zip(indices, whole, strict=False):
            value = self.element(atom, index[: atom.type.ndim])
            if extent >= 2 ** (8 * value.dtype.itemsize - 1):
                value = self.make("convert", [value], INT64)
            tests.append(self.make("less_equal", [self.constant(0, value.dtype), value], BOOL))
            tests.append(self.make("less", [value, self.constant(extent, value.dtype)], BOOL))
        result = tests[0]
        for test in tests[1:]:
            result = self.make("bitwise_and", [result, test], BOOL)
        return result

    def _loop_within(self, index: Index, extent: int) -> Loop:
        return self.loop(max((part.scope for part in index), key=depth, default=None), extent)

    def _reduction(self, node: Node, index: Index) -> Expr:
        (x,), axis = node.inputs, reduced_axis(node)
        loop = self._loop_within(index, x.type.shape[axis])
        term = self.element(x, (*index[:axis], self.linear([(loop, 1)]), *index[axis:]))
        args = (self.number(loop.extent), term)
        return self.make(
            node.primitive.name, args, node.output.type.dtype, (node.params["op"], loop)
        )

    def _partial_reduction(self, node: Node, index: Index) -> Expr:
        (x,), axis, chunk = node.inputs, node.params["axis"], node.params["chunk"]
        loop = self._loop_within(index, chunk)
        along = self.linear([(index[axis], chunk), (loop, 1)])
        count = self.smaller(self.linear([(index[axis], -chunk)], x.type.shape[axis]), chunk)
        args = (count, self.element(x, (*index[:axis], along, *index[axis + 1 :])))
        detail = (node.params["op"], loop)
        if not node.params["positions"]:
            return self.make("reduce", args, x.type.dtype, detail)
        before = self.make("position", [self.linear([(index[axis], chunk)])], INT64)
        return self.make("add", [self.make("argreduce", args, INT64, detail), before], INT64)

    def _unrolled(self, node: Node, index: Index) -> Expr:
        (x,), axis, op = node.inputs, reduced_axis(node), node.params["op"]
        dtype = x.type.dtype
        terms = [
            self.element(x, (*index[:axis], self.number(turn), *index[axis:]))
            for turn in range(x.type.shape[axis])
        ]
        total, position = terms[0], self.constant(0, INT64)
        for turn, term in enumerate(terms[1:], 1):
            if node.primitive is reductions.argreduce:
                wins = self.make(f"beats_{op}", [term, total], BOOL)
                position = self.make("select", [wins, self.constant(turn, INT64), position], INT64)
            total = self.make(op, [total, term], dtype)
        return position if node.primitive is reductions.argreduce else total
