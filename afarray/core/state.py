"""What an Array stands for at the moment. It changes state by pointing at another of these."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any, NoReturn

import numpy as np

from afarray.core.device import Device
from afarray.core.types import ArrayType


class Status(Enum):
    """Where an array's values are."""

    READY = auto()  # in a device's buffer
    PENDING = auto()  # to come from a call that has been recorded
    LOST = auto()  # the same, but the call may have overwritten its input, so it cannot run again
    CONSTANT = auto()  # in host memory, on their way into a computation
    TRACED = auto()  # known only to a transformation
    DONATED = auto()  # given to a jitted function


# Every call asks for these, and a global is quicker to read than a member.
READY, PENDING = Status.READY, Status.PENDING


class State:
    """The base of all states."""

    __slots__ = ()

    status: Status
    device: Device
    ready_on: Device | None = None  # its device if it is READY, so that one test asks for both

    def compute(self) -> None:
        """Make the arrays in this state READY, if they are pending."""

    def note_copy(self) -> None:
        """Learn that a copy waits for this PENDING result, and so it must be no view."""

    def to_host(self, type: ArrayType) -> np.ndarray:
        """Return values that are on no device, or raise the reason why they cannot be had."""
        raise NotImplementedError

    def deciding_value(self) -> Any:
        """Return another array that decides Python's control flow for this one, if there is one."""
        return None

    def describe(self, type: ArrayType) -> str | None:
        """Return what to print, if there are no values."""
        return None


class Donated(State):
    """The state of an array whose buffer a jitted function has been given."""

    status = Status.DONATED

    def __init__(self, device: Device) -> None:
        self.device = device

    def to_host(self, type: ArrayType) -> NoReturn:
        raise RuntimeError(
            f"this {type} array was donated to a jitted function and has no values any "
            "more; use the function's result, or leave the argument out of donate_argnums"
        )

    def describe(self, type: ArrayType) -> str:
        return f"Donated({type})"
