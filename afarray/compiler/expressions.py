"""Scalar expressions, shared by structure, and the loops that they range over."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from afarray.core.dtypes import INT64, DType
from afarray.core.graph import Atom, Literal

# These are printed where they are used, never assigned to a variable: a C compiler has to see
# that an address advances with a loop in order to vectorise it.
INDEX_OPS = frozenset({"loop", "affine", "div", "mod", "smaller"})
INLINE_OPS = INDEX_OPS | {"constant", "scalar", "register"}
REDUCTION_OPS = frozenset({"reduce", "argreduce"})


class Expr:
    """A scalar. `op` is the name of an elementwise primitive, "convert", "bitcast", or one of:

    constant   `detail` is a Literal
    element    of the graph's variable `detail` at the indices `args`; fusion replaces it
    load       from the buffer `detail` at the address `args[0]`
    scalar     the kernel argument `detail`
    position   the index `args[0]` as a number
    reduce, argreduce
               `detail` is (op, loop): combines `args[1]` for `args[0]` turns of the loop
    running    `detail` is (op, loop): combines `args[0]` up to the current turn
    register   the private buffer `detail`; "current" is its value as the turn `args[0]` begins
    an index   see compiler.indices

    `scope` is the innermost loop it depends on, and so the place where it is computed.
    """

    __slots__ = ("args", "detail", "dtype", "high", "low", "op", "scope", "serial", "terms")

    def __init__(
        self, op: str, args: tuple[Expr, ...], dtype: DType, detail: Any, serial: int
    ) -> None:
        self.op = op
        self.args = args
        self.dtype = dtype
        self.detail = detail
        self.serial = serial
        self.low = self.high = 0  # the range of an index
        self.terms: int = 1 + sum(arg.terms for arg in args if arg.op in INDEX_OPS)
        self.scope: Loop | None = max((arg.scope for arg in args), key=depth, default=None)


class Loop(Expr):
    """A loop variable, known by its extent and the loops around it.

    Two values of one shape therefore get the same loops, and what they share is found by
    comparing expressions. So do the phases of a row: its reductions and the loop that writes it.
    """

    __slots__ = ("depth", "extent", "parent", "turns")

    def __init__(self, parent: Loop | None, extent: int, serial: int) -> None:
        super().__init__("loop", (), INT64, None, serial)
        self.parent = parent
        self.extent = extent
        self.depth: int = depth(parent) + 1
        self.turns: int = turns(parent) * extent
        self.scope = self
        self.high = extent - 1


def depth(scope: Loop | None) -> int:
    return scope.depth if scope else 0


def turns(scope: Loop | None) -> int:
    """Return how often a statement in this scope runs."""
    return scope.turns if scope else 1


class Expressions:
    """Makes expressions, returning the same object for the same structure."""

    def __init__(self) -> None:
        self._made: dict[Any, Any] = {}

    def make(self, op: str, args: Sequence[Expr], dtype: DType, detail: Any = None) -> Expr:
        key = (op, *args, dtype, detail)
        expr = self._made.get(key)
        if expr is None:
            expr = self._made[key] = Expr(op, tuple(args), dtype, detail, len(self._made))
            if op in REDUCTION_OPS:
                expr.scope = detail[1].parent
            elif op == "running":
                expr.scope = detail[1]
        return expr

    def loop(self, parent: Loop | None, extent: int) -> Loop:
        key = (parent, extent)
        if key not in self._made:
            self._made[key] = Loop(parent, extent, len(self._made))
        return self._made[key]

    def constant(self, value: Any, dtype: DType) -> Expr:
        return self.make("constant", (), dtype, Literal(value, dtype))

    def element(self, atom: Atom, index: Sequence[Expr]) -> Expr:
        if isinstance(atom, Literal):
            return self.constant(atom.value, atom.type.dtype)
        return self.make("element", index, atom.type.dtype, atom)


def _arguments(expr: Expr) -> Sequence[Expr]:
    return expr.args


def postorder(
    roots: Iterable[Expr], children: Callable[[Expr], Sequence[Expr]] = _arguments
) -> Iterator[Expr]:
    """Yield each expression once, after its children, using no recursion."""
    seen: set[Expr] = set()
    stack: list[tuple[Expr | None, Iterator[Expr]]] = [(None, iter(roots))]
    while stack:
        parent, pending = stack[-1]
        for child in pending:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            stack.pop()
            if parent is not None:
                yield parent
