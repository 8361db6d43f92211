"""A thread's queue on an OpenCL device."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np
import pyopencl as cl

from afarray.backend_api import Queue

# PyOpenCL lets go of the GIL in these calls. If one fails here, it is made there for the error.
_quick = ctypes.PyDLL("OpenCL.dll" if os.name == "nt" else cl._cl.__file__)


class Commands(Queue):
    def __init__(self, context: cl.Context) -> None:
        super().__init__()
        self.handle = cl.CommandQueue(context)
        self._address = c_void_p(self.handle.int_ptr)

    def mark(self) -> cl.Event:
        event = cl.enqueue_marker(self.handle)
        self.handle.flush()  # or another queue might wait for work that never starts
        return event

    def hold(self, event: cl.Event) -> None:
        cl.enqueue_barrier(self.handle, [event])

    def reach(self, event: cl.Event) -> None:
        event.wait()

    def drain(self, brief: bool) -> None:
        if not brief or _quick.clFinish(self._address):
            self.handle.finish()

    def _copied(self, function: Any, memory: cl.Buffer, offset: int, host: np.ndarray) -> bool:
        piece = c_size_t(offset), c_size_t(host.nbytes), c_void_p(host.ctypes.data)
        return not function(self._address, c_void_p(memory.int_ptr), 1, *piece, 0, None, None)

    def write(self, memory: cl.Buffer, offset: int, host: np.ndarray, brief: bool) -> None:
        if not (brief and self._copied(_quick.clEnqueueWriteBuffer, memory, offset, host)):
            cl.enqueue_copy(self.handle, memory, host, dst_offset=offset)

    def read(self, memory: cl.Buffer, offset: int, host: np.ndarray, brief: bool) -> None:
        if not (brief and self._copied(_quick.clEnqueueReadBuffer, memory, offset, host)):
            cl.enqueue_copy(self.handle, host, memory, src_offset=offset)
