"""Derivatives of the primitives that move, combine, index, sort and transform."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.primitive import Primitive
from afarray.core.types import Shape
from afarray.ops import control, elementwise, fft, indexing, linalg, movement, reductions, sorting
from afarray.runtime.bind import apply, convert, filled, reshape, transpose
from afarray.transforms.common import or_zeros
from afarray.transforms.control import stop_gradient
from afarray.transforms.jvp import JVP_RULES, Tangents, jvp_flat
from afarray.transforms.rules.algebra import choose, in_range, join, part, reordered, total


def linear_in(primitive: Primitive, count: int | None = 1) -> Callable[..., Any]:
    """Return the rule of a primitive that is linear in its first operands together."""

    def rule(primals: Sequence[Array], tangents: Tangents, **params: Any) -> Any:
        slopes = [or_zeros(*pair) for pair in zip(tangents[:count], primals, strict=False)]
        slope = apply(primitive, *slopes, *primals[len(slopes) :], **params)
        return [apply(primitive, *primals, **params)], [slope]

    return rule


def no_derivative(primitive: Primitive) -> Callable[..., Any]:
    return lambda primals, tangents, **params: ([apply(primitive, *primals, **params)], [None])


for _linear in (
    *(movement.broadcast, movement.reshape, movement.transpose),
    *(indexing.slice_, indexing.gather, control.barrier),
    *(fft.fft, fft.rfft, fft.irfft),
):
    JVP_RULES[_linear] = linear_in(_linear)
JVP_RULES[movement.concat] = linear_in(movement.concat, None)
JVP_RULES[indexing.update] = linear_in(indexing.update, 2)
for _positions in (
    *(reductions.argreduce, sorting.argsort, sorting.argpartition),
    *(sorting.top_k, sorting.flatnonzero),
):
    JVP_RULES[_positions] = no_derivative(_positions)
JVP_RULES[control.stop_gradient] = lambda primals, tangents: (
    [stop_gradient(primals[0])],
    [None],
)


@JVP_RULES.define(linalg.matmul)
def _matmul(primals: Sequence[Array], tangents: Tangents) -> Any:
    (a, b), (da, db) = primals, tangents
    product = functools.partial(apply, linalg.matmul)
    slope = total(None if da is None else product(da, b), None if db is None else product(a, db))
    return [product(a, b)], [slope]


@JVP_RULES.define(reductions.reduce)
def _reduce(primals: Sequence[Array], tangents: Sequence[Array], *, axes: Shape, op: str) -> Any:
    (x,), (dx,) = primals, tangents
    add_up = functools.partial(apply, reductions.reduce, axes=axes, op="add")
    result = apply(reductions.reduce, x, axes=axes, op=op)
    if op == "add":
        return [result], [add_up(dx)]
    if op == "multiply":
        return [result], jvp_flat(lambda x: [_product_by_halves(x, axes)], primals, tangents)[1]
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(x.shape))
    hits = convert(x == reshape(result, kept), x.dtype)
    return [result], [add_up(dx * hits) / add_up(hits)]


def _product_by_halves(x: Array, axes: Shape) -> Array:
    """Multiply with no division in the derivative, so that it is right where a factor is zero."""
    shape = reductions.without_axes(x.shape, axes)
    count = math.prod(x.shape[axis] for axis in axes)
    if not count:
        return filled(1, shape, x.dtype)
    order = [*axes, *(axis for axis in range(x.ndim) if axis not in axes)]
    x = reshape(transpose(x, order), (count, *shape))
    while count > 1:
        half = count // 2
        x = join([part(x, 0, 0, half) * part(x, 0, half, half), part(x, 0, 2 * half, count % 2)], 0)
        count -= half
    return reshape(x, shape)


@JVP_RULES.define(reductions.cumulate)
def _cumulate(primals: Sequence[Array], tangents: Sequence[Array], *, axis: int, op: str) -> Any:
    if op == "add":
        return linear_in(reductions.cumulate)(primals, tangents, axis=axis, op=op)

    def by_doubling(x: Array) -> list[Array]:
        extent, reach = x.shape[axis], 1
        while reach < extent:
            pairs = part(x, axis, 0, extent - reach), part(x, axis, reach, extent - reach)
            x = join([part(x, axis, 0, reach), apply(elementwise.ELEMENTWISE[op], *pairs)], axis)
            reach *= 2
        return [x]

    result = apply(reductions.cumulate, *primals, axis=axis, op=op)
    return [result], jvp_flat(by_doubling, primals, tangents)[1]


@JVP_RULES.define(indexing.scatter)
def _scatter(primals: Sequence[Array], tangents: Tangents, *, op: str, unique: bool) -> Any:
    if op in ("set", "add"):
        return linear_in(indexing.scatter, 2)(primals, tangents, op=op, unique=unique)
    x, values, *indices = primals
    dx, dvalues = or_zeros(tangents[0], x), or_zeros(tangents[1], values)

    def scatter(base: Array, updates: Array, how: str) -> Array:
        return apply(indexing.scatter, base, updates, *indices, op=how, unique=unique)

    def gather(source: Array) -> Array:
        return apply(indexing.gather, source, *indices)

    result = scatter(x, values, op)
    if op == "multiply":
        # A factor's slope is the product of the others, found without dividing by a zero.
        is_zero = convert(values == 0, x.dtype)
        safe = values + is_zero
        other_zeros = gather(scatter(filled(0, x.shape, x.dtype), is_zero, "add")) - is_zero
        others = choose(other_zeros == 0, gather(scatter(x, safe, op)) / safe, 0)
        factors = scatter(filled(1, x.shape, x.dtype), values, op)
        return [result], [scatter(dx * factors, dvalues * others, "add")]
    kept = convert(x == result, x.dtype)
    won = convert((values == gather(result)) & in_range(x.shape, indices, values.ndim), x.dtype)
    return [result], [scatter(dx * kept, dvalues * won, "add") / scatter(kept, won, "add")]


def _reordering(find_order: Callable[..., Array]) -> Callable[..., Any]:
    """Return the rule of a primitive that takes elements from the positions found."""

    def rule(primals: Sequence[Array], tangents: Sequence[Array], **params: Any) -> Any:
        order = find_order(*primals, **params)
        return [reordered(primals[0], order)], [reordered(tangents[0], order)]

    return rule


JVP_RULES[sorting.sort] = _reordering(functools.partial(apply, sorting.argsort))
JVP_RULES[sorting.partition] = _reordering(functools.partial(apply, sorting.argpartition))
JVP_RULES[sorting.at_ranks] = _reordering(
    lambda x, ranks: reordered(apply(sorting.argsort, x), ranks)
)
