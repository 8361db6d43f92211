"""Orders a kernel's expressions into statements, each in the outermost loop it can stand in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from afarray.compiler.stages import program
from afarray.compiler.stages.expressions import (
    INDEX_OPS,
    REDUCTION_OPS,
    Expr,
    Loop,
    Op,
    depth,
    postorder,
)
from afarray.compiler.stages.indices import coefficients, offset
from afarray.compiler.statements import reductions
from afarray.compiler.statements.form import (
    Axis,
    Declare,
    For,
    If,
    Kind,
    Let,
    Reduction,
    Routine,
    Scatter,
    Statement,
    Store,
    Sync,
)
from afarray.compiler.statements.values import (
    PROBLEM,
    ZERO,
    Apply,
    Arithmetic,
    Element,
    Name,
    Number,
    Scratch,
    Value,
)
from afarray.compiler.target import Target
from afarray.core.dtypes import FLOAT32, FLOAT64, INT32, INT64
from afarray.core.primitive import Primitive
from afarray.ops import elementwise

# These get no name: a C compiler has to see an address advance with a loop to vectorise it.
_INLINE = INDEX_OPS | {Op.CONSTANT, Op.SCALAR, Op.REGISTER}
_BY_NUMBER = {Op.DIV: Arithmetic.DIVIDE, Op.MOD: Arithmetic.MODULO, Op.SMALLER: Arithmetic.SMALLER}


def nest(kernel: program.Kernel, target: Target, one_problem: bool = False) -> Routine:
    """Return a kernel as independent points, each of which runs plain loops.

    With `one_problem`, only the points at which the first loop is PROBLEM.
    """
    return _Nest(kernel, target, one_problem).routine


class _Nest:
    def __init__(self, kernel: program.Kernel, target: Target, one_problem: bool) -> None:
        self._fixed = not target.generic
        self._values: dict[Expr, Value] = dict.fromkeys(kernel.loops[:one_problem], PROBLEM)
        self._definitions: dict[Expr, Value] = {}
        self._reductions: dict[Expr, Reduction] = {}
        self._registers = {
            store.buffer: Scratch("state", store.value.dtype)
            for store in kernel.stores
            if store.buffer.private
        }
        expressions, split = kernel.expressions(), kernel.split
        self._indices = [coefficients(expr) for expr in expressions if expr.op is Op.AFFINE]
        self._reduced = {expr.detail[1] for expr in expressions if expr.op in REDUCTION_OPS}
        axes = self._merged(kernel.loops[one_problem:split])
        inner_axes = self._merged(kernel.loops[split:])
        for expr in expressions:
            self._translate(expr)

        inner = [store for store in kernel.stores if depth(store.scope) > split]
        body: list[Statement] = [*map(Declare, self._registers.values())]
        body += self._block([x for store in kernel.stores for x in store.operands], -1, split)
        body += [self._store(x) for x in kernel.stores if depth(x.scope) <= split and not x.last]
        if inner:
            body += self._row(kernel, inner, inner_axes)
        body += [self._store(store) for store in kernel.stores if store.last]

        sizes = [buffer.type.size for buffer in (*kernel.reads, *kernel.writes)]
        sizes += [max(expr.high, -expr.low) for expr in expressions]
        sizes += [loop.iterations for loop in kernel.loops]
        narrow = target.is_gpu and max(sizes) < 2**30  # half the range, so that `i + step` fits
        self.routine = Routine(axes, body, INT32 if narrow else INT64)

    def _size(self, value: int) -> Number:
        return Number(value, fixed=self._fixed)

    def _merged(self, loops: Sequence[Loop]) -> list[Axis]:
        """Join neighbouring loops that every index steps through as if they were one."""
        axes: list[Axis] = []
        for loop in loops:
            extent = loop.extent
            if axes and loop.parent and self._continues(loop.parent, loop):
                self._values[loop.parent] = ZERO
                extent *= axes.pop().extent
            axes.append(Axis(self._variable(loop), self._size(extent), extent))
        return axes

    def _continues(self, outer: Loop, inner: Loop) -> bool:
        return self._reduced.isdisjoint((outer, inner)) and all(
            terms.get(outer, 0) == terms.get(inner, 0) * inner.extent for terms in self._indices
        )

    def _variable(self, loop: Loop) -> Name:
        variable = self._values.setdefault(loop, Name("i"))
        assert isinstance(variable, Name)
        return variable

    def _translate(self, expr: Expr) -> None:
        if expr.op is Op.LOOP:
            self._values.setdefault(expr, Name("i"))
        elif expr.op in _INLINE:
            self._values[expr] = self._definition(expr)
        else:
            self._definitions[expr] = self._definition(expr)
            self._values[expr] = Name("v", None if expr.op is Op.CLAMP else expr.dtype)

    def _definition(self, expr: Expr) -> Value:
        args = [self._values[arg] for arg in expr.args]
        match expr.op:
            case Primitive():
                return Apply(expr.op, args, expr.dtype)
            case Op.CONSTANT:
                return Number(expr.detail.value, expr.dtype, self._fixed)
            case Op.LOAD | Op.SCALAR:
                return Element(expr.detail, args[0] if args else ZERO)
            case Op.REGISTER | Op.CURRENT:
                return self._registers[expr.detail][0]
            case Op.AFFINE:
                total: Value = ZERO
                for atom, factor in zip(args, expr.detail[0], strict=True):
                    total += atom if factor == 1 else atom * self._size(factor)
                return total + self._size(offset(expr)) if offset(expr) else total
            case Op.CLAMP:
                return Apply(Arithmetic.CLAMP, [*args, *map(self._size, expr.detail)])
            case Op.POSITION:  # casts from 32 bits vectorise, as those from 64 do not
                narrow = expr.dtype in (INT32, FLOAT32, FLOAT64) and expr.args[0].high < 2**31
                number = Apply(elementwise.convert, args, INT32 if narrow else INT64)
                return _cast(number, expr)
            case Op.REDUCE | Op.ARGREDUCE | Op.RUNNING:
                op, loop = expr.detail
                state = [Scratch("total", expr.args[-1].dtype)]
                if expr.op is Op.ARGREDUCE:
                    state.append(Scratch("place", INT32 if loop.extent < 2**31 else INT64))
                self._reductions[expr] = Reduction(op, tuple(state), expr.op is Op.RUNNING)
                return _cast(state[-1][0], expr)
        return Apply(_BY_NUMBER[expr.op], [*args, self._size(expr.detail)])

    def _let(self, expr: Expr) -> Let:
        name = self._values[expr]
        assert isinstance(name, Name)
        return Let(name, self._definitions[expr])

    def _accumulate(self, expr: Expr) -> list[Statement]:
        reduction, variable = self._reductions[expr], self._variable(expr.detail[1])
        position = [Apply(elementwise.convert, [variable], x.dtype) for x in reduction.state[1:]]
        return reductions.merge(reduction, [self._values[expr.args[-1]], *position], in_order=True)

    def _store(self, store: program.Store) -> Statement:
        memory = self._registers.get(store.buffer) or store.buffer
        target, value = Element(memory, self._values[store.address]), self._values[store.value]
        statement: Statement = Scatter(target, value, store.combine)
        if not store.collides:
            combined = store.combine and Apply(store.combine, (target, value), value.dtype)
            statement = Store(target, combined or value)
        return If(self._values[store.guard], [statement]) if store.guard else statement

    def _row(
        self, kernel: program.Kernel, stores: list[program.Store], axes: list[Axis]
    ) -> list[Statement]:
        """Return the loops over the part of the results that belongs to one point."""
        roots, first = [x for store in stores for x in store.operands], stores[0]
        body = [*self._block(roots, kernel.split, len(kernel.loops)), *map(self._store, stores)]
        running = [x for x in self._reductions.values() if x.running]
        for variable, size, extent in reversed(axes):
            stop = self._values[first.count] if first.count and first.count.args else size
            loop = For(variable, stop, extent, body, reductions=running)
            body = [loop]
        before = [x for reduction in running for x in reductions.begin(reduction)]
        if first.collides and first.combine:  # each point has a target of its own to clear
            places, n = first.buffer.type.size // first.buffer.type.shape[0], Name("n")
            size = self._size(places)
            target = Element(first.buffer, self._variable(kernel.loops[0]) * size + n)
            clear = Store(target, reductions.neutral(first.combine, target))
            before = [For(n, size, places, [clear], Kind.ROW), Sync.BARRIER]
        return [*before, loop if kernel.in_order and not running else loop._replace(kind=Kind.ROW)]

    def _block(self, roots: Sequence[Expr], floor: int, ceiling: int) -> list[Statement]:
        """Return the statements for the expressions with a scope below `floor`, to `ceiling`."""

        def children(expr: Expr) -> Sequence[Expr]:
            return expr.args if depth(expr.scope) > floor else ()

        # A value's rank is the number of this block's reductions that it waits for in a row.
        rank: dict[Expr, int] = {}
        values: dict[int, list[Statement]] = defaultdict(list)
        loops: dict[int, dict[tuple[Loop, Expr], list[Expr]]] = defaultdict(dict)
        for expr in postorder(roots, children):
            rank[expr] = max((rank[arg] for arg in children(expr)), default=0)
            if not floor < depth(expr.scope) <= ceiling or expr.op in _INLINE:
                continue
            if expr.op in REDUCTION_OPS:
                rank[expr] += 1
                loops[rank[expr]].setdefault((expr.detail[1], expr.args[0]), []).append(expr)
            else:
                values[rank[expr]] += self._accumulate(expr) if expr.op is Op.RUNNING else []
                values[rank[expr]].append(self._let(expr))

        statements: list[Statement] = []
        for number in sorted({*values, *loops}):
            for group in loops[number].values():
                statements += self._reduce(group, Kind.ROW if floor < 0 else Kind.SERIAL)
            statements += values[number]
        return statements

    def _reduce(self, group: list[Expr], kind: Kind) -> list[Statement]:
        """Return one loop for reductions that have the same iterations."""
        loop, stop = group[0].detail[1], self._values[group[0].args[0]]
        body = self._block([expr.args[1] for expr in group], loop.depth - 1, loop.depth)
        body += [statement for expr in group for statement in self._accumulate(expr)]
        states = [self._reductions[expr] for expr in group]
        return [
            *(statement for state in states for statement in reductions.begin(state)),
            For(self._variable(loop), stop, loop.extent, body, kind, reductions=states),
            *map(self._let, group),
        ]


def _cast(value: Value, like: Expr) -> Value:
    return value if value.dtype == like.dtype else Apply(elementwise.convert, [value], like.dtype)
