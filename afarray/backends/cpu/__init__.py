"""The CPU library: NumPy op by op, and generated C under `jit`."""

from afarray.backend_api import Backend, BackendDevice

from .device import CpuDevice

CONTRACT_VERSION = 1
TOOLKIT_VERSION = 4
KIND = Backend.CPU


def devices() -> list[BackendDevice]:
    return [CpuDevice()]
