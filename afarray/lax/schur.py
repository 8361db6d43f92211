"""The Schur form, by the QR algorithm with pairs of shifts, as a loop on the device."""

from __future__ import annotations

import math
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.lax.arguments import for_each
from afarray.lax.reflections import hessenberg_factors
from afarray.lax.slicing import dynamic_slice, dynamic_update_slice
from afarray.numpy.linalg.matrices import adjoint, as_matrices
from afarray.runtime.eager import staged
from afarray.transforms.control import fori_loop, while_loop

_SWEEPS_PER_ROW = 30  # after which a matrix has failed to converge; two are usual
_USUAL_SHIFTS = 10  # every so often other ones break any cycle


@staged("x")
def schur(x: ArrayLike, *, compute_schur_vectors: bool = True) -> tuple[Array, ...]:
    """Return an upper triangular T and a unitary Z with x = Z T Z^H, or T alone in a tuple.

    Those of a real matrix are real, so T has a 2 by 2 block for each pair of complex eigenvalues.
    """
    both = for_each(_schur, as_matrices(x, square=True))
    return both if compute_schur_vectors else both[:1]


def _schur(a: Array) -> tuple[Array, Array]:
    """T lies above Z in one array, to turn both at once. A border of zeros gives windows room."""
    size, limits = len(a), xp.finfo(a.dtype)
    if size < 2:
        return a, xp.eye(size, dtype=a.dtype)
    places, scale = xp.arange(1, size), xp.maximum(abs(a).max(), limits.tiny)

    def deflate(both: Array) -> tuple[Array, Array, Array]:
        """Clear what is negligible. Add the ends of the lowest block of over two rows."""
        t = both[:size, :size]
        diagonal, below = abs(xp.diagonal(t)), xp.diagonal(t, -1)
        coupled = abs(below) > limits.eps * xp.maximum(diagonal[1:] + diagonal[:-1], limits.eps)
        last = xp.where(coupled[1:] & coupled[:-1], places[1:], 0).max(initial=0)
        first = xp.where(~coupled & (places < last), places, 0).max()
        t = xp.triu(t) + xp.diag(xp.where(coupled, below, 0), -1)
        return both.at[:size, :size].set(t), first, last

    def sweep(state: Any) -> Any:
        both, first, last, count = state
        start = _shifted_column(both, first, last, count % _USUAL_SHIFTS == 0)

        def reflect(k: Array, both: Array) -> Array:
            rows = dynamic_slice(both, (k, 0), (3, size + 1))
            mirror = _mirror(xp.where(k == first, start, rows[:, xp.maximum(k - 1, 0)]))
            both = dynamic_update_slice(both, mirror @ rows, (k, 0))
            columns = dynamic_slice(both, (0, k), (len(both), 3))
            return dynamic_update_slice(both, columns @ mirror, (0, k))

        return *deflate(fori_loop(first, last, reflect, both)), count + 1

    both = xp.concatenate([xp.pad(x, (0, 1)) for x in hessenberg_factors(a / scale)])
    both, _, last, _ = while_loop(
        lambda state: (state[2] > 0) & (state[3] <= _SWEEPS_PER_ROW * size),
        sweep,
        (*deflate(both), 1),
    )
    both = xp.where(last > 0, math.nan, both[:, :size])
    t, z = split_blocks(both[:size], both[size + 1 : -1])
    return t * scale, z


def _shifted_column(t: Array, first: Array, last: Array, is_unusual: Array) -> Array:
    """Return the start of (T - a)(T - b), where the block's last corner has eigenvalues a and b."""
    (p, q), (r, s) = dynamic_slice(t, (last - 1, last - 1), (2, 2))
    nudge = abs(r) + abs(t[last - 1, last - 2])
    p, s = (xp.where(is_unusual, s + 0.75 * nudge, x) for x in (p, s))
    product = xp.where(is_unusual, -0.4 * nudge**2, q * r)
    (a, b), (c, d), (_, e) = dynamic_slice(t, (first, first), (3, 2))
    return xp.stack([(a - p) * (a - s) - product + b * c, c * ((a - p) + (d - s)), c * e])


def _mirror(v: Array) -> Array:
    """Return the reflection that puts a vector on the first axis."""
    v = xp.where(v.any(), v / abs(v).max(), xp.eye(3, dtype=v.dtype)[0])
    v = v.at[0].add(xp.where(v[0] == 0, 1, xp.sign(v[0])) * xp.linalg.norm(v))
    return xp.eye(3, dtype=v.dtype) - 2 / xp.vdot(v, v).real * xp.outer(v, v.conj())


def split_blocks(t: Array, z: Array) -> tuple[Array, Array]:
    """Make each 2 by 2 block triangular, or where real numbers cannot, its diagonal equal."""
    if len(t) < 2:
        return t, z
    unit = t / xp.maximum(abs(t).max(), xp.finfo(t.dtype).tiny)
    diagonal, above, below = (xp.diagonal(unit, k) for k in (0, 1, -1))
    half = (diagonal[:-1] - diagonal[1:]) / 2
    root = xp.sqrt(square := half * half + above * below)
    x, y = xp.where(abs(half + root) > abs(half - root), half + root, half - root), below
    stays = (square.real < 0) & (t.dtype.kind != "c")
    if t.dtype.kind != "c":
        angle = xp.arctan2(-2 * half, above + below) / 2
        x, y = xp.where(stays, xp.cos(angle), x), xp.where(stays, xp.sin(angle), y)
    length = xp.hypot(abs(x), abs(y))
    cos, sin = xp.where(below == 0, 1, x / length), xp.where(below == 0, 0, y / length)
    cos = xp.pad(cos, 1, constant_values=1)
    turn = xp.diag(cos[1:] * cos[:-1].conj()) + xp.diag(sin, -1) - xp.diag(sin.conj(), 1)
    t = adjoint(turn) @ t @ turn
    diagonal = xp.where(xp.pad(stays, (1, 0)), xp.roll(xp.diagonal(t), 1), xp.diagonal(t))
    below = xp.where(stays, xp.diagonal(t, -1), 0)
    return xp.triu(t, 1) + xp.diag(diagonal) + xp.diag(below, -1), z @ turn
