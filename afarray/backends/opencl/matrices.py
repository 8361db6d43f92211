"""Views of stacks of matrices, and the list of launches on them that makes up one library call."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from afarray.backend_api import (
    ArrayType,
    Block,
    Helpers,
    LibraryCall,
    View,
    array_type,
    batch_stride,
    quiet,
    uninterrupted,
)

from .device import OpenClDevice

_FAR = 2**62  # from the main diagonal
_MEASURED_PER_THREAD = 32


class Rest(enum.IntEnum):
    """What a copy has where it does not have the source's elements."""

    ZEROS = 0
    IDENTITY = 1
    MIRROR = 2  # of those elements, so that the copy is Hermitian


@dataclass(frozen=True)
class Matrix:
    """The same window of each matrix in a stack, whose buffer has this name."""

    buffer: str
    start: int
    between: int
    down: int
    across: int
    rows: int
    columns: int
    conjugated: bool = False

    def __getitem__(self, window: tuple[slice, slice]) -> Matrix:
        rows, columns = range(self.rows)[window[0]], range(self.columns)[window[1]]
        start = self.start + rows.start * self.down + columns.start * self.across
        strides = self.down * rows.step, self.across * columns.step
        return Matrix(
            self.buffer, start, self.between, *strides, len(rows), len(columns), self.conjugated
        )

    @property
    def transposed(self) -> Matrix:
        return replace(
            self, down=self.across, across=self.down, rows=self.columns, columns=self.rows
        )

    @property
    def adjoint(self) -> Matrix:
        return replace(self.transposed, conjugated=not self.conjugated)

    @property
    def layout(self) -> np.ndarray:
        """The `long8` that a kernel takes."""
        return np.array([*list(vars(self).values())[1:], 0], np.int64)


class Steps:
    """Collects a call's launches, and then runs them: it is the call's executable.

    `operands` and `results` are its buffers as matrices. One with an axis fewer is a row.
    """

    def __init__(self, device: OpenClDevice, call: LibraryCall) -> None:
        self.device, self.target = device, device.target
        self.dtype, self.batch = call.operands[0].type.dtype, call.operands[0].type.shape[:-2]
        self.count = math.prod(self.batch)
        # A core that stands in for a group is quicker with no threads to switch between.
        self.threads = 1 if self.target.emulated else self.target.group_size
        self._types: dict[str, ArrayType] = {}
        self._allocators: dict[str, Callable[[], Block]] = {}
        self._steps: list[Callable[[dict[str, Block]], object]] = []
        self._starters: dict[Any, Callable[..., None]] = {}
        self.operands = [_operand(f"operand {n}", x) for n, x in enumerate(call.operands)]
        self.results = []
        for n, x in enumerate(call.writes):
            *_, rows, columns = 1, *x.type.shape[len(self.batch) :]
            self.results.append(self.new(f"result {n}", rows, columns, x.type.dtype))

    def new(self, name: str, rows: int, columns: int, dtype: Any = None) -> Matrix:
        """Return dense matrices. They take over the memory of any earlier ones of this name."""
        type_ = array_type((self.count, rows, columns), np.dtype(dtype or self.dtype))
        if type_.nbytes >= self._types.get(name, type_).nbytes:
            self._types[name], self._allocators[name] = type_, self.device.allocator(type_)
        return Matrix(name, 0, rows * columns, columns, 1, rows, columns)

    def launch(self, section: str, groups: int, *arguments: Matrix | int, **macros: Any) -> None:
        """Add a kernel of a .cl file, whose matrices come before its numbers."""
        macros, key = {"THREADS": self.threads, **macros}, (section, groups, *macros.items())
        if not groups:
            return
        if key not in self._starters:
            source = "".join(f"#define {name} {value}\n" for name, value in macros.items())
            source += Helpers(self.device.dialect).program(section, self.dtype, {})  # helpers too
            shape = (groups * macros["THREADS"],), (macros["THREADS"],)
            self._starters[key] = self.device.starter(self.device.load(source), *shape, ())
        start, values = self._starters[key], list[Any]()
        for x in arguments:
            values += [x.buffer, x.layout] if isinstance(x, Matrix) else [np.int64(x)]
        self._steps.append(
            lambda buffers: start(*[buffers[x] if type(x) is str else x for x in values])
        )

    def for_each(self, section: str, size: int, matrices: list[Matrix], *numbers: int) -> None:
        """Add a kernel with `size` threads for each matrix. Its first number is their count."""
        threads, group = self.count * size, self.target.group_size
        self.launch(section, -(-threads // group), *matrices, threads, *numbers, THREADS=group)

    def copy(
        self,
        target: Matrix,
        source: Matrix,
        gauge: Matrix | None = None,
        *,
        lowest: int = -_FAR,
        highest: int = _FAR,
        rest: Rest = Rest.ZEROS,
        power: int = 0,
    ) -> Matrix:
        """Fill and return `target`, as `copy_matrix` in `matrices.cl` describes."""
        matrices = [target, source, gauge or source[:0, :0]]
        size = target.rows * target.columns
        self.for_each("copy_matrix", size, matrices, lowest, highest, rest, power)
        return target

    def largest(self, a: Matrix) -> Matrix:
        """Return the size of each matrix's largest element, which is infinite if any is NaN."""
        pieces = -(-a.rows * a.columns // (self.target.group_size * _MEASURED_PER_THREAD))
        sizes = self.new(f"largest of {a.buffer}", pieces, 1)
        self.launch("measure", self.count * pieces, a, sizes)
        return sizes if pieces == 1 else self.largest(sizes)

    def on_host(self, function: Callable[..., Any], a: Matrix, results: Sequence[Matrix]) -> None:
        """Add a function of NumPy arrays, for matrices that fill their buffers."""
        device, type_ = self.device, array_type((*self.batch, a.rows, a.columns), self.dtype)

        def step(buffers: dict[str, Block]) -> None:
            made = quiet().run(uninterrupted, function, device.download(buffers[a.buffer], type_))
            for result, x in zip(results, made if len(results) > 1 else [made], strict=True):
                buffers[result.buffer] = device.upload(x)

        self._steps += [step] * bool(self.count)

    def __call__(self, *operands: Block) -> list[Block]:
        buffers = {name: allocate() for name, allocate in self._allocators.items()}
        buffers |= zip((x.buffer for x in self.operands), operands, strict=True)
        for step in self._steps:
            step(buffers)
        return [buffers[x.buffer] for x in self.results]


def _operand(name: str, view: View) -> Matrix:
    between = batch_stride(view.type.shape, view.strides) or 0
    (down, across), (rows, columns) = view.strides[-2:], view.type.shape[-2:]
    return Matrix(name, view.offset, between, down, across, rows, columns)
