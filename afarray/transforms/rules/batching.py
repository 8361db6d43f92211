"""Batching rules of the primitives that hold no graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import INT64
from afarray.core.primitive import Primitive
from afarray.core.types import Shape
from afarray.ops import control, elementwise, fft, indexing, linalg, movement, reductions, sorting
from afarray.runtime.bind import apply, bind, broadcast, convert, reshape, scalar
from afarray.transforms.rules.algebra import positions, with_trailing_axes
from afarray.transforms.vmap import BATCH_RULES, BatchTrace

Flags = Sequence[bool]


def with_leading_axis(primitive: Primitive, **changes: Callable[[Any, int], Any]) -> None:
    """Batch a primitive with one more leading axis, and `changes(value, size)` to its params."""

    def rule(trace: BatchTrace, operands: Sequence[Array], batched: Flags, **params: Any) -> Any:
        params |= {name: change(params[name], trace.size) for name, change in changes.items()}
        results = bind(primitive, trace.stacked(operands, batched), params)
        return results, [True] * len(results)

    BATCH_RULES[primitive] = rule


for _primitive in (
    *elementwise.ELEMENTWISE.values(),
    *(elementwise.convert, elementwise.bitcast, control.stop_gradient, control.barrier),
    *(sorting.sort, sorting.argsort, sorting.partition, sorting.argpartition),
    *(sorting.top_k, sorting.at_ranks, sorting.flatnonzero, fft.fft, fft.rfft, fft.irfft),
    *(linalg.cholesky, linalg.lu, linalg.triangular_solve, linalg.qr),
    *(linalg.svd, linalg.svdvals, linalg.eigh, linalg.eig),
):
    with_leading_axis(_primitive)
for _primitive in (movement.concat, reductions.argreduce, reductions.cumulate):
    with_leading_axis(_primitive, axis=lambda axis, _: axis + 1)
with_leading_axis(reductions.reduce, axes=lambda axes, _: tuple(axis + 1 for axis in axes))
with_leading_axis(movement.transpose, axes=lambda axes, _: (0, *(axis + 1 for axis in axes)))
with_leading_axis(movement.reshape, shape=lambda shape, size: (size, *shape))


def _one(result: Array) -> Any:
    return [result], [True]


@BATCH_RULES.define(movement.broadcast)
def _broadcast(
    trace: BatchTrace, operands: Sequence[Array], batched: Flags, *, shape: Shape
) -> Any:
    (x,) = operands
    aligned = reshape(x, (trace.size, *(1,) * (len(shape) + 1 - x.ndim), *x.shape[1:]))
    return _one(broadcast(aligned, (trace.size, *shape)))


@BATCH_RULES.define(linalg.matmul)
def _matmul(trace: BatchTrace, operands: Sequence[Array], batched: Flags) -> Any:
    """Where one matrix serves all examples, they become rows of a single product."""
    a, b = operands
    if not batched[1] and b.ndim == 2:
        rows = reshape(a, (trace.size * a.shape[1], a.shape[2]))
        return _one(reshape(apply(linalg.matmul, rows, b), (*a.shape[:2], b.shape[1])))
    if not batched[0] and a.ndim == 2:
        return _one(_matmul(trace, [b.mT, a.mT], [True, False])[0][0].mT)
    return _one(apply(linalg.matmul, *trace.stacked(operands, batched)))


@BATCH_RULES.define(indexing.gather)
def _gather(trace: BatchTrace, operands: Sequence[Array], batched: Flags) -> Any:
    x, indices = operands[0], trace.stacked(operands[1:], batched[1:])
    example = [positions(indices[0].shape, 0)] if batched[0] else []
    return _one(apply(indexing.gather, x, *example, *indices))


@BATCH_RULES.define(indexing.scatter)
def _scatter(trace: BatchTrace, operands: Sequence[Array], batched: Flags, **params: Any) -> Any:
    x, values, *indices = trace.stacked(operands, batched)
    return _one(
        apply(indexing.scatter, x, values, positions(indices[0].shape, 0), *indices, **params)
    )


def _window_indices(
    size: int, whole: Shape, starts: Sequence[Array], window: Shape, steps: Shape
) -> list[Array]:
    """Spell out the positions of a window that differs between examples, as gather takes them."""
    rank = len(whole)
    while rank > 1 and (window[rank - 1], steps[rank - 1]) == (whole[rank - 1], 1):
        rank -= 1
    shape = (size, *window[:rank])
    indices = []
    for axis in range(rank):
        low, high = indexing.start_range(whole[axis], window[axis], steps[axis])
        first = with_trailing_axes(convert(starts[axis], INT64).clip(low, high), rank + 1)
        indices.append(first + steps[axis] * positions(shape, axis + 1))
    return indices


@BATCH_RULES.define(indexing.slice_)
def _slice(
    trace: BatchTrace, operands: Sequence[Array], batched: Flags, *, shape: Shape, steps: Shape
) -> Any:
    x, *starts = operands
    if not any(batched[1:]):
        window = {"shape": (trace.size, *shape), "steps": (1, *steps)}
        return _one(apply(indexing.slice_, x, scalar(0, INT64), *starts, **window))
    indices = _window_indices(trace.size, x.shape[batched[0] :], starts, shape, steps)
    return _gather(trace, [x, *indices], [batched[0], *[True] * len(indices)])


@BATCH_RULES.define(indexing.update)
def _update(trace: BatchTrace, operands: Sequence[Array], batched: Flags, *, steps: Shape) -> Any:
    (x, values), starts = trace.stacked(operands[:2], batched[:2]), operands[2:]
    if not any(batched[2:]):
        return _one(apply(indexing.update, x, values, scalar(0, INT64), *starts, steps=(1, *steps)))
    indices = _window_indices(trace.size, x.shape[1:], starts, values.shape[1:], steps)
    every = [True] * (2 + len(indices))
    return _scatter(trace, [x, values, *indices], every, op="set", unique=True)
