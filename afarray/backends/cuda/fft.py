"""Fourier transforms of the last axis through cuFFT, which does not normalise."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from ctypes import byref, c_int, c_longlong, c_size_t, c_void_p

import numpy as np

from afarray.backend_api import LONG, Block, LibraryCall, new_lock

from .device import CudaDevice
from .native import cufft
from .stream import Stream

_KINDS, _DOUBLE = {"fft": 0x29, "rfft": 0x2A, "irfft": 0x2C}, 0x40
_FORWARD, _INVERSE = -1, 1


class _Plan:
    """It has no work area of its own, so all threads can use it, one call at a time."""

    def __init__(self, length: int, kind: int, count: int) -> None:
        self.lock, self.handle = new_lock(), c_int()
        cufft.slow.cufftCreate(byref(self.handle))
        weakref.finalize(self, cufft.slow.cufftDestroy, self.handle).atexit = False
        cufft.slow.cufftSetAutoAllocation(self.handle, 0)
        dense, room = (None, c_longlong(1), c_longlong(0)), c_size_t()
        sizes = byref(c_longlong(length)), *dense, *dense
        cufft.slow.cufftMakePlanMany64(self.handle, 1, *sizes, kind, c_longlong(count), byref(room))
        self.room = room.value


def fft(device: CudaDevice, call: LibraryCall) -> Callable[[Block], list[Block]]:
    source, result, name = call.operands[0].type, call.writes[0].type, call.node.primitive.name
    given, real = source.shape[-1], np.finfo(source.dtype).dtype
    length = call.node.params.get("size", given)
    key = length, _KINDS[name] + _DOUBLE * (real.itemsize == 8), source.size // given
    direction = _INVERSE if call.node.params.get("inverse", name == "irfft") else _FORWARD
    allocate, allocate_copy = device.allocator(result), device.allocator(source)

    def transform(stream: Stream, plan: _Plan, *blocks: Block) -> None:
        x, y, work = (c_void_p(block.memory.ptr) for block in blocks)
        stream.require_current()
        with plan.lock:
            cufft.quick.cufftSetStream(plan.handle, stream.target)
            cufft.quick.cufftSetWorkArea(plan.handle, work)
            cufft.quick.cufftXtExec(plan.handle, x, y, direction)

    def make_plan() -> Block:
        device.stream.refuse_recording()
        return device.retiring(device.with_retry(_Plan, *key))

    def run(x: Block) -> list[Block]:
        stream, plan = device.stream, device.fft_plans.obtain(key, make_plan)
        if stream.kept is not None:
            stream.kept.append(plan)
        # cuFFT overwrites half a spectrum, and reads real numbers in aligned pairs.
        if name == "irfft" or x.memory.ptr % (2 * real.itemsize):
            ends = np.int64(2 * given * (name == "irfft")), np.int64(length % 2 == 0)
            original, x = x, allocate_copy()
            device.start("real_ends", real, source.nbytes // real.itemsize, original, x, *ends)
        y, work = allocate(), device.pool.allocator(plan.memory.room)()
        device.quickly(stream, LONG, transform, stream, plan.memory, x, y, work)
        return [y]

    return run
