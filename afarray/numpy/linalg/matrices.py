"""What the functions on stacks of matrices share."""

from __future__ import annotations

from numpy.linalg import LinAlgError

from afarray.core.array import Array, ArrayLike
from afarray.core.settings import settings
from afarray.core.trace import is_traced
from afarray.numpy.creation.basic import eye
from afarray.numpy.creation.diagonals import diagonal
from afarray.numpy.elementwise.logic import isfinite, isnan
from afarray.numpy.products.matrices import conjugated
from afarray.numpy.promotion import promote, promote_inexact
from afarray.runtime.bind import broadcast
from afarray.runtime.eager import staged


def as_inexact(*arrays: Array) -> list[Array]:
    """Promote as LAPACK needs. Any integer operand counts as the default float."""
    for x in arrays:
        if x._type.kind == "f" and x.itemsize == 2:
            raise TypeError(f"array type {x.dtype} is unsupported in linalg")
    return promote(*(promote_inexact(x)[0] for x in arrays))


def require_matrices(a: Array, square: bool = False) -> None:
    if a.ndim < 2:
        raise LinAlgError(f"a matrix needs at least two dimensions, but the shape is {a.shape}")
    if square and a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"the last two dimensions must be square, but the shape is {a.shape}")


def as_matrices(a: Array, square: bool = False) -> Array:
    require_matrices(a, square)
    return as_inexact(a)[0]


def adjoint(a: Array) -> Array:
    return conjugated(a.mT)


def main_diagonal(a: Array) -> Array:
    return diagonal(a, 0, -2, -1)


def identities(like: Array, rows: int, columns: int) -> Array:
    """Return an identity for each matrix of a stack."""
    return broadcast(eye(rows, columns, dtype=like.dtype), (*like.shape[:-2], rows, columns))


def raise_if(failed: Array, message: str, error: type[Exception] = LinAlgError) -> None:
    """Raise if a flag is set. A traced flag has no value, and the results hold NaN or infinity."""
    if not (is_traced(failed) or settings.as_jax) and failed:
        raise error(message)


@staged("a")
def has_nan(a: ArrayLike) -> Array:
    return isnan(a).any()


def require_finite(a: ArrayLike, error: type[Exception] = LinAlgError) -> None:
    raise_if(_has_non_finite(a), "array must not contain infs or NaNs", error)


@staged("a")
def _has_non_finite(a: Array) -> Array:
    return ~isfinite(a).all()
