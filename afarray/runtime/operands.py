"""Turns what users pass into Arrays, and into the keys that plans are cached under."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.dtypes import PYTHON_DTYPES, UINT64, DType, as_dtype
from afarray.core.errors import TracerError
from afarray.core.graph import Variable
from afarray.core.out_of_memory import with_retry
from afarray.core.quiet import quiet
from afarray.core.settings import settings
from afarray.core.state import Donated, State, Status
from afarray.core.storage import Held, unshared
from afarray.core.trace import Tracer
from afarray.core.types import ArrayType, array_type
from afarray.core.writable import Writable
from afarray.dispatch.active import active_device, check_owner, current_device

_DTYPE_CLASS = type(np.dtype)
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


class NotNumeric(TypeError):
    """Host data of a kind that no Array can hold, such as strings or None."""


class Constant(State):
    """Host data on its way into a computation. It belongs to no library, so any may use it."""

    __slots__ = ("value",)
    status = Status.CONSTANT

    def __init__(self, value: np.ndarray | np.generic | complex) -> None:
        self.value = (
            value  # a weak Python scalar is kept, to be rounded once, to the dtype it meets
        )

    @property
    def device(self) -> Device:  # type: ignore[override]
        return current_device()

    def to_host(self, type: ArrayType) -> np.ndarray:
        return np.asarray(self.value, type.dtype)


def host_value(x: object) -> Any:
    """Return the value of a constant Array, and None for anything else."""
    return x._state.value if isinstance(x, Array) and isinstance(x._state, Constant) else None


def is_constant(x: object) -> bool:
    return host_value(x) is not None


class Donation(NamedTuple):
    """The key of an array whose buffer a plan may overwrite."""

    type: ArrayType
    donated: bool = True  # or it would equal a HostScalar


class HostScalar(NamedTuple):
    """The key of a 0-d constant, which reaches a kernel as an argument instead of a buffer."""

    type: ArrayType


class HugeInteger(NamedTuple):
    """The key of a Python integer that no argument can hold. It is compiled in."""

    value: int


def weak_type(python_type: type, device: Device) -> ArrayType:
    return array_type((), device._narrow(PYTHON_DTYPES[python_type]), True)


def input_for(key: Any, device: Device) -> Variable:
    """Return the input of a graph that an operand with this key becomes."""
    if isinstance(key, ArrayType):
        return Variable(key)
    if isinstance(key, Donation):
        return Variable(key.type, donated=True)
    if isinstance(key, HostScalar):
        return Variable(key.type, on_host=True)
    return Variable(weak_type(int if isinstance(key, HugeInteger) else key, device), on_host=True)


def host_array(value: Any, dtype: DType | None = None) -> np.ndarray:
    """Read host data as NumPy does, without copying it. Python floats take the default dtype."""
    if type(value) is not np.ndarray and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise TypeError("an Array has no mask: pass the masked array's `filled(value)` instead")
    host = value
    if type(value) is not np.ndarray or dtype is not None:
        # `__array__` may compute with afarray, and `quiet` would hide `use_backend` from it.
        with np.errstate(all="ignore"):
            host = with_retry(np.asarray, value, dtype)
    try:
        found = as_dtype(host.dtype)
    except TypeError as error:
        raise NotNumeric(f"a {type(value).__name__} is not a valid array: {error}") from None
    if dtype is None and not hasattr(value, "dtype") and found.kind in "fc":
        found = current_device()._narrow(found)
    elif dtype is None and not settings.enable_x64 and found != UINT64:  # which may be a key
        return host_array(value, current_device()._narrow(found))
    return host if host.dtype is found else quiet().run(with_retry, host.astype, found, copy=False)


def constant(host: np.ndarray) -> Array:
    type_ = array_type(host.shape, host.dtype)
    return Array._make(type_, Constant(host if host.ndim else host[()]))


def as_operand(value: Any) -> Array:
    """Return `value` as an Array: itself, or a host constant. Python scalars are weak."""
    if isinstance(value, Array):
        if type(value._state) is Donated:
            value._to_host()
        return value
    if type(value) in PYTHON_DTYPES:
        return Array._make(weak_type(type(value), current_device()), Constant(value))
    if isinstance(value, Writable):
        return value._value()
    if (inner := first_array(value)) is not None:
        return inner.__array_namespace__().asarray(value)
    # A trace outlives this call, so it must not see later changes to the caller's array.
    return constant(with_retry(host_array(value).copy))


def first_array(value: Any) -> Array | None:
    """Find an Array in nested lists and tuples, which NumPy would download."""
    if isinstance(value, Writable):
        return value._value()
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else ()
    if any(issubclass(kind, Array | Writable | list | tuple) for kind in kinds):
        for item in value:
            if (found := item if type(item) is Array else first_array(item)) is not None:
                return found
    return None


def inspect_operands(values: Sequence[Any]) -> tuple[Device, list[Hashable], list[Any]]:
    """Check where values live. Return the device to run on, their keys, and a plan's operands.

    Those are scalars, and Arrays on that device. Host arrays are uploaded to it.
    """
    device: Device | None = None
    keys: list[Any] = []
    operands: list[Any] = []
    uploads: list[int] = []
    for value in values:
        kind = type(value)
        if kind in PYTHON_DTYPES:
            huge = kind is int and not INT64_MIN <= value <= INT64_MAX
            keys.append(HugeInteger(value) if huge else kind)
            operands.append(value)
            continue
        x = constant(host_array(value)) if kind is np.ndarray else as_operand(value)
        if isinstance(state := x._state, Held):
            if state.device is not device:
                device = check_owner(state.device, device)
        elif isinstance(state, Tracer):
            state.check_alive(x._type)
            raise TracerError(f"a traced {x._type} cannot be used in a call that runs at once")
        elif x.ndim:
            uploads.append(len(operands))
        on_host = type(state) is Constant and not x.ndim
        keys.append(HostScalar(x._type) if on_host else x._type)
        operands.append(host_value(x) if on_host else x)
    device = device or active_device()
    for position in uploads:
        operands[position] = from_host(operands[position]._to_host(), device)
    return device, keys, operands


def from_host(host: np.ndarray, device: Device, weak: bool = False) -> Array:
    """Copy a NumPy array of a supported dtype to a device."""
    type_ = array_type(host.shape, host.dtype, weak)
    return Array._make(type_, unshared(device), device._upload(host))


def freeze(value: Any) -> Any:
    """Return a key for a static argument. It tells 1 from 1.0 and True, and 0.0 from -0.0."""
    kind = type(value)
    if value is None or kind is str or kind is int or kind is ArrayType:
        return value
    if isinstance(value, (tuple, list)):
        return (kind, *map(freeze, value))
    if kind is bool or type(kind) is _DTYPE_CLASS:
        return kind, value
    if isinstance(value, (float, complex, np.inexact)):
        return kind, repr(value)
    if isinstance(value, (np.ndarray, Array)):
        return value.dtype, value.shape, np.asarray(value).tobytes()
    return kind, value
