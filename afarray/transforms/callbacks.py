"""Calls of Python functions, with the values that arrays have when a traced function runs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.pytree import Structure, flatten
from afarray.core.trace import tracing
from afarray.core.types import ArrayType
from afarray.ops import control
from afarray.runtime.bind import bind
from afarray.runtime.operands import as_operand
from afarray.runtime.transfer import put
from afarray.transforms.shapes import type_of

_VMAP_METHODS = ("sequential", "expand_dims", "broadcast_all")


@dataclasses.dataclass(frozen=True, eq=False)
class _HostFunction:
    """A user's function of pytrees as one of NumPy arrays, whose results are checked and cast."""

    function: Callable[..., Any]
    arguments: Structure
    others: dict[int, Any]  # the leaves that are no arrays, by position
    types: tuple[ArrayType, ...]
    vmap_method: str

    def returning(self, types: tuple[ArrayType, ...]) -> _HostFunction:
        return dataclasses.replace(self, types=types)

    def __call__(self, *values: np.ndarray) -> list[np.ndarray]:
        leaves = list(values)
        for position, leaf in self.others.items():
            leaves.insert(position, leaf)
        args, kwargs = self.arguments.unflatten(leaves)
        results = list(map(np.asarray, flatten(self.function(*args, **kwargs))[0]))
        found = list(map(type_of, results))
        if [(x.shape, x.kind) for x in found] != [(x.shape, x.kind) for x in self.types]:
            raise TypeError(f"a callback was declared to return {list(self.types)}, not {found}")
        return [x.astype(t.dtype, copy=False) for x, t in zip(results, self.types, strict=True)]


def call_host(
    function: Callable[..., Any], like: Any, arguments: Any, effect: bool, vmap_method: str
) -> Any:
    """Return `function(*args, **kwargs)`, for which `like` has the shapes and dtypes."""
    (leaves, layout), (models, structure) = flatten(arguments), flatten(like)
    others = {n: x for n, x in enumerate(leaves) if not isinstance(x, Array | np.ndarray)}
    operands = [as_operand(x) for n, x in enumerate(leaves) if n not in others]
    types = tuple(type_of(x, strong=True) for x in models)
    host = _HostFunction(function, layout, others, types, vmap_method)
    if tracing.trace is None:
        return structure.unflatten([put(x, None) for x in host(*map(np.array, operands))])
    params = {"function": host, "results": types, "effect": effect}
    return structure.unflatten(bind(control.callback, operands, params))


def pure_callback(
    callback: Callable[..., Any],
    result_shape_dtypes: Any,
    *args: Any,
    vmap_method: str | None = None,
    **kwargs: Any,
) -> Any:
    """Call a pure function of NumPy arrays, also inside `jit`, loops and branches.

    `result_shape_dtypes` has an array or a ShapeDtypeStruct for each result. Under `vmap` the
    function is called for each example, or with `vmap_method` "expand_dims" or "broadcast_all"
    once, with a first axis on each argument.

    >>> af.jit(lambda x: af.pure_callback(np.flip, x, x))(xp.arange(3)).tolist()
    [2, 1, 0]
    """
    method = (vmap_method or "sequential").removesuffix("_unrolled")
    if method not in _VMAP_METHODS:
        raise ValueError(f"vmap_method must be one of {_VMAP_METHODS}, not {vmap_method!r}")
    return call_host(callback, result_shape_dtypes, (args, kwargs), False, method)


def io_callback(
    callback: Callable[..., Any],
    result_shape_dtypes: Any,
    *args: Any,
    ordered: bool = False,
    **kwargs: Any,
) -> Any:
    """As `pure_callback`, but it runs even if nothing reads its result. All calls are `ordered`."""
    return call_host(callback, result_shape_dtypes, (args, kwargs), True, "sequential")
