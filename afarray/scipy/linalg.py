"""Triangular and Cholesky solves and the matrix exponential, as in `scipy.linalg`.

Each takes stacks of matrices. `check_finite` acts on concrete values, not under a trace. The
`overwrite` options only give a permission, which immutable arrays never use.
"""

from __future__ import annotations

import math

from numpy.linalg import LinAlgError

from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT16, FLOAT32, INT32, real_dtype
from afarray.core.trace import is_traced
from afarray.numpy.linalg.matrices import (
    adjoint,
    as_inexact,
    identities,
    raise_if,
    require_finite,
    require_matrices,
)
from afarray.numpy.linalg.systems import is_singular, substitute, unchecked_solve
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = ["LinAlgError", "cho_factor", "cho_solve", "cholesky", "expm", "solve_triangular"]

_TRANSPOSITIONS: dict[int | str, str] = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}
# The degree of a Padé approximant, and the 1-norm up to which it is exact to the precision.
_SINGLE_PADE, _DOUBLE_PADE = (7, 3.925724783138660), (13, 5.371920351148152)


def _widened(x: ArrayLike) -> Array:
    x = as_operand(x)
    return convert(x, FLOAT32) if x.dtype == FLOAT16 else x


def _system(a: Array, b: Array) -> tuple[Array, Array, bool]:
    """Return the matrices, the right sides as columns, and whether those were vectors."""
    require_matrices(a, square=True)
    a, b = as_inexact(_widened(a), _widened(b))
    vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    return a, b[..., None] if vectors else b, vectors


def _check(check_finite: bool, *arrays: ArrayLike) -> None:
    for x in arrays if check_finite else ():
        require_finite(x, ValueError)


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
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be one of {list(_TRANSPOSITIONS)}, not {trans!r}")
    _check(check_finite, a, b)
    x, singular = _solve_triangular(a, b, _TRANSPOSITIONS[trans], lower, unit_diagonal)
    if not unit_diagonal:
        raise_if(singular, "singular matrix: there is a zero on its diagonal")
    return x


@staged("a", "b")
def _solve_triangular(
    a: Array, b: Array, trans: str, lower: bool, unit_diagonal: bool
) -> tuple[Array, Array]:
    a, b, vectors = _system(a, b)
    if trans != "N":
        a, lower = a.mT if trans == "T" else adjoint(a), not lower
    x = substitute(a, b, lower, unit_diagonal)
    return x[..., 0] if vectors else x, is_singular(a)


def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """Return the upper triangular U with U^H U = a, or with `lower` its adjoint."""
    _check(check_finite, a)
    return xp.linalg.cholesky(_widened(a), upper=not lower)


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
    _check(check_finite, factor, b)
    return _cho_solve(factor, b, bool(lower))


@staged("factor", "b")
def _cho_solve(factor: Array, b: Array, lower: bool) -> Array:
    factor, b, vectors = _system(factor, b)
    left, right = (factor, adjoint(factor)) if lower else (adjoint(factor), factor)
    x = substitute(right, substitute(left, b, lower=True), lower=False)
    return x[..., 0] if vectors else x


def expm(A: ArrayLike, *, max_squarings: int = 16) -> Array:
    """Return the matrix exponential, by scaling and squaring.

    Under a trace the number of squarings is unknown, so the program holds `max_squarings` of them.
    A matrix that needs more, with a 1-norm above about `4 * 2**max_squarings`, then gives NaN.
    """
    result, squarings, most = _scaled_exponential(A)
    traced = is_traced(most)
    for done in range(max_squarings if traced else int(most)):
        result = _square(result, squarings, done)
    return xp.where(squarings > max_squarings, math.nan, result) if traced else result


@staged("a")
def _scaled_exponential(a: Array) -> tuple[Array, Array, Array]:
    """Return exp(a / 2**n), the n of each matrix, and the largest n."""
    require_matrices(a, square=True)
    (a,) = as_inexact(_widened(a))
    real = real_dtype(a.dtype)
    degree, reach = _SINGLE_PADE if real == FLOAT32 else _DOUBLE_PADE
    excess = xp.linalg.matrix_norm(a, ord=1, keepdims=True) / reach
    excess = xp.where(xp.isfinite(excess) & (excess > 1), excess, 1)
    squarings = convert(xp.ceil(xp.log2(excess)), INT32)
    a = a * xp.ldexp(xp.ones((), real), -squarings)

    weights = [math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1)]
    powers = [identities(a, *a.shape[-2:]), a @ a]
    while len(powers) <= degree // 2:
        powers.append(powers[-1] @ powers[1])
    even, odd = (
        sum(weight * power for weight, power in zip(weights[first::2], powers, strict=True))
        for first in (0, 1)
    )
    odd = a @ odd
    return unchecked_solve(even - odd, even + odd)[0], squarings, squarings.max(initial=0)


@staged("x", "squarings", "done")
def _square(x: Array, squarings: Array, done: ArrayLike) -> Array:
    return xp.where(done < squarings, x @ x, x)
