"""Finds the OpenCL devices that work."""

from __future__ import annotations

import sys
import warnings

import pyopencl as cl

from afarray.backend_api import AfError, BackendDevice, Unavailable

from .device import OpenClDevice
from .library import plan_call

_CURE = "Install your GPU's OpenCL driver, or PoCL (on Debian, pocl-opencl-icd) to use the CPU"
_PROBE = "__kernel void af_kernel(__global float* x, long n) { x[n] = sqrt(x[1]); }"


def find_devices() -> list[BackendDevice]:
    """List the devices that can build a kernel, GPUs first."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    if not platforms:
        raise Unavailable("no OpenCL platform is installed", _CURE)
    found = [device for platform in platforms for device in _devices_of(platform)]
    if not found:
        names = ", ".join(platform.name for platform in platforms)
        raise Unavailable(f"the OpenCL platforms ({names}) have no device", _CURE)

    working: list[BackendDevice] = []
    failures = []
    for handle in sorted(found, key=lambda device: not device.type & cl.device_type.GPU):
        if bool(handle.endian_little) != (sys.byteorder == "little"):
            failures.append(f"{handle.name.strip()} has another byte order than the host")
            continue
        try:
            device = OpenClDevice(handle, plan_call)
            device.load(_PROBE)
            working.append(device)
        except (cl.Error, AfError) as error:
            log = " ".join(str(error).partition("Its source:")[0].split())
            failures.append(f"kernels do not build on {handle.name.strip()}: {log:.400}")
    if not working:
        raise Unavailable("; ".join(failures), _CURE, broken=True)
    for failure in failures:
        warnings.warn(f"afarray skips an OpenCL device: {failure}", RuntimeWarning, stacklevel=2)
    return working


def _devices_of(platform: cl.Platform) -> list[cl.Device]:
    try:
        return list(platform.get_devices())
    except cl.Error:  # how some platforms say that they have none
        return []
