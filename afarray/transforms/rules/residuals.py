"""Chooses what a scan stacks for its derivative, and what that computes again in each step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from afarray.core.graph import Atom, Graph, Literal, Node
from afarray.ops import elementwise, indexing, movement

_WORK_PER_BYTE = 8  # additions that take as long as stacking a byte and reading it back
_COSTLY = 30  # additions of a function whose result is always kept


def cheapest_cut(
    forward: Graph, residuals: Sequence[Atom], given: Collection[Atom]
) -> tuple[list[Atom], list[Node]]:
    """Return values to stack, and the nodes that make the residuals of them and of `given` ones."""
    uses, candidates = Counter(residuals), []
    for node in reversed(forward.nodes):
        if _is_cheap(node) and uses[node.output] and node.output not in given:
            candidates.append(node)
            uses.update(set(node.inputs))
    free = {*given, *(x for x in uses if isinstance(x, Literal))}
    made = {node.output for node in candidates}
    ordered = (*forward.inputs, *(x for node in forward.nodes for x in node.outputs))
    kept: dict[Atom, None] = {
        x: None for x in ordered if uses[x] and x not in free and x not in made
    }
    again = []
    for node in reversed(candidates):
        operands = set(node.inputs) - free
        # A result that is all that its operands are kept for takes their place.
        alone = all(x in kept and uses[x] == 1 for x in operands)
        if operands and alone and node.output.type.nbytes <= _bytes(operands):
            for operand in operands:
                del kept[operand]
            kept[node.output] = None
        else:
            again.append(node)
            free.update(() if operands else node.outputs)
    plain = [x for x in residuals if x not in given]
    work = sum(getattr(node.primitive, "cost", 0) * node.output.type.size for node in again)
    return (
        (list(kept), again)
        if work < _WORK_PER_BYTE * (_bytes(plain) - _bytes(kept))
        else (plain, [])
    )


def _bytes(atoms: Iterable[Atom]) -> int:
    return sum(atom.type.nbytes for atom in atoms)


def _is_cheap(node: Node) -> bool:
    kind = node.primitive
    if isinstance(kind, elementwise.Elementwise):
        # An operand that is computed again may round differently, and no longer equal a maximum.
        return kind.cost <= _COSTLY and kind is not elementwise.equal
    if kind is indexing.slice_:
        return 4 * node.output.type.size >= node.inputs[0].type.size
    moves = (movement.reshape, movement.broadcast, movement.transpose, movement.concat)
    return kind in (*moves, elementwise.convert)
