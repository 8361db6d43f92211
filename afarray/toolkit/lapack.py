"""The factorisations on the host, for stacks of matrices in NumPy arrays.

NumPy's functions run through a stack without Python, but they copy more than SciPy's, and work in
double precision. So small matrices go to NumPy and large ones to SciPy.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.core.dtypes import complex_dtype

_SMALL_SIDE = 12
_LARGE = range(48 * 48, 2**28)  # elements; SciPy counts its work space in 32 bits
_QR_BLOCK = 32

Factorise = Callable[[np.ndarray], Sequence[np.ndarray]]


def is_many_small(a: np.ndarray) -> bool:
    """Tell whether a loop over the rows of a stack is quicker than one over its matrices."""
    return a.shape[-1] <= _SMALL_SIDE and math.prod(a.shape[:-2]) > 4 * a.shape[-1]


def matmul(a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """NumPy's own product of float16 also sums in float32, but without BLAS."""
    if a.dtype.char == "e":
        return np.matmul(a, b, out, dtype=np.float32).astype(a.dtype, copy=False)
    return np.matmul(a, b, out)


def _is_large(a: np.ndarray) -> bool:
    return a.size > 0 and a.shape[-2] * a.shape[-1] in _LARGE


def _or_nan(factorise: Factorise, a: np.ndarray, alone: bool = False) -> Sequence[np.ndarray]:
    """Factorise a stack, giving NaN for each matrix that fails or is not finite.

    With `alone`, the function is given one matrix at a time.
    """
    # LAPACK may never return from an infinity.
    if (a.ndim == 2 or not alone) and np.isfinite(a).all():
        try:
            return factorise(a)
        except np.linalg.LinAlgError:
            pass
    if a.ndim == 2:
        models = factorise(np.eye(*a.shape, dtype=a.dtype))
        return [np.full_like(model, np.nan) for model in models]
    each = [_or_nan(factorise, x, alone) for x in a]
    return [np.stack(parts) for parts in zip(*each, strict=True)]


def _cholesky(a: np.ndarray) -> np.ndarray:
    if not _is_large(a):
        return _or_nan(lambda x: [np.linalg.cholesky(x)], np.tril(a))[0]
    from scipy.linalg import lapack

    potrf, factors = lapack.get_lapack_funcs("potrf", dtype=a.dtype), np.array(a, order="C")
    for factor in factors.reshape(-1, *a.shape[-2:]):
        # LAPACK is column-major, so the lower triangle is its upper one. Whatever is not finite
        # there reaches the diagonal.
        _, failure = potrf(factor.T, lower=False, clean=True, overwrite_a=True)
        if failure or not np.isfinite(factor.diagonal()).all():
            factor[...] = np.nan
    return factors


def _lu(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if is_many_small(a):
        return _eliminate(a)
    from scipy.linalg import lapack

    getrf = lapack.get_lapack_funcs("getrf", dtype=a.dtype)
    packed, order = np.empty(a.shape, a.dtype), np.empty(a.shape[:-1], np.int64)
    rows = np.arange(a.shape[-1], dtype=float)[:, None]
    for at in np.ndindex(a.shape[:-2]):
        packed[at], swaps, _ = getrf(a[at])
        order[at] = lapack.dlaswp(rows, swaps)[:, 0]
    return packed, order


def _eliminate(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian elimination with LAPACK's choice of pivots, on all matrices at once."""
    side = a.shape[-1]
    packed = np.array(a, order="C").reshape(-1, side, side)
    order = np.tile(np.arange(side, dtype=np.int64), (len(packed), 1))
    each = np.arange(len(packed))
    for row in range(side - 1):
        column = packed[:, row:, row]
        best = row + (abs(column.real) + abs(column.imag)).argmax(1)
        for x in (packed, order):
            x[each, row], x[each, best] = x[each, best], x[each, row]
        pivot, below = packed[:, row, row, None], packed[:, row + 1 :]
        below[:, :, row] /= np.where(pivot == 0, 1, pivot)
        below[:, :, row + 1 :] -= below[:, :, row, None] * packed[:, row, None, row + 1 :]
    return packed.reshape(a.shape), order.reshape(a.shape[:-1])


def _blocked_qr(a: np.ndarray, *, full: bool, with_q: bool) -> Sequence[np.ndarray]:
    """`geqrt` and `gemqrt` use products where `geqrf` and `orgqr` go column by column."""
    from scipy.linalg import lapack

    geqrt, gemqrt = lapack.get_lapack_funcs(("geqrt", "gemqrt"), dtype=a.dtype)
    rank = min(a.shape)
    packed, blocks, _ = geqrt(min(rank, _QR_BLOCK), a)
    r = np.triu(packed if full else packed[:rank])
    if not with_q:
        return [r]
    identity = np.eye(len(a), len(r), dtype=a.dtype, order="F")
    return gemqrt(packed[:, :rank], blocks, identity, overwrite_c=True)[0], r


def _qr(a: np.ndarray, *, full: bool) -> Sequence[np.ndarray]:
    if _is_large(a):
        return _or_nan(functools.partial(_blocked_qr, full=full, with_q=True), a, alone=True)
    return _or_nan(lambda x: np.linalg.qr(x, "complete" if full else "reduced"), a)


def _qr_triangle(a: np.ndarray) -> np.ndarray:
    if _is_large(a):
        return _or_nan(functools.partial(_blocked_qr, full=False, with_q=False), a, alone=True)[0]
    return _or_nan(lambda x: [np.asarray(np.linalg.qr(x, "r"))], a)[0]


def _spectral(name: str, a: np.ndarray, *arguments: bool, **for_scipy: str) -> Any:
    """Call a function that NumPy and SciPy both have. Those for values alone have one result."""
    function = getattr(np.linalg, name)
    if large := _is_large(a):
        import scipy.linalg

        function = functools.partial(getattr(scipy.linalg, name), check_finite=False, **for_scipy)
    if "vals" in name:
        return _or_nan(lambda x: [function(x)], a, large)[0]
    return _or_nan(lambda x: function(x, *arguments), a, large)


def _eig(a: np.ndarray) -> Sequence[np.ndarray]:
    return [x.astype(complex_dtype(a.dtype), copy=False) for x in _or_nan(np.linalg.eig, a)]


def tridiagonal_eigh(bands: np.ndarray, *, vectors: bool) -> Any:
    """`eigh`, or `eigvalsh`, of the matrices that have these diagonals and these ones below."""
    import scipy.linalg

    def decompose(band: np.ndarray) -> Sequence[np.ndarray]:
        diagonal, below = band[0].real, band[1, :-1]
        if not vectors:
            return [scipy.linalg.eigvalsh_tridiagonal(diagonal, abs(below), lapack_driver="sterf")]
        values, real_vectors = scipy.linalg.eigh_tridiagonal(diagonal, abs(below))
        phases = np.cumprod(np.append(1, np.where(below, np.sign(below), 1)))
        return values, np.sign(phases).astype(band.dtype)[:, None] * real_vectors

    results = _or_nan(decompose, bands, alone=True)
    return results if vectors else results[0]


FACTORISATIONS: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "lu": _lu,
    "qr": _qr,
    "qr_triangle": _qr_triangle,
    "svd": lambda a, *, full: _spectral("svd", a, full),
    "svdvals": lambda a: _spectral("svdvals", a),
    "eigh": lambda a: _spectral("eigh", np.tril(a), driver="evd"),
    "eigvalsh": lambda a: _spectral("eigvalsh", np.tril(a), driver="evd"),
    "eig": _eig,
}
