"""Plans a Fourier transform as passes of the kernel in `fft.c`.

Many lines take one pass. Few or long ones are folded into matrices, and take one for the columns
and one for the rows. A real line of even length is transformed as a complex one of half that.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afarray.backend_api import ArrayType, Buffer, LibraryCall, RenderedKernel

_BATCH = 16  # lines in a task, which is a multiple of any vector's lanes
_FINE = 2**10  # of the roots of a long transform
_LONGEST = 2**12  # terms of one pass, whose work area is on the stack
_FEW = 8  # lines, which would leave lanes empty
_FOLDED = 64  # terms for each of those, from which folding pays
_LARGEST_RADIX = 2**7  # each takes time as its square


class Kind(enum.IntEnum):
    COMPLEX = enum.auto()
    EVEN = enum.auto()  # real
    ODD = enum.auto()
    FIRST = enum.auto()  # the columns of a folded line
    HALVES = enum.auto()  # between the spectrum of a long real line and that of its pairs


class _Side(NamedTuple):
    """What a pass reads or writes: a buffer, and the `Layout` in `fft.c`."""

    buffer: Buffer
    group: int
    line: int
    term: int
    parts: int
    size: int


def plan_fft(call: LibraryCall) -> RenderedKernel | None:
    """Return the last pass with the others `before` it, or None if the length does not suit."""
    name, params = call.node.primitive.name, call.node.params
    if name not in ("fft", "rfft", "irfft") or not call.writes[0].type.size:
        return None
    types = call.operands[0].type, call.writes[0].type
    shape, axis = types[0].shape, params.get("axis", -1) % types[0].ndim
    rows, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    length = max(type.shape[axis] for type in types)
    kind = Kind.COMPLEX if name == "fft" else Kind.ODD if length % 2 else Kind.EVEN
    length //= 2 if kind is Kind.EVEN else 1
    inverse = params.get("inverse", name == "irfft")
    if length < 2 or math.prod(_radices(length)) != length:
        return None

    is_few = rows < _FEW and length >= rows * _FOLDED
    if inner == 1 and kind is not Kind.ODD and (is_few or length > _LONGEST):
        down = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
        if down > 1 and length // down <= _LONGEST:
            *before, last = _folded(call, kind, inverse, rows, down, length // down)
            return dataclasses.replace(last, before=tuple(before))
    if length > _LONGEST:
        return None

    order = -1 if inner < min(rows, _FEW) else 1  # lanes go along the axes before or those after

    def side(buffer: Buffer, type: ArrayType) -> _Side:
        size = type.shape[axis] * (parts := _parts(type))
        group, line = (size * inner, parts)[::order]
        return _Side(buffer, group, line, inner * parts, parts, size)

    groups, lines = (rows, inner)[::order]
    return _pass(kind, inverse, groups, lines, length, *map(side, call.reads + call.writes, types))


def _parts(type: ArrayType) -> int:
    return 2 if type.dtype.kind == "c" else 1


def _folded(
    call: LibraryCall, kind: Kind, inverse: bool, rows: int, down: int, across: int
) -> list[RenderedKernel]:
    (source,), (result,), length = call.reads, call.writes, down * across

    def side(buffer: Buffer, line: int = 0, term: int = 0, terms: int = 0) -> _Side:
        reals = buffer.type.size * _parts(buffer.type)
        return _Side(buffer, reals // rows, 2 * line, 2 * term, 2, 2 * terms)

    def halves(*buffers: Buffer) -> list[RenderedKernel]:
        return [_pass(Kind.HALVES, inverse, rows, length // 2 + 1, length, *map(side, buffers))]

    passes = []
    if kind is Kind.EVEN and inverse:
        passes += halves(source, source := Buffer(source.type))
    columns, turned = side(source, 1, across, down), side(result, down, 1, down)
    passes.append(_pass(Kind.FIRST, inverse, rows, across, down, columns, turned))
    columns = side(result, 1, down, across)
    passes.append(_pass(Kind.COMPLEX, inverse, rows, down, across, columns, columns))
    return passes + (halves(result, result) if kind is Kind.EVEN and not inverse else [])


def _radices(length: int) -> list[int]:
    found = []
    for radix in (4, 2, *range(3, _LARGEST_RADIX, 2)):
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found[::-1]


def _pass(
    kind: Kind, inverse: bool, groups: int, lines: int, length: int, source: _Side, result: _Side
) -> RenderedKernel:
    real = np.finfo(result.buffer.type.dtype).dtype
    terms = 2 if kind is Kind.HALVES else length
    radices = _radices(terms)
    order = np.arange(terms).reshape(radices).T.ravel()
    order = np.append(np.roll(order[::-1], 1) if inverse else order, terms)

    def places(side: _Side, order: np.ndarray) -> np.ndarray:
        parts = side.parts if kind is Kind.ODD else 2
        return (2 * order[:, None] + np.arange(parts)).astype(np.intc)

    tables = [
        np.array([kind, inverse, lines, length, *source[1:], *result[1:], *radices], np.int64),
        places(source, np.arange(terms + 1)),
        places(result, order),
        order.astype(np.intc),
        _roots(np.arange(2 * terms), 2 * terms).astype(np.result_type(real, 1j)),
    ]
    if kind in (Kind.FIRST, Kind.HALVES):
        whole = 2 * length if kind is Kind.HALVES else (-1) ** inverse * length * lines
        by_lane = _roots(np.outer(range(terms), range(_BATCH)), whole)
        tables += [_roots(np.arange(0, abs(whole), _FINE), whole), _roots(np.arange(_FINE), whole)]
        tables.append(np.stack([by_lane.real, by_lane.imag], 1).astype(real))
    work = 2 * groups * lines * terms * sum(radices)
    buffers, tasks = (source.buffer, result.buffer), groups * -(-lines // _BATCH)
    return RenderedKernel(
        kernel_source(8 * real.itemsize), buffers, tuple(tables), tasks, 0, work, "fft"
    )


def _roots(powers: np.ndarray, order: int) -> np.ndarray:
    """Return `exp(-2 pi i * powers / order)`, from angles small enough to round little."""
    quarters = np.rint(4 * powers / order).astype(int)
    angles = (4 * powers - quarters * order) / order * (np.pi / 2)
    return np.exp(-1j * angles) * np.array([1, -1j, -1, 1j])[quarters % 4]


@functools.cache
def kernel_source(bits: int) -> str:
    macros = {"BITS": bits, "BATCH": _BATCH, "FINE": _FINE, **{x.name: x.value for x in Kind}}
    text = Path(__file__).with_name("fft.c").read_text(encoding="utf-8")
    return "".join(f"#define {name} {value}\n" for name, value in macros.items()) + text
