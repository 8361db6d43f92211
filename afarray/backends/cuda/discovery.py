"""Finds the NVIDIA GPUs."""

from __future__ import annotations

from cupy.cuda import runtime

from afarray.backend_api import BackendDevice, Unavailable

from .device import CudaDevice
from .library import plan_call

_NOT_STARTED, _NO_DEVICE = 3, 100  # CUDA's error codes


def find_devices() -> list[BackendDevice]:
    try:
        return [CudaDevice(number, plan_call) for number in range(runtime.getDeviceCount())]
    except runtime.CUDARuntimeError as error:
        if error.status == _NOT_STARTED:
            reason = "CUDA does not start, as when a parent started it before it forked"
            cure = "Start workers with multiprocessing.get_context('spawn')"
            raise Unavailable(reason, cure, broken=True) from None
        if error.status != _NO_DEVICE:
            raise
        cure = "Check nvidia-smi and CUDA_VISIBLE_DEVICES"
        raise Unavailable("the NVIDIA driver shows no GPU", cure) from None
