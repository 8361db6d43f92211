"""Gives any function of NumPy its meaning for writable arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.trace import tracing
from afarray.interop.numpy_protocols import WRITERS, find_counterpart, store
from afarray.mutable.calls import Routine, present, quick, substitute, writable
from afarray.mutable.layouts import VIEWING, is_broadcast, laid_out_like, viewing
from afarray.mutable.selections import total_of
from afarray.mutable.sizes import GROWING, largest
from afarray.mutable.views import View, ndarray

_MODULES = ("numpy", "numpy.fft", "numpy.lib.stride_tricks", "numpy.linalg")
# These never need an array's values.
_DESCRIPTIONS = """
    can_cast common_type iscomplexobj isfortran isrealobj ndim result_type shape size
""".split()
# Ours return copies where these return views, or describe an Array.
_NUMPY_ONLY = ("array_repr", "array_str", "einsum_path", "trim_zeros", "unstack")
_VERDICTS = (np.allclose, np.array_equal, np.array_equiv)  # which return a Python bool
# Their results keep their operands' memory order.
_ELEMENTWISE = """
    around array asarray astype clip copy empty_like full_like nan_to_num ones_like round where
    zeros_like
""".split()


def _only_rearranges(subscripts: Any, *operands: Any, **options: Any) -> bool:
    if type(subscripts) is not str or len(operands) != 1 or not isinstance(operands[0], View):
        return False
    element: Any = np.zeros((1,) * operands[0]._view.ndim)
    return np.einsum(subscripts, element).base is not None


# Each tells the calls that are NumPy's, for the views, memory order or real dtype of their results.
_NUMPYS: dict[Any, Callable[..., bool]] = {
    **dict.fromkeys(
        (np.asfortranarray, np.broadcast_arrays, np.linalg.eig, np.linalg.eigvals),
        lambda *args, **kwargs: True,
    ),
    np.diff: lambda a, n=1, *args, **kwargs: n == 0,
    np.einsum: _only_rearranges,
    np.meshgrid: lambda *args, copy=True, **kwargs: not copy,
}


def for_writable(function: Callable[..., Any]) -> Callable[..., Any]:
    name = function.__name__
    if getattr(function, "__module__", None) not in _MODULES:  # `ma.asarray` is not `asarray`
        return quick(Routine(function, writes=name == "shuffle"))
    if name in _DESCRIPTIONS:
        return lambda *args, **kwargs: function(*substitute(args, _described), **kwargs)
    size = GROWING.get(function, largest)
    routine = Routine(function, _on_device(function), size, function in WRITERS, total_of(name))
    call = quick(routine, grows=function in GROWING)
    return viewing(name, function, call) if name in VIEWING else call


def _described(x: Any) -> Any:
    return x._view if isinstance(x, View) else x


def _on_device(function: Callable[..., Any]) -> Callable[..., Any] | None:
    if function in _COMPOSED:
        return _COMPOSED[function]
    if function.__name__ in _NUMPY_ONLY or not (counterpart := find_counterpart(function)):
        return None
    lifted = lift(counterpart.function, function.__name__ in _ELEMENTWISE)
    is_numpys = _NUMPYS.get(function)

    def run(*args: Any, **kwargs: Any) -> Any:
        if is_numpys and is_numpys(*args, **kwargs):
            leave_layout_to_numpy()
        positional, named = counterpart.translate(args, kwargs)
        if function in _VERDICTS and tracing.trace is None:
            return bool(lifted(*positional, **named))
        if function not in WRITERS:
            return lifted(*positional, **named)
        positional[0][...] = lifted(*positional, **named, inplace=False)
        return None

    return run


def leave_layout_to_numpy() -> None:
    if tracing.trace is None:
        raise NotImplementedError


def lift(function: Callable[..., Any], keeps_order: bool = False) -> Callable[..., Any]:
    """Make a function of Arrays take and return writable ones, and fill `out`."""

    def run(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        if args and type(x := args[0]) is ndarray:
            # NumPy's copy of these has no axes and is no scalar, or has its repeated axes last.
            if not x._view.ndim or (keeps_order and is_broadcast(x._view)):
                leave_layout_to_numpy()
        result = function(*present(args), **present(kwargs))
        if out is not None:
            return store(result, out, True, "same_kind")
        return laid_out_like(args, result) if keeps_order else writable(result)

    return run


def _copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    if type(src) in (bool, int, float, complex):
        np.copyto(value := np.empty((), dst.dtype), src, casting)  # type: ignore[arg-type]
        src = value
    store(xp.asarray(present(src)), dst, present(where), casting)


def _putmask(a: Any, mask: Any, values: Any) -> None:
    chosen, new = xp.asarray(present(mask)), xp.asarray(present(values), a.dtype)
    a[...] = xp.where(chosen.reshape(a.shape), xp.resize(new, a.shape), a)


_COMPOSED: dict[Any, Callable[..., Any]] = {np.copyto: _copyto, np.putmask: _putmask}
