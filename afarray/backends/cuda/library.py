"""Library calls: sorting and cuFFT here, and the rest in `blas.py` and `solvers.py`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from afarray.backend_api import (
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

from .device import CudaDevice
from .solvers import SOLVERS

_SORTS = ("sort", "argsort", "top_k", "at_ranks")
_LONG_ROW = 2**12  # CuPy sorts one such row well, and several rows slowly
_HUGE = 2**28  # elements, from which cuSOLVER's work space may pass 32 bits, by version and dtype


def plan_call(device: CudaDevice, call: LibraryCall) -> Executable:
    """Return a function from the operands' buffers to those of the results."""
    name, params = call.node.primitive.name, call.node.params
    if name == "matmul":
        return device.blas.matmul(call)
    shape = call.operands[0].type.shape
    if name in _SORTS and not (name in _RULES and math.prod(shape) == shape[-1] > _LONG_ROW):
        return plan_sort(device, call)
    if name not in _RULES:
        raise missing_operation(name)
    types = [view.type for view in call.operands]
    if not types[0].size:  # a stack of no matrices, which the libraries refuse
        allocators = [device.allocator(buffer.type) for buffer in call.writes]
        return lambda *buffers: [allocate() for allocate in allocators]

    sizes = [type_.size for type_ in types] + [buffer.type.size for buffer in call.writes]
    if name in SOLVERS and max(sizes) >= 2**31:
        raise _too_large(call)

    def attempt(buffers: tuple[Block, ...]) -> list[Block]:
        refused: list[int] = []

        def workspace(size: int) -> Any:
            refused.append(size)
            memory = device.workspace(size)
            refused.pop()
            return memory

        try:
            with cupy.cuda.using_allocator(workspace):
                results = _RULES[name](device, *map(device.as_cupy, buffers, types), **params)
                return list(map(device.from_cupy, results if len(call.writes) > 1 else [results]))
        except OverflowError as error:
            raise _too_large(call) from error
        except (RuntimeError, ImportError) as error:  # each library derives an error of its own
            if "CUSOLVER_STATUS_INVALID_VALUE" in str(error) and max(sizes) >= _HUGE:
                raise _too_large(call) from error
            raise device.failure(error) from error
        except MemoryError:  # Thrust puts its own in the place of the pool's
            if not refused:
                raise
        wanted = f"{refused[-1]:,} more bytes, to work on {name},"
        raise out_of_memory.error_101(device.name, wanted, device.pool.usage()[0])

    return lambda *buffers: device.with_retry(attempt, buffers)


def _too_large(call: LibraryCall) -> AfError:
    return AfError(
        ErrorCode.NOT_SUPPORTED,
        f"{call.node.primitive} of {call.operands[0].type} passes the 32-bit sizes of NVIDIA's "
        "libraries. Work on smaller pieces",
    )


def _argsort(device: CudaDevice, x: Any) -> Any:
    """Integer keys spare CuPy the order of NaN, signed zeros and subnormals."""
    sign, infinity = sort_key_arguments(x.dtype)
    keys = cupy.empty(x.size, sign.dtype)
    device.start_section("sort_keys", sign.dtype, x.size, x.data, keys.data, sign, infinity)
    return cupy.argsort(keys, kind="stable")


def _sort(device: CudaDevice, x: Any) -> Any:
    if x.dtype.kind in "iu":
        return cupy.sort(x.reshape(-1))
    return x.reshape(-1).view(f"u{x.itemsize}").take(_argsort(device, x))


def _transform(device: CudaDevice, x: Any, length: int, kind: str, inverse: bool) -> Any:
    """Run cuFFT, which does not normalise, on the last axis. `kind` is C2C, R2C or C2R."""
    from cupy.cuda import cufft

    if np.finfo(x.dtype).bits == 64:
        kind = kind.replace("C", "Z").replace("R", "D")
    key = length, getattr(cufft, f"CUFFT_{kind}"), x.size // x.shape[-1]

    def make_plan() -> Any:
        device.wait()  # queued work may use the plan that this one displaces
        device.pool.recordings.clear()  # and so may they
        return cufft.Plan1d(*key)

    plan = device.fft_plans.obtain(key, make_plan)
    result = plan.get_output_array(x)
    plan.fft(x, result, cufft.CUFFT_INVERSE if inverse else cufft.CUFFT_FORWARD)
    return result


def _fft(device: CudaDevice, x: Any, *, inverse: bool) -> Any:
    return _transform(device, x, x.shape[-1], "C2C", inverse)


def _rfft(device: CudaDevice, x: Any) -> Any:
    aligned = x.copy() if x.data.ptr % (2 * x.itemsize) else x  # cuFFT reads pairs
    return _transform(device, aligned, x.shape[-1], "R2C", inverse=False)


def _irfft(device: CudaDevice, x: Any, *, size: int) -> Any:
    x = x.copy()  # which cuFFT overwrites
    # Its result is undefined unless the terms that are their own mirror images are real.
    x.imag[..., 0] = 0
    if size % 2 == 0:
        x.imag[..., -1] = 0
    return _transform(device, x, size, "C2R", inverse=True)


# A rule may return any shape with the right elements in order, since buffers have none.
_RULES: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "argsort": _argsort,
    "fft": _fft,
    "rfft": _rfft,
    "irfft": _irfft,
    **SOLVERS,
}
