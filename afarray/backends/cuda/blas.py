"""Matrix products through cuBLAS."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable
from ctypes import c_int, c_longlong, c_void_p
from typing import Any

import cupy
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from afarray.backend_api import (
    AfError,
    Block,
    ErrorCode,
    LibraryCall,
    QueueDevice,
    View,
    batch_stride,
)

_PREFIXES = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}
AS_IS, _TRANSPOSED = 0, 1


class Blas:
    """A handle of our own, so that no other code's choice of TF32 reaches our products."""

    def __init__(self, device: QueueDevice) -> None:
        self._device = device
        self._handle: int | None = None

    def session(self) -> tuple[Any, int]:
        """Return the library and our handle. Use them within the device's `driver()`."""
        cublas = _import_cublas()
        try:
            self._handle = self._handle or cublas.create()
        except cublas.CUBLASError as error:
            raise self._device.failure(error) from error
        return cublas, self._handle

    def matmul(self, call: LibraryCall) -> Callable[[Block, Block], list[Block]]:
        cublas, library = _import_cublas(), _library()
        device, (left, right), result = self._device, call.operands, call.writes[0].type
        *batch, rows, columns = result.shape
        inner = left.type.shape[-1]
        if (
            max(rows, columns, inner, math.prod(batch), *left.strides[-2:], *right.strides[-2:])
            >= 2**31
        ):
            raise AfError(ErrorCode.NOT_SUPPORTED, "cuBLAS takes no matrix side of 2**31 or more")
        gemm = library[f"cublas{_PREFIXES[result.dtype.name].upper()}gemmStridedBatched"]
        matrix: list[Any] = [c_void_p, c_int, c_longlong]
        gemm.argtypes = [c_void_p, *[c_int] * 5, c_void_p, *matrix * 2, c_void_p, *matrix, c_int]
        allocate = device.allocator(result)
        one, zero = (np.array(n, result.dtype).tobytes() for n in (1, 0))
        (left_form, *left_layout), (right_form, *right_layout) = _layout(left), _layout(right)
        left_start, right_start = (view.offset * result.dtype.itemsize for view in call.operands)

        def multiply(a: Block, b: Block, c: Block) -> None:
            handle = self._handle or self.session()[1]
            # cuBLAS is column-major, so it is asked for the transposed product.
            if status := library.cublasSetStream_v2(
                handle, cupy.cuda.get_current_stream().ptr
            ) or gemm(
                *(handle, right_form, left_form, columns, rows, inner, one),
                *(b.memory.ptr + right_start, *right_layout),
                *(a.memory.ptr + left_start, *left_layout),
                *(zero, c.memory.ptr, columns, rows * columns, math.prod(batch)),
            ):
                error = cublas.CUBLASError(status)
                raise device.failure(error) from error

        def run(a: Block, b: Block) -> list[Block]:
            c = allocate()
            device.with_retry(multiply, a, b, c)
            return [c]

        return run


def routine(library: Any, name: str, dtype: np.dtype[Any]) -> Callable[..., Any]:
    """Return the function of cuBLAS or cuSOLVER that has this name after its dtype's letter."""
    return getattr(library, _PREFIXES[dtype.name] + name)


def _import_cublas() -> Any:
    try:
        from cupy_backends.cuda.libs import cublas
    except ImportError as error:
        message = f"cuBLAS does not load: {error}. Install afarray's `cuda12` or `cuda13` extra"
        raise AfError(ErrorCode.RUNTIME, message) from error
    return cublas


@functools.cache
def _library() -> ctypes.CDLL:
    """CuPy's own binding, which has loaded this, takes no part in recording a graph."""
    library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
    library.cublasSetStream_v2.argtypes = [c_void_p, c_void_p]
    return library


def _layout(view: View) -> tuple[int, int, int | None]:
    """Return whether a matrix is transposed, its leading dimension, and its stack's stride."""
    down, across = view.strides[-2:]
    between = batch_stride(view.type.shape, view.strides)
    return (AS_IS, down, between) if across == 1 else (_TRANSPOSED, across, between)
