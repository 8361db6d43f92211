"""Combines shifted views of an array, in code and memory that do not grow with their number."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.types import Shape
from afarray.numpy.manipulation.stacking import part
from afarray.ops import indexing
from afarray.runtime.bind import apply
from afarray.runtime.operands import as_operand
from afarray.transforms.control import scan

_WRITTEN_OUT = 64  # steps; more than these become a loop
_STEPS_PER_PASS = 16  # of that loop, whose state goes through memory
_RADIX = 8


def view(x: Array, corner: Sequence[Any], shape: Shape) -> Array:
    """Return the block of this shape at a corner that may be traced."""
    return apply(indexing.slice_, x, *map(as_operand, corner), shape=shape, steps=(1,) * x.ndim)


def along(vector: Any, axis: int, ndim: int) -> Any:
    """Shape a vector so that it broadcasts along a non-negative axis."""
    return vector.reshape(len(vector), *[1] * (ndim - axis - 1))


def fold(step: Callable[..., Any], state: Any, *tables: Any) -> Any:
    """Replace a state by `step(state, *rows)` for each row of the tables, in order."""

    def run(state: Any, tables: Sequence[Any]) -> Any:
        for rows in zip(*tables, strict=True):
            state = step(state, *rows)
        return state

    if len(tables[0]) <= _WRITTEN_OUT:
        return run(state, tables)
    passes, ahead = divmod(len(tables[0]), _STEPS_PER_PASS)  # the loop's kernel begins with those
    state = run(state, [x[:ahead] for x in tables])
    groups = [x[ahead:].reshape(passes, _STEPS_PER_PASS, *x.shape[1:]) for x in tables]
    return scan(lambda x, group: (run(x, group), None), state, groups)[0]


def sliding(combine: Callable[..., Array], x: Array, size: int, axis: int, step: int = 1) -> Array:
    """Combine each run of `size` elements that are `step` apart, in about `log(size)` passes."""
    count = x.shape[axis] - (size - 1) * step
    blocks = size // _RADIX if size > 2 * _RADIX else 0
    terms = [part(x, axis, n * step, n * step + count) for n in range(blocks * _RADIX, size)]
    if blocks:
        runs = sliding(combine, x, _RADIX, axis, step)
        terms.append(part(sliding(combine, runs, blocks, axis, step * _RADIX), axis, 0, count))
    return functools.reduce(combine, terms)
