"""Functions that compare, classify and print whole arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL
from afarray.numpy.arguments import common_shape
from afarray.numpy.creation.basic import asarray
from afarray.numpy.elementwise.logic import isnan
from afarray.runtime.bind import scalar
from afarray.runtime.eager import staged
from afarray.runtime.operands import as_operand, first_array

__all__ = [
    "array_equal",
    "array_equiv",
    "array_repr",
    "array_str",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
]


@staged("a1", "a2")
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Array:
    """Tell whether two arrays have one shape and equal elements."""
    if a1.shape != a2.shape:
        return scalar(False, BOOL)
    return ((a1 == a2) | (isnan(a1) & isnan(a2)) if equal_nan else a1 == a2).all()


@staged("a1", "a2")
def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Array:
    """Tell whether two arrays broadcast together and then have equal elements."""
    try:
        common_shape(a1, a2)
    except ValueError:
        return scalar(False, BOOL)
    return (a1 == a2).all()


def isscalar(element: Any) -> bool:
    """Tell whether a value is a scalar. A 0-d Array is one: it stands for NumPy's scalars."""
    return element.ndim == 0 if isinstance(element, Array) else np.isscalar(element)


def iscomplexobj(x: Any) -> bool:
    """Tell whether a value has a complex dtype."""
    return np.iscomplexobj(x if first_array(x) is None else as_operand(x))


def isrealobj(x: Any) -> bool:
    """Tell whether a value has no complex dtype."""
    return not iscomplexobj(x)


def array_repr(
    arr: ArrayLike,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
) -> str:
    """Return an array's `repr` under these print options."""
    with np.printoptions(linewidth=max_line_width, precision=precision, suppress=suppress_small):
        return repr(asarray(arr))


def array_str(
    a: ArrayLike,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
) -> str:
    """Return an array's `str` under these print options."""
    with np.printoptions(linewidth=max_line_width, precision=precision, suppress=suppress_small):
        return str(asarray(a))
