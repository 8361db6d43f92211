"""Rank, pseudo-inverse and least squares, which treat small singular values as zero."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.linalg import LinAlgError

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32, INT64
from afarray.core.trace import is_traced
from afarray.numpy.linalg.factorisations import require_convergence, unchecked_svd
from afarray.numpy.linalg.matrices import adjoint, as_inexact, as_matrices, identities
from afarray.numpy.linalg.norms import squared_sizes
from afarray.numpy.manipulation.shapes import ndim, shape
from afarray.numpy.ordering.searching import where
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged
from afarray.transforms.custom import custom_jvp


def _is_significant(s: Array, a: Array, rtol: Array | None) -> Array:
    default = max(a.shape[-2:]) * float(np.finfo(s.dtype).eps)
    return s > s[..., :1] * (default if rtol is None else rtol[..., None])


def _reciprocals(s: Array, significant: Array) -> Array:
    # Dividing zero, not choosing it, lets the NaN of a failed decomposition through.
    return convert(significant, s.dtype) / where(significant | (s != s), s, 1)


@custom_jvp
def _shortest_solution(a: Array, b: Array, u: Array, reciprocals: Array, vh: Array) -> Array:
    """Return pinv(a) @ b from the decomposition of `a`."""
    return adjoint(vh) @ (reciprocals[..., None] * (adjoint(u) @ b))


@_shortest_solution.defjvp
def _shortest_solution_jvp(
    primals: Sequence[Array], tangents: Sequence[Array]
) -> tuple[Array, Array]:
    """Golub and Pereyra's formula, which unlike the SVD's own holds for equal singular values."""
    (a, b, u, reciprocals, vh), (a_change, b_change, *_) = primals, tangents
    x = _shortest_solution(*primals)
    inverse = _inverse(a, u, reciprocals, vh)
    drift = adjoint(a_change) @ (adjoint(inverse) @ x)
    misfit = adjoint(inverse) @ (adjoint(a_change) @ (b - a @ x))
    return x, drift + inverse @ (b_change - a_change @ x + misfit - a @ drift)


def _inverse(a: Array, u: Array, reciprocals: Array, vh: Array) -> Array:
    rows, columns = a.shape[-2:]
    if rows > columns:  # so that the identity is the smaller one
        return adjoint(_inverse(adjoint(a), adjoint(vh), reciprocals, adjoint(u)))
    return _shortest_solution(a, identities(a, rows, rows), u, reciprocals, vh)


def matrix_rank(
    M: ArrayLike, rtol: ArrayLike = None, hermitian: bool = False, *, tol: ArrayLike = None
) -> Array:
    """Count the singular values above `tol`, or above `rtol` times the largest.

    By default `rtol` is the dtype's epsilon times the longer side.
    """
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if ndim(M) > 1:
        require_convergence(M)
    return _matrix_rank(M, hermitian, rtol, tol)


@staged("a", "rtol", "tol")
def _matrix_rank(
    a: Array, hermitian: bool, rtol: Array | None = None, tol: Array | None = None
) -> Array:
    if a.ndim < 2:
        return convert(a.any(), INT64)
    s = unchecked_svd(a, compute_uv=False, hermitian=hermitian)
    return (_is_significant(s, a, rtol) if tol is None else s > tol[..., None]).sum(-1)


def pinv(
    a: ArrayLike, rtol: ArrayLike = None, hermitian: bool = False, *, rcond: ArrayLike = None
) -> Array:
    """Return the pseudo-inverse. `rtol`, or by its old name `rcond`, is as for `matrix_rank`."""
    if rcond is not None and rtol is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    require_convergence(a)
    return _pinv(a, hermitian, rcond if rtol is None else rtol)


@staged("a", "rtol")
def _pinv(a: Array, hermitian: bool, rtol: Array | None = None) -> Array:
    a = as_matrices(a)
    u, s, vh = unchecked_svd(a, hermitian=hermitian)
    return _inverse(a, u, _reciprocals(s, _is_significant(s, a, rtol)), vh)


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: ArrayLike = None, *, numpy_resid: bool = True
) -> tuple[Array, Array, Array, Array]:
    """Return the shortest x that minimises |a x - b|, the squared residuals, the rank and S.

    With `numpy_resid` the residuals are empty unless `a` has more rows than columns and full rank;
    a traced rank counts as full. `rcond` is as `rtol` for `matrix_rank`.
    """
    require_convergence(a)
    x, residuals, rank, s = _lstsq(a, b, rcond)
    rows, columns = shape(a)
    if numpy_resid and (rows <= columns or (not is_traced(rank) and int(rank) < columns)):
        residuals = residuals[:0]
    return x, residuals, rank, s


@staged("a", "b", "rcond")
def _lstsq(a: Array, b: Array, rcond: Array | None = None) -> tuple[Array, Array, Array, Array]:
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise LinAlgError(f"lstsq needs a matrix and as many rows, not {a.shape} and {b.shape}")
    a, b = as_inexact(a, b)
    columns = b[:, None] if b.ndim == 1 else b
    u, s, vh = unchecked_svd(a)
    if rcond is not None:
        rcond = where(rcond < 0, float(np.finfo(s.dtype).eps), rcond)
    significant = _is_significant(s, a, rcond)
    x = _shortest_solution(a, columns, u, _reciprocals(s, significant), vh)
    residuals = squared_sizes(columns - a @ x).sum(0)
    return x[:, 0] if b.ndim == 1 else x, residuals, significant.sum(dtype=INT32), s
