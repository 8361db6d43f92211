"""What a routine computes and touches in each of its loops, before it is scheduled."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from afarray.compiler.schedule.value import Schedule
from afarray.compiler.stages.program import Buffer
from afarray.compiler.statements.form import (
    For,
    If,
    Kind,
    Let,
    Routine,
    Scatter,
    Statement,
    Store,
    own_work,
    reads,
    subvalues,
    walk,
)
from afarray.compiler.statements.values import (
    Apply,
    Arithmetic,
    Element,
    Name,
    Number,
    Scratch,
    Symbol,
    Value,
)
from afarray.compiler.target import Target
from afarray.core.dtypes import BOOL, COMPLEX128, FLOAT16

_LINEAR = (Arithmetic.PLUS, Arithmetic.TIMES)


class Level(NamedTuple):
    """A loop around some work."""

    variable: Name
    extent: int
    in_row: bool  # it is a row's loop, or forms one with those around it


class Site(NamedTuple):
    """Where work is done, and which variables it differs with."""

    levels: tuple[Level, ...]
    variables: frozenset[Name]
    repeated: bool  # an earlier loop of the row did the same


class Access(NamedTuple):
    element: Element
    site: Site
    strides: dict[Name, float]  # in elements; infinite where the address is computed from data
    itemsize: int
    bytes: int  # that the whole kernel touches
    buffer: Buffer
    writes: bool
    regular: bool  # it covers a whole block that is known beforehand, and so can be staged

    def tile(self, schedule: Schedule) -> dict[Name, int]:
        """Return how many values of each variable a group needs, in the order of memory."""
        spans = {side.axes[0].variable: side.span for side in schedule.sides}
        spans |= {level.variable: level.extent for level in self.site.levels}
        if self.is_chunked(schedule):
            spans[self.site.levels[0].variable] = schedule.chunk
        order = sorted(self.strides, key=lambda variable: -abs(self.strides[variable]))
        return {variable: spans[variable] for variable in order if variable in spans}

    def is_transposed(self, schedule: Schedule) -> bool:
        """Tell whether a CPU can move its tile as a matrix, through vectors."""
        simple = self.buffer.type.dtype not in (BOOL, FLOAT16, COMPLEX128)
        lane, last = schedule.sides[0].axes[0].variable, [*self.tile(schedule)][-1]
        return simple and _is_linear(self.element) and self.strides[last] == 1 and last is not lane

    def is_chunked(self, schedule: Schedule) -> bool:
        levels = self.site.levels
        inner = [level for level in levels if level.variable in self.strides]
        if not inner or inner != [levels[0]]:
            return False
        rows = sum(level.in_row for level in levels)  # of which a recurrence has none
        suits = rows == 0 or (rows == 1 and not self.writes)
        return suits and 0 < schedule.chunk < levels[0].extent


def _is_linear(element: Element) -> bool:
    return all(x.op in _LINEAR for x in subvalues([element]) if isinstance(x, Apply))


def _constant(address: Value) -> int:
    """Return the term of a linear address that has no variable."""
    if isinstance(address, Apply) and address.op is Arithmetic.PLUS:
        return sum(map(_constant, address.operands))
    return address.value if isinstance(address, Number) else 0


class Profile:
    def __init__(self, routine: Routine, target: Target) -> None:
        self.axes = routine.axes
        self.points = routine.points
        self.work = Counter[Site]()
        self.accesses: list[Access] = []
        statements = list(walk(routine.body))
        self.loops = [x for x in statements if isinstance(x, For)]
        self.rows = [loop for loop in self.loops if loop.kind is Kind.ROW]
        self.is_recurrence = bool(self.loops) and not self.rows
        self.scatters = [x for x in statements if isinstance(x, Scatter)]
        self.length = len(statements)
        self._everything = frozenset(axis.variable for axis in routine.axes)
        self._depends: dict[Symbol, frozenset[Name]] = {}
        self._extents = {x.variable: x.extent for x in self.loops}
        self._extents |= {x.variable: x.extent for x in self.axes}
        self._blocks, self._is_gpu = target.block_functions, target.is_gpu
        self._homes: dict[Symbol, tuple[Level, ...]] = {}
        self._chains = Counter[Symbol]()  # the work that each value waits for, in a row
        self._carried: set[Symbol] = set()
        self._visit(routine.body, (), regular=True)
        self.carried = len(self._carried)  # values of one point that outlive a loop or a call
        self.longest_chain = max(self._chains.values(), default=0)
        # The variables that some loop's length differs with, and which so cannot be a vector's.
        self.bounding = self.variables([loop.stop for loop in self.loops])
        read = {x.buffer for x in self.accesses if not x.writes}
        self.in_place = any(x.writes and x.buffer in read for x in self.accesses)

    def variables(self, values: Sequence[Value]) -> frozenset[Name]:
        symbols = {symbol for value in values for symbol in value.uses}
        found = [x for x in symbols if isinstance(x, Name) and x in self._extents]
        found += self._everything if any(isinstance(x, Scratch) for x in symbols) else ()
        return frozenset(found).union(*[self._depends.get(symbol, ()) for symbol in symbols])

    def shared_reads(self, variable: Name, count: int) -> float:
        """Return the part of their reads that so many neighbours along an axis have in common."""
        loads = [x for x in self.accesses if not x.writes and variable in x.strides]
        places = {
            (x.buffer, *x.strides.items(), _constant(x.element.address) + n * x.strides[variable])
            for x in loads
            for n in range(count)
            if _is_linear(x.element)
        }
        others = sum(not _is_linear(x.element) or not x.regular for x in loads)
        return max(1 - (len(places) / count + others) / len(loads), 0) if loads else 0

    def _visit(self, body: Sequence[Statement], levels: tuple[Level, ...], regular: bool) -> None:
        for statement in body:
            values = reads(statement)
            if isinstance(statement, If):
                self._visit(statement.body, levels, regular=False)
            elif isinstance(statement, For):
                in_row = statement.kind is Kind.ROW or (len(body) == 1 and bool(levels))
                inner = (*levels, Level(statement.variable, statement.extent, in_row))
                self._visit(statement.body, inner, regular and isinstance(statement.stop, Number))
            elif values:
                repeated = isinstance(statement, Let) and statement.name in self._depends
                site = Site(levels, self.variables(values), repeated)
                self.work[site] += own_work(statement)
                self._note_lifetimes(statement, site)
                for position, value in enumerate(values):
                    if isinstance(value, Element) and isinstance(value.memory, Buffer):
                        writes = isinstance(statement, Store | Scatter) and not position
                        self._access(value, value.memory, site, writes, regular)

    def _note_lifetimes(self, statement: Statement, site: Site) -> None:
        for symbol in (symbol for value in reads(statement) for symbol in value.uses):
            if isinstance(symbol, Scratch) or self._homes.get(symbol, site.levels) != site.levels:
                self._carried.add(symbol)
        if isinstance(statement, Let):
            self._depends[statement.name] = site.variables
            before = max(map(self._chains.__getitem__, statement.value.uses), default=0)
            self._chains[statement.name] = (before + own_work(statement)) * bool(site.levels)
            if not self._everything.isdisjoint(site.variables):
                self._homes[statement.name] = site.levels
            if isinstance(statement.value, Apply) and statement.value.op in self._blocks:
                self._carried |= {statement.name, *statement.value.uses}

    def _access(self, x: Element, buffer: Buffer, site: Site, writes: bool, regular: bool) -> None:
        if not buffer.on_host:
            strides = self._strides(x.address)
            site = site._replace(variables=frozenset(strides))
            regular &= all(y in self._extents for y in x.address.uses if isinstance(y, Name))
            if site.levels and not site.levels[0].in_row:  # a recurrence, whose order matters
                regular &= not self._is_gpu and strides.get(site.levels[0].variable) == 1
            itemsize = buffer.type.dtype.itemsize
            touched = min(math.prod(map(self._extents.__getitem__, strides)), buffer.type.size)
            self.accesses.append(
                Access(x, site, strides, itemsize, touched * itemsize, buffer, writes, regular)
            )

    def _strides(self, address: Value) -> dict[Name, float]:
        """Return how far an address moves with a step of each variable, on average."""
        if isinstance(address, Name) and address in self._extents:
            return {address: 1}
        if not isinstance(address, Apply):
            return dict.fromkeys(self.variables([address]), math.inf)
        left, right = map(self._strides, address.operands)
        if isinstance(number := address.operands[1], Number):
            scales: Mapping[object, float] = {
                Arithmetic.TIMES: number.value,
                Arithmetic.DIVIDE: 1 / (number.value or 1),
            }
            return {name: stride * scales.get(address.op, 1) for name, stride in left.items()}
        sums = {name: left.get(name, 0) + right.get(name, 0) for name in left | right}
        return {name: x if math.isfinite(x) else math.inf for name, x in sums.items()}
