"""Explicit moves between the host and devices, and waiting for devices."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.backend import Backend
from afarray.core.errors import AfError, ErrorCode
from afarray.core.pytree import flatten, map_leaves
from afarray.core.types import array_type
from afarray.core.value import Tracer
from afarray.dispatch.active import BackendLike, active_device, as_device, use_backend
from afarray.dispatch.library import Device
from afarray.runtime.deferred import backlog, settle
from afarray.runtime.operands import as_operand, host_array, upload

_DLPACK_HOST = 1


def from_host(host: np.ndarray, device: Device, weak: bool = False) -> Array:
    """Copy a NumPy array of a supported dtype to a device."""
    return Array._make(array_type(host.shape, host.dtype, weak), upload(host, device), device)


def put(value: Any, target: BackendLike | None) -> Array:
    """`device_put` for one array."""
    if isinstance(value, Tracer):
        value.check_alive()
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
    with use_backend(device):  # whose default dtypes a Python scalar takes
        array = as_operand(value)
    if array._owner is device:
        return copy.copy(array)
    host = array._to_host()
    if array.weak_type:
        host = host.astype(device._narrow(host.dtype))
    return from_host(host, device, array.weak_type)


def device_put(x: Any, device: BackendLike | None = None) -> Any:
    """Copy the arrays of a pytree to a Device, to a backend, or by default to the active device.

    >>> af.device_put(np.arange(3), "cpu")
    Array([0, 1, 2], dtype=int64, device=cpu:0)
    """
    target = None if device is None else as_device(device)
    return map_leaves(lambda leaf: put(leaf, target), x)


def device_get(x: Any) -> Any:
    """Copy the arrays of a pytree to NumPy, leaving its other leaves as they are."""
    settle(flatten(x)[0])
    return map_leaves(lambda leaf: np.array(leaf) if isinstance(leaf, Array) else leaf, x)


def block_until_ready(x: Any) -> Any:
    """Wait until every array of a pytree has been computed, and return the pytree."""
    leaves = flatten(x)[0]
    settle(leaves)
    for device in {leaf._owner for leaf in leaves if type(leaf) is Array}:
        device._driver.synchronize()
    return x


def sync() -> None:
    """Wait for all work queued on the devices of the active library."""
    for device in active_device()._library.devices:
        backlog(device).settle_all()
        device._driver.synchronize()


def get_backend_id(x: Array) -> Backend:
    """Return the kind of backend that made an array."""
    if not isinstance(x, Array):
        raise TypeError(f"get_backend_id takes an afarray Array, not a {type(x).__name__}")
    return x.backend


def export_dlpack(x: Array, **options: Any) -> Any:
    if not x._is_placed:
        return x._to_host().copy().__dlpack__(**options)
    return x._owner._driver.export_dlpack(x._data, x._type).__dlpack__(**options)


def import_dlpack(source: Any, target: BackendLike | None) -> Array:
    """Copy a DLPack producer's array to a device."""
    if isinstance(source, Array):
        return put(source, target)
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"a {type(source).__name__} does not support DLPack; use asarray")
    device = as_device(target)
    taken = device._driver.import_dlpack(source)
    if taken is not None:
        buffer, type_ = taken
        return Array._make(type_, buffer, device)
    on_host = source.__dlpack_device__()[0] == _DLPACK_HOST
    return put(np.from_dlpack(source, device=None if on_host else "cpu"), device)
