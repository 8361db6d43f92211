"""The QR factorisation with a choice of columns, and the polar one that is built on QR."""

from __future__ import annotations

from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32
from afarray.lax.arguments import for_each
from afarray.numpy.linalg.matrices import adjoint, as_matrices
from afarray.runtime.eager import staged
from afarray.transforms.control import fori_loop, stop_gradient, while_loop


@staged("x")
def qr(x: ArrayLike, *, pivoting: bool = False, full_matrices: bool = True) -> tuple[Array, ...]:
    """Return Q with orthonormal columns and upper triangular R, whose product is x.

    With `pivoting` the order P follows, for which `x[:, P] = Q @ R` and R's diagonal shrinks.
    """
    x, mode = as_matrices(x), "complete" if full_matrices else "reduced"
    if not pivoting:
        return xp.linalg.qr(x, mode)
    order = for_each(_column_order, stop_gradient(x))
    return *xp.linalg.qr(xp.take_along_axis(x, order[..., None, :], -1, mode="clip"), mode), order


def exchanged(x: Array, i: Array, j: Array) -> Array:
    return x.at[i].set(x[j]).at[j].set(x[i])


def _column_order(a: Array) -> Array:
    """Take next the column that is longest outside the span of those taken."""
    places = xp.arange(a.shape[1], dtype=INT32)

    def step(k: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        lengths = xp.where(places < k, -1, xp.linalg.norm(state[0], axis=1))
        columns, order = (exchanged(x, k, xp.argmax(lengths)) for x in state)
        unit = xp.where(lengths.max() > 0, columns[k] / lengths.max(), 0)
        return columns - (columns @ unit.conj())[:, None] * unit, order

    return fori_loop(0, min(a.shape), step, (a.T, places))[1] if a.size else places


@staged("x")
def qdwh(
    x: ArrayLike, *, max_iterations: int | None = None, eps: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """Return the U and H of the polar form x = U H, the number of steps, and if they converged.

    `x` has full rank and is not wide. The steps are Halley's, weighted for speed, and end when U
    moves by less than `(4 * eps) ** (1 / 3)`.
    """
    x = as_matrices(x)
    if x.shape[-2] < x.shape[-1]:
        raise ValueError(f"qdwh needs as many rows as columns, not shape {x.shape}")
    steps = 10 if max_iterations is None else max_iterations
    u, count, done = for_each(lambda x: _polar(x, steps, eps or float(xp.finfo(x.dtype).eps)), x)
    h = adjoint(u) @ x
    return u, (h + adjoint(h)) / 2, count, done


def _polar(x: Array, steps: int, eps: float) -> tuple[Array, Array, Array]:
    rows, columns = x.shape

    def step(state: Any) -> Any:
        u, least, count, _ = state  # `least` bounds the singular values of `u` from below
        d = xp.cbrt(4 * (1 - least**2)) / xp.cbrt(least) ** 4
        a = xp.sqrt(1 + d) + xp.sqrt(2 - d + 2 * (2 - least**2) / (least**2 * xp.sqrt(1 + d)))
        b = (a - 1) ** 2 / 4
        c = a + b - 1
        q = xp.linalg.qr(xp.concatenate([xp.sqrt(c) * u, xp.eye(columns, dtype=x.dtype)]))[0]
        new = b / c * u + (a - b / c) / xp.sqrt(c) * (q[:rows] @ adjoint(q[rows:]))
        least = xp.minimum(least * (a + b * least**2) / (1 + c * least**2), 1)
        done = (xp.linalg.norm(new - u) <= (4 * eps) ** (1 / 3)) & (least >= 1 - 10 * eps)
        return new, least, count + 1, done

    start = x / xp.linalg.norm(x), xp.asarray(eps, x.real.dtype), xp.asarray(0, INT32), False
    u, _, count, done = while_loop(lambda state: ~state[3] & (state[2] < steps), step, start)
    return u, count, done
