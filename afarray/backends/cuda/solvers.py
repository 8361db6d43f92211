"""Factorisations and triangular solves through cuSOLVER and cuBLAS, on CuPy arrays.

Both libraries are column-major, so a matrix in C order reaches them as its transpose. They are
imported on use, since loading them is slow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import cupy
import cupyx
import numpy as np

from afarray.backend_api import AfError, ErrorCode

from .blas import AS_IS, routine
from .device import CudaDevice

_LOWER, _UPPER = 0, 1
_FROM_THE_RIGHT = 1
_BATCHED_ROWS = 128  # for each matrix in the stack; a larger one fills the GPU by itself
_JACOBI_SIDE = 32
_JACOBI_COUNT = 2**17  # of matrices in one call, whose work space is counted in 32 bits


def _stack(a: Any) -> Any:
    return a.reshape(-1, *a.shape[-2:])


def _suits_batching(stack: Any) -> bool:
    return len(stack) > 1 and stack.shape[1] <= _BATCHED_ROWS * len(stack)


def _addresses(stack: Any) -> Any:
    """Return the address of each matrix of a dense stack, as an array on the device."""
    step = stack.nbytes // len(stack)
    return cupy.arange(len(stack), dtype=np.int64) * np.int64(step) + np.int64(stack.data.ptr)


def _nan_unless(good: Any, x: Any) -> Any:
    mask = good.reshape(good.shape + (1,) * (x.ndim - good.ndim))
    return cupy.where(mask, x, x.dtype.type(np.nan))


def _is_finite(a: Any) -> Any:
    return cupy.isfinite(a).all(axis=(-2, -1))


def _or_nan(factorise: Callable[[Any], Sequence[Any]], a: Any) -> list[Any]:
    """Factorise a stack, giving NaN for each matrix that is not finite and so may not converge."""
    finite = _is_finite(a)
    harmless = cupy.where(finite[..., None, None], a, cupy.eye(*a.shape[-2:], dtype=a.dtype))
    return [_nan_unless(finite, x) for x in factorise(harmless)]


def _triangular_solve(
    device: CudaDevice, a: Any, b: Any, *, lower: bool, unit_diagonal: bool
) -> Any:
    a, x = _stack(a), _stack(b).copy()
    count, side, columns = x.shape
    one = np.ones(1, a.dtype)
    form = _FROM_THE_RIGHT, _UPPER if lower else _LOWER, AS_IS, int(unit_diagonal), columns, side
    cublas, handle = device.blas.session()
    if _suits_batching(a):
        left, right = _addresses(a), _addresses(x)
        routine(cublas, "trsmBatched", a.dtype)(
            handle, *form, one.ctypes.data, left.data.ptr, side, right.data.ptr, columns, count
        )
    else:
        trsm = routine(cublas, "trsm", a.dtype)
        for n in range(count):
            trsm(handle, *form, one.ctypes.data, a[n].data.ptr, side, x[n].data.ptr, columns)
    return x


def _cholesky(device: CudaDevice, a: Any) -> Any:
    """CuPy's own function does not say which matrices failed, and takes the slower triangle."""
    from cupy_backends.cuda.libs import cusolver

    x = cupy.tril(_stack(a)).swapaxes(1, 2).copy(order="C")
    count, side, _ = x.shape
    finite, failures = _is_finite(x), cupy.zeros(count, np.int32)
    handle = cupy.cuda.Device().cusolver_handle
    if _suits_batching(x):
        matrices = _addresses(x)
        potrf = routine(cusolver, "potrfBatched", a.dtype)
        potrf(handle, _LOWER, side, matrices.data.ptr, side, failures.data.ptr, count)
    else:
        potrf = routine(cusolver, "potrf", a.dtype)
        size = routine(cusolver, "potrf_bufferSize", a.dtype)(
            handle, _LOWER, side, x.data.ptr, side
        )
        work = cupy.empty(size, a.dtype)
        for n in range(count):
            failure = failures[n:].data.ptr
            potrf(handle, _LOWER, side, x[n].data.ptr, side, work.data.ptr, size, failure)
    return _nan_unless(finite & (failures == 0), cupy.triu(x).swapaxes(1, 2))


def _lu(device: CudaDevice, a: Any) -> list[Any]:
    x = _stack(a).swapaxes(1, 2).copy(order="C")
    count, side, _ = x.shape
    swaps, failures = cupy.zeros((count, side), np.int32), cupy.empty(count, np.int32)
    if _suits_batching(x):
        matrices = _addresses(x)
        cublas, handle = device.blas.session()
        getrf = routine(cublas, "getrfBatched", a.dtype)
        getrf(handle, side, matrices.data.ptr, side, swaps.data.ptr, failures.data.ptr, count)
    else:
        from cupy_backends.cuda.libs import cusolver

        handle, getrf = cupy.cuda.Device().cusolver_handle, routine(cusolver, "getrf", a.dtype)
        size = routine(cusolver, "getrf_bufferSize", a.dtype)(handle, side, side, x.data.ptr, side)
        work = cupy.empty(size, a.dtype)
        for n in range(count):
            outputs = swaps[n].data.ptr, failures.data.ptr
            getrf(handle, side, side, x[n].data.ptr, side, work.data.ptr, *outputs)
    order = cupy.empty((count, side), np.int64)
    device.start_section("row_order", swaps.dtype, count, swaps.data, order.data, np.int64(side))
    return [x.swapaxes(1, 2), order]


def _qr(device: CudaDevice, a: Any, *, full: bool) -> list[Any]:
    return _or_nan(lambda x: cupy.linalg.qr(x, "complete" if full else "reduced"), a)


def _qr_triangle(device: CudaDevice, a: Any) -> Any:
    return _or_nan(lambda x: [cupy.linalg.qr(x, "r")], a)[0]


def _converged(decompose: Callable[[Any], Sequence[Any]], pieces: Iterable[Any]) -> list[Any]:
    """Decompose matrices or stacks in turn, giving NaN for each matrix that cuSOLVER gives up on.

    CuPy does not say which of a stack that is, so the stack is halved until the matrix is alone.
    It then gets a second chance, by the method for large ones.
    """

    def attempt(a: Any) -> Sequence[Any]:
        with suppress(np.linalg.LinAlgError), cupyx.errstate(linalg="raise"):
            return _or_nan(decompose, a)
        if a.ndim == 2:
            return _or_nan(decompose, cupy.full_like(a, np.nan))
        half = len(a) // 2
        return _converged(decompose, [a[:half], a[half:]] if half else [a[0]])

    first, *others = map(attempt, pieces)
    if not others:
        return list(first)
    return [cupy.concatenate([x.ravel() for x in xs]) for xs in zip(first, *others, strict=True)]


def _batches(a: Any) -> list[Any]:
    if a.ndim == 2:
        return [a]
    stack = _stack(a)
    return [stack[n : n + _JACOBI_COUNT] for n in range(0, len(stack), _JACOBI_COUNT)]


def _svd(device: CudaDevice, a: Any, *, full: bool) -> list[Any]:
    return _converged(lambda x: cupy.linalg.svd(x, full), _batches(a))


def _svdvals(device: CudaDevice, a: Any) -> Any:
    return _converged(lambda x: [cupy.linalg.svd(x, compute_uv=False)], _batches(a))[0]


def _eigh(
    device: CudaDevice, a: Any, decompose: Callable[[Any], Any] = cupy.linalg.eigh
) -> list[Any]:
    side = a.shape[-1]
    mirror = cupy.where(cupy.eye(side, dtype=bool), a.real, a.swapaxes(-1, -2).conj())
    a = cupy.where(cupy.tri(side, k=-1, dtype=bool), a, mirror)
    # CuPy gives any stack to the Jacobi method, which is meant for small matrices.
    return _converged(decompose, _batches(a) if side <= _JACOBI_SIDE else _stack(a))


def _eigvalsh(device: CudaDevice, a: Any) -> Any:
    return _eigh(device, a, lambda x: [cupy.linalg.eigvalsh(x)])[0]


def _eig(device: CudaDevice, a: Any) -> list[Any]:
    from cupyx.cusolver import check_availability

    if not check_availability("geev"):
        raise AfError(
            ErrorCode.NOT_SUPPORTED,
            "this cuSOLVER has no eig. Install a newer CUDA, or move the matrix to the CPU",
        )
    return _converged(cupy.linalg.eig, _stack(a))  # of a stack, CuPy checks only the last


SOLVERS: dict[str, Callable[..., Any]] = {
    "triangular_solve": _triangular_solve,
    "cholesky": _cholesky,
    "lu": _lu,
    "qr": _qr,
    "qr_triangle": _qr_triangle,
    "svd": _svd,
    "svdvals": _svdvals,
    "eigh": _eigh,
    "eigvalsh": _eigvalsh,
    "eig": _eig,
}
