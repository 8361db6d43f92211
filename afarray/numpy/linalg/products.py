"""Powers and chains of matrices, and the array API's stricter forms of other products."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import DTypeLike, as_axis
from afarray.numpy.creation import diagonals
from afarray.numpy.linalg.matrices import identities, require_matrices
from afarray.numpy.linalg.systems import inv
from afarray.numpy.products import matrices
from afarray.numpy.products.precision import PrecisionLike, check_precision
from afarray.runtime.eager import staged


def matrix_power(a: ArrayLike, n: int) -> Array:
    """Multiply `n` copies of each matrix, or for a negative `n` of its inverse."""
    return _matrix_power(inv(a) if operator.index(n) < 0 else a, abs(operator.index(n)))


@staged("a")
def _matrix_power(a: Array, n: int) -> Array:
    require_matrices(a, square=True)
    result = a if n else identities(a, *a.shape[-2:])
    for bit in f"{n:b}"[1:]:
        result = result @ result @ a if bit == "1" else result @ result
    return result


def multi_dot(arrays: Sequence[ArrayLike], *, precision: PrecisionLike = None) -> Array:
    """Multiply a chain of matrices in the cheapest order. Its ends may be vectors."""
    check_precision(precision)
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    return matrices.dot(*arrays) if len(arrays) == 2 else _multi_dot(*arrays)


@staged("arrays")
def _multi_dot(*arrays: Array) -> Array:
    first, *middle, last = arrays
    if any(x.ndim != 2 for x in middle) or not {first.ndim, last.ndim} <= {1, 2}:
        raise LinAlgError("multi_dot needs matrices, with a vector only at either end")
    sides = [len(first) if first.ndim == 2 else 1, *map(len, arrays[1:])]
    sides.append(last.shape[1] if last.ndim == 2 else 1)
    # For each stretch of the chain: its least cost, and where its last product joins it.
    best = {(start, start + 1): (0, start) for start in range(len(arrays))}
    for length in range(2, len(arrays) + 1):
        for start in range(len(arrays) - length + 1):
            end = start + length
            best[start, end] = min(
                (best[start, k][0] + best[k, end][0] + sides[start] * sides[k] * sides[end], k)
                for k in range(start + 1, end)
            )

    def product(start: int, end: int) -> Array:
        join = best[start, end][1]
        return arrays[start] if join == start else product(start, join) @ product(join, end)

    return product(0, len(arrays))


@staged("x1", "x2")
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Return the cross products of vectors of three elements."""
    if any(x.shape[as_axis(axis, x.ndim)] != 3 for x in (x1, x2)):
        raise ValueError(f"axis {axis} must have size 3, but the shapes are {x1.shape}, {x2.shape}")
    return matrices.cross(x1, x2, axis=axis)


@staged("x1", "x2")
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the outer product of two vectors."""
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer needs two vectors, but the shapes are {x1.shape}, {x2.shape}")
    return matrices.outer(x1, x2)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: Any = 2) -> Array:
    """Sum products over the last `axes` axes of x1 and the first of x2, or over paired axes."""
    return matrices.tensordot(x1, x2, axes)


@staged("x")
def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """Return a diagonal of each matrix in the last two axes."""
    return diagonals.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> Array:
    """Sum a diagonal of each matrix in the last two axes."""
    return matrices.trace(x, offset, -2, -1, dtype)
