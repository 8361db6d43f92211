"""Sinks a loop over a few points or lanes into its body, until it is innermost everywhere.

The body is cut into runs of plain statements, and each run gets a copy of the loop. That is the
one kind of loop that every C compiler vectorises, and unrolled it is a tile in registers. What is
the same in all iterations is done once. A value that outlives its run gets an array. What may
stay scalar, such as a read at a computed index, shares no run with a costly function.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from afarray.compiler.cost import CHEAP_COST
from afarray.compiler.schedule.value import Schedule
from afarray.compiler.statements.form import (
    Declare,
    For,
    If,
    Kind,
    Let,
    Map,
    Routine,
    Scatter,
    Statement,
    Store,
    moved,
    rewritten,
    uses,
    walk,
)
from afarray.compiler.statements.values import Apply, Element, Name, Scratch, Symbol, Value
from afarray.compiler.target import Target
from afarray.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, UINT64, DType
from afarray.core.primitive import Primitive
from afarray.ops.elementwise import Elementwise, convert, floor_divide, fmod, remainder

_CUT_STATEMENTS = 100  # of a body that is cut by choice, since its arrays are on the stack
_DIVISIONS = (floor_divide, fmod, remainder)


def jam(routine: Routine, schedule: Schedule, target: Target) -> Routine:
    def change(x: Statement) -> list[Statement] | None:
        return _Jam(x, target).statements if isinstance(x, For) and x.sinks else None

    return routine.with_body(rewritten(routine.body, change))


class _Jam:
    def __init__(self, loop: For, target: Target) -> None:
        self._loop = loop._replace(sinks=False)
        self._functions = target.block_functions if loop.kind is Kind.VECTOR else ()
        self._is_narrow = target.lanes < Target.lanes  # only AVX-512 casts vectors of int64
        self._varying: set[Symbol] = {loop.variable}
        self._indices: dict[Symbol, Let] = {}  # each run computes these again
        self._homes: dict[Symbol, list[Statement]] = {}  # the runs that computed the others
        self._arrays: dict[Symbol, Scratch] = {}
        self._declared: list[Statement] = []
        private = [x.scratch for x in walk(loop.body) if isinstance(x, Declare)]
        self._wide = {x: replace(x, size=x.size * loop.extent) for x in private}
        self._varying.update(self._wide.values())
        body = self._block(moved(loop.body, self._wide, self._widened), None)
        self.statements = [*self._declared, *body]

    def _widened(self, old: Element) -> Value:
        assert isinstance(old.memory, Scratch)
        if self._loop.kind is Kind.VECTOR:
            return old.address * self._loop.extent + self._loop.variable
        return self._loop.variable * old.memory.size + old.address

    def _block(self, statements: Sequence[Statement], guard: Value | None) -> list[Statement]:
        result: list[Statement] = []
        loads: list[Statement] = []  # first, so that all a thread's reads are in flight together
        pending: list[Statement] = []
        may_cut = self._loop.kind is Kind.VECTOR and len(statements) <= _CUT_STATEMENTS
        last: bool | None = None  # what `_vectorises` has said of the pending statements

        def finish_run() -> None:
            nonlocal last
            last = None
            for run in filter(None, (loads, pending)):
                result.append(self._run(run, guard))
                run.clear()

        for statement in statements:
            if isinstance(statement, Declare):
                result.append(Declare(self._wide[statement.scratch]))
            elif isinstance(statement, Let):
                name, varying = statement.name, self._varying & statement.value.uses
                by_position = varying <= {self._loop.variable, *self._indices}
                for table in (self._indices, self._homes, self._arrays):
                    table.pop(name, None)
                (self._varying.add if varying else self._varying.discard)(name)
                if not varying:
                    result.append(statement)
                elif by_position and name.dtype is None:
                    self._indices[name] = statement
                elif function := self._block_function(statement.value):
                    finish_run()
                    result.append(self._map(statement, function))
                else:
                    if may_cut and (own := self._vectorises(statement, by_position)) is not None:
                        if last is (not own):
                            finish_run()
                        last = own
                    early = by_position and self._loop.kind is Kind.UNROLLED
                    (loads if early and isinstance(statement.value, Element) else pending).append(
                        statement
                    )
            elif _collides(statement):
                finish_run()
                result.append(self._run([statement], guard)._replace(kind=Kind.SERIAL))
            elif _is_plain(statement) and not self._varying.isdisjoint(uses([statement])):
                pending.append(statement)
            else:
                finish_run()
                result += self._entered(statement, guard)
        finish_run()
        return result

    def _entered(self, statement: Statement, guard: Value | None) -> list[Statement]:
        if isinstance(statement, If) and not self._varying.isdisjoint(statement.condition.uses):
            return self._block(statement.body, statement.condition)
        if isinstance(statement, For | If) and not _is_plain(statement):
            return [statement._replace(body=self._block(statement.body, guard))]
        return [statement]

    def _run(self, statements: list[Statement], guard: Value | None) -> For:
        own = {x.name for x in statements if isinstance(x, Let)}
        needed = set(uses(statements) | (guard.uses if guard else set()))
        indices: list[Statement] = []
        for name, binding in reversed(self._indices.items()):
            if name in needed:
                indices.insert(0, binding)
                needed |= binding.value.uses
        earlier = [x for x in self._homes if x in needed and x not in own and isinstance(x, Name)]
        body: list[Statement] = [] if guard else indices
        body += [Let(x, _as(self._array(x)[self._loop.variable], x.dtype)) for x in earlier]
        body += statements
        self._homes |= dict.fromkeys((x.name for x in statements if isinstance(x, Let)), body)
        return self._loop._replace(body=[*indices, If(guard, body)] if guard else body)

    def _array(self, name: Name) -> Scratch:
        if name not in self._arrays:
            # gcc may leave a loop scalar that chooses among float64 by an array of bytes.
            dtype = INT32 if name.dtype == BOOL and self._loop.kind is Kind.VECTOR else name.dtype
            array = self._arrays[name] = Scratch("lanes", dtype, self._loop.extent)
            self._declared.append(Declare(array))
            self._homes[name].append(Store(array[self._loop.variable], _as(name, dtype)))
        return self._arrays[name]

    def _vectorises(self, statement: Let, by_position: bool) -> bool | None:
        """Tell a costly function from what may keep its whole run scalar. Most are neither."""
        value = statement.value
        if isinstance(value, Element):
            return None if by_position or isinstance(value.memory, Scratch) else False
        if not isinstance(value, Apply) or not isinstance(value.op, Primitive):
            return None
        if value.op is convert and self._is_narrow and not by_position:
            dtypes = {x.dtype for x in (value, *value.operands)}
            return False if dtypes & {INT64, UINT64} and dtypes & {FLOAT32, FLOAT64} else None
        is_costly = isinstance(value.op, Elementwise) and value.op.cost > CHEAP_COST
        return value.op not in _DIVISIONS if is_costly else None

    def _block_function(self, value: Value) -> Primitive | None:
        if isinstance(value, Apply) and value.op in self._functions:
            if isinstance(value.op, Primitive) and value.dtype in (FLOAT32, FLOAT64):
                return value.op
        return None

    def _map(self, statement: Let, function: Primitive) -> Map:
        (operand,) = statement.value.uses
        assert isinstance(operand, Name)
        self._homes[statement.name] = []
        source, result = self._array(operand), self._array(statement.name)
        return Map(result[0], source[0], self._loop.stop, function)


def _as(value: Name | Element, dtype: DType | None) -> Value:
    return value if value.dtype is dtype else Apply(convert, [value], dtype)


def _collides(statement: Statement) -> bool:
    scatters = (x for x in walk([statement]) if isinstance(x, Scatter) and not x.atomic)
    return _is_plain(statement) and any(scatters)


def _is_plain(statement: Statement) -> bool:
    """Tell what a run may hold. That includes the runs of a loop that has sunk before."""
    if isinstance(statement, If):
        return len(statement.body) == 1 and _is_plain(statement.body[0])
    if isinstance(statement, For):
        return statement.kind in (Kind.VECTOR, Kind.UNROLLED)
    return isinstance(statement, Store | Scatter | Map)
