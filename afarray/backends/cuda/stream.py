"""A thread's queue on an NVIDIA GPU."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from afarray.backend_api import Queue, lazy

from .native import NativeError, cuda

SLOT = 16  # bytes, of the largest argument
_SLOTS = 256
_INLINE, _TRAY = 2**16, 2**20  # the bytes that a command can hold, and that a stream pins
_MEMORY_TYPE = byref(c_int(2))  # an attribute of an address, which is 0 for ordinary memory


class NotRecordable(Exception):
    """Work that is being recorded has to wait, or to start a library."""


def pinned(size: int) -> np.ndarray:
    """Return new bytes of host memory that any GPU can reach."""
    memory = cupy.cuda.PinnedMemory(size, runtime.hostAllocPortable)
    return np.frombuffer(cupy.cuda.PinnedMemoryPointer(memory, 0), np.uint8, size)


class Stream(Queue):
    """It is a blocking stream: ordered against CUDA's legacy one, which other libraries rely on."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self._number, self.cupy = number, cupy.cuda.Stream()
        self.own = self.target = c_void_p(
            self.cupy.ptr
        )  # launches go to `target`, which may record
        self.kept: list[Any] | None = None  # while it records: what the launches need
        self.records_loops = False
        self.blas, self.solver = c_void_p(), c_void_p()  # null until a library needs its handle
        self.blas_room: Any = None
        self.tray = memoryview(b"")  # pinned on first use; queued copies use it up to `_filled`
        self._tray_address = self._filled = 0
        self._slots = (ctypes.c_char * (SLOT * _SLOTS))()
        first = ctypes.addressof(self._slots)
        self._addresses = (c_void_p * _SLOTS)(*range(first, first + SLOT * _SLOTS, SLOT))
        self.arrived = cupy.cuda.Memory(4)  # the count behind a cooperative kernel's barriers
        cuda.slow.cuMemsetD32Async(c_void_p(self.arrived.ptr), 0, c_size_t(1), self.own)

    @lazy
    def stop(self) -> np.ndarray:
        """A byte that recorded loops read, and end at if it is set."""
        (flag := pinned(1)).fill(0)
        return flag

    def __cuda_stream__(self) -> tuple[int, int | None]:
        return 0, self.target.value

    def launch(self, start: Any, shape: tuple[Any, ...], arguments: bytes) -> None:
        """`start` is the driver's function, and `arguments` has a slot for each."""
        self._slots.raw = arguments
        start(*shape, self.target, self._addresses, None)

    def refuse_recording(self) -> None:
        if self.kept is not None:
            raise NotRecordable

    def require_current(self) -> None:
        """A library works on the thread's current GPU, whichever its stream belongs to."""
        if runtime.getDevice() != self._number:
            raise NativeError("another GPU is current")

    def mark(self) -> Any:
        with cupy.cuda.Device(self._number):
            return self.cupy.record(cupy.cuda.Event(disable_timing=True))

    def hold(self, event: Any) -> None:
        self.cupy.wait_event(event)

    def reach(self, event: Any) -> None:
        event.synchronize()

    def drain(self, brief: bool) -> None:
        (cuda.quick if brief else cuda.slow).cuStreamSynchronize(self.own)

    def write(self, memory: Any, offset: int, host: np.ndarray, brief: bool) -> None:
        target, size = c_void_p(memory.ptr + offset), c_size_t(host.nbytes)
        if brief and _INLINE < host.nbytes <= _TRAY:  # which the driver would stage more slowly
            address, room = self._room(host.nbytes)
            room[:] = host.data.cast("B")  # NumPy would let the GIL go
            cuda.quick.cuMemcpyHtoDAsync_v2(target, address, size, self.own)
            return
        source, is_pinned = c_void_p(host.ctypes.data), c_int()
        (cuda.quick if brief else cuda.slow).cuMemcpyHtoDAsync_v2(target, source, size, self.own)
        answers = byref(c_void_p(ctypes.addressof(is_pinned)))
        cuda.quick.cuPointerGetAttributes(1, _MEMORY_TYPE, answers, source)
        if is_pinned:  # which the driver reads only later
            self.drain(brief)

    def _room(self, nbytes: int) -> tuple[c_void_p, memoryview]:
        """Return a part of the tray that no queued copy uses."""
        if not self.tray:
            tray = pinned(_TRAY)
            self._tray_address, self.tray = tray.ctypes.data, tray.data
        if self._filled + nbytes > _TRAY:
            self.drain(True)
            self._filled = 0
        start, self._filled = self._filled, self._filled + nbytes
        return c_void_p(self._tray_address + start), self.tray[start : self._filled]

    def drop_tray(self) -> None:
        self.drain(False)
        self.tray = memoryview(b"")

    def read(self, memory: Any, offset: int, host: np.ndarray, brief: bool) -> None:
        self.refuse_recording()
        source, on_tray = c_void_p(memory.ptr + offset), brief and host.nbytes <= _TRAY
        target, room = self._room(host.nbytes) if on_tray else (c_void_p(host.ctypes.data), None)
        calls = cuda.quick if brief else cuda.slow
        calls.cuMemcpyDtoHAsync_v2(target, source, c_size_t(host.nbytes), self.own)
        calls.cuStreamSynchronize(self.own)
        if room:
            host.data.cast("B")[:] = room
        self._filled = 0

    def copy(self, target: Any, source: Any, nbytes: int) -> None:
        places = c_void_p(target.ptr), c_void_p(source.ptr), c_size_t(nbytes)
        cuda.quick.cuMemcpyDtoDAsync_v2(*places, self.target)
