"""Python's operators on arrays, each a call of the `afarray.numpy` function."""

# mypy: disable-error-code=empty-body

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.core.methods import attached_to
from afarray.core.trace import is_traced
from afarray.runtime.eager import binary

Method = TypeVar("Method", bound=Callable[..., Any])

_KNOWN = (Array, float, int, np.ndarray, np.generic, complex, list, tuple)


def _is_known(x: Array, other: Any) -> bool:
    return isinstance(other, _KNOWN)


def _is_factor(x: Array, other: Any) -> bool:
    """`[0] * count` is left to the list, as it is by NumPy's scalars."""
    is_count = isinstance(other, list | tuple) and not x.ndim and x.dtype.kind in "iu"
    return isinstance(other, _KNOWN) and not (is_count and not is_traced(x))


def _inlined(name: str, accepts: Any = _is_known) -> Callable[[Method], Method]:
    """Define an operator as the `binary` function of that name is, which spares it a call."""
    operator = binary(inspect.unwrap(getattr(xp, name)), accepts)
    return lambda declaration: cast(Any, functools.update_wrapper(operator, declaration))


@attached_to(Array)
class Operators:
    """An operand of a type that they do not know gets its own turn."""

    __array_priority__ = 100  # NumPy's masked arrays and Dask rank operands by it

    @_inlined("add")
    def __add__(self, other: Any) -> Array: ...

    def __radd__(self, other: Any) -> Array:
        return xp.add(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("subtract")
    def __sub__(self, other: Any) -> Array: ...

    def __rsub__(self, other: Any) -> Array:
        return xp.subtract(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("multiply", _is_factor)
    def __mul__(self, other: Any) -> Array: ...

    def __rmul__(self: Any, other: Any) -> Array:
        return xp.multiply(other, self) if _is_factor(self, other) else NotImplemented

    @_inlined("divide")
    def __truediv__(self, other: Any) -> Array: ...

    def __rtruediv__(self, other: Any) -> Array:
        return xp.divide(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("floor_divide")
    def __floordiv__(self, other: Any) -> Array: ...

    def __rfloordiv__(self, other: Any) -> Array:
        return xp.floor_divide(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("remainder")
    def __mod__(self, other: Any) -> Array: ...

    def __rmod__(self, other: Any) -> Array:
        return xp.remainder(other, self) if isinstance(other, _KNOWN) else NotImplemented

    def __pow__(self, other: Any) -> Array:
        return xp.power(self, other) if isinstance(other, _KNOWN) else NotImplemented

    def __rpow__(self, other: Any) -> Array:
        return xp.power(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("matmul")
    def __matmul__(self, other: Any) -> Array: ...

    def __rmatmul__(self, other: Any) -> Array:
        return xp.matmul(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("bitwise_and")
    def __and__(self, other: Any) -> Array: ...

    def __rand__(self, other: Any) -> Array:
        return xp.bitwise_and(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("bitwise_or")
    def __or__(self, other: Any) -> Array: ...

    def __ror__(self, other: Any) -> Array:
        return xp.bitwise_or(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("bitwise_xor")
    def __xor__(self, other: Any) -> Array: ...

    def __rxor__(self, other: Any) -> Array:
        return xp.bitwise_xor(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("left_shift")
    def __lshift__(self, other: Any) -> Array: ...

    def __rlshift__(self, other: Any) -> Array:
        return xp.left_shift(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("right_shift")
    def __rshift__(self, other: Any) -> Array: ...

    def __rrshift__(self, other: Any) -> Array:
        return xp.right_shift(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("divmod")
    def __divmod__(self, other: Any) -> tuple[Array, Array]: ...

    def __rdivmod__(self, other: Any) -> tuple[Array, Array]:
        return xp.divmod(other, self) if isinstance(other, _KNOWN) else NotImplemented

    @_inlined("equal")
    def __eq__(self, other: Any) -> Array: ...  # type: ignore[override]

    @_inlined("not_equal")
    def __ne__(self, other: Any) -> Array: ...  # type: ignore[override]

    @_inlined("less")
    def __lt__(self, other: Any) -> Array: ...

    @_inlined("less_equal")
    def __le__(self, other: Any) -> Array: ...

    @_inlined("greater")
    def __gt__(self, other: Any) -> Array: ...

    @_inlined("greater_equal")
    def __ge__(self, other: Any) -> Array: ...

    def __neg__(self) -> Array:
        return xp.negative(self)

    def __pos__(self) -> Array:
        return xp.positive(self)

    def __abs__(self) -> Array:
        return xp.absolute(self)

    def __round__(self, ndigits: int | None = None) -> Array:
        return xp.round(self).astype(int) if ndigits is None else xp.round(self, ndigits)

    def __invert__(self) -> Array:
        return xp.invert(self)
