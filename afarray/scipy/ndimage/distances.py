"""Distances to the nearest zero, found exactly and one axis at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT64, INT32
from afarray.numpy.arguments import narrow, refuse_out
from afarray.ops import reductions
from afarray.runtime.bind import apply
from afarray.scipy.compiling import compiled
from afarray.scipy.ndimage.arguments import Reals, per_axis
from afarray.scipy.stencils import along, view
from afarray.transforms.control import while_loop

_STEPS_PER_PASS = 8  # in each direction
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
    """Look ever further along an axis, until a step alone is longer than every distance.

    `found` holds the distances, and perhaps the flat indices that they lead to.
    """
    extend, shape = _METRICS[metric], found[0].shape
    reach = shape[axis] + _STEPS_PER_PASS
    # Beyond an edge lies that edge again, further away, so it never wins.
    padded = [xp.pad(x, {axis: reach}, "edge") for x in found]

    def look(state: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
        done, best = state
        for n, sign in itertools.product(range(_STEPS_PER_PASS), (-1, 1)):
            step = done + n + 1
            corner = [reach + sign * step if other == axis else 0 for other in range(len(shape))]
            distance, *index = (view(x, corner, shape) for x in padded)
            distance = extend(distance, step * spacing)
            wins = distance <= best[0] if sign < 0 else distance < best[0]  # the earlier of two
            best = [xp.where(wins, *pair) for pair in zip([distance, *index], best, strict=True)]
        return done + _STEPS_PER_PASS, best

    def may_improve(state: tuple[Array, list[Array]]) -> Array:
        done, best = state
        return (done < shape[axis] - 1) & xp.any(best[0] >= extend(0, (done + 1) * spacing))

    return while_loop(may_improve, look, (0, found))[1]


@compiled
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
