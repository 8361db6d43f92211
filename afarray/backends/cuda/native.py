"""NVIDIA's C libraries, through ctypes. CuPy's bindings let go of the GIL in every call.

Nothing declares their arguments, so each must be a ctypes value, bytes, None or a 32-bit int.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from typing import Any

from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib
from cupy.cuda import driver

from afarray.backend_api import AfError, ErrorCode, lazy


class NativeError(Exception):
    """A call that has failed, and has queued nothing."""


class _Functions:
    def __init__(self, library: ctypes.CDLL, describe: Callable[[int], object]) -> None:
        self._library, self._describe = library, describe

    def __getattr__(self, name: str) -> Any:
        def check(status: Any, *_: Any) -> Any:
            if status:
                raise NativeError(f"{name}: {self._describe(status)}")

        function = self._library[name]
        function.errcheck = check
        setattr(self, name, function)
        return function


class Library:
    """The functions of `quick` keep the GIL, and those of `slow` let it go."""

    def __init__(self, name: str, describe: Callable[[int], object]) -> None:
        self._name, self._describe = name, describe

    def _path(self) -> str:
        if self._name == "cuda":
            return "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
        try:
            return load_nvidia_dynamic_lib(self._name).abs_path
        except DynamicLibNotFoundError as error:
            message = f"{self._name} does not load. Install afarray's `cuda12` or `cuda13` extra"
            raise AfError(ErrorCode.RUNTIME, message) from error

    @lazy
    def quick(self) -> Any:
        return _Functions(ctypes.PyDLL(self._path()), self._describe)

    @lazy
    def slow(self) -> Any:
        return _Functions(ctypes.CDLL(self._path()), self._describe)


def _named(prefix: str, names: dict[int, str]) -> Callable[[int], str]:
    return lambda status: prefix + names.get(status, str(status))


cuda = Library("cuda", driver.CUDADriverError)
cublas = Library(
    "cublas",
    _named("CUBLAS_STATUS_", {1: "NOT_INITIALIZED", 3: "ALLOC_FAILED", 13: "EXECUTION_FAILED"}),
)
cusolver = Library(
    "cusolver",
    _named(
        "CUSOLVER_STATUS_",
        {1: "NOT_INITIALIZED", 2: "ALLOC_FAILED", 3: "INVALID_VALUE", 7: "INTERNAL_ERROR"},
    ),
)
cufft = Library("cufft", _named("CUFFT_", {2: "ALLOC_FAILED", 5: "INTERNAL_ERROR"}))
