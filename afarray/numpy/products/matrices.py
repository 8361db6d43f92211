"""Products of matrices and vectors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import DTypeLike, as_axes, broadcast_shapes, refuse_out
from afarray.numpy.creation.diagonals import diagonal
from afarray.numpy.manipulation.shapes import moveaxis, ravel, stack, swapaxes
from afarray.numpy.products.precision import with_precision
from afarray.numpy.promotion import promote
from afarray.numpy.statistics.totals import sum
from afarray.ops import linalg
from afarray.runtime.bind import apply, broadcast, convert, reshape, transpose
from afarray.runtime.eager import binary, staged

__all__ = [
    "cross",
    "dot",
    "inner",
    "kron",
    "matmul",
    "matrix_transpose",
    "matvec",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
    "vecmat",
]


@with_precision
@binary
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 @ x2: the matrix product over the last two axes, broadcast over the others."""
    if not x1.ndim or not x2.ndim:
        raise ValueError("matmul does not take a 0-d operand; use * to scale")
    a, b = promote(x1, x2)
    a = reshape(a, (1, a.size)) if a.ndim == 1 else a
    b = reshape(b, (b.size, 1)) if b.ndim == 1 else b
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    if inner != b.shape[-2]:
        raise ValueError(
            f"matmul: shapes {x1.shape} and {x2.shape} are not aligned: the inner sizes are "
            f"{inner} and {b.shape[-2]}"
        )
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if b.ndim == 2:  # one tall product is quicker than many short ones
        a = reshape(a, (math.prod(a.shape[:-1]), inner))
    else:
        a, b = broadcast(a, (*batch, rows, inner)), broadcast(b, (*batch, inner, columns))
    shape = batch + (rows,) * (x1.ndim > 1) + (columns,) * (x2.ndim > 1)
    return reshape(apply(linalg.matmul, a, b), shape)


@with_precision
@binary
def dot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Sum products over the last axis of x1 and the second-to-last, or only, axis of x2."""
    if not x1.ndim or not x2.ndim:
        return convert(x1, x1.dtype) * convert(x2, x2.dtype)
    return tensordot(x1, x2, ([-1], [max(x2.ndim - 2, 0)]))


@with_precision
@staged("a", "b")
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Array:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over paired axes."""
    is_count = isinstance(axes, int | np.integer)
    left, right = (range(-axes, 0), range(axes)) if is_count else axes
    left, right = as_axes(left, a.ndim), as_axes(right, b.ndim)
    summed = [a.shape[axis] for axis in left]
    if summed != [b.shape[axis] for axis in right]:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned on axes {left}, {right}")
    a = transpose(a, [axis for axis in range(a.ndim) if axis not in left] + list(left))
    b = transpose(b, list(right) + [axis for axis in range(b.ndim) if axis not in right])
    rows, columns, inner = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(summed)
    product = matmul(reshape(a, (math.prod(rows), inner)), reshape(b, (inner, math.prod(columns))))
    return reshape(product, rows + columns)


@staged("a", "b")
def outer(a: ArrayLike, b: ArrayLike, out: None = None) -> Array:
    """Return the product of each element of `a` with each element of `b`, as a matrix."""
    refuse_out(out)
    return reshape(a, (a.size, 1)) * reshape(b, (b.size,))


@staged("x")
def matrix_transpose(x: ArrayLike, /) -> Array:
    """Exchange the last two axes."""
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose needs at least two dimensions, but there are {x.ndim}")
    return swapaxes(x, -1, -2)


def conjugated(x: Array) -> Array:
    """Conjugate without changing any dtype."""
    return x.conj() if x.dtype.kind == "c" else x


def _require_axes(name: str, *pairs: tuple[Array, int]) -> None:
    for x, least in pairs:
        if x.ndim < least:
            raise ValueError(f"{name} needs {least} or more axes, but a shape is {x.shape}")


@with_precision
@staged("x1", "x2")
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the dot products of vectors along an axis, conjugating those of x1."""
    _require_axes("vecdot", (x1, 1), (x2, 1))
    return vecmat(moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)[..., None])[..., 0]


@staged("x1", "x2")
def matvec(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Multiply each matrix of x1 by a vector along the last axis of x2."""
    _require_axes("matvec", (x1, 2), (x2, 1))
    if x1.ndim == 2:
        return matmul(x2, matrix_transpose(x1))
    return matmul(x1, x2[..., None])[..., 0]


@staged("x1", "x2")
def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Multiply each conjugated vector along the last axis of x1 by a matrix of x2."""
    _require_axes("vecmat", (x1, 1), (x2, 2))
    return matmul(conjugated(x1)[..., None, :], x2)[..., 0, :]


@with_precision
@staged("a", "b")
def vdot(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the dot product of two flattened arrays, conjugating the first."""
    return matmul(conjugated(ravel(a)), ravel(b))


@with_precision
@staged("a", "b")
def inner(a: ArrayLike, b: ArrayLike) -> Array:
    """Sum products over the last axis of both arrays."""
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@staged("a", "b")
def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the Kronecker product: a copy of `b` scaled by each element of `a`."""
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = reshape(a, tuple(size for extent in left for size in (extent, 1)))
    b = reshape(b, tuple(size for extent in right for size in (1, extent)))
    return reshape(a * b, tuple(m * n for m, n in zip(left, right, strict=True)))


@staged("a", "b")
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """Return cross products of vectors of 3 elements or 2. Two of 2 give only the third part."""
    _require_axes("cross", (a, 1), (b, 1))
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = promote(moveaxis(a, axisa, -1), moveaxis(b, axisb, -1))
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")

    def term(i: int, j: int) -> Any:
        return a[..., i] * b[..., j] if i < a.shape[-1] and j < b.shape[-1] else 0

    if a.shape[-1] == b.shape[-1] == 2:
        return term(0, 1) - term(1, 0)
    return stack([term(i, j) - term(j, i) for i, j in ((1, 2), (2, 0), (0, 1))], axisc)


@staged("a")
def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: None = None,
) -> Array:
    """Sum a diagonal of the matrices that two axes form."""
    return sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)
