"""Finite filters between two rates, which compute only the samples that are kept."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.ops import indexing
from afarray.runtime.bind import apply
from afarray.scipy.compiling import compiled
from afarray.scipy.signal.arguments import extended, inexact, time_last
from afarray.scipy.stencils import fold, view


@compiled
def polyphase(
    h: Array, x: Array, cval: Array, *, up: int, kept: range, axis: int, mode: str
) -> Array:
    """Convolve `h` with `x` spread `up` apart. Return the results that are in `kept`.

    Results that are `up` apart meet the same coefficients, which are a phase of `h`.
    """
    x, taps, rounds = time_last(x, axis), -(-len(h) // up), -(-len(kept) // up)
    if not x.size or not kept:
        return xp.moveaxis(xp.zeros((*x.shape[:-1], len(kept)), x.dtype), -1, axis)
    down = kept.step
    newest, phases = np.divmod(kept.start + down * np.arange(up), up)
    span = int(newest[-1]) + down * (rounds - 1) + 1
    rows = extended(x.reshape(-1, x.shape[-1]), taps - 1, max(span - x.shape[-1], 0), mode, cval)
    table = extended(h, 0, taps * up - len(h)).reshape(taps, up)[::-1, phases, None]
    dtype = "i4" if rows.size < 2**31 else int
    columns = xp.asarray(newest, dtype)[:, None] + down * xp.arange(rounds, dtype=dtype)
    places = xp.broadcast_arrays(xp.arange(len(rows), dtype=dtype)[:, None, None], columns)

    def add(total: Array, tap: Any, weights: Array) -> Array:
        shifted = view(rows, (0, tap), (len(rows), span))
        if up == 1:
            return total + weights * shifted[:, None, kept.start :: down]
        return total + weights * apply(indexing.gather, shifted, *places)

    total = fold(add, xp.zeros(places[0].shape, x.dtype), np.arange(taps), table)
    return xp.moveaxis(total.mT.reshape(*x.shape[:-1], -1)[..., : len(kept)], -1, axis)


def upfirdn(
    h: ArrayLike,
    x: ArrayLike,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: ArrayLike = 0,
) -> Array:
    """Put `up - 1` zeros between samples, convolve with `h`, and keep every `down`th result."""
    (h, x), up, down = inexact(h, x), operator.index(up), operator.index(down)
    if h.ndim != 1 or not h.size or min(up, down) < 1:
        raise ValueError("h must be a vector that is not empty, and up and down at least 1")
    kept = range(0, (x.shape[axis] - 1) * up + len(h), down)
    return polyphase(h, x, cval, up=up, kept=kept, axis=axis, mode=mode)
