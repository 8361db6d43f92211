"""Factorisations as loops over the columns, in which each step computes every entry anew."""

from __future__ import annotations

import math

import numpy as np

from afarray.compiler.graphs.terms import Term, join, repeat, where
from afarray.core.dtypes import INT32, INT64
from afarray.ops import elementwise, reductions


def lu(a: Term) -> list[Term]:
    """Each step finds the next one's pivot, which is then stored and not sought for each row."""

    def step(k: Term, a: Term, order: Term, best: Term) -> list[Term]:
        i, j = a.positions(-2), a.positions(-1)
        source = where(i.equals(k), best, where(i.equals(best), k, i))
        top, column, a = a.take(-2, best), a.part(-1, k), a.take(-2, source)
        pivot = column.take(-2, best)
        factors = column.take(-2, source) / where(pivot.equals(0), 1, pivot)
        a = where((i > k) & (j >= k), where(j.equals(k), factors, a - factors * top), a)
        return [a, order.take(-2, source), _pivot_row(a, k + 1)]

    order = a.positions(-2).astype(INT64).broadcast((*a.shape[:-1], 1))
    packed, order, _ = repeat(a.shape[-1] - 1, step, [a, order, _pivot_row(a, 0)])
    return [packed, order.reshape(a.shape[:-1])]


def _pivot_row(a: Term, k: Term | int) -> Term:
    sizes = where(a.positions(-2) < k, -1, a.part(-1, k).magnitude)
    best = sizes.then(reductions.argreduce, axis=len(a.shape) - 2, op="maximum")
    return best.reshape((*a.shape[:-2], 1, 1)).astype(INT32)


def cholesky(a: Term) -> list[Term]:
    """A pivot that fails makes the next one NaN, and so the last."""

    def step(k: Term, a: Term) -> list[Term]:
        j, column = a.positions(-1), a.part(-1, k)
        pivot = column.part(-2, k).real
        pivot = where((pivot > 0) & (pivot < math.inf), pivot, pivot.like(math.nan))
        root = pivot.then(elementwise.sqrt)
        # The upper triangle mirrors the lower, so that a row is read where a column is meant.
        row = a.part(-2, k) * (pivot.like(1) / root)
        column = where(a.positions(-2).equals(k), root, column * (pivot.like(1) / root))
        return [where(j.equals(k), column, where(j > k, a - column * row, a))]

    side, upper = a.shape[-1], a.positions(-2) < a.positions(-1)
    (a,) = repeat(side, step, [where(upper, a.transposed.conjugate, a)])
    last = a.part(-2, side - 1).part(-1, side - 1)
    return [where(last.differs(last), math.nan, where(upper, 0, a))]


def triangular_solve(a: Term, b: Term, *, lower: bool, unit_diagonal: bool) -> list[Term]:
    side = a.shape[-1]

    def step(number: Term, x: Term, a: Term) -> list[Term]:
        k = number if lower else side - 1 - number
        i, column, row = x.positions(-2), a.part(-1, k), x.part(-2, k)
        row = row if unit_diagonal else row / column.part(-2, k)
        return [where(i.equals(k), row, where(i > k if lower else i < k, x - column * row, x))]

    return repeat(side, step, [b], a)


def qr(a: Term, *, full: bool) -> list[Term]:
    """LAPACK's reflections are applied to `a` and to an identity beside it, which becomes Q^H."""

    def step(k: Term, both: Term) -> list[Term]:
        i, column = both.positions(-2), both.part(-1, k)
        top, column = column.part(-2, k), where(i < k, 0, column)
        # The column is scaled, so that its squares neither overflow nor vanish.
        scale = column.magnitude.reduce(-2, "maximum")
        least = np.finfo(scale.dtype).smallest_normal  # a complex division takes its reciprocal
        scale = where(scale < least, least, scale)
        top, tail = top / scale, where(i > k, column / scale, column.like(0))
        square = (tail * tail.conjugate).real.reduce(-2, "add")
        length = (square + (top * top.conjugate).real).then(elementwise.sqrt)
        diagonal = top.like(length.then(elementwise.copysign, top.real).then(elementwise.negative))
        normal = where(i.equals(k), 1, tail / (top - diagonal))
        shares = (normal.conjugate * both).reduce(-2, "add")
        reflected = both - ((diagonal - top) / diagonal).conjugate * normal * shares
        return [where((i < k) | (square.equals(0) & top.equals(top.real)), both, reflected)]

    *batch, rows, columns = a.shape
    i, inner = a.positions(-2), rows if full else min(rows, columns)
    identity = a.like(i.equals(i.transposed)).broadcast((*batch, rows, rows))
    (both,) = repeat(min(rows, columns), step, [join([a, identity], -1)])
    both = both.part(-2, 0, inner)
    q, r = both.part(-1, columns, rows).transposed.conjugate, both.part(-1, 0, columns)
    bad = (a - a).differs(0).reduce(-1, "maximum").reduce(-2, "maximum")
    return [where(bad, math.nan, x) for x in (q, where(r.positions(-2) > r.positions(-1), 0, r))]
