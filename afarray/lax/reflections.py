"""Products of Householder reflections, and the reductions of a matrix that they make."""

from __future__ import annotations

from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.lax.arguments import matched
from afarray.numpy.linalg.matrices import adjoint, as_matrices, identities, main_diagonal
from afarray.numpy.linalg.systems import substitute
from afarray.runtime.eager import staged
from afarray.transforms.control import scan


def _reflected(a: Array, taus: Array, c: Array, adjoints: bool) -> Array:
    """Multiply c by the product of the reflections, or by its adjoint."""
    a, taus, c = matched("linalg.ormqr", a, taus, c, kinds="fc")
    count = taus.shape[-1]
    if a.shape[:-2] != taus.shape[:-1] or count > min(a.shape[-2:]):
        raise ValueError(f"taus of shape {taus.shape} do not fit reflectors of shape {a.shape}")
    vectors = xp.tril(a[..., :count], -1) + identities(a, a.shape[-2], count)
    # Together they are I - V (I + D S)^-1 D V^H, with the taus in D and the top of V^H V in S.
    coupling, scales = (
        adjoint(vectors) @ vectors,
        taus[..., None].conj() if adjoints else taus[..., None],
    )
    weights = substitute(scales * coupling, scales * (adjoint(vectors) @ c), adjoints, True)
    return c - vectors @ weights


@staged("a", "taus")
def householder_product(a: ArrayLike, taus: ArrayLike) -> Array:
    """Return the first columns of the product of the reflections below the diagonal of `a`."""
    return _reflected(as_matrices(a), taus, identities(a, *a.shape[-2:]), False)


@staged("a", "taus", "c")
def ormqr(
    a: ArrayLike, taus: ArrayLike, c: ArrayLike, *, left: bool = True, transpose: bool = False
) -> Array:
    """Multiply c on one side by the product of reflections, or with `transpose` by its adjoint."""
    if left:
        return _reflected(a, taus, c, transpose)
    return adjoint(_reflected(a, taus, adjoint(c), not transpose))


@staged("a")
def hessenberg(a: ArrayLike) -> tuple[Array, Array]:
    """Return the Hessenberg form with its reflections below the subdiagonal, and their taus."""
    a = as_matrices(a, square=True)
    places = xp.arange(a.shape[-1])[:, None]
    if len(places) < 2:
        return a, xp.zeros((*a.shape[:-2], 0), a.dtype)

    def reflect(h: Array, k: Array) -> Any:
        column = xp.where(places >= k, h[..., k - 1, None], 0)
        column /= xp.maximum(abs(column).max(-2, keepdims=True), xp.finfo(a.dtype).tiny)
        head, tail = column[..., k, None, :], xp.where(places > k, column, 0)
        done = ~tail.any(-2, keepdims=True) & (head.imag == 0)
        column = xp.where(places == k, xp.where(done, 1, head), tail)
        image = -xp.copysign(xp.linalg.norm(column, axis=-2, keepdims=True), head.real)
        normal = xp.where(places == k, 1, tail / xp.where(done, 1, head - image))
        tau = xp.where(done, 0, 1 - head / image)
        h -= tau.conj() * normal * (adjoint(normal) @ h)
        return h - (h @ normal) * (tau * adjoint(normal)), (normal, tau[..., 0, 0])

    h, (normals, taus) = scan(reflect, a, places[1:, 0])
    normals = xp.concatenate([xp.moveaxis(normals[..., 0], 0, -1), xp.zeros_like(a[..., :1])], -1)
    return xp.where(places > places.T + 1, normals, h), xp.moveaxis(taus, 0, -1)


@staged("a")
def tridiagonal(a: ArrayLike, *, lower: bool = True) -> tuple[Array, Array, Array, Array]:
    """Reduce one triangle as `hessenberg` does. Return that, its two diagonals, and the taus."""
    step = 1 if lower else -1
    a = as_matrices(a, square=True)[..., ::step, ::step]
    below = xp.tril(a, -1)
    h, taus = hessenberg(below + adjoint(below) + identities(a, *a.shape[-2:]) * a.real)
    vectors = main_diagonal(h).real, main_diagonal(h[..., 1:, :-1]).real, taus
    d, e, taus = (x[..., ::step] for x in vectors)
    return (xp.tril(h) + xp.triu(a, 1))[..., ::step, ::step], d, e, taus


@staged("a")
def hessenberg_factors(a: Array) -> tuple[Array, Array]:
    """Return H and Q, with a = Q H Q^H."""
    q = identities(a, *a.shape[-2:])
    if a.shape[-1] < 3:
        return a, q
    h, taus = hessenberg(a)
    return xp.triu(h, -1), q.at[..., 1:, 1:].set(householder_product(h[..., 1:, :-1], taus))
