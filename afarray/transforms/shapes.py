"""`eval_shape`, which finds the types of a function's results without computing them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from afarray.core.dtypes import DType, as_dtype
from afarray.core.pytree import flatten
from afarray.core.types import ArrayType, Shape, array_type
from afarray.ops.control import result_types
from afarray.runtime.operands import as_operand
from afarray.transforms.common import trace_over


@dataclass(frozen=True, init=False)
class ShapeDtypeStruct:
    """Stands for an array in the arguments and results of `eval_shape`."""

    shape: Shape
    dtype: DType

    def __init__(self, shape: Sequence[int], dtype: Any) -> None:
        object.__setattr__(self, "shape", tuple(shape))
        object.__setattr__(self, "dtype", as_dtype(dtype))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def _type_of(x: Any) -> ArrayType:
    if hasattr(x, "shape") and hasattr(x, "dtype"):
        return array_type(tuple(x.shape), as_dtype(x.dtype), getattr(x, "weak_type", False))
    return as_operand(x)._type


def eval_shape(fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Return the result of `fun` with a ShapeDtypeStruct for each array, running nothing."""
    leaves, structure = flatten((args, kwargs))

    def function(*values: Any) -> Any:
        positional, named = structure.unflatten(values)
        return fun(*positional, **named)

    staged = trace_over(function, map(_type_of, leaves), "eval_shape")
    types = result_types(staged.graph)
    return staged.structure.unflatten([ShapeDtypeStruct(t.shape, t.dtype) for t in types])
