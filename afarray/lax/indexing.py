"""Gathers and scatters of whole windows, whose axes are described by number."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypedDict, Unpack

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.lax.arguments import distinct_axes, matched, other_axes
from afarray.lax.shapes import broadcasted_iota
from afarray.numpy.arguments import as_shape
from afarray.numpy.indexing.bounds import as_signed
from afarray.runtime.bind import transpose
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = [
    "GatherDimensionNumbers", "GatherScatterMode", "ScatterDimensionNumbers", "gather",
    "index_take", "scatter", "scatter_add", "scatter_apply", "scatter_max", "scatter_min",
    "scatter_mul", "scatter_sub",
]  # fmt: skip


class GatherScatterMode(enum.StrEnum):
    """What becomes of a window that is partly out of range. The values are the modes of `.at`."""

    CLIP = "clip"
    FILL_OR_DROP = "fill"
    PROMISE_IN_BOUNDS = "promise_in_bounds"

    @classmethod
    def _missing_(cls, value: object) -> GatherScatterMode | None:
        return cls.FILL_OR_DROP if value in (None, "drop") else None


class GatherDimensionNumbers(NamedTuple):
    """The axes of a gather. The last axis of its indices holds the coordinates of each start."""

    offset_dims: Sequence[int]  # of the result, which run over a window
    collapsed_slice_dims: Sequence[int]  # of the operand, along which a window has no axis
    start_index_map: Sequence[int]  # of the operand, which the coordinates refer to
    operand_batching_dims: Sequence[int] = ()  # of the operand, which are paired with
    start_indices_batching_dims: Sequence[int] = ()  # these of the indices


class ScatterDimensionNumbers(NamedTuple):
    """As `GatherDimensionNumbers`, with the updates in the place of the result."""

    update_window_dims: Sequence[int]
    inserted_window_dims: Sequence[int]
    scatter_dims_to_operand_dims: Sequence[int]
    operand_batching_dims: Sequence[int] = ()
    scatter_indices_batching_dims: Sequence[int] = ()


class Options(TypedDict, total=False):
    """The keywords of every scatter. By default a window that is partly out of range is dropped."""

    indices_are_sorted: bool
    unique_indices: bool
    mode: str | None


class _Selection:
    """Windows of an operand, as an index for `.at`. Axes that they span are left to the end.

    `x.transpose(order)[index]` has `shape` once its axes of length one are dropped, and those then
    belong at `places` of a gather's result.
    """

    def __init__(
        self, x: Array, starts: Array, numbers: Any, sizes: Sequence[int], mode: Any
    ) -> None:
        if starts.dtype.kind not in "iu" or not starts.ndim:
            raise TypeError(f"indices must be integers with a last axis, not {starts._type}")
        offsets, collapsed, mapped, batched, partners = numbers
        *batch, coordinates = starts.shape
        kept = other_axes(x.ndim, distinct_axes("collapsed axes", [*collapsed, *batched], x.ndim))
        distinct_axes("indexed axes", [*mapped, *batched], x.ndim)
        distinct_axes("batching axes", partners, len(batch))
        distinct_axes("window axes", offsets, len(batch) + len(offsets))
        limits = [extent if axis in kept else 1 for axis, extent in enumerate(x.shape)]
        if len(sizes) != x.ndim or any(a > b for a, b in zip(sizes, limits, strict=True)):
            raise TypeError(f"windows of shape {tuple(sizes)} do not fit in {tuple(limits)}")
        if (coordinates, len(kept)) != (len(mapped), len(offsets)) or (
            [x.shape[axis] for axis in batched] != [batch[axis] for axis in partners]
        ):
            raise TypeError(f"{numbers} do not fit shape {x.shape} and indices of {starts.shape}")

        spanned = [axis for axis in kept if sizes[axis] == x.shape[axis]]
        cut, walked = other_axes(x.ndim, spanned), [axis for axis in kept if axis not in spanned]
        grid = (*batch, *(sizes[axis] for axis in walked))
        starts = starts.reshape(*batch, *[1] * len(walked), coordinates)
        # A new first axis, at position 0 or out of range, keeps or drops each window as a whole.
        index: dict[int, Any] = dict.fromkeys([-1, *cut], xp.zeros(grid, int))
        for axis, start in zip(mapped, xp.unstack(starts, axis=-1), strict=True):
            start = as_signed(start, x.shape[axis] + 1)
            nearest = start.clip(0, x.shape[axis] - sizes[axis])
            if GatherScatterMode(mode) == GatherScatterMode.FILL_OR_DROP:
                index[-1] = index[-1] + (start != nearest)
            if axis in cut:
                index[axis] = nearest
        along = [*partners, *range(len(batch), len(grid))]
        for axis, place in zip([*batched, *walked], along, strict=True):
            index[axis] = index[axis] + broadcasted_iota(int, grid, place)
        self.order = cut + spanned
        self.part = transpose(x, self.order)[None].at[*index.values()]
        self.shape = (*grid, *(sizes[axis] for axis in spanned))
        self.places = other_axes(len(self.shape), offsets)
        self.places += [sorted(offsets)[kept.index(axis)] for axis in walked + spanned]

    def update(self, method: str, values: Any, **options: Any) -> Array:
        result = getattr(self.part, method)(
            values, mode="drop", wrap_negative_indices=False, **options
        )
        return xp.moveaxis(result[0], range(len(self.order)), self.order)


@staged("operand", "start_indices", "fill_value")
def gather(
    operand: ArrayLike,
    start_indices: ArrayLike,
    dimension_numbers: GatherDimensionNumbers,
    slice_sizes: Sequence[int],
    *,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    mode: str | None = None,
    fill_value: ArrayLike = None,
) -> Array:
    """Return a window of shape `slice_sizes` from each start. By default it is moved to fit."""
    mode = GatherScatterMode(mode or "clip").value
    chosen = _Selection(operand, start_indices, dimension_numbers, as_shape(slice_sizes), mode)
    windows = chosen.part.get(
        mode=mode,
        fill_value=fill_value,
        unique_indices=unique_indices,
        indices_are_sorted=indices_are_sorted,
        wrap_negative_indices=False,
    )
    return xp.moveaxis(windows, range(windows.ndim), chosen.places)


def index_take(src: ArrayLike, idxs: Sequence[ArrayLike], axes: Sequence[int]) -> Array:
    """Index several axes with a vector each, which wraps around. The vectors' axis comes first."""
    x = xp.moveaxis(src, axes, range(len(axes)))
    return x[*(xp.asarray(index) % n for index, n in zip(idxs, x.shape[: len(axes)], strict=True))]


def _written(x: Array, starts: Array, numbers: Any, shape: Sequence[int], mode: Any) -> _Selection:
    """Return the windows that updates of this shape go to."""
    offsets, inserted, _, batched, _ = numbers
    lengths = (shape[axis] for axis in distinct_axes("window axes", offsets, len(shape)))
    sizes = dict(zip(other_axes(x.ndim, inserted, batched), lengths, strict=False))
    chosen = _Selection(x, starts, numbers, [sizes.get(n, 1) for n in range(x.ndim)], mode)
    if len(shape) != len(chosen.shape) or tuple(shape[n] for n in chosen.places) != chosen.shape:
        raise TypeError(f"updates of shape {tuple(shape)} do not fit indices of {starts.shape}")
    return chosen


@staged("x", "starts", "updates", keep_weak=True)
def _scatter(
    method: str,
    x: Array,
    starts: Array,
    updates: Array,
    numbers: Any,
    mode: Any = None,
    **hints: Any,
) -> Array:
    x, updates = matched("scatter", x, updates)
    chosen = _written(x, starts, numbers, updates.shape, mode)
    return chosen.update(method, transpose(updates, chosen.places), **hints)


class _Scatter(Protocol):
    def __call__(
        self,
        operand: ArrayLike,
        scatter_indices: ArrayLike,
        updates: ArrayLike,
        dimension_numbers: ScatterDimensionNumbers,
        **options: Unpack[Options],
    ) -> Array: ...


def _scatter_by(name: str, method: str, summary: str) -> _Scatter:
    def function(
        operand: ArrayLike,
        scatter_indices: ArrayLike,
        updates: ArrayLike,
        dimension_numbers: ScatterDimensionNumbers,
        **options: Unpack[Options],
    ) -> Array:
        return _scatter(method, operand, scatter_indices, updates, dimension_numbers, **options)

    function.__name__, function.__qualname__, function.__doc__ = name, name, summary
    return function


scatter = _scatter_by("scatter", "set", "Replace a window by updates at each start.")
scatter_add = _scatter_by("scatter_add", "add", "Add a window of updates in at each start.")
scatter_sub = _scatter_by("scatter_sub", "subtract", "Subtract updates at each start.")
scatter_mul = _scatter_by("scatter_mul", "multiply", "Multiply by updates at each start.")
scatter_min = _scatter_by("scatter_min", "min", "Keep the smaller of each element and its updates.")
scatter_max = _scatter_by("scatter_max", "max", "Keep the larger of each element and its updates.")


def scatter_apply(
    operand: ArrayLike,
    scatter_indices: ArrayLike,
    func: Callable[[Array], Array],
    dimension_numbers: ScatterDimensionNumbers,
    *,
    update_shape: Sequence[int] = (),
    **options: Unpack[Options],
) -> Array:
    """Apply an elementwise function to the windows that updates of `update_shape` would go to."""
    arrays, mode = (as_operand(operand), as_operand(scatter_indices)), options.pop("mode", None)
    return _written(*arrays, dimension_numbers, update_shape, mode).update("apply", func, **options)
