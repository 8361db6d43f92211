"""The matrix exponential."""

from __future__ import annotations

import math
from typing import Any

from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, INT32, real_dtype
from afarray.core.trace import is_traced
from afarray.numpy.linalg.matrices import as_inexact, identities, require_matrices
from afarray.numpy.linalg.systems import unchecked_solve
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged
from afarray.scipy.linalg.arguments import widened
from afarray.transforms.grad import jvp

# The degree of a Padé approximant, and the 1-norm up to which it is exact to the precision.
_SINGLE_PADE, _DOUBLE_PADE = (7, 3.925724783138660), (13, 5.371920351148152)


def expm(A: ArrayLike, *, upper_triangular: bool = False, max_squarings: int = 16) -> Array:
    """Return the matrix exponential, by scaling and squaring.

    Under a trace the number of squarings is unknown, so the program holds `max_squarings` of them.
    A matrix that needs more, with a 1-norm above about `4 * 2**max_squarings`, then gives NaN.
    With `upper_triangular` only that triangle is read.
    """
    result, squarings, most = _scaled_exponential(xp.triu(A) if upper_triangular else A)
    traced = is_traced(most)
    for done in range(max_squarings if traced else int(most)):
        result = _square(result, squarings, done)
    return xp.where(squarings > max_squarings, math.nan, result) if traced else result


@staged("a")
def _scaled_exponential(a: Array) -> tuple[Array, Array, Array]:
    """Return exp(a / 2**n), the n of each matrix, and the largest n."""
    require_matrices(a, square=True)
    (a,) = as_inexact(widened(a))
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


def expm_frechet(A: ArrayLike, E: ArrayLike, *, compute_expm: bool = True) -> Any:
    """Return `expm(A)` and its derivative in the direction E, or just the derivative."""
    point, direction = as_inexact(widened(A), widened(E))
    if point.shape != direction.shape:
        raise ValueError(f"A and E must have one shape, not {point.shape} and {direction.shape}")
    both = jvp(expm, (point,), (direction,))
    return both if compute_expm else both[1]
