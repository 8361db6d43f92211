"""Sends a call to the device or to NumPy, and wraps what comes back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.errors import AfError, ErrorCode
from afarray.core.trace import is_traced, tracing
from afarray.dispatch.active import active_device, check_owner, thread
from afarray.mutable import cells
from afarray.mutable.cells import events, lock
from afarray.mutable.selections import is_waiting
from afarray.mutable.sizes import Size, largest
from afarray.mutable.views import HELD, NumpyArray, View, from_device, from_numpy, ndarray, scalar

SCALARS = frozenset[Any]({bool, int, float, complex, *np.sctypeDict.values()})
SCALARS -= {np.object_, np.void}
# What NumPy neither writes to nor returns a view of.
_INERT = SCALARS | {
    *(str, type, slice, range, type(None), type(...), type(np._NoValue)),
    *(type(np.dtype(kind)) for kind in np.sctypeDict.values()),
}
# The device's functions raise these for what they lack too, so NumPy has the last word.
REFUSALS = (TypeError, ValueError, LookupError, ArithmeticError, NotImplementedError, AfError)
_QUIET = frozenset({"ignore", "warn"})
_LACKS = (ErrorCode.NOT_SUPPORTED, ErrorCode.NO_FLOAT64, ErrorCode.MISSING_OPERATION)


class Routine(NamedTuple):
    """One of NumPy's functions, and how the device does its work."""

    on_host: Callable[..., Any]
    on_device: Callable[..., Any] | None = None  # it takes and returns writable arrays
    size: Size = largest
    writes: bool = False  # to its first argument
    on_selections: Callable[..., Any] | None = None  # that are waiting; None if they must not be


def call(routine: Routine, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    found: list[Any] = []

    def note(value: Any) -> Any:
        found.append(value := View._holding(value) if type(value) is Array else value)
        return value

    out = kwargs.get("out")
    written = [*args[: routine.writes], *(out if type(out) is tuple else [out])]
    if Array in map(type, written):
        raise TypeError("an Array is immutable; write to `afarray.mutable.asarray(x)`")
    args, kwargs = substitute(args, note), kwargs and substitute(kwargs, note)
    if (
        routine.on_selections
        and any(map(is_waiting, args))
        and tracing.trace is None
        and is_quiet()
    ):
        with lock, suppress(*REFUSALS):
            if (result := routine.on_selections(*args, **kwargs)) is not None:
                return result
    arrays = [x for x in found if isinstance(x, View)]
    device = None
    for x in arrays:
        device = check_owner(x._cell.device, device)
    if not (targets := [x for x in written if isinstance(x, View)]):
        return _run(routine, args, kwargs, found, arrays)
    with lock:
        for x in targets:
            if x._view.flags.writeable:  # NumPy has its own words for the others
                x._check_writable()
        return _run(routine, args, kwargs, found, arrays)


def _run(
    routine: Routine,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    found: list[Any],
    arrays: list[View],
) -> Any:
    traced = tracing.trace is not None and any(is_traced(x._cell.array) for x in arrays)
    is_large = routine.size(args, kwargs, arrays) >= cells.SMALL
    if routine.on_device and (
        traced
        or (
            all(map(_is_plain, found))
            and not _names_layout((*args, *kwargs.values()), arrays)
            and suits_device(arrays, is_large)
        )
    ):
        try:
            result = routine.on_device(*args, **kwargs)
        except REFUSALS as error:
            is_fault = isinstance(error, AfError) and error.code not in _LACKS
            if traced or is_fault:
                raise
        else:
            events.debug(cells.DEVICE_CALL)
            uses = max([x._cell.small_uses for x in arrays], default=0)
            if uses and isinstance(result, View) and result._cell.small_uses < uses:
                result._cell.small_uses = uses  # or a chain of small calls would never leave
            return result
    if is_large:
        events.debug(cells.NUMPY_CALL)
    return _on_host(routine.on_host, args, kwargs, found)


def _is_plain(x: Any) -> bool:
    """Tell what is neither a callback nor an array that is more than its values."""
    return type(x) is np.ndarray or isinstance(x, View)


def _names_layout(options: Iterable[Any], arrays: Sequence[View]) -> bool:
    """Tell a call that names an order of axes or of bytes, which a device would not keep."""
    words = {x if isinstance(x, str) else x.str for x in options if isinstance(x, str | np.dtype)}
    if "C" in words and not all(x._view.flags.c_contiguous for x in arrays):
        return True
    return any(word in ("A", "F") or word.startswith(">") for word in words)


def suits_device(arrays: Sequence[View], is_large: bool) -> bool:
    """Count a use of these arrays, and tell whether the device should get it."""
    if is_large:
        if False in [x._cell.keeps_large_use(x._view.shape) for x in arrays if x._view.ndim]:
            return False
    else:
        leaving = [x for x in arrays if not x._cell.keeps_small_use(x._view.size)]
        if len(leaving) == len(arrays) or any(x._root.size >= cells.SMALL for x in leaving):
            return False
    return is_quiet()


def is_quiet() -> bool:
    """Tell whether no floating-point error has to be raised, which kernels cannot do."""
    return _QUIET.issuperset(np.geterr().values())


def _on_host(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], found: list[Any]
) -> Any:
    given: list[tuple[Any, Any]] = []

    def unwrap(x: Any) -> Any:
        host = x._on_host() if isinstance(x, View) else np.ndarray if x is ndarray else x
        given.append((x, host))
        return host[()] if type(x) is scalar else host

    args, kwargs = substitute((args, kwargs), unwrap)
    device = next((x._cell.device for x in found if isinstance(x, View)), None)
    is_copy = function is np.array and "copy" not in kwargs  # whatever `__array__` gives
    return wrap(function(*args, **kwargs), () if is_copy else given, device or active_device())


def substitute(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Replace what may be an array, in nested lists, tuples and dicts."""
    kind = type(value)
    if kind is tuple or kind is list:
        if _INERT.issuperset(map(type, value)):
            return value
        return kind([substitute(item, replace) for item in value])
    if kind is dict:
        return {key: substitute(item, replace) for key, item in value.items()}
    return value if kind in _INERT else replace(value)


def wrap(result: Any, given: Sequence[tuple[Any, Any]], device: Device) -> Any:
    """Wrap NumPy's result, which may be, or be a view of, what it was `given` for an argument."""
    if type(result) is not NumpyArray:
        if isinstance(result, tuple) or type(result) is list:
            return rebuild(result, [wrap(item, given, device) for item in result])
        return result
    base, is_lent = result.base, False
    for x, host in reversed(given):  # since `out` comes last
        if isinstance(x, View):
            if result is host:
                return x
            if base is not None and (base is host or np.may_share_memory(result, host)):
                return x._derive(result) if result.dtype in HELD else result
        elif type(x) is np.ndarray:
            is_lent |= result is x or (base is not None and np.may_share_memory(result, x))
        else:
            is_lent |= hasattr(x, "__array__") or not (base is None or type(base) is np.ndarray)
    return from_numpy(result, device, is_lent)


def rebuild(like: Any, items: list[Any]) -> Any:
    return like._make(items) if hasattr(like, "_make") else type(like)(items)


def present(tree: Any) -> Any:
    """Replace writable arrays by their present values."""
    return substitute(tree, lambda x: x._value() if isinstance(x, View) else x)


def writable(result: Any) -> Any:
    """Wrap the Arrays that a function of the device has returned."""
    if isinstance(result, tuple | list):
        return rebuild(result, [writable(item) for item in result])
    return from_device(result) if type(result) is Array else result


def quick(routine: Routine, grows: bool = False) -> Callable[..., Any]:
    """Return `call` for a routine, with a short way to NumPy for small arrays.

    If it `grows`, small arguments can make a large call.
    """
    function, size, writes = routine.on_host, routine.size, routine.writes

    def run(*args: Any, **kwargs: Any) -> Any:
        if not (writes or "out" in kwargs):
            return attempt(args, kwargs)
        if writes and args and type(args[0]) is list:  # NumPy must not be given a copy
            return function(*args, **kwargs)
        with lock:  # so that the values stay where they were found
            return call(routine, args, kwargs) if tracing.trace else attempt(args, kwargs)

    def attempt(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        given: list[Any] = []
        device = thread.selection().device
        hosts = _small(args, device, given)
        named = _small(kwargs.values(), device, given) if kwargs else ()
        if hosts is None or named is None or device is None:
            return call(routine, args, kwargs)
        if grows and size(args, kwargs, [x for x, _ in given if type(x) is ndarray]) >= cells.SMALL:
            return call(routine, args, kwargs)
        if kwargs:
            result = function(*hosts, **dict(zip(kwargs, named, strict=True)))
        else:
            result = function(*hosts)
        return result if type(result) in SCALARS else wrap(result, given, device)

    return run


def _small(values: Iterable[Any], device: Device | None, given: list[Any]) -> list[Any] | None:
    """Return the values as NumPy takes them, or None unless all are small and on the host."""
    hosts = []
    for x in values:
        kind = type(x)
        if kind is ndarray:
            cell = x._cell
            if cell.host is not x._root or cell.device is not device or x._view.size >= cells.SMALL:
                return None
            given.append((x, x := x._view))
        elif kind in _INERT:
            pass
        elif kind is tuple or kind is list:
            if not _INERT.issuperset(map(type, x)):
                if (items := _small(x, device, given)) is None:
                    return None
                x = kind(items)
        elif kind is np.ndarray:
            given.append((x, x))
        else:
            return None
        hosts.append(x)
    return hosts
