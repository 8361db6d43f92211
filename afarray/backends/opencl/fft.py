"""Fourier transforms of any length, from the kernels in `fft.cl`.

A length with only small prime factors takes Stockham passes: one, if it fits in local memory. Any
other becomes a convolution of a power-of-two length, by Bluestein's method. A real signal of even
length is transformed as a complex one of half that length.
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
_TILE = 2304  # terms in local memory, with which several groups still fit on a multiprocessor
_JOB_BYTES = 24  # of local memory
_WORTH_COMPILING = 2**16  # threads, for which a kernel is built for its sizes
_LINE_BYTES = 64  # that neighbouring threads should read together


class Step(enum.IntEnum):
    """What the kernel `fft_rows` does to each row."""

    FROM_REAL = enum.auto()
    TO_REAL = enum.auto()
    PAIR = enum.auto()  # make a complex number of each two neighbours
    UNPAIR = enum.auto()
    UNTANGLE = enum.auto()  # from the spectrum of such pairs to that of the real signal
    TANGLE = enum.auto()
    CUT = enum.auto()
    MULTIPLY = enum.auto()  # by one row of factors, and pad with zeros or cut
    HERMITIAN = enum.auto()  # complete the half that `rfft` leaves out of an odd length
    CHIRP_FILTER = enum.auto()  # conjugate, wrap around, and normalise the convolution


def fft(device: OpenClDevice, call: LibraryCall) -> Callable[[Block], list[Block]]:
    source, result, name = call.operands[0].type, call.writes[0].type, call.node.primitive.name
    axis = call.node.params.get("axis", -1) % source.ndim
    given, width, rows = source.shape[axis], result.shape[axis], math.prod(source.shape[:axis])
    inner, dtype = math.prod(source.shape[axis + 1 :]), np.promote_types(source.dtype, np.complex64)
    plan = _Planner(device, dtype, rows, inner)
    if name == "fft":
        steps = [plan.transform(given, _INVERSE if call.node.params["inverse"] else _FORWARD)]
    elif name == "rfft" and given % 2:
        steps = [plan.rows(Step.FROM_REAL, given, given), plan.transform(given, _FORWARD)]
        steps.append(plan.rows(Step.CUT, given, width))
    elif name == "rfft":  # along the last axis, neighbours already lie as pairs
        steps = [plan.rows(Step.PAIR, given, width - 1)] if inner > 1 else []
        steps += [plan.transform(width - 1, _FORWARD), plan.rows(Step.UNTANGLE, width - 1, width)]
    elif width % 2:
        steps = [plan.rows(Step.HERMITIAN, given, width), plan.transform(width, _INVERSE)]
        steps.append(plan.rows(Step.TO_REAL, width, width))
    else:
        steps = [plan.rows(Step.TANGLE, given, given - 1), plan.transform(given - 1, _INVERSE)]
        steps += [plan.rows(Step.UNPAIR, given - 1, width)] if inner > 1 else []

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


def _shared_out(radices: list[int], largest: int) -> list[list[int]]:
    """Deal radices out evenly to few passes, so that the product of none exceeds `largest`."""
    passes: list[list[int]] = [radices]
    while any(len(each) > 1 and math.prod(each) > largest for each in passes):
        passes = [[] for _ in range(len(passes) + 1)]
        for radix in sorted(radices, reverse=True):
            min(passes, key=math.prod).append(radix)
    return passes


class _Planner:
    """Prepares functions from buffers to a new one, along an axis between `rows` and `inner`."""

    def __init__(self, device: OpenClDevice, dtype: np.dtype[Any], rows: int, inner: int) -> None:
        self._device, self._dtype, self._rows, self._inner = device, dtype, rows, inner
        spare = device.target.local_bytes - _JOB_BYTES * device.target.group_size
        self._room = min(spare // (2 * dtype.itemsize), _TILE)

    def _starter(
        self, name: str, threads: int, sizes: dict[str, int], **macros: Any
    ) -> Callable[..., None]:
        is_large = threads >= _WORTH_COMPILING and not self._device.target.emulated
        known = ", ".join(f"{x} = {int(n)}L" for x, n in sizes.items() if is_large and x != "jobs")
        values = list(map(np.int64, sizes.values()))
        return self._device.section_starter(
            name, self._dtype, threads, values, KNOWN=known, **macros
        )

    def _allocator(self, count: int, real: bool = False) -> Callable[[], Block]:
        dtype = np.finfo(self._dtype).dtype if real else self._dtype
        return self._device.allocator(array_type((count,), dtype))

    def rows(self, step: Step, given: int, width: int) -> Callable[..., Block]:
        count, macros = self._rows * width * self._inner, {x.name: x.value for x in Step}
        sizes = {"given": given, "width": width, "inner": self._inner, "step": step}
        launch = self._starter("fft_rows", count, sizes, **macros)
        allocate = self._allocator(count, real=step in (Step.TO_REAL, Step.UNPAIR))

        def run(x: Block, factors: Block | None = None) -> Block:
            result = allocate()
            launch(x, result, factors or x)
            return result

        return run

    def _roots(self, count: int, order: int, direction: int, squares: bool) -> Callable[..., None]:
        values = list(map(np.int64, (order, direction, squares)))
        return self._device.section_starter("fft_roots", self._dtype, count, values)

    def _table(self, size: int, direction: int) -> Block:
        """Return the roots for a pass. They are few, and last as long as its kernel."""
        device = self._device
        roots = Block(device.with_retry(device.obtain, size * self._dtype.itemsize), [])
        self._roots(size, size, direction, squares=False)(roots)
        device.call(device.thread.queue.finish)  # since any queue may read them
        return roots

    def transform(self, length: int, direction: int) -> Callable[..., Block]:
        radices = _radices(length)
        if math.prod(radices) != length:
            return self._bluestein(length, direction)
        is_one_row = self._inner == 1 and length < self._room
        neighbours = 1 if is_one_row else _LINE_BYTES // self._dtype.itemsize
        count, threads = self._rows * length * self._inner, self._device.target.group_size
        passes, span = [], 1
        for some in _shared_out(radices, self._room // neighbours - 1):
            size, digits = math.prod(some), sum(radix << 3 * n for n, radix in enumerate(some))
            jobs, batch = count // size, min(self._room // (size | 1), threads)
            sizes = {"jobs": jobs, "batch": batch, "length": size, "radices": digits}
            sizes |= {"stages": len(some), "stride": length // size, "span": span}
            sizes |= {"inner": self._inner, "direction": direction}
            launch = self._starter("fft_pass", -(-jobs // batch) * threads, sizes, ROOM=self._room)
            passes.append((launch, self._table(size, direction)))
            span *= size
        allocate = self._allocator(count)

        def run(x: Block) -> Block:
            for launch, roots in passes:
                joined = allocate()
                launch(x, joined, roots)
                x = joined
            return x

        return run

    def _bluestein(self, length: int, direction: int) -> Callable[..., Block]:
        padded, single = (
            1 << (2 * length - 2).bit_length(),
            _Planner(self._device, self._dtype, 1, 1),
        )
        make_chirp = self._roots(length, 2 * length, direction, squares=True)
        allocate = self._allocator(length)
        make_filter = single.rows(Step.CHIRP_FILTER, length, padded)
        transform_filter = single.transform(padded, _FORWARD)
        pad = self.rows(Step.MULTIPLY, length, padded)
        forward, backward = self.transform(padded, _FORWARD), self.transform(padded, _INVERSE)
        multiply = self.rows(Step.MULTIPLY, padded, padded)
        cut = self.rows(Step.MULTIPLY, padded, length)

        def run(x: Block) -> Block:
            make_chirp(chirp := allocate())
            x = multiply(forward(pad(x, chirp)), transform_filter(make_filter(chirp)))
            return cut(backward(x), chirp)

        return run
