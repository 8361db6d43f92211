"""Factorisations as in `jax.lax.linalg`. A matrix that one fails on gives NaN, not an error."""

from __future__ import annotations

from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32
from afarray.lax.arguments import matched
from afarray.lax.orthogonal import qdwh, qr
from afarray.lax.reflections import hessenberg, householder_product, ormqr, tridiagonal
from afarray.lax.schur import schur
from afarray.numpy.linalg.factorisations import unchecked_svd
from afarray.numpy.linalg.matrices import adjoint, as_matrices, main_diagonal
from afarray.numpy.linalg.systems import substitute, unchecked_solve
from afarray.numpy.ordering.sorting import take_rows
from afarray.ops import linalg
from afarray.runtime.bind import bind
from afarray.runtime.eager import staged
from afarray.transforms.control import scan, stop_gradient

__all__ = [
    "cholesky", "cholesky_update", "eig", "eigh", "hessenberg", "householder_product", "lu",
    "lu_pivots_to_permutation", "ormqr", "qdwh", "qr", "schur", "svd", "symmetric_product",
    "triangular_solve", "tridiagonal", "tridiagonal_solve",
]  # fmt: skip


def _subset(bounds: tuple[int, int] | None, count: int) -> slice:
    if bounds is not None and not 0 <= bounds[0] < bounds[1] <= count:
        raise ValueError(f"subset_by_index must be a range within 0 to {count}, not {bounds}")
    return slice(*bounds or [None])


@staged("x")
def cholesky(x: ArrayLike, *, symmetrize_input: bool = True) -> Array:
    """Return the lower triangular L with L L^H = x."""
    x = as_matrices(x, square=True)
    x = (x + adjoint(x)) / 2 if symmetrize_input else x
    return xp.tril(bind(linalg.cholesky, [x], {})[0]) if x.size else x


@staged("r_matrix", "w_vector")
def cholesky_update(r_matrix: ArrayLike, w_vector: ArrayLike) -> Array:
    """Return the upper Cholesky factor of R^T R + w w^T, by a QR factorisation."""
    r, w = matched("linalg.cholesky_update", r_matrix, w_vector, kinds="f")
    r = xp.linalg.qr(xp.concatenate([xp.triu(r), w[..., None, :]], -2), "r")
    return xp.where(main_diagonal(r)[..., None] < 0, -r, r)


@staged("x")
def eigh(
    x: ArrayLike,
    *,
    lower: bool = True,
    symmetrize_input: bool = True,
    sort_eigenvalues: bool = True,
    subset_by_index: tuple[int, int] | None = None,
) -> tuple[Array, Array]:
    """Return eigenvectors as columns, and then the eigenvalues, which always ascend."""
    values, vectors = xp.linalg.eigh(x, "L" if lower else "U", symmetrize_input)
    chosen = _subset(subset_by_index, x.shape[-1])
    return vectors[..., chosen], values[..., chosen]


@staged("x")
def eig(
    x: ArrayLike, *, compute_left_eigenvectors: bool = True, compute_right_eigenvectors: bool = True
) -> list[Array]:
    """Return the eigenvalues, then any left and right eigenvectors, as columns of length one."""
    values, right = xp.linalg.eig(x)
    results = [values]
    if compute_left_eigenvectors:
        left = adjoint(unchecked_solve(right)[0])
        results.append(left / xp.linalg.vector_norm(left, axis=-2, keepdims=True))
    return [*results, right] if compute_right_eigenvectors else results


@staged("x")
def svd(
    x: ArrayLike,
    *,
    full_matrices: bool = True,
    compute_uv: bool = True,
    subset_by_index: tuple[int, int] | None = None,
) -> Any:
    """Return U, the descending singular values and V^H, or without `compute_uv` the values."""
    result = unchecked_svd(x, full_matrices and not subset_by_index, compute_uv)
    chosen = _subset(subset_by_index, min(x.shape[-2:]))
    if not compute_uv:
        return result[..., chosen]
    return result.U[..., chosen], result.S[..., chosen], result.Vh[..., chosen, :]


def _exchanged(order: Array, row: Array, other: Array) -> Array:
    """Swap two elements of each vector."""
    places, other = xp.arange(order.shape[-1], dtype=INT32), other[..., None]
    return take_rows(order, xp.where(places == row, other, xp.where(places == other, row, places)))


def _unmoved(shape: tuple[int, ...], size: int) -> Array:
    return xp.broadcast_to(xp.arange(size, dtype=INT32), (*shape, size))


@staged("x")
def lu(x: ArrayLike) -> tuple[Array, Array, Array]:
    """Return L and U packed in one, the row that each step swaps in, and the order of the rows."""
    x = as_matrices(x)
    *stack, rows, columns = x.shape
    order, rank = _unmoved(x.shape[:-2], rows), min(rows, columns)
    if not x.size:
        return x, order[..., :0], order
    if rows > columns:  # the primitive is square, and columns of zeros choose no pivot
        square = xp.concatenate([x, xp.zeros((*stack, rows, rows - columns), x.dtype)], -1)
        order = bind(linalg.lu, [stop_gradient(square)], {})[1].astype(INT32)
    packed, inner = bind(linalg.lu, [take_rows(x, order[..., :rank])[..., :rank]], {})
    order = xp.concatenate([take_rows(order, inner), order[..., rank:]], -1)
    x = take_rows(x, order)
    right = substitute(packed, x[..., :rank, rank:], lower=True, unit_diagonal=True)
    below = substitute(packed.mT, x[..., rank:, :rank].mT, lower=True).mT
    packed = (
        xp.concatenate([packed, below], -2)
        if rows > columns
        else xp.concatenate([packed, right], -1)
    )

    def step(so_far: Array, row: Array) -> tuple[Array, Array]:
        pivot = (so_far == order[..., row, None]).argmax(-1).astype(INT32)
        return _exchanged(so_far, row, pivot), pivot

    pivots = scan(step, _unmoved(x.shape[:-2], rows), xp.arange(rank, dtype=INT32))[1]
    return packed, xp.moveaxis(pivots, 0, -1), order


@staged("pivots")
def lu_pivots_to_permutation(pivots: ArrayLike, permutation_size: int) -> Array:
    """Return the order of the rows that the swaps of `lu` lead to."""
    if pivots.dtype.kind != "i" or not pivots.ndim or pivots.shape[-1] > permutation_size:
        raise ValueError(f"{pivots._type} are not the pivots of {permutation_size} rows")
    swaps = xp.arange(pivots.shape[-1], dtype=INT32), xp.moveaxis(pivots, -1, 0)
    first = _unmoved(pivots.shape[:-1], permutation_size)
    return scan(lambda order, swap: (_exchanged(order, *swap), None), first, swaps)[0]


@staged("a", "b")
def triangular_solve(
    a: ArrayLike,
    b: ArrayLike,
    *,
    left_side: bool = False,
    lower: bool = False,
    transpose_a: bool = False,
    conjugate_a: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    """Return the x with `x @ a = b`, or with `left_side` `a @ x = b`, from one triangle of `a`."""
    a, b = matched("linalg.triangular_solve", as_matrices(a, square=True), b, kinds="fc")
    a = a.conj() if conjugate_a else a
    if bool(transpose_a) == bool(left_side):
        a, lower = a.mT, not lower
    if b.ndim == a.ndim - 1:
        return substitute(a, b[..., None], lower, unit_diagonal)[..., 0]
    x = substitute(a, b if left_side else b.mT, lower, unit_diagonal)
    return x if left_side else x.mT


@staged("dl", "d", "du", "b")
def tridiagonal_solve(dl: ArrayLike, d: ArrayLike, du: ArrayLike, b: ArrayLike) -> Array:
    """Solve for the columns of `b` from three diagonals. `dl[0]` and `du[-1]` are not read."""
    *diagonals, b = matched("linalg.tridiagonal_solve", dl, d, du, b, kinds="fc")
    if b.ndim < 2 or {x.shape for x in diagonals} != {b.shape[:-1]}:
        raise ValueError(f"each diagonal must have shape {b.shape[:-1]}, for b of shape {b.shape}")
    if not b.size:
        return b
    below, middle, above, sides = (
        xp.moveaxis(x, -2, 0) for x in (*(x[..., None] for x in diagonals), b)
    )
    above, zero = above.at[-1].set(0), xp.zeros_like(middle[0])

    def eliminate(carried: Any, row: Any) -> Any:
        """Of two rows, the one that starts with more is finished, and the other loses its start."""
        pairs = list(zip((*carried[:2], zero, carried[2]), row, strict=True))
        swaps = abs(row[0]) > abs(carried[0])
        done = [xp.where(swaps, new, old) for old, new in pairs]
        rest = [xp.where(swaps, old, new) for old, new in pairs]
        factor = rest[0] / done[0]
        return [x - factor * y for x, y in zip(rest[1:], done[1:], strict=True)], done

    def solve(later: Any, row: Any) -> Any:
        x = (row[3] - row[1] * later[0] - row[2] * later[1]) / row[0]
        return (x, later[0]), x

    rows = [x[1:] for x in (below, middle, above, sides)]
    row, finished = scan(eliminate, [middle[0], above[0], sides[0]], rows)
    last = row[2] / row[0]
    others = scan(solve, (last, xp.zeros_like(last)), finished, reverse=True)[1]
    return xp.moveaxis(xp.concatenate([others, last[None]]), 0, -2)


@staged("a_matrix", "c_matrix")
def symmetric_product(
    a_matrix: ArrayLike,
    c_matrix: ArrayLike,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    symmetrize_output: bool = False,
) -> Array:
    """Return alpha A A^T + beta C. `symmetrize_output` mirrors its lower triangle."""
    a, c = matched("linalg.symmetric_product", a_matrix, c_matrix, kinds="f")
    result = alpha * (a @ a.mT) + beta * c
    return xp.tril(result) + xp.tril(result, -1).mT if symmetrize_output else result
