"""NumPy's array methods, each a call of the `afarray.numpy` function with the same arguments."""

# mypy: disable-error-code=empty-body

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar, cast

from afarray.core.late import LateModule
from afarray.core.operators import Operators

if TYPE_CHECKING:
    import afarray.numpy as _xp
    from afarray.core.array import Array, ArrayLike
    from afarray.numpy import arguments as _arguments
    from afarray.numpy.arguments import Axes, DTypeLike
    from afarray.numpy.manipulation import reinterpreting as _reinterpreting
else:
    _arguments = LateModule("afarray.numpy.arguments")
    _reinterpreting = LateModule("afarray.numpy.manipulation.reinterpreting")
    _xp = LateModule("afarray.numpy")

Method = TypeVar("Method", bound=Callable[..., Any])


class _LateMethod:
    """Puts the function of its name in its own place, when it is first asked for."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        function = getattr(_xp, self._name)
        setattr(Methods, self._name, function)
        return function.__get__(instance, owner)


def _namesake(declaration: Method) -> Method:
    """Make the function of the same name the method. Only editors read the declaration."""
    return cast(Method, _LateMethod())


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


class Methods(Operators):
    """A base of Array."""

    __slots__ = ()

    @property
    def T(self) -> Array:
        return _xp.transpose(self)

    @property
    def mT(self) -> Array:
        return _xp.matrix_transpose(self)

    @property
    def real(self) -> Array:
        return _xp.real(self)

    @property
    def imag(self) -> Array:
        return _xp.imag(self)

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
            _arguments.check_order(order)
            if not _xp.can_cast(self, dtype, casting):
                raise TypeError(f"Cannot cast to {dtype} according to the rule {casting!r}")
        return _xp.astype(self, dtype, copy=copy, device=device)

    def reshape(self, *shape: Any, order: str = "C") -> Array:
        return _xp.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Array:
        one_sequence = len(axes) == 1 and not isinstance(axes[0], Integral)
        return _xp.transpose(self, axes[0] if one_sequence else axes or None)

    def view(self, dtype: Any = None) -> Array:
        return _reinterpreting.view(self, dtype)

    def compress(self, condition: ArrayLike, axis: int | None = None, **options: Any) -> Array:
        return _xp.compress(condition, self, axis, **options)

    def flatten(self, order: str = "C") -> Array:
        return _xp.ravel(self, order)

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

    @_namesake
    def sort(
        self,
        axis: int | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = True,
        descending: bool = False,
    ) -> Array: ...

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
