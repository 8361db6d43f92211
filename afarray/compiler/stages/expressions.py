"""Scalar expressions, shared by structure, and the loops that they range over."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any

from afarray.core.dtypes import INT64, DType
from afarray.core.graph import Atom, Literal
from afarray.core.primitive import Primitive


class Op(Enum):
    """What an expression is, if it is not an elementwise primitive, a cast or a bitcast."""

    __hash__ = object.__hash__  # Enum's own is slow, and each expression is looked up by it

    CONSTANT = auto()  # `detail` is a Literal
    ELEMENT = auto()  # of the graph's variable `detail` at the indices `args`; fusion replaces it
    LOAD = auto()  # from the buffer `detail` at the address `args[0]`
    SCALAR = auto()  # the kernel argument `detail`
    POSITION = auto()  # the index `args[0]` as a number
    REDUCE = auto()  # `detail` is (op, loop): combines `args[1]` over `args[0]` iterations
    ARGREDUCE = auto()  # the same, but gives the iteration that won
    RUNNING = auto()  # `detail` is (op, loop): combines `args[0]` up to the current iteration
    REGISTER = auto()  # the private buffer `detail`
    CURRENT = auto()  # its value as the iteration `args[0]` begins

    # An index is AFFINE: `detail` is (coefficients, offset), and `args` are atoms of the others.
    AFFINE = auto()
    LOOP = auto()
    DIV = auto()  # of an index that is never negative, by the number `detail`
    MOD = auto()
    SMALLER = auto()  # of an index and the number `detail`
    CLAMP = auto()  # a computed integer, forced into the range `detail`


INDEX_OPS = frozenset({Op.LOOP, Op.AFFINE, Op.DIV, Op.MOD, Op.SMALLER})
REDUCTION_OPS = frozenset({Op.REDUCE, Op.ARGREDUCE})


class Expr:
    """A scalar. `scope` is the innermost loop it depends on, and so where it is computed."""

    __slots__ = ("args", "detail", "dtype", "high", "low", "op", "scope", "serial", "terms")

    def __init__(
        self, op: Op | Primitive, args: tuple[Expr, ...], dtype: DType, detail: Any, serial: int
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

    __slots__ = ("depth", "extent", "iterations", "parent")

    def __init__(self, parent: Loop | None, extent: int, serial: int) -> None:
        super().__init__(Op.LOOP, (), INT64, None, serial)
        self.parent = parent
        self.extent = extent
        self.depth: int = depth(parent) + 1
        self.iterations: int = iterations(parent) * extent
        self.scope = self
        self.high = extent - 1


def depth(scope: Loop | None) -> int:
    return scope.depth if scope else 0


def iterations(scope: Loop | None) -> int:
    """Return how often a statement in this scope runs."""
    return scope.iterations if scope else 1


class Expressions:
    """Makes expressions, returning the same object for the same structure."""

    def __init__(self) -> None:
        self._made: dict[Any, Any] = {}

    def make(
        self, op: Op | Primitive, args: Sequence[Expr], dtype: DType, detail: Any = None
    ) -> Expr:
        key = (op, *args, dtype, detail)
        expr = self._made.get(key)
        if expr is None:
            expr = self._made[key] = Expr(op, tuple(args), dtype, detail, len(self._made))
            if op in REDUCTION_OPS:
                expr.scope = detail[1].parent
            elif op is Op.RUNNING:
                expr.scope = detail[1]
        return expr

    def loop(self, parent: Loop | None, extent: int) -> Loop:
        key = (parent, extent)
        if key not in self._made:
            self._made[key] = Loop(parent, extent, len(self._made))
        return self._made[key]

    def constant(self, value: Any, dtype: DType) -> Expr:
        return self.make(Op.CONSTANT, (), dtype, Literal(value, dtype))

    def element(self, atom: Atom, index: Sequence[Expr]) -> Expr:
        if isinstance(atom, Literal):
            return self.constant(atom.value, atom.type.dtype)
        return self.make(Op.ELEMENT, index, atom.type.dtype, atom)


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
