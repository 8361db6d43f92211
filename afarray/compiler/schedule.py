"""Decides what the lanes of a device do: a point each, or one row together.

A lane is a thread of a work group on a GPU, and an element of a vector on a CPU.
"""

from __future__ import annotations

from afarray.compiler.expressions import Expr, postorder
from afarray.compiler.indices import coefficients
from afarray.compiler.nest import Assign, Nest, Repeat, walk
from afarray.compiler.program import Store
from afarray.compiler.target import Target


def row_loops(nest: Nest) -> list[Repeat]:
    return [statement for statement in nest.body if isinstance(statement, Repeat)]


def lanes_share_rows(nest: Nest, target: Target) -> bool:
    tuning, loops = target.tuning, row_loops(nest)
    if not loops or nest.in_order:
        return False
    if not nest.parallel or nest.row_scatter:
        return True
    counts = [loop.count for loop in loops if loop.count]
    if not target.group_size and nest.parallel[-1].loop in postorder(counts):
        return True  # the lanes of a vector cannot stop at different turns
    if max(loop.turns for loop in loops) < tuning.short_row:
        return False
    if nest.points < tuning.few_points:
        return True
    lead = rows_lead_in_memory(nest)
    return nest.points < tuning.many_points if lead == 0 else lead > 0


def rows_lead_in_memory(nest: Nest) -> int:
    """Count the accesses whose neighbours lie along a row, less those that lie across points."""
    across, lead = nest.parallel[-1].loop, 0
    for loop in row_loops(nest):
        along = loop.axes[-1].loop
        for statement in walk(loop.body):
            address: Expr | None = None
            if isinstance(statement, Store):
                address = statement.address
            elif isinstance(statement, Assign) and statement.value.op == "load":
                address = statement.value.args[0]
            terms = coefficients(address) if address else {}
            if along in terms and across in terms:
                lead += 1 if abs(terms[along]) <= abs(terms[across]) else -1
    return lead


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()
