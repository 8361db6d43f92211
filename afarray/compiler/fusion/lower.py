"""Defines one element of a node's result by elements of its operands."""

from __future__ import annotations

import itertools

from afarray.compiler.primitives import (
    BEATS,
    REDUCTIONS,
    combiner,
    is_movement,
    partial_reduce,
    reduced_axis,
    reread,
    rotate,
)
from afarray.compiler.stages.expressions import Expr, Loop, Op, depth
from afarray.compiler.stages.indices import Index, Indices
from afarray.core.dtypes import BOOL, INT64
from afarray.core.graph import Atom, Node
from afarray.core.types import Shape
from afarray.ops import control, elementwise, indexing, movement, reductions


def pieces_reached(concat: Node, index: Index) -> list[tuple[int, Atom]]:
    """List the pieces that an index can fall in, each with the position at which it starts."""
    axis = concat.params["axis"]
    edges = itertools.accumulate((piece.type.shape[axis] for piece in concat.inputs), initial=0)
    return [
        (start, piece)
        for (start, end), piece in zip(itertools.pairwise(edges), concat.inputs, strict=True)
        if start <= index[axis].high and index[axis].low < end
    ]


class Lowering(Indices):
    """Makes the expressions that define elements."""

    def define(self, node: Node, index: Index, unroll: bool = False) -> Expr:
        """Return the element of a fusable node. With `unroll`, a reduction needs no loop."""
        kind, dtype = node.primitive, node.output.type.dtype
        if is_movement(node):
            return self.element(node.inputs[0], self.moved_index(node, index))
        if kind is movement.iota:
            return self.make(Op.POSITION, index, dtype)
        if kind is indexing.gather:
            x, *indices = node.inputs
            return self.element(x, self.indirect_index(x.type.shape, indices, index))
        if kind is movement.concat:
            return self._joined(node, index)
        if kind is partial_reduce:
            return self._partial_reduction(node, index)
        if kind in REDUCTIONS:
            return self._unrolled(node, index) if unroll else self._reduction(node, index)
        return self.make(kind, [self.element(atom, index) for atom in node.inputs], dtype)

    def _joined(self, node: Node, index: Index) -> Expr:
        """Choose by position. Each piece is read, at the nearest place that it has."""
        axis, dtype = node.params["axis"], node.output.type.dtype
        along, value = index[axis], None
        for start, piece in pieces_reached(node, index):
            within, last = self.linear([(along, 1)], -start), piece.type.shape[axis] - 1
            position = self.make(Op.POSITION, [within], INT64)
            place = self.clamp(position, 0, last)
            element = self.element(piece, (*index[:axis], place, *index[axis + 1 :]))
            before = self.make(elementwise.less, [position, self.constant(0, INT64)], BOOL)
            value = (
                self.make(elementwise.select, [before, value, element], dtype) if value else element
            )
        assert value
        return value

    def moved_index(self, node: Node, index: Index) -> Index:
        """Return where in its operand a movement finds an element."""
        source, result = node.inputs[0].type.shape, node.output.type.shape
        if node.primitive is rotate:
            axis = node.params["axis"]
            moved = self.modulo(self.linear([(index[axis], 1)], node.params["first"]), source[axis])
            return (*index[:axis], moved, *index[axis + 1 :])
        if node.primitive in (control.barrier, reread):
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
                value = self.make(elementwise.convert, [value], INT64)
            tests.append(
                self.make(elementwise.less_equal, [self.constant(0, value.dtype), value], BOOL)
            )
            tests.append(
                self.make(elementwise.less, [value, self.constant(extent, value.dtype)], BOOL)
            )
        result = tests[0]
        for test in tests[1:]:
            result = self.make(elementwise.bitwise_and, [result, test], BOOL)
        return result

    def _loop_within(self, index: Index, extent: int) -> Loop:
        return self.loop(max((part.scope for part in index), key=depth, default=None), extent)

    def _reduction(self, node: Node, index: Index) -> Expr:
        (x,), axis = node.inputs, reduced_axis(node)
        loop = self._loop_within(index, x.type.shape[axis])
        term = self.element(x, (*index[:axis], self.linear([(loop, 1)]), *index[axis:]))
        args = (self.number(loop.extent), term)
        op = Op.REDUCE if node.primitive is reductions.reduce else Op.ARGREDUCE
        return self.make(op, args, node.output.type.dtype, (combiner(node), loop))

    def _partial_reduction(self, node: Node, index: Index) -> Expr:
        (x,), axis, chunk = node.inputs, node.params["axis"], node.params["chunk"]
        loop = self._loop_within(index, chunk)
        along, count = self.in_piece(index[axis], loop, chunk, x.type.shape[axis])
        args = (count, self.element(x, (*index[:axis], along, *index[axis + 1 :])))
        detail = (combiner(node), loop)
        if not node.params["positions"]:
            return self.make(Op.REDUCE, args, x.type.dtype, detail)
        before = self.make(Op.POSITION, [self.linear([(index[axis], chunk)])], INT64)
        return self.make(
            elementwise.add, [self.make(Op.ARGREDUCE, args, INT64, detail), before], INT64
        )

    def _unrolled(self, node: Node, index: Index) -> Expr:
        (x,), axis, op = node.inputs, reduced_axis(node), combiner(node)
        dtype = x.type.dtype
        terms = [
            self.element(x, (*index[:axis], self.number(iteration), *index[axis:]))
            for iteration in range(x.type.shape[axis])
        ]
        total, position = terms[0], self.constant(0, INT64)
        for iteration, term in enumerate(terms[1:], 1):
            if node.primitive is reductions.argreduce:
                wins = self.make(BEATS[op], [term, total], BOOL)
                position = self.make(
                    elementwise.select, [wins, self.constant(iteration, INT64), position], INT64
                )
            total = self.make(op, [total, term], dtype)
        return position if node.primitive is reductions.argreduce else total
