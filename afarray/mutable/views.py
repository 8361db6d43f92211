"""The writable array: a view of a cell. `methods` attaches what computes."""

from __future__ import annotations

import copy
from typing import Any
from weakref import ref

import numpy as np

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.dtypes import SUPPORTED
from afarray.core.errors import TracerError
from afarray.core.location import user_line
from afarray.core.trace import is_traced, tracing
from afarray.core.writable import Writable
from afarray.dispatch.active import active_device, use_backend
from afarray.mutable import cells, windows
from afarray.mutable.cells import Cell, lock
from afarray.runtime.operands import from_host

HELD = frozenset(SUPPORTED)
NumpyArray = np.ndarray  # for loops over elements, in which looking it up takes a tenth of the time
_new = object.__new__


class View(Writable):
    """`_view` is a NumPy view of `_root`, which was the cell's `host` or `stand_in` when last used.

    So while `_root is _cell.host`, NumPy can be handed `_view` with no more ado. Another thread
    may replace both at any call, so they are read together, or under the lock.
    """

    __slots__ = ("__weakref__", "_base", "_cell", "_root", "_view")

    _cell: Cell
    _root: np.ndarray
    _view: np.ndarray
    _base: View | None

    @property
    def device(self) -> Device:
        return self._cell.device

    def _held(self) -> Array | None:
        return self._cell.array

    def _current(self) -> np.ndarray:
        """Return `_view`, made anew if the cell has moved."""
        cell = self._cell
        with lock:
            root = cell.stand_in if cell.host is None else cell.host
            if root is not self._root:
                old, offset = self._view, windows.byte_offset(self._view, self._root)
                view = np.ndarray(old.shape, old.dtype, root, offset, old.strides)
                view.flags.writeable = old.flags.writeable
                self._view, self._root = view, root
            return self._view

    def _derive(self, view: np.ndarray) -> ndarray:
        """Return the array for a NumPy view of `_root`."""
        x = _new(ndarray)
        x._cell, x._root, x._view = self._cell, self._root, view
        x._base = self if self._base is None else self._base
        return x

    def _on_host(self) -> np.ndarray:
        """Return a NumPy view that is good for as long as it lives."""
        cell = self._cell
        if (array := cell.array) is not None:
            cells.compute(array)  # before other threads' writes have to wait
        with lock:
            cell.to_host()
            view = self._current()
            return view if self._root.size < cells.SMALL else cell.lend(view)

    def _snapshot(self) -> np.ndarray:
        """Return the values to be read at once, on any backend, without moving a large cell."""
        if self._cell.host is not None or self._root.size < cells.SMALL:
            return self._on_host()
        with use_backend(self._cell.device):
            return cells.fetch(self._value())

    def _reaches_device(self) -> bool:
        """Move the cell to the device if this view is large, and tell whether it is there."""
        cell = self._cell
        return cell.host is None or (self._view.size >= cells.SMALL and cell.to_device())

    def _value(self) -> Array:
        with lock:
            if (array := self._cell.array) is not None and self._view is self._cell.stand_in:
                return array.__copy__()
            if self._reaches_device() and (place := windows.locate(self._current(), self._root)):
                assert self._cell.array is not None
                return windows.read(self._cell.array, *place)
            host = self._on_host()
            if not self._cell.device.capabilities.host_memory:
                cells.events.debug(cells.TO_DEVICE, host.nbytes)
            return from_host(host, self._cell.device)

    def _assign(self, values: Array) -> None:
        cell = self._cell
        with lock:
            self._check_writable()
            is_there = cell.to_device() if is_traced(values) else self._reaches_device()
            if is_there and (place := windows.locate(self._current(), self._root, True)):
                assert cell.array is not None
                cell.array = windows.compute(None, [(values, None, ())], (cell.array, *place))
            else:
                self._on_host()[...] = cells.fetch(values)

    def _check_writable(self) -> None:
        if not self._view.flags.writeable:
            raise ValueError("assignment destination is read-only")
        if (trace := tracing.trace) is not self._cell.trace and trace is not None:
            raise TracerError(
                f"{user_line()}: {trace.name} cannot repeat or follow a write to an array that was "
                "made outside the function. Write to a copy, or pass the array to a jitted function"
            )

    def _overlaps(self, other: Any) -> bool:
        with lock:
            return self._cell is other._cell and np.shares_memory(self._current(), other._current())

    @staticmethod
    def _holding(array: Array, writeable: bool = True) -> Any:
        x = from_device(copy.copy(array))
        if not writeable and isinstance(x, View):
            x._view.flags.writeable = False
        return x


class _AlsoNumpys(type):
    """Arrays that no device can hold are NumPy's own, and so are a script's subclasses."""

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        if members["__module__"].startswith(__package__):
            return super().__new__(cls, name, bases, members)
        return type(name, tuple(np.ndarray if type(b) is cls else b for b in bases), members)

    def __instancecheck__(cls, value: object) -> bool:
        return issubclass(type(value), cls) or isinstance(value, np.ndarray)


class ndarray(View, metaclass=_AlsoNumpys):
    """NumPy's array, whose large calls run on the backend that made it."""

    __slots__ = ()
    __module__ = "afarray.mutable"

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not ndarray:
            return np.ndarray.__new__(cls, *args, **kwargs)  # type: ignore[type-var]
        host = np.ndarray(*args, **kwargs)
        return from_numpy(host, active_device(), is_lent=host.base is not None)

    def __class_getitem__(cls, parameters: Any) -> Any:
        return np.ndarray[parameters]


class scalar(View):
    """Stands for a NumPy scalar that is traced, or that the device may not have computed yet."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this, and so takes it for the scalar."""
        return self._view.dtype.type

    def __hash__(self) -> int:
        return hash(self._snapshot()[()])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self._view.dtype.type, name):
            raise AttributeError(f"a {self._view.dtype} scalar has no attribute {name!r}")
        return getattr(self._snapshot()[()], name)


def from_numpy(host: Any, device: Device, is_lent: bool = False) -> Any:
    """Wrap a NumPy array that a device could hold, and return anything else as it is.

    If it `is_lent`, others use its memory too, and so its values stay there.
    """
    if type(host) is not NumpyArray or host.dtype not in HELD:
        return host
    x = _new(ndarray)
    x._cell = cell = Cell()
    x._root = x._view = cell.host = host
    x._base = cell.array = None
    cell.device, cell.trace, cell.small_uses = device, tracing.trace, 0
    cell.loans = (ref(host),) if is_lent else ()
    return x


def from_device(array: Array) -> Any:
    """Wrap an Array that nothing else refers to. With no axes, it becomes a scalar."""
    ndim = array.ndim
    if not (ndim or is_traced(array)) and array.device.capabilities.host_memory:
        return cells.fetch(array)[()]  # the processor would have to compute it in any case
    x = _new(ndarray if ndim else scalar)
    x._cell = cell = Cell()
    cell.device, cell.trace, cell.small_uses, cell.loans = array.device, tracing.trace, 0, ()
    x._root = x._view = cell.hold(array)
    x._base = None
    if not ndim:
        x._view.flags.writeable = False
    return x
