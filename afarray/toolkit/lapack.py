"""The factorisations on the host, for stacks of matrices in NumPy arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.core.dtypes import complex_dtype

_SMALL_SIDE = 12

Factorise = Callable[[np.ndarray], Sequence[np.ndarray]]


def is_many_small(a: np.ndarray) -> bool:
    """Tell whether a loop over the rows of a stack is quicker than one over its matrices."""
    return a.shape[-1] <= _SMALL_SIDE and math.prod(a.shape[:-2]) > 4 * a.shape[-1]


def _or_nan(factorise: Factorise, a: np.ndarray) -> Sequence[np.ndarray]:
    """Factorise a stack, giving NaN for each matrix that fails or is not finite."""
    if np.isfinite(a).all():  # LAPACK may never return from an infinity
        try:
            return factorise(a)
        except np.linalg.LinAlgError:
            pass
    if a.ndim == 2:
        models = factorise(np.eye(*a.shape, dtype=a.dtype))
        return [np.full_like(model, np.nan) for model in models]
    return [np.stack(parts) for parts in zip(*(_or_nan(factorise, x) for x in a), strict=True)]


def _cholesky(a: np.ndarray) -> np.ndarray:
    return _or_nan(lambda x: [np.linalg.cholesky(x)], np.tril(a))[0]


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


def _qr(a: np.ndarray, *, full: bool) -> Sequence[np.ndarray]:
    return _or_nan(lambda x: np.linalg.qr(x, "complete" if full else "reduced"), a)


def _svd(a: np.ndarray, *, full: bool) -> Sequence[np.ndarray]:
    return _or_nan(lambda x: np.linalg.svd(x, full), a)


def _eig(a: np.ndarray) -> Sequence[np.ndarray]:
    return [x.astype(complex_dtype(a.dtype), copy=False) for x in _or_nan(np.linalg.eig, a)]


FACTORISATIONS: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "lu": _lu,
    "qr": _qr,
    "svd": _svd,
    "svdvals": lambda a: _or_nan(lambda x: [np.linalg.svdvals(x)], a)[0],
    "eigh": lambda a: _or_nan(np.linalg.eigh, np.tril(a)),
    "eig": _eig,
}
