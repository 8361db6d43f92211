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
from .stream import Stream

AS_IS, TRANSPOSED = 0, 1
# CUDA's numbers for types. The bits of a bfloat16 are held as uint16.
_TYPES = {"float32": 0, "float64": 1, "float16": 2, "complex64": 4, "complex128": 5, "uint16": 14}
_SUMS_IN_32, _SUMS_IN_64, _ANY_METHOD = 68, 70, -1
_NO_NARROW_PARTIAL_SUMS = 16
_BRIEF_WORK = 2**24  # multiplications


def handle(stream: Stream) -> int:
    """Each stream has its own, so that no other code's choice of TF32 reaches our products."""
    if stream.blas is None:
        stream.refuse_recording()
        cublas.slow.cublasCreate_v2(byref(made := c_void_p()))
        cublas.slow.cublasSetMathMode(made, _NO_NARROW_PARTIAL_SUMS)
        stream.blas = made.value
    return stream.blas or 0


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
    allocate, room = device.allocator(result), 2**25 if device.architecture >= 90 else 2**22
    load = LONG // 8 if result.size * inner <= _BRIEF_WORK else LONG

    def multiply(stream: Stream, a: Block, b: Block, c: Block) -> None:
        stream.require_current()
        library, own = cublas.quick, c_void_p(handle(stream))
        library.cublasSetStream_v2(own, stream.target)
        if stream.kept is not None:  # cuBLAS would add an allocation, which no loop can hold
            if stream.blas_room is None:
                stream.blas_room = cupy.cuda.Memory(room)  # as large as its own
            library.cublasSetWorkspace_v2(own, c_void_p(stream.blas_room.ptr), c_size_t(room))
        library.cublasGemmStridedBatchedEx(  # it is column-major, so this is the transposed product
            *(own, right_form, left_form, columns, rows, inner, one),
            *(c_void_p(b.memory.ptr + right_start), *right_layout),
            *(c_void_p(a.memory.ptr + left_start), *left_layout),
            *(zero, c_void_p(c.memory.ptr), *layout, *method),
        )

    def run(a: Block, b: Block) -> list[Block]:
        stream, c = device.stream, allocate()
        device.quickly(stream, load, multiply, stream, a, b, c)
        return [c]

    return run


def _layout(view: View) -> tuple[int, int, int, c_longlong]:
    """Return whether a matrix is transposed, its type, its lines' stride, and its stack's."""
    down, across = view.strides[-2:]
    form, lead = (AS_IS, down) if across == 1 else (TRANSPOSED, across)
    between = c_longlong(batch_stride(view.type.shape, view.strides) or 0)
    return form, _TYPES[view.type.dtype.name], lead, between
