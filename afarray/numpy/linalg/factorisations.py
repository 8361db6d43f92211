"""Cholesky, QR, singular value and eigenvalue decompositions of stacks of matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype, real_dtype
from afarray.core.settings import settings
from afarray.core.trace import is_traced
from afarray.numpy.creation.basic import tril
from afarray.numpy.elementwise.logic import isnan
from afarray.numpy.linalg.matrices import (
    adjoint,
    as_matrices,
    has_nan,
    identities,
    main_diagonal,
    raise_if,
    require_finite,
)
from afarray.numpy.ordering.searching import where
from afarray.numpy.ordering.sorting import argsort, take_rows
from afarray.ops import linalg
from afarray.runtime.bind import apply, bind, convert, filled
from afarray.runtime.eager import staged


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def _in_lower_triangle(a: Array, upper: bool, symmetrize: bool) -> Array:
    """Return Hermitian matrices with the elements that count in their lower triangles."""
    a = as_matrices(a, square=True)
    if symmetrize:
        return (a + adjoint(a)) / 2
    return adjoint(a) if upper else a


def _empty_spectrum(a: Array) -> Array:
    return filled(0, (*a.shape[:-2], min(a.shape[-2:])), real_dtype(a.dtype))


def cholesky(a: ArrayLike, *, upper: bool = False, symmetrize_input: bool | None = None) -> Array:
    """Return the lower triangular L with L L^H = a, or with `upper` its adjoint.

    Only that triangle of `a` is read, unless `symmetrize_input` averages the two, as it
    does by default after `as_jax`.
    """
    symmetrize = settings.as_jax if symmetrize_input is None else symmetrize_input
    factor, failed = _cholesky(a, upper, symmetrize)
    if not is_traced(failed) and failed:
        raise_if(_is_indefinite(a, factor, upper, symmetrize), "Matrix is not positive definite")
    return factor


@staged("a", "factor")
def _is_indefinite(a: Array, factor: Array, upper: bool, symmetrize: bool) -> Array:
    """A NaN that was given is passed on, as in NumPy, and is no failure."""
    given = isnan(tril(_in_lower_triangle(a, upper, symmetrize))).any((-2, -1))
    return (isnan(factor[..., 0, 0]) & ~given).any()


@staged("a")
def _cholesky(a: Array, upper: bool, symmetrize: bool) -> tuple[Array, Array]:
    a = _in_lower_triangle(a, upper, symmetrize)
    factor = apply(linalg.cholesky, a) if a.size else a
    return adjoint(factor) if upper else factor, has_nan(main_diagonal(factor))


@staged("a")
def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Return Q with orthonormal columns and upper triangular R, whose product is `a`.

    With `mode="complete"` Q is square, and with `mode="r"` only R is returned.
    """
    if mode == "raw":
        raise NotImplementedError("qr does not support mode='raw'; use 'reduced' or 'complete'")
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"Unrecognized mode {mode!r}")
    a = as_matrices(a)
    if a.size:
        q, r = bind(linalg.qr, [a], {"full": mode == "complete"})
    else:
        rows, columns = a.shape[-2:]
        inner = rows if mode == "complete" else min(rows, columns)
        q, r = identities(a, rows, inner), identities(a, inner, columns)
    return r if mode == "r" else QRResult(q, r)


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Return U, the descending singular values S, and Vh, with `a = (U * S) @ Vh`.

    Without `compute_uv` only S is returned. `hermitian` reads only the lower triangle.
    """
    require_convergence(a)
    return unchecked_svd(a, full_matrices, compute_uv, hermitian)


def require_convergence(a: ArrayLike) -> None:
    raise_if(has_nan(a), "SVD did not converge")


@staged("a")
def unchecked_svd(
    a: Array, full: bool = False, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = as_matrices(a, square=hermitian)
    if not a.size:
        rows, columns = a.shape[-2:]
        left, right = (rows, columns) if full else (min(rows, columns),) * 2
        u, s, vh = identities(a, rows, left), _empty_spectrum(a), identities(a, right, columns)
    elif hermitian:
        values, vectors = eigh(a)
        order = argsort(abs(values), descending=True)
        values, u = take_rows(values, order), take_rows(vectors.mT, order).mT
        s, vh = abs(values), where(values[..., None] < 0, -adjoint(u), adjoint(u))
    elif compute_uv:
        u, s, vh = bind(linalg.svd, [a], {"full": bool(full)})
    else:
        return apply(linalg.svdvals, a)
    return SVDResult(u, s, vh) if compute_uv else s


def svdvals(x: ArrayLike, /) -> Array:
    """Return the singular values, in descending order."""
    return svd(x, compute_uv=False)


@staged("a")
def eigh(a: ArrayLike, UPLO: str | None = "L", symmetrize_input: bool = False) -> EighResult:
    """Return the ascending eigenvalues of Hermitian matrices, and the eigenvectors as columns.

    Only the triangle `UPLO` is read, unless `symmetrize_input` averages the two.
    """
    if UPLO not in (None, "L", "l", "U", "u"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a = _in_lower_triangle(a, UPLO in ("U", "u"), symmetrize_input)
    return EighResult(*bind(linalg.eigh, [a], {})) if a.size else EighResult(_empty_spectrum(a), a)


@staged("a")
def eigvalsh(a: ArrayLike, UPLO: str | None = "L", *, symmetrize_input: bool = False) -> Array:
    """Return the eigenvalues that `eigh` does."""
    return eigh(a, UPLO, symmetrize_input).eigenvalues


def eig(a: ArrayLike) -> EigResult:
    """Return the eigenvalues, and right eigenvectors as columns. Both are always complex."""
    require_finite(a)
    return _eig(a)


@staged("a")
def _eig(a: Array) -> EigResult:
    a = as_matrices(a, square=True)
    if a.size:
        return EigResult(*bind(linalg.eig, [a], {}))
    return EigResult(*(convert(x, complex_dtype(a.dtype)) for x in (_empty_spectrum(a), a)))


def eigvals(a: ArrayLike) -> Array:
    """Return the eigenvalues that `eig` does."""
    return eig(a).eigenvalues
