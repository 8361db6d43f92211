"""Factorisations with a node for each operation on an entry, so that one point does a matrix.

Each returns one concatenation. Fusion then computes all its entries, which share their work, in
one kernel.
"""

from __future__ import annotations

import functools
import math
import operator

from afarray.compiler.graphs.terms import Term, join, where
from afarray.core.dtypes import INT64
from afarray.ops import elementwise


def _entry(a: Term, row: int, column: int) -> Term:
    return a.part(-2, row).part(-1, column)


def _matrix(rows: list[list[Term]]) -> Term:
    shape = rows[0][0].shape
    flat = join([entry.broadcast(shape) for row in rows for entry in row], -1)
    return flat.reshape((*shape[:-2], len(rows), len(rows[0])))


def lu(a: Term) -> list[Term]:
    """Each row carries its first position as one more entry."""
    side = a.shape[-1]
    rows = [[*(_entry(a, i, j) for j in range(side)), a.like(i)] for i in range(side)]
    for k in range(side):
        _raise_pivot(rows, k)
        top = rows[k]
        divisor = where(top[k].equals(0), 1, top[k])
        for row in rows[k + 1 :]:
            row[k] /= divisor
            for j in range(k + 1, side):
                row[j] -= row[k] * top[j]
    both = _matrix(rows)
    return [both.part(-1, 0, side), both.part(-1, side).real.astype(INT64).reshape(a.shape[:-1])]


def _raise_pivot(rows: list[list[Term]], k: int) -> None:
    """Exchange row `k` with the first of those from it on whose entry in column `k` is largest."""
    largest, top = rows[k][k].magnitude, rows[k]
    best = largest.like(k)  # a float, so that a vector holds as many of these as of entries
    for i in range(k + 1, len(rows)):
        size = rows[i][k].magnitude
        wins = (size > largest) | size.differs(size)
        largest, best = where(wins, size, largest), where(wins, i, best)
    for i in range(k + 1, len(rows)):
        chosen = best.equals(i)
        rows[k] = [where(chosen, new, old) for new, old in zip(rows[i], rows[k], strict=True)]
        rows[i] = [where(chosen, new, old) for new, old in zip(top, rows[i], strict=True)]


def cholesky(a: Term) -> list[Term]:
    side, sound = a.shape[-1], []
    low = [[a.like(0)] * side for _ in range(side)]
    for j in range(side):
        for i in range(j, side):
            rest = _entry(a, i, j)
            for k in range(j):
                rest -= low[i][k] * low[j][k].conjugate
            if i == j:
                sound.append((rest.real > 0) & (rest.real < math.inf))
                low[j][j] = a.like(rest.real.then(elementwise.sqrt))
            else:
                low[i][j] = rest / low[j][j]
    good = functools.reduce(operator.and_, sound)
    return [_matrix([[where(good, x, a.like(math.nan)) for x in row] for row in low])]


def triangular_solve(a: Term, b: Term, *, lower: bool, unit_diagonal: bool) -> list[Term]:
    solved: dict[int, Term] = {}
    for i in range(a.shape[-1])[:: 1 if lower else -1]:
        rest = b.part(-2, i)
        for j, row in solved.items():
            rest -= _entry(a, i, j) * row
        solved[i] = rest if unit_diagonal else rest / _entry(a, i, i)
    return [join([solved[i] for i in sorted(solved)], -2)]
