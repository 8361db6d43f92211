"""The attributes and methods of writable arrays, and their protocols for other libraries."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.backend import Backend
from afarray.core.methods import attached_to
from afarray.core.trace import is_traced
from afarray.dispatch.active import active_device
from afarray.mutable import indexing
from afarray.mutable.calls import Routine, quick
from afarray.mutable.cells import lock
from afarray.mutable.functions import leave_layout_to_numpy, lift
from afarray.mutable.layouts import VIEWING, viewing
from afarray.mutable.selections import total_of
from afarray.mutable.ufuncs import method_of
from afarray.mutable.views import View, from_numpy, ndarray, scalar

_COMPUTING = """
    all any argmax argmin argpartition argsort astype byteswap choose clip compress conj conjugate
    copy cumprod cumsum diagonal dot flatten getfield max mean min nonzero prod ravel repeat reshape
    round searchsorted squeeze std sum swapaxes take trace transpose var view
""".split()
_WRITING = ("partition", "put", "setfield", "sort")
_READING = ("dump", "dumps", "tobytes", "tofile", "tolist")
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "bool": bool,
    "complex": complex,
    "float": float,
    "index": operator.index,
    "int": int,
}


def _value_of(x: View) -> Any:
    return x._snapshot()[()] if type(x) is scalar else x._snapshot()


def _described(name: str) -> Any:
    return property(operator.attrgetter(f"_view.{name}"))


def _settable(name: str) -> Any:
    def change(x: View, value: Any) -> None:
        with lock:
            view = x._current().view()
            setattr(view, name, value)
            x._view = view

    return _described(name).setter(change)


def _lent(name: str) -> Any:
    return property(lambda x: getattr(x._on_host(), name))


def _part(name: str) -> Any:
    """Return a property that is a view."""
    function = operator.attrgetter(name)
    read = viewing(name, function, quick(Routine(function, lift(function))))
    return property(read, lambda x, values: indexing.fill(read(x), values))


@attached_to(View)
class _Shared:
    __array_priority__ = 100
    dtype, itemsize, nbytes = _described("dtype"), _described("itemsize"), _described("nbytes")
    ndim, shape, size = _described("ndim"), _described("shape"), _described("size")
    flags, strides = _described("flags"), _described("strides")
    T, mT, real, imag = _part("T"), _part("mT"), _part("real"), _part("imag")

    @property
    def backend(self: Any) -> Backend:
        return self._cell.device.backend

    @property
    def __array_struct__(self: Any) -> Any:
        return self._on_host().__array_struct__

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._on_host().view(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        result = method_of(ufunc, method)(*inputs, **kwargs)
        out = kwargs.get("out", ())
        return out[0] if len(out) == 1 else result

    def __format__(self: Any, specification: str) -> str:
        return format(_value_of(self), specification) if specification else str(self)

    def __str__(self: Any) -> str:
        return repr(self) if is_traced(self._cell.array) else str(_value_of(self))

    def __repr__(self: Any) -> str:
        return repr(self._value() if is_traced(self._cell.array) else _value_of(self))


@attached_to(scalar)
class _Scalar:
    __getitem__ = quick(Routine(operator.getitem, lift(operator.getitem)))

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(_value_of(self), ndigits)

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        return _value_of(self).__reduce__()

    __iter__ = None  # or Python would iterate by `__getitem__`


@attached_to(ndarray)
class _Array:
    __hash__ = None  # type: ignore[assignment]
    __getitem__, __setitem__, fill = indexing.get_item, indexing.set_item, indexing.fill
    dtype, shape, strides = _settable("dtype"), _settable("shape"), _settable("strides")
    ctypes, data, item = _lent("ctypes"), _lent("data"), _lent("item")
    __dlpack__, __dlpack_device__ = _lent("__dlpack__"), _lent("__dlpack_device__")

    @property
    def base(self: Any) -> Any:
        return self._base

    @property
    def flat(self: Any) -> Any:
        return self._on_host().flat

    @flat.setter
    def flat(self: Any, values: Any) -> None:
        self._on_host().flat = values

    @property
    def __array_interface__(self: Any) -> dict[str, Any]:
        """Pillow asks for this. Given strides, it then copies with `tobytes`."""
        view = self._on_host()
        return {**view.__array_interface__, "strides": view.strides}

    def __array_namespace__(self: Any, /, *, api_version: str | None = None) -> Any:
        self._view.__array_namespace__(api_version=api_version)  # which checks the version
        return sys.modules[__package__]

    def __buffer__(self: Any, flags: int) -> memoryview:
        return self._on_host().data

    def to_device(self: Any, device: Any, /, *, stream: None = None) -> Any:
        """Return a copy that belongs to another device or backend."""
        return View._holding(self._value().to_device(device, stream=stream))

    def to_numpy(self: Any) -> np.ndarray:
        """Return NumPy's own array over the same values, which stay on the host while it lives."""
        return self._on_host().view()

    def setflags(self: Any, *args: Any, **kwargs: Any) -> None:
        self._current().setflags(*args, **kwargs)

    def resize(self: Any, *shape: Any, refcheck: bool = True) -> None:
        """Change the size in place. Views that were taken before keep the old values."""
        if self._base is not None:
            raise ValueError("cannot resize this array: it does not own its data")
        host = self._snapshot().copy("A")
        host.resize(*shape, refcheck=False)
        new = from_numpy(host, self._cell.device)
        self._cell, self._root, self._view = new._cell, host, host

    def __len__(self: Any) -> int:
        return len(self._view)

    def __iter__(self: Any) -> Iterator[Any]:
        if self.ndim < 2 and not is_traced(self._cell.array):
            return iter(self._on_host())
        return map(self.__getitem__, range(len(self)))

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    def __copy__(self: Any) -> Any:
        return self.copy("K")

    def __deepcopy__(self: Any, memo: object) -> Any:
        return self.copy("K")

    def __reduce__(self: Any) -> Any:
        return restore, (self._snapshot().copy("K"),)


def restore(host: np.ndarray) -> ndarray:
    """Unpickle an array, on the active backend. Pickles name this function."""
    return from_numpy(host if host.flags.writeable else host.copy("K"), active_device())


def _method(name: str) -> Callable[..., Any]:
    def on_host(x: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(x, name)(*args, **kwargs)

    def computing(x: Any, *args: Any, **kwargs: Any) -> Any:
        if name == "view" or (name == "copy" and (args or kwargs)):
            leave_layout_to_numpy()
        return lift(getattr(Array, name), name in ("astype", "clip", "round"))(x, *args, **kwargs)

    def writing(x: Any, *args: Any, **kwargs: Any) -> None:
        options = {"inplace": False} if name == "put" else {}
        x[...] = lift(getattr(xp, name))(x, *args, **kwargs, **options)

    if name in _WRITING:
        return quick(Routine(on_host, writing if hasattr(xp, name) else None, writes=True))
    call = quick(
        Routine(on_host, computing if hasattr(Array, name) else None, on_selections=total_of(name))
    )
    run = viewing(name, on_host, call) if name in VIEWING else call
    if name != "reshape":
        return run
    return lambda x, *shape, **kwargs: run(x, shape[0] if len(shape) == 1 else shape, **kwargs)


def _reader(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *args, **kwargs: function(x._snapshot(), *args, **kwargs)


def _attach() -> None:
    for name in (*_COMPUTING, *_WRITING):
        setattr(ndarray if name in _WRITING else View, name, _method(name))
    for name in _READING:
        setattr(View, name, _reader(getattr(np.ndarray, name)))
    for name, convert in _CONVERSIONS.items():
        setattr(View, f"__{name}__", _reader(convert))


_attach()
