"""Statements, the routine that holds them, and the ways to walk and rewrite them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from afarray.compiler.stages.program import Buffer
from afarray.compiler.statements.values import (
    ZERO,
    Apply,
    Element,
    Name,
    Number,
    Scratch,
    Symbol,
    Value,
    parts,
    substituted,
)
from afarray.core.dtypes import DType
from afarray.core.primitive import Primitive
from afarray.ops.elementwise import Elementwise


class Let(NamedTuple):
    """Binds a name until the end of its block."""

    name: Name
    value: Value


class Declare(NamedTuple):
    """Gives each thread an array until the end of its block."""

    scratch: Scratch


class Store(NamedTuple):
    target: Element
    value: Value


class Scatter(NamedTuple):
    """A store that other iterations may aim at too. With `op` it combines, else the last wins."""

    target: Element
    value: Value
    op: Elementwise | None
    atomic: bool = False


class Map(NamedTuple):
    """Stores a function of `length` neighbouring elements, from `value` on, from `target` on."""

    target: Element
    value: Element
    length: Value
    op: Primitive


class Transpose(NamedTuple):
    """Copies a matrix that begins at `value` to one at `target`, whose rows are its columns."""

    target: Element
    value: Element
    target_gap: Value  # from one row to the next
    gap: Value
    rows: Value
    columns: Value
    size: int  # the most elements that it copies


class Prefetch(NamedTuple):
    """Asks for some bytes from `value` on to be in the cache soon. They need not exist."""

    value: Element
    size: int


class Exchange(NamedTuple):
    """Binds the `value` of the thread of this warp whose number differs in the bit `gap`."""

    name: Name
    value: Value
    gap: int


class Swap(NamedTuple):
    """Gives each of two buffers the memory of the other."""

    first: Element
    second: Element


class Sync(Enum):
    BARRIER = auto()  # all threads of the group get here, and then see memory alike
    GRID = auto()  # the same for all groups, which must all be resident
    POLL = auto()  # gives up the kernel if the user has interrupted it


class If(NamedTuple):
    condition: Value
    body: Sequence[Statement]


class While(NamedTuple):
    """A loop of at most `extent` iterations, which all threads of a group go through together."""

    condition: Value
    body: Sequence[Statement]
    extent: int


class Kind(Enum):
    """How the iterations of a loop may run."""

    SERIAL = auto()
    ROW = auto()  # directly inside a point, and tied only by its reductions: lanes may share it
    UNROLLED = auto()
    PARTLY_UNROLLED = auto()
    VECTOR = auto()  # side by side


class Reduction(NamedTuple):
    """What a loop accumulates: a value, and for argmax and argmin its position as well."""

    op: Elementwise
    state: tuple[Scratch, ...]
    running: bool = False  # each iteration reads it


class For(NamedTuple):
    """A loop of at most `extent` iterations. One that `sinks` is to be jammed into its body."""

    variable: Name
    stop: Value
    extent: int
    body: Sequence[Statement]
    kind: Kind = Kind.SERIAL
    start: Value = ZERO
    step: int = 1
    reductions: Sequence[Reduction] = ()
    sinks: bool = False


Compound: TypeAlias = If | While | For
Statement: TypeAlias = (
    Let | Declare | Store | Scatter | Map | Transpose | Prefetch | Exchange | Swap | Sync | Compound
)
_SYNC_WORK = {Sync.BARRIER: 10, Sync.GRID: 300, Sync.POLL: 0}


class Axis(NamedTuple):
    variable: Name
    size: Value
    extent: int


@dataclass(frozen=True, eq=False)
class Routine:
    """A kernel. Its body runs for each point of `axes`, or once there are none, in each thread."""

    axes: Sequence[Axis]
    body: Sequence[Statement]
    index_dtype: DType
    groups: int = 1
    threads: int = 1
    local: Sequence[Scratch] = ()
    origins: dict[Name, Value] = field(default_factory=dict)  # where a group begins on each axis
    persistent: bool = False  # its threads read what others have written to buffers

    @property
    def points(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    def with_body(self, body: Sequence[Statement], *local: Scratch) -> Routine:
        return replace(self, body=body, local=(*self.local, *local))


def counted(hint: str, count: int, body: Callable[[Name], Sequence[Statement]], kind: Kind) -> For:
    """Return a loop of a fixed number of iterations."""
    variable = Name(hint)
    return For(variable, Number(count), count, body(variable), kind)


def strips(loop: For, length: int, body: Callable[[For], Sequence[Statement]]) -> For:
    """Cut a loop into runs of `length` iterations. `body` is given the loop over one run."""
    first, span = Name("first"), length * loop.step
    run = loop._replace(start=first, stop=(first + span).at_most(loop.stop), extent=length)
    extent = -(-loop.extent // length)
    return For(first, loop.stop, extent, body(run), start=loop.start, step=span)


def coordinates(number: Value, axes: Sequence[Axis]) -> list[Statement]:
    """Bind the variables of some axes, from the number of a point among theirs."""
    bindings: list[Statement] = []
    for position, (variable, size, _) in reversed(list(enumerate(axes))):
        bindings.append(Let(variable, number % size if position else number))
        number //= size
    return bindings


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        if isinstance(statement, Compound):
            yield from walk(statement.body)


def reads(statement: Statement) -> list[Value]:
    """Return the values that a statement itself mentions, less any that it binds."""
    fields: Any = () if isinstance(statement, Sync) else statement
    return [
        x for x in fields[isinstance(statement, Let | Exchange | For) :] if isinstance(x, Value)
    ]


def uses(statements: Iterable[Statement]) -> frozenset[Symbol]:
    return frozenset().union(*[value.uses for x in walk(statements) for value in reads(x)])


def written(statements: Iterable[Statement]) -> list[Symbol]:
    stores = (x for x in walk(statements) if isinstance(x, Store | Scatter | Transpose))
    return list(dict.fromkeys(store.target.memory for store in stores))


def subvalues(values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        yield from subvalues(parts(value))
        yield value


def rewritten(
    statements: Iterable[Statement], change: Callable[[Statement], Sequence[Statement] | None]
) -> list[Statement]:
    """Replace the statements that `change` returns something for, innermost first."""
    result: list[Statement] = []
    for statement in statements:
        if isinstance(statement, Compound):
            statement = statement._replace(body=rewritten(statement.body, change))
        changed = change(statement)
        result += [statement] if changed is None else changed
    return result


def with_values(
    statements: Iterable[Statement],
    symbols: Iterable[Symbol],
    change: Callable[[Value], Value | None],
) -> list[Statement]:
    """Apply `substituted` to every value of some statements."""
    wanted = frozenset(symbols)

    def rebuild(statement: Any) -> list[Statement] | None:
        if isinstance(statement, Sync):
            return None
        fields = (substituted(x, wanted, change) if isinstance(x, Value) else x for x in statement)
        return [statement._make(fields)]

    return rewritten(statements, rebuild)


def moved(
    statements: Iterable[Statement],
    homes: Mapping[Any, Buffer | Scratch],
    place: Callable[[Element], Value] = lambda old: old.address,
) -> list[Statement]:
    """Send the accesses to some memories to new homes, at the address that `place` gives."""

    def change(x: Value) -> Value | None:
        if isinstance(x, Element) and x.memory in homes:
            return Element(homes[x.memory], place(x))
        return None

    return with_values(statements, homes, change)


def own_work(statement: Statement) -> int:
    """Estimate one run of a statement, without any body, in additions."""
    if isinstance(statement, Let | Store) and isinstance(statement.value, Apply):
        return statement.value.op.cost if isinstance(statement.value.op, Elementwise) else 1
    if isinstance(statement, Transpose):
        return statement.size
    if isinstance(statement, Sync):
        return _SYNC_WORK[statement]
    return int(isinstance(statement, Let | Store | Scatter | Map))


def work(statements: Iterable[Statement]) -> int:
    return sum(
        work(x.body) * (1 if isinstance(x, If) else x.extent)
        if isinstance(x, Compound)
        else own_work(x)
        for x in statements
    )
