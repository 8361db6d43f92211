"""Starts the passes of the merge sort in `sort.cl`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from afarray.backend_api import Block, LibraryCall, sort_key_arguments

from .device import OpenClDevice

_CHUNK = 16


def sort(device: OpenClDevice, call: LibraryCall) -> Callable[[Block], list[Block]]:
    rows, with_positions = call.operands[0].type, call.node.primitive.name == "argsort"
    length = rows.shape[-1]
    sign, infinity = sort_key_arguments(rows.dtype)
    merges = [_CHUNK << n for n in range(((length - 1) // _CHUNK).bit_length())]
    passes = [
        device.section_starter(
            "sort",
            sign.dtype,
            rows.size // length * -(-length // _CHUNK),
            [np.int64(length), np.int64(run), np.int32(with_positions), sign, infinity],
            CHUNK=_CHUNK,
        )
        for run in (0, *merges)
    ]
    new_values, new_positions = device.allocator(rows), device.allocator(call.writes[0].type)

    def run(values: Block) -> list[Block]:
        positions = values  # stands in where the kernel does not look
        for launch in passes:
            merged = new_values()
            moved = new_positions() if with_positions else merged
            launch(values, merged, positions, moved)
            values, positions = merged, moved
        return [positions if with_positions else values]

    return run
