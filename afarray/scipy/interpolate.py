"""Interpolation on a grid, as in `scipy.interpolate`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.trace import is_traced
from afarray.numpy.known import known_anywhere
from afarray.numpy.promotion import promote_inexact
from afarray.runtime.eager import staged
from afarray.tree_util import register_pytree_node_class

__all__ = ["RegularGridInterpolator"]


@register_pytree_node_class
class RegularGridInterpolator:
    """A function given by `values` at every combination of `points`. It is a pytree.

    `method` is "linear" or "nearest". Outside the grid it gives `fill_value`, or with None
    extrapolates. As in JAX, `bounds_error` is off by default; it cannot check traced points.
    """

    def __init__(
        self,
        points: Sequence[ArrayLike],
        values: ArrayLike,
        method: str = "linear",
        bounds_error: bool = False,
        fill_value: ArrayLike = math.nan,
    ) -> None:
        self.grid, self.values = tuple(map(xp.asarray, points)), xp.asarray(values)
        self.method, self.bounds_error, self.fill_value = _known(method), bounds_error, fill_value
        shapes = [x.shape for x in self.grid]
        if shapes != [(n,) for n in self.values.shape[: len(shapes)] if n]:
            raise ValueError(f"points of shapes {shapes} do not fit values of {self.values.shape}")
        if any(known_anywhere(_turns, x) for x in self.grid):
            raise ValueError("the points along each axis must be strictly ascending or descending")

    def tree_flatten(self) -> tuple[Any, Any]:
        return (self.grid, self.values, self.fill_value), (self.method, self.bounds_error)

    @classmethod
    def tree_unflatten(cls, static: Any, leaves: Any) -> Self:
        self = object.__new__(cls)
        (self.grid, self.values, self.fill_value), (self.method, self.bounds_error) = leaves, static
        return self

    def __call__(self, xi: ArrayLike, method: str | None = None) -> Array:
        """Interpolate at points whose coordinates lie along the last axis, or are a tuple."""
        count = len(self.grid)
        if isinstance(xi, tuple):
            xi = xp.stack(xp.broadcast_arrays(*xi), -1)
        elif (xi := xp.asarray(xi)).ndim < 2:
            xi = xi.reshape(-1, count)
        if xi.shape[-1:] != (count,):
            raise ValueError(f"points of shape {xi.shape} do not have {count} coordinates")
        nearest = _known(method or self.method) == "nearest"
        result, outside = _interpolate(nearest, xi, self.values, *self.grid)
        if self.bounds_error and is_traced(outside):
            raise TypeError("bounds_error=True cannot check traced points; use fill_value")
        if self.bounds_error and outside.any():
            raise ValueError("one of the requested xi is out of bounds")
        return result if self.fill_value is None else xp.where(outside, self.fill_value, result)


def _known(method: str) -> str:
    if method not in ("linear", "nearest"):
        raise ValueError(f"method must be 'linear' or 'nearest', not {method!r}")
    return method


def _turns(x: Any) -> Any:
    return ~((x[1:] > x[:-1]).all() | (x[1:] < x[:-1]).all())


@staged("xi", "values", "grid")
def _interpolate(nearest: bool, xi: Array, values: Array, *grid: Array) -> tuple[Array, Array]:
    (values,), trailing = promote_inexact(values), (..., *[None] * (values.ndim - len(grid)))
    sides, outside = [], xp.zeros(xi.shape[:-1], bool)
    for axis, knots in enumerate(grid):
        x, knots = promote_inexact(xi[..., axis], knots)
        falls = knots[0] > knots[-1]
        knots = xp.where(falls, knots[::-1], knots)
        outside |= (x < knots[0]) | (x > knots[-1])
        right = xp.searchsorted(knots, x).clip(1, len(knots) - 1)
        left = xp.maximum(right - 1, 0)
        share = (x - knots[left]) / xp.where(left < right, knots[right] - knots[left], math.inf)
        left, right = (xp.where(falls, len(knots) - 1 - place, place) for place in (left, right))
        closest = xp.where(share > 0.5, right, left), xp.where(xp.isnan(x), x, 1)
        sides.append([closest] if nearest else [(left, 1 - share), (right, share)])
    terms = (
        values[tuple(place for place, _ in corner)]
        * xp.asarray(math.prod(w for _, w in corner))[trailing]
        for corner in itertools.product(*sides)
    )
    return sum(terms, next(terms)), outside[trailing]
