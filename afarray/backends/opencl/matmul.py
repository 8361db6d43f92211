"""Starts the tiled matrix product in `matmul.cl`."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from afarray.backend_api import Block, Helpers, LibraryCall, batch_stride

from .device import OpenClDevice

_DEPTH = 16


def matmul(device: OpenClDevice, call: LibraryCall) -> Callable[[Block, Block], list[Block]]:
    (left, right), result = call.operands, call.writes[0].type
    *batch, rows, columns = result.shape
    side = 1 << (device.target.group_size.bit_length() - 1) // 2
    each = 4 if result.dtype.itemsize <= 8 else 2
    tile = side * each
    depth = device.target.local_bytes // (2 * (tile + 1) * result.dtype.itemsize)
    settings = {
        "SIDE": side,
        "EACH": each,
        "DEPTH": min(max(depth, 1), _DEPTH),
        "A_BY_ROWS": int(left.strides[-1] == 1),
        "B_BY_ROWS": int(right.strides[-1] == 1),
    }
    helpers = Helpers(device.dialect)
    source = helpers.program("matmul", result.dtype, settings)

    sizes = [rows, columns, left.type.shape[-1]]
    for view in call.operands:
        sizes += [view.offset, batch_stride(view.type.shape, view.strides) or 0, *view.strides[-2:]]
    groups = math.prod(batch) * -(-rows // tile) * -(-columns // tile)
    launch = device.starter(
        device.load(source), (groups * side**2,), (side**2,), list(map(np.int64, sizes))
    )
    allocate = device.allocator(result)

    def run(a: Block, b: Block) -> list[Block]:
        c = allocate()
        launch(a, b, c)
        return [c]

    return run
