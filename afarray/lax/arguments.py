"""The checks that make `lax` stricter than `numpy`, and its choices of precision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.dtypes import FLOAT32, DType
from afarray.numpy.arguments import as_integers, narrow
from afarray.numpy.promotion import cast_all, common_dtype
from afarray.runtime.bind import convert
from afarray.transforms.vmap import vmap

_KINDS = {"b": "boolean", "i": "signed", "u": "unsigned", "f": "floating-point", "c": "complex"}


def kind_of(dtype: DType) -> str:
    """Return NumPy's letter for a dtype's kind, which is "f" for every real float."""
    return "f" if xp.issubdtype(dtype, xp.floating) else dtype.kind


def summing_dtype(dtype: DType) -> DType:
    """Return the dtype in which to add up, so that a half-precision sum is rounded only once."""
    return FLOAT32 if kind_of(dtype) == "f" and dtype.itemsize < 4 else dtype


def matched(name: str, *arrays: Array, kinds: str = "biufc") -> list[Array]:
    """Require one dtype of one of these kinds. Only a Python scalar is converted to it."""
    dtype = common_dtype(*arrays)
    if any(narrow(x.dtype) != narrow(dtype) and not x.weak_type for x in arrays):
        listed = " and ".join(str(x.dtype) for x in arrays)
        raise TypeError(f"lax.{name} needs operands of one dtype, not {listed}; cast with astype")
    if kind_of(dtype) not in kinds:
        raise TypeError(
            f"lax.{name} takes {' or '.join(map(_KINDS.__getitem__, kinds))} values, not {dtype}"
        )
    return cast_all(arrays, dtype)


def as_element(name: str, value: Array, x: Array) -> Array:
    """Give a scalar the dtype of an array. It may be wider, as `asarray(0.0)` is not weak."""
    if value.ndim:
        raise ValueError(f"lax.{name} needs a scalar, not {value._type}")
    if kind_of(value.dtype) != kind_of(x.dtype):
        matched(name, x, value)
    return convert(value, x.dtype, x.weak_type and value.weak_type)


def per_axis(name: str, values: Sequence[int] | None, count: int) -> tuple[int, ...]:
    """Return a positive integer for each of `count` axes. None means ones."""
    numbers = (1,) * count if values is None else as_integers(values)
    if len(numbers) != count or any(number < 1 for number in numbers):
        raise TypeError(f"{name} must be {count} positive integer(s), not {numbers}")
    return numbers


def distinct_axes(name: str, axes: Sequence[int], ndim: int) -> tuple[int, ...]:
    """Return axes that do not repeat, and do not count from the end."""
    numbers = as_integers(axes)
    if len(set(numbers) & set(range(ndim))) < len(numbers):
        raise TypeError(f"{name} must be different axes from 0 to {ndim - 1}, not {numbers}")
    return numbers


def other_axes(ndim: int, *groups: Sequence[int]) -> list[int]:
    return [axis for axis in range(ndim) if not any(axis in group for group in groups)]


def for_each(function: Callable[..., Any], *stacks: Array, ndim: int = 2) -> Any:
    """Apply a function of single matrices, or vectors, to stacks whose leading axes are equal."""
    for _ in stacks[0].shape[:-ndim]:
        function = vmap(function)
    return function(*stacks)
