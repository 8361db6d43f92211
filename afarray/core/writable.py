"""What the layers below `afarray.mutable` know of its arrays."""

from __future__ import annotations

from afarray.core.array import Array
from afarray.core.device import Device


class Writable:
    """An array whose values may change. Every function takes it as its present value."""

    __slots__ = ()

    @property
    def device(self) -> Device:
        raise NotImplementedError

    def _held(self) -> Array | None:
        """Return the Array that it is a view of, unless its values are on the host."""
        raise NotImplementedError

    def _value(self) -> Array:
        raise NotImplementedError

    def _assign(self, values: Array) -> None:
        raise NotImplementedError

    def _overlaps(self, other: Writable) -> bool:
        raise NotImplementedError

    @staticmethod
    def _holding(array: Array, writeable: bool = True) -> Writable:
        """Return a new one with these values."""
        raise NotImplementedError
