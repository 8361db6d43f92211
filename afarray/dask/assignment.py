"""Lets the chunk functions of `dask.array` assign to items, as `argmax` and `x[i] = v` need.

They fill arrays that they have just made, on threads where no user can open a `with` block. A
user's task gets no such leave, since other tasks share its chunks.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

from afarray.numpy.indexing import item_assignment

_ASSIGNERS = {
    "core": ("_vindex_merge", "load_store_chunk"),
    "creation": ("linear_ramp_chunk", "wrapped_pad_func"),
    "fft": ("_fftfreq_block",),
    "percentile": ("merge_percentiles",),
    "reductions": ("arg_chunk", "moment_agg"),
    "routines": ("_bincount_agg", "_searchsorted_block"),
    "slicing": ("setitem",),
}


class Assigning:
    """Stands in for one of those functions. A worker that unpickles it imports this package."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with item_assignment():
            return self._function(*args, **kwargs)

    def __reduce__(self) -> Any:
        return _find, (self._function.__module__, self._function.__name__)


def _find(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def permit() -> None:
    """Put a stand-in in the place of each function that this version of Dask has."""
    for short_name, names in _ASSIGNERS.items():
        module = importlib.import_module(f"dask.array.{short_name}")
        for name in vars(module).keys() & names:
            setattr(module, name, Assigning(getattr(module, name)))
