"""Turns what users pass into Arrays, and into the keys that plans are cached under."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.dtypes import PYTHON_DTYPES, DType, as_dtype
from afarray.core.errors import TracerError
from afarray.core.late import LateModule
from afarray.core.out_of_memory import with_retry
from afarray.core.quiet import quiet
from afarray.core.types import ArrayType, array_type
from afarray.core.value import Constant, Donated, Tracer
from afarray.dispatch.active import active_device, check_owner, current_device

if TYPE_CHECKING:
    from afarray.numpy.creation import basic as _creation
else:
    _creation = LateModule("afarray.numpy.creation.basic")

_DTYPE_CLASS = type(np.dtype)
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


class NotNumeric(TypeError):
    """Host data of a kind that no Array can hold, such as strings or None."""


@dataclass(frozen=True)
class Donation:
    """The key of an array whose buffer a plan may overwrite."""

    type: ArrayType


class HostScalar(NamedTuple):
    """The key of a 0-d constant, which reaches a kernel as an argument instead of a buffer."""

    type: ArrayType


class HugeInteger(NamedTuple):
    """The key of a Python integer that no argument can hold. It is compiled in."""

    value: int


def weak_type(python_type: type, device: Device) -> ArrayType:
    return array_type((), device._narrow(PYTHON_DTYPES[python_type]), True)


def host_array(value: Any, dtype: DType | None = None) -> np.ndarray:
    """Read host data as NumPy does, without copying it. Python floats take the default dtype."""
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise TypeError("an Array has no mask: pass the masked array's `filled(value)` instead")
    host = quiet().run(with_retry, np.asarray, value, dtype)
    try:
        found = as_dtype(host.dtype)
    except TypeError as error:
        raise NotNumeric(f"a {type(value).__name__} is not a valid array: {error}") from None
    if dtype is None and not hasattr(value, "dtype") and found.kind in "fc":
        found = current_device()._narrow(found)
    return host if host.dtype is found else quiet().run(with_retry, host.astype, found, copy=False)


def constant(host: np.ndarray) -> Constant:
    return Constant._make(array_type(host.shape, host.dtype), host if host.ndim else host[()], None)


def as_operand(value: Any) -> Array:
    """Return `value` as an Array: itself, or a host constant. Python scalars are weak."""
    if isinstance(value, Array):
        if type(value) is Donated:
            value._to_host()
        return value
    if type(value) in PYTHON_DTYPES:
        return Constant._make(weak_type(type(value), current_device()), value, None)
    if holds_arrays(value):
        return _creation.asarray(value)
    # A trace outlives this call, so it must not see later changes to the caller's array.
    return constant(with_retry(host_array(value).copy))


def holds_arrays(value: Any) -> bool:
    """Tell whether nested lists and tuples have an Array in them, which NumPy would download."""
    if not isinstance(value, list | tuple):
        return False
    kinds = set(map(type, value))
    if any(issubclass(kind, Array) for kind in kinds):
        return True
    return not kinds.isdisjoint((list, tuple)) and any(map(holds_arrays, value))


def inspect_operands(values: Sequence[Any]) -> tuple[Device, list[Hashable], list[Any]]:
    """Check where operands live. Return the device to run on, and each one's key and data.

    Host arrays are uploaded, so they have the same key as the device's own. The data of a
    pending array is its Value.
    """
    device: Device | None = None
    keys: list[Any] = []
    data: list[Any] = []
    uploads: list[int] = []
    for value in values:
        kind = type(value)
        if kind in PYTHON_DTYPES:
            huge = kind is int and not INT64_MIN <= value <= INT64_MAX
            keys.append(HugeInteger(value) if huge else kind)
            data.append(value)
            continue
        if kind is not Array:
            value = constant(host_array(value)) if kind is np.ndarray else as_operand(value)
        if value._is_placed:
            if value._owner is not device:
                device = check_owner(value._owner, device)
        elif isinstance(value, Tracer):
            value.check_alive()
            raise TracerError(f"a traced {value._type} cannot be used in a call that runs at once")
        elif value.ndim:
            uploads.append(len(data))
        on_host = type(value) is Constant and not value.ndim
        keys.append(HostScalar(value._type) if on_host else value._type)
        data.append(value._peek())
    device = device or active_device()
    for position in uploads:
        data[position] = upload(data[position], device)
    return device, keys, data


def upload(host: np.ndarray, device: Device) -> Any:
    device._require(host.dtype)
    return device._driver.upload(host)


def freeze(value: Any) -> Any:
    """Return a key for a static argument. It tells 1 from 1.0 and True, and 0.0 from -0.0."""
    kind = type(value)
    if value is None or kind is str or kind is int or kind is ArrayType:
        return value
    if kind is tuple or kind is list:
        return (kind, *map(freeze, value))
    if kind is bool or type(kind) is _DTYPE_CLASS:
        return kind, value
    if isinstance(value, (float, complex, np.inexact)):
        return kind, repr(value)
    if isinstance(value, (np.ndarray, Array)):
        return value.dtype, value.shape, np.asarray(value).tobytes()
    return kind, value
