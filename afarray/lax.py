"""Compiled control flow and the other functions of `jax.lax` that programs use."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import afarray.numpy as xp
from afarray import tree
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import as_axis, as_shape
from afarray.numpy.indexing.bounds import from_start
from afarray.numpy.ordering.selection import top_k
from afarray.ops import indexing
from afarray.runtime.bind import apply, convert
from afarray.runtime.eager import staged
from afarray.transforms.control import cond, fori_loop, scan, stop_gradient, switch, while_loop
from afarray.transforms.vmap import vmap

__all__ = [
    "associative_scan",
    "cond",
    "dynamic_index_in_dim",
    "dynamic_slice",
    "dynamic_slice_in_dim",
    "dynamic_update_index_in_dim",
    "dynamic_update_slice",
    "dynamic_update_slice_in_dim",
    "fori_loop",
    "map",
    "scan",
    "select",
    "stop_gradient",
    "switch",
    "top_k",
    "while_loop",
]


def map(f: Callable[[Any], Any], xs: Any, *, batch_size: int | None = None) -> Any:
    """Apply `f` to each row of `xs` in turn, or with `vmap` to `batch_size` rows at a time."""
    if batch_size is None:
        return scan(lambda _, x: (None, f(x)), None, xs)[1]
    if operator.index(batch_size) < 1:
        raise ValueError(f"batch_size must be positive, not {batch_size}")
    count = len(tree.leaves(xs)[0]) // batch_size
    whole = count * batch_size
    batches = tree.map(lambda x: xp.reshape(x[:whole], (count, batch_size, *x.shape[1:])), xs)
    return tree.map(
        lambda head, tail: xp.concatenate([head.reshape(whole, *head.shape[2:]), tail]),
        map(vmap(f), batches),
        vmap(f)(tree.map(lambda x: x[whole:], xs)),
    )


@staged("pred", "on_true", "on_false", keep_weak=True)
def select(pred: ArrayLike, on_true: ArrayLike, on_false: ArrayLike) -> Array:
    """`where`, for choices of one shape and a condition of that shape or none."""
    if on_true.shape != on_false.shape or pred.shape not in ((), on_true.shape):
        shapes = f"{pred.shape}, {on_true.shape} and {on_false.shape}"
        raise TypeError(f"select does not broadcast, and has shapes {shapes}; use xp.where")
    return xp.where(pred, on_true, on_false)


def _starts(x: Array, starts: Sequence[Array], sizes: Sequence[int]) -> list[Array]:
    if not len(starts) == len(sizes) == x.ndim or any(
        a > b for a, b in zip(sizes, x.shape, strict=True)
    ):
        raise TypeError(
            f"a slice of shape {tuple(sizes)} with {len(starts)} start(s) does not fit an array of "
            f"shape {x.shape}"
        )
    if any(start.ndim or start.dtype.kind not in "iu" for start in starts):
        raise TypeError("the start of a slice must be an integer scalar")
    return [from_start(start, extent) for start, extent in zip(starts, x.shape, strict=True)]


def dynamic_slice(
    operand: ArrayLike, start_indices: Sequence[ArrayLike], slice_sizes: Sequence[int]
) -> Array:
    """Return a block of a fixed size from starts that may be traced.

    A negative start counts from the end, and each is then moved so that the block fits.
    """
    return _slice(operand, *start_indices, sizes=as_shape(slice_sizes))


@staged("x", "starts")
def _slice(x: ArrayLike, *starts: ArrayLike, sizes: tuple[int, ...]) -> Array:
    return apply(indexing.slice_, x, *_starts(x, starts, sizes), shape=sizes, steps=(1,) * x.ndim)


def dynamic_update_slice(
    operand: ArrayLike, update: ArrayLike, start_indices: Sequence[ArrayLike]
) -> Array:
    """Return `operand` with `update` in the block that `dynamic_slice` would read."""
    return _update(operand, update, *start_indices)


@staged("x", "values", "starts", keep_weak=True)
def _update(x: ArrayLike, values: ArrayLike, *starts: ArrayLike) -> Array:
    if values.dtype != x.dtype and not values.weak_type:
        raise TypeError(f"an update of {values.dtype} does not match an array of {x.dtype}")
    where = _starts(x, starts, values.shape)
    return apply(indexing.update, x, convert(values, x.dtype), *where, steps=(1,) * x.ndim)


def _along(operand: ArrayLike, axis: int, value: Any, others: Sequence[Any]) -> list[Any]:
    axis = as_axis(axis, xp.ndim(operand))
    return [*others[:axis], value, *others[axis + 1 :]]


def dynamic_slice_in_dim(
    operand: ArrayLike, start_index: ArrayLike, slice_size: int, axis: int = 0
) -> Array:
    """`dynamic_slice` along one axis."""
    starts = _along(operand, axis, start_index, [0] * xp.ndim(operand))
    return dynamic_slice(operand, starts, _along(operand, axis, slice_size, xp.shape(operand)))


def dynamic_index_in_dim(
    operand: ArrayLike, index: ArrayLike, axis: int = 0, keepdims: bool = True
) -> Array:
    """`dynamic_slice` of one position of one axis."""
    result = dynamic_slice_in_dim(operand, index, 1, axis)
    return result if keepdims else result.squeeze(axis)


def dynamic_update_slice_in_dim(
    operand: ArrayLike, update: ArrayLike, start_index: ArrayLike, axis: int
) -> Array:
    """`dynamic_update_slice` along one axis."""
    starts = _along(operand, axis, start_index, [0] * xp.ndim(operand))
    return dynamic_update_slice(operand, update, starts)


def dynamic_update_index_in_dim(
    operand: ArrayLike, update: ArrayLike, index: ArrayLike, axis: int
) -> Array:
    """`dynamic_update_slice` of one position of one axis, which `update` may lack."""
    if xp.ndim(update) < xp.ndim(operand):
        update = xp.expand_dims(xp.asarray(update, xp.result_type(operand, update)), axis)
    return dynamic_update_slice_in_dim(operand, update, index, axis)


def associative_scan(
    fn: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0
) -> Any:
    """Return the running combinations of an associative function, in logarithmic depth."""
    leaves, structure = tree.flatten(tree.map(xp.asarray, elems))
    axis = as_axis(axis, leaves[0].ndim)
    if len({x.shape[axis] for x in leaves}) > 1:
        raise ValueError(f"the arrays of associative_scan differ in length along axis {axis}")

    def at(*bounds: int | None) -> tuple[slice, ...]:
        return (*[slice(None)] * axis, slice(*bounds))

    def cut(arrays: list[Array], *bounds: int | None) -> list[Array]:
        return [x[at(*bounds)] for x in arrays]

    def combine(earlier: list[Array], later: list[Array]) -> list[Array]:
        return tree.leaves(fn(structure.unflatten(earlier), structure.unflatten(later)))

    def running(arrays: list[Array]) -> list[Array]:
        length = arrays[0].shape[axis]
        if length < 2:
            return arrays
        odd = running(combine(cut(arrays, 0, -1, 2), cut(arrays, 1, None, 2)))
        even = combine(cut(odd, (length - 1) // 2), cut(arrays, 2, None, 2))
        triples = zip(arrays, odd, even, strict=True)
        return [x.at[at(1, None, 2)].set(a).at[at(2, None, 2)].set(b) for x, a, b in triples]

    step = -1 if reverse else 1
    return structure.unflatten(cut(running(cut(leaves, None, None, step)), None, None, step))
