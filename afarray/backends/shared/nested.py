"""Drives a loop or a branch from the host, running a compiled program for each turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.compiler.program import Buffer, Nested
from afarray.core.contract import Executable
from afarray.core.types import ArrayType
from afarray.ops import control


def host_driver(
    step: Nested, programs: Sequence[Executable], download: Callable[[Any, ArrayType], np.ndarray]
) -> Executable:
    """Return a function from the buffers that a step reads to its results."""
    carries, body = len(step.writes), programs[0]

    def split(buffers: Sequence[Any]) -> tuple[list[int], list[Any]]:
        """Fetch the bounds or the index, which waits for the device if it holds them."""
        rest = iter(buffers)
        return [fetch(x, next(rest)) if isinstance(x, Buffer) else x for x in step.scalars], list(
            rest
        )

    def fetch(buffer: Buffer, data: Any) -> int:
        return int(data if buffer.on_host else download(data, buffer.type).item())

    def repeat(*buffers: Any) -> Sequence[Any]:
        bounds, operands = split(buffers)
        for turn in map(np.int64, range(*bounds)):
            operands[:carries] = body(turn, *operands)
        return operands[:carries]

    def repeat_while(*buffers: Any) -> Sequence[Any]:
        operands, ((verdict, _),) = list(buffers), step.programs[1].outputs
        while fetch(verdict, programs[1](*operands)[0]):
            operands[:carries] = body(*operands)
        return operands[:carries]

    def branch(*buffers: Any) -> Sequence[Any]:
        (index,), operands = split(buffers)
        return programs[index](*operands)

    drivers = {control.repeat: repeat, control.while_: repeat_while, control.cond: branch}
    return drivers[step.node.primitive]
