"""`x[index]`."""

from __future__ import annotations

import math
import operator
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import DType, value_range
from afarray.numpy.indexing.layout import Layout, parse
from afarray.numpy.indexing.selection import Selection
from afarray.numpy.ordering.searching import where
from afarray.numpy.origins import block, taken_from
from afarray.ops import indexing
from afarray.runtime.bind import apply, broadcast, convert, filled
from afarray.runtime.eager import run_staged, staged


def get_item(x: Array, index: Any) -> Array:
    """Index as NumPy does. Traced positions are clamped to their axis."""
    layout, operands = parse(x._type.shape, index, True)
    result = run_staged((_read, layout), (x, *operands))
    return result if block.origins is None else taken_from(x, result, operator.getitem, index)


def read(x: Array, index: Any, mode: str | None, fill_value: Any, wrap_negative: bool) -> Array:
    """`x.at[index].get(...)`."""
    fills = mode in ("fill", "drop")
    if fill_value is not None and not fills:
        raise ValueError(f"fill_value is used only with mode='fill', and the mode is {mode!r}")
    if fills and fill_value is None:
        fill_value = _default_fill(x.dtype)
    layout, operands = parse(x.shape, index, check=mode is None)
    return _read_or_fill(layout, x, *operands, fill_value=fill_value, wrap_negative=wrap_negative)


def _default_fill(dtype: DType) -> Any:
    return dtype.type(value_range(dtype)[dtype.kind != "i"] if dtype.kind in "biu" else math.nan)


def _read(
    layout: Layout, x: Array, *operands: Any, fill_value: Any = None, wrap_negative: bool = True
) -> Array:
    x = convert(x, x.dtype)
    if fill_value is not None:
        if fill_value.ndim:
            raise ValueError(f"fill_value must be a scalar, but it has shape {fill_value.shape}")
        fill_value = convert(fill_value, x.dtype)
    if 0 in layout.result:
        return filled(0, layout.result, x.dtype)
    if not x.size:
        if fill_value is None:
            raise IndexError(f"cannot take elements from an empty array of shape {x.shape}")
        return broadcast(fill_value, layout.result)
    selection = Selection(layout, operands, False, wrap_negative)
    rows = selection.window(x)
    if selection.positions:
        rows = apply(indexing.gather, selection.to_front(rows), *selection.positions)
    if fill_value is not None and (inside := selection.inside()) is not None:
        rows = where(inside, rows, fill_value)
    return selection.to_result(rows)


_read_or_fill = staged("x", "operands", "fill_value", keep_weak=True)(_read)
