"""Derivatives of triangular solves and of the factorisations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array
from afarray.ops import linalg
from afarray.runtime.bind import apply, bind, convert
from afarray.transforms.jvp import JVP_RULES, Tangents
from afarray.transforms.rules.algebra import choose, join, part, positions, reordered, total

Arrays = Sequence[Array]


def _above(x: Array) -> Array:
    """Return how far each element of a matrix lies above its diagonal."""
    return positions(x.shape[-2:], 1) - positions(x.shape[-2:], 0)


def _adjoint(x: Array) -> Array:
    return x.conj().mT


def _diagonal(x: Array) -> Array:
    return choose(_above(x) == 0, x, 0).sum(axis=-1)


def _lower_half(x: Array) -> Array:
    """Return the lower triangle, with half of the diagonal."""
    return choose(_above(x) < 0, x, choose(_above(x) == 0, x * 0.5, 0))


def _hermitian(x: Array) -> Array:
    """Return the matrix that a lower triangle stands for."""
    return _lower_half(x) + _adjoint(_lower_half(x))


def _solve(a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    return apply(linalg.triangular_solve, a, b, lower=lower, unit_diagonal=unit_diagonal)


def _over_upper(x: Array, upper: Array) -> Array:
    """Return x times the inverse of an upper triangle."""
    return _solve(upper.mT, x.mT, lower=True).mT


def _inverse_gaps(values: Array) -> Array:
    """Return 1 / (values[j] - values[i]) at [i, j], and zeros on the diagonal."""
    gaps = values[..., None, :] - values[..., :, None]
    diagonal = _above(gaps) == 0
    return choose(diagonal, 0, 1 / choose(diagonal, 1, gaps))


def _refuse_extra_columns(name: str) -> TypeError:
    return TypeError(
        f"the extra columns of a full {name} are not unique, so they have no derivative; ask for "
        "the reduced form"
    )


@JVP_RULES.define(linalg.triangular_solve)
def _triangular_solve(
    primals: Arrays, tangents: Tangents, *, lower: bool, unit_diagonal: bool
) -> Any:
    (a, b), (da, db) = primals, tangents
    x = _solve(a, b, lower, unit_diagonal)
    if da is not None:
        read = (-_above(a) if lower else _above(a)) >= int(unit_diagonal)
        db = total(db, -(choose(read, da, 0) @ x))
    assert db is not None
    return [x], [_solve(a, db, lower, unit_diagonal)]


@JVP_RULES.define(linalg.cholesky)
def _cholesky(primals: Arrays, tangents: Arrays) -> Any:
    factor = apply(linalg.cholesky, *primals)
    inner = _over_upper(_solve(factor, _hermitian(tangents[0]), lower=True), _adjoint(factor))
    return [factor], [factor @ _lower_half(inner)]


@JVP_RULES.define(linalg.lu)
def _lu(primals: Arrays, tangents: Arrays) -> Any:
    packed, order = bind(linalg.lu, primals, {})
    below = _above(packed) < 0
    lower, upper = choose(below, packed, 0) + (_above(packed) == 0), choose(below, 0, packed)
    inner = _over_upper(_solve(packed, reordered(tangents[0], order), True, True), packed)
    return [packed, order], [
        lower @ choose(below, inner, 0) + choose(below, 0, inner) @ upper,
        None,
    ]


@JVP_RULES.define(linalg.qr)
def _qr(primals: Arrays, tangents: Arrays, *, full: bool) -> Any:
    (a,), (da,) = primals, tangents
    (rows, columns), rank = a.shape[-2:], min(a.shape[-2:])
    if full and rows > columns:
        raise _refuse_extra_columns("QR factorisation")
    q, r = bind(linalg.qr, primals, {"full": full})
    square = part(r, -1, 0, rank)
    scaled = _over_upper(part(da, -1, 0, rank), square)
    inner = _adjoint(q) @ scaled
    turn = _lower_half(inner) - _adjoint(_lower_half(inner))
    dq, dr = q @ (turn - inner) + scaled, (inner - turn) @ square
    if columns > rows:
        rest, drest = (part(x, -1, rank, columns - rank) for x in (a, da))
        dr = join([dr, _adjoint(dq) @ rest + _adjoint(q) @ drest], -1)
    return [q, r], [dq, dr]


@JVP_RULES.define(linalg.svd)
def _svd(primals: Arrays, tangents: Arrays, *, full: bool) -> Any:
    (da,), (rows, columns) = tangents, primals[0].shape[-2:]
    if full and rows != columns:
        raise _refuse_extra_columns("SVD")
    u, s, vh = bind(linalg.svd, primals, {"full": full})
    v, across, down = _adjoint(vh), s[..., None, :], s[..., :, None]
    inner, gaps = _adjoint(u) @ da @ v, _inverse_gaps(s * s)
    inverse = choose(across == 0, 0, 1 / choose(across == 0, 1, across))
    phase = choose(_above(inner) == 0, inner - _adjoint(inner), 0) * (0.5 * inverse)
    du = u @ (gaps * (inner * across + _adjoint(inner * across)) + phase)
    dv = v @ (gaps * (down * inner + _adjoint(down * inner)))
    if rows > columns:
        du += (da @ v - u @ inner) * inverse
    if columns > rows:
        dv += (_adjoint(da) @ u - v @ _adjoint(inner)) * inverse
    return [u, s, vh], [du, _diagonal(inner).real, _adjoint(dv)]


@JVP_RULES.define(linalg.svdvals)
def _svdvals(primals: Arrays, tangents: Arrays) -> Any:
    u, s, vh = bind(linalg.svd, primals, {"full": False})
    return [s], [_diagonal(_adjoint(u) @ tangents[0] @ _adjoint(vh)).real]


@JVP_RULES.define(linalg.eigh)
def _eigh(primals: Arrays, tangents: Arrays) -> Any:
    values, vectors = bind(linalg.eigh, primals, {})
    inner = _adjoint(vectors) @ _hermitian(tangents[0]) @ vectors
    return [values, vectors], [_diagonal(inner).real, vectors @ (_inverse_gaps(values) * inner)]


@JVP_RULES.define(linalg.eig)
def _eig(primals: Arrays, tangents: Arrays) -> Any:
    values, vectors = bind(linalg.eig, primals, {})
    packed, order = bind(linalg.lu, [vectors], {})
    moved = reordered(convert(tangents[0], vectors.dtype) @ vectors, order)
    inner = _solve(packed, _solve(packed, moved, True, True), lower=False)
    change = vectors @ (_inverse_gaps(values) * inner)
    stretch = (vectors.conj() * change).real.sum(axis=-2, keepdims=True)
    return [values, vectors], [_diagonal(inner), change - vectors * stretch]
