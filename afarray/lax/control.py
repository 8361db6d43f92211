"""Loops, branches and other functions that decide how a program runs."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import afarray.numpy as xp
from afarray import tree
from afarray.core.array import Array
from afarray.core.trace import is_traced
from afarray.dispatch.active import get_active_backend
from afarray.numpy.arguments import as_axis
from afarray.ops.control import barrier
from afarray.runtime.bind import apply
from afarray.transforms.control import cond, fori_loop, scan, stop_gradient, switch, while_loop
from afarray.transforms.vmap import vmap

__all__ = [
    "associative_scan", "cond", "fori_loop", "map", "optimization_barrier", "platform_dependent",
    "scan", "stop_gradient", "switch", "while_loop",
]  # fmt: skip


def map(f: Callable[[Any], Any], xs: Any, *, batch_size: int | None = None) -> Any:
    """Apply `f` to each row of `xs` in turn, or with `vmap` to `batch_size` rows at a time."""
    if batch_size is None:
        return scan(lambda _, x: (None, f(x)), None, xs)[1]
    if operator.index(batch_size) < 1:
        raise ValueError(f"batch_size must be positive, not {batch_size}")
    count = len(tree.leaves(xs)[0]) // batch_size
    whole = count * batch_size
    batches = tree.map(lambda x: xp.reshape(x[:whole], (count, batch_size, *x.shape[1:])), xs)
    return tree.map(
        lambda head, tail: xp.concatenate([head.reshape(whole, *head.shape[2:]), tail]),
        map(vmap(f), batches),
        vmap(f)(tree.map(lambda x: x[whole:], xs)),
    )


def associative_scan(
    fn: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0
) -> Any:
    """Return the running combinations of an associative function, in logarithmic depth."""
    leaves, structure = tree.flatten(tree.map(xp.asarray, elems))
    axis = as_axis(axis, leaves[0].ndim)
    if len({x.shape[axis] for x in leaves}) > 1:
        raise ValueError(f"the arrays of associative_scan differ in length along axis {axis}")

    def at(*bounds: int | None) -> tuple[slice, ...]:
        return (*[slice(None)] * axis, slice(*bounds))

    def cut(arrays: list[Array], *bounds: int | None) -> list[Array]:
        return [x[at(*bounds)] for x in arrays]

    def combine(earlier: list[Array], later: list[Array]) -> list[Array]:
        return tree.leaves(fn(structure.unflatten(earlier), structure.unflatten(later)))

    def running(arrays: list[Array]) -> list[Array]:
        length = arrays[0].shape[axis]
        if length < 2:
            return arrays
        odd = running(combine(cut(arrays, 0, -1, 2), cut(arrays, 1, None, 2)))
        even = combine(cut(odd, (length - 1) // 2), cut(arrays, 2, None, 2))
        triples = zip(arrays, odd, even, strict=True)
        return [x.at[at(1, None, 2)].set(a).at[at(2, None, 2)].set(b) for x, a, b in triples]

    step = -1 if reverse else 1
    return structure.unflatten(cut(running(cut(leaves, None, None, step)), None, None, step))


def platform_dependent(
    *args: Any, default: Callable[..., Any] | None = None, **per_platform: Callable[..., Any]
) -> Any:
    """Call the function named for the active backend, "cpu", "cuda" or "opencl", or the default."""
    name = str(get_active_backend())
    if (function := per_platform.get(name, default)) is None:
        raise ValueError(f"platform_dependent has no function for {name}, and no default")
    return function(*args)


def optimization_barrier(operand: Any, /) -> Any:
    """Return the same values. The compiler stores them, and merges no work across them."""
    return tree.map(lambda x: apply(barrier, x) if is_traced(x) else x, operand)
