"""Tells whether one traced call of a callback can stand for all its calls."""

from __future__ import annotations

import dis
import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.pytree import flatten
from afarray.core.trace import tracing
from afarray.numpy.creation.basic import asarray
from afarray.numpy.manipulation.shapes import stack
from afarray.transforms.vmap import vmap

_VALUES = (
    Array,
    np.ndarray,
    np.generic,
    np.dtype,
    np.ufunc,
    numbers.Number,
    str,
    range,
    slice,
    type,
)
_PURE_PACKAGES = ("afarray", "cmath", "math", "numpy", "operator")
_STORES = ("STORE_ATTR", "STORE_GLOBAL", "STORE_SLICE", "STORE_SUBSCR")
_DRAWING_MODULES = ("afarray.mutable", "afarray.tools", "numpy.random")
_ACTING_NAMES = {
    "append",
    "extend",
    "input",
    "next",
    "open",
    "pop",
    "print",
    "setdefault",
    "update",
}


def mapper(callback: Callable[..., Any], extra: Any, count: int) -> Callable[..., Any]:
    """Return `vmap`, or its like that calls in turn if the callback may have effects."""
    can_trace = tracing.trace is not None or not count or _is_pure((callback, extra), set())
    return vmap if can_trace else _in_turn


def _in_turn(function: Callable[..., Any], axes: Sequence[int | None] = (0,)) -> Callable[..., Any]:
    def run(*operands: Array) -> Any:
        pairs = list(zip(operands, axes, strict=True))
        count = max(len(x) for x, axis in pairs if axis == 0)
        calls = [
            flatten(function(*(x[n] if axis == 0 else x for x, axis in pairs)))
            for n in range(count)
        ]
        columns = zip(*(leaves for leaves, _ in calls), strict=True)
        return calls[0][1].unflatten([stack(list(map(asarray, column))) for column in columns])

    return run


def _is_pure(tree: Any, seen: set[int]) -> bool:
    """Follow what functions refer to, and take whatever is not known for impure."""
    return all(isinstance(x, _VALUES) or _is_pure_code(x, seen) for x in flatten(tree)[0])


def _is_pure_code(x: Any, seen: set[int]) -> bool:
    if id(x) in seen:
        return True
    seen.add(id(x))
    if isinstance(x, functools.partial):
        return _is_pure((x.func, x.args, x.keywords), seen)
    home = x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", None) or ""
    if home.partition(".")[0] in _PURE_PACKAGES:
        return not home.startswith(_DRAWING_MODULES)
    if type(x := inspect.unwrap(x)) is not FunctionType:
        return False
    steps = list(_instructions(x.__code__))
    names = {step.argval for step in steps if step.opcode in dis.hasname}
    stored = {step.argval for step in steps if step.opname == "STORE_DEREF"}
    if names & _ACTING_NAMES or stored & {*x.__code__.co_freevars}:
        return False
    used = [x.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    used += [cell.cell_contents for cell in x.__closure__ or ()]
    used += [vars(m).get(name) for m in used if isinstance(m, ModuleType) for name in names]
    is_storing = any(step.opname in _STORES for step in steps)
    return not is_storing and _is_pure((used, x.__defaults__, x.__kwdefaults__), seen)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
