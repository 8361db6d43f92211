"""Chooses the kernels, or the work on the host, for each library call."""

from __future__ import annotations

from collections.abc import Callable

from afarray.backend_api import (
    FACTORISATIONS,
    Executable,
    LibraryCall,
    missing_operation,
    plan_sort,
)

from .device import OpenClDevice
from .fft import fft
from .linalg import factorise_on_host, triangular_solve
from .matmul import matmul

_PLANNERS: dict[str, Callable[[OpenClDevice, LibraryCall], Executable]] = {
    "matmul": matmul,
    "triangular_solve": triangular_solve,
    **dict.fromkeys(("sort", "argsort", "top_k", "at_ranks"), plan_sort),
    **dict.fromkeys(("fft", "rfft", "irfft"), fft),
    **dict.fromkeys(FACTORISATIONS, factorise_on_host),
}


def plan_call(device: OpenClDevice, call: LibraryCall) -> Executable:
    """Return a function from the operands' buffers to those of the results."""
    name = call.node.primitive.name
    if name not in _PLANNERS:
        raise missing_operation(name)
    return _PLANNERS[name](device, call)
