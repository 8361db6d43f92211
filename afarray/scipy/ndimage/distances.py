"""Distances to the nearest zero, found exactly and one axis at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT64, INT32
from afarray.core.types import Shape
from afarray.numpy.arguments import narrow, refuse_out
from afarray.ops import reductions
from afarray.runtime.bind import apply
from afarray.scipy.ndimage.arguments import Reals, per_axis
from afarray.scipy.stencils import along
from afarray.transforms.jit import jit

# What a distance becomes by a step along another axis. Euclidean ones are kept squared.
_METRICS: dict[str, Callable[[Any, Any], Array]] = {
    "euclidean": lambda distance, step: distance + step * step,
    "chessboard": xp.maximum,
    **dict.fromkeys(["taxicab", "cityblock", "manhattan"], xp.add),
}


def _nearest_in_line(zeros: Array, axis: int) -> Array:
    """Return the signed steps to the nearest zero of each line: its length or more, if none."""
    extent = zeros.shape[axis]
    places = along(xp.arange(extent, dtype=INT32), axis, zeros.ndim)

    def since_last(zeros: Array) -> Array:
        marks = xp.where(zeros, places, -extent)
        return places - apply(reductions.cumulate, marks, axis=axis, op="maximum")

    back, ahead = since_last(zeros), xp.flip(since_last(xp.flip(zeros, axis)), axis)
    return xp.where(back <= ahead, -back, ahead)


def _spread(found: list[Array], axis: int, spacing: Array, metric: str) -> list[Array]:
    """Let each element take the best of its line, once the step to that is added.

    `found` holds the distances, and perhaps the flat indices that they lead to. An element's best
    never lies before its predecessor's. So among all pairs of a block of takers and a block of
    givers, only a staircase counts, and the blocks' first elements show where it runs.
    """
    distances = xp.moveaxis(found[0], axis, -1)
    shape, extent = distances.shape, distances.shape[-1]
    size = 2 * 4 ** (extent.bit_length() // 5)  # near the root, where the work is least
    count = -(-extent // size)
    blocks = xp.pad(distances.reshape(-1, extent), {1: (0, -extent % size)}, constant_values=np.inf)
    blocks = blocks.reshape(-1, count, size)
    lines, numbers = xp.arange(len(blocks))[:, None], xp.arange(count, dtype=INT32)

    def places(block_numbers: Array) -> Array:
        return block_numbers[..., None] * size + xp.arange(size, dtype=INT32)

    def offers(takers: Array, givers: Array, distances: Array) -> Array:
        steps = takers.astype(spacing.dtype) - givers.astype(spacing.dtype)
        return _METRICS[metric](distances, abs(steps) * spacing)

    def least(values: Array, none: Any) -> Array:
        """Combine the steps of the staircase that have the same takers."""
        empty = xp.full(blocks.shape, none, values.dtype)
        return empty.at[lines, takers].min(values, mode="promise_in_bounds")

    firsts = offers(numbers * size, places(numbers)[..., None], blocks[..., None]).min(2).argmin(1)
    starts = numbers + apply(reductions.cumulate, firsts.astype(INT32), axis=1, op="maximum")
    stairs = xp.arange(2 * count - 1, dtype=INT32)
    takers = (starts[..., None] <= stairs).sum(1, INT32).clip(1) - 1
    givers = (stairs - takers).clip(0, count - 1)
    given = blocks.at[lines, givers].get(mode="promise_in_bounds")
    pairs = offers(places(takers)[:, :, None], places(givers)[..., None], given[..., None])
    if len(found) == 1:
        return [_as_lines(least(pairs.min(2), np.inf), shape, axis)]
    best = pairs.argmin(2).astype(INT32)
    winners = givers[..., None] * size + best
    offered = offers(places(takers), winners, xp.take_along_axis(given, best, 2, mode="clip"))
    lowest = least(offered, np.inf)
    wins = offered == lowest.at[lines, takers].get(mode="promise_in_bounds")
    winners = _as_lines(least(xp.where(wins, winners, extent), extent), shape, axis)
    return [
        _as_lines(lowest, shape, axis),
        xp.take_along_axis(found[1], winners, axis, mode="clip"),
    ]


def _as_lines(blocks: Array, shape: Shape, axis: int) -> Array:
    return xp.moveaxis(blocks.reshape(len(blocks), -1)[:, : shape[-1]].reshape(shape), -1, axis)


@functools.partial(jit, static_argnames=("metric", "indexed"))  # or the pairs would be stored
def _transform(x: Array, spacings: Array, *, metric: str, indexed: bool) -> list[Array]:
    """Return the distances, and if `indexed` where they lead. With no zero, both are SciPy's."""
    # The longest axis is the best to scan, but the order of the axes decides ties.
    first = 0 if indexed else int(np.argmax(x.shape))
    steps = _nearest_in_line(x == 0, first)
    lengths = _METRICS[metric](0, abs(steps).astype(spacings.dtype) * spacings[first])
    found = [xp.where(abs(steps) < x.shape[first], lengths, np.inf)]
    if indexed:
        found.append(
            xp.arange(x.size).reshape(x.shape) + steps.astype(int) * math.prod(x.shape[1:])
        )
    for axis in range(x.ndim):
        if axis != first and x.size:
            found = _spread(found, axis, spacings[axis], metric)
    lost, places = xp.isinf(found[0]), xp.indices(x.shape, INT32, sparse=True)
    if metric == "euclidean":
        outside = [-(axis == 0) for axis in range(x.ndim)]
        squares = (((p - o) * s) ** 2 for p, o, s in zip(places, outside, spacings, strict=True))
        distances = xp.sqrt(xp.where(lost, sum(squares), found[0])).astype(spacings.dtype)
    else:
        outside, distances = list(places), xp.where(lost, -1, found[0]).astype(INT32)
    if not indexed:
        return [distances]
    pairs = zip(outside, xp.unravel_index(found[1], x.shape), strict=True)
    return [distances, xp.stack([xp.where(lost, *pair) for pair in pairs]).astype(INT32)]


def _results(x: Array, spacings: Array, metric: str, distances: bool, indices: bool) -> Any:
    if not distances and not indices:
        raise RuntimeError("at least one of return_distances and return_indices must be True")
    results = _transform(x, spacings, metric=metric, indexed=bool(indices))
    return tuple(results) if distances and indices else results[-1]


def distance_transform_edt(
    input: ArrayLike,
    sampling: Reals | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: None = None,
    indices: None = None,
) -> Any:
    """Return each element's Euclidean distance to the nearest zero, that zero's index, or both.

    `sampling` is the spacing of the elements along each axis.
    """
    refuse_out(indices if distances is None else distances)
    x = xp.atleast_1d(input)
    spacings = xp.asarray(per_axis(1 if sampling is None else sampling, x.ndim), narrow(FLOAT64))
    return _results(x, abs(spacings), "euclidean", return_distances, return_indices)


def distance_transform_cdt(
    input: ArrayLike,
    metric: str = "chessboard",
    return_distances: bool = True,
    return_indices: bool = False,
    distances: None = None,
    indices: None = None,
) -> Any:
    """As `distance_transform_edt`, in whole steps of the "chessboard" or "taxicab" metric."""
    refuse_out(indices if distances is None else distances)
    if not isinstance(metric, str) or metric not in _METRICS.keys() - {"euclidean"}:
        raise ValueError(f"metric must be 'chessboard' or 'taxicab', not {metric!r}")
    x = xp.atleast_1d(input)
    spacings = xp.ones(x.ndim, "f4" if sum(x.shape) < 2**24 else float)
    return _results(x, spacings, metric, return_distances, return_indices)
