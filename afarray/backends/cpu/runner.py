"""Starts compiled kernels, on the calling thread or on the pool in `runner.c`."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from afarray.backend_api import RenderedKernel

from .toolchain import Toolchain

# Below this much work, waking a thread or giving up the GIL costs more than it gains.
_WORK_PER_THREAD = 100_000
_MAX_WORK = 2**40


class Launch:
    """A loaded kernel and how to share it out. `address` is that of its struct for `runner.c`."""

    def __init__(self, library: ctypes.CDLL, kernel: RenderedKernel, threads: int) -> None:
        self.work = min(kernel.work, _MAX_WORK)
        threads = max(1, min(threads, kernel.groups, self.work // _WORK_PER_THREAD))
        function = ctypes.cast(library.af_kernel, ctypes.c_void_p).value or 0
        self._library = library
        self._struct = (ctypes.c_int64 * 3)(function, kernel.groups, threads)
        self.address = ctypes.addressof(self._struct)


class Runner:
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._library: ctypes.CDLL | None = None
        self._lock = threading.Lock()

    def _loaded(self) -> ctypes.CDLL:
        with self._lock:
            if self._library is None:
                # Reading the pointers in C saves microseconds per array over `ndarray.ctypes`.
                layout = (
                    f"#define HEADER {object.__basicsize__}\n#define ITEMS {tuple.__basicsize__}\n"
                )
                source = Path(__file__).with_name("runner.c").read_text(encoding="utf-8")
                self._library = self._toolchain.load(layout + source)
                self._library.af_resume.argtypes = [ctypes.py_object] * 3 + [ctypes.c_int64]
                self._library.af_resume.restype = ctypes.c_int64
            return self._library

    def launcher(self, launch: Launch) -> Callable[..., None]:
        """Return a function that runs a kernel on dense NumPy arrays."""
        kind = ctypes.PYFUNCTYPE if launch.work < _WORK_PER_THREAD else ctypes.CFUNCTYPE
        entry = kind(None, ctypes.c_void_p, ctypes.py_object)(("af_launch", self._loaded()))
        return lambda *arrays: entry(launch.address, arrays)

    def run_machine(self, program: np.ndarray, arrays: tuple[np.ndarray, ...]) -> np.ndarray:
        """Run instructions to their end, and return which of `arrays` each slot then holds."""
        resume, order, place = self._loaded().af_resume, np.arange(len(arrays), dtype=np.int64), 0
        while place >= 0:  # it pauses now and then, which is when Python notices Ctrl-C
            place = resume(program, arrays, order, place)
        return order
