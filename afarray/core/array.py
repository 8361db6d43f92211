"""The Array: an immutable value, its type, and the device that made it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from afarray.core.backend import Backend
from afarray.core.dtypes import DType
from afarray.core.late import LateModule
from afarray.core.methods import Methods
from afarray.core.types import ArrayType, Shape

if TYPE_CHECKING:
    from typing import Self

    from afarray.core.device import Device
    from afarray.interop import exports as _exports
    from afarray.interop import numpy_protocols as _numpy_protocols
    from afarray.interop import pickling as _pickling
    from afarray.interop.display import arrays as _display
    from afarray.numpy import indexing as _indexing
    from afarray.numpy import inspection as _inspection
    from afarray.runtime import transfer as _transfer
else:
    _display = LateModule("afarray.interop.display.arrays")
    _exports = LateModule("afarray.interop.exports")
    _indexing = LateModule("afarray.numpy.indexing")
    _inspection = LateModule("afarray.numpy.inspection")
    _numpy_protocols = LateModule("afarray.interop.numpy_protocols")
    _pickling = LateModule("afarray.interop.pickling")
    _transfer = LateModule("afarray.runtime.transfer")

# An Array, a NumPy array, a scalar, or nested sequences of them.
ArrayLike: TypeAlias = Any


class Array(Methods):
    """An immutable N-dimensional array on one device. Make one with `afarray.numpy.asarray`."""

    __slots__ = ("__weakref__", "_data", "_owner", "_type")

    _type: ArrayType
    _data: Any  # the owner's buffer
    _owner: Any  # a Device; the subclasses in core.value hold other things

    _is_placed = True  # it has, or will have, a buffer on a device

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make an Array with afarray.numpy.asarray or another creation function")

    @classmethod
    def _make(cls, type: ArrayType, data: Any, owner: Any) -> Self:
        array = object.__new__(cls)
        array._type, array._data, array._owner = type, data, owner
        return array

    @property
    def shape(self) -> Shape:
        return self._type.shape

    @property
    def dtype(self) -> DType:
        return self._type.dtype

    @property
    def ndim(self) -> int:
        return self._type.ndim

    @property
    def size(self) -> int:
        return self._type.size

    @property
    def itemsize(self) -> int:
        return self._type.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._type.nbytes

    @property
    def weak_type(self) -> bool:
        """Whether it promotes like the Python scalars it was computed from."""
        return self._type.weak

    @property
    def device(self) -> Device:
        return self._owner

    @property
    def backend(self) -> Backend:
        return self.device.backend

    def to_device(self, device: Any, /, *, stream: None = None) -> Array:
        """Return this array on a Device, or on this thread's device of a backend."""
        if stream is not None:
            raise ValueError("to_device does not support stream=")
        return _transfer.put(self, device)

    def block_until_ready(self) -> Self:
        """Wait until the values have been computed."""
        if type(self) is Array:
            self._owner._driver.synchronize()
        return self

    def _peek(self) -> Any:
        """Return `_data`, or what stands for it if it has yet to be computed."""
        return self._data

    def _to_host(self) -> np.ndarray:
        return self._owner._driver.download(self._data, self._type)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False and not self.device.capabilities.host_memory:
            raise ValueError(f"an array on {self.device} cannot reach the host without a copy")
        host = self._to_host().view()
        host.flags.writeable = False
        return np.array(host, dtype=dtype, copy=copy)

    def to_numpy(self) -> np.ndarray:
        """Return the values as a read-only NumPy array. matplotlib looks for this method."""
        return self.__array__()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _numpy_protocols.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self, func: Any, types: Collection[type], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return _numpy_protocols.call_function(func, types, args, kwargs)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        return _inspection.namespace(api_version)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return _exports.dlpack_capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device._driver.dlpack_device()

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _exports.cuda_interface(self)

    @property
    def __jax_array__(self) -> Callable[[], Any]:
        _exports.require_cuda(self, "__jax_array__")
        return lambda: _exports.to_jax(self)

    def item(self, *position: int) -> Any:
        return self._to_host().item(*position)

    def tolist(self) -> Any:
        return self._to_host().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return np.ascontiguousarray(self._to_host()).tobytes(order)

    def __bool__(self) -> bool:
        return bool(self._to_host())

    def __int__(self) -> int:
        return int(self._to_host())

    def __float__(self) -> float:
        return float(self._to_host())

    def __complex__(self) -> complex:
        return complex(self._to_host())

    def __index__(self) -> int:
        return operator.index(self._to_host())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(self.shape[0]))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, index: Any) -> Array:
        return _indexing.get_item(self, index)

    def __setitem__(self, index: Any, values: ArrayLike) -> None:
        _indexing.set_item(self, index, values)

    @property
    def at(self) -> _indexing.At:
        """`x.at[index].set(values)` is a copy of `x` with that part replaced; see also `add`."""
        return _indexing.At(self)

    def __copy__(self) -> Self:
        return self._make(self._type, self._data, self._owner)

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> Any:
        return _pickling.restore_array, (np.array(self._to_host(), order="C"), self.weak_type)

    def __format__(self, specification: str) -> str:
        return format(self._to_host(), specification) if specification else str(self)

    def __str__(self) -> str:
        return _display.plain_text(self)

    def __repr__(self) -> str:
        return _display.text(self)

    def _repr_html_(self) -> str | None:
        return _display.html(self)
