"""Memory that other libraries use too, on streams that we do not know."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import cupy
from cupy.cuda import runtime

from afarray.backend_api import Block, QueueDevice

from .replay import no_recording

_NO_ORDERING, _LEGACY_STREAM = -1, 1  # in the numbering of both DLPack and the array interface
_RETURNED_BYTES, _RETURNED_COUNT = 2**28, 1024


class Loans:
    """Keeps the owner of shared memory alive until no stream can still be using it.

    A library lets go of memory as soon as its last use is queued. That is safe only on its own
    stream, so an ended loan is held until the whole GPU has been waited for.
    """

    def __init__(self, number: int) -> None:
        self._number = number
        self._returned: list[Any] = []

    def block(self, address: int, nbytes: int, owner: Any) -> Block:
        """Return a block for `owner`'s memory. Call it within the device's `driver()`."""
        sizes = [pointer.mem.size for pointer in list(self._returned)]
        if sum(sizes) > _RETURNED_BYTES or len(sizes) > _RETURNED_COUNT:
            self.settle()
        memory = cupy.cuda.UnownedMemory(address, nbytes, owner, self._number)
        return Block(cupy.cuda.MemoryPointer(memory, 0), self._returned)

    @property
    def have_ended(self) -> bool:
        return bool(self._returned)

    def is_loan(self, block: Block) -> bool:
        return isinstance(block.memory.mem, cupy.cuda.UnownedMemory)

    def settle(self) -> None:
        """Let go of the loans that have ended. Call it within the device's `driver()`."""
        ended = []
        with suppress(IndexError):
            while True:
                ended.append(self._returned.pop())
        try:
            if ended:
                with no_recording:
                    runtime.deviceSynchronize()
        except BaseException:
            self._returned += ended
            raise


class Export:
    """Offers the view of a loan through DLPack and the CUDA array interface, and holds it.

    Make it within the device's `driver()`, whose legacy stream then follows all of ours.
    """

    def __init__(self, device: QueueDevice, view: cupy.ndarray) -> None:
        self._device = device
        self._view = view
        self._ready = cupy.cuda.Event(disable_timing=True)
        self._ready.record()

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device.dlpack_device()

    def __dlpack__(self, *, stream: Any = None, max_version: Any = None, **_: Any) -> Any:
        if stream is not None and (type(stream) is not int or stream == 0 or stream < -1):
            raise ValueError(
                "stream must be None, -1 (no ordering), 1 (CUDA's legacy default stream), 2 (the "
                f"per-thread default stream) or a stream's address, not {stream!r}"
            )
        with self._device.driver():
            if stream not in (None, _NO_ORDERING, _LEGACY_STREAM):
                runtime.streamWaitEvent(stream, self._ready.ptr)
            return self._view.__dlpack__(max_version=max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        view = self._view
        return {
            "version": 3,
            "shape": view.shape,
            "typestr": view.dtype.str,
            "strides": None,
            "data": (view.data.ptr if view.size else 0, True),
            "stream": _LEGACY_STREAM,
        }
