"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
from typing import Any

from numpy.linalg import LinAlgError

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes, as_axes, as_integers
from afarray.numpy.elementwise.arithmetic import sqrt
from afarray.numpy.elementwise.logic import isnan
from afarray.numpy.linalg.factorisations import require_convergence, unchecked_svd
from afarray.numpy.linalg.matrices import as_matrices
from afarray.numpy.linalg.systems import unchecked_solve
from afarray.numpy.manipulation.shapes import expand_dims, moveaxis, ndim
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import promote_inexact
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged

_SPECTRAL = ("nuc", 2, -2)


def squared_sizes(x: Array) -> Array:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


@staged("x")
def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2
) -> Array:
    """Return the norm of order `ord` of the vectors that these axes form, by default all."""
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors")
    (x,) = promote_inexact(x)
    if ord is None or ord == 2:
        return sqrt(squared_sizes(x).sum(axis, keepdims=keepdims))
    sizes, order = abs(x), float(ord)
    if order == math.inf:
        return sizes.max(axis, keepdims=keepdims, initial=0)
    if order == -math.inf:
        return sizes.min(axis, keepdims=keepdims)
    if order == 0:
        return convert(x != 0, sizes.dtype).sum(axis, keepdims=keepdims)
    if order == 1:
        return sizes.sum(axis, keepdims=keepdims)
    return (sizes**order).sum(axis, keepdims=keepdims) ** (1 / order)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """Return each matrix's norm of order "fro", "nuc", 1, 2 or inf; a negative takes the least."""
    if ord in _SPECTRAL:
        require_convergence(x)
    return _matrix_norm(x, keepdims, ord)


@staged("x")
def _matrix_norm(x: Array, keepdims: bool, ord: Any) -> Array:
    axes = as_axes((-2, -1), x.ndim)
    if ord in (None, "fro", "f"):
        result = vector_norm(x, axis=axes)
    elif ord == "nuc":
        result = unchecked_svd(x, compute_uv=False).sum(-1)
    elif ord in (2, -2):
        result = vector_norm(unchecked_svd(x, compute_uv=False), axis=-1, ord=ord * math.inf)
    elif ord in (1, -1, math.inf, -math.inf):
        sums = vector_norm(x, axis=-2 if ord in (1, -1) else -1, ord=1)
        result = vector_norm(sums, axis=-1, ord=ord * math.inf)
    else:
        raise ValueError(f"Invalid norm order {ord!r} for matrices")
    return expand_dims(result, axes) if keepdims else result


def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """Return `vector_norm` over one axis or `matrix_norm` over two; by default, all as a vector."""
    if ord in _SPECTRAL and (ndim(x) if axis is None else len(as_integers(axis))) == 2:
        require_convergence(x)
    return _norm(x, ord, axis, keepdims)


@staged("x")
def _norm(x: Array, ord: Any, axis: Axes, keepdims: bool) -> Array:
    if axis is None and ord is None:
        return vector_norm(x, keepdims=keepdims)
    if (x.ndim if axis is None else len(as_integers(axis))) not in (1, 2):
        raise ValueError("Improper number of dimensions to norm.")
    axes = as_axes(axis, x.ndim)
    if len(axes) == 1:
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    result = matrix_norm(moveaxis(x, axes, (-2, -1)), ord=ord)
    return expand_dims(result, axes) if keepdims else result


def cond(x: ArrayLike, p: Any = None) -> Array:
    """Return the condition number in the matrix norm of order `p`, by default 2."""
    if p is None or p in _SPECTRAL:
        require_convergence(x)
    return _cond(x, p)


@staged("x")
def _cond(x: Array, p: Any) -> Array:
    x = as_matrices(x)
    if 0 in x.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    if p in (None, 2, -2):
        s = unchecked_svd(x, compute_uv=False)
        ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    else:
        ratio = matrix_norm(x, ord=p) * matrix_norm(unchecked_solve(x)[0], ord=p)
    return where(isnan(ratio) & ~isnan(x).any((-2, -1)), math.inf, ratio)
