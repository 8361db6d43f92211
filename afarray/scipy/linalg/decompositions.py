"""Decompositions into orthogonal factors: Hermitian eigenvalues, singular values, QR and polar."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from afarray import lax
from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.linalg.matrices import adjoint
from afarray.numpy.linalg.systems import substitute
from afarray.runtime.eager import staged
from afarray.scipy.linalg.arguments import checked, system


def eigh(
    a: ArrayLike,
    b: ArrayLike = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    *,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
) -> Any:
    """Return the ascending eigenvalues w of Hermitian matrices, and eigenvectors v as columns.

    With a positive definite b, `type` 1, 2 or 3 solves a v = w b v, a b v = w v or b a v = w v.
    `subset_by_index` gives the first and the last to return.
    """
    if type not in (1, 2, 3):
        raise ValueError(f"type must be 1, 2 or 3, not {type!r}")
    a = checked(a, check_finite)
    first, last = (0, a.shape[-1] - 1) if subset_by_index is None else subset_by_index
    if subset_by_index is not None and not 0 <= first <= last < a.shape[-1]:
        raise ValueError(f"the indices {first} to {last} are not among {a.shape[-1]} eigenvalues")
    if b is None:
        values, vectors = xp.linalg.eigh(a, "L" if lower else "U")
    else:
        a, b = (x if lower else adjoint(x) for x in (a, checked(b, check_finite)))
        values, vectors = _generalised(a, xp.linalg.cholesky(b), type)
    if subset_by_index is not None:
        values, vectors = values[..., first : last + 1], vectors[..., first : last + 1]
    return values if eigvals_only else (values, vectors)


@staged("a", "factor")
def _generalised(a: Array, factor: Array, kind: int) -> tuple[Array, Array]:
    factor, a, _ = system(factor, xp.tril(a) + adjoint(xp.tril(a, -1)))
    if kind == 1:
        a = substitute(factor, adjoint(substitute(factor, a, lower=True)), lower=True)
    values, vectors = xp.linalg.eigh(a if kind == 1 else adjoint(factor) @ a @ factor)
    return values, factor @ vectors if kind == 3 else substitute(adjoint(factor), vectors, False)


def eigh_tridiagonal(
    d: ArrayLike,
    e: ArrayLike,
    eigvals_only: bool = False,
    select: str = "a",
    select_range: Sequence[int] | None = None,
) -> Any:
    """`eigh` of the dense matrix with diagonal d and e beside it. `select` "i" takes indices."""
    if select not in ("a", "i"):
        raise NotImplementedError(f"select must be 'a' or 'i', not {select!r}")
    if xp.ndim(d) != 1 or xp.shape(e) != (len(d) - 1,):
        raise ValueError("d must be a vector with one more element than e")
    subset = select_range if select == "i" else None
    return eigh(xp.diag(d) + xp.diag(e, -1), eigvals_only=eigvals_only, subset_by_index=subset)


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> Any:
    """Return U, the descending singular values S, and Vh. Without `compute_uv`, only S."""
    return xp.linalg.svd(checked(a, check_finite, square=False), full_matrices, compute_uv)


def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    *,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Array, ...]:
    """Return Q and R, in `mode` "full" or "economic", or R alone in a tuple ("r").

    With `pivoting` the order P follows, for which `a[:, P] = Q @ R` and R's diagonal shrinks.
    """
    if mode not in ("full", "economic", "r"):
        raise ValueError(f"mode must be 'full', 'economic' or 'r', not {mode!r}")
    return _qr(checked(a, check_finite, square=False), mode, pivoting)


@staged("a")
def _qr(a: Array, mode: str, pivoting: bool) -> tuple[Array, ...]:
    q, r, *orders = lax.linalg.qr(a, pivoting=pivoting, full_matrices=mode == "full")
    if mode == "r":
        return xp.pad(
            r, [(0, 0)] * (a.ndim - 2) + [(0, a.shape[-2] - r.shape[-2]), (0, 0)]
        ), *orders
    return q, r, *orders


def polar(a: ArrayLike, side: str = "right", *, method: str = "svd") -> tuple[Array, Array]:
    """Return an orthonormal U and a positive semidefinite P, with `a = U @ P` or on the left."""
    if side not in ("right", "left"):
        raise ValueError(f"side must be 'right' or 'left', not {side!r}")
    if method not in ("svd", "qdwh"):
        raise ValueError(f"method must be 'svd' or 'qdwh', not {method!r}")
    if method == "qdwh":
        turn = adjoint if side == "left" else xp.asarray
        u, p, *_ = lax.linalg.qdwh(turn(checked(a, True, square=False)))
        return turn(u), p
    u, s, vh = svd(a, full_matrices=False)
    outer = adjoint(vh) if side == "right" else u
    return u @ vh, (outer * s[..., None, :]) @ adjoint(outer)
