"""Orders a kernel's expressions into statements, each in the outermost loop it can stand in."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from afarray.compiler import target as limits
from afarray.compiler.expressions import INLINE_OPS, REDUCTION_OPS, Expr, Loop, depth, postorder
from afarray.compiler.indices import coefficients
from afarray.compiler.program import Kernel, Store


class Axis(NamedTuple):
    """A loop as it is run. It may have taken over the turns of loops around it."""

    loop: Loop
    extent: int


@dataclass(eq=False)
class Assign:
    value: Expr
    saved: bool = False  # a later phase recalls it


@dataclass(eq=False)
class Recall:
    """Takes a value that an earlier phase computed in the same turn of the same loop."""

    value: Expr


@dataclass(eq=False)
class Accumulate:
    value: Expr


@dataclass(eq=False)
class Repeat:
    """An inner loop: of reductions, or over the part of the result that belongs to one row."""

    axes: list[Axis]
    count: Expr | None  # of its one axis, where that varies from row to row
    body: list[Statement]
    accumulators: list[Expr] = field(default_factory=list)

    @property
    def turns(self) -> int:
        return math.prod(axis.extent for axis in self.axes)


Statement: TypeAlias = Assign | Recall | Accumulate | Store | Repeat


def operands(statement: Statement) -> Sequence[Expr]:
    """Return the expressions that a statement itself reads."""
    if isinstance(statement, Store):
        return statement.operands
    if isinstance(statement, Accumulate):
        return statement.value.args[-1:]
    return statement.value.args if isinstance(statement, Assign) else ()


def walk(statements: Sequence[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        if isinstance(statement, Repeat):
            yield from walk(statement.body)


class Nest:
    """A kernel as independent points, each of which runs `body`.

    `worth_keeping` picks the values that a row keeps from one phase for the next.
    """

    def __init__(self, kernel: Kernel, worth_keeping: Callable[[Expr], bool] | None = None) -> None:
        self._worth_keeping = worth_keeping
        self._kept: dict[Expr, Assign] = {}
        self._saved = 0
        expressions = kernel.expressions()
        self._indices = [coefficients(expr) for expr in expressions if expr.op == "affine"]
        self._reduced = {expr.detail[1] for expr in expressions if expr.op in REDUCTION_OPS}
        self.absorbed: set[Expr] = set()  # loops that stay at zero, because the next runs on
        self.parallel = self._merge(kernel.loops[: kernel.split])
        self.points = math.prod(axis.extent for axis in self.parallel)

        roots = [operand for store in kernel.stores for operand in store.operands]
        self.body = self._block(roots, -1, kernel.split, top=True)
        self.body += [x for x in kernel.stores if depth(x.scope) <= kernel.split and not x.last]
        self.registers = list(dict.fromkeys(x.buffer for x in kernel.stores if x.buffer.private))
        # A scatter of which each row has a target of its own, which the kernel must first clear.
        pieces = (x for x in kernel.stores if x.collides and depth(x.scope) > kernel.split)
        self.row_scatter = next(pieces, None)
        self.in_order = kernel.in_order
        if inner := [store for store in kernel.stores if depth(store.scope) > kernel.split]:
            axes = self._merge(kernel.loops[kernel.split :])
            roots = [operand for store in inner for operand in store.operands]
            body = self._block(
                roots, kernel.split, len(kernel.loops), phase=len(kernel.loops) == kernel.split + 1
            )
            running = [s.value for s in body if isinstance(s, Accumulate)]
            self.body.append(Repeat(axes, inner[0].count, [*body, *inner], running))
        self.body += [store for store in kernel.stores if store.last]

    def _merge(self, loops: Sequence[Loop]) -> list[Axis]:
        """Join neighbouring loops that every index steps through as if they were one."""
        axes: list[Axis] = []
        for loop in loops:
            if axes and self._continues(axes[-1].loop, loop):
                self.absorbed.add(axes[-1].loop)
                axes[-1] = Axis(loop, axes[-1].extent * loop.extent)
            else:
                axes.append(Axis(loop, loop.extent))
        return axes

    def _continues(self, outer: Loop, inner: Loop) -> bool:
        return self._reduced.isdisjoint((outer, inner)) and all(
            terms.get(outer, 0) == terms.get(inner, 0) * inner.extent for terms in self._indices
        )

    def _block(
        self,
        roots: Sequence[Expr],
        floor: int,
        ceiling: int,
        top: bool = False,
        phase: bool = False,
    ) -> list[Statement]:
        """Return the statements for the expressions with a scope from `floor` down to `ceiling`.

        `top` marks the body of a point, and `phase` the body of a loop directly inside it.
        """
        recalled: dict[Expr, None] = {}

        def children(expr: Expr) -> Sequence[Expr]:
            if depth(expr.scope) <= floor:
                return ()
            if phase and self._recall(expr):
                recalled[expr] = None
                return ()
            return expr.args

        # A value's rank is the number of this block's reductions that it waits for in a row.
        rank: dict[Expr, int] = {}
        values: dict[int, list[Statement]] = defaultdict(list)
        loops: dict[int, dict[tuple[Loop, Expr], list[Expr]]] = defaultdict(dict)
        for expr in postorder(roots, children):
            here = floor < depth(expr.scope) <= ceiling
            is_leaf = expr in recalled or depth(expr.scope) <= floor
            rank[expr] = 0 if is_leaf else max((rank[arg] for arg in expr.args), default=0)
            if expr in recalled:
                values[0].append(Recall(expr))
            elif here and expr.op in REDUCTION_OPS:
                rank[expr] += 1
                loops[rank[expr]].setdefault((expr.detail[1], expr.args[0]), []).append(expr)
            elif here and expr.op not in INLINE_OPS:
                values[rank[expr]].append(
                    Accumulate(expr) if expr.op == "running" else Assign(expr)
                )

        statements: list[Statement] = []
        for number in sorted({*values, *loops}):
            for (loop, count), group in loops[number].items():
                statements.append(self._reduction_loop(loop, count, group, phase=top))
            statements += values[number]
        return statements

    def _reduction_loop(self, loop: Loop, count: Expr, group: list[Expr], phase: bool) -> Repeat:
        phase = phase and not count.args
        body = self._block(
            [expr.args[1] for expr in group], loop.depth - 1, loop.depth, phase=phase
        )
        if phase and self._worth_keeping:
            for statement in body:
                if isinstance(statement, Assign) and self._worth_keeping(statement.value):
                    self._kept.setdefault(statement.value, statement)
        body += map(Accumulate, group)
        return Repeat([Axis(loop, loop.extent)], count if count.args else None, body, group)

    def _recall(self, expr: Expr) -> bool:
        source = self._kept.get(expr)
        if source is None or not (source.saved or self._saved < limits.CACHED_VALUES):
            return False
        self._saved += not source.saved
        source.saved = True
        return True
