"""The Hessenberg and Schur forms, found by loops on the device, and what follows from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from afarray import lax
from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype
from afarray.numpy.linalg.matrices import adjoint, as_inexact, identities
from afarray.numpy.linalg.systems import substitute
from afarray.runtime.eager import staged
from afarray.scipy.linalg.arguments import checked, for_each
from afarray.transforms.custom import custom_jvp

Pair = tuple[Array, Array]

_SWEEPS_PER_ROW = 30  # after which a matrix has failed to converge; three are usual
_USUAL_SHIFTS = 10  # every so often another one breaks any cycle


def hessenberg(
    a: ArrayLike, calc_q: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    """Return H, which is zero below its subdiagonal, and with `calc_q` the Q of a = Q H Q^H."""
    both = _hessenberg(checked(a, check_finite))
    return both if calc_q else both[0]


@staged("a")
def _hessenberg(a: Array) -> Pair:
    q = identities(a, *a.shape[-2:])
    if a.shape[-1] < 3:
        return a, q
    h, taus = lax.linalg.hessenberg(a)
    return xp.triu(h, -1), q.at[..., 1:, 1:].set(
        lax.linalg.householder_product(h[..., 1:, :-1], taus)
    )


def schur(a: ArrayLike, output: str = "real", *, check_finite: bool = True) -> Pair:
    """Return an upper triangular T and a unitary Z with a = Z T Z^H. Both are complex."""
    a = checked(a, check_finite)
    if output not in ("real", "r", "complex", "c"):
        raise ValueError(f"output must be 'real' or 'complex', not {output!r}")
    if output[0] == "r" and a.dtype.kind != "c":
        raise NotImplementedError("the real Schur form is not supported; pass output='complex'")
    return _schurs(a)


@staged("a")
def _schurs(a: Array) -> Pair:
    return for_each(_schur, a)


def _schur(a: Array) -> Pair:
    """The QR algorithm with implicit shifts. T lies above Z in one array, to turn both at once."""
    size, limits = len(a), np.finfo(a.dtype)
    if size < 2:
        return a.astype(complex_dtype(a.dtype)), xp.eye(size, dtype=complex_dtype(a.dtype))
    places, scale = xp.arange(1, size), xp.maximum(abs(a).max(), limits.tiny)

    def unfinished_block(both: Array) -> Pair:
        """Return the first and last rows of the lowest block with no negligible subdiagonal."""
        diagonal = abs(xp.diagonal(both))
        bound = limits.eps * xp.maximum(diagonal[1:] + diagonal[:-1], limits.eps)
        coupled = abs(xp.diagonal(both[:size], -1)) > bound
        last = xp.where(coupled, places, 0).max()
        return xp.where(~coupled & (places < last), places, 0).max(), last

    def sweep(state: Any) -> Any:
        both, first, last, count = state
        (p, q), (r, s) = lax.dynamic_slice(both, (last - 1, last - 1), (2, 2))
        half = (p - s) / 2
        root = xp.sqrt(half * half + q * r)
        far = xp.where(abs(half + root) > abs(half - root), half + root, half - root)
        usual = xp.where(far == 0, 0, q * r / far)  # Wilkinson's: to the nearer eigenvalue
        shift = s - xp.where(count % _USUAL_SHIFTS, usual, (0.6 + 0.4j) * abs(r))

        def rotate(k: Array, both: Array) -> Array:
            rows, columns = lax.dynamic_slice(both, (k, 0), (2, size)), xp.arange(size)
            x, y = rows[:, xp.maximum(k - 1, first)]
            x -= xp.where(k == first, shift, 0)
            length = xp.hypot(abs(x), abs(y))
            x, y = xp.where(length == 0, 1, x / length), xp.where(length == 0, 0, y / length)
            turn = xp.asarray([[x.conj(), y.conj()], [-y, x]])
            kept = columns >= xp.maximum(k - 1 + xp.arange(2)[:, None], first)
            both = lax.dynamic_update_slice(both, xp.where(kept, turn @ rows, 0), (k, 0))
            turned = lax.dynamic_slice(both, (0, k), (2 * size, 2)) @ adjoint(turn)
            return lax.dynamic_update_slice(both, turned, (0, k))

        both = lax.fori_loop(first, last, rotate, both)
        return both, *unfinished_block(both), count + 1

    both = xp.concatenate(_hessenberg(a / scale)).astype(complex_dtype(a.dtype))
    both, _, last, _ = lax.while_loop(
        lambda state: (state[2] > 0) & (state[3] <= _SWEEPS_PER_ROW * size),
        sweep,
        (both, *unfinished_block(both), 1),
    )
    both = xp.where(last > 0, math.nan, both)
    return xp.triu(both[:size]) * scale, both[size:]


def solve_sylvester(a: ArrayLike, b: ArrayLike, q: ArrayLike) -> Array:
    """Return the X with `a @ X + X @ b = q`."""
    return _solve_sylvester(checked(a, True), checked(b, True), checked(q, True, square=False))


@staged("a", "b", "q")
def _solve_sylvester(a: Array, b: Array, q: Array) -> Array:
    if not a.shape[:-1] == q.shape[:-1] or b.shape[:-1] != (*q.shape[:-2], q.shape[-1]):
        raise ValueError(f"shapes {a.shape}, {b.shape} and {q.shape} do not fit a @ X + X @ b = q")
    a, b, q = as_inexact(a, b, q)
    return for_each(_sylvester, a, b, q) if q.size else q


def _sylvester(a: Array, b: Array, q: Array) -> Array:
    return lax.custom_linear_solve(
        lambda x: a @ x + x @ b,
        q,
        lambda _, q: _bartels_stewart(a, b, q),
        lambda _, q: _bartels_stewart(a.T, b.T, q),
    )


def _bartels_stewart(a: Array, b: Array, q: Array) -> Array:
    (t, u), (s, v) = _schur(a), _schur(b)
    right, unit = adjoint(u) @ q @ v, xp.eye(len(t), dtype=t.dtype)

    def column(j: Array, y: Array) -> Array:
        rest = right[:, j] - y @ s[:, j]
        return y.at[:, j].set(substitute(t + s[j, j] * unit, rest[:, None], lower=False)[:, 0])

    x = u @ lax.fori_loop(0, len(s), column, xp.zeros_like(right)) @ adjoint(v)
    return x if q.dtype.kind == "c" else x.real


def sqrtm(A: ArrayLike) -> Array:
    """Return the principal square root, always complex, or NaN for a matrix that has none."""
    return _square_roots(checked(A, False))


@staged("a")
def _square_roots(a: Array) -> Array:
    a = a.astype(complex_dtype(a.dtype))
    return for_each(_square_root, a) if a.size else a


@custom_jvp
def _square_root(a: Array) -> Array:
    t, z = _schur(a)
    places, noise = xp.arange(len(a)), len(a) * np.finfo(a.dtype).eps * abs(t).max()
    values = xp.diagonal(t)  # rounding must not put a negative one below the branch cut
    roots = xp.sqrt(xp.where((values.real < 0) & (abs(values.imag) <= noise), values.real, values))

    def column(j: Array, u: Array) -> Array:
        pivots, above = roots + roots[j], places < j
        matrix = xp.where(places == places[:, None], xp.where(pivots == 0, 1, pivots), u)
        x = substitute(matrix, xp.where(above, t[:, j], 0)[:, None], lower=False)[:, 0]
        x = xp.where((pivots == 0) & (abs(x) > noise), math.nan, x)
        return u.at[:, j].set(xp.where(places == j, roots, x))

    return z @ lax.fori_loop(0, len(a), column, xp.zeros_like(t)) @ adjoint(z)


@_square_root.defjvp
def _square_root_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> Pair:
    root = _square_root(*primals)
    return root, _sylvester(root, root, *tangents)
