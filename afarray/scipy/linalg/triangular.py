"""The Hessenberg and Schur forms, and what follows from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from afarray import lax
from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import complex_dtype
from afarray.lax.arguments import for_each
from afarray.lax.reflections import hessenberg_factors
from afarray.lax.schur import split_blocks
from afarray.numpy.linalg.matrices import adjoint, as_inexact
from afarray.numpy.linalg.systems import substitute
from afarray.runtime.eager import staged
from afarray.scipy.linalg.arguments import checked
from afarray.transforms.custom import custom_jvp

Pair = tuple[Array, Array]


def hessenberg(
    a: ArrayLike, calc_q: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    """Return H, which is zero below its subdiagonal, and with `calc_q` the Q of a = Q H Q^H."""
    both = hessenberg_factors(checked(a, check_finite))
    return both if calc_q else both[0]


def schur(a: ArrayLike, output: str = "real", *, check_finite: bool = True) -> tuple[Array, ...]:
    """Return T and a unitary Z with a = Z T Z^H. T is triangular, but for 2 by 2 blocks if real."""
    a = checked(a, check_finite)
    if output not in ("real", "r", "complex", "c"):
        raise ValueError(f"output must be 'real' or 'complex', not {output!r}")
    return lax.linalg.schur(a) if output[0] == "r" else _complex_schur(a)


def _complex_schur(a: Array) -> tuple[Array, ...]:
    return lax.linalg.schur(a.astype(complex_dtype(a.dtype)))


def rsf2csf(T: ArrayLike, Z: ArrayLike, check_finite: bool = True) -> Pair:
    """Return the complex Schur form, from the real one."""
    t, z = as_inexact(checked(T, check_finite), checked(Z, check_finite))
    if t.shape != z.shape:
        raise ValueError(f"T and Z must have one shape, not {t.shape} and {z.shape}")
    return for_each(split_blocks, *(x.astype(complex_dtype(x.dtype)) for x in (t, z)))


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
    (t, u), (s, v) = _complex_schur(a), _complex_schur(b)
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
    t, z = _complex_schur(a)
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
