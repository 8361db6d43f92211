"""Matrix products through cuBLAS."""

from __future__ import annotations

import math
from collections.abc import Callable
from ctypes import byref, c_longlong, c_size_t, c_void_p

import cupy
import numpy as np

from afarray.backend_api import (
    LONG,
    AfError,
    Block,
    ErrorCode,
    LibraryCall,
    View,
    batch_stride,
)

from .device import CudaDevice
from .native import cublas

AS_IS, TRANSPOSED = 0, 1
# CUDA's numbers for types. The bits of a bfloat16 are held as uint16.
_TYPES = {"float32": 0, "float64": 1, "float16": 2, "complex64": 4, "complex128": 5, "uint16": 14}
_SUMS_IN_32, _SUMS_IN_64, _ANY_METHOD = 68, 70, -1
_NO_NARROW_PARTIAL_SUMS = 16
_BRIEF_WORK = 2**24  # multiplications


def handle(device: CudaDevice) -> c_void_p:
    """Each stream has its own, so that no other code's choice of TF32 reaches our products."""
    stream, room = device.stream, 2**25 if device.architecture >= 90 else 2**22
    stream.require_current()
    if not stream.blas:
        stream.refuse_recording()
        cublas.slow.cublasCreate_v2(byref(stream.blas))
        cublas.slow.cublasSetMathMode(stream.blas, _NO_NARROW_PARTIAL_SUMS)
    cublas.quick.cublasSetStream_v2(stream.blas, stream.target)
    if stream.kept is not None:  # cuBLAS would add an allocation, which no loop can hold
        if stream.blas_room is None:
            stream.blas_room = cupy.cuda.Memory(room)  # as large as its own
        place = c_void_p(stream.blas_room.ptr)
        cublas.quick.cublasSetWorkspace_v2(stream.blas, place, c_size_t(room))
    return stream.blas


def matmul(device: CudaDevice, call: LibraryCall) -> Callable[[Block, Block], list[Block]]:
    (left, right), result = call.operands, call.writes[0].type
    *batch, rows, columns = result.shape
    count, inner, dtype = math.prod(batch), left.type.shape[-1], left.type.dtype
    if max(rows, columns, inner, count, *left.strides[-2:], *right.strides[-2:]) >= 2**31:
        raise AfError(ErrorCode.NOT_SUPPORTED, "cuBLAS takes no matrix side of 2**31 or more")
    sums = np.promote_types(dtype, np.float32)
    one, zero = (np.array(n, sums).tobytes() for n in (1, 0))
    (left_form, *left_layout), (right_form, *right_layout) = _layout(left), _layout(right)
    layout = _TYPES[result.dtype.name], columns, c_longlong(rows * columns)
    method = count, _SUMS_IN_32 if sums.char in "fF" else _SUMS_IN_64, _ANY_METHOD
    left_start, right_start = (view.offset * dtype.itemsize for view in call.operands)
    allocate = device.allocator(result)
    load = LONG // 8 if result.size * inner <= _BRIEF_WORK else LONG

    def multiply(a: Block, b: Block, c: Block) -> None:
        cublas.quick.cublasGemmStridedBatchedEx(  # column-major, so this is the transposed product
            *(handle(device), right_form, left_form, columns, rows, inner, one),
            *(c_void_p(b.memory.ptr + right_start), *right_layout),
            *(c_void_p(a.memory.ptr + left_start), *left_layout),
            *(zero, c_void_p(c.memory.ptr), *layout, *method),
        )

    def run(a: Block, b: Block) -> list[Block]:
        device.quickly(device.stream, load, multiply, a, b, c := allocate())
        return [c]

    return run


def _layout(view: View) -> tuple[int, int, int, c_longlong]:
    """Return whether a matrix is transposed, its type, its lines' stride, and its stack's."""
    down, across = view.strides[-2:]
    form, lead = (AS_IS, down) if across == 1 else (TRANSPOSED, across)
    between = c_longlong(batch_stride(view.type.shape, view.strides) or 0)
    return form, _TYPES[view.type.dtype.name], lead, between
