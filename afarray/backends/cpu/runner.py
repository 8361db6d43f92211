"""Starts compiled kernels, on the calling thread or on the pool in `runner.c`."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from afarray.backend_api import RenderedKernel

from .toolchain import Toolchain

# Below this much work, waking a thread or giving up the GIL costs more than it gains.
_WORK_PER_THREAD = 100_000


class _Launch(ctypes.Structure):
    _fields_ = (("kernel", ctypes.c_void_p), ("tasks", ctypes.c_int64), ("threads", ctypes.c_int64))


class Runner:
    def __init__(self, toolchain: Toolchain, threads: int) -> None:
        self._toolchain = toolchain
        self._threads = threads
        self._library: ctypes.CDLL | None = None
        self._lock = threading.Lock()

    def _entry(self, keep_gil: bool) -> Any:
        with self._lock:
            if self._library is None:
                # Reading the pointers in C saves microseconds per array over `ndarray.ctypes`.
                layout = (
                    f"#define HEADER {object.__basicsize__}\n#define ITEMS {tuple.__basicsize__}\n"
                )
                source = Path(__file__).with_name("runner.c").read_text(encoding="utf-8")
                self._library = self._toolchain.load(layout + source)
        kind = ctypes.PYFUNCTYPE if keep_gil else ctypes.CFUNCTYPE
        return kind(None, ctypes.c_void_p, ctypes.py_object)(("af_launch", self._library))

    def launcher(self, library: ctypes.CDLL, kernel: RenderedKernel) -> Callable[..., None]:
        """Return a function that runs a kernel on dense NumPy arrays."""
        shares = kernel.work // _WORK_PER_THREAD
        threads = max(1, min(self._threads, kernel.groups, shares))
        launch = _Launch(ctypes.cast(library.af_kernel, ctypes.c_void_p), kernel.groups, threads)
        entry, address = self._entry(keep_gil=not shares), ctypes.addressof(launch)

        def run(*arrays: Any, _alive: object = (launch, library)) -> None:
            entry(address, arrays)

        return run
