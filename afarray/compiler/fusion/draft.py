"""A kernel while fusion is still adding to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from afarray.compiler.stages.expressions import Expr, Loop, Op, postorder
from afarray.compiler.stages.indices import Indices
from afarray.compiler.stages.program import Buffer, Copy, Kernel, Store
from afarray.core.graph import Variable


class Draft:
    """Stores whose values still refer to elements of the graph's variables.

    An element that has no definition when fusion ends is loaded from memory. A draft runs before
    all those of a lower `level`.
    """

    def __init__(self, level: int, loops: tuple[Loop, ...]) -> None:
        self.level = level
        self.loops = loops
        self.copies: list[Copy] = []
        self.split: int | None = None  # the depth of its reductions, once it has one
        self.stores: list[Store] = []
        self.definitions: dict[Expr, Expr] = {}
        self.arguments: set[Variable | Buffer] = set()  # if fusion stopped here
        self.operations = 0
        self.reductions = 0
        self.refuses_reductions = False  # its loops have a form of their own
        self._in_order = False

    def run_in_order(self) -> None:
        """Make the innermost loop one whose iterations depend on those before."""
        self.split, self.refuses_reductions, self._in_order = len(self.loops) - 1, True, True

    @property
    def innermost(self) -> Loop | None:
        return self.loops[-1] if self.loops else None

    def has_loop(self, scope: Loop | None) -> bool:
        return scope is None or scope in self.loops

    def finish(self, indices: Indices, buffer_of: Callable[[Variable], Buffer]) -> Kernel:
        """Replace each element by its definition or by a load."""

        def children(expr: Expr) -> Sequence[Expr]:
            if expr.op is not Op.ELEMENT:
                return expr.args
            definition = self.definitions.get(expr)
            return (definition or indices.address(expr.args, expr.detail.type.shape),)

        final: dict[Expr, Expr] = {}
        for expr in postorder((x for store in self.stores for x in store.operands), children):
            args = [final[child] for child in children(expr)]
            if expr.op is not Op.ELEMENT:
                final[expr] = indices.remake(expr, args)
            elif expr in self.definitions:
                final[expr] = args[0]
            else:
                buffer = buffer_of(expr.detail)
                op, address = (Op.SCALAR, []) if buffer.on_host else (Op.LOAD, args)
                final[expr] = indices.make(op, address, expr.dtype, buffer)
        stores = [store.rewritten(final) for store in self.stores]
        split = len(self.loops) if self.split is None else self.split
        return Kernel(self.loops, split, stores, self._in_order, self.copies)
