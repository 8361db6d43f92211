"""A thread's queue on an NVIDIA GPU."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime

from afarray.backend_api import Queue, lazy

from .native import NativeError, cuda

SLOT = 16  # bytes, of the largest argument
_SLOTS = 256
# A kernel copies a few bytes to the host before the copy engine could. Many reads repay loading it.
_FEW_BYTES, _READS = 2**12, 64
_MEMORY_TYPE = byref(c_int(2))  # an attribute of an address, which is 0 for ordinary memory


class NotRecordable(Exception):
    """Work that is being recorded has to wait, or to start a library."""


def pinned(size: int) -> np.ndarray:
    """Return new bytes of host memory that any GPU can reach."""
    memory = cupy.cuda.PinnedMemory(size, runtime.hostAllocPortable)
    return np.frombuffer(cupy.cuda.PinnedMemoryPointer(memory, 0), np.uint8, size)


class Stream(Queue):
    """It is a blocking stream: ordered against CUDA's legacy one, which other libraries rely on."""

    def __init__(self, number: int, copy_out: Callable[[Stream, int, int, int], None]) -> None:
        super().__init__(pinned)
        self._copy_out, self._reads = copy_out, 0
        self._number, self.cupy = number, cupy.cuda.Stream()
        self.own = self.target = c_void_p(
            self.cupy.ptr
        )  # launches go to `target`, which may record
        self.kept: list[Any] | None = None  # while it records: what the launches need
        self.records_loops = False
        self.blas, self.solver = c_void_p(), c_void_p()  # null until a library needs its handle
        self.blas_room: Any = None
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

    def write(self, memory: Any, offset: int, host: np.ndarray) -> None:
        target, size = c_void_p(memory.ptr + offset), c_size_t(host.nbytes)
        source, is_pinned = c_void_p(host.ctypes.data), c_int()
        cuda.slow.cuMemcpyHtoDAsync_v2(target, source, size, self.own)
        answers = byref(c_void_p(ctypes.addressof(is_pinned)))
        cuda.quick.cuPointerGetAttributes(1, _MEMORY_TYPE, answers, source)
        if is_pinned:  # which the driver reads only later
            self.drain(False)

    def read(self, memory: Any, offset: int, host: np.ndarray) -> None:
        self.refuse_recording()
        places = c_void_p(host.ctypes.data), c_void_p(memory.ptr + offset), c_size_t(host.nbytes)
        cuda.slow.cuMemcpyDtoHAsync_v2(*places, self.own)
        self.drain(False)

    def send(self, memory: Any, address: int, pinned: memoryview) -> None:
        places = c_void_p(memory.ptr), c_void_p(address), c_size_t(len(pinned))
        cuda.quick.cuMemcpyHtoDAsync_v2(*places, self.own)

    def receive(self, memory: Any, address: int, pinned: memoryview) -> None:
        self.refuse_recording()
        self._reads += 1
        if len(pinned) <= _FEW_BYTES and self._reads > _READS:
            self._copy_out(self, memory.ptr, address, len(pinned))
        else:
            places = c_void_p(address), c_void_p(memory.ptr), c_size_t(len(pinned))
            cuda.quick.cuMemcpyDtoHAsync_v2(*places, self.own)
        cuda.quick.cuStreamSynchronize(self.own)

    def copy(self, target: Any, source: Any, nbytes: int) -> None:
        places = c_void_p(target.ptr), c_void_p(source.ptr), c_size_t(nbytes)
        cuda.quick.cuMemcpyDtoDAsync_v2(*places, self.target)
