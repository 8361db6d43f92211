"""A loaded backend library and its devices, as the dispatcher and users see them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np

from afarray.core.backend import Backend
from afarray.core.cache import BoundedCache
from afarray.core.contract import BackendDevice
from afarray.core.dtypes import SINGLE_PRECISION, THIRTY_TWO_BITS, UINT16, DType, is_bfloat16
from afarray.core.errors import AfError, ErrorCode
from afarray.core.settings import settings
from afarray.core.types import ArrayType

_PLANS_PER_DEVICE = 4096

all_devices: list[Device] = []  # a library is never unloaded


class Library:
    """One load of a backend library. `index` is its slot, or None for a built-in."""

    def __init__(
        self,
        kind: Backend,
        path: Path,
        drivers: Sequence[BackendDevice] = (),
        reason: str = "",
    ) -> None:
        self.kind = kind
        self.path = path
        self.index: int | None = None
        self.reason = reason  # why it has no device
        self.devices = tuple(Device(self, number, driver) for number, driver in enumerate(drivers))

    @property
    def label(self) -> str:
        return str(self.kind) if self.index is None else f"library{self.index}"

    def device(self, number: SupportsIndex) -> Device:
        number = operator.index(number)
        if not 0 <= number < len(self.devices):
            choices = ", ".join(f"{device.id} ({device.name})" for device in self.devices)
            raise AfError(ErrorCode.DEVICE, f"{self} has no device {number}; it has {choices}")
        return self.devices[number]

    def __str__(self) -> str:
        if self.index is None:
            return self.label
        return f"library {self.index} ({self.kind}, {self.path})"


class Device:
    """A device of one loaded library. Obtain them from `devices()` or `x.device`."""

    def __init__(self, library: Library, number: int, driver: BackendDevice) -> None:
        self.id = number
        self.name = driver.name
        self.backend = library.kind
        self.platform, self.device_kind = "cpu" if driver.capabilities.is_cpu else "gpu", self.name
        self.capabilities = driver.capabilities
        self._library = library
        self._driver = driver
        self._plans: BoundedCache[Any] = BoundedCache(_PLANS_PER_DEVICE)
        all_devices.append(self)

    def _narrow(self, dtype: DType) -> DType:
        """Return what stands in for a dtype that a default or a promotion chose."""
        if not settings.enable_x64:
            return THIRTY_TWO_BITS.get(dtype, dtype)
        return dtype if self.capabilities.float64 else SINGLE_PRECISION.get(dtype, dtype)

    def _require(self, dtype: DType) -> None:
        if not self.capabilities.float64 and dtype in SINGLE_PRECISION:
            raise AfError(
                ErrorCode.NO_FLOAT64,
                f"{self} ({self.name}) has no {dtype}; convert the data to {self._narrow(dtype)} "
                "or use another device",
            )

    def _upload(self, host: np.ndarray) -> Any:
        self._require(host.dtype)
        return self._driver.upload(host.view(UINT16) if is_bfloat16(host.dtype) else host)

    def _download(self, buffer: Any, type: ArrayType) -> np.ndarray:
        if is_bfloat16(type.dtype):
            return self._driver.download(buffer, type.stored()).view(type.dtype)
        return self._driver.download(buffer, type)

    def __deepcopy__(self, memo: object) -> Device:
        return self

    def __str__(self) -> str:
        return f"{self._library.label}:{self.id}"

    def __repr__(self) -> str:
        return f"Device({self}, {self.name!r})"
