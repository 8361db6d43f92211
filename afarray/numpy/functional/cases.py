"""Functions that choose each element by a list of conditions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL
from afarray.numpy.creation.basic import asarray, full_like, zeros_like
from afarray.numpy.manipulation.shapes import expand_dims, ndim
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import promote
from afarray.runtime.bind import broadcast, convert
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand

__all__ = ["piecewise", "select"]


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Give each element the value or elementwise function of the last condition that it meets.

    One more function than there are conditions serves the other elements, which are otherwise 0.
    """
    x = asarray(x)
    listed = isinstance(condlist, list | tuple) or ndim(condlist) > 0
    single = not listed or (x.ndim > 0 and ndim(condlist[0]) == 0)
    conditions = [condlist] if single else list(condlist)
    count = len(conditions)
    if len(funclist) not in (count, count + 1):
        raise ValueError(f"with {count} conditions, {count} or {count + 1} functions are expected")
    case = full_like(x, count, int)
    for number, condition in enumerate(conditions):
        mask = as_operand(condition)
        if mask.shape != x.shape[: mask.ndim]:
            raise IndexError(f"a condition of shape {mask.shape} cannot index shape {x.shape}")
        case = where(expand_dims(mask, range(mask.ndim, x.ndim)), number, case)
    result = zeros_like(x)
    for number, piece in enumerate(funclist):
        chosen = case == number
        # A constant in the other elements keeps their NaN derivatives away from x.
        value = piece(where(chosen, x, True), *args, **kw) if callable(piece) else piece
        result = _overlay(chosen, value, result)
    return result


@staged("chosen", "value", "result", keep_weak=True)
def _overlay(chosen: Array, value: ArrayLike, result: Array) -> Array:
    return where(chosen, broadcast(convert(value, result.dtype), result.shape), result)


def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Array:
    """Take each element from the choice of the first condition that holds, or from `default`."""
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if not len(condlist):
        raise ValueError("select with an empty condition list is not possible")
    return _select(*condlist, *choicelist, default)


@staged("operands", keep_weak=True)
def _select(*operands: Array) -> Array:
    count = len(operands) // 2
    *choices, result = promote(*operands[count:])
    for number in reversed(range(count)):
        if operands[number].dtype != BOOL:
            raise TypeError(f"invalid entry {number} in condlist: should be a boolean array")
        result = where(operands[number], choices[number], result)
    return convert(result, result.dtype)
