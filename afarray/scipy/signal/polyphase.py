"""Finite filters between two rates, which compute only the samples that are kept."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.lax.control import optimization_barrier
from afarray.ops import indexing
from afarray.runtime.bind import apply
from afarray.scipy.compiling import compiled
from afarray.scipy.signal.arguments import extended, inexact, time_last
from afarray.scipy.stencils import fold, view

_SHORT = 4  # a stride at which a kernel still reads or writes whole vectors
_BLOCK = 128  # results of one phase, whose samples stay in a cache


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
    down, first = kept.step if kept[1:] else 1, kept.start // up
    newest, phases = np.divmod(kept.start % up + down * np.arange(up), up)
    table = extended(h, 0, taps * up - len(h)).reshape(taps, up)[::-1, phases, None]
    reach, delays = int(newest[-1]) + 1, (taps - 1) // down
    blocks = max(rounds // (_BLOCK * (delays + 1)), 1) if min(up, down) > _SHORT else 1
    rounds = -(-rounds // blocks)
    length = down * (blocks * rounds + delays + 1)
    rows = x.reshape(-1, x.shape[-1])
    rows = extended(rows, taps - 1, max(first + length - x.shape[-1], 0), mode, cval)[:, first:]
    # Samples that are `down` apart become neighbours, and so do the results that read them.
    counts = blocks, reach - 1 + min(taps, down), rounds + delays
    block, stream, place = xp.indices(counts, "i4" if length < 2**31 else int, sparse=True)
    streams = apply(indexing.gather, rows.T, (block * rounds + place) * down + stream)
    streams = xp.moveaxis(streams, -1, 0).reshape(-1, *counts[1:])
    streams = optimization_barrier(streams) if down > _SHORT else streams

    def add(total: Array, delay: Any, stream: Any, weights: Array) -> Array:
        shifted = view(streams, (0, stream, delay), (len(streams), reach, rounds)).swapaxes(0, 1)
        chosen = apply(indexing.gather, shifted, xp.asarray(newest, "i4"))
        return total + weights * chosen.swapaxes(0, 1)

    zeros = xp.zeros((len(streams), up, rounds), x.dtype)
    total = fold(add, zeros, *np.divmod(np.arange(taps), down), table)
    total = optimization_barrier(optimization_barrier(total).mT) if up > _SHORT else total.mT
    return xp.moveaxis(total.reshape(*x.shape[:-1], -1)[..., : len(kept)], -1, axis)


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
