"""Answers a lack of memory: frees all that can be spared, tries again, and raises error 101."""

from __future__ import annotations

import gc
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from afarray.core.array import Array
from afarray.core.contract import Buffer
from afarray.core.device import Device, all_devices
from afarray.core.errors import AfError, ErrorCode, OutOfMemoryError
from afarray.core.state import READY

Result = TypeVar("Result")

HOST = "the host"

# Each gives back idle memory, and waits for no other thread. Devices may share their memory, as
# PoCL does with the host, so all are asked.
releases: list[Callable[[], None]] = []


def reclaim() -> None:
    """Free the arrays that only garbage holds, and then every pool."""
    gc.collect()
    for release in releases:
        release()


def live_buffers(device: Device) -> Iterator[Buffer]:
    """Yield each buffer of a device's arrays once, slowly."""
    # Another thread may be in the middle of making one.
    arrays = (x for x in gc.get_objects() if type(x) is Array and hasattr(x, "_state"))
    owned = (x._buffer for x in arrays if x._state.status is READY and x.device is device)
    yield from {id(buffer): buffer for buffer in owned}.values()


def host_bytes() -> int:
    """Return the bytes that arrays hold on the host."""
    on_host = [device for device in all_devices if device.capabilities.is_cpu]
    try:
        return sum(device._driver.memory_usage(live_buffers(device))[0] for device in on_host)
    except MemoryError:  # even listing the arrays takes memory, but the pools know their own
        return sum(device._driver.memory_usage(())[0] for device in on_host)


def error_101(place: str, wanted: str, in_use: int) -> OutOfMemoryError:
    """Return error 101."""
    return OutOfMemoryError(
        ErrorCode.NO_MEMORY,
        f"{place} has no room for {wanted} beside the {in_use:,} bytes that afarray is using. "
        "Delete arrays, or work on smaller pieces",
    )


def with_retry(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """Call a function that allocates on the host, and that can be called again if it fails."""
    try:
        return function(*args, **kwargs)
    except MemoryError as error:
        if isinstance(error, AfError):
            raise
    return try_again(function, *args, **kwargs)


def try_again(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """The second half of `with_retry`, for a caller that has made the first attempt itself."""
    reclaim()
    try:
        return function(*args, **kwargs)
    except MemoryError as error:
        # Its traceback would keep the failed call's temporaries alive.
        raise as_error_101(error.with_traceback(None)) from None


def as_error_101(error: Any) -> OutOfMemoryError:
    """Return error 101 for any MemoryError."""
    if isinstance(error, OutOfMemoryError):
        return error
    wanted = "a library's workspace"
    if hasattr(error, "shape"):  # NumPy's
        wanted = f"{math.prod(error.shape) * error.dtype.itemsize:,} more bytes"
    return error_101(HOST, wanted, host_bytes())
