"""Products of a sparse matrix with dense vectors and matrices.

Each way of multiplying first lays the entries out, which a matrix does once, and returns the
product as a function of the dense operand. That has one or two axes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import afarray.numpy as xp
from afarray import lax
from afarray.core.array import Array
from afarray.ops import control
from afarray.runtime.bind import apply
from afarray.runtime.eager import run_staged, staged
from afarray.scipy.sparse.structure import add_up, pick

Product = Callable[[Array], Array]

_BLOCK = 32  # entries that one lane adds up in turn
_COLUMNS = 8  # of a dense operand, for which running sums are kept at one time
_PADDING, _SMALL = 2, 2**15  # rows are padded if that at most doubles them, or leaves them small


def _product(function: Callable[..., Array], static: tuple[int, ...], *layout: Array) -> Product:
    return lambda x: run_staged((function, *static), (x, *layout))


def _terms(data: Array, columns: Array, x: Array) -> Array:
    return _spread(data, x) * pick(x, columns)


def _spread(values: Array, x: Array) -> Array:
    return values[..., None] if x.ndim == 2 else values


def by_entries(data: Array, rows: Array, columns: Array, count: int) -> Product:
    """Add each entry's term to its row, in any order."""
    return _product(_scattered, (count,), data, rows, columns)


def _scattered(count: int, x: Array, data: Array, rows: Array, columns: Array) -> Array:
    return add_up((count, *x.shape[1:]), _terms(data, columns, x), rows)


def by_rows(data: Array, columns: Array, starts: Array, longest: int | None) -> Product:
    """Sum each row's terms in a fixed order, with work that does not depend on how they lie."""
    rows = len(starts) - 1
    if longest is not None and longest * rows <= max(_PADDING * len(data), _SMALL):
        return _product(_padded_sums, (), *_padded(data, columns, starts, longest))
    return _product(_blocked_sums, (), starts, *_blocked(data, columns, starts))


def _stored(*arrays: Array) -> list[Array]:
    """Keep a compiler from laying these out again in every product."""
    return [apply(control.barrier, x) for x in arrays]


@staged("data", "columns", "starts")
def _padded(data: Array, columns: Array, starts: Array, width: int) -> list[Array]:
    places = starts[:-1] + xp.arange(width, dtype=starts.dtype)[:, None]
    held = places < starts[1:]
    return _stored(
        xp.where(held, pick(data, places), False), xp.where(held, pick(columns, places), -1)
    )


def _padded_sums(x: Array, data: Array, columns: Array) -> Array:
    terms = _terms(data, columns, x)
    return xp.where(_spread(columns >= 0, x), terms, False).sum(0, terms.dtype)


def _in_blocks(x: Array) -> Array:
    """Cut the first axis into blocks, and put the position in a block before the block."""
    blocks = -(-len(x) // _BLOCK)
    x = xp.pad(x, [(0, blocks * _BLOCK - len(x))] + [(0, 0)] * (x.ndim - 1))
    return x.reshape(blocks, _BLOCK, *x.shape[1:]).swapaxes(0, 1)


@staged("data", "columns", "starts")
def _blocked(data: Array, columns: Array, starts: Array) -> list[Array]:
    """Return the entries in blocks, and for each level of `_blocked_sums` where rows begin."""
    layout, count = [data, columns], len(data)
    while count:
        begins = starts[:-1]
        begins = xp.where(begins < starts[1:], begins, count)  # so that no two writes collide
        options = {"mode": "drop", "unique_indices": True}
        layout.append(xp.zeros(count, bool).at[begins].set(True, **options))  # type: ignore[arg-type]
        starts, count = starts // _BLOCK, count // _BLOCK
    return _stored(*map(_in_blocks, layout))


def _blocked_sums(x: Array, starts: Array, data: Array, columns: Array, *levels: Array) -> Array:
    """Give each lane a block of entries, whose running sum restarts where a row begins.

    A row's sum is the running sum at its last entry, plus those at the ends of the blocks that it
    reaches. The ends form rows of a shorter list, which is summed in the same way. Nothing is
    subtracted, so a row's error depends on no other row, and grows as the logarithm of its length.
    """
    if x.ndim == 2 and x.shape[1] > _COLUMNS:
        multiply = _product(_blocked_sums, (), starts, data, columns, *levels)
        groups = xp.pad(x, [(0, 0), (0, -x.shape[1] % _COLUMNS)]).reshape(len(x), -1, _COLUMNS)
        sums = lax.map(multiply, groups.swapaxes(0, 1)).swapaxes(0, 1)
        return sums.reshape(len(sums), groups[0].size)[:, : x.shape[1]]

    def step(total: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        term, begins = row
        return (xp.where(_spread(begins, x), term, total + term),) * 2

    terms = _terms(data, columns, x)
    parts = [xp.zeros((len(starts) - 1, *x.shape[1:]), terms.dtype)]
    for begins in levels:
        blocks = begins.shape[1]
        ends, running = lax.scan(
            step, xp.zeros_like(terms[0, :blocks]), (terms[:, :blocks], begins)
        )
        last = starts[1:] - 1
        counts = (starts[:-1] <= last) & (starts[1:] % _BLOCK > 0)
        places = last % _BLOCK * blocks + last // _BLOCK
        found = pick(running.reshape(_BLOCK * blocks, *x.shape[1:]), places)
        parts.append(xp.where(_spread(counts, x), found, False))
        terms, starts = _in_blocks(ends), starts // _BLOCK
    return functools.reduce(xp.add, parts)
