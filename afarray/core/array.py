"""The Array: a type, and a state that says where its values are.

The methods that compute are attached by `numpy`, and those for other libraries by `interop`.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from afarray.core.backend import Backend
from afarray.core.contract import Buffer
from afarray.core.device import Device
from afarray.core.dtypes import DType
from afarray.core.methods import Methods
from afarray.core.state import PENDING, READY, State
from afarray.core.storage import Held, Storage, lock, unshared
from afarray.core.types import ArrayType, Shape

# An Array, a NumPy array, a scalar, or nested sequences of them.
ArrayLike: TypeAlias = Any


class Array(Methods):
    """An immutable N-dimensional array on one device. Make one with `afarray.numpy.asarray`."""

    __slots__ = ("__weakref__", "_buffer", "_state", "_type")

    _type: ArrayType
    _state: State
    _buffer: Buffer  # None unless the state is READY

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make an Array with afarray.numpy.asarray or another creation function")

    @staticmethod
    def _make(type: ArrayType, state: State, buffer: Buffer = None) -> Array:
        array = object.__new__(Array)
        array._type, array._buffer, array._state = type, buffer, state
        return array

    @property
    def _is_placed(self) -> bool:
        """Whether it has, or will have, a buffer on a device."""
        return isinstance(self._state, Held)

    def _peek(self) -> object:
        """Return what identifies the values: their buffer, or the state if there is none."""
        return self._buffer if (state := self._state).status is READY else state

    def _computed(self) -> Buffer:
        self._state.compute()
        return self._buffer

    def _own_storage(self) -> Storage:
        """Return a READY array's storage, in a form that can take other holders."""
        with lock:
            storage = self._state
            assert isinstance(storage, Storage)
            if not storage.holders:
                storage = Storage(storage.device)
                storage.hold(self)
                self._state = storage
            return storage

    def _share(self, other: Array | np.ndarray) -> State:
        """Return the state for another array, which uses or will use the same memory."""
        state = self._state
        if isinstance(state, Held):
            state = state if state.holders else self._own_storage()
            state.hold(other)
        return state

    def _become(self, other: Array) -> None:
        """Stand for another array's values from now on."""
        with lock:
            self._type, self._buffer, self._state = other._type, other._buffer, other._share(self)

    def _holds(self, state: State) -> bool:
        return self._state is state

    def _can_overwrite(self, users: Sequence[Array]) -> bool:
        """Tell whether nothing but `users` would see a write to this array's buffer."""
        state = self._state
        return isinstance(state, Storage) and state.can_overwrite(self._buffer, {*map(id, users)})

    @property
    def shape(self) -> Shape:
        return self._type.shape

    @property
    def dtype(self) -> DType:
        return self._type.dtype

    @property
    def ndim(self) -> int:
        return self._type.ndim

    @property
    def size(self) -> int:
        return self._type.size

    @property
    def itemsize(self) -> int:
        return self._type.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._type.nbytes

    @property
    def weak_type(self) -> bool:
        """Whether it promotes like the Python scalars it was computed from."""
        return self._type.weak

    @property
    def device(self) -> Device:
        return self._state.device

    def devices(self) -> set[Device]:
        return {self.device}

    @property
    def backend(self) -> Backend:
        return self.device.backend

    def block_until_ready(self) -> Self:
        """Wait until the values have been computed."""
        if self._is_placed:
            self._state.compute()
            self.device._driver.wait_for([self._buffer])
        return self

    def _to_host(self) -> np.ndarray:
        if self._state.status is not READY:
            if not self._is_placed:
                return self._state.to_host(self._type)
            self._state.compute()
        return self._state.device._download(self._buffer, self._type)

    def _lend(self, host: np.ndarray) -> np.ndarray:
        """Return a new array like `host`, which holds this one's storage if it may be a view."""
        state = self._state
        if not state.ready_on or (
            host is not self._buffer
            and state.device._driver.views_have_base
            and _memory(host) is not _memory(self._buffer)
        ):
            return host.view()
        # NumPy would base views of `host.view()` on `host`, and so let the holder end too soon.
        self._share(lent := np.asarray(host.view(self._type.stored().dtype).data))
        return lent if lent.dtype == host.dtype else lent.view(host.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False and not self.device.capabilities.host_memory:
            raise ValueError(f"an array on {self.device} cannot reach the host without a copy")
        host = self._to_host()
        if copy or (dtype is not None and dtype != host.dtype):
            return np.array(host, dtype=dtype, copy=copy)
        host = self._lend(host)
        host.setflags(write=False)
        return host

    def to_numpy(self) -> np.ndarray:
        """Return the values as a read-only NumPy array. matplotlib looks for this method."""
        return self.__array__()

    def item(self, *position: int) -> Any:
        return self._to_host().item(*position)

    def tolist(self) -> Any:
        return self._to_host().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return np.ascontiguousarray(self._to_host()).tobytes(order)

    def _to_decision(self) -> Any:
        other = self._state.deciding_value()
        return self._to_host() if other is None else other

    def __bool__(self) -> bool:
        # A Python loop may ask at each step.
        if (device := self._state.ready_on) and self._type.kind != "f":
            return bool(device._driver.download(self._buffer, self._type))
        return bool(self._to_decision())

    def __int__(self) -> int:
        return int(self._to_host() if self._state.ready_on else self._to_decision())

    def __float__(self) -> float:
        return float(self._to_host())

    def __complex__(self) -> complex:
        return complex(self._to_host())

    def __index__(self) -> int:
        return operator.index(self._to_host())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __copy__(self) -> Array:
        twin = Array._make(self._type, self._state)
        twin._become(self)
        return twin

    def __deepcopy__(self, memo: object) -> Array:
        """Share memory only if that is afarray's, and holds no more than these values."""
        twin = self.__copy__()
        if (state := twin._state).status is PENDING:
            state.note_copy()
        elif state.ready_on and _is_part_or_borrowed(twin._buffer):
            buffer = state.device._driver.upload(twin._to_host())
            return Array._make(twin._type, unshared(state.device), buffer)
        return twin

    def __format__(self, specification: str) -> str:
        return format(self._to_host(), specification) if specification else str(self)


def from_buffers(
    types: Sequence[ArrayType], buffers: Sequence[Buffer], read: Sequence[Array], device: Device
) -> list[Array]:
    """Return the results of a call that `read` some arrays. Views hold their storage."""
    storage, traceable = unshared(device), device._driver.views_have_base
    first, results = {}, []
    for x in read:
        first[id(_memory(x._buffer))] = x
    for type_, buffer in zip(types, buffers, strict=True):
        results.append(result := Array._make(type_, storage, buffer))
        if (earlier := first.setdefault(id(_memory(buffer)), result)) is not result:
            result._state = earlier._share(result)
    if not (traceable or len(results) + len(read) == 1 or all(map(_is_numpys, buffers))):
        for x in (*results, *read):  # nothing tells which of them share memory
            x._own_storage().pinned = True
    return results


def find_view(result: Array, *read: Array) -> None:
    """`from_buffers`' search, for one result of a device whose views have a `base`."""
    memory = _memory(result._buffer)
    for x in read:
        if _memory(x._buffer) is memory:
            result._state = x._share(result)
            break


def _memory(buffer: Buffer) -> object:
    while (base := getattr(buffer, "base", None)) is not None:
        buffer = base
    return buffer


def _is_part_or_borrowed(buffer: Buffer) -> bool:
    if not isinstance(buffer, np.ndarray):
        return False
    whole = buffer
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    return whole.nbytes > buffer.nbytes or not whole.flags.writeable


def _is_numpys(buffer: Buffer) -> bool:
    return isinstance(memory := _memory(buffer), np.ndarray | np.generic) and memory.flags.owndata
