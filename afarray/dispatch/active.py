"""Which library and device each thread or task uses, and the check that arrays belong to them."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from afarray.core.backend import Backend, as_backend
from afarray.core.device import Device, Library
from afarray.core.errors import AfError, BackendMismatchError, ErrorCode
from afarray.core.process import new_lock
from afarray.core.trace import tracing
from afarray.dispatch import registry

BackendLike: TypeAlias = Backend | str | Device


class _Selection:
    """The choices of a thread or a block. `device` caches what they come to, once it is needed."""

    __slots__ = ("__weakref__", "chosen_devices", "device", "library")

    def __init__(self, chosen_devices: dict[Library, Device]) -> None:
        self.library: Library | None = None  # None follows the process default
        self.chosen_devices = chosen_devices
        self.device: Device | None = None


class _Thread(threading.local):
    """Each has a variable of its own, so a context that is copied to another says nothing there."""

    def __init__(self) -> None:
        self.innermost = ContextVar("selection", default=_Selection({}))  # noqa: B039
        self.selection = self.innermost.get
        if not workers and threading.get_ident() != threading.main_thread().ident:
            workers.append(threading.get_ident())


_lock = new_lock()
_selections: weakref.WeakSet[_Selection] = weakref.WeakSet()  # those that have cached a device
_default: Device | None = None
workers: list[int] = []  # the first other thread that has come here, which Python may not count
thread = _Thread()


def active_device() -> Device:
    """Return this thread's active device, probing for the process default if it must."""
    selection = thread.selection()
    device = selection.device
    if device is None:
        library = selection.library
        fallback = library.devices[0] if library else _process_default()
        with _lock:
            library = library or (_default or fallback)._library
            device = selection.device = device_of(library)
            _selections.add(selection)
    return device


def current_device() -> Device:
    """Return the device that the function being traced will run on, or else the active one."""
    trace = tracing.trace
    return active_device() if trace is None else trace.device


def _process_default() -> Device:
    global _default
    if _default is None:
        found = _automatic_default()  # may probe, so other threads must not wait for the lock
        with _lock:
            _default = _default or found
    return _default


def _automatic_default() -> Device:
    setting = os.environ.get("AF_BACKEND", "")
    try:
        kind, number = _parse(setting or "default")
        library = registry.builtin(kind) if kind else registry.best_builtin()
        return library.device(number or 0)
    except AfError as error:
        if not setting:
            raise
        raise type(error)(error.code, f"AF_BACKEND={setting}: {error.args[0]}") from None


def device_of(library: Library) -> Device:
    """Return the device that this thread uses within a library."""
    chosen = thread.selection().chosen_devices.get(library)
    if chosen is not None:
        return chosen
    return _default if _default and _default._library is library else library.devices[0]


def _parse(backend: object) -> tuple[Backend, int | None]:
    """Split a name such as "opencl:1" into its backend and device number."""
    if isinstance(backend, str):
        name, _, number = backend.partition(":")
        if number.isdecimal():
            return as_backend(name), int(number)
    return as_backend(backend), None


def _resolve(
    backend: BackendLike, number: int | None = None
) -> tuple[Library | None, Device | None]:
    """Return the library (None for the default) and the device, if any, that a choice names."""
    if isinstance(backend, Device):
        library = backend._library
        return library, backend if number is None else library.device(number)
    kind, named = _parse(backend)
    number = named if number is None else number
    chosen = registry.builtin(kind) if kind else None
    if number is None:
        return chosen, None
    return chosen, (chosen or _process_default()._library).device(number)


def _select(library: Library | None, device: Device | None) -> None:
    selection = thread.selection()
    selection.library = library
    if device is not None:
        selection.chosen_devices = {**selection.chosen_devices, device._library: device}
    selection.device = None


def as_device(target: BackendLike | None) -> Device:
    """Return a Device as it is, this thread's device of a backend, or for None the active one."""
    if target is None:
        return active_device()
    if isinstance(target, int) and not isinstance(target, Backend):
        raise TypeError(
            f"a bare integer ({target}) could mean a backend or a device; pass "
            f"af.devices()[{target}], an af.Backend or a backend's name"
        )
    library, device = _resolve(target)
    return device or device_of(library or _process_default()._library)


def set_backend(backend: BackendLike) -> None:
    """Choose this thread's backend. `Backend.DEFAULT` goes back to the process default."""
    _select(*_resolve(backend))


def get_active_backend() -> Backend:
    """Return the kind of this thread's active library."""
    return active_device().backend


@contextmanager
def use_backend(backend: BackendLike, device: int | None = None) -> Iterator[Device]:
    """Choose the backend, and optionally its device, for the length of a `with` block.

    The choice holds in this thread. Under asyncio it holds in this task, and in those it starts.

    >>> with af.use_backend("cpu"):
    ...     af.get_active_backend()
    <Backend.CPU: 1>
    """
    innermost, outer = thread.innermost, thread.selection()
    try:
        innermost.set(_Selection(outer.chosen_devices))
        _select(*_resolve(backend, device))
        yield active_device()
    finally:
        innermost.set(outer)  # `reset` would fail where a generator ends in another task


def set_default_backend(backend: BackendLike, device: int | None = None) -> None:
    """Set the process default, which every thread that has not chosen a backend uses.

    `Backend.DEFAULT` restores the automatic choice.
    """
    global _default
    if not isinstance(backend, Device) and _parse(backend) == (Backend.DEFAULT, None):
        backend = _automatic_default()
    library, chosen = _resolve(backend, device)
    with _lock:
        _default = chosen or (library.devices[0] if library else None)
        for selection in _selections:
            selection.device = None


def set_backend_library(index: int) -> None:
    """Make an added library this thread's active one. In standalone mode it does nothing."""
    if registry.check_unified_backend():
        _select(registry.added_library(index), None)


def get_backend_library() -> int | None:
    """Return the index of this thread's active library, or None if it is a built-in one."""
    return active_device()._library.index


def devices(backend: BackendLike | None = None) -> list[Device]:
    """List the devices of a backend, by default those of the active library."""
    library = active_device()._library if backend is None else _resolve(backend)[0]
    return list((library or _process_default()._library).devices)


def get_device_count() -> int:
    """Return the number of devices of the active library."""
    return len(devices())


def set_device(index: int) -> None:
    """Choose the device on which this thread makes new arrays with the active library."""
    _select(thread.selection().library, active_device()._library.device(index))


def get_device() -> int:
    """Return the number of this thread's device within the active library."""
    return active_device().id


def check_owner(owner: Device, common: Device | None) -> Device:
    """Check an operand's device against the active library and the operands before it."""
    active = active_device()
    if owner._library is not active._library:
        raise BackendMismatchError(
            ErrorCode.BACKEND_MISMATCH,
            f"this array belongs to {owner._library}, but {active._library} is active in this "
            "thread. Move it with `af.device_put(x)`, read a single value with `float(x)` or "
            "`x.item()`, or work on it inside `with af.use_backend(x.device):`",
        )
    if common is not None and owner is not common:
        raise AfError(
            ErrorCode.DEVICE,
            f"the operands are on different devices, {common} and {owner}. Move one with "
            "`af.device_put(x, y.device)`",
        )
    return owner
