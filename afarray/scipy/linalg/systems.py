"""Linear systems, inverses and determinants."""

from __future__ import annotations

from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.linalg.matrices import adjoint, raise_if
from afarray.numpy.linalg.systems import is_singular, substitute
from afarray.runtime.eager import staged
from afarray.scipy.linalg.arguments import check, checked, system, widened

_TRANSPOSITIONS: dict[int | str, str] = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}
_STRUCTURES = {
    **{name[:3]: name for name in ("general", "symmetric", "hermitian", "positive definite")},
    **{name: name for name in ("diagonal", "upper triangular", "lower triangular")},
}


def transposition(trans: int | str) -> str:
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be one of {list(_TRANSPOSITIONS)}, not {trans!r}")
    return _TRANSPOSITIONS[trans]


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solve `a @ x = b` from one triangle of `a`. `trans` "T" transposes it, "C" conjugates too."""
    check(check_finite, a, b)
    x, singular = _solve_triangular(a, b, transposition(trans), lower, unit_diagonal)
    if not unit_diagonal:
        raise_if(singular, "singular matrix: there is a zero on its diagonal")
    return x


@staged("a", "b")
def _solve_triangular(
    a: Array, b: Array, trans: str, lower: bool, unit_diagonal: bool
) -> tuple[Array, Array]:
    a, b, vectors = system(a, b)
    if trans != "N":
        a, lower = a.mT if trans == "T" else adjoint(a), not lower
    x = substitute(a, b, lower, unit_diagonal)
    return x[..., 0] if vectors else x, is_singular(a)


def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """Return the upper triangular U with U^H U = a, or with `lower` its adjoint."""
    check(check_finite, a)
    return xp.linalg.cholesky(widened(a), upper=not lower)


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """Return `cholesky` and `lower`, the pair that `cho_solve` takes."""
    return cholesky(a, lower, overwrite_a, check_finite), lower


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solve `a @ x = b`, given the Cholesky factor of `a` and whether it is the lower one."""
    factor, lower = c_and_lower
    check(check_finite, factor, b)
    return _cho_solve(factor, b, bool(lower))


@staged("factor", "b")
def _cho_solve(factor: Array, b: Array, lower: bool) -> Array:
    factor, b, vectors = system(factor, b)
    left, right = (factor, adjoint(factor)) if lower else (adjoint(factor), factor)
    x = substitute(right, substitute(left, b, lower=True), lower=False)
    return x[..., 0] if vectors else x


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    """Solve `a @ x = b`, or with `transposed` `a.T @ x = b`.

    If `assume_a` is "sym", "her" or "pos", only the upper triangle is read, or the `lower` one.
    """
    kind = _STRUCTURES.get(assume_a or "gen", assume_a)
    if kind not in _STRUCTURES.values():
        raise ValueError(f"assume_a must be one of {list(_STRUCTURES)}, not {assume_a!r}")
    check(check_finite, a, b)
    a, b, vectors = system(widened(a), widened(b))
    if kind == "positive definite":
        factor = cholesky(a, lower, check_finite=False)
        x = _cho_solve(factor.conj() if transposed else factor, b, bool(lower))
    elif kind in ("upper triangular", "lower triangular"):
        x = solve_triangular(a, b, int(transposed), kind == "lower triangular", check_finite=False)
    else:
        if kind == "diagonal":
            a = xp.tril(xp.triu(a))
        elif kind != "general":
            own = xp.tri(a.shape[-1], dtype=bool)
            a = xp.where(own if lower else own.T, a, a.mT if kind == "symmetric" else adjoint(a))
        x = xp.linalg.solve(a.mT if transposed else a, b)
    return x[..., 0] if vectors else x


def inv(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """Return the inverse of each matrix."""
    return xp.linalg.inv(checked(a, check_finite))


def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """Return the determinant of each matrix."""
    return xp.linalg.det(checked(a, check_finite))
