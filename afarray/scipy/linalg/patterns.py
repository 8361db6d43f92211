"""Matrices with a pattern. Those that follow from a size alone are constants, which SciPy makes."""

from __future__ import annotations

import operator
from typing import Any

from afarray import numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import DTypeLike, broadcast_shapes, chosen_dtype
from afarray.numpy.known import known_anywhere
from afarray.runtime.eager import staged


def _joined(*parts: Array, axis: int = -1) -> Array:
    """Concatenate along one of the last axes, broadcasting those before it."""
    batch = broadcast_shapes(*(x.shape[:axis] for x in parts))
    return xp.concatenate([xp.broadcast_to(x, batch + x.shape[axis:]) for x in parts], axis)


def _by_diagonals(values: Array, rows: int, columns: int, first: int, step: int) -> Array:
    """Return `values[first + i + step * j]` at each (i, j), or zero where there is none."""
    places = first + xp.arange(rows)[:, None] + step * xp.arange(columns)
    return values.at[..., places].get(mode="fill", fill_value=0, wrap_negative_indices=False)


@staged("arrs")
def block_diag(*arrs: ArrayLike) -> Array:
    """Put matrices along the diagonal."""
    blocks = [xp.atleast_2d(x) for x in arrs] or [xp.zeros((1, 0))]
    rows, left, width = [], 0, sum(x.shape[-1] for x in blocks)
    for x in blocks:
        rows.append(xp.pad(x, [(0, 0)] * (x.ndim - 1) + [(left, width - left - x.shape[-1])]))
        left += x.shape[-1]
    return _joined(*rows, axis=-2)


@staged("c", "r")
def toeplitz(c: ArrayLike, r: ArrayLike = None) -> Array:
    """Return constant diagonals, from the first column c and row r, by default its conjugate."""
    c, r = xp.atleast_1d(c, c.conj() if r is None else r)
    columns = r.shape[-1]
    return _by_diagonals(_joined(r[..., :0:-1], c), c.shape[-1], columns, columns - 1, -1)


@staged("c", "r")
def hankel(c: ArrayLike, r: ArrayLike = None) -> Array:
    """Return constant antidiagonals, from the first column c and last row r, by default zeros."""
    c, r = xp.atleast_1d(c, xp.zeros_like(c) if r is None else r)
    return _by_diagonals(_joined(c, r[..., 1:]), c.shape[-1], r.shape[-1], 0, 1)


@staged("c")
def circulant(c: ArrayLike) -> Array:
    """Return the matrix whose columns are c, rolled down by one more place each."""
    c = xp.atleast_1d(c)
    return toeplitz(c, xp.roll(c[..., ::-1], 1, -1))


@staged("a")
def convolution_matrix(a: ArrayLike, n: int, mode: str = "full") -> Array:
    """Return the matrix whose product with a vector of length n is `convolve(a, vector, mode)`."""
    if operator.index(n) < 1 or not a.ndim or not a.shape[-1]:
        raise ValueError(f"n and the length of a must be positive, not {n} and {a.shape}")
    short, long = sorted((a.shape[-1], n))
    cuts = {"full": 0, "same": short - 1, "valid": 2 * (short - 1)}
    if mode not in cuts:
        raise ValueError(f"mode must be one of {list(cuts)}, not {mode!r}")
    return _by_diagonals(a, short + long - 1 - cuts[mode], n, cuts[mode] // 2, -1)


@staged("f", "s")
def leslie(f: ArrayLike, s: ArrayLike) -> Array:
    """Return the matrix with f as its first row and s below its diagonal."""
    if not f.ndim or s.shape[-1:] != (f.shape[-1] - 1,):
        raise ValueError(f"s must be one shorter than f, but they have shapes {s.shape} {f.shape}")
    below = xp.where(xp.eye(s.shape[-1], f.shape[-1], dtype=bool), s[..., None], 0)
    return _joined(f[..., None, :], below, axis=-2)


def companion(a: ArrayLike) -> Array:
    """Return a matrix whose eigenvalues are the roots of a polynomial, highest power first."""
    if not (a := xp.asarray(a)).ndim or a.shape[-1] < 2:
        raise ValueError(f"a needs at least two coefficients, but its shape is {a.shape}")
    if known_anywhere(lambda a: a[..., 0] == 0, a):
        raise ValueError("the first coefficient of a must not be zero")
    first = -a[..., 1:] / a[..., :1]
    return leslie(first, xp.ones_like(first[..., 1:]))


@staged("a")
def fiedler(a: ArrayLike) -> Array:
    """Return `abs(a[i] - a[j])` at each (i, j)."""
    a = xp.atleast_1d(a)
    return abs(a[..., :, None] - a[..., None, :])


def _constant(name: str, dtype: DTypeLike, *arguments: Any) -> Array:
    import scipy.linalg

    return xp.asarray(getattr(scipy.linalg, name)(*arguments).astype(chosen_dtype(dtype)))


def dft(n: int, scale: str | None = None, *, dtype: DTypeLike = None) -> Array:
    """Return the matrix of the Fourier transform, divided by "sqrtn" or "n" if `scale` says so."""
    return _constant("dft", dtype or complex, n, scale)


def hadamard(n: int, dtype: DTypeLike = int) -> Array:
    """Return Sylvester's matrix of signs with orthogonal rows. n is a power of 2."""
    return _constant("hadamard", dtype, n)


def helmert(n: int, full: bool = False) -> Array:
    """Return Helmert's orthogonal matrix, without its constant first row unless `full`."""
    return _constant("helmert", float, n, full)


def hilbert(n: int) -> Array:
    """Return `1 / (i + j + 1)` at each (i, j)."""
    return _constant("hilbert", float, n)


def invhilbert(n: int) -> Array:
    """Return the inverse of `hilbert`."""
    return _constant("invhilbert", float, n)


def pascal(n: int, kind: str | None = None) -> Array:
    """Return binomial coefficients as floats, in a "symmetric", "lower" or "upper" matrix."""
    return _constant("pascal", float, n, kind or "symmetric")


def invpascal(n: int, kind: str | None = None) -> Array:
    """Return the inverse of `pascal`."""
    return _constant("invpascal", float, n, kind or "symmetric")
