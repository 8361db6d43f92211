"""Copies of an array with an indexed part replaced, or combined with other values."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import PYTHON_DTYPES, DType
from afarray.core.types import Shape
from afarray.numpy.creation.basic import asarray
from afarray.numpy.elementwise import arithmetic
from afarray.numpy.indexing.layout import Layout, Role, parse
from afarray.numpy.indexing.selection import Selection
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import loop_dtypes
from afarray.ops import indexing
from afarray.runtime.bind import apply, broadcast, convert, filled, reshape
from afarray.runtime.eager import run_staged
from afarray.runtime.operands import as_operand

_KIND_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}  # V is bfloat16


def write(
    x: Array,
    index: Any,
    values: ArrayLike,
    op: str,
    mode: str | None = None,
    unique: bool = False,
    wrap_negative: bool = True,
) -> Array:
    """`x.at[index].<op>(values)`, where `op` is "set" or names an elementwise function."""
    if op == "set" and isinstance(values, (list, tuple)):
        values = asarray(values, x.dtype)
    operand = as_operand(values)
    if operand._type.dtype is not x._type.dtype:
        _check_cast(operand, x.dtype, op)
    layout, operands = parse(x.shape, index, mode is None, keep_mask=True)
    if not _fits(operand.shape, layout.result):
        if any(axis.role is Role.MASK for axis in layout.axes):
            layout, operands = parse(x.shape, index, mode is None)
        if not _fits(operand.shape, layout.result):
            raise ValueError(
                f"could not broadcast values of shape {operand.shape} into shape {layout.result}"
            )
    operands = [x, values if type(values) in PYTHON_DTYPES else operand, *operands]
    return run_staged((_write, layout, op, mode, unique, wrap_negative), operands)


def _fits(shape: Shape, target: Shape) -> bool:
    """As in NumPy, values may have more axes than their target if those have size one."""
    if shape == target or not shape:
        return True
    padded = (1,) * len(shape) + target
    return all(have in (1, want) for have, want in zip(shape[::-1], padded[::-1], strict=False))


def _check_cast(values: Array, dtype: DType, op: str) -> None:
    if op == "divide" or _KIND_RANKS[values.dtype.kind] <= _KIND_RANKS[dtype.kind]:
        return
    drops_part = values.dtype.kind == "c" and dtype.kind != "b"
    if op != "set" or (drops_part and values.weak_type):
        raise TypeError(f"cannot {op} values of {values.dtype} in an array of {dtype}; cast one")
    if drops_part:
        warnings.warn(
            "Casting complex values to real discards the imaginary part",
            np.exceptions.ComplexWarning,
            stacklevel=4,
        )


def _write(
    layout: Layout,
    op: str,
    mode: str | None,
    unique: bool,
    wrap_negative: bool,
    x: Array,
    values: Any,
    *operands: Any,
) -> Array:
    x = convert(x, x.dtype)
    if op == "divide" and _KIND_RANKS[x.dtype.kind] < max(2, _KIND_RANKS[values.dtype.kind]):
        x = convert(x, loop_dtypes(np.divide, x, values)[0])
    if not x.size or 0 in layout.result:
        return x
    selection = Selection(layout, operands, mode == "clip", wrap_negative)
    values = reshape(values, values.shape[max(0, values.ndim - len(layout.result)) :])
    if selection.mask is not None and len(layout.axes) == 1:  # flattening would hinder fusion
        values = broadcast(reshape(convert(values, x.dtype), ()), x.shape)
        new = values if op == "set" else _combine(op, x, values)
        return where(reshape(selection.mask, x.shape), new, x)
    values = selection.from_result(broadcast(convert(values, x.dtype), layout.result))
    if selection.positions and selection.is_sparse():
        source, positions = selection.scattered(x)
        return reshape(_scatter(source, values, positions, op, unique), x.shape)
    old = selection.window(x)
    if selection.positions:
        rows = _scatter(selection.to_front(old), values, selection.positions, op, unique)
        return selection.with_window(x, selection.from_front(rows))
    new = values if op == "set" else _combine(op, old, values)
    for chosen in (selection.mask, None if mode == "promise_in_bounds" else selection.inside()):
        if chosen is not None:
            new = where(chosen, new, old)
    return selection.with_window(x, new)


def _combine(op: str, old: Array, values: Array) -> Array:
    function: Callable[[Array, Array], Array] = getattr(arithmetic, op)
    return convert(function(old, values), old.dtype)


def _scatter(x: Array, values: Array, positions: list[Array], op: str, unique: bool) -> Array:
    if op == "subtract":
        op, values = "add", -values
    elif op in ("divide", "power"):
        if not unique:  # dividing by each of two values is dividing by their product
            products = _scatter(filled(1, x.shape, x.dtype), values, positions, "multiply", False)
            values = apply(indexing.gather, products, *positions)
        op, values = "set", _combine(op, apply(indexing.gather, x, *positions), values)
    return apply(indexing.scatter, x, values, *positions, op=op, unique=unique)
