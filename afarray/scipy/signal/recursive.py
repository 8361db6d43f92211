"""Recursive filters, which run many blocks of a long signal side by side.

A filter is a cascade of sections in transposed direct form II: `b` and `a` have a row for each, and
each keeps a state with its delays along the last axis.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.trace import is_traced
from afarray.core.types import Shape
from afarray.numpy.arguments import as_axis
from afarray.numpy.known import known_anywhere
from afarray.scipy.compiling import compiled
from afarray.scipy.signal.arguments import FROM_ENDS, extended, inexact, time_last
from afarray.scipy.signal.polyphase import polyphase
from afarray.transforms.control import cond, scan

Filter = Callable[[Array, Array], tuple[Array, Array]]
Result = TypeVar("Result")

_LONG = 2**13  # samples, from which a signal is cut into blocks
_ENOUGH_ROWS = 2**9  # that need no blocks to keep a device busy
_MOST_DELAYS = 64  # with which blocks are worth their matrix
_MOST_GROWTH = 32  # of a delay over one block; with more, joining blocks would lose digits


def _step(b: Array, a: Array, before: list[Array], sample: Array) -> tuple[list[Array], Array]:
    after = []
    for forward, back, delays in zip(b, a, before, strict=True):
        result = delays[..., 0] + forward[0] * sample
        moved = extended(delays[..., 1:], 0, 1) + forward[1:] * sample[..., None]
        after.append(moved - back[1:] * result[..., None])
        sample = result
    return after, sample


def _in_order(b: Array, a: Array, x: Array, state: Array) -> tuple[Array, Array]:
    """Filter the last axis a sample at a time. The state ends in axes of sections and delays."""
    step = functools.partial(_step, b, a)
    last, y = scan(step, list(xp.moveaxis(state, -2, 0)), xp.moveaxis(x, -1, 0))
    return xp.moveaxis(y, 0, -1), xp.stack(last, -2)


def _over_block(b: Array, a: Array, length: int) -> tuple[Array, Array]:
    """Return what each delay, and what each sample, adds to the delays that end a block."""
    delays = len(b) * (b.shape[1] - 1)
    # Each row starts with one delay set. The last starts at rest, and gets an impulse.
    units = xp.split(xp.eye(delays + 1, delays, dtype=b.dtype), len(b), 1)
    impulse = xp.eye(length, delays + 1, delays, dtype=b.dtype)
    ends, history = scan(lambda before, x: (_step(b, a, before, x)[0],) * 2, units, impulse)
    return xp.hstack(ends)[:-1], xp.vstack([states[::-1, -1].T for states in history])


def _finite(b: Array, x: Array, state: Array) -> tuple[Array, Array]:
    """With no feedback, the state is the tail of a convolution."""
    length, delays, state = x.shape[-1], state.shape[-1], state[..., 0, :]
    convolve = functools.partial(polyphase, b[0], up=1, axis=-1, mode="constant")
    y, last = convolve(x, 0, kept=range(length)), min(length, delays)
    tail = convolve(x[..., length - last :], 0, kept=range(last, last + delays))
    final = tail + extended(state[..., length:], 0, last)
    return y.at[..., :delays].add(state[..., :length]), final[..., None, :]


def _filtering(b: Array, a: Array, shape: Shape, use: Callable[[Filter], Result]) -> Result:
    """Call `use` with the quickest function that does as `_in_order` to signals of a shape."""
    *rows, length = shape
    delays, run = len(b) * (b.shape[1] - 1), functools.partial(_in_order, b, a)
    if a.shape[1] == 1:
        return use(functools.partial(_finite, b))
    if length < _LONG or math.prod(rows) >= _ENOUGH_ROWS or delays > _MOST_DELAYS:
        return use(run)
    block = math.isqrt(length) | 1  # odd, so that the blocks fall in different sets of a cache
    if b.device.capabilities.host_memory:  # where joining a tail on would cost more
        block = next((n for n in range(block, block // 2, -1) if not length % n), block)
    count, (transition, echoes) = length // block, _over_block(b, a, block)

    def chain(first: Array, gained: Array) -> tuple[Array, Array]:
        """A block's final state is linear in its first."""
        return (first[..., None] * transition).sum(-2) + gained, first

    def by_blocks(x: Array, state: Array) -> tuple[Array, Array]:
        blocks = x[..., : count * block].reshape(*rows, count, block)
        gains = xp.moveaxis((blocks[..., None, :] * echoes).sum(-1), -2, 0)
        last, firsts = scan(chain, state.reshape(*rows, delays), gains)
        y = run(blocks, xp.moveaxis(firsts, 0, -2).reshape(*rows, count, *state.shape[-2:]))[0]
        tail, final = run(x[..., count * block :], last.reshape(state.shape))
        return xp.concatenate([y.reshape(*rows, count * block), tail], -1), final

    # Only the diagonal is tested, since the rest depends on how the sections share the gain.
    is_steady = abs(transition.diagonal()).max() <= _MOST_GROWTH
    return cond(is_steady, lambda: use(by_blocks), lambda: use(run))


def _normalised(b: Array, a: Array) -> tuple[Array, Array]:
    """Make `a` begin with 1. If there is feedback, give both one length."""
    if a.shape[1] > 1:
        b, a = (extended(x, 0, max(a.shape[1], b.shape[1]) - x.shape[1]) for x in (b, a))
    return b / a[:, :1], a / a[:, :1]


@compiled
def _forward(b: Array, a: Array, x: Array, state: Array, *, axis: int) -> tuple[Array, Array]:
    """The state has the shape of `sosfilt`'s, or broadcasts to it."""
    (b, a), shape = _normalised(b, a), list(x.shape)
    shape[axis] = b.shape[1] - 1
    state = xp.broadcast_to(state.astype(x.dtype), (len(b), *shape))
    x, state = time_last(x, axis), xp.moveaxis(state, (0, axis + 1), (-2, -1))
    y, state = _filtering(b, a, x.shape, lambda run: run(x, state))
    return xp.moveaxis(y, -1, axis), xp.moveaxis(state, (-2, -1), (0, axis + 1))


@compiled
def _both_ways(
    b: Array, a: Array, x: Array, spare: Array, *, axis: int, edge: int, mode: str
) -> Array:
    """Extend by `edge` less `spare` samples, and start each pass settled at its first one."""
    b, a = _normalised(b, a)
    gains = b.sum(1, keepdims=True) / a.sum(1, keepdims=True)
    flows = b[:, 1:] - gains * extended(a, 0, b.shape[1] - a.shape[1])[:, 1:]
    inputs = xp.cumprod(extended(gains[:-1].T, 1, 0, cval=1))[:, None]
    steady = inputs * xp.cumsum(flows[:, ::-1], 1)[:, ::-1]
    *rows, length = (x := time_last(x, axis)).shape

    def twice(run: Filter) -> Array:
        y = extended(x, edge, edge, mode)
        for _ in range(2):
            first = y[..., spare, None]
            y = y.at[..., :edge].set(xp.where(xp.arange(edge) < spare, first, y[..., :edge]))
            y = run(y, steady * first[..., None])[0][..., ::-1]
        return y[..., edge : edge + length]

    return xp.moveaxis(_filtering(b, a, (*rows, length + 2 * edge), twice), -1, axis)


def _padded_both_ways(
    b: Array, a: Array, x: Array, axis: int, padtype: str | None, edge: int, spare: Any = 0
) -> Array:
    if padtype is not None and padtype not in FROM_ENDS:
        raise ValueError(f"padtype must be 'even', 'odd', 'constant' or None, not {padtype!r}")
    edge, spare = (max(edge, 0), spare) if padtype else (0, 0)
    if x.shape[as_axis(axis, x.ndim)] <= edge:
        raise ValueError(f"the signal must be longer than padlen, which is {edge}")
    return _both_ways(b, a, x, spare, axis=axis, edge=edge, mode=FROM_ENDS[padtype or "constant"])


def _one_section(b: Array, a: Array) -> tuple[Array, Array]:
    if max(b.ndim, a.ndim) > 1 or not b.size or not a.size:
        raise ValueError(f"b and a must be vectors, not empty, but are {b.shape} and {a.shape}")
    b, a = xp.atleast_2d(b, a)
    if known_anywhere(lambda a: a[0, 0] == 0, a):
        raise ValueError("the first coefficient of a must not be zero")
    return b, a


def _sections(sos: Array) -> tuple[Array, Array]:
    sos = xp.atleast_2d(sos)
    if sos.shape[1:] != (6,) or not sos.size or known_anywhere(lambda sos: sos[:, 3] != 1, sos):
        raise ValueError("sos must have shape (n_sections, 6), with ones in sos[:, 3]")
    return sos[:, :3], sos[:, 3:]


def lfilter(b: Any, a: Any, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None) -> Any:
    """Apply the filter with numerator `b` and denominator `a`.

    Given the initial delays `zi`, return the final ones too.
    """
    b, a, x, *state = inexact(b, a, x, *([] if zi is None else [zi]))
    if state and state[0].ndim != x.ndim:
        raise ValueError(f"zi must have the signal's {x.ndim} dimensions, not {state[0].ndim}")
    y, final = _forward(
        *_one_section(b, a), x, state[0] if state else 0, axis=as_axis(axis, x.ndim)
    )
    return (y, final[0]) if state else y


def sosfilt(sos: Any, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None) -> Any:
    """Apply a cascade of second-order sections. `zi` is as in `lfilter`, for each of them."""
    sos, x, *state = inexact(sos, x, *([] if zi is None else [zi]))
    (b, a), axis = _sections(sos), as_axis(axis, x.ndim)
    shape = (len(b), *x.shape[:axis], 2, *x.shape[axis + 1 :])
    if state and state[0].shape != shape:
        raise ValueError(f"zi must have shape {shape}, not {state[0].shape}")
    y, final = _forward(b, a, x, state[0] if state else 0, axis=axis)
    return (y, final) if state else y


def filtfilt(
    b: Any,
    a: Any,
    x: ArrayLike,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: str = "pad",
    irlen: None = None,
) -> Array:
    """Apply `lfilter` forwards and then backwards, which shifts no phase."""
    if method != "pad" or irlen is not None:
        raise ValueError("only the method 'pad' is supported, and it takes no irlen")
    b, a, x = inexact(b, a, x)
    edge = 3 * max(b.size, a.size) if padlen is None else padlen
    return _padded_both_ways(*_one_section(b, a), x, axis, padtype, edge)


def sosfiltfilt(
    sos: Any, x: ArrayLike, axis: int = -1, padtype: str | None = "odd", padlen: int | None = None
) -> Array:
    """Apply `sosfilt` forwards and then backwards, which shifts no phase."""
    given, (sos, x) = sos, inexact(sos, x)
    b, a = _sections(sos)
    if padlen is not None:
        return _padded_both_ways(b, a, x, axis, padtype, padlen)
    # Each section of the first order shortens the padding, by a number that may be traced.
    given = sos if is_traced(given) else np.asarray(given)
    edge, spare = 6 * len(b) + 3, 3 * (given.reshape(-1, 6)[:, 2::3] == 0).sum(0).min()
    edge, spare = (edge, spare) if is_traced(spare) else (edge - int(spare), 0)
    return _padded_both_ways(b, a, x, axis, padtype, edge, spare)
