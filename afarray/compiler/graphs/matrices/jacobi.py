"""`eigh` and `svd` by Jacobi's rotations of pairs of columns, in rounds of pairs that never meet.

Both turn the columns of V, and of B = A V with them. `svd` makes B^H B diagonal, and `eigh` makes
V^H B so. Here those columns are kept as rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from afarray.compiler import cost as limits
from afarray.compiler.graphs.matrices import stepwise
from afarray.compiler.graphs.simplify import Simplifier
from afarray.compiler.graphs.terms import Term, apply, join, repeat, where
from afarray.core.dtypes import BOOL, INT32
from afarray.core.graph import Graph, Variable
from afarray.core.types import ArrayType
from afarray.ops import control, elementwise

_MOST_SWEEPS = 60
_IN_REGISTERS = 64  # pairs of real elements that a round turns, if it is written out


def is_written_out(a: ArrayType) -> bool:
    """Tell whether each column is a carry of its own, so that one point does a matrix."""
    side, length = sorted(a.shape[-2:])
    pairs = side // 2 * (side + length) * (1 + (a.dtype.kind == "c"))
    return pairs <= _IN_REGISTERS and length <= limits.STATE_PER_POINT


def _dot(x: Term, y: Term) -> Term:
    return (x.conjugate * y).reduce(-1, "add")


def _size(x: Term) -> Term:
    return x.then(elementwise.absolute)


def _rotation(p: Sequence[Term], q: Sequence[Term], hermitian: bool) -> tuple[Term, Term]:
    """Return the cosine and sine for columns p and q of B and V. Rounding errors get no turn."""
    first, second = (_dot(x[hermitian], x[0]).real for x in (p, q))
    epsilon, coupling = float(np.finfo(first.dtype).eps), _dot(p[hermitian], q[0])
    if hermitian:
        coupling = (coupling + _dot(p[0], q[1])) * 0.5
        noise = (_size(first) + _size(second) + epsilon) * epsilon
    else:
        lengths = first.then(elementwise.sqrt) * second.then(elementwise.sqrt)
        noise = lengths * (epsilon * math.sqrt(p[0].shape[-1])) + epsilon**4
    # The two are scaled, so that their squares do not vanish.
    gap, size = (second - first) * 0.5, coupling.magnitude
    scale = gap.like(1) / (_size(gap) + size)
    gap, coupling = gap * scale, coupling * scale
    square = (coupling * coupling.conjugate).real
    radius = (gap * gap + square).then(elementwise.sqrt)
    adjacent = _size(gap) + radius
    inverse = gap.like(1) / (adjacent * adjacent + square).then(elementwise.sqrt)
    sine, idle = coupling * inverse.then(elementwise.copysign, gap), (size > noise).equals(False)
    return where(idle, 1, adjacent * inverse), where(idle, 0, sine)


def _following(seat: Term, side: int) -> Term:
    """Seats face those as far from the other end. An odd number of columns move on each round."""
    moving = side - 1 + side % 2
    return where(seat.equals(moving - 1), 0, where(seat < moving, seat + 1, seat))


def _round(hermitian: bool, b: Term, v: Term) -> tuple[list[Term], Term]:
    side = b.shape[-2]
    pairs, seats = b.part(-2, 0, (side + 1) // 2).positions(-2), _following(b.positions(-2), side)
    p, q = ([x.take(-2, places) for x in (b, v)] for places in (pairs, side - 1 - pairs))
    cosine, sine = _rotation(p, q, hermitian)
    alone = (pairs * 2).equals(side - 1)
    cosine, sine, facing = where(alone, 1, cosine), where(alone, 0, sine), side - 1 - seats
    turned = sine.differs(0).reduce(-2, "maximum")
    cosine, sine = (x.take(-2, apply(elementwise.minimum, seats, facing)) for x in (cosine, sine))
    sine = where(seats < facing, 0 - sine.conjugate, sine)
    return [x.take(-2, seats) * cosine + x.take(-2, facing) * sine for x in (b, v)], turned


def _written_round(hermitian: bool, *state: Term) -> tuple[list[Term], Term]:
    side, turned = len(state) // 2, state[0].like(False, BOOL)
    columns = [state[n::side] for n in range(side)]
    for n in range(side // 2):
        cosine, sine = _rotation(columns[n], columns[-1 - n], hermitian)
        both, turned = list(zip(columns[n], columns[-1 - n], strict=True)), turned | sine.differs(0)
        columns[n] = tuple(p * cosine - q * sine.conjugate for p, q in both)
        columns[-1 - n] = tuple(q * cosine + p * sine for p, q in both)
    moving = side - 1 + side % 2
    columns = [*columns[1:moving], columns[0], *columns[moving:]]
    return [column[n] for n in range(2) for column in columns], turned


def _until_still(
    turn: Callable[..., tuple[list[Term], Term]], state: list[Term], rounds: int, sweeps: int
) -> tuple[list[Term], Term]:
    """Take `sweeps` at a time until one turns nothing. Also return which matrices got there."""

    def step(_: Term, still: Term, *state: Term) -> list[Term]:
        following, turned = turn(*state)
        return [where(turned, 0, still + 1), *following]

    first, outer, inner = state[0], state[0].builder, Simplifier()
    still = first.like(0, INT32).broadcast((*first.shape[:-2], 1, 1))  # rounds with no turn
    firsts = [x.atom for x in (first.like(True, BOOL), first.like(0, INT32), still, *state)]
    given = tuple(Variable(x.type) for x in firsts)
    _, done, *carries = (Term(inner, x) for x in given)
    carries, done = repeat(rounds * sweeps, step, carries), done + sweeps
    least = carries[0].reshape((math.prod(still.shape),)).reduce(0, "minimum").reshape(())
    going = (least < rounds) & (done < _MOST_SWEEPS)
    body = inner.finish(given, [x.atom for x in (going, done, *carries)])
    params = {"test": Graph(given, (), given[:1]), "body": body, "carries": len(given)}
    _, _, *results = outer.keep(control.while_, firsts, params | {"counted": False})
    still, *state = (Term(outer, x) for x in results)
    return state, still >= rounds


def _rotate(b: Term, hermitian: bool) -> tuple[Term, Term, Term]:
    """Return B, V, and the scale that B lacks: NaN for a matrix that fails or is not finite."""
    *batch, side, _ = b.shape
    largest = b.magnitude.reduce(-1, "maximum").reduce(-2, "maximum")
    bits = largest.then(elementwise.bitcast, dtype=np.dtype(f"i{largest.dtype.itemsize}"))
    mantissa = np.finfo(largest.dtype).nmant
    bits = apply(elementwise.maximum, bits & -(1 << mantissa), bits.like(1 << mantissa))
    scale = bits.then(elementwise.bitcast, dtype=largest.dtype)  # a power of two, so it is exact
    b, i = b * (scale.like(1) / scale), b.positions(-2)
    v = b.like(i.equals(i.transposed)).broadcast((*batch, side, side))
    rounds, settled = side - 1 + side % 2, b.like(True, BOOL)
    if side > 1 and is_written_out(b.atom.type):
        # Testing goes through memory, so it waits until nearly every matrix will have passed.
        sweeps = min(2 * side - 1, side // 2 + 4 + largest.dtype.itemsize // 8)
        state = [x.part(-2, n) for x in (b, v) for n in range(side)]
        state, settled = _until_still(partial(_written_round, hermitian), state, rounds, sweeps)
        b, v = join(state[:side], -2), join(state[side:], -2)
    elif side > 1:
        (b, v), settled = _until_still(partial(_round, hermitian), [b, v], rounds, 1)
    return b, v, where(settled & (largest < math.inf), scale, scale.like(math.nan))


def _sorted(keys: Term, *stacks: Term) -> list[Term]:
    """Put rows in the order of a column of keys, by counting the keys before each."""
    i, others = keys.positions(-2), keys.transposed
    before = (others < keys) | (others.equals(keys) & (i.transposed < i))
    ranks = before.astype(INT32).reduce(-1, "add")
    order = where(ranks.transposed.equals(i), i.transposed, i.like(0)).reduce(-1, "add")
    return [x.take(-2, order) for x in stacks]


def _or_nan(scale: Term, x: Term) -> Term:
    return where(scale.differs(scale), math.nan, x)


def eigh(a: Term) -> list[Term]:
    i, j = a.positions(-2), a.positions(-1)
    columns = where(i < j, a.transposed, where(i.equals(j), a.real, a.conjugate))
    b, v, scale = _rotate(columns, hermitian=True)
    square = _dot(v, v).real  # which rounding has moved away from 1
    values = _dot(v, b).real / square
    values, v = _sorted(values, values, v / square.then(elementwise.sqrt))
    return [(values * scale).reshape(a.shape[:-1]), _or_nan(scale, v.transposed)]


def svd(a: Term, *, full: bool) -> list[Term]:
    """QR finds the directions of B's columns, and completes them where those vanish."""
    if a.shape[-2] < a.shape[-1]:
        u, values, vh = svd(a.transposed, full=full)
        return [vh.transposed, values, u.transposed]
    b, v, scale = _rotate(a.transposed, hermitian=False)
    square = _dot(v, v).real
    values = (_dot(b, b).real / square).then(elementwise.sqrt)
    values, b, v = _sorted(0 - values, values, b, v / square.then(elementwise.sqrt))
    u, r = stepwise.qr(b.transposed, full=full)
    r = r.part(-2, 0, a.shape[-1]).real
    signs = where(r.positions(-2).equals(r.positions(-1)), r, r.like(0)).reduce(-1, "add")
    vh = where(signs < 0, 0 - v, v).conjugate
    return [_or_nan(scale, u), (values * scale).reshape(values.shape[:-1]), _or_nan(scale, vh)]


def svdvals(a: Term) -> list[Term]:
    return svd(a, full=False)[1:2]
