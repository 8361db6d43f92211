"""Checks and conversions of the matrices that SciPy's linear algebra takes."""

from __future__ import annotations

from afarray.core.array import Array, ArrayLike
from afarray.numpy.linalg.matrices import as_inexact, require_finite, require_matrices
from afarray.numpy.promotion import widen_half
from afarray.runtime.operands import as_operand


def widened(x: ArrayLike) -> Array:
    return widen_half(as_operand(x))


def check(check_finite: bool, *arrays: ArrayLike) -> None:
    for x in arrays if check_finite else ():
        require_finite(x, ValueError)


def checked(a: ArrayLike, check_finite: bool, square: bool = True) -> Array:
    """Return a stack of matrices in a dtype that LAPACK has."""
    check(check_finite, a)
    require_matrices(a := widened(a), square)
    return as_inexact(a)[0]


def system(a: Array, b: Array) -> tuple[Array, Array, bool]:
    """Return the matrices, the right sides as columns, and whether those were vectors."""
    require_matrices(a, square=True)
    a, b = as_inexact(widened(a), widened(b))
    vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    return a, b[..., None] if vectors else b, vectors
