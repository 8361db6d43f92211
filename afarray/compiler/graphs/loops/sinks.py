"""Moves after a counted loop the products and reductions that it only adds up or stacks.

The loop stacks their operands instead. A weight's gradient thus becomes one large product.
"""

from __future__ import annotations

from afarray.compiler.graphs.analysis import producers, readers, stacked_rows
from afarray.compiler.graphs.loops.editing import OpenLoop, edit_loops
from afarray.compiler.graphs.loops.stacks import Stacks, couples, spans_first_axis
from afarray.compiler.graphs.terms import Term
from afarray.core.graph import Atom, Graph, Literal, Node, Variable, with_outputs
from afarray.ops import elementwise, indexing, linalg, movement, reductions

_REARRANGING = (movement.reshape, movement.transpose)


def sink_results(graph: Graph) -> Graph:
    def sink(loop: OpenLoop) -> dict[Variable, Atom]:
        if loop.iterations and any(map(couples, loop.body.nodes)):
            return _Sink(loop, loop.iterations).run()
        return loop.close()

    return edit_loops(graph, sink)


class _Sink:
    def __init__(self, loop: OpenLoop, iterations: range) -> None:
        self._loop, self._stacks = loop, Stacks(loop, iterations)
        body = self._stacks.body
        self._sources, self._readers = producers(body), readers(body)
        # The carries that the body does not read: what it adds to each, or what it stacks in it.
        alone = [x for x, after in loop.carries.items() if self._readers[after] == [None]]
        self._sums = {x: terms for x in alone if (terms := self._terms(x))}
        self._rows = stacked_rows(body, loop.carries, iterations)
        others = [y for x, y in loop.carries.items() if x not in self._sums | self._rows]
        self._needed = set(with_outputs(body, others).nodes)
        # A loop that spans its first axis in any case gains only from sums of products.
        self._is_coupled = any(map(spans_first_axis, self._needed))

    def _terms(self, carry: Variable) -> list[Atom]:
        terms, total = list[Atom](), carry
        while total is not self._loop.carries[carry]:
            node, *others = self._readers[total] or [None]
            if not node or node.primitive is not elementwise.add or others:
                return []
            terms.append(node.inputs[node.inputs[0] is total])
            total = node.output
        return terms

    def run(self) -> dict[Variable, Atom]:
        loop, stacks = self._loop, self._stacks
        rows = {x: self._operands([row]) for x, row in self._rows.items()}
        kept = {self._unshaped(self._rows[x]): x for x in rows if rows[x] is None}
        holders = {value: carry for value, carry in kept.items() if value not in stacks.free}
        sums = {x: self._operands(terms, summed=True) for x, terms in self._sums.items()}
        sunk = []
        for carry, operands in (sums | rows).items():
            if operands is not None and stacks.reserve(operands.keys() - holders.keys()):
                holders |= {x: self._stack_up(x) for x in operands if x not in holders}
                sunk.append(carry)
                del loop.carries[carry]
        finals = loop.close()
        for value, holder in holders.items():
            stack = Term(loop.outer, finals[holder])
            stacks.known[value] = stack.reshape((stacks.count, *value.type.shape))
        for carry in sunk:
            if carry in rows:
                finals[carry] = stacks[self._rows[carry]].reshape(carry.type.shape).atom
            else:
                terms, first = list(map(self._total, self._sums[carry])), loop.outside[carry]
                terms += [Term(loop.outer, first)] * bool(loop.outer.uniform_value(first) != 0)
                finals[carry] = sum(terms[1:], terms[0]).atom
        return finals

    def _unshaped(self, atom: Atom) -> Atom:
        node = self._sources.get(atom)
        return node.inputs[0] if node and node.primitive is movement.reshape else atom

    def _late(self, atom: Atom) -> Node | None:
        """Return the node that makes a value, unless the loop runs it in any case."""
        node = self._sources.get(atom)
        return None if node in self._needed else node

    def _operands(self, results: list[Atom], summed: bool = False) -> dict[Atom, None] | None:
        """Find the values to stack, from which the results follow. None means no gain."""
        stacks, gains = self._stacks, False
        operands, seen, waiting = dict[Atom, None](), set(), [(x, summed) for x in results]
        while waiting:
            atom, direct = state = waiting.pop()
            node = self._late(atom)
            if state in seen or isinstance(atom, Literal) or atom in stacks.free:
                continue
            seen.add(state)
            merges = bool(direct and node and node.primitive is linalg.matmul)  # so is not stored
            if node and (merges or stacks.can_stack(node)):
                gains |= couples(node) and (merges or not self._is_coupled)
                waiting += [(x, direct and node.primitive in _REARRANGING) for x in node.inputs]
            else:
                operands[atom] = None
        return operands if gains else None

    def _stack_up(self, value: Atom) -> Variable:
        loop, stacks = self._loop, self._stacks
        shape = (stacks.count, *value.type.shape)
        carry = loop.take_in(loop.outer.filled(0, shape, value.type.dtype))
        row = Term(loop.inner, stacks.row) - stacks.first
        starts = row, *[row.like(0)] * value.type.ndim
        values = Term(loop.inner, value).reshape((1, *shape[1:]))
        stack = Term(loop.inner, carry).then(
            indexing.update, values, *starts, steps=(1,) * len(shape)
        )
        loop.carries[carry] = stack.atom
        return carry

    def _total(self, atom: Atom) -> Term:
        """Sum a value over the iterations."""
        node = None if atom in self._stacks.known or atom in self._stacks.free else self._late(atom)
        if node and node.primitive in _REARRANGING:
            return self._total(node.inputs[0]).then(node.primitive, **node.params)
        if node and node.primitive is linalg.matmul:
            a, b = (self._stacks[x] for x in node.inputs)
            return _end_to_end(a.transposed).transposed.then(linalg.matmul, _end_to_end(b))
        return self._stacks[atom].then(reductions.reduce, axes=(0,), op="add")


def _end_to_end(stack: Term) -> Term:
    """Join the matrices of all iterations along their rows."""
    count, *batch, rows, columns = stack.shape
    axes = (*range(1, len(batch) + 1), 0, len(batch) + 1, len(batch) + 2)
    return stack.then(movement.transpose, axes=axes).reshape((*batch, count * rows, columns))
