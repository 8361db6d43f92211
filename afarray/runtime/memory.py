"""Reports and releases device memory."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from typing import Any, NamedTuple

from afarray.core import out_of_memory
from afarray.core.array import Array
from afarray.core.device import Device
from afarray.dispatch import registry
from afarray.dispatch.active import active_device
from afarray.runtime.deferred import backlog


class MemoryInfo(NamedTuple):
    """Bytes of one device's memory."""

    in_use: int
    pooled: int


def memory_info() -> MemoryInfo:
    """Return the bytes that arrays hold on the active device, and those kept for reuse."""
    device = active_device()
    backlog(device).settle_all()
    return MemoryInfo(*device._driver.memory_usage(_live_buffers(device)))


def device_gc() -> None:
    """Give the pooled memory of the active library's devices back to the system."""
    for device in active_device()._library.devices:
        device._driver.release_memory()


def _live_buffers(device: Device) -> Iterator[Any]:
    arrays = (item for item in gc.get_objects() if type(item) is Array)
    owned = (array for array in arrays if getattr(array, "_owner", None) is device)
    yield from {id(array._data): array._data for array in owned}.values()


def _host_bytes() -> int:
    devices = (device for library in registry.loaded_libraries() for device in library.devices)
    on_host = [device for device in devices if device.capabilities.is_cpu]
    try:
        return sum(device._driver.memory_usage(_live_buffers(device))[0] for device in on_host)
    except MemoryError:  # there is no room even to list the arrays, but the pools know their own
        return sum(device._driver.memory_usage(())[0] for device in on_host)


out_of_memory.host_bytes = _host_bytes
