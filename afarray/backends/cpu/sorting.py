"""The ordering primitives, from NumPy's vectorised sort and partition, on all usable cores.

Those two are several times quicker than NumPy's stable sort, so stability is added around them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from afarray.backend_api import together, usable_cores

_BLOCK = 2**17  # elements that stay in a core's cache, and that repay starting a thread
_FEW = 512  # elements that the stable sort orders in less time than a few more calls take
_PARTITIONS = 6  # of one row, which take about as long as sorting it


def _by_rows(fill: Callable[..., None], width: int, dtype: Any, *operands: Any) -> np.ndarray:
    """Return rows of `width`, with `fill(result, *operands, cores)` called on blocks of them."""
    x = operands[0]
    result = np.empty((*x.shape[:-1], width), dtype)
    if not result.size:
        return result
    matrices = [each.reshape(-1, each.shape[-1]) for each in (result, *operands)]
    if x.size <= _BLOCK:
        fill(*matrices, 1)
        return result
    starts = range(0, len(matrices[0]), max(_BLOCK // x.shape[-1], 1))
    blocks = [[each[start : start + starts.step] for each in matrices] for start in starts]
    cores = usable_cores()
    together([partial(fill, *block, cores // len(blocks)) for block in blocks], cores)
    return result


def _sort_in_place(rows: np.ndarray, cores: int) -> None:
    if rows.dtype == np.float16:  # which NumPy 2.4 missorts with AVX-512, if many are equal
        _sort_in_place(wide := rows.astype(np.float32), cores)
        return np.copyto(rows, wide)
    if cores < 2 or rows.size <= _BLOCK:
        return rows.sort()
    middle = rows.shape[1] // 2
    rows.partition(middle)
    halves = rows[:, :middle], rows[:, middle:]
    return together([partial(_sort_in_place, half, -(-cores // 2)) for half in halves], 2)


def _keys(x: np.ndarray) -> np.ndarray:
    """Return integers that order as the values do."""
    if x.dtype.kind != "f":
        return x
    bits = x.view(f"i{x.itemsize}")
    largest, sign = np.iinfo(bits.dtype).max, bits >> (8 * x.itemsize - 1)
    keys = bits & largest
    keys ^= sign
    keys -= sign
    np.copyto(keys, largest, where=np.isnan(x))
    return keys


def _sort(result: np.ndarray, x: np.ndarray, cores: int) -> None:
    """Only zeros and NaNs can tie and yet differ, so those are put back as they came."""
    result[...] = x
    if x.dtype.kind != "f":
        return result.sort(stable=True) if x.itemsize <= 2 else _sort_in_place(result, cores)
    has_negative_zero = result.view(f"i{x.itemsize}").min() == -(1 << 8 * x.itemsize - 1)
    _sort_in_place(result, cores)
    if has_negative_zero:
        result[result == 0] = x[x == 0]
    if np.isnan(result[:, -1]).any():
        result[np.isnan(result)] = x[np.isnan(x)]
    return None


def _argsort(result: np.ndarray, x: np.ndarray, cores: int) -> None:
    """Sort words that hold a position, under as many of its key's leading bits as fit."""
    keys = _keys(x)
    if x.itemsize <= 2:  # for which the stable sort is a radix sort
        result[...] = np.argsort(keys, stable=True)
        return
    length, least, words = x.shape[1], keys.min(), result.view(np.uint64)
    room = (length - 1).bit_length()
    dropped = max((int(keys.max()) - int(least)).bit_length() + room - 64, 0)
    np.subtract(keys, least, out=words, dtype=np.uint64, casting="unsafe")
    if dropped:
        words >>= dropped
    words <<= room
    words |= np.arange(length, dtype=np.uint64)
    _sort_in_place(words, cores)
    if dropped:
        tied = np.zeros(x.shape, bool)
        np.less(words[:, 1:] ^ words[:, :-1], 1 << room, out=tied[:, 1:])
        tied[:, :-1] |= tied[:, 1:]
    words &= (1 << room) - 1
    if dropped:
        places = np.flatnonzero(tied)
        rows, found = places // length, result.take(places)
        result.put(places, found[np.lexsort((keys[rows, found], rows))])


def sort(x: Any) -> np.ndarray:
    return np.sort(x, stable=True) if x.size <= _FEW else _by_rows(_sort, x.shape[-1], x.dtype, x)


def argsort(x: Any) -> np.ndarray:
    if x.size <= _FEW:
        return np.argsort(x, stable=True).astype(np.int64, copy=False)
    return _by_rows(_argsort, x.shape[-1], np.int64, x)


def partition(x: Any, *, rank: int) -> np.ndarray:
    def fill(result: np.ndarray, x: np.ndarray, cores: int) -> None:
        result[...] = x
        result.partition(rank)

    return _by_rows(fill, x.shape[-1], x.dtype, x)


def argpartition(x: Any, *, rank: int) -> np.ndarray:
    def fill(result: np.ndarray, x: np.ndarray, cores: int) -> None:
        result[...] = np.argpartition(x, rank)

    return _by_rows(fill, x.shape[-1], np.int64, x)


def _at_ranks(result: np.ndarray, x: np.ndarray, ranks: np.ndarray, cores: int) -> None:
    """NumPy's partition is vectorised only for one rank at a time."""
    rows = np.array(x, order="C")
    if x.shape[1] <= _FEW or len(wanted := sorted(set(ranks.ravel().tolist()))) > _PARTITIONS:
        _sort_in_place(rows, cores)
    else:
        for settled, rank in zip([-1, *wanted], wanted, strict=False):
            rows[:, settled + 1 :].partition(rank - settled - 1)
    result[...] = rows[np.arange(len(rows))[:, None], ranks]


def at_ranks(x: Any, ranks: Any) -> np.ndarray:
    return _by_rows(_at_ranks, ranks.shape[-1], x.dtype, x, ranks)


def _top_k(result: np.ndarray, x: np.ndarray, cores: int) -> None:
    k = result.shape[1]
    least = np.partition(x, -k)[:, -k, None]
    chosen = ~(x < least)
    if np.count_nonzero(chosen) > result.size:  # some tie with the least, and the first ones win
        keys, least = _keys(x), _keys(least)
        chosen, tied = keys > least, keys == least
        chosen |= tied & (tied.cumsum(1) <= k - chosen.sum(1, keepdims=True))
    places, rows = np.flatnonzero(chosen).reshape(-1, k) % x.shape[1], np.arange(len(x))[:, None]
    _argsort(result, ~_keys(x[rows, places]), cores)
    result[...] = places[rows, result]


def top_k(x: Any, *, k: int) -> np.ndarray:
    return _by_rows(_top_k, k, np.int64, x)


def _flatnonzero(result: np.ndarray, mask: np.ndarray, fill: np.ndarray, cores: int) -> None:
    for positions, row, padding in zip(result, mask, fill, strict=True):
        found = np.flatnonzero(row)[: len(positions)]
        positions[: len(found)], positions[len(found) :] = found, padding


def flatnonzero(mask: Any, fill: Any, *, size: int) -> np.ndarray:
    return _by_rows(_flatnonzero, size, np.int64, mask, fill)
