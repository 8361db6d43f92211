"""The Schedule: all that is chosen about how one kernel runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from afarray.compiler.statements.form import Axis
from afarray.compiler.statements.values import Element, Name

LANE = Name("lane")  # of a thread, among those that share its row


class Side(NamedTuple):
    """One side of a group's tile of points: `lanes` side by side, with `each` points to a lane."""

    axes: tuple[Axis, ...]  # several are run through as one
    lanes: int
    each: int = 1

    @property
    def extent(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    @property
    def span(self) -> int:
        return self.lanes * self.each

    @property
    def blocks(self) -> int:
        return -(-self.extent // self.span)


class Schedule(NamedTuple):
    """A group takes a tile of points, and one point of each axis that is not among `sides`."""

    sides: tuple[Side, ...] = ()  # neighbouring lanes lie along the first
    row_lanes: int = 1  # that share the loops of one point
    interleaved: bool = False  # neighbouring lanes have different rows all the same
    keeps: bool = False  # a row's values stay in registers from one loop to the next
    staged: tuple[Element, ...] = ()  # the accesses that go through a tile of local memory
    chunk: int = 0  # iterations of a row that such a tile holds, if not all
    overlaps: bool = False  # the last vector or tile repeats some points, so that it is whole
    serial: bool = False  # one thread runs all the groups, in order

    @property
    def spacing(self) -> int:
        """How far apart the threads of one row are."""
        return self.sides[0].lanes if self.interleaved else 1

    def outer(self, axes: Sequence[Axis]) -> list[Axis]:
        return [axis for axis in axes if not any(axis in side.axes for side in self.sides)]

    def groups(self, axes: Sequence[Axis]) -> int:
        blocks = math.prod(side.blocks for side in self.sides)
        return blocks * math.prod(axis.extent for axis in self.outer(axes))

    def __str__(self) -> str:
        tile = " x ".join(
            f"{side.lanes} lane(s)" + f" of {side.each}" * (side.each > 1) for side in self.sides
        )
        phrases = {
            f"points in {tile}" if tile else "a point per group": True,
            f"{self.row_lanes} {'interleaved ' * self.interleaved}lanes per row": self.row_lanes
            > 1,
            "rows kept": self.keeps,
            f"{len(self.staged)} tile(s) in local memory": self.staged,
            f"in chunks of {self.chunk}": self.chunk,
            "on one thread": self.serial,
        }
        return ", ".join(phrase for phrase, applies in phrases.items() if applies)


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()
