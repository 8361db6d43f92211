"""The CUDA library: generated kernels through NVRTC and CuPy, and NVIDIA's libraries."""

import ctypes
import importlib.util
import os
import threading
from contextlib import suppress

from afarray.backend_api import Backend, BackendDevice, Unavailable

CONTRACT_VERSION = 1
TOOLKIT_VERSION = 4
KIND = Backend.CUDA


def devices() -> list[BackendDevice]:
    # The driver comes first, because importing CuPy only to learn of its absence takes 160 ms.
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        raise Unavailable(
            "no NVIDIA driver was found", "CUDA needs an NVIDIA GPU and its driver"
        ) from None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    cure = f"Install afarray's `cuda{min(max(version.value // 1000, 12), 13)}` extra"
    if version.value >= 13000:
        cure += ", or `cuda12` for a GPU of compute capability below 7.5"
    if importlib.util.find_spec("cupy") is None:
        raise Unavailable("CuPy is not installed", cure)
    try:
        cache = os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache"))
        os.makedirs(cache, exist_ok=True)
    except OSError:  # CuPy does not import unless the folder exists, even if it will not use it
        os.environ.update(CUPY_CACHE_DIR=os.sep, CUPY_CACHE_IN_MEMORY="1")
    with suppress(RuntimeError):  # threads cannot start once the main one has ended
        threading.Thread(target=driver.cuInit, args=(0,)).start()  # as slow as the import
    try:
        from .discovery import find_devices

        return find_devices()
    except (ImportError, OSError, RuntimeError) as error:
        raise Unavailable(f"CuPy does not work: {error}", cure, broken=True) from error
