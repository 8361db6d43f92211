"""Finds connected components by a union-find, whose every step is parallel on a GPU.

Its nodes are runs: the longest stretches of set elements along the last axis, numbered from 1 in
order. A run's parent is never a later run, so a component's root is its first.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32, INT64
from afarray.core.trace import is_traced
from afarray.numpy.arguments import DTypeLike
from afarray.numpy.functional.kernels import kernel
from afarray.ops import indexing
from afarray.runtime.bind import apply
from afarray.scipy.compiling import compiled, has_loops_in_c
from afarray.scipy.ndimage.arguments import real_input, result_dtype
from afarray.scipy.stencils import view
from afarray.transforms.control import scan, while_loop

_JUMPS = 7  # along a path, in one pass

_IN_ORDER = kernel(
    "I numbers[n], I distances[directions], I runs[1]",
    "I labels[most]",
    Path(__file__).with_suffix(".c").read_text(encoding="utf-8"),
)


def generate_binary_structure(rank: int, connectivity: int) -> np.ndarray:
    """Return the neighbours that differ from the centre along at most `connectivity` axes.

    It is a NumPy array, since a structure must be known while a function is traced.
    """
    return np.asarray(abs(np.indices((3,) * rank) - 1).sum(0) <= max(connectivity, 1))


def _at(table: Array, places: Array) -> Array:
    return apply(indexing.gather, table, places)


def _flattened(parents: Array) -> Array:
    """Point each run at its root."""

    def jump(state: tuple[Array, Any]) -> tuple[Array, Any]:
        above = state[0]
        for _ in range(_JUMPS):
            above = _at(state[0], above)
        return above, xp.any(_at(above, above) != above)

    return while_loop(lambda state: state[1], jump, (parents, True))[0]


def _united(parents: Array, here: Array, there: Array) -> Array:
    """Join the runs that are at the same places of two arrays."""
    repeats = (here[1:] == here[:-1]) & (there[1:] == there[:-1])
    touches = (here[1:] > 0) & (there[1:] > 0) & ~repeats
    so_far = xp.cumsum(touches, dtype=parents.dtype)
    places, slots = xp.arange(1, len(here), dtype=parents.dtype), xp.where(touches, so_far - 1, -1)
    contacts = apply(indexing.scatter, xp.zeros_like(parents), places, slots, op="set", unique=True)

    def hook(state: tuple[Array, Any]) -> tuple[Array, Any]:
        """Put each root under the first that it touches. Two rounds halve their number."""
        a, b = (_at(state[0], _at(side, contacts)) for side in (here, there))
        early, late = xp.minimum(a, b), xp.where((a != b) & (contacts > 0), xp.maximum(a, b), -1)
        after = apply(indexing.scatter, state[0], early, late, op="minimum", unique=False)
        return _flattened(after), xp.any(after != state[0])

    return while_loop(lambda state: state[1], hook, (parents, True))[0]


def _in_parallel(numbers: Array, distances: np.ndarray, most: int) -> Array:
    """Return each run's label."""
    parents = own = xp.arange(most, dtype=numbers.dtype)
    if len(distances):
        reach = int(distances.max())
        padded = xp.pad(numbers, (reach, 0))

        def unite(parents: Array, start: Any) -> tuple[Array, None]:
            return _united(parents, numbers, view(padded, [start], numbers.shape)), None

        parents = scan(unite, parents, reach - distances)[0]
    return _at(xp.cumsum(parents == own, dtype=numbers.dtype) - 1, parents)


@compiled
def components(x: Array, *, structure: np.ndarray) -> tuple[Array, Array]:
    """Return the labels and their number."""
    # One unset element before each line keeps it apart from both its neighbours in memory.
    shape = tuple(extent + 1 for extent in x.shape)
    size, strides = math.prod(shape), np.cumprod([1, *shape[:0:-1]])[::-1]
    dtype = INT32 if size < 2**30 else INT64
    offsets = np.argwhere(structure)[: structure.sum() // 2] - 1
    in_line = ~offsets[:, :-1].any(1)
    distances = -offsets[~in_line] @ strides

    is_set = xp.pad(x.astype(bool), (1, 0)).ravel()
    starts = is_set & ~xp.roll(is_set, 1) if in_line.any() else is_set
    so_far = xp.cumsum(starts, dtype=dtype)
    numbers = xp.where(is_set, so_far, 0)
    most = 1 + (size // 2 if in_line.any() else size)  # of runs, and of contacts in one direction
    if has_loops_in_c(x.device):
        labels = _IN_ORDER(numbers, distances.astype(dtype), so_far[-1:], most=most)
    else:
        labels = _in_parallel(numbers, distances, most)
    labelled = _at(labels, numbers.reshape(shape)[(slice(1, None),) * x.ndim])
    return labelled, labelled.max()


def label(input: ArrayLike, structure: Any = None, output: DTypeLike = None) -> tuple[Array, Any]:
    """Number the connected groups of non-zero elements from 1, in the order in which they begin.

    Return the labels and their number, which is an `int` unless it is traced.
    """
    x = real_input(input)
    structure = generate_binary_structure(x.ndim, 1) if structure is None else structure
    structure = np.array(structure).astype(bool)
    if structure.ndim != x.ndim:
        raise RuntimeError("structure and input must have equal rank")
    if structure.shape != (3,) * x.ndim or (structure != np.flip(structure)).any():
        raise ValueError("structure must be symmetric, with 3 elements along each axis")
    if x.ndim and x.size:
        labels, count = components(x, structure=structure)
    else:
        labels, count = (x != 0).astype(INT32), xp.count_nonzero(x)
    dtype = result_dtype(output, labels.dtype)
    if is_traced(count):
        return labels.astype(dtype), count
    if np.asarray(total := int(count)).astype(dtype) != total:
        raise RuntimeError(f"{dtype} cannot hold {total} labels")
    return xp.asarray(labels, dtype), total
