"""Cuts statements into runs, each of which becomes one plain loop over a block of lanes.

Such a loop is innermost and carries nothing from turn to turn, which is the one kind that every C
compiler vectorises. A value that outlives its run lives in an array with an element per lane.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from afarray.compiler.expressions import INDEX_OPS, Expr
from afarray.compiler.nest import Accumulate, Assign, Recall, Repeat, Statement, operands
from afarray.compiler.program import Store


@dataclass(eq=False)
class Run:
    statements: list[Statement]


class Lanes:
    """Splits one region of a kernel, whose lanes differ in the variables `loops`.

    A statement that `stands_alone` gets a run to itself. With `loads_first`, so do the loads that
    wait for nothing, which puts all of a thread's reads in flight together.
    """

    def __init__(
        self,
        loops: Collection[Expr],
        stands_alone: Callable[[Statement], bool] = lambda statement: False,
        loads_first: bool = False,
    ) -> None:
        self.arrays: set[Expr] = set()
        self._varying = set(loops)
        self._home: dict[Expr, Run] = {}
        self._stands_alone = stands_alone
        self._loads_first = loads_first

    def split(self, statements: Sequence[Statement]) -> list[Any]:
        """Return Runs, Repeats of them, and the Assigns that are the same for every lane."""
        items: list[Any] = []
        pending: list[Statement] = []
        for statement in statements:
            if isinstance(statement, Repeat):
                items += self._runs(pending)
                items.append(replace(statement, body=self.split(statement.body)))
                pending = []
            elif isinstance(statement, Assign) and not self._varies(statement):
                items.append(statement)
            else:
                if not isinstance(statement, Store):
                    self._varying.add(statement.value)
                pending.append(statement)
        return items + self._runs(pending)

    def _varies(self, statement: Assign) -> bool:
        if statement.saved or statement.value.op == "current":
            return True
        return any(leaf in self._varying for leaf in _leaves(operands(statement)))

    def _runs(self, statements: list[Statement]) -> list[Run]:
        groups: list[list[Statement]] = [[], []]
        for statement in statements:
            if self._loads_first and self._is_ready_load(statement):
                groups[0].append(statement)
            elif self._stands_alone(statement):
                groups += [[statement], []]
                self.arrays.update([statement.value] if isinstance(statement, Assign) else [])
            else:
                groups[-1].append(statement)
        runs = [Run(group) for group in groups if group]
        for run in runs:
            for statement in run.statements:
                leaves = _leaves(operands(statement))
                self.arrays.update(leaf for leaf in leaves if self._home.get(leaf, run) is not run)
                if isinstance(statement, Assign | Recall):
                    self._home[statement.value] = run
                elif isinstance(statement, Accumulate):
                    self._home.pop(statement.value, None)
        return runs

    def _is_ready_load(self, statement: Statement) -> bool:
        if not isinstance(statement, Assign) or statement.value.op != "load":
            return False
        return all(x.op == "loop" or x not in self._varying for x in _leaves(operands(statement)))


def _leaves(expressions: Sequence[Expr]) -> list[Expr]:
    """Return the variables that printing these expressions would mention."""
    leaves: list[Expr] = []
    for expr in expressions:
        leaves += _leaves(expr.args) if expr.op in INDEX_OPS and expr.op != "loop" else [expr]
    return leaves
