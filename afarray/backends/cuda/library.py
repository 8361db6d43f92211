"""Chooses the library for each call, and runs those that work on CuPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from afarray.backend_api import (
    LONG,
    AfError,
    Block,
    ErrorCode,
    Executable,
    LibraryCall,
    missing_operation,
    out_of_memory,
    plan_sort,
    sort_key_arguments,
)

from .attention import attention
from .blas import matmul
from .device import CudaDevice, is_long_sort
from .fft import fft
from .native import NativeError
from .solvers import SOLVERS

_SORTS = ("sort", "argsort", "top_k", "at_ranks")
_HUGE = 2**28  # elements, from which cuSOLVER's work space may pass 32 bits, by version and dtype


class _Pooled(cupy.cuda.UnownedMemory):
    """Memory of our pool in CuPy's hands, so that it is counted, bounded and released."""

    block: Block


def plan_call(device: CudaDevice, call: LibraryCall) -> Executable:
    """Return a function from the operands' buffers to those of the results."""
    name = call.node.primitive.name
    if not call.operands[0].type.size:  # a stack of no matrices, which the libraries refuse
        allocators = [device.allocator(buffer.type) for buffer in call.writes]
        return lambda *buffers: [allocate() for allocate in allocators]
    if name in ("matmul", "half_matmul"):
        return matmul(device, call)
    if name in ("attention", "attention_gradient"):
        return attention(device, call)
    if name in ("fft", "rfft", "irfft"):
        return fft(device, call)
    if name in _SORTS and not is_long_sort(call):
        return plan_sort(device, call)
    if name not in _RULES:
        raise missing_operation(name)
    return _through_cupy(device, call, _RULES[name])


def _through_cupy(device: CudaDevice, call: LibraryCall, rule: Callable[..., Any]) -> Executable:
    types = [view.type for view in call.operands]
    largest = max(x.size for x in (*types, *(buffer.type for buffer in call.writes)))
    if largest >= 2**31 and call.node.primitive.name in SOLVERS:
        raise _too_large(call)

    def adopt(array: Any) -> Block:
        memory = array.data.mem
        is_whole = type(memory) is _Pooled and memory.size == array.nbytes
        return memory.block if is_whole and array.flags.c_contiguous else device.from_cupy(array)

    def attempt(buffers: tuple[Block, ...]) -> list[Block]:
        refused: list[int] = []

        def allocate(size: int) -> Any:
            refused.append(size)
            block = device.pool.allocator(size)()
            refused.pop()
            memory = _Pooled(block.memory.ptr, size, block, device.number)
            memory.block = block
            return cupy.cuda.MemoryPointer(memory, 0)

        try:
            with cupy.cuda.using_allocator(allocate), cupy.cuda.Stream.from_external(device.stream):
                results = rule(device, *map(device.as_cupy, buffers, types), **call.node.params)
                return list(map(adopt, results if len(call.writes) > 1 else [results]))
        except OverflowError as error:
            raise _too_large(call) from error
        except (RuntimeError, ImportError, NativeError) as error:  # each library has its own
            if "CUSOLVER_STATUS_INVALID_VALUE" in str(error) and largest >= _HUGE:
                raise _too_large(call) from error
            raise device.failure(error) from error
        except MemoryError:  # Thrust puts its own in the place of the pool's
            if not refused:
                raise
        finally:
            device.stream.add(LONG)
        wanted = f"{refused[-1]:,} more bytes, to work on {call.node.primitive},"
        raise out_of_memory.error_101(device.name, wanted, device.pool.usage()[0])

    return lambda *buffers: device.with_retry(attempt, buffers)


def _too_large(call: LibraryCall) -> AfError:
    return AfError(
        ErrorCode.NOT_SUPPORTED,
        f"{call.node.primitive} of {call.operands[0].type} passes the 32-bit sizes of NVIDIA's "
        "libraries. Work on smaller pieces",
    )


def _keys(device: CudaDevice, section: str, x: Any) -> Any:
    sign, infinity = sort_key_arguments(x.dtype)
    keys = cupy.empty(x.size, sign.dtype)
    device.start(section, sign.dtype, x.size, x, keys, sign, infinity)
    return keys


def _argsort(device: CudaDevice, x: Any) -> Any:
    """Integer keys spare CuPy the order of NaN, signed zeros and subnormals."""
    keys, positions = _keys(device, "sort_keys", x), cupy.empty(x.size, np.int64)
    cupy.cuda.thrust.argsort(keys.dtype, positions.data.ptr, keys.data.ptr, 0, keys.shape)
    return positions


def _sort(device: CudaDevice, x: Any) -> Any:
    """A radix sort of floats goes by their bits, but for the sign of zero."""
    values = _keys(device, "positive_nan", x).view(x.dtype)
    values.sort()
    if x.dtype.kind == "f" and np.isnan(values[-1:].get()[0]):  # put them back as they came
        nans = x.ravel().view(f"u{x.itemsize}")[cupy.isnan(x.ravel())]
        values.view(nans.dtype)[-len(nans) :] = nans
    return values


# A rule may return any shape with the right elements in order, since buffers have none.
_RULES: dict[str, Callable[..., Any]] = {"sort": _sort, "argsort": _argsort, **SOLVERS}
