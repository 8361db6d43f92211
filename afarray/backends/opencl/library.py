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

from . import linalg, reflections
from .device import OpenClDevice
from .fft import fft
from .matmul import matmul
from .matrices import Steps

_PLANNERS: dict[str, Callable[[OpenClDevice, LibraryCall], Executable]] = {
    **dict.fromkeys(("sort", "argsort", "top_k", "at_ranks"), plan_sort),
    **dict.fromkeys(("fft", "rfft", "irfft"), fft),
}
_ON_MATRICES: dict[str, Callable[..., None]] = {
    "matmul": matmul,
    "triangular_solve": linalg.triangular_solve,
    "cholesky": linalg.cholesky,
    "lu": linalg.lu,
    "qr": reflections.qr,
    "qr_triangle": reflections.qr_triangle,
    **dict.fromkeys(("svd", "svdvals"), reflections.svd),
    **dict.fromkeys(("eigh", "eigvalsh"), reflections.eigh),
    "eig": lambda steps: steps.on_host(FACTORISATIONS["eig"], *steps.operands, steps.results),
}


def plan_call(device: OpenClDevice, call: LibraryCall) -> Executable:
    """Return a function from the operands' buffers to those of the results."""
    name = call.node.primitive.name
    if name in _ON_MATRICES:
        _ON_MATRICES[name](steps := Steps(device, call), **call.node.params)
        return steps
    if name not in _PLANNERS:
        raise missing_operation(name)
    return _PLANNERS[name](device, call)
