"""Geometric transformations, which take each result from a spline of some `order`."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType
from afarray.core.trace import is_traced
from afarray.core.types import Shape
from afarray.numpy.arguments import DTypeLike, as_axes, as_shape
from afarray.numpy.known import known_anywhere
from afarray.runtime.bind import convert
from afarray.scipy.compiling import compiled
from afarray.scipy.ndimage.arguments import (
    Reals,
    per_axis,
    real_input,
    result_dtype,
    saturated,
    unfused,
    working_dtype,
)
from afarray.scipy.ndimage.splines import check_spline, interpolate


class _Spline(NamedTuple):
    """How to interpolate."""

    order: int
    mode: str
    prefilter: bool
    dtype: DType

    def values(self, x: Array, places: list[Array], cval: Array) -> Array:
        is_copied = not self.order and x.dtype == self.dtype  # so that large integers stay exact
        x = x if is_copied else convert(x, working_dtype(x.dtype, self.dtype))
        cval = self.rounded(cval) if is_copied else convert(cval, x.dtype)
        return interpolate(x, places, cval, self.order, self.mode, self.prefilter)

    def rounded(self, x: Array) -> Array:
        if self.dtype.kind in "iu" and x.dtype.kind == "f":
            x = x + xp.where(x > 0, 0.5, -0.5)
        return saturated(x, self.dtype)


def _spline(x: Array, output: DTypeLike, order: int, mode: str, prefilter: bool) -> _Spline:
    check_spline(order, mode)
    if not x.ndim:
        raise RuntimeError("the input must have at least one axis")
    return _Spline(int(order), mode, bool(prefilter), result_dtype(output, x.dtype))


@compiled
def _at_places(x: Array, places: Array, cval: Array, *, spline: _Spline) -> Array:
    places = convert(places, working_dtype(places.dtype, x.real.dtype))
    return spline.rounded(spline.values(x, list(places), cval))


@compiled
def _affine(
    x: Array,
    matrix: Array,
    offset: Array,
    cval: Array,
    *,
    axes: Shape,
    shape: Shape,
    spline: _Spline,
) -> Array:
    """Transform some axes, which become those of `shape`."""
    grid, places = xp.indices(shape, matrix.dtype, sparse=True), []
    for row, place in zip(matrix, offset, strict=True):
        for steps, factor in zip(grid, row, strict=True):
            place = place + unfused(steps * factor)  # the last bit decides what is outside
        places.append(place)
    leading = range(len(axes))
    values = spline.rounded(spline.values(xp.moveaxis(x, axes, leading), places, cval))
    return values if len(axes) == x.ndim else xp.moveaxis(values, leading, axes)


@compiled
def _axis_by_axis(x: Array, terms: Array, cval: Array, *, shape: Shape, spline: _Spline) -> Array:
    """Along each axis, element `i` comes from `(i + before) * scale + after`."""
    for axis, (before, scale, after) in enumerate(terms.T):
        place = unfused((xp.arange(shape[axis], dtype=terms.dtype) + before) * scale) + after
        x = xp.moveaxis(spline.values(xp.moveaxis(x, axis, 0), [place], cval), 0, axis)
    return spline.rounded(x)


def _terms(rank: int, *terms: Any) -> Array:
    return xp.asarray([per_axis(term, rank) for term in terms], float)


def map_coordinates(
    input: ArrayLike,
    coordinates: ArrayLike,
    output: DTypeLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: ArrayLike = 0.0,
    prefilter: bool = True,
) -> Array:
    """Interpolate at `coordinates`, which holds an array of places for each axis of the input."""
    x, places = xp.asarray(input), real_input(coordinates)
    spline = _spline(x, output, order, mode, prefilter)
    if places.shape[:1] != (x.ndim,):
        raise RuntimeError(f"coordinates of shape {places.shape} do not suit {x.ndim} axes")
    return _at_places(x, places, cval, spline=spline)


def affine_transform(
    input: ArrayLike,
    matrix: ArrayLike,
    offset: Any = 0.0,
    output_shape: Shape | None = None,
    output: DTypeLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: ArrayLike = 0.0,
    prefilter: bool = True,
) -> Array:
    """Interpolate at `matrix @ index + offset` for each index of the result.

    A vector stands for a diagonal matrix. A homogeneous matrix holds the offset in its last column.
    """
    x, matrix = xp.asarray(input), xp.asarray(matrix, float)
    spline, rank = _spline(x, output, order, mode, prefilter), x.ndim
    shape = x.shape if output_shape is None else as_shape(output_shape)
    if matrix.shape in ((rank, rank + 1), (rank + 1, rank + 1)):
        last = xp.asarray([0] * rank + [1])
        if known_anywhere(lambda row, last: row != last, matrix[rank:], last):
            raise ValueError(f"the last row of a homogeneous matrix must be {[0] * rank + [1]}")
        matrix, offset = matrix[:rank, :rank], matrix[:rank, rank]
    offset = xp.asarray(per_axis(offset, rank), float)
    if matrix.shape == (rank,) == (len(shape),):
        terms = _terms(rank, offset / matrix, matrix, 0)
        return _axis_by_axis(x, terms, cval, shape=shape, spline=spline)
    if matrix.shape != (rank, len(shape)):
        raise RuntimeError(f"a matrix of shape {matrix.shape} cannot map {shape} into {x.shape}")
    return _affine(x, matrix, offset, cval, axes=tuple(range(rank)), shape=shape, spline=spline)


def shift(
    input: ArrayLike,
    shift: Any,
    output: DTypeLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: ArrayLike = 0.0,
    prefilter: bool = True,
) -> Array:
    """Move the contents by `shift` elements along each axis."""
    x = xp.asarray(input)
    spline = _spline(x, output, order, mode, prefilter)
    terms = _terms(x.ndim, [-step for step in per_axis(shift, x.ndim)], 1, 0)
    return _axis_by_axis(x, terms, cval, shape=x.shape, spline=spline)


def zoom(
    input: ArrayLike,
    zoom: Reals,
    output: DTypeLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: ArrayLike = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    """Scale each axis, keeping the end elements' centres, or with `grid_mode` their edges."""
    x = xp.asarray(input)
    spline = _spline(x, output, order, mode, prefilter)
    shape = as_shape(np.rint(np.multiply(x.shape, per_axis(zoom, x.ndim))).astype(int))
    if grid_mode and mode in ("constant", "wrap"):
        warnings.warn(f"with grid_mode, 'grid-{mode}' suits better than {mode!r}", stacklevel=2)
    ends, half = (0, 0.5) if grid_mode else (1, 0)
    pairs = zip(x.shape, shape, strict=True)
    scales = [(old - ends) / (new - ends) if new != ends else 1 for old, new in pairs]
    return _axis_by_axis(x, _terms(x.ndim, half, scales, -half), cval, shape=shape, spline=spline)


def rotate(
    input: ArrayLike,
    angle: Any,
    axes: tuple[int, int] = (1, 0),
    reshape: bool = True,
    output: DTypeLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: ArrayLike = 0.0,
    prefilter: bool = True,
) -> Array:
    """Turn about the centre by `angle` degrees, in the plane of two axes.

    With `reshape` the result grows to hold all of the input, so the angle cannot be traced.
    """
    from scipy.special import cosdg, sindg

    x = xp.asarray(input)
    plane = tuple(sorted(as_axes(axes, x.ndim)))
    if len(plane) != 2:
        raise ValueError(f"axes must name exactly two axes, not {axes}")
    spline, (height, width) = (
        _spline(x, output, order, mode, prefilter),
        (x.shape[n] for n in plane),
    )
    library: Any = np
    if is_traced(angle) and not reshape:
        turn = xp.deg2rad(xp.asarray(angle, float))
        library, cos, sin = xp, xp.cos(turn), xp.sin(turn)
    else:  # where right angles are exact
        cos, sin = cosdg(float(angle)), sindg(float(angle))
    matrix, shape = library.asarray([[cos, sin], [-sin, cos]]), as_shape((height, width))
    if reshape:
        corners = matrix @ np.array([[0, 0, height, height], [0, width, 0, width]])
        shape = as_shape((np.ptp(corners, axis=1) + 0.5).astype(int))
    old, new = ((library.asarray(sides) - 1) / 2 for sides in ((height, width), shape))
    operands = xp.asarray(matrix, float), xp.asarray(old - matrix @ new, float)
    return _affine(x, *operands, cval, axes=plane, shape=shape, spline=spline)
