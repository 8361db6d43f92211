"""JAX's `precision=` and `preferred_element_type=`, for the functions that sum products."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from afarray.core.array import Array
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.data_types import astype, result_type

Function = TypeVar("Function", bound=Callable[..., Any])

_PRECISIONS = "default fastest bfloat16 high bfloat16_3x tensorfloat32 highest float32".split()


def with_precision(product: Function) -> Function:
    """Add the two keywords. Any precision is met, since products have the highest."""

    @functools.wraps(product)
    def call(
        *args: Any, precision: Any = None, preferred_element_type: DTypeLike = None, **kwargs: Any
    ) -> Array:
        if precision is not None:
            for one in precision if isinstance(precision, tuple | list) else [precision]:
                if one is not None and one not in _PRECISIONS:
                    raise ValueError(f"precision must be a lax.Precision or its name, not {one!r}")
        if preferred_element_type is None:
            return product(*args, **kwargs)
        dtype = chosen_dtype(preferred_element_type)
        wide = (
            astype(x, result_type(x, dtype)) if isinstance(x, Array | np.ndarray) else x
            for x in args
        )
        return astype(product(*wide, **kwargs), dtype)

    return cast(Function, call)
