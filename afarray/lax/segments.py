"""Reductions of the rows that share a number, as in `jax.ops`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.trace import is_traced
from afarray.lax.indexing import GatherScatterMode
from afarray.numpy.indexing.bounds import as_signed, known_extremes
from afarray.ops import indexing, reductions
from afarray.runtime.bind import apply, filled
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = ["segment_max", "segment_min", "segment_prod", "segment_sum"]


@staged("data", "ids")
def _reduce(
    op: str, data: Array, ids: Array, count: int, unique: bool, bucket: Any, mode: Any
) -> Array:
    if ids.dtype.kind not in "iu" or ids.shape != data.shape[: ids.ndim]:
        raise TypeError(
            f"segment_ids must be an integer for each row of {data.shape}, not {ids._type}"
        )
    if count < 0 or (bucket is not None and bucket < 1):
        raise ValueError(f"cannot make {count} segments with a bucket_size of {bucket}")
    ids, shape = as_signed(ids, count), (count, *data.shape[ids.ndim :])
    indices = [ids.clip(0, count - 1) if GatherScatterMode(mode) == GatherScatterMode.CLIP else ids]
    if bucket:
        indices.insert(0, xp.arange(ids.size).reshape(ids.shape) // bucket)
        shape = (-(-ids.size // bucket), *shape)
    start = filled(reductions.identity(op, data.dtype), shape, data.dtype)
    result = apply(indexing.scatter, start, data, *indices, op=op, unique=bool(unique))
    return apply(reductions.reduce, result, axes=(0,), op=op) if bucket else result


def _segment(name: str, op: str, noun: str) -> Callable[..., Array]:
    def function(
        data: ArrayLike,
        segment_ids: ArrayLike,
        num_segments: int | None = None,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        bucket_size: int | None = None,
        mode: str | None = None,
    ) -> Array:
        """Return the {} of the rows that have each number in `segment_ids`.

        A row whose number is out of range is dropped, unless `mode` is "clip". Each run of
        `bucket_size` rows is reduced by itself first. The two promises never change the result.
        """
        if num_segments is None:
            if is_traced(ids := as_operand(segment_ids)):
                raise TypeError(f"{name} needs a fixed num_segments where segment_ids is traced")
            num_segments = max((*(known_extremes(ids) or ()), -1)) + 1
        count = operator.index(num_segments)
        return _reduce(op, data, segment_ids, count, unique_indices, bucket_size, mode)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = str(function.__doc__).format(noun)
    return function


segment_sum = _segment("segment_sum", "add", "sum")
segment_prod = _segment("segment_prod", "multiply", "product")
segment_max = _segment("segment_max", "maximum", "largest")
segment_min = _segment("segment_min", "minimum", "smallest")
