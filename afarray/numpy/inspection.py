"""The array API standard's description of what this namespace and its devices can do."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from afarray.core.device import Device
from afarray.core.dtypes import COMPLEX128, FLOAT16, FLOAT64, INT64, SUPPORTED, DType
from afarray.dispatch import active
from afarray.numpy.data_types import isdtype

__all__ = ["__array_api_version__", "__array_namespace_info__"]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
__array_api_version__ = API_VERSIONS[-1]


def namespace(api_version: str | None) -> ModuleType:
    """`x.__array_namespace__()`."""
    if api_version is not None and api_version not in API_VERSIONS:
        raise ValueError(f"api_version must be one of {API_VERSIONS}, not {api_version!r}")
    return sys.modules["afarray.numpy"]


class __array_namespace_info__:
    """The standard's inspection namespace. It describes the active library."""

    def capabilities(self) -> dict[str, Any]:
        """Return the optional features. Under `jit`, data-dependent shapes need `size=`."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        """Return the device on which this thread makes arrays."""
        return active.current_device()

    def devices(self) -> tuple[Device, ...]:
        """Return the devices whose arrays this thread may compute with."""
        return tuple(active.devices())

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        """Return the dtypes that a device uses where none is given."""
        narrow = active.as_device(device)._narrow
        return {
            "real floating": narrow(FLOAT64),
            "complex floating": narrow(COMPLEX128),
            "integral": narrow(INT64),
            "indexing": INT64,
        }

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        """Return a device's dtypes of a kind, by name. The standard does not know float16."""
        narrow = active.as_device(device)._narrow
        return {
            dtype.name: dtype
            for dtype in SUPPORTED
            if dtype != FLOAT16 and (dtype.kind in "iu" or narrow(dtype) == dtype)
            if kind is None or isdtype(dtype, kind)
        }
