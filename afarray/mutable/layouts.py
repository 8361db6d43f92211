"""The calls that return views, and the memory order of results, as NumPy decides them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.dispatch.active import check_owner
from afarray.mutable import cells
from afarray.mutable.calls import substitute, writable
from afarray.mutable.views import HELD, View, from_numpy, ndarray


def _same(a: Any, dtype: Any = None, *args: Any, copy: bool | None = None, **kwargs: Any) -> Any:
    return None if copy else np.array(a, dtype, *args, copy=False, **kwargs)


def _reshaped(a: Any, *args: Any, copy: bool | None = None, **kwargs: Any) -> Any:
    return None if copy else np.reshape(a, *args, copy=False, **kwargs)


def _raveled(a: Any, order: str = "C") -> Any:
    return a.ravel(order) if a.flags["F" if order == "F" else "C"] else None


# By name: what gives the same view as the function or the method, and never copies.
_WITHOUT_COPY: dict[str, Callable[..., Any]] = {
    "array": functools.partial(_same, copy=True),
    "asanyarray": _same,
    "asarray": _same,
    "ascontiguousarray": functools.partial(_same, order="C", ndmin=1),
    "asfortranarray": functools.partial(_same, order="F", ndmin=1),
    "astype": functools.partial(_same, copy=True),
    **dict.fromkeys(("conj", "conjugate"), lambda a: None if a.dtype.kind == "c" else a.conj()),
    "diag": lambda a, k=0: a.diagonal(k) if a.ndim == 2 else None,
    "ravel": _raveled,
    "reshape": _reshaped,
}
_ALWAYS = """
    array_split as_strided atleast_1d atleast_2d atleast_3d broadcast_to diagonal dsplit expand_dims
    flip fliplr flipud hsplit imag matrix_transpose moveaxis real rollaxis rot90 sliding_window_view
    split squeeze swapaxes transpose view vsplit
"""
VIEWING = {*_WITHOUT_COPY, *_ALWAYS.split()}


def viewing(name: str, on_host: Callable[..., Any], call: Callable[..., Any]) -> Callable[..., Any]:
    """Return `call`, but for where NumPy would return views of its first argument."""
    attempt = _WITHOUT_COPY.get(name, on_host)

    def run(*args: Any, **kwargs: Any) -> Any:
        if not args or not issubclass(type(x := args[0]), ndarray):
            return call(*args, **kwargs)
        is_small = x._root.size < cells.SMALL and x._view.size < cells.SMALL
        if x._root is x._cell.host and is_small and len(args) == 1:
            return call(x, **kwargs)
        if name.startswith("atleast") and len(args) > 1:
            return tuple(map(run, args))
        check_owner(x._cell.device, None)
        rest, named = substitute((args[1:], kwargs), _known)
        with cells.lock:
            private = x._derive(view := x._current())  # whose root no other thread can replace
        try:
            result = attempt(view, *rest, **named)
        except (TypeError, ValueError):
            result = None
        if result is view:
            return x
        if name == "imag" and view.dtype.kind != "c":
            return from_numpy(result, x.device)
        pieces = result if type(result) is list else [result]
        if not all(_is_view(piece, view) for piece in pieces):
            return call(*args, **kwargs)
        return list(map(private._derive, pieces)) if pieces is result else private._derive(result)

    return run


def _known(x: Any) -> Any:
    return x._snapshot() if isinstance(x, View) else x


def _is_view(result: Any, view: np.ndarray) -> bool:
    is_array = type(result) is np.ndarray and result.dtype in HELD
    return is_array and (not result.size or np.may_share_memory(result, view))


def laid_out_like(operands: Sequence[Any], result: Any) -> Any:
    """Wrap an elementwise result, with its axes in memory in the order of the operands'.

    That order decides whether a later `reshape` or `ravel` is a view.
    """
    views = [x._view for x in operands if type(x) is ndarray and x._view.ndim > 1]
    if type(result) is not Array or all(map(is_in_order, views)):
        return writable(result)
    corners = [view[(slice(2),) * view.ndim] for view in views]
    like = np.nditer([*corners, None], ["zerosize_ok"]).operands[-1]
    if like.ndim != result.ndim:
        return writable(result)
    order = cells.memory_order(like)
    x = writable(result.transpose(order))
    x._view = x._view.transpose(np.argsort(order))
    return x


def is_in_order(view: np.ndarray) -> bool:
    if view.flags.c_contiguous:
        return True
    strides = [abs(stride) for stride in view.strides if stride]
    return strides == sorted(strides, reverse=True)


def is_broadcast(view: np.ndarray) -> bool:
    return any(n > 1 and not stride for n, stride in zip(view.shape, view.strides, strict=True))
