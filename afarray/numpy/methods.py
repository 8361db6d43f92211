"""NumPy's array methods, each a call of the `afarray.numpy` function with the same arguments."""

# mypy: disable-error-code=empty-body

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.location import is_discarded
from afarray.core.methods import attached_to
from afarray.numpy import indexing, inspection
from afarray.numpy.arguments import Axes, DTypeLike, check_order
from afarray.numpy.manipulation import reinterpreting
from afarray.numpy.origins import taken_from
from afarray.runtime.eager import unary
from afarray.runtime.transfer import put

Method = TypeVar("Method", bound=Callable[..., Any])


@unary
def _transposed(x: ArrayLike) -> Array:
    """With no arguments to sort, its plan is found sooner than `transpose`'s."""
    return xp.transpose(x)


def _same_as(function: Callable[..., Any]) -> Callable[[Method], Method]:
    """Make a function the method. Only editors read the declaration."""
    return lambda declaration: cast(Any, function)


def _namesake(declaration: Method) -> Method:
    """`_same_as` the function of the same name."""
    return cast(Method, getattr(xp, declaration.__name__))


class Flat:
    """`x.flat`: the elements of `x` as a vector. Assigning to it needs `item_assignment`."""

    def __init__(self, array: Any) -> None:
        self.base = array

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return iter(self.base.ravel())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.base.__array__(dtype, copy).reshape(-1)

    def __getitem__(self, index: Any) -> Array:
        return self.base.ravel()[index]

    def __setitem__(self, index: Any, values: Any) -> None:
        self.base[...] = self.base.ravel().at[index].set(values).reshape(self.base.shape)


@attached_to(Array)
class NumpyMethods:
    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        return inspection.namespace(api_version)

    def to_device(self, device: Any, /, *, stream: None = None) -> Array:
        """Return this array on a Device, or on this thread's device of a backend."""
        if stream is not None:
            raise ValueError("to_device does not support stream=")
        return put(self, device)

    def __iter__(self: Any) -> Iterator[Array]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(self.shape[0]))

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    @_same_as(indexing.get_item)
    def __getitem__(self, index: Any) -> Array: ...

    def __setitem__(self: Any, index: Any, values: ArrayLike) -> None:
        indexing.set_item(self, index, values)

    @property
    def at(self: Any) -> indexing.At:
        """`x.at[index].set(values)` is a copy of `x` with that part replaced; see also `add`."""
        return indexing.At(self)

    @property
    def T(self) -> Array:
        return taken_from(self, _transposed(self), np.transpose)

    @property
    def mT(self) -> Array:
        return xp.matrix_transpose(self)

    @property
    def real(self) -> Array:
        return xp.real(self)

    @property
    def imag(self) -> Array:
        return xp.imag(self)

    @property
    def flat(self) -> Flat:
        return Flat(self)

    def astype(
        self,
        dtype: Any,
        copy: bool = True,
        device: Any = None,
        *,
        order: str = "K",
        casting: str = "unsafe",
    ) -> Array:
        if order != "K" or casting != "unsafe":
            check_order(order)
            if not xp.can_cast(self, dtype, casting):
                raise TypeError(f"Cannot cast to {dtype} according to the rule {casting!r}")
        return xp.astype(self, dtype, copy=copy, device=device)

    def reshape(self, *shape: Any, order: str = "C") -> Array:
        return xp.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Array:
        one_sequence = len(axes) == 1 and not isinstance(axes[0], Integral)
        return xp.transpose(self, axes[0] if one_sequence else axes or None)

    def view(self, dtype: Any = None) -> Array:
        return reinterpreting.view(self, dtype)

    def compress(self, condition: ArrayLike, axis: int | None = None, **options: Any) -> Array:
        return xp.compress(condition, self, axis, **options)

    def flatten(self, order: str = "C") -> Array:
        return xp.reshape(self, -1, order, copy=True)

    @_namesake
    def all(
        self,
        axis: Axes = None,
        out: None = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = None,
    ) -> Array: ...

    @_namesake
    def any(
        self,
        axis: Axes = None,
        out: None = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = None,
    ) -> Array: ...

    @_namesake
    def argmax(
        self, axis: int | None = None, out: None = None, keepdims: bool = False
    ) -> Array: ...

    @_namesake
    def argmin(
        self, axis: int | None = None, out: None = None, keepdims: bool = False
    ) -> Array: ...

    @_namesake
    def argpartition(
        self,
        kth: int | Sequence[int],
        axis: int | None = -1,
        kind: str = "introselect",
        order: None = None,
    ) -> Array: ...

    @_namesake
    def argsort(
        self,
        axis: int | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = True,
        descending: bool = False,
    ) -> Array: ...

    @_namesake
    def choose(
        self, choices: Sequence[ArrayLike], out: None = None, mode: str = "raise"
    ) -> Array: ...

    @_namesake
    def clip(
        self,
        /,
        min: ArrayLike = None,
        max: ArrayLike = None,
        out: None = None,
        *,
        a_min: ArrayLike = None,
        a_max: ArrayLike = None,
    ) -> Array: ...

    @_namesake
    def conj(self, /) -> Array: ...

    @_namesake
    def conjugate(self, /) -> Array: ...

    @_namesake
    def copy(self, order: str | None = None) -> Array: ...

    @_namesake
    def cumprod(
        self, axis: int | None = None, dtype: DTypeLike = None, out: None = None
    ) -> Array: ...

    @_namesake
    def cumsum(
        self, axis: int | None = None, dtype: DTypeLike = None, out: None = None
    ) -> Array: ...

    @_namesake
    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array: ...

    @_namesake
    def dot(self, x2: ArrayLike, /) -> Array: ...

    @_namesake
    def max(
        self,
        axis: Axes = None,
        out: None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = None,
    ) -> Array: ...

    @_namesake
    def mean(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: None = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = None,
    ) -> Array: ...

    @_namesake
    def min(
        self,
        axis: Axes = None,
        out: None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = None,
    ) -> Array: ...

    @_namesake
    def nonzero(
        self, *, size: int | None = None, fill_value: ArrayLike = None
    ) -> tuple[Array, ...]: ...

    @_namesake
    def prod(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = None,
        promote_integers: bool = True,
    ) -> Array: ...

    @_namesake
    def ptp(self, axis: Axes = None, out: None = None, keepdims: bool = False) -> Array: ...

    @_namesake
    def ravel(self, order: str = "C") -> Array: ...

    @_namesake
    def repeat(
        self, repeats: ArrayLike, axis: int | None = None, *, total_repeat_length: int | None = None
    ) -> Array: ...

    @_namesake
    def round(self, decimals: int = 0, out: None = None) -> Array: ...

    @_namesake
    def searchsorted(
        self, v: ArrayLike, side: str = "left", sorter: ArrayLike = None, *, method: str = "scan"
    ) -> Array: ...

    def sort(
        self,
        axis: int | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = True,
        descending: bool = False,
    ) -> Array:
        """Return a sorted copy. Unlike NumPy's method, it leaves the array as it is."""
        if is_discarded(sys._getframe(1)):
            message = "x.sort() changes nothing: write `x = x.sort()`, or use afarray.mutable"
            warnings.warn(message, stacklevel=2)
        return xp.sort(self, axis, kind, order, stable=stable, descending=descending)

    @_namesake
    def squeeze(self, axis: Axes = None) -> Array: ...

    @_namesake
    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: ArrayLike = None,
        mean: ArrayLike = None,
        correction: float | None = None,
    ) -> Array: ...

    @_namesake
    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: None = None,
        keepdims: bool = False,
        initial: ArrayLike = None,
        where: ArrayLike = None,
        promote_integers: bool = True,
    ) -> Array: ...

    @_namesake
    def swapaxes(self, axis1: int, axis2: int) -> Array: ...

    @_namesake
    def take(
        self,
        indices: ArrayLike,
        axis: int | None = None,
        out: None = None,
        mode: str | None = None,
        unique_indices: bool = False,
        indices_are_sorted: bool = False,
        fill_value: ArrayLike = None,
    ) -> Array: ...

    @_namesake
    def trace(
        self,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: DTypeLike = None,
        out: None = None,
    ) -> Array: ...

    @_namesake
    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: ArrayLike = None,
        mean: ArrayLike = None,
        correction: float | None = None,
    ) -> Array: ...
