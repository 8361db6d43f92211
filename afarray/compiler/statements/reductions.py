"""The statements that begin a reduction and add to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from afarray.compiler.primitives import BEATS
from afarray.compiler.statements.form import (
    Declare,
    Kind,
    Let,
    Reduction,
    Statement,
    Store,
    counted,
)
from afarray.compiler.statements.values import ZERO, Apply, Name, Number, Value
from afarray.core.dtypes import BOOL
from afarray.ops import elementwise
from afarray.ops.reductions import identity


def fresh(reduction: Reduction, size: int) -> Reduction:
    """Return a reduction of the same kind, with `size` states of its own."""
    return reduction._replace(state=tuple(replace(x, size=size) for x in reduction.state))


def state_at(reduction: Reduction, place: Value = ZERO) -> list[Value]:
    return [scratch[place] for scratch in reduction.state]


def each_place(count: int, body: Callable[[Value], list[Statement]]) -> list[Statement]:
    return body(ZERO) if count == 1 else [counted("l", count, body, Kind.VECTOR)]


def neutral(op: elementwise.Elementwise, like: Value) -> Number:
    assert like.dtype
    return Number(identity(op.name, like.dtype), like.dtype)


def assign(reduction: Reduction, values: Sequence[Value], place: Value = ZERO) -> list[Statement]:
    return [Store(x[place], value) for x, value in zip(reduction.state, values, strict=True)]


def begin(reduction: Reduction) -> list[Statement]:
    best, *position = state_at(reduction)
    start = [neutral(reduction.op, best), *(Number(0, x.dtype) for x in position)]
    size = reduction.state[0].size
    return [
        *map(Declare, reduction.state),
        *each_place(size, lambda n: assign(reduction, start, n)),
    ]


def merge(
    reduction: Reduction, terms: Sequence[Value], place: Value = ZERO, in_order: bool = False
) -> list[Statement]:
    """Combine `terms` into a state. `in_order` says that they come after all that it has had."""
    state = state_at(reduction, place)
    if len(state) == 1:
        # The first operand of a maximum is tested for NaN, which then waits for no earlier term.
        operands = (
            (*terms, *state)
            if reduction.op in BEATS and not reduction.running
            else (*state, *terms)
        )
        return assign(reduction, [Apply(reduction.op, operands, state[0].dtype)], place)
    (best, position), (value, index), beats = state, terms, BEATS[reduction.op]
    test = Apply(beats, (value, best), BOOL)
    if not in_order:
        holds = Apply(elementwise.invert, [Apply(beats, (best, value), BOOL)], BOOL)
        earlier = Apply(elementwise.less, (index, position), BOOL)
        tie = Apply(elementwise.bitwise_and, (holds, earlier), BOOL)
        test = Apply(elementwise.bitwise_or, (test, tie), BOOL)
    wins = Name("wins", BOOL)
    chosen = [
        Apply(elementwise.select, (wins, new, old), old.dtype)
        for new, old in zip(terms, state, strict=True)
    ]
    return [Let(wins, test), *assign(reduction, chosen, place)]
