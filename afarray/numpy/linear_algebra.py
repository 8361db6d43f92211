"""Products of matrices and vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import as_axes, broadcast_shapes
from afarray.numpy.manipulation import swapaxes
from afarray.numpy.promotion import promote
from afarray.ops import linalg
from afarray.runtime.bind import apply, broadcast, convert, reshape, transpose
from afarray.runtime.eager import binary, staged

__all__ = ["dot", "matmul", "matrix_transpose", "outer", "tensordot"]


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


@binary
def dot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Sum products over the last axis of x1 and the second-to-last, or only, axis of x2."""
    if not x1.ndim or not x2.ndim:
        return convert(x1, x1.dtype) * convert(x2, x2.dtype)
    return tensordot(x1, x2, ([-1], [max(x2.ndim - 2, 0)]))


@staged("a", "b")
def tensordot(a: ArrayLike, b: ArrayLike, axes: int | Sequence[int | Sequence[int]] = 2) -> Array:
    """Sum products over the last `axes` axes of `a` and the first of `b`, or over paired axes."""
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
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
def outer(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the product of each element of `a` with each element of `b`, as a matrix."""
    return reshape(a, (a.size, 1)) * reshape(b, (b.size,))


@staged("x")
def matrix_transpose(x: ArrayLike, /) -> Array:
    """Exchange the last two axes."""
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose needs at least two dimensions, but there are {x.ndim}")
    return swapaxes(x, -1, -2)
