"""Who holds a piece of a device's memory, which alone decides whether it may be overwritten."""

from __future__ import annotations

import functools
from collections.abc import Container
from typing import Any, Protocol
from weakref import ref

import numpy as np

from afarray.core.contract import Buffer
from afarray.core.device import Device
from afarray.core.process import new_lock
from afarray.core.state import READY, State
from afarray.core.types import ArrayType

lock = new_lock()  # held while holders are listed or dropped, and while an Array changes state


class Holder(Protocol):
    """An Array, or the result of a recorded call."""

    def _holds(self, state: State) -> bool:
        """Tell whether it still does: an Array may be pointed elsewhere, and a call may run."""


class Held(State):
    """A state that knows its holders. It refers to them weakly, so one lets go by ending."""

    __slots__ = ("device", "holders", "status")

    holders: list[ref[Holder | np.ndarray]]  # a NumPy array that was lent out holds while it lives

    def hold(self, holder: Holder | np.ndarray) -> None:
        holders = self.holders
        holders.append(ref(holder))
        if not len(holders) & 63 and len(holders).bit_count() == 1:
            self.drop_ended()

    def drop_ended(self) -> None:
        """Only if they are most, so that the tries at each power of two cost a constant each."""
        with lock:
            seen = self.holders.copy()
            alive = [x for x in seen if x() is not None]
            if 2 * len(alive) <= len(seen):
                self.holders[: len(seen)] = alive

    def is_held(self, besides: Container[int]) -> bool:
        """Tell whether it has a holder other than those with these ids."""
        with lock:
            for reference in self.holders:
                holder = reference()
                if holder is not None and id(holder) not in besides:
                    if isinstance(holder, np.ndarray) or holder._holds(self):
                        return True
        return False


class Storage(Held):
    """The state of the READY arrays that use one piece of memory: an array, its copies and views.

    Recorded calls and plans hold it through copies of their own.
    """

    __slots__ = ("answers", "pinned", "ready_on")

    def __init__(self, device: Device) -> None:
        self.status, self.device, self.ready_on, self.holders = READY, device, device, []
        self.pinned = False  # whether it has a holder whose end cannot be seen
        self.answers: dict[object, tuple[Buffer, ArrayType, Any]] = {}  # see `known.remembered`

    def can_overwrite(self, buffer: Buffer, users: Container[int]) -> bool:
        """Tell whether nothing would see a write to a buffer but the holders with these ids."""
        shared = self.holders and (self.pinned or self.is_held(users))
        return not shared and self.device._driver.can_overwrite(buffer)


@functools.cache
def unshared(device: Device) -> Storage:
    """Return what stands for the storage of every array that has had no other holder.

    Most results never have one, and so are spared an object. See `Array._own_storage`.
    """
    return Storage(device)
