"""Reductions over axes and over sliding windows, by any associative function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import afarray.numpy as xp
from afarray import tree
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32
from afarray.core.types import Shape
from afarray.lax.arguments import as_element, distinct_axes, kind_of, matched
from afarray.lax.shapes import broadcasted_iota, collapse
from afarray.lax.windows import Padding, Window, Windows, fused_when_large, lay_windows, unfold
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.ops import reductions
from afarray.ops.elementwise import ELEMENTWISE
from afarray.ops.plain import plain_graph
from afarray.runtime.bind import apply, broadcast, convert, scalar
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand, host_value
from afarray.transforms.common import trace_over
from afarray.transforms.custom import custom_jvp
from afarray.transforms.vmap import vmap

__all__ = [
    "argmax", "argmin", "reduce", "reduce_and", "reduce_max", "reduce_min", "reduce_or",
    "reduce_prod", "reduce_sum", "reduce_window", "reduce_window_shape_tuple", "reduce_xor",
]  # fmt: skip

_OPS = ("add", "multiply", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor")


@staged("x")
def _reduce(x: Array, axes: Sequence[int], op: str) -> Array:
    matched("reduce", x, kinds=ELEMENTWISE[op].kinds)
    axes = tuple(sorted(distinct_axes("the reduced axes", axes, x.ndim)))
    return apply(reductions.reduce, x, axes=axes, op=op) if axes else x


def reduce_sum(operand: ArrayLike, axes: Sequence[int]) -> Array:
    """Add up along axes, in the operand's dtype."""
    return _reduce(operand, axes, "add")


def reduce_prod(operand: ArrayLike, axes: Sequence[int]) -> Array:
    """Multiply along axes, in the operand's dtype."""
    return _reduce(operand, axes, "multiply")


def reduce_max(operand: ArrayLike, axes: Sequence[int]) -> Array:
    """Return the largest elements along axes."""
    return _reduce(operand, axes, "maximum")


def reduce_min(operand: ArrayLike, axes: Sequence[int]) -> Array:
    """Return the smallest elements along axes."""
    return _reduce(operand, axes, "minimum")


def reduce_and(operand: ArrayLike, axes: Sequence[int]) -> Array:
    """Return the bits that all elements along axes have."""
    return _reduce(operand, axes, "bitwise_and")


def reduce_or(operand: ArrayLike, axes: Sequence[int]) -> Array:
    """Return the bits that any element along axes has."""
    return _reduce(operand, axes, "bitwise_or")


def reduce_xor(operand: ArrayLike, axes: Sequence[int]) -> Array:
    """Return the bits that an odd number of the elements along axes have."""
    return _reduce(operand, axes, "bitwise_xor")


@staged("operand")
def argmax(operand: ArrayLike, axis: int, index_dtype: DTypeLike) -> Array:
    """Return the first position of the largest element along an axis."""
    return convert(xp.argmax(operand, axis), chosen_dtype(index_dtype))


@staged("operand")
def argmin(operand: ArrayLike, axis: int, index_dtype: DTypeLike) -> Array:
    """Return the first position of the smallest element along an axis."""
    return convert(xp.argmin(operand, axis), chosen_dtype(index_dtype))


class _Reduction:
    """Arrays of one shape, a first value for each, and a function that combines two such sets.

    `op` names the function if it is one primitive that a device can reduce with.
    """

    def __init__(self, name: str, operands: Any, firsts: Any, function: Callable[..., Any]) -> None:
        leaves, self.structure = tree.flatten(operands)
        values, structure = tree.flatten(firsts)
        if structure != self.structure:
            raise ValueError(f"{name} needs an initial value for each of {self.structure}")
        self.arrays = [convert(x, x.dtype) for x in map(as_operand, leaves)]
        if len({x.shape for x in self.arrays}) != 1:
            raise ValueError(f"{name} needs one shape, not {[x.shape for x in self.arrays]}")
        pairs = zip(self.arrays, map(as_operand, values), strict=True)
        self.firsts = [as_element(name, value, x) for x, value in pairs]
        self._function, types = function, [x._type for x in self.firsts]
        graph = plain_graph(trace_over(self._combine, types * 2, name).graph)
        if [x.type for x in graph.outputs] != types:
            raise TypeError(f"the function of {name} must return {types}, as it is given")
        whole = [(set(graph.inputs), graph.outputs)]
        is_one = [(set(node.inputs), node.outputs) for node in graph.nodes] == whole
        self.op = next((op for op in _OPS if is_one and graph.nodes[0].primitive.name == op), None)

    def _combine(self, *values: Array) -> list[Array]:
        halves = values[: len(self.arrays)], values[len(self.arrays) :]
        return tree.leaves(self._function(*map(self.structure.unflatten, halves)))

    def _combine_arrays(self, *arrays: Array) -> list[Array]:
        results = vmap(self._combine)(*(x.ravel() for x in arrays))
        return [x.reshape(arrays[0].shape) for x in results]

    def by_halves(self, arrays: list[Array], axes: Sequence[int]) -> Any:
        """Reduce ascending axes by combining neighbours, which keeps their order."""
        arrays = [collapse(xp.moveaxis(x, axes, range(len(axes))), 0, len(axes)) for x in arrays]
        while (length := len(arrays[0])) > 1:
            even = length - length % 2
            merged = self._combine_arrays(*(x[n:even:2] for n in (0, 1) for x in arrays))
            arrays = [xp.concatenate([a, x[even:]]) for a, x in zip(merged, arrays, strict=True)]
        firsts = [broadcast(x, arrays[0].shape[1:]) for x in self.firsts]
        results = self._combine_arrays(*firsts, *(x[0] for x in arrays)) if length else firsts
        return self.structure.unflatten(results)

    def finish(self, result: Array) -> Any:
        """Bring the first value into what `op` has reduced."""
        assert self.op
        if host_value(self.firsts[0]) != reductions.identity(self.op, result.dtype):
            result = getattr(xp, self.op)(self.firsts[0], result)
        return self.structure.unflatten([result])


def reduce(
    operands: Any, init_values: Any, computation: Callable[..., Any], dimensions: Sequence[int]
) -> Any:
    """Combine `init_values` and the elements along axes, with an associative function of scalars.

    The operands may be a tree of arrays of one shape. The function then combines two such trees.
    """
    reduction = _Reduction("reduce", operands, init_values, computation)
    if reduction.op:
        return reduction.finish(_reduce(reduction.arrays[0], dimensions, reduction.op))
    axes = sorted(distinct_axes("the reduced axes", dimensions, reduction.arrays[0].ndim))
    return reduction.by_halves(reduction.arrays, axes)


def reduce_window(
    operand: Any,
    init_value: Any,
    computation: Callable[..., Any],
    window_dimensions: Sequence[int],
    window_strides: Sequence[int] | None = None,
    padding: Padding = "VALID",
    base_dilation: Sequence[int] | None = None,
    window_dilation: Sequence[int] | None = None,
) -> Any:
    """`reduce` each position of a sliding window. `init_value` should change nothing, as it pads.

    The derivative of a largest or smallest element goes to the first of those that tie.

    >>> af.lax.reduce_window(xp.asarray([1.0, 4, 3, 2]), -xp.inf, af.lax.max, [2], [2]).tolist()
    [4.0, 3.0]
    """
    reduction = _Reduction("reduce_window", operand, init_value, computation)
    description = window_dimensions, window_strides, padding, base_dilation, window_dilation
    windows = lay_windows(reduction.arrays[0].shape, *description)
    while windows and windows[-1] == Window(windows[-1].extent):  # such axes are read as rows
        windows = windows[:-1]
    if reduction.op:
        return reduction.finish(_pool(windows, reduction.op, reduction.arrays[0]))
    pairs = zip(reduction.arrays, reduction.firsts, strict=True)
    parts = [unfold(x, windows, first) for x, first in pairs]
    return reduction.by_halves(parts, range(len(windows), 2 * len(windows)))


@fused_when_large
def _pool(windows: Windows, op: str, *arrays: Array) -> Array:
    (x,), count = arrays, len(windows)
    parts = unfold(x, windows, scalar(reductions.identity(op, x.dtype), x.dtype))
    if op in ("maximum", "minimum") and kind_of(x.dtype) == "f":
        return _extreme(parts, range(count, 2 * count), op)
    return _reduce(parts, range(count, 2 * count), op)


_extreme = custom_jvp(_reduce, nondiff_argnums=(1, 2))


@_extreme.defjvp
def _extreme_jvp(axes: range, op: str, primals: Any, tangents: Any) -> tuple[Array, Array]:
    axis = axes.start
    parts, slopes = (collapse(x, axis, axes.stop) for x in (*primals, *tangents))
    first = convert(apply(reductions.argreduce, parts, axis=axis, op=op), INT32)
    is_first = broadcasted_iota(INT32, parts.shape, axis) == xp.expand_dims(first, axis)
    return _extreme(*primals, axes, op), xp.where(is_first, slopes, 0).sum(axis)


def reduce_window_shape_tuple(
    operand_shape: Sequence[int],
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    padding: Padding,
    base_dilation: Sequence[int] | None = None,
    window_dilation: Sequence[int] | None = None,
) -> Shape:
    """Return the shape of the result of `reduce_window`."""
    description = window_dimensions, window_strides, padding, base_dilation, window_dilation
    return tuple(w.places for w in lay_windows(operand_shape, *description))
