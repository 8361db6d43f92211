"""The OpenCL library: generated kernels through PyOpenCL, and a tiled matrix product."""

import importlib.util

from afarray.backend_api import Backend, BackendDevice, Unavailable

CONTRACT_VERSION = 1
TOOLKIT_VERSION = 4
KIND = Backend.OPENCL


def devices() -> list[BackendDevice]:
    if importlib.util.find_spec("pyopencl") is None:
        raise Unavailable("PyOpenCL is not installed", "Install afarray's `opencl` extra")
    from .discovery import find_devices

    return find_devices()
