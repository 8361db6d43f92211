"""Tells editors of the methods that `ufuncs.equip` gives a function of two operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from afarray.core.array import ArrayLike
from afarray.runtime import eager

Result = TypeVar("Result")

if TYPE_CHECKING:
    from afarray.numpy.functional.ufuncs import Methods, ufunc

    class BinaryUfunc(Methods, ufunc, Generic[Result]):
        """An elementwise function of two operands."""

        def __call__(self, x1: ArrayLike, x2: ArrayLike, /) -> Result: ...


def has_methods(function: Callable[[Any, Any], Result]) -> BinaryUfunc[Result]:
    """Change nothing but the function's declared type."""
    return cast("BinaryUfunc[Result]", function)


def binary(body: Callable[[Any, Any], Result]) -> BinaryUfunc[Result]:
    """`eager.binary`, for a function that is one of NumPy's ufuncs."""
    return has_methods(eager.binary(body))
