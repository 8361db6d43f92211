"""Fourier transforms of any length, from the kernels in `fft.cl`.

A length with only small prime factors takes Stockham passes. Any other becomes a convolution of a
power-of-two length, by Bluestein's method.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.backend_api import Block, LibraryCall, array_type

from .device import OpenClDevice

_RADICES = (4, 2, 3, 5, 7)
_FORWARD, _INVERSE = -1, 1


class Step(enum.IntEnum):
    """What the kernel `fft_rows` does to each row."""

    FROM_REAL = enum.auto()
    TO_REAL = enum.auto()
    CUT = enum.auto()
    MULTIPLY = enum.auto()  # by one row of factors, and pad with zeros or cut
    HERMITIAN = enum.auto()  # complete the half that `rfft` leaves out
    CHIRP_FILTER = enum.auto()  # conjugate, wrap around, and normalise the convolution


def fft(device: OpenClDevice, call: LibraryCall) -> Callable[[Block], list[Block]]:
    source, result, name = call.operands[0].type, call.writes[0].type, call.node.primitive.name
    given, width, rows = source.shape[-1], result.shape[-1], math.prod(source.shape[:-1])
    plan = _Planner(device, np.promote_types(source.dtype, np.complex64))
    if name == "rfft":
        steps = [
            plan.rows(Step.FROM_REAL, rows, given, given),
            plan.transform(rows, given, _FORWARD),
            plan.rows(Step.CUT, rows, given, width),
        ]
    elif name == "irfft":
        steps = [
            plan.rows(Step.HERMITIAN, rows, given, width),
            plan.transform(rows, width, _INVERSE),
            plan.rows(Step.TO_REAL, rows, width, width),
        ]
    elif given == 1:  # there is no pass, and the result must be a new buffer
        steps = [plan.rows(Step.CUT, rows, 1, 1)]
    else:
        steps = [plan.transform(rows, given, _INVERSE if call.node.params["inverse"] else _FORWARD)]

    def run(x: Block) -> list[Block]:
        for step in steps:
            x = step(x)
        return [x]

    return run


def _radices(length: int) -> list[int]:
    """Return the factors of a length that a pass can take."""
    found = []
    for radix in _RADICES:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found


class _Planner:
    """Prepares functions from buffers to a new buffer, for one complex dtype."""

    def __init__(self, device: OpenClDevice, dtype: np.dtype[Any]) -> None:
        self._device = device
        self._dtype = dtype

    def _starter(self, name: str, threads: int, *sizes: int, **macros: int) -> Callable[..., None]:
        values = list(map(np.int64, sizes))
        return self._device.section_starter(name, self._dtype, threads, values, **macros)

    def _allocator(self, count: int, real: bool = False) -> Callable[[], Block]:
        dtype = np.finfo(self._dtype).dtype if real else self._dtype
        return self._device.allocator(array_type((count,), dtype))

    def rows(self, step: Step, rows: int, given: int, width: int) -> Callable[..., Block]:
        macros = {member.name: member.value for member in Step}
        launch = self._starter("fft_rows", rows * width, given, width, step, **macros)
        allocate = self._allocator(rows * width, real=step is Step.TO_REAL)

        def run(x: Block, factors: Block | None = None) -> Block:
            result = allocate()
            launch(x, result, factors or x)
            return result

        return run

    def _roots(self, count: int, order: int, direction: int, squares: bool) -> Callable[[], Block]:
        launch = self._starter("fft_roots", count, order, direction, squares)
        allocate = self._allocator(count)

        def run() -> Block:
            roots = allocate()
            launch(roots)
            return roots

        return run

    def transform(self, rows: int, length: int, direction: int) -> Callable[..., Block]:
        radices = _radices(length)
        if math.prod(radices) != length:
            return self._bluestein(rows, length, direction)
        passes, span = [], 1
        for radix in radices:
            stride = length // radix
            passes.append(
                self._starter("fft_pass", rows * stride, radix, stride, span, stride // span)
            )
            span *= radix
        make_roots = self._roots(length, length, direction, squares=False)
        allocate = self._allocator(rows * length)

        def run(x: Block) -> Block:
            roots = make_roots()
            for launch in passes:
                joined = allocate()
                launch(x, joined, roots)
                x = joined
            return x

        return run

    def _bluestein(self, rows: int, length: int, direction: int) -> Callable[..., Block]:
        padded = 1 << (2 * length - 2).bit_length()
        make_chirp = self._roots(length, 2 * length, direction, squares=True)
        make_filter = self.rows(Step.CHIRP_FILTER, 1, length, padded)
        transform_filter = self.transform(1, padded, _FORWARD)
        pad = self.rows(Step.MULTIPLY, rows, length, padded)
        forward = self.transform(rows, padded, _FORWARD)
        multiply = self.rows(Step.MULTIPLY, rows, padded, padded)
        backward = self.transform(rows, padded, _INVERSE)
        cut = self.rows(Step.MULTIPLY, rows, padded, length)

        def run(x: Block) -> Block:
            chirp = make_chirp()
            x = multiply(forward(pad(x, chirp)), transform_filter(make_filter(chirp)))
            return cut(backward(x), chirp)

        return run
