"""Answers NumPy's own functions when they are called with afarray's arrays.

What afarray has runs on the device and returns Arrays. The rest is NumPy's work on the host, and
returns NumPy's arrays, so the type of a result always tells where it was computed.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.dtypes import PYTHON_DTYPES, PYTHON_TYPES, DType
from afarray.core.errors import TracerError
from afarray.core.trace import check_alive, is_traced
from afarray.core.types import Shape
from afarray.runtime.operands import NotNumeric

_NAMESPACES = {"numpy": xp, "numpy.linalg": xp.linalg, "numpy.fft": xp.fft}
# These reach us only through `like=`, and differ from `asarray` only in memory layout.
_CONVERSIONS = (np.asanyarray, np.ascontiguousarray, np.asfortranarray)
# These read nothing but `shape` and `dtype`.
_DESCRIPTIONS = (np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj, np.common_type)
# These write to their first argument.
WRITERS = (np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask)
# These are the host's work in any case.
_SAVERS = (np.save, np.savetxt, np.savez, np.savez_compressed)
_LAYOUT_HINTS = ("order", "subok")
_PLAIN_ARRAYS = (np.ndarray, np.memmap)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: Any) -> Any:
    """`Array.__array_ufunc__`."""
    outputs = options.get("out", ())
    operands = (*inputs, *outputs, options.get("where"))
    if any(map(_answers_ufuncs, operands)):
        return NotImplemented
    name, theirs = ufunc.__name__, getattr(ufunc, method)
    ours: Any = getattr(xp, name, None) if getattr(np, name, None) is ufunc else None
    if method != "__call__":
        ours = getattr(ours, method, None)
    if method == "at" and isinstance(inputs[0], Array):
        if ours is None:  # NumPy's `at` would write to read-only memory
            raise TypeError(f"{name}.at cannot change an array, because arrays are immutable")
        inputs[0][...] = ours(*inputs, inplace=False)
        return None
    if ours is None or method == "at" or _needs_numpy(operands, outputs):
        return _on_host(theirs, inputs, options)
    try:
        return ufunc_on_device(ufunc, method, ours, inputs, options)
    except NotNumeric:
        return _on_host(theirs, inputs, options)


def ufunc_on_device(
    ufunc: np.ufunc, method: str, ours: Any, inputs: tuple[Any, ...], options: Any
) -> Any:
    outputs = options.get("out", ())
    options = {key: x for key, x in options.items() if key not in ("out", *_LAYOUT_HINTS)}
    mask, casting = True, "unsafe"
    if method in ("__call__", "outer"):
        mask, casting = options.pop("where", True), options.pop("casting", "same_kind")
        inputs = _cast_for_loop(ufunc, inputs, options.pop("dtype", None), casting)
    result = ours(*inputs, **options)
    if not outputs and mask is True:
        return result
    pairs = zip(result if ufunc.nout > 1 else [result], outputs or [None] * ufunc.nout, strict=True)
    results = tuple(store(value, out, mask, casting) for value, out in pairs)
    return results if ufunc.nout > 1 else results[0]


def call_function(
    function: Any, types: Collection[type], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """`Array.__array_function__`."""
    if not all(issubclass(kind, Array | np.ndarray) for kind in types):
        return NotImplemented
    theirs = functools.partial(_without_dispatch, function)
    if function in _DESCRIPTIONS:
        return theirs(*args, **kwargs)
    counterpart = find_counterpart(function)
    if counterpart is None:
        return _on_host(theirs, args, kwargs)
    positional, named = counterpart.translate(args, kwargs)
    out = named.pop("out", None)
    target = (positional or list(named.values()))[0] if function in WRITERS else out
    if _needs_numpy((*args, *kwargs.values()), [target]):
        return _on_host(theirs, args, kwargs)
    if function in WRITERS:
        target[...] = counterpart.function(*positional, **named, inplace=False)
        return None
    try:
        result = counterpart.function(*positional, **named)
    except NotNumeric:
        return _on_host(theirs, args, kwargs)
    return store(result, out, True, "same_kind")


class _Counterpart(NamedTuple):
    """Our function of a NumPy function's name. It has JAX's signature, which may differ."""

    function: Callable[..., Any]
    shared: int | None  # how many positional arguments mean the same to both, if not all
    later: list[str]  # NumPy's names for the positional arguments after those
    lacking: Mapping[str, Any]  # NumPy's defaults for the parameters that ours does not have

    def translate(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        positional = args[: self.shared]
        named = dict(zip(self.later, args[len(positional) :], strict=False)) | kwargs
        return positional, {name: x for name, x in named.items() if self._matters(name, x)}

    def _matters(self, name: str, value: Any) -> bool:
        if name not in self.lacking:
            return value is not np._NoValue
        default = self.lacking[name]
        return name not in _LAYOUT_HINTS and not (type(value) is type(default) and value == default)


@functools.cache
def find_counterpart(function: Any) -> _Counterpart | None:
    namespace: Any = _NAMESPACES.get(function.__module__)
    name = "asarray" if function in _CONVERSIONS else function.__name__
    if namespace is None or name not in namespace.__all__ or function in _SAVERS:
        return None
    ours = getattr(namespace, name)
    try:
        theirs = inspect.signature(function).parameters
    except ValueError:  # NumPy's functions in C have signatures only from 2.4
        return _Counterpart(ours, None, [], {})
    parameters = inspect.signature(ours).parameters
    their_order, our_order = _positional(theirs), _positional(parameters)
    defaults = dict.fromkeys(_LAYOUT_HINTS) | {key: x.default for key, x in theirs.items()}
    lacking = {key: default for key, default in defaults.items() if key not in parameters}
    for position, key in enumerate(their_order):
        is_renamed = key in lacking and key not in _LAYOUT_HINTS and position < len(our_order)
        if key == "out" or not (is_renamed or our_order[position : position + 1] == [key]):
            if position:
                return _Counterpart(ours, position, their_order[position:], lacking)
    return _Counterpart(ours, None, [], lacking)


def _positional(parameters: Mapping[str, inspect.Parameter]) -> list[str]:
    return [name for name, x in parameters.items() if x.kind < x.VAR_POSITIONAL]


def _answers_ufuncs(value: Any) -> bool:
    """Tell another library's array, which gets its own turn. pandas would refuse that turn."""
    known = isinstance(value, Array | np.ndarray) or _is_pandas(value)
    return not known and hasattr(type(value), "__array_ufunc__")


def _is_pandas(value: Any) -> bool:
    return hasattr(type(value), "__pandas_priority__")


def _needs_numpy(operands: Iterable[Any], targets: Iterable[Any]) -> bool:
    """Tell whether a call writes to the host, or has arrays that are more than their values."""
    return any(isinstance(x, np.ndarray) for x in targets) or any(map(_is_host_only, operands))


def _is_host_only(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_host_only, value))
    if isinstance(value, np.ndarray) and type(value) not in _PLAIN_ARRAYS:
        return True  # it may have a mask or units
    return _is_pandas(value)


def _without_dispatch(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)


def _on_host(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return function(*_to_numpy(args), **{name: _to_numpy(x) for name, x in kwargs.items()})


def _to_numpy(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_to_numpy, value))
    if is_traced(value):
        check_alive(value)
        raise TracerError(
            f"NumPy would run this call on the host, where a traced {value._type} has no values. "
            "Use the functions of afarray.numpy, and for `host += x` write `host = host + x`"
        )
    return np.asarray(value) if isinstance(value, Array) else value


def _cast_for_loop(ufunc: np.ufunc, inputs: tuple[Any, ...], dtype: Any, casting: Any) -> Any:
    """Cast the inputs as `dtype=` asks, or raise what `casting=` forbids."""
    if dtype is None and casting == "same_kind":
        return inputs
    # By "equiv" a Python scalar has its default dtype. Given its type, `resolve_dtypes` can crash.
    loop = ufunc.resolve_dtypes(
        (*[_dtype_or_weak(x, casting != "equiv") for x in inputs], *[None] * ufunc.nout),
        signature=(*[None] * ufunc.nin, *[None if dtype is None else np.dtype(dtype)] * ufunc.nout),
        casting=casting,
    )
    return tuple(xp.asarray(x, chosen) for x, chosen in zip(inputs, loop, strict=False))


def _dtype_or_weak(value: Any, keeps_weak: bool) -> Any:
    weak = type(value) in PYTHON_DTYPES or getattr(value, "weak_type", False)
    dtype = value.dtype if hasattr(value, "dtype") else xp.asarray(value).dtype
    return PYTHON_TYPES[dtype.kind] if weak and keeps_weak and dtype.kind != "b" else dtype


def store(result: Any, out: Array | None, mask: Any, casting: Any) -> Any:
    """Honour `out=` and `where=`. Assigning to an Array needs `item_assignment`."""
    if out is None:
        return result if mask is True else xp.where(mask, result, xp.zeros((), result.dtype))
    check_output(result, out.shape, out.dtype, casting)
    out[...] = result if mask is True else xp.where(mask, result.astype(out.dtype), out)
    return out


def check_output(result: Array, shape: Shape, dtype: DType, casting: Any) -> None:
    """Refuse a result that a ufunc would not put in an `out` of this shape and dtype."""
    if not np.can_cast(result.dtype, dtype, casting):
        raise TypeError(f"cannot cast {result.dtype} to out's {dtype} with rule {casting!r}")
    if result.shape != shape != np.broadcast_shapes(result.shape, shape):
        raise ValueError(f"out has shape {shape}, but the result has shape {result.shape}")
