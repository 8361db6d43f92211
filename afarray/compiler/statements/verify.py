"""Checks the rules that every pass over statements must keep."""

from __future__ import annotations

from collections.abc import Sequence

from afarray.compiler.statements.dump import dump
from afarray.compiler.statements.form import (
    Declare,
    Exchange,
    For,
    If,
    Let,
    Routine,
    Scatter,
    Statement,
    Store,
    Sync,
    While,
    reads,
)
from afarray.compiler.statements.values import GROUP, PROBLEM, THREAD, Name, Scratch, Symbol, Value


def verify(routine: Routine) -> Routine:
    """Assert that names are bound, that types agree, and that all threads reach each barrier."""

    def require(condition: object, fault: str) -> None:
        assert condition, f"{fault} in\n{dump(routine)}"

    def check(statements: Sequence[Statement], bound: dict[Symbol, bool], divergent: bool) -> None:
        """`bound` says of each symbol in scope whether it may differ between threads."""

        def differs(values: Sequence[Value]) -> bool:
            return any(bound.get(symbol) for value in values for symbol in value.uses)

        own: set[Symbol] = set()
        for statement in statements:
            values = reads(statement)
            for symbol in (symbol for value in values for symbol in value.uses):
                if isinstance(symbol, Name | Scratch):
                    require(symbol in bound, f"{symbol.hint} is not bound")
            match statement:
                case Let(name, value) | Exchange(name, value):
                    require(str(name.dtype) == str(value.dtype), "a wrong type")
                    require(name not in own, f"{name.hint} is bound twice")
                    own.add(name)
                    bound[name] = differs(values)
                case Declare(scratch):
                    bound[scratch] = not scratch.uniform
                case Store(target, value) | Scatter(target, value):
                    require(_agree(target, value), "a store of a wrong type")
                    uniform = isinstance(target.memory, Scratch) and target.memory.uniform
                    require(not uniform or not (divergent or differs([value])), "threads differ")
                case For(variable=variable, body=body):
                    check(body, bound | {variable: differs(values)}, divergent or differs(values))
                case If(body=body) | While(body=body):
                    check(body, dict(bound), divergent or differs(values))
            if statement in (Sync.BARRIER, Sync.GRID) or isinstance(statement, Exchange):
                require(not divergent, "only some threads reach a barrier")

    given: dict[Symbol, bool] = {GROUP: False, PROBLEM: False, THREAD: routine.threads > 1}
    given |= dict.fromkeys((*routine.local, *(x.variable for x in routine.axes)), False)
    check(routine.body, given, False)
    return routine


def _agree(a: Value, b: Value) -> bool:
    """An index goes with any signed integer."""
    if a.dtype is None or b.dtype is None:
        return all(x.dtype is None or x.dtype.kind == "i" for x in (a, b))
    return a.dtype == b.dtype
