"""Linear systems, inverses and determinants, through the LU factorisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, INT64, DType
from afarray.numpy.arguments import as_axes, broadcast_shapes
from afarray.numpy.creation.basic import eye, triu
from afarray.numpy.elementwise.arithmetic import sign
from afarray.numpy.elementwise.exponents import exp, log
from afarray.numpy.elementwise.logic import isfinite
from afarray.numpy.linalg.factorisations import unchecked_svd
from afarray.numpy.linalg.matrices import (
    adjoint,
    as_inexact,
    as_matrices,
    identities,
    main_diagonal,
    raise_if,
    require_matrices,
)
from afarray.numpy.manipulation.shapes import moveaxis, ravel, reshape, shape
from afarray.numpy.ordering.searching import where
from afarray.numpy.ordering.sorting import take_rows
from afarray.ops import linalg
from afarray.runtime.bind import apply, bind, broadcast, convert, filled
from afarray.runtime.eager import staged
from afarray.transforms.control import stop_gradient
from afarray.transforms.custom import custom_jvp


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


def _lu(a: Array) -> Sequence[Array]:
    return bind(linalg.lu, [a], {}) if a.size else (a, filled(0, a.shape[:-1], INT64))


def _stack_shape(a: Array, b: Array) -> tuple[int, ...]:
    """Return the leading axes of the solution of a x = b."""
    if b.ndim < 2 or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"matrices of shape {a.shape} do not fit a right side of shape {b.shape}")
    return broadcast_shapes(a.shape[:-2], b.shape[:-2])


def substitute(a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    """Solve triangular systems whose stacks broadcast."""
    batch = _stack_shape(a, b)
    b = broadcast(b, (*batch, *b.shape[-2:]))
    if not b.size:
        return b
    options = {"lower": bool(lower), "unit_diagonal": bool(unit_diagonal)}
    if a.ndim == 2 and batch:  # one wide system spares a copy of the matrix for each right side
        wide = moveaxis(b, -2, 0)
        x = apply(linalg.triangular_solve, a, reshape(wide, (len(a), -1)), **options)
        return moveaxis(reshape(x, wide.shape), 0, -2)
    return apply(linalg.triangular_solve, broadcast(a, (*batch, *a.shape[-2:])), b, **options)


def is_singular(triangular: Array) -> Array:
    return (main_diagonal(triangular) == 0).any()


def _solve_factored(packed: Array, order: Array, b: Array) -> Array:
    b = broadcast(b, (*_stack_shape(packed, b), *b.shape[-2:]))
    b = take_rows(b, broadcast(order, b.shape[:-1]))
    return substitute(packed, substitute(packed, b, lower=True, unit_diagonal=True), lower=False)


@staged("a", "b")
def unchecked_solve(a: Array, b: Array | None = None) -> tuple[Array, Array]:
    """Return the solution, or without `b` the inverse, and whether any matrix is singular."""
    require_matrices(a, square=True)
    a, b = as_inexact(a, identities(a, *a.shape[-2:]) if b is None else b)
    columns = b[:, None] if b.ndim == 1 else b
    packed, order = _lu(a)
    x = _solve_factored(packed, order, columns)
    return x[..., 0] if b.ndim == 1 else x, is_singular(packed)


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the x with `a @ x = b`, where `b` is one vector or a stack of matrices.

    >>> xp.linalg.solve(xp.asarray([[2.0, 0.0], [1.0, 1.0]]), xp.asarray([4.0, 5.0])).tolist()
    [2.0, 3.0]
    """
    x, singular = unchecked_solve(a, b)
    raise_if(singular, "Singular matrix")
    return x


def inv(a: ArrayLike) -> Array:
    """Return the inverse of each matrix."""
    inverse, singular = unchecked_solve(a)
    raise_if(singular, "Singular matrix")
    return inverse


def _parity(order: Array, dtype: DType) -> Array:
    inversions = triu(order[..., :, None] > order[..., None, :]).sum((-2, -1))
    return convert(1 - 2 * (inversions & 1), dtype)


def _sign_and_log(packed: Array, order: Array) -> SlogdetResult:
    pivots = main_diagonal(packed)
    singular = (pivots == 0).any(-1)  # the pivots after a zero may be anything
    signs = sign(pivots if pivots.dtype.kind == "c" else where(pivots != pivots, 1, pivots))
    return SlogdetResult(
        where(singular, 0, _parity(order, packed.dtype) * signs.prod(-1)),
        where(singular, -math.inf, log(abs(pivots)).sum(-1)),
    )


@staged("a")
def slogdet(a: ArrayLike) -> SlogdetResult:
    """Return the sign of each determinant, and the logarithm of its absolute value."""
    return _sign_and_log(*_lu(as_matrices(a, square=True)))


@staged("a")
def det(a: ArrayLike) -> Array:
    """Return the determinant of each matrix."""
    a = as_matrices(a, square=True)
    return _determinant(a, *_lu(stop_gradient(a)))


def _factored_determinant(packed: Array, order: Array) -> Array:
    product = _parity(order, packed.dtype) * main_diagonal(packed).prod(-1)
    # The product is the more accurate, but it may leave the dtype's range on its way.
    direction, logarithm = _sign_and_log(packed, order)
    return where(isfinite(product) & (product != 0), product, direction * exp(logarithm))


def _rounding(x: Array) -> Array:
    """Return what may take the place of a zero in each matrix, so that it can be divided by."""
    limits = np.finfo(x.dtype)
    largest = abs(x).max((-2, -1), keepdims=True, initial=0)
    return (largest * limits.eps).clip(np.sqrt(limits.smallest_normal))


@custom_jvp
def _determinant(a: Array, packed: Array, order: Array) -> Array:
    return _factored_determinant(packed, order)


@_determinant.defjvp
def _determinant_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    return _determinant(*primals), (_adjugate(*primals).mT * tangents[0]).sum((-2, -1))


@custom_jvp
def _adjugate(a: Array, packed: Array, order: Array) -> Array:
    """det(a) inv(a) is a polynomial in `a`, so a zero pivot may give way to a rounding error."""
    regular = where(eye(a.shape[-1], dtype=BOOL) & (packed == 0), _rounding(packed), packed)
    inverse = _solve_factored(regular, order, identities(a, *a.shape[-2:]))
    return _factored_determinant(regular, order)[..., None, None] * inverse


@_adjugate.defjvp
def _adjugate_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    """The change is (trace(z) - z) adjugate(a), where z = inv(a) change.

    Its terms cancel near a singular matrix. Between the singular vectors, those are just the terms
    of the trace that the diagonal takes away again, and they can be left out.
    """
    a, fixed = primals[0], stop_gradient(primals[0])
    (u, values, vh), diagonal = unchecked_svd(fixed), eye(a.shape[-1], dtype=BOOL)
    values = values[..., None, :]
    values = where(values * values < np.finfo(a.dtype).smallest_normal, _rounding(values), values)
    middle = where(diagonal, values, 0) + adjoint(u) @ (a - fixed) @ adjoint(vh)
    inverse = unchecked_solve(middle)[0]
    z = inverse @ (adjoint(u) @ tangents[0] @ adjoint(vh))
    others = where(diagonal, 0, main_diagonal(z)[..., None, :]).sum(-1, keepdims=True)
    adjugate = (det(u @ vh) * det(middle))[..., None, None] * inverse
    return _adjugate(*primals), adjoint(vh) @ where(diagonal, others, -z) @ (adjugate @ adjoint(u))


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """Return the inverse of `a` under `tensordot` over `ind` axes."""
    if ind <= 0:
        raise ValueError(f"ind must be positive, not {ind}")
    before, after = shape(a)[:ind], shape(a)[ind:]
    return reshape(inv(reshape(a, (math.prod(before), math.prod(after)))), after + before)


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Return the x with `tensordot(a, x, x.ndim) = b`, after moving `axes` of `a` to its end."""
    if axes is not None:
        a = moveaxis(a, as_axes(axes, len(shape(a))), range(-len(axes), 0))
    unknowns = shape(a)[len(shape(b)) :]
    side = math.prod(unknowns)
    if math.prod(shape(a)) != side**2:
        raise LinAlgError(f"shapes {shape(a)} and {shape(b)} do not make a square system")
    return reshape(solve(reshape(a, (side, side)), ravel(b)), unknowns)
