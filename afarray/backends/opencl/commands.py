"""A thread's queue on an OpenCL device."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np
import pyopencl as cl

from afarray.backend_api import Queue

# PyOpenCL lets go of the GIL in these calls. If one fails here, it is made there for the error.
_quick = ctypes.PyDLL("OpenCL.dll" if os.name == "nt" else cl._cl.__file__)


class Commands(Queue):
    def __init__(self, context: cl.Context, pin: Callable[[int], np.ndarray]) -> None:
        super().__init__(pin)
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

    def write(self, memory: cl.Buffer, offset: int, host: np.ndarray) -> None:
        cl.enqueue_copy(self.handle, memory, host, dst_offset=offset)

    def read(self, memory: cl.Buffer, offset: int, host: np.ndarray) -> None:
        cl.enqueue_copy(self.handle, host, memory, src_offset=offset)

    def _copied(self, function: Any, memory: cl.Buffer, waits: bool, host: int, size: int) -> bool:
        piece = c_size_t(0), c_size_t(size), c_void_p(host)
        return not function(self._address, c_void_p(memory.int_ptr), waits, *piece, 0, None, None)

    def send(self, memory: cl.Buffer, address: int, pinned: memoryview) -> None:
        if not self._copied(_quick.clEnqueueWriteBuffer, memory, False, address, len(pinned)):
            cl.enqueue_copy(self.handle, memory, pinned)
        _quick.clFlush(self._address)

    def receive(self, memory: cl.Buffer, address: int, pinned: memoryview) -> None:
        if not self._copied(_quick.clEnqueueReadBuffer, memory, True, address, len(pinned)):
            cl.enqueue_copy(self.handle, pinned, memory)
