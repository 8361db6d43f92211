"""Library calls on CuPy arrays: sorting and cuFFT here, the rest in `solvers.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cupy

from afarray.backend_api import (
    Block,
    ErrorCode,
    LibraryCall,
    OutOfMemoryError,
    missing_operation,
    sort_key_arguments,
)

from .solvers import SOLVERS

if TYPE_CHECKING:
    from .device import CudaDevice


def cupy_call(device: CudaDevice, call: LibraryCall) -> Callable[..., list[Block]]:
    """Return a function from the operands' buffers to those of the results."""
    name, params = call.node.primitive.name, call.node.params
    if name not in _RULES:
        raise missing_operation(name)
    types = [view.type for view in call.operands]
    if not types[0].size:  # a stack of no matrices, which the libraries refuse
        allocators = [device.allocator(buffer.type) for buffer in call.writes]
        return lambda *buffers: [allocate() for allocate in allocators]

    def attempt(buffers: tuple[Block, ...]) -> list[Block]:
        with device.driver():
            results = _RULES[name](device, *map(device.as_cupy, buffers, types), **params)
            return list(map(device.from_cupy, results if len(call.writes) > 1 else [results]))

    def run(*buffers: Block) -> list[Block]:
        for _ in range(2):
            try:
                return attempt(buffers)
            except MemoryError:
                device.pool.release()  # CuPy's workspaces cannot use our idle blocks
            except (RuntimeError, ImportError) as error:
                raise device.failure(error) from error
        raise OutOfMemoryError(
            ErrorCode.NO_MEMORY,
            f"{device.name} has no room for {name}. Delete arrays, or work on smaller pieces",
        )

    return run


def _rows(x: Any) -> Any:
    """Return a matrix, or if there is one row a vector, which CuPy sorts much faster."""
    return x.reshape(-1) if x.size == x.shape[-1] else x.reshape(-1, x.shape[-1])


def _argsort(device: CudaDevice, x: Any) -> Any:
    """Integer keys spare CuPy the order of NaN, signed zeros and subnormals."""
    sign, infinity = sort_key_arguments(x.dtype)
    keys = cupy.empty(x.shape, sign.dtype)
    device.start_section("sort_keys", sign.dtype, x.size, x.data, keys.data, sign, infinity)
    return cupy.argsort(_rows(keys), kind="stable")


def _sort(device: CudaDevice, x: Any) -> Any:
    if x.dtype.kind in "iu":
        return cupy.sort(_rows(x))
    return cupy.take_along_axis(_rows(x).view(f"u{x.itemsize}"), _argsort(device, x), -1)


def _fft(device: CudaDevice, x: Any, *, inverse: bool) -> Any:
    return cupy.fft.ifft(x, norm="forward") if inverse else cupy.fft.fft(x)


def _irfft(device: CudaDevice, x: Any, *, size: int) -> Any:
    x = x.copy()
    # cuFFT's result is undefined unless the terms that are their own mirror images are real.
    x.imag[..., 0] = 0
    if size % 2 == 0:
        x.imag[..., -1] = 0
    return cupy.fft.irfft(x, size, norm="forward")


# A rule may return any shape with the right elements in order, since buffers have none.
_RULES: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "argsort": _argsort,
    "fft": _fft,
    "rfft": lambda device, x: cupy.fft.rfft(x),
    "irfft": _irfft,
    **SOLVERS,
}
