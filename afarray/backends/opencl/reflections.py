"""QR, and the reductions by reflections that leave the host little of an SVD or an `eigh`."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from afarray.backend_api import FACTORISATIONS, tridiagonal_eigh

from .linalg import block_side, substitute
from .matmul import multiply
from .matrices import Matrix, Rest, Steps

_QR_PANEL = 32
_SHORTEST_PIECE, _MOST_GROUPS = 128, 256  # of the rows of a panel, and for a stack's panels
_ROWS_PER_GROUP = 8
_LONG_SIDE = 512  # below which the host is done before a launch for each column would be

Reflections = Sequence[tuple[Matrix, Matrix]]  # blocks of them: v and s of `qr_panel`


def _reflect(
    steps: Steps, v: Matrix, s: Matrix, x: Matrix, lower: bool, unit: bool = False
) -> None:
    """Take v s^-1 v^H x off `x`."""
    along = multiply(steps, steps.new("along", v.columns, x.columns), v.adjoint, x)
    substitute(steps, s, along, lower, unit)
    multiply(steps, x, v, along, subtracts=True)


def _triangulate(steps: Steps, a: Matrix, r: Matrix) -> tuple[Reflections, Matrix]:
    """Fill `r`. Return the reflections, and a gauge that is not finite unless `a` is."""
    gauge, side = steps.largest(a), min(block_side(steps), _QR_PANEL)
    work = steps.copy(steps.new("work", a.rows, a.columns), a, gauge, power=1)
    rank, reflections = min(a.rows, a.columns), []
    normals, triangles = steps.new("normals", a.rows, rank), steps.new("triangles", rank, side)
    for first in range(0, rank, side):
        v = normals[first:, first : first + side]
        s, end = triangles[first : first + side, : v.columns], first + v.columns
        pieces = max(min(v.rows // _SHORTEST_PIECE, _MOST_GROUPS // max(steps.count, 1)), 1)
        matrices = work[first:, first:end], v, s, steps.new("sums", 2 * pieces + 2, side)
        at_once = v.columns + 1 if pieces == 1 else 1
        for k in range(-1, v.columns, at_once):
            steps.launch("qr_panel", steps.count * pieces, *matrices, k, k + at_once, SIDE=side)
        _reflect(steps, v, s, work[first:, end:], lower=True)
        reflections.append((v, s))
    steps.copy(r, work, gauge, lowest=0, power=-1)
    return reflections, gauge


def qr(steps: Steps, *, full: bool) -> None:
    (a,), (q, r) = steps.operands, steps.results
    reflections, gauge = _triangulate(steps, a, r)
    steps.copy(q, a[:0, :0], gauge, rest=Rest.IDENTITY)
    for v, s in reversed(reflections):
        first = a.rows - v.rows  # the columns before are still an identity's
        _reflect(steps, v, s.adjoint, q[first:, first:], lower=False)


def qr_triangle(steps: Steps) -> None:
    _triangulate(steps, steps.operands[0], steps.results[0])


def svd(steps: Steps, **full: bool) -> None:
    """The host gets only the triangle of an oblong matrix. Without `full`, this is `svdvals`."""
    (a,), results = steps.operands, steps.results
    on_host = functools.partial(FACTORISATIONS["svd" if full else "svdvals"], **full)
    rank, longer = sorted((a.rows, a.columns))
    if longer < max(2 * rank, _LONG_SIDE):
        return steps.on_host(on_host, a, results)
    r, is_tall = steps.new("triangle", rank, rank), a.rows > a.columns
    turned = (lambda x: x) if is_tall else (lambda x: x.transposed)
    reflections, _ = _triangulate(steps, turned(a), turned(r))
    if not full:
        return steps.on_host(on_host, r, results)
    long, short = results[0 if is_tall else 2], steps.new("short", rank, rank)
    steps.on_host(on_host, r, [short if x is long else x for x in results])
    vectors = steps.copy(turned(long), turned(short), short, rest=Rest.IDENTITY)
    for v, s in reversed(reflections):
        _reflect(steps, v, s.adjoint, vectors[-v.rows :, :], lower=False)


def eigh(steps: Steps) -> None:
    """The host gets only a tridiagonal matrix. With one result, this is `eigvalsh`."""
    (a,), (_, *vectors) = steps.operands, steps.results
    if (side := a.rows) < _LONG_SIDE:
        return steps.on_host(FACTORISATIONS["eigh" if vectors else "eigvalsh"], a, steps.results)
    work = steps.copy(steps.new("work", side, side), a, highest=0, rest=Rest.MIRROR)
    steps.copy(work, work, gauge := steps.largest(work), power=1)
    normals = steps.copy(steps.new("normals", side, side), a[:0, :0])
    products, band = steps.new("products", 2, side), steps.new("band", 2, side)
    for k in range(side):
        groups = steps.count * -(-(side - k) // _ROWS_PER_GROUP)
        matrices = work, normals, products, band
        steps.launch("tridiagonal_step", groups, *matrices, k, ROWS=_ROWS_PER_GROUP)
    steps.copy(band, band, gauge, power=-1)
    steps.on_host(functools.partial(tridiagonal_eigh, vectors=bool(vectors)), band, steps.results)
    block = block_side(steps)
    for first in reversed(range(1, side, block) if vectors else ()):
        v = normals[first : first + block, first:].transposed
        s = multiply(steps, steps.new("overlaps", v.columns, v.columns), v.adjoint, v)
        _reflect(steps, v, s, vectors[0][first:, :], lower=False, unit=True)
