"""Computes values of a counted loop's body outside it, for all iterations at once."""

from __future__ import annotations

from collections.abc import Collection

from afarray.compiler import cost as limits
from afarray.compiler.graphs.analysis import computed_from, row_index
from afarray.compiler.graphs.loops.editing import OpenLoop
from afarray.compiler.graphs.terms import Term
from afarray.compiler.primitives import REDUCTIONS, is_fusable, is_movement
from afarray.core.dtypes import INT64
from afarray.core.graph import Atom, Graph, Literal, Node, with_outputs
from afarray.ops import control, indexing, linalg, movement, reductions

_SHIFTED = {  # how a parameter changes with one more leading axis
    "axis": lambda axis: axis + 1,
    "axes": lambda axes: tuple(axis + 1 for axis in axes),
}


def spans_first_axis(node: Node) -> bool:
    combines = node.primitive in (*REDUCTIONS, reductions.cumulate)
    return combines and 0 in node.params.get("axes", (node.params.get("axis"),))


def couples(node: Node) -> bool:
    """Tell a product or a reduction that takes a stage, or that spans a batch, in each step."""
    if node.primitive is linalg.matmul:
        (rows, inner), columns = node.inputs[0].type.shape[-2:], node.output.type.shape[-1]
        return rows * inner * columns > limits.SHORT_AXIS**3
    if node.primitive not in REDUCTIONS:
        return False
    longest = limits.SHORT_AXIS if spans_first_axis(node) else limits.STATE_PER_POINT
    return node.inputs[0].type.size > longest * node.output.type.size


class Stacks:
    """A stack has a value's elements for each `row`: the loop's index, or that counted down.

    `free` holds the values that follow from the row and the constants alone.
    """

    def __init__(self, loop: OpenLoop, iterations: range) -> None:
        self.loop, self.body, self.count = loop, loop.body, len(iterations)
        self.first, self.row = iterations.start, row_index(self.body, iterations)
        kept = sum(x.type.nbytes for x in loop.outside if x.type.shape[:1] == (self.count,))
        self._spare_bytes = max(limits.SPARE_BYTES, 2 * kept)  # for what is stacked besides
        self.steady = computed_from(self.body, loop.constants, _is_plain)
        self.free = computed_from(self.body, {*self.steady, self.row}, self.can_stack)
        self._constants = loop.constants
        self._rows = Term(loop.outer, loop.outer.emit(movement.iota, size=self.count, dtype=INT64))
        self.known: dict[Atom, Term] = {self.row: self._rows + self.first}

    def reserve(self, atoms: Collection[Atom]) -> bool:
        """Take the memory for some stacks, if there is enough."""
        wanted = self.count * sum(atom.type.nbytes for atom in atoms)
        enough = wanted <= self._spare_bytes
        self._spare_bytes -= wanted * enough
        return enough

    def can_stack(self, node: Node) -> bool:
        kind, varies = node.primitive, [not self._is_steady(x) for x in node.inputs]
        if not (_is_plain(node) or kind in (linalg.matmul, movement.concat)):
            return False
        if not is_movement(node) and self.count * node.output.type.nbytes > self._spare_bytes:
            return False
        if kind is indexing.slice_ and any(varies[1:]):
            return node.params["shape"][0] == 1 and not any((varies[0], *varies[2:]))
        return not (kind is indexing.gather and varies[0])

    def __getitem__(self, atom: Atom) -> Term:
        """Return the stack of a value that follows from the `known` ones."""
        nodes = tuple(
            node for node in self.body.nodes if self.known.keys().isdisjoint(node.outputs)
        )
        for node in with_outputs(Graph((), nodes, ()), [atom]).nodes:
            if node.output in self.steady:
                inputs = [self._steady(x).atom for x in node.inputs]
                self._constants[node.output] = self.loop.outer.emit(
                    node.primitive, *inputs, **node.params
                )
            else:
                self.known[node.output] = self._stacked(node)
        return self._stack(atom)

    def _is_steady(self, atom: Atom) -> bool:
        return isinstance(atom, Literal) or atom in self.steady

    def _steady(self, atom: Atom) -> Term:
        return Term(self.loop.outer, self._constants.get(atom, atom))

    def _stack(self, atom: Atom) -> Term:
        if self._is_steady(atom):
            return self._steady(atom).broadcast((self.count, *atom.type.shape))
        return self.known[atom]

    def _stacked(self, node: Node) -> Term:
        kind, shape = node.primitive, (self.count, *node.output.type.shape)
        x, *others = map(self._stack, node.inputs)
        if kind is movement.reshape:
            return x.reshape(shape)
        if kind is movement.broadcast:
            ones = (1,) * (len(shape) - len(x.shape))
            return x.reshape((self.count, *ones, *x.shape[1:])).broadcast(shape)
        if kind is movement.transpose:
            return x.then(kind, axes=(0, *_SHIFTED["axes"](node.params["axes"])))
        if kind is indexing.gather:
            return self._steady(node.inputs[0]).then(kind, *others)
        if kind is indexing.slice_:
            return self._sliced(node)
        if kind is linalg.matmul and len(shape) == 3:
            if self._is_steady(node.inputs[1]):
                return _times(x, self._steady(node.inputs[1]))
            if self._is_steady(node.inputs[0]):
                left = self._steady(node.inputs[0])
                return _times(others[0].transposed, left.transposed).transposed
        params = {k: _SHIFTED[k](v) if k in _SHIFTED else v for k, v in node.params.items()}
        return x.then(kind, *others, **params)

    def _sliced(self, node: Node) -> Term:
        whole, *starts = node.inputs
        x, zero = self._stack(whole), Literal(0, INT64)
        if starts and not self._is_steady(starts[0]):
            x, rows, starts = self._steady(whole), self.known[starts[0]], [zero, *starts[1:]]
            in_order = rows.atom is self._rows.atom and x.shape[0] == self.count
            x = x if in_order else x.then(indexing.gather, rows)
            x = x.reshape((self.count, 1, *x.shape[1:]))
        window = {"shape": (self.count, *node.params["shape"]), "steps": (1, *node.params["steps"])}
        return x.then(indexing.slice_, *map(self._steady, (zero, *starts)), **window)


def _is_plain(node: Node) -> bool:
    """What follows a barrier is computed in each step on purpose, to save memory."""
    return is_fusable(node) and node.primitive is not control.barrier


def _times(stack: Term, matrix: Term) -> Term:
    """Multiply a stack by one matrix, in one product."""
    count, rows, inner = stack.shape
    product = stack.reshape((count * rows, inner)).then(linalg.matmul, matrix)
    return product.reshape((count, rows, matrix.shape[1]))
