"""The Array's methods for other libraries, for pickle and for display."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.methods import attached_to
from afarray.interop import exports, numpy_protocols, pickling
from afarray.interop.display import arrays as display


@attached_to(Array)
class ExchangeMethods:
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return numpy_protocols.call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self, func: Any, types: Collection[type], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return numpy_protocols.call_function(func, types, args, kwargs)

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return exports.dlpack_capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self: Any) -> tuple[int, int]:
        return self.device._driver.dlpack_device()

    @property
    def __cuda_array_interface__(self: Any) -> dict[str, Any]:
        return exports.cuda_interface(self)

    @property
    def __jax_array__(self: Any) -> Callable[[], Any]:
        exports.require_cuda(self, "__jax_array__")
        return lambda: exports.to_jax(self)

    def __reduce__(self: Any) -> Any:
        return pickling.restore_array, (np.array(self._to_host(), order="C"), self.weak_type)

    def __str__(self: Any) -> str:
        return self._state.describe(self._type) or display.plain_text(self)

    def __repr__(self: Any) -> str:
        return self._state.describe(self._type) or display.text(self)

    def _repr_html_(self: Any) -> str | None:
        return display.html(self)
