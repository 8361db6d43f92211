"""Products of a sparse matrix with dense vectors and matrices.

Each way of multiplying first lays the entries out, which a matrix does once, and returns the
product as a function of the dense operand. That has one or two axes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import afarray.numpy as xp
from afarray import lax
from afarray.core.array import Array, ArrayLike
from afarray.numpy.functional.kernels import kernel
from afarray.runtime.eager import run_staged, staged
from afarray.scipy.compiling import has_loops_in_c
from afarray.scipy.sparse.structure import add_up, pick
from afarray.transforms.custom import custom_jvp

Product = Callable[[Array], Array]

_SHIFT = 5
_BLOCK = 2**_SHIFT  # entries that one lane adds up in turn
_COLUMNS = 8  # of a dense operand, for which running sums are kept at one time
_PADDING, _SMALL = 2, 2**15  # rows are padded if that at most doubles them, or leaves them small

_ROW_SUMS = kernel(
    "T x[n], T data[count], I columns[count], I first, I stop",
    "T y",
    """
    f64 sum = 0;
    for (idx k = max(first, 0), end = min(stop, count); k < end && (u64)columns[k] < n; k++)
        sum += data[k] * x[columns[k]];
    y = sum;
    """,
)
_ROW_SUMS_OF_ROWS = kernel(
    "T x[n, m], T data[count], I columns[count], I first, I stop",
    "T y[m]",
    """
    for (idx start = 0; start < m; start += 32) {
        const idx width = min(m - start, 32), end = min(stop, count);
        f64 sums[32] = {0};
        for (idx k = max(first, 0); k < end && (u64)columns[k] < n; k++)
            for (idx j = 0; j < width; j++) sums[j] += data[k] * x[columns[k] * m + start + j];
        for (idx j = 0; j < width; j++) y[start + j] = sums[j];
    }
    """,
)


def _product(function: Callable[..., Array], static: tuple[Any, ...], *layout: Array) -> Product:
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
    """Sum each row's terms in a fixed order."""
    is_large = len(data) >= _SMALL and data.dtype in (xp.float32, xp.float64)
    if is_large and has_loops_in_c(data.device):
        return _product(_on_cores, (longest,), data, columns, starts)
    return _by_lanes(data, columns, starts, longest)


def _on_cores(longest: int | None, x: Array, data: Array, columns: Array, starts: Array) -> Array:
    """A processor is quickest with a plain loop over each row, which no primitive expresses."""
    if x.size and xp.result_type(x, data) in (xp.float32, xp.float64):
        return _row_loops(longest, x, data, columns, starts)
    return _by_lanes(data, columns, starts, longest)(x)


@partial(custom_jvp, nondiff_argnums=(0,))
def _row_loops(longest: int | None, x: Array, data: Array, columns: Array, starts: Array) -> Array:
    sums = _ROW_SUMS if x.ndim == 1 else _ROW_SUMS_OF_ROWS
    return sums(x, data, columns, starts[:-1], starts[1:])


@_row_loops.defjvp
def _row_loops_jvp(longest: int | None, primals: Any, tangents: Any) -> tuple[Array, Array]:
    x, data, columns, starts = primals
    pairs = (data, tangents[0]), (tangents[1], x)
    first, second = (_by_lanes(a, columns, starts, longest)(b) for a, b in pairs)
    return _row_loops(longest, *primals), first + second


def _by_lanes(data: Array, columns: Array, starts: Array, longest: int | None) -> Product:
    """The work does not depend on how the entries lie."""
    rows = len(starts) - 1
    if longest is not None and longest * rows <= max(_PADDING * len(data), _SMALL):
        return _product(_padded_sums, (), *_padded(data, columns, starts, longest))
    if not len(data):
        return by_entries(data, columns, columns, rows)
    return _product(_blocked_sums, (), starts, *_blocked(data, columns, starts))


@staged("data", "columns", "starts")
def _padded(data: Array, columns: Array, starts: Array, width: int) -> list[Array]:
    places = starts[:-1] + xp.arange(width, dtype=starts.dtype)[:, None]
    held = places < starts[1:]
    return [xp.where(held, pick(x, places), absent) for x, absent in ((data, False), (columns, -1))]


def _padded_sums(x: Array, data: Array, columns: Array) -> Array:
    terms = _terms(data, columns, x)
    return xp.where(_spread(columns >= 0, x), terms, False).sum(0, terms.dtype)


def _place(entries: Array, blocks: int) -> Array:
    """Lay blocks side by side, so that neighbouring lanes read neighbouring memory."""
    return (entries & _BLOCK - 1) * blocks + (entries >> _SHIFT)


@staged("data", "columns", "starts")
def _blocked(data: Array, columns: Array, starts: Array) -> list[Array]:
    """Return the entries in blocks, and for each level of `_blocked_sums` where rows begin."""

    def placed(values: Array, entries: Array, count: int, kept: ArrayLike = True) -> Array:
        blocks = -(-count // _BLOCK)
        zeros = xp.zeros(_BLOCK * blocks, values.dtype)
        places = xp.where(kept, _place(entries, blocks), zeros.size)
        return (
            zeros.at[places].set(values, mode="drop", unique_indices=True).reshape(_BLOCK, blocks)
        )

    count = len(data)
    layout = [placed(x, xp.arange(count, dtype=starts.dtype), count) for x in (data, columns)]
    while count:
        layout.append(placed(xp.ones((), bool), starts[:-1], count, starts[:-1] < starts[1:]))
        starts, count = starts >> _SHIFT, count >> _SHIFT
    return layout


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
    sums = xp.zeros((len(starts) - 1, *x.shape[1:]), terms.dtype)
    for depth, begins in enumerate(levels):
        if depth:
            terms = pick(terms, xp.arange(begins.size).reshape(-1, _BLOCK).T)
        terms, running = lax.scan(step, xp.zeros(terms.shape[1:], terms.dtype), (terms, begins))
        first, stop = (bound >> _SHIFT * depth for bound in (starts[:-1], starts[1:]))
        last = pick(running.reshape(begins.size, *x.shape[1:]), _place(stop - 1, len(terms)))
        sums += xp.where(_spread((first < stop) & (stop & _BLOCK - 1 > 0), x), last, False)
    return sums
