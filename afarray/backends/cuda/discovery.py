"""Finds the NVIDIA GPUs that kernels can be compiled for."""

from __future__ import annotations

from cupy.cuda import runtime

from afarray.backend_api import BackendDevice, Unavailable

from . import nvrtc
from .device import CudaDevice
from .library import plan_call

_NOT_STARTED, _NO_DEVICE = 3, 100  # CUDA's error codes


def find_devices() -> list[BackendDevice]:
    try:
        facts = map(runtime.getDeviceProperties, range(runtime.getDeviceCount()))
        refusals = [nvrtc.refusal(x["major"] * 10 + x["minor"]) for x in facts]
        if refusals and all(refusals):
            raise Unavailable(refusals[0], broken=True)
        return [CudaDevice(number, plan_call) for number, x in enumerate(refusals) if not x]
    except runtime.CUDARuntimeError as error:
        if error.status == _NOT_STARTED:
            reason = "CUDA does not start, as when a parent started it before it forked"
            cure = "Start workers with multiprocessing.get_context('spawn')"
            raise Unavailable(reason, cure, broken=True) from None
        if error.status != _NO_DEVICE:
            raise
        cure = "Check nvidia-smi and CUDA_VISIBLE_DEVICES"
        raise Unavailable("the NVIDIA driver shows no GPU", cure) from None
