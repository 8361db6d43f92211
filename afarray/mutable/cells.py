"""The values that an array shares with its views, and whether the host or the device has them."""

from __future__ import annotations

import _thread
import functools
import logging
import math
import mmap
from collections.abc import Sequence
from weakref import ref

import numpy as np

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.process import new_lock
from afarray.core.storage import unshared
from afarray.core.trace import Trace, is_traced
from afarray.core.types import ArrayType, Shape, array_type

SMALL = 2**17  # NumPy finishes a call on fewer elements before a device would gain on it
_SMALL_USES = 32  # in a row, after which a cell is fetched,
_BYTES_PER_USE = 2**16  # and one more for each of these that would have to be downloaded
_ELEMENTS_PER_USE = 2**12  # on a processor, a call counts as one more for each so many
_FEW_SHAPES, _MOST_SHAPES = 64, 2**14
_WORTH_A_PLAN = 2**21  # elements, on which NumPy takes as long as planning for a GPU does
_shape_uses: dict[Shape, int] = {}

# Once glibc has freed a block of this size, it keeps the pages of smaller ones. NumPy spares
# itself temporaries that it cannot spare us, and fresh pages for each take ten times as long.
np.empty(4 * SMALL, complex)

lock = new_lock()  # held while a cell is written or moved
other_threads = _thread._count  # with none and no `workers`, a small write can skip the slow lock
events = logging.getLogger("afarray.mutable")
DEVICE_CALL, NUMPY_CALL, WAIT = "device call", "NumPy call on large arrays", "wait"
TO_HOST, TO_DEVICE = "%d bytes to the host", "%d bytes to the device"


class Cell:
    """Its values are either in `host`, where NumPy computes on them, or in `array`.

    In the second case `stand_in` is a NumPy array of the same shape that takes no memory. So a view
    is always described by a NumPy view, and NumPy decides what is a view and what is a copy.
    """

    __slots__ = ("array", "device", "host", "loans", "small_uses", "stand_in", "trace")

    device: Device
    trace: Trace | None  # the one it was made in, and the only one that may write to it
    host: np.ndarray | None
    array: Array | None
    stand_in: np.ndarray  # once it has been on the device
    loans: Sequence[ref[np.ndarray]]  # others' arrays over `host`, which keep it there
    small_uses: int  # since the last large one

    def hold(self, array: Array) -> np.ndarray:
        """Take an Array that nothing else refers to, and return its stand-in."""
        self.stand_in = stand_in = _stand_in(array._type).view()
        self.array, self.host = array, None
        return stand_in

    def lend(self, view: np.ndarray) -> np.ndarray:
        """Return an array like a view of `host`. It, and any view of it, keeps the values there."""
        loan = np.asarray(view.data)
        self.loans = [*self._live_loans(), ref(loan)]
        return loan

    def _live_loans(self) -> list[ref[np.ndarray]]:
        return [loan for loan in self.loans if loan() is not None]

    def to_host(self) -> None:
        if (array := self.array) is not None:
            host = fetch(array)
            self.host = host if self._is_hosts_own(array) else np.array(host, order="C")
            self.array = None

    def to_device(self) -> bool:
        """Move the values unless they are lent, and tell whether they are on the device."""
        if (host := self.host) is None:
            return True
        if not host.flags.c_contiguous:
            host = host.transpose(memory_order(host))
        if self._live_loans() or not host.flags.c_contiguous:
            return False
        self.device._require(host.dtype)
        if not self.device.capabilities.host_memory:
            events.debug(TO_DEVICE, host.nbytes)
        buffer = self.device._driver.adopt(host)
        self.hold(Array._make(array_type(host.shape, host.dtype), unshared(self.device), buffer))
        return True

    def keeps_large_use(self, shape: Shape) -> bool:
        """Tell whether the device gets a large call on a view of this shape.

        Where shapes keep changing, it would plan each call and never repeat it.
        """
        self.small_uses = 0
        if len(_shape_uses) > _MOST_SHAPES:
            _shape_uses.clear()
        uses = _shape_uses[shape] = _shape_uses.get(shape, 0) + 1
        is_passing = uses <= _FEW_SHAPES <= len(_shape_uses)
        if not is_passing or is_traced(self.array):
            return True
        size = math.prod(shape) if self.array is None else self.array.size  # or all would move
        return size >= _WORTH_A_PLAN and not self.device.capabilities.host_memory

    def keeps_small_use(self, size: int) -> bool:
        """Tell whether the device gets a small call. It does until the host would cost less."""
        if (array := self.array) is None or is_traced(array):
            return array is not None
        self.small_uses += 1
        if not self.device.capabilities.host_memory:
            return self.small_uses < _SMALL_USES + array.nbytes // _BYTES_PER_USE
        self.small_uses += size // _ELEMENTS_PER_USE
        is_free = array._state.ready_on and (array.size < SMALL or self._is_hosts_own(array))
        return not is_free and self.small_uses < _SMALL_USES

    def _is_hosts_own(self, array: Array) -> bool:
        """Tell whether NumPy can write to an Array's very buffer."""
        return type(array._buffer) is np.ndarray and array._can_overwrite([array])


def compute(array: Array) -> None:
    if not array._state.ready_on:
        array._state.compute()
        if array.device.capabilities.host_memory:  # or else the download waits
            events.debug(WAIT)


def fetch(array: Array) -> np.ndarray:
    """Return an Array's values, which must not be written to."""
    compute(array)
    host = array._to_host()
    if not array.device.capabilities.host_memory:
        events.debug(WAIT)
        events.debug(TO_HOST, host.nbytes)
    return host


def memory_order(host: np.ndarray) -> list[int]:
    """List the axes from that of the longest stride to that of the shortest."""
    return sorted(range(host.ndim), key=lambda axis: -abs(host.strides[axis]))


@functools.lru_cache(maxsize=1024)
def _stand_in(type: ArrayType) -> np.ndarray:
    return np.ndarray(type.shape, type.dtype, _untouched(type.nbytes.bit_length()))


@functools.cache
def _untouched(bits: int) -> mmap.mmap:
    """Return address space that reads as zeros. Nothing writes to it, so it has no pages."""
    return mmap.mmap(-1, 2**bits, access=mmap.ACCESS_COPY)
