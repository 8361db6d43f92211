"""NumPy's ufuncs for writable arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.interop.numpy_protocols import ufunc_on_device
from afarray.mutable import selections
from afarray.mutable.calls import Routine, present, quick, writable
from afarray.mutable.indexing import indexed_size, present_index
from afarray.mutable.layouts import laid_out_like
from afarray.mutable.shortcuts import of_one, of_two, on_device_or
from afarray.mutable.sizes import Size, broadcast_size, largest, outer_size


def on_device(ufunc: np.ufunc, method: str = "__call__") -> Callable[..., Any] | None:
    name = ufunc.__name__
    ours: Any = getattr(xp, name, None) if getattr(np, name, None) is ufunc else None
    if (ours := ours if method == "__call__" else getattr(ours, method, None)) is None:
        return None

    def at(a: Any, indices: Any, *operands: Any) -> None:
        a[...] = ours(present(a), present_index(indices), *present(operands), inplace=False)

    def run(*inputs: Any, out: Any = None, **options: Any) -> Any:
        options = present(options)
        if out is not None:
            options["out"] = out if type(out) is tuple else (out,)
        result = ufunc_on_device(ufunc, method, ours, present(inputs), options)
        is_elementwise = method == "__call__" and ufunc.signature is None
        return laid_out_like(inputs, result) if is_elementwise else writable(result)

    return at if method == "at" else run


def counterpart(ufunc: np.ufunc) -> Callable[..., Any] | None:
    """Return our function for a ufunc that is elementwise and has one result."""
    is_plain = ufunc.nout == 1 and not ufunc.signature and getattr(np, ufunc.__name__, 0) is ufunc
    return getattr(xp, ufunc.__name__, None) if is_plain else None


def on_selections(ufunc: np.ufunc, apply: Callable[..., Any]) -> Callable[..., Any] | None:
    return functools.partial(apply, ours) if (ours := counterpart(ufunc)) else None


def call_size(ufunc: np.ufunc) -> Size:
    return largest if ufunc.signature else broadcast_size


@functools.cache
def method_of(ufunc: np.ufunc, method: str) -> Callable[..., Any]:
    """Return a ufunc's method, which may be `__call__`."""
    sizes = {"__call__": call_size(ufunc), "outer": outer_size, "at": indexed_size}
    size = sizes.get(method, largest)
    lazy = on_selections(ufunc, selections.elementwise) if method == "__call__" else None
    routine = Routine(getattr(ufunc, method), on_device(ufunc, method), size, method == "at", lazy)
    run = quick(routine, grows=size in (broadcast_size, outer_size))
    if method != "__call__":
        return run
    count = ufunc.nin
    short = {1: of_one, 2: of_two}.get(count) if ufunc.nout == 1 else None
    plain = short(ufunc, on_device_or(counterpart(ufunc), run)) if short else run

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > count:
            out = args[count:] + (None,) * (ufunc.nargs - len(args))
            return run(*args[:count], out=out, **kwargs)
        return run(*args, **kwargs) if kwargs or len(args) < count else plain(*args)

    return call
