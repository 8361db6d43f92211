"""Attention for a block of queries at a time, so that its memory grows only with the length."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import afarray.numpy as xp
from afarray import lax
from afarray.core.array import Array, ArrayLike
from afarray.lax.arguments import kind_of, summing_dtype
from afarray.numpy.arguments import as_integers, offers
from afarray.ops.attention import FEATURES, attention
from afarray.runtime.bind import bind
from afarray.runtime.operands import as_operand
from afarray.transforms.custom import checkpoint
from afarray.transforms.jit import jit

_BLOCK_ROWS = 256  # the fewest queries that keep a matrix product near its full speed
_BLOCK_SCORES = 2**20  # a block takes more queries while it has fewer scores than this
_BANDS = 4  # loops that causal attention is cut into, each of which skips the keys after its own


class _Operands(NamedTuple):
    """Arrays that broadcast to (batch, key heads, their query heads, queries, keys or features)."""

    query: Array
    key: Array  # this and the values have no axis of query heads, and keys in the place of queries
    value: Array
    scale: Any = None
    bias: Array | None = None
    mask: Array | None = None
    query_lengths: Array | None = None
    key_lengths: Array | None = None


def dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    bias: ArrayLike = None,
    mask: ArrayLike = None,
    *,
    scale: ArrayLike = None,
    is_causal: bool = False,
    query_seq_lengths: ArrayLike = None,
    key_value_seq_lengths: ArrayLike = None,
    local_window_size: int | tuple[int, int] | None = None,
    implementation: str | None = None,
    return_residual: bool = False,
) -> Any:
    """Return `softmax(scale * query @ key.T + bias) @ value` for each head.

    The three have shape (batch, length, heads, features), with or without the batch. Runs of query
    heads may share a key head. `bias` and the boolean `mask` broadcast to (batch, heads, queries,
    keys). `local_window_size` is how many keys a query sees before and after its own position.
    `return_residual` adds the logarithm of each softmax's denominator, with no derivative. Every
    `implementation` gives the same computation.
    """
    if implementation not in (None, "xla", "cudnn"):
        raise ValueError(f"implementation must be None, 'xla' or 'cudnn', not {implementation!r}")
    reach = () if local_window_size is None else as_integers(local_window_size)
    if len(reach) > 2 or any(side < 0 for side in reach):
        raise ValueError(f"local_window_size must be one or two counts, not {local_window_size}")
    lengths = (
        x if x is None else as_operand(x) for x in (query_seq_lengths, key_value_seq_lengths)
    )
    operands = _Operands(query, key, value, scale, bias, mask, *lengths)
    is_plain = all(x is None for x in operands[4:]) and not (reach or return_residual)
    if is_plain and offers("attention") and isinstance(scale, int | float | None):
        return _in_one_step(query, key, value, scale, bool(is_causal))
    return _attention(operands, bool(is_causal), reach, bool(return_residual))


@jit(static_argnums=(3, 4))
def _in_one_step(query: Any, key: Any, value: Any, scale: float | None, is_causal: bool) -> Array:
    """Use the device's own attention, if it takes these arrays."""

    def composed(query: Array, key: Array, value: Array) -> Array:
        return _attention(_Operands(query, key, value, scale), is_causal, (), False)

    factor = _arranged(_Operands(query, key, value, scale)).scale
    if query.dtype.itemsize != 2 or query.shape[-1] not in FEATURES or not query.size * key.size:
        return composed(query, key, value)
    arrays = [lax.broadcast_to_rank(x, 4) for x in (query, key, value)]
    params = {"scale": float(factor), "is_causal": is_causal, "composed": composed}
    return bind(attention, arrays, params)[0].reshape(query.shape)


def _arranged(given: _Operands) -> _Operands:
    """Check a call's arrays, and give them the axes of `_Operands`."""
    query, key, value = (lax.broadcast_to_rank(x, 4) for x in given[:3])
    (batch, rows, heads, features), (_, columns, shared, _) = query.shape[:4], key.shape[:4]
    if not (batch, columns, shared, features) == key.shape == value.shape or heads % shared:
        raise ValueError(
            f"query {query.shape}, key {key.shape} and value {value.shape} must agree in batch and "
            "features, the last two in all axes, and their heads must divide the query's"
        )
    if not query.dtype == key.dtype == value.dtype or kind_of(query.dtype) != "f":
        raise ValueError(f"attention needs floats of one dtype, not {[x._type for x in given[:3]]}")

    def grouped(x: Array) -> Array:
        groups = (shared, heads // shared) if x.shape[1] > 1 else (1, 1)
        return x.reshape(len(x), *groups, *x.shape[2:])

    def table(name: str, x: Array | None, kinds: str, shape: tuple[int, ...]) -> Array | None:
        if x is None:
            return None
        noun = {"b": "booleans", "iu": "integers"}.get(kinds, "real numbers")
        fits = all(a in (1, b) for a, b in zip(x.shape[::-1], shape[::-1], strict=False))
        if kind_of(x.dtype) not in kinds or x.ndim > len(shape) or not fits:
            raise ValueError(f"{name} must be {noun} that broadcast to {shape}, not {x._type}")
        return grouped(lax.broadcast_to_rank(x, 4) if len(shape) > 1 else x.reshape(-1, 1, 1, 1))

    return _Operands(
        grouped(query.swapaxes(1, 2)),
        key.swapaxes(1, 2),
        value.swapaxes(1, 2),
        1 / math.sqrt(features) if given.scale is None else given.scale,
        table("bias", given.bias, "biuf", (batch, heads, rows, columns)),
        table("mask", given.mask, "b", (batch, heads, rows, columns)),
        table("query_seq_lengths", given.query_lengths, "iu", (batch,)),
        table("key_value_seq_lengths", given.key_lengths, "iu", (batch,)),
    )


def _block(x: _Operands, corner: Any, before: Any, after: Any) -> tuple[Array, Array]:
    """Attend with the queries and keys from a corner on. Return the log-denominators too."""
    wide, (*stack, heads, rows, features) = summing_dtype(x.query.dtype), x.query.shape
    scores = x.query.reshape(*stack, heads * rows, features).astype(wide) @ x.key.astype(wide).mT
    scores = scores.reshape(*stack, heads, rows, x.key.shape[-2]) * xp.asarray(x.scale, wide)
    scores = scores if x.bias is None else scores + x.bias.astype(wide)
    row = (xp.arange(rows, dtype=xp.int32) + corner[0])[:, None]
    column = xp.arange(scores.shape[-1], dtype=xp.int32) + corner[1]
    for visible in (
        x.mask,
        None if before is None else column >= row - before,
        None if after is None else column <= row + after,
        None if x.query_lengths is None else row < x.query_lengths,
        None if x.key_lengths is None else column < x.key_lengths,
    ):
        scores = scores if visible is None else xp.where(visible, scores, _hidden(wide))
    peak = lax.stop_gradient(scores).max(-1, keepdims=True, initial=-math.inf)
    terms = xp.exp(scores - peak)
    total = terms.sum(-1, keepdims=True)
    weights = (terms * (1 / total)).astype(x.value.dtype).reshape(*stack, heads * rows, len(column))
    return (weights @ x.value).reshape(x.query.shape), peak + xp.log(lax.stop_gradient(total))


def _hidden(dtype: Any) -> float:
    """Return the score of a masked key. It is finite, so that a row of them is not NaN."""
    return -0.7 * float(xp.finfo(dtype).max)


def _band(x: _Operands, start: int, stop: int, rows: int, before: Any, after: Any) -> list[Array]:
    """Loop over the blocks of some queries, reading no more keys than one of them can see."""
    columns = x.key.shape[-2]
    end = columns if after is None else min(stop + after, columns)
    width = end if before is None else min(before + rows + after, end)

    def cut(array: Any, first: Any, count: int, axis: int) -> Any:
        if array is None or array.shape[axis] == 1:
            return array
        return lax.dynamic_slice_in_dim(array, first, count, axis, allow_negative_indices=False)

    def step(top: Array) -> tuple[Array, Array]:
        left = 0 if width == end else (top - before).clip(0, end - width)
        key, value = (cut(array, left, width, -2) for array in (x.key, x.value))
        bias, mask = (cut(cut(array, top, rows, -2), left, width, -1) for array in (x.bias, x.mask))
        part = _Operands(cut(x.query, top, rows, -2), key, value, x.scale, bias, mask, *x[-2:])
        return checkpoint(_block, static_argnums=(2, 3))(part, (top, left), before, after)

    stacked = lax.map(step, xp.arange(start, stop, rows, dtype=xp.int32))
    return [lax.collapse(xp.moveaxis(blocks, 0, 3), 3, 5) for blocks in stacked]


@jit(static_argnums=(1, 2, 3))
def _attention(
    given: _Operands, is_causal: bool, reach: tuple[int, ...], with_residual: bool
) -> Any:
    x = _arranged(given)
    before, after = (reach[0], reach[-1]) if reach else (None, None)
    after, length = 0 if is_causal else after, x.query.shape[-2]
    scores_per_row = math.prod(x.query.shape[:3]) * x.key.shape[-2]
    rows = max(_BLOCK_ROWS, _BLOCK_SCORES // max(scores_per_row, 1))
    if rows >= length:
        result, residual = _block(x, (0, 0), before, after)
    else:
        bands = _BANDS if is_causal and not reach else 1
        edges = {length, *(length // rows * n // bands * rows for n in range(bands + 1))}
        spans = itertools.pairwise(sorted(edges))
        parts = [_band(x, a, b, min(rows, b - a), before, after) for a, b in spans]
        result, residual = (xp.concatenate(pieces, 3) for pieces in zip(*parts, strict=True))
        if reach or (is_causal and (x.mask is not None or x.key_lengths is not None)):
            # A query that sees no key weighs all alike, also those that its block did not read.
            mean = x.value.mean(-2, keepdims=True)[:, :, None]
            result = xp.where(residual == _hidden(residual.dtype), mean, result)
    if x.query_lengths is not None:
        result = xp.where(xp.arange(length)[:, None] < x.query_lengths, result, 0)
    result, residual = (xp.moveaxis(y, 3, 1) for y in (result, residual.astype(result.dtype)))
    result = result.reshape(given.query.shape)
    return (result, residual.reshape(result.shape[:-1])) if with_residual else result
