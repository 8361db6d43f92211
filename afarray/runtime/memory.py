"""Reports and releases device memory."""

from __future__ import annotations

from typing import NamedTuple

from afarray.core.out_of_memory import live_buffers
from afarray.dispatch.active import active_device
from afarray.runtime.deferred import backlog


class _DeviceBytes(NamedTuple):
    in_use: int
    pooled: int


class MemoryInfo(_DeviceBytes):
    """Bytes of one device's memory. `pinned`, which is the host's, is no part of the tuple."""

    pinned = 0

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, pinned={self.pinned})"


def memory_info() -> MemoryInfo:
    """Return the bytes that arrays hold on the active device, and those kept for reuse."""
    device = active_device()
    backlog(device).settle_all()
    info = MemoryInfo(*device._driver.memory_usage(live_buffers(device)))
    info.pinned = device._driver.pinned_bytes()
    return info


def device_gc() -> None:
    """Give the pooled memory of the active library's devices back to the system."""
    for device in active_device()._library.devices:
        device._driver.release_memory()
