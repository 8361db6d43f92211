"""JAX's `precision=` and `preferred_element_type=`, for the functions that sum products."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from afarray.core.array import Array
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.data_types import astype, result_type

Function = TypeVar("Function", bound=Callable[..., Any])


class Precision(enum.StrEnum):
    """The least precision that a product may have. Each is met, as products have the highest."""

    DEFAULT = "default"
    HIGH = "high"
    HIGHEST = "highest"

    @classmethod
    def _missing_(cls, value: object) -> Precision:
        fast = dict.fromkeys([None, "fastest", "bfloat16"], cls.DEFAULT)
        high = dict.fromkeys(["bfloat16_3x", "tensorfloat32"], cls.HIGH)
        names: dict[Any, Precision] = {**fast, **high, "float32": cls.HIGHEST}
        if value not in names:
            raise ValueError(f"precision must be a lax.Precision or its name, not {value!r}")
        return names[value]


PrecisionLike: TypeAlias = str | Sequence[str] | None


def check_precision(precision: Any) -> None:
    """Accept a `Precision` or its name, or a pair with one for each operand."""
    if isinstance(precision, tuple | list):
        if len(precision) != 2:
            raise ValueError(f"precision must be one value or a pair, not {precision!r}")
        for one in precision:
            Precision(one)
    elif precision is not None:  # looking up None would add half to a small product's time
        Precision(precision)


def with_precision(product: Function) -> Function:
    """Add the two keywords. Any precision is met, since products have the highest."""

    @functools.wraps(product)
    def call(
        *args: Any, precision: Any = None, preferred_element_type: DTypeLike = None, **kwargs: Any
    ) -> Array:
        check_precision(precision)
        if preferred_element_type is None:
            return product(*args, **kwargs)
        dtype = chosen_dtype(preferred_element_type)
        wide = (
            astype(x, result_type(x, dtype)) if isinstance(x, Array | np.ndarray) else x
            for x in args
        )
        return astype(product(*wide, **kwargs), dtype)

    return cast(Function, call)
