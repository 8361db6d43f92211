"""The LU factorisation, in SciPy's forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32, real_dtype
from afarray.lax.arguments import for_each
from afarray.lax.orthogonal import exchanged
from afarray.numpy.arguments import broadcast_shapes
from afarray.numpy.linalg.matrices import adjoint
from afarray.numpy.linalg.systems import substitute
from afarray.numpy.ordering.sorting import take_rows
from afarray.ops import linalg
from afarray.runtime.bind import bind, broadcast
from afarray.runtime.eager import staged
from afarray.scipy.linalg.arguments import check, checked, system
from afarray.scipy.linalg.systems import transposition
from afarray.transforms.control import fori_loop, scan


def _eliminate(a: Array) -> tuple[Array, Array]:
    """Factorise a matrix that is not square, which the primitive needs."""
    rows, columns = xp.arange(a.shape[0]), xp.arange(a.shape[1])

    def step(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        sizes = abs(state[0][:, k].real) + abs(state[0][:, k].imag)  # as LAPACK measures them
        a, order = (exchanged(x, k, xp.argmax(xp.where(rows < k, -1, sizes))) for x in state)
        factors, below = a[:, k, None] / xp.where(a[k, k] == 0, 1, a[k, k]), rows[:, None] > k
        reduced = xp.where(columns == k, factors, a - factors * a[k])
        return xp.where(below & (columns >= k), reduced, a), order

    return fori_loop(0, min(a.shape), step, (a, rows))


def _packed(a: Array) -> Sequence[Array]:
    """Return L and U in one array, and the order with `a[order] = L U`."""
    if not a.size:
        return a, broadcast(xp.arange(a.shape[-2]), a.shape[:-1])
    return bind(linalg.lu, [a], {}) if a.shape[-1] == a.shape[-2] else for_each(_eliminate, a)


def lu(
    a: ArrayLike,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Array, ...]:
    """Return P, L and U with `a = P @ L @ U`, or with `permute_l` just `P @ L` and U.

    With `p_indices`, P is a vector, and `a = L[P] @ U`.
    """
    return _lu(checked(a, check_finite, square=False), permute_l, p_indices)


@staged("a")
def _lu(a: Array, permute_l: bool, p_indices: bool) -> tuple[Array, ...]:
    (packed, order), rows, inner = _packed(a), a.shape[-2], min(a.shape[-2:])
    lower = xp.tril(packed[..., :inner], -1) + xp.eye(rows, inner, dtype=a.dtype)
    upper = xp.triu(packed[..., :inner, :])
    if permute_l:
        return take_rows(lower, xp.argsort(order)), upper
    matrix = (order[..., None, :] == xp.arange(rows)[:, None]).astype(real_dtype(a.dtype))
    return xp.argsort(order).astype(INT32) if p_indices else matrix, lower, upper


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    """Return L and U in one array, and the row that each row was exchanged with in its turn."""
    return _lu_factor(checked(a, check_finite, square=False))


@staged("a")
def _lu_factor(a: Array) -> tuple[Array, Array]:
    def exchanges(order: Array) -> Array:
        def step(state: tuple[Array, Array], i: Array) -> Any:
            rows, places = state  # each is the other's inverse
            j = places[order[i]]
            return (rows.at[j].set(rows[i]), places.at[rows[i]].set(j)), j

        start = xp.arange(len(order), dtype=INT32)
        return scan(step, (start, start), start[: min(a.shape[-2:])])[1]

    packed, order = _packed(a)
    if not a.size:
        return a, xp.zeros((*a.shape[:-2], min(a.shape[-2:])), INT32)
    return packed, for_each(exchanges, order, ndim=1)


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solve `a @ x = b`, given `lu_factor(a)`. `trans` 1 transposes `a`, and 2 conjugates too."""
    check(check_finite, b)
    return _lu_solve(*lu_and_piv, b, transposition(trans))


@staged("packed", "pivots", "b")
def _lu_solve(packed: Array, pivots: Array, b: Array, trans: str) -> Array:
    def ordered(pivots: Array) -> Array:
        start = xp.arange(len(pivots))
        return fori_loop(0, len(pivots), lambda i, order: exchanged(order, i, pivots[i]), start)

    packed, x, vectors = system(packed, b)
    if not pivots.shape == packed.shape[:-1] == (*pivots.shape[:-1], x.shape[-2]):
        raise ValueError(f"shapes {packed.shape}, {pivots.shape} and {b.shape} do not fit")
    x = broadcast(x, broadcast_shapes(packed.shape[:-2], x.shape[:-2]) + x.shape[-2:])
    order = broadcast(for_each(ordered, pivots, ndim=1) if x.size else pivots, x.shape[:-1])
    if trans == "N":
        x = substitute(packed, substitute(packed, take_rows(x, order), True, True), False)
    else:
        packed = packed.mT if trans == "T" else adjoint(packed)
        x = substitute(packed, substitute(packed, x, True), False, True)
        x = take_rows(x, xp.argsort(order))
    return x[..., 0] if vectors else x
