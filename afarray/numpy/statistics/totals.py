"""Reductions: sums, products, extremes, moments and truth over axes.

In each, `axis` is one axis, several, or None for all; `keepdims` leaves them with size one;
`where` masks elements out; and `initial` is a value to start from.
"""

from __future__ import annotations

import builtins
import math

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import (
    BOOL,
    FLOAT16,
    FLOAT32,
    INT64,
    UINT64,
    DType,
    is_bfloat16,
    real_dtype,
)
from afarray.numpy.arguments import Axes, DTypeLike, as_axes, chosen_dtype, narrow, refuse_out
from afarray.numpy.elementwise.arithmetic import sqrt
from afarray.numpy.ordering import searching
from afarray.ops import elementwise, reductions
from afarray.runtime.bind import apply, broadcast, convert, reshape, scalar
from afarray.runtime.eager import staged

__all__ = ["all", "amax", "amin", "any", "max", "mean", "min", "prod", "ptp", "std", "sum", "var"]


def reduce_axes(
    op: str,
    a: Array,
    axis: Axes,
    keepdims: bool,
    initial: Array | None = None,
    where: Array | None = None,
) -> Array:
    """Combine elements with the elementwise primitive `op`, in the dtype they have."""
    axes = tuple(sorted(_reduced_axes(a, axis)))
    if op in ("maximum", "minimum") and initial is None:
        require_elements(op, a, axes, where)
    if where is not None:
        if where.dtype != BOOL:
            raise TypeError(f"where= must be boolean, not {where.dtype}")
        neutral = scalar(reductions.identity(op, a.dtype), a.dtype)
        a = searching.where(broadcast(where, a.shape), a, neutral)
    result = apply(reductions.reduce, a, axes=axes, op=op) if axes else a
    if initial is not None:
        if initial.ndim:
            raise ValueError(f"initial must be a scalar, but it has shape {initial.shape}")
        start = broadcast(convert(initial, a.dtype), result.shape)
        result = apply(elementwise.ELEMENTWISE[op], result, start)
    if keepdims:
        return reshape(result, tuple(1 if n in axes else size for n, size in enumerate(a.shape)))
    return result


def _reduced_axes(a: Array, axis: Axes) -> tuple[int, ...]:
    return () if not a.ndim and axis in (0, -1) else as_axes(axis, a.ndim)


def require_elements(op: str, a: Array, axes: tuple[int, ...], where: Array | None) -> None:
    if where is not None:
        raise ValueError(f"{op} has no identity, so to use a where mask you must give initial=")
    if builtins.any(a.shape[axis] == 0 for axis in axes):
        raise ValueError(f"zero-size array to reduction operation {op} which has no identity")


def accumulation_dtype(a: Array, dtype: DTypeLike, widen: bool = True) -> DType:
    """Return the dtype of a sum or product: integers widen to 64 bits unless one is given."""
    wide = narrow(INT64 if a.dtype.kind != "u" else UINT64)
    wider = dict.fromkeys("biu" if widen and a.itemsize < 8 else "b", wide)
    return chosen_dtype(dtype, wider.get(a.dtype.kind, a.dtype))


@staged("a", "initial", "where")
def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
    promote_integers: bool = True,
) -> Array:
    """Add elements, in blocks, so that a long sum stays accurate along any axis."""
    refuse_out(out)
    terms = convert(a, accumulation_dtype(a, dtype, promote_integers))
    return reduce_axes("add", terms, axis, keepdims, initial, where)


@staged("a", "initial", "where")
def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
    promote_integers: bool = True,
) -> Array:
    """Multiply elements."""
    refuse_out(out)
    factors = convert(a, accumulation_dtype(a, dtype, promote_integers))
    return reduce_axes("multiply", factors, axis, keepdims, initial, where)


@staged("a", "initial", "where")
def max(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
) -> Array:
    """Return the largest element, or NaN if there is one."""
    refuse_out(out)
    return reduce_axes("maximum", a, axis, keepdims, initial, where)


@staged("a", "initial", "where")
def min(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike = None,
    where: ArrayLike = None,
) -> Array:
    """Return the smallest element, or NaN if there is one."""
    refuse_out(out)
    return reduce_axes("minimum", a, axis, keepdims, initial, where)


@staged("a")
def ptp(a: ArrayLike, axis: Axes = None, out: None = None, keepdims: bool = False) -> Array:
    """Return the largest element less the smallest."""
    return max(a, axis, out, keepdims) - min(a, axis, out, keepdims)


@staged("a", "where")
def any(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = None,
) -> Array:
    """Tell whether any element is non-zero."""
    refuse_out(out)
    return reduce_axes("bitwise_or", convert(a, BOOL), axis, keepdims, None, where)


@staged("a", "where")
def all(
    a: ArrayLike,
    axis: Axes = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = None,
) -> Array:
    """Tell whether every element is non-zero."""
    refuse_out(out)
    return reduce_axes("bitwise_and", convert(a, BOOL), axis, keepdims, None, where)


@staged("a", "where")
def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = None,
) -> Array:
    """Return the average."""
    refuse_out(out)
    target = _moment_dtype(a, dtype)
    total = sum(a, axis, working_dtype(target), keepdims=keepdims, where=where)
    return convert(_per_element(total, a, axis, keepdims, where, 0), target)


@staged("a", "where", "mean")
def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = None,
    mean: ArrayLike = None,
    correction: float | None = None,
) -> Array:
    """Return the mean squared distance from the mean, dividing by the count less `ddof`."""
    refuse_out(out)
    if correction is not None and ddof:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    target = _moment_dtype(a, dtype)
    a = convert(a, working_dtype(_moment_dtype(a, None) if a.dtype.kind == "c" else target))
    offset = a - (_average(a, axis, keepdims=True, where=where) if mean is None else mean)
    squares = offset.real**2 + offset.imag**2 if a.dtype.kind == "c" else offset * offset
    total = sum(squares, axis, keepdims=keepdims, where=where)
    result = _per_element(total, a, axis, keepdims, where, correction or ddof)
    return convert(result, real_dtype(target) if dtype is None else target)


@staged("a", "where", "mean")
def std(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = None,
    mean: ArrayLike = None,
    correction: float | None = None,
) -> Array:
    """Return the square root of `var`."""
    variance = var(
        a, axis, dtype, out, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    return convert(sqrt(variance), variance.dtype)


def _moment_dtype(a: Array, dtype: DTypeLike) -> DType:
    return chosen_dtype(dtype, a.dtype if a._type.kind in "fc" else float)


def working_dtype(dtype: DType) -> DType:
    return FLOAT32 if dtype == FLOAT16 or is_bfloat16(dtype) else dtype


def _per_element(
    total: Array, a: Array, axis: Axes, keepdims: bool, where: Array | None, ddof: float
) -> Array:
    if where is None:
        count = math.prod(a.shape[number] for number in _reduced_axes(a, axis))
        return total / float(builtins.max(count - ddof, 0))
    counts = sum(broadcast(where, a.shape), axis, keepdims=keepdims) - ddof
    return total / convert(counts.clip(0), real_dtype(total.dtype))


_average = mean  # for the functions that have a parameter of that name
amax = max
amin = min
