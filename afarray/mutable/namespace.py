"""Mirrors a module of NumPy, one name at a time as each is first used."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.mutable import functions, ufuncs
from afarray.mutable.calls import Routine, quick

# These take arrays as they are, read their caller's names, or go on using an array's memory.
_UNCHANGED = "asmatrix bmat info isscalar iterable nested_iters printoptions test".split()
_WRITTEN_OUT = ("numpy.fft", "numpy.linalg", "numpy.random")
_INDEXED = ("c_", "mgrid", "ogrid", "r_")
_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")


class _Indexed:
    """`r_` and its kin."""

    def __init__(self, name: str) -> None:
        def on_device(key: Any) -> Any:
            if type(key) is tuple and isinstance(key[0], str):  # which may ask for a matrix
                functions.leave_layout_to_numpy()
            return getattr(xp, name)[key]

        self._get = quick(Routine(getattr(np, name).__getitem__, functions.lift(on_device)))

    def __getitem__(self, key: Any) -> Any:
        return self._get(key)


class _Function(functools.partial[Any]):
    """Stands for a function of NumPy, which it equals and whose other attributes it has."""

    __qualname__: str
    __wrapped__: Callable[..., Any]

    def __get__(self, instance: object, owner: type | None = None) -> _Function:
        return self  # as a ufunc does not become a method of a class that holds it

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __eq__(self, other: object) -> bool:
        return other == self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def mirror(ours: str, theirs: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return the `__getattr__` and the `__dir__` of our module."""

    def find(name: str) -> Any:
        if name.startswith("__") and name not in ("__all__", *np.__all__):
            raise AttributeError(f"module {ours!r} has no attribute {name!r}")
        if f"{theirs}.{name}" in _WRITTEN_OUT:
            return importlib.import_module(f"{ours}.{name}")
        value = getattr(importlib.import_module(theirs), name)
        if name in _INDEXED:
            value = _Indexed(name)
        elif not (name in _UNCHANGED or name.startswith("_")):
            value = _mirrored(value, ours, name)
        setattr(sys.modules[ours], name, value)
        return value

    return find, lambda: dir(importlib.import_module(theirs))


def _mirrored(value: Any, owner: str, name: str) -> Any:
    if isinstance(value, ModuleType) and value.__name__.startswith("numpy."):
        module = sys.modules[f"{owner}.{name}"] = ModuleType(f"{owner}.{name}", value.__doc__)
        find, list_names = mirror(module.__name__, value.__name__)
        vars(module).update(__getattr__=find, __dir__=list_names)
        return module
    if isinstance(value, np.ufunc):
        function = _Function(ufuncs.method_of(value, "__call__"))
        vars(function).update({method: ufuncs.method_of(value, method) for method in _METHODS})
    elif inspect.isroutine(value):
        function = _Function(functions.for_writable(value))
    else:
        return value
    functools.update_wrapper(function, value, updated=())
    function.__module__, function.__qualname__ = owner, name  # where pickle looks for it
    return function
