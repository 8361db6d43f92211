"""Explicit moves between the host and devices, and waiting for devices."""

from __future__ import annotations

import copy
import numbers
from typing import Any, TypeVar, overload

import numpy as np

from afarray.core.array import Array
from afarray.core.backend import Backend
from afarray.core.contract import DLPACK_HOST, DLPACK_PINNED
from afarray.core.device import Device
from afarray.core.dtypes import as_dtype, is_bfloat16
from afarray.core.errors import AfError, ErrorCode
from afarray.core.out_of_memory import with_retry
from afarray.core.pytree import flatten, map_leaves
from afarray.core.storage import unshared
from afarray.core.trace import check_alive, is_traced, tracing
from afarray.core.types import ArrayType, array_type
from afarray.core.writable import Writable
from afarray.dispatch.active import BackendLike, active_device, as_device, use_backend
from afarray.runtime.deferred import backlog, settle
from afarray.runtime.operands import NotNumeric, as_operand, from_host, host_array

Tree = TypeVar("Tree")


def put(value: Any, target: BackendLike | None) -> Array:
    """`device_put` for one array."""
    if isinstance(value, Writable):
        with use_backend(value.device):
            value = value._value()
    if is_traced(value):
        check_alive(value)
        if target is not None and as_device(target) is not value.device:
            raise AfError(
                ErrorCode.NOT_SUPPORTED,
                f"a traced function runs on one device, here {value.device}; move the array to "
                f"{as_device(target)} outside it",
            )
        return value
    device = as_device(target)
    if isinstance(value, np.ndarray):
        return from_host(host_array(value), device)
    if is_foreign_cuda_array(value):
        return import_array(value, device, must_copy=True)
    with use_backend(device):  # whose default dtypes a Python scalar takes
        array = as_operand(value)
    if array._is_placed and array.device is device:
        return copy.copy(array)
    host = array._to_host()
    if array.weak_type:
        host = host.astype(device._narrow(host.dtype))
    return from_host(host, device, array.weak_type)


@overload
def device_put(x: Array | np.ndarray, device: BackendLike | None = None) -> Array: ...
@overload
def device_put(x: Any, device: BackendLike | None = None) -> Any: ...
def device_put(x: Any, device: BackendLike | None = None) -> Any:
    """Copy the arrays of a pytree to a Device, to a backend, or by default to the active device.

    Leaves that are neither arrays nor numbers stay as they are.

    >>> af.device_put(np.arange(3), "cpu")
    Array([0, 1, 2], dtype=int64, device=cpu:0)
    """
    if type(x) is np.ndarray:  # walking a tree would take a tenth of a small upload's time
        return from_host(host_array(x), as_device(device))
    target = None if device is None else as_device(device)

    def move(leaf: Any) -> Any:
        try:
            return put(leaf, target)
        except NotNumeric:
            is_data = isinstance(leaf, numbers.Number) or hasattr(type(leaf), "__array__")
            if is_data and not isinstance(leaf, str):
                raise
            return leaf

    return map_leaves(move, x)


def without_numpy(x: Any) -> Any:
    """Copy the NumPy arrays of a pytree into Arrays, for a call that hands its argument back."""
    take = as_operand if tracing.trace else device_put
    leaves, structure = flatten(x)
    if not any(isinstance(leaf, np.ndarray) for leaf in leaves):
        return x
    return structure.unflatten([take(y) if isinstance(y, np.ndarray) else y for y in leaves])


def device_get(x: Any) -> Any:
    """Copy the arrays of a pytree to NumPy, leaving its other leaves as they are."""
    settle(flatten(x)[0])
    return map_leaves(
        lambda leaf: with_retry(np.array, leaf) if isinstance(leaf, Array | Writable) else leaf, x
    )


def block_until_ready(x: Tree) -> Tree:
    """Wait until every array of a pytree has been computed, and return the pytree."""
    leaves = [leaf._held() if isinstance(leaf, Writable) else leaf for leaf in flatten(x)[0]]
    settle(leaves)
    placed = [leaf for leaf in leaves if type(leaf) is Array and leaf._is_placed]
    for device in {leaf.device for leaf in placed}:
        device._driver.wait_for(leaf._buffer for leaf in placed if leaf.device is device)
    return x


def sync() -> None:
    """Wait for all work queued on the devices of the active library."""
    for device in active_device()._library.devices:
        backlog(device).settle_all()
        device._driver.synchronize()


def get_backend_id(x: Array) -> Backend:
    """Return the kind of backend that made an array."""
    if not isinstance(x, Array | Writable):
        raise TypeError(f"get_backend_id takes an afarray Array, not a {type(x).__name__}")
    return x.device.backend


def is_foreign_cuda_array(value: Any) -> bool:
    return not isinstance(value, Array) and hasattr(value, "__cuda_array_interface__")


def import_array(source: Any, device: Device, must_copy: bool) -> Array:
    """Bring another library's array to a device, sharing its memory if that is possible."""
    shared = None if must_copy else borrow_array(source, device)
    if shared is not None:
        return shared
    source = _as_producer(source, device)
    copied = _adopt(device._driver.import_dlpack(source), device)
    if copied is not None:
        return copied
    on_host = source.__dlpack_device__()[0] in (DLPACK_HOST, DLPACK_PINNED)
    return put(np.from_dlpack(source, device=None if on_host else "cpu"), device)


def borrow_array(source: Any, device: Device) -> Array | None:
    """Return an Array over the memory of another library's array, if the device can use it."""
    return _adopt(device._driver.borrow_dlpack(_as_producer(source, device)), device)


def _as_producer(source: Any, device: Device) -> Any:
    """DLPack comes first, since PyTorch's CUDA array interface does not name its stream."""
    if hasattr(source, "__dlpack__"):
        return source
    producer = device._driver.view_cuda_interface(source)
    if producer is None:
        raise TypeError(
            f"a {type(source).__name__} has only the CUDA array interface, which {device} cannot "
            "read; pass device='cuda'"
        )
    return producer


def _adopt(taken: tuple[Any, ArrayType] | None, device: Device) -> Array | None:
    if taken is None:
        return None
    buffer, type_ = taken
    if is_bfloat16(type_.dtype):
        raise TypeError("bfloat16 is not imported; cast it, or import its bits and view them")
    return Array._make(array_type(type_.shape, as_dtype(type_.dtype)), unshared(device), buffer)
