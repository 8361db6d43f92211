"""The process's libraries: the three built-in ones, probed on first need, and those added."""

from __future__ import annotations

import operator
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from afarray.core.backend import Backend, as_backend
from afarray.core.contract import Unavailable
from afarray.core.device import Library
from afarray.core.errors import AfError, ErrorCode
from afarray.core.log import logger
from afarray.core.process import at_fork, new_lock, uninterrupted
from afarray.dispatch.loader import load_library

MAX_LIBRARIES = 7

# In order of preference.
BUILTIN_PATHS = {
    kind: Path(__file__).parent.parent / "backends" / str(kind)
    for kind in (Backend.CUDA, Backend.OPENCL, Backend.CPU)
}

_STANDALONE = os.environ.get("AF_STANDALONE", "")
_builtins: dict[Backend, Library] = {}
_probe_locks = {kind: new_lock() for kind in BUILTIN_PATHS}
_added: list[Library] = []
_slot_lock = new_lock()

# A child could neither finish nor repeat the imports of a probe, so `fork` waits for one.
for _lock in _probe_locks.values():
    at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def check_unified_backend() -> bool:
    """Return True, unless `AF_STANDALONE` has bound the process to one backend."""
    return not _STANDALONE


def builtin_kinds() -> list[Backend]:
    """List the built-in backends that this process may use, best first."""
    if not _STANDALONE:
        return list(BUILTIN_PATHS)
    if _STANDALONE.lower() not in map(str, BUILTIN_PATHS):
        raise AfError(
            ErrorCode.UNAVAILABLE,
            f"AF_STANDALONE={_STANDALONE} names no backend; set it to cuda, opencl or cpu",
        )
    return [as_backend(_STANDALONE)]


def probe(kind: Backend) -> Library:
    """Return a built-in library, loading it once. One that failed has no device, and a reason."""
    with _probe_locks[kind]:
        if kind in _builtins:
            return _builtins[kind]
        broken = False
        try:
            library = uninterrupted(load_library, BUILTIN_PATHS[kind])
        except AfError as error:
            cause = error.__cause__
            reason = str(cause) if isinstance(cause, Unavailable) else error.args[0]
            broken = cause.broken if isinstance(cause, Unavailable) else True
            library = Library(kind, BUILTIN_PATHS[kind], reason=reason)
        _builtins[kind] = library
    logger.debug("probed %s: %d device(s) %s", kind, len(library.devices), library.reason)
    if broken:
        warnings.warn(f"afarray cannot use {kind}: {library.reason}", RuntimeWarning, stacklevel=2)
    return library


def builtin(kind: Backend) -> Library:
    """Return a built-in library that has a device, or raise error 507."""
    if kind not in builtin_kinds():
        reason = f"AF_STANDALONE binds this process to {_STANDALONE}"
    elif (library := probe(kind)).devices:
        return library
    else:
        reason = library.reason
    raise AfError(ErrorCode.UNAVAILABLE, f"the {kind} backend is not available: {reason}")


def available_builtins() -> Iterator[Library]:
    """Yield the built-in libraries that have a device, probing each only when it is reached."""
    return (library for library in map(probe, builtin_kinds()) if library.devices)


def best_builtin() -> Library:
    for library in available_builtins():
        return library
    reasons = "".join(f"\n  {kind}: {probe(kind).reason}" for kind in builtin_kinds())
    raise AfError(ErrorCode.NO_BACKEND, f"no backend could be loaded:{reasons}")


def get_available_backends() -> Backend:
    """Return the flags of the built-in backends that loaded and have a device."""
    return Backend(sum(library.kind for library in available_builtins()))


def get_backend_count() -> int:
    """Return the number of built-in backends that loaded and have a device."""
    return len(get_available_backends())


def add_backend_library(path: str | os.PathLike[str]) -> int:
    """Load a backend library and return its index, for `set_backend_library`.

    `path` is a `.py` file, a package folder or a compiled extension module; its code is run. In
    standalone mode nothing is loaded and the result is -1.
    """
    if _STANDALONE:
        return -1
    with _slot_lock:
        if len(_added) == MAX_LIBRARIES:
            raise AfError(
                ErrorCode.TOO_MANY_LIBRARIES,
                f"cannot add {path}: all {MAX_LIBRARIES} slots are taken, and a library cannot be "
                "unloaded; use another process",
            )
        library = load_library(Path(os.path.abspath(os.path.expanduser(path))))
        library.index = len(_added)
        _added.append(library)
        return library.index


def added_libraries() -> list[Library]:
    return list(_added)


def added_library(index: int) -> Library:
    index = operator.index(index)
    if not 0 <= index < MAX_LIBRARIES:
        raise AfError(
            ErrorCode.LIBRARY_INDEX,
            f"library index {index} is out of range; use one from 0 to {MAX_LIBRARIES - 1} that "
            "add_backend_library returned",
        )
    if index >= len(_added):
        raise AfError(
            ErrorCode.UNAVAILABLE,
            f"library slot {index} is empty; add_backend_library has filled {len(_added)}",
        )
    return _added[index]
