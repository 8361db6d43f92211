"""Pickles transformed functions, and restores them and arrays. Nothing compiled travels.

Stored pickles name the public functions here, so their module, names and parameters are a file
format.
"""

from __future__ import annotations

import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.cache import lazy
from afarray.core.methods import attached_to
from afarray.dispatch.active import active_device
from afarray.runtime.operands import from_host, host_array
from afarray.transforms.custom import checkpoint, custom_jvp, custom_vjp
from afarray.transforms.grad import grad, jacfwd, jacrev, value_and_grad
from afarray.transforms.jit import Jitted
from afarray.transforms.portable import Wrapper
from afarray.transforms.vmap import vmap

_WRAPPERS: dict[str, Any] = {kind._kind: kind for kind in (Jitted, custom_jvp, custom_vjp)}
_TRANSFORMATIONS: dict[str, Any] = {
    function.__name__: function
    for function in (checkpoint, grad, jacfwd, jacrev, value_and_grad, vmap)
}


def restore_array(values: np.ndarray, weak: bool) -> Array:
    """Put an unpickled array on the active device."""
    return from_host(host_array(values), active_device(), weak)


def blank_wrapper(kind: str) -> Any:
    """Make a wrapper whose state comes later, since its function may refer to it."""
    return object.__new__(_WRAPPERS[kind])


def transform_again(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Repeat the call of a transformation."""
    return _TRANSFORMATIONS[name](*args, **kwargs)


@attached_to(Wrapper)
class _Pickling:
    def __reduce__(self: Any) -> Any:
        state: Any = {name: _portable(value) for name, value in self._state().items()}
        if _has_its_name(self):
            if self.__module__ != "__main__":
                return self.__qualname__
            # Such a function goes by name in pickle and by value in cloudpickle, and only a real
            # function is given that choice. The wrapped one cannot be it: its name is now ours.
            state = self._pickled_state
            state().update(self._state())
        return blank_wrapper, (self._kind,), state

    @lazy
    def _pickled_state(self: Any) -> Callable[[], dict[str, Any]]:
        state = self._state()

        def carrier() -> dict[str, Any]:
            return state

        carrier.__module__ = self.__module__
        carrier.__qualname__ = f"{getattr(self, '__qualname__', '')}._pickled_state"
        return carrier

    def __setstate__(self: Any, state: Any) -> None:
        self._restore(state() if callable(state) else state)


class _Recipe:
    """The call that made a closure. It unpickles as the result of that call."""

    def __init__(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._name, self._args, self._kwargs = name, args, kwargs

    def __reduce__(self) -> Any:
        kwargs = {name: _portable(value) for name, value in self._kwargs.items()}
        return transform_again, (self._name, tuple(map(_portable, self._args)), kwargs)


def _portable(value: Any) -> Any:
    if not isinstance(value, types.FunctionType) or _has_its_name(value):
        return value
    # `functools.wraps` hands a recipe on to a wrapper of the closure, which it does not describe.
    recipe, wrapped = vars(value).get("_recipe"), vars(value).get("__wrapped__")
    is_own = recipe and wrapped is (recipe[1][0] if recipe[1] else recipe[2]["fun"])
    return _Recipe(*value._recipe) if is_own else value  # type: ignore[attr-defined]


def _has_its_name(function: Any) -> bool:
    """Tell whether a function is what its module and name lead to."""
    found: Any = sys.modules.get(function.__module__)
    for part in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, part, None)
    return found is function
