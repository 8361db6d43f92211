"""`eval_shape`, which finds the types of a function's results without computing them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import SINGLE_PRECISION, DType, as_dtype
from afarray.core.pytree import flatten
from afarray.core.settings import settings
from afarray.core.types import ArrayType, Shape, array_type
from afarray.ops.control import result_types
from afarray.runtime.operands import as_operand
from afarray.transforms.common import trace_over


@dataclass(frozen=True, init=False)
class ShapeDtypeStruct:
    """Stands for an array in the arguments and results of `eval_shape`."""

    shape: Shape
    dtype: DType
    weak_type: bool = field(default=False, repr=False, compare=False)
    sharding = None

    def __init__(self, shape: Sequence[int], dtype: Any, *, weak_type: bool = False) -> None:
        object.__setattr__(self, "shape", tuple(shape))
        object.__setattr__(self, "dtype", as_dtype(dtype))
        object.__setattr__(self, "weak_type", weak_type)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def type_of(x: Any, strong: bool = False) -> ArrayType:
    """Return the type that a scalar, or anything with a shape and a dtype, has as an operand."""
    if not (hasattr(x, "shape") and hasattr(x, "dtype")):
        x = as_operand(x)
    dtype = as_dtype(x.dtype)
    if not settings.enable_x64 and not isinstance(x, Array):
        dtype = SINGLE_PRECISION.get(dtype, dtype)
    return array_type(tuple(x.shape), dtype, getattr(x, "weak_type", False) and not strong)


def typeof(x: Any) -> ShapeDtypeStruct:
    """Return the shape and dtype of an array or a scalar."""
    found = type_of(x)
    return ShapeDtypeStruct(found.shape, found.dtype, weak_type=found.weak)


def eval_shape(fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Return the result of `fun` with a ShapeDtypeStruct for each array, running nothing."""
    leaves, structure = flatten((args, kwargs))

    def function(*values: Any) -> Any:
        positional, named = structure.unflatten(values)
        return fun(*positional, **named)

    staged = trace_over(function, map(type_of, leaves), "eval_shape")
    types = result_types(staged.graph)
    return staged.structure.unflatten(
        ShapeDtypeStruct(t.shape, t.dtype, weak_type=t.weak) for t in types
    )
