"""Triangular solves through `linalg.cl`, and factorisations through the host's LAPACK."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from afarray.backend_api import FACTORISATIONS, Block, LibraryCall, quiet, uninterrupted

from .device import OpenClDevice

_BLOCK_ROWS = 32


def triangular_solve(device: OpenClDevice, call: LibraryCall) -> Callable[..., list[Block]]:
    result, params = call.writes[0].type, call.node.params
    *batch, side, columns = result.shape
    fixed = side, columns, params["lower"], params["unit_diagonal"]
    launches = []
    for first in range(0, side, _BLOCK_ROWS):
        end = min(first + _BLOCK_ROWS, side)
        for solves, rows in ((True, 1), (False, side - end)):
            if threads := math.prod(batch) * rows * columns:
                values = list(map(np.int64, (*fixed, first, end, solves)))
                launches.append(device.section_starter("substitute", result.dtype, threads, values))
    allocate = device.allocator(result)

    def run(a: Block, b: Block) -> list[Block]:
        x = allocate()
        for launch in launches:
            launch(a, b, x)
        return [x]

    return run


def factorise_on_host(device: OpenClDevice, call: LibraryCall) -> Callable[..., list[Block]]:
    factorise, matrices = FACTORISATIONS[call.node.primitive.name], call.operands[0].type

    def run(a: Block) -> list[Block]:
        results = quiet().run(
            uninterrupted, factorise, device.download(a, matrices), **call.node.params
        )
        return [device.upload(x) for x in (results if len(call.writes) > 1 else [results])]

    return run
