"""What becomes of positions outside their axis: an error if they are known, else a rule."""

from __future__ import annotations

from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.dtypes import INT64, UINT64
from afarray.core.settings import settings
from afarray.core.trace import is_traced
from afarray.numpy.elementwise.arithmetic import minimum
from afarray.numpy.known import remembered
from afarray.numpy.manipulation.shapes import stack
from afarray.numpy.ordering.searching import where
from afarray.runtime.bind import convert
from afarray.runtime.eager import staged
from afarray.runtime.operands import host_value, is_constant

MODES = (None, "promise_in_bounds", "clip", "drop", "fill")


def check_mode(mode: Any) -> None:
    if mode not in MODES:
        raise ValueError(f"mode must be one of {MODES}, not {mode!r}")


def out_of_bounds(position: int, axis: int, extent: int) -> IndexError:
    return IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")


def known_extremes(positions: Array) -> tuple[int, int] | None:
    """Wait for the lowest and highest position. Traced or empty positions give None."""
    if is_traced(positions) or not positions.size:
        return None
    if is_constant(positions):
        return int(np.min(host_value(positions))), int(np.max(host_value(positions)))
    return remembered(_wait_for_extremes, positions)


def _wait_for_extremes(positions: Array) -> tuple[int, int]:
    return tuple(_extremes(positions).tolist())


def check_bounds(positions: Array, axis: int, extent: int) -> bool:
    """Refuse known positions outside the axis, and tell whether none can be negative."""
    extremes = known_extremes(positions) if is_constant(positions) or not settings.as_jax else None
    if extremes is None:
        return False
    low, high = extremes
    if low < -extent or high >= extent:
        if settings.as_jax:
            return False
        raise out_of_bounds(high if high >= extent else low, axis, extent)
    return low >= 0


@staged("positions")
def _extremes(positions: Array) -> Array:
    return stack([positions.min(), positions.max()])


def as_signed(positions: Array, extent: int) -> Array:
    """Widen to int64, in which no position outside the axis comes to lie inside it."""
    return convert(minimum(positions, extent) if positions.dtype == UINT64 else positions, INT64)


def wrapped(positions: Array, extent: Any) -> Array:
    """Return int64 positions modulo the extent, which a narrower dtype might not hold."""
    wide = positions if positions.dtype == UINT64 else convert(positions, INT64)
    return convert(wide % extent, INT64)


def from_start(positions: Array, extent: int) -> Array:
    """Return int64 positions, with those counted from the end counted from the start."""
    signed = as_signed(positions, extent)
    return signed if positions.dtype.kind == "u" else where(signed < 0, signed + extent, signed)
