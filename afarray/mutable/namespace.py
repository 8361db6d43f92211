"""Mirrors a module of NumPy, one name at a time as each is first used."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.mutable import functions, ufuncs
from afarray.mutable.calls import Routine, quick

# These take arrays as they are, or return objects that go on using their memory.
_UNCHANGED = ("asmatrix", "info", "isscalar", "iterable", "nested_iters", "printoptions", "test")
_MIRRORED = ("numpy.fft", "numpy.linalg", "numpy.random")
_INDEXED = ("c_", "mgrid", "ogrid", "r_")


class _Indexed:
    """`r_` and its kin."""

    def __init__(self, original: Any) -> None:
        self._get = quick(Routine(original.__getitem__))

    def __getitem__(self, key: Any) -> Any:
        return self._get(key)


def mirror(ours: str, theirs: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return the `__getattr__` and the `__dir__` of our module."""

    def find(name: str) -> Any:
        if name.startswith("__") and name not in ("__all__", *np.__all__):
            raise AttributeError(f"module {ours!r} has no attribute {name!r}")
        if f"{theirs}.{name}" in _MIRRORED:
            return importlib.import_module(f"{ours}.{name}")
        value = getattr(importlib.import_module(theirs), name)
        if name in _INDEXED:
            value = _Indexed(value)
        elif callable(value) and not isinstance(value, type) and name not in _UNCHANGED:
            kind = ufuncs if isinstance(value, np.ufunc) else functions
            value = functools.update_wrapper(kind.for_writable(value), value, updated=())
            value.__module__, value.__qualname__ = ours, name  # where pickle looks for it
        setattr(sys.modules[ours], name, value)
        return value

    return find, lambda: dir(importlib.import_module(theirs))
