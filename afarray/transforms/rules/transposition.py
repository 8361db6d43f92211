"""Transposes of the linear primitives. As in JAX, a complex map's transpose is not conjugated."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import INT64
from afarray.core.primitive import Primitive
from afarray.core.types import Shape
from afarray.ops import control, elementwise, fft, indexing, linalg, movement, reductions
from afarray.runtime.bind import apply, broadcast, convert, filled, reshape, scalar, transpose
from afarray.transforms.common import or_zeros, zeros
from afarray.transforms.rules.algebra import (
    choose,
    in_range,
    part,
    positions,
    with_trailing_axes,
)
from afarray.transforms.transpose import TRANSPOSE_RULES, Unknown


def transposes(primitive: Primitive) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register `rule(cotangent, *operands, **params)` for a primitive with one result."""

    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        TRANSPOSE_RULES[primitive] = lambda incoming, operands, **params: rule(
            incoming[0], *operands, **params
        )
        return rule

    return register


def known(operand: Array | Unknown) -> Array:
    if isinstance(operand, Unknown):
        raise TypeError("a custom derivative is not linear in its tangents, so grad cannot use it")
    return operand


def _if_unknown(operand: Array | Unknown, cotangent: Callable[[], Array]) -> Array | None:
    return cotangent() if isinstance(operand, Unknown) else None


def _complex(real: Array, imaginary: Array) -> Array:
    return apply(elementwise.make_complex, real, imaginary)


_SHORT_RULES: dict[Primitive, Callable[..., Any]] = {
    elementwise.add: lambda c, a, b: [c, c],
    elementwise.subtract: lambda c, a, b: [c, _if_unknown(b, lambda: -c)],
    elementwise.negative: lambda c, x: [-c],
    elementwise.multiply: lambda c, a, b: (
        [c * known(b)] if isinstance(a, Unknown) else [None, a * c]
    ),
    elementwise.divide: lambda c, a, b: [c / known(b)],
    elementwise.select: lambda c, mask, a, b: [
        None,
        _if_unknown(a, lambda: choose(known(mask), c, 0)),
        _if_unknown(b, lambda: choose(known(mask), 0, c)),
    ],
    elementwise.real: lambda c, x: [_complex(c, zeros(c._type))],
    elementwise.imag: lambda c, x: [_complex(zeros(c._type), -c)],
    elementwise.make_complex: lambda c, a, b: [c.real, -c.imag],
    elementwise.convert: lambda c, x, **_: [convert(c, x.type.dtype)],
    fft.fft: lambda c, x, **params: [apply(fft.fft, c, **params)],
    control.barrier: lambda c, x: [c],
    movement.reshape: lambda c, x, **_: [reshape(c, x.type.shape)],
    movement.transpose: lambda c, x, axes: [transpose(c, [axes.index(n) for n in range(c.ndim)])],
    linalg.matmul: lambda c, a, b: (
        [apply(linalg.matmul, c, known(b).mT)]
        if isinstance(a, Unknown)
        else [None, apply(linalg.matmul, a.mT, c)]
    ),
}
for _primitive, _rule in _SHORT_RULES.items():
    transposes(_primitive)(_rule)


def _shape(operand: Array | Unknown) -> Shape:
    return operand.type.shape if isinstance(operand, Unknown) else operand.shape


@transposes(movement.broadcast)
def _broadcast(c: Array, x: Unknown, *, shape: Shape) -> Any:
    padded = (1,) * (len(shape) - x.type.ndim) + x.type.shape
    axes = tuple(axis for axis, extent in enumerate(shape) if extent != padded[axis])
    return [reshape(apply(reductions.reduce, c, axes=axes, op="add") if axes else c, x.type.shape)]


@transposes(movement.concat)
def _concat(c: Array, *pieces: Array | Unknown, axis: int) -> Any:
    results, start = [], 0
    for piece in pieces:
        count = _shape(piece)[axis]
        results.append(_if_unknown(piece, functools.partial(part, c, axis, start, count)))
        start += count
    return results


@transposes(reductions.reduce)
def _reduce(c: Array, x: Unknown, *, axes: Shape, op: str) -> Any:
    if op != "add":
        known(x)
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(x.type.shape))
    return [broadcast(reshape(c, kept), x.type.shape)]


@transposes(reductions.cumulate)
def _cumulate(c: Array, x: Unknown, *, axis: int, op: str) -> Any:
    if op != "add":
        known(x)
    steps = tuple(-1 if other == axis else 1 for other in range(c.ndim))
    starts = [scalar(c.shape[axis] - 1 if step < 0 else 0, INT64) for step in steps]

    def flipped(y: Array) -> Array:
        return apply(indexing.slice_, y, *starts, shape=c.shape, steps=steps)

    return [flipped(apply(reductions.cumulate, flipped(c), axis=axis, op=op))]


@transposes(indexing.slice_)
def _slice(c: Array, x: Unknown, *starts: Array, shape: Shape, steps: Shape) -> Any:
    so_far = x.take()
    if so_far is not None:
        c = apply(indexing.slice_, so_far, *starts, shape=shape, steps=steps) + c
    return [apply(indexing.update, or_zeros(so_far, x.type), c, *starts, steps=steps)]


@transposes(indexing.update)
def _update(c: Array, x: Any, values: Any, *starts: Array, steps: Shape) -> Any:
    shape = _shape(values)
    window = apply(indexing.slice_, c, *starts, shape=shape, steps=steps)
    cleared = _if_unknown(
        x, lambda: apply(indexing.update, c, filled(0, shape, c.dtype), *starts, steps=steps)
    )
    return [cleared, window]


@transposes(indexing.gather)
def _gather(c: Array, x: Unknown, *indices: Array) -> Any:
    pairs = zip(indices, x.type.shape, strict=False)
    clamped = [index.clip(0, extent - 1) for index, extent in pairs]
    return [
        apply(indexing.scatter, or_zeros(x.take(), x.type), c, *clamped, op="add", unique=False)
    ]


@transposes(indexing.scatter)
def _scatter(c: Array, x: Any, values: Any, *indices: Array, op: str, unique: bool) -> Any:
    if op not in ("set", "add"):
        known(x), known(values)
    shape, first = _shape(values), indices[0]
    taken = None
    if isinstance(values, Unknown):
        landed = in_range(c.shape, indices, len(shape))
        if op == "set" and not unique and first.size > 1:  # only the last write to a place counts
            order = reshape(apply(movement.iota, size=first.size, dtype=INT64), first.shape)
            nobody = filled(-1, c.shape[: len(indices)], INT64)
            last = apply(indexing.scatter, nobody, order, *indices, op="maximum", unique=False)
            landed &= with_trailing_axes(
                apply(indexing.gather, last, *indices) == order, len(shape)
            )
        taken = choose(landed, apply(indexing.gather, c, *indices), 0) if c.size else None
    if op == "set" and isinstance(x, Unknown):
        c = apply(indexing.scatter, c, filled(0, shape, c.dtype), *indices, op=op, unique=unique)
    return [c, taken]


@transposes(linalg.triangular_solve)
def _triangular_solve(c: Array, a: Any, b: Unknown, *, lower: bool, unit_diagonal: bool) -> Any:
    options = {"lower": not lower, "unit_diagonal": unit_diagonal}
    return [None, apply(linalg.triangular_solve, known(a).mT, c, **options)]


@transposes(fft.rfft)
def _rfft(c: Array, x: Unknown, **along: int) -> Any:
    size = x.type.shape[along.get("axis", -1)]
    terms = choose(_is_own_mirror(c, size, **along), c, 0.5 * c).conj()
    return [apply(fft.irfft, terms, size=size, **along)]


@transposes(fft.irfft)
def _irfft(c: Array, x: Unknown, *, size: int, **along: int) -> Any:
    terms = apply(fft.rfft, c, **along).conj()
    return [choose(_is_own_mirror(terms, size, **along), terms, 2 * terms)]


def _is_own_mirror(terms: Array, size: int, axis: int = -1) -> Array:
    """Tell the terms of half a spectrum that occur just once in the whole."""
    frequency = with_trailing_axes(positions((terms.shape[axis],), 0), -axis)
    return (frequency == 0) | (2 * frequency == size)
