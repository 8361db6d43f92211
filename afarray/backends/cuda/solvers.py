"""Factorisations and triangular solves through cuSOLVER and cuBLAS, on CuPy arrays.

Both libraries are column-major, so a matrix in C order reaches them as its transpose. CuPy's
bindings refuse a stream that records, so what a loop may hold is called through ctypes.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from ctypes import byref, c_int, c_void_p
from typing import Any

import cupy
import numpy as np

from afarray.backend_api import AfError, ErrorCode

from .blas import AS_IS, TRANSPOSED, handle
from .device import CudaDevice
from .native import cublas, cusolver

_LOWER, _UPPER = 0, 1
_FROM_THE_LEFT, _FROM_THE_RIGHT = 0, 1
_PREFIXES = {"float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}
_BATCHED_ROWS = 128  # for each matrix in the stack; a larger one fills the GPU by itself
_JACOBI_SIDE = 32
_JACOBI_COUNT = 2**17  # of matrices in one call, whose work space is counted in 32 bits


class Copy(enum.IntFlag):
    """What `_copy` does on the way."""

    SCREENED = enum.auto()  # an element that is not finite becomes 0, and its matrix has failed
    SPOILT = enum.auto()  # a matrix that has failed becomes NaN
    LOWER = enum.auto()  # the other triangle is zeros
    UPPER = enum.auto()
    MIRRORED = enum.auto()  # the Hermitian matrix that has this lower triangle


def _copy(device: CudaDevice, a: Any, failed: Any, ways: Copy) -> Any:
    """Return a dense copy of a stack of matrices or of rows. `failed` has two flags for each."""
    stack = a if a.ndim == 3 else a[:, None]
    result, real = cupy.empty(a.shape, a.dtype), np.finfo(a.dtype).dtype
    steps = (x // real.itemsize for x in (a.itemsize, *stack.strides))
    numbers = map(np.int64, (*stack.shape, *steps, ways))
    device.start("copy_matrices", real, a.nbytes // real.itemsize, a, result, failed, *numbers)
    return result


def _pointers(arguments: Iterable[Any]) -> list[Any]:
    return [c_void_p(x.data.ptr) if type(x) is cupy.ndarray else x for x in arguments]


def _blas(device: CudaDevice, name: str, dtype: np.dtype[Any], *arguments: Any) -> None:
    routine = getattr(cublas.slow, f"cublas{_PREFIXES[dtype.name]}{name}")
    routine(handle(device), *_pointers(arguments))


def _solver(device: CudaDevice, name: str, dtype: np.dtype[Any], *arguments: Any) -> None:
    if not (stream := device.stream).solver:
        stream.refuse_recording()
        cusolver.slow.cusolverDnCreate(byref(stream.solver))
    cusolver.quick.cusolverDnSetStream(stream.solver, stream.target)
    routine = getattr(cusolver.slow, f"cusolverDn{_PREFIXES[dtype.name]}{name}")
    routine(stream.solver, *_pointers(arguments))


def _work_area(device: CudaDevice, name: str, dtype: np.dtype[Any], *arguments: Any) -> Any:
    _solver(device, f"{name}_bufferSize", dtype, *arguments, byref(size := c_int()))
    return cupy.empty(size.value, dtype)


def _stack(a: Any) -> Any:
    return a.reshape(-1, *a.shape[-2:])


def _suits_batching(stack: Any) -> bool:
    return len(stack) > 1 and stack.shape[1] <= _BATCHED_ROWS * len(stack)


def _addresses(stack: Any) -> Any:
    """Return the address of each matrix of a dense stack, as an array on the device."""
    step = stack.nbytes // len(stack)
    return cupy.arange(len(stack), dtype=np.int64) * np.int64(step) + np.int64(stack.data.ptr)


def _or_nan(
    device: CudaDevice, factorise: Callable[[Any], Any], a: Any, ways: Copy = Copy.SCREENED
) -> list[Any]:
    """Factorise matrices, giving NaN for each that is not finite and so may not converge."""
    failed = cupy.zeros((2, len(_stack(a))), np.int32)
    results = factorise(_copy(device, _stack(a), failed, ways).reshape(a.shape))
    return [_copy(device, x[None] if a.ndim == 2 else x, failed, Copy.SPOILT) for x in results]


def _triangular_solve(
    device: CudaDevice, a: Any, b: Any, *, lower: bool, unit_diagonal: bool
) -> Any:
    a, x = _stack(a), _stack(b).copy()
    count, side, columns = x.shape
    one, triangle = np.ones(1, a.dtype).tobytes(), _UPPER if lower else _LOWER
    form = _FROM_THE_RIGHT, triangle, AS_IS, int(unit_diagonal), columns, side, one
    if _suits_batching(a):
        matrices = _addresses(a), side, _addresses(x), columns
        _blas(device, "trsmBatched", a.dtype, *form, *matrices, count)
        return x
    if columns == 1:  # it is its own transpose, and cuBLAS has a quicker way with one column
        form = _FROM_THE_LEFT, triangle, TRANSPOSED, int(unit_diagonal), side, 1, one
    for n in range(count):
        _blas(device, "trsm_v2", a.dtype, *form, a[n], side, x[n], form[4])
    return x


def _cholesky(device: CudaDevice, a: Any) -> Any:
    """CuPy's own function does not say which matrices failed, and takes the slower triangle."""
    count, side, _ = _stack(a).shape
    failed, form = cupy.zeros((2, count), np.int32), (a.dtype, _LOWER, side)
    x = _copy(device, _stack(a).swapaxes(1, 2), failed, Copy.SCREENED | Copy.UPPER)
    if _suits_batching(x):
        _solver(device, "potrfBatched", *form, _addresses(x), side, failed[1], count)
    else:
        work = _work_area(device, "potrf", *form, x, side)
        for n in range(count):
            _solver(device, "potrf", *form, x[n], side, work, work.size, failed[1, n])
    return _copy(device, x.swapaxes(1, 2), failed, Copy.SPOILT | Copy.LOWER)


def _lu(device: CudaDevice, a: Any) -> list[Any]:
    count, side, _ = _stack(a).shape
    swaps, failures = cupy.zeros((count, side), np.int32), cupy.empty(count, np.int32)
    x = _copy(device, _stack(a).swapaxes(1, 2), failures, Copy(0))
    if _suits_batching(x):
        _blas(device, "getrfBatched", a.dtype, side, _addresses(x), side, swaps, failures, count)
    else:
        work = _work_area(device, "getrf", a.dtype, side, side, x, side)
        for n in range(count):
            _solver(device, "getrf", a.dtype, side, side, x[n], side, work, swaps[n], failures)
    order = cupy.empty((count, side), np.int64)
    device.start("row_order", swaps.dtype, order.size, swaps, order, np.int64(side))
    return [_copy(device, x.swapaxes(1, 2), failures, Copy(0)), order]


def _few_axes(a: Any) -> Any:
    return a if a.ndim == 2 else _stack(a)


def _qr(device: CudaDevice, a: Any, *, full: bool) -> list[Any]:
    mode = "complete" if full else "reduced"
    return _or_nan(device, lambda x: cupy.linalg.qr(x, mode), _few_axes(a))


def _qr_triangle(device: CudaDevice, a: Any) -> Any:
    return _or_nan(device, lambda x: [cupy.linalg.qr(x, "r")], _few_axes(a))[0]


def _converged(
    device: CudaDevice,
    decompose: Callable[[Any], Sequence[Any]],
    pieces: Iterable[Any],
    ways: Copy = Copy.SCREENED,
) -> list[Any]:
    """Decompose matrices or stacks in turn, giving NaN for each matrix that cuSOLVER gives up on.

    CuPy does not say which of a stack that is, so the stack is halved until the matrix is alone.
    It then gets a second chance, by the method for large ones.
    """
    import cupyx  # which imports SciPy's sparse matrices

    def attempt(a: Any) -> Sequence[Any]:
        with suppress(np.linalg.LinAlgError), cupyx.errstate(linalg="raise"):
            return _or_nan(device, decompose, a, ways)
        if a.ndim == 2:
            return _or_nan(device, decompose, cupy.full_like(a, np.nan), ways)
        half = len(a) // 2
        return _converged(device, decompose, [a[:half], a[half:]] if half else [a[0]], ways)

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
    return _converged(device, lambda x: cupy.linalg.svd(x, full), _batches(a))


def _svdvals(device: CudaDevice, a: Any) -> Any:
    return _converged(device, lambda x: [cupy.linalg.svd(x, compute_uv=False)], _batches(a))[0]


def _eigh(
    device: CudaDevice, a: Any, decompose: Callable[[Any], Any] = cupy.linalg.eigh
) -> list[Any]:
    # CuPy gives any stack to the Jacobi method, which is meant for small matrices.
    pieces = _batches(a) if a.shape[-1] <= _JACOBI_SIDE else _stack(a)
    return _converged(device, decompose, pieces, Copy.SCREENED | Copy.MIRRORED)


def _eigvalsh(device: CudaDevice, a: Any) -> Any:
    """For small matrices, cuSOLVER is quicker when it finds the vectors too."""
    if a.shape[-1] <= _JACOBI_SIDE:
        return _eigh(device, a, lambda x: cupy.linalg.eigh(x)[:1])[0]
    return _eigh(device, a, lambda x: [cupy.linalg.eigvalsh(x)])[0]


def _eig(device: CudaDevice, a: Any) -> list[Any]:
    from cupyx.cusolver import check_availability

    if not check_availability("geev"):
        raise AfError(
            ErrorCode.NOT_SUPPORTED,
            "this cuSOLVER has no eig. Install a newer CUDA, or move the matrix to the CPU",
        )
    return _converged(device, cupy.linalg.eig, _stack(a))  # of a stack, CuPy checks only the last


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
