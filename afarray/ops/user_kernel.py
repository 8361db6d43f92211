"""The primitive that runs a user's own text. Only a device with it in `extensions` is given it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from afarray.core.dtypes import DType
from afarray.core.primitive import primitive
from afarray.core.types import ArrayType, Shape, array_type


class Parameter(NamedTuple):
    """An input or an output. The text sees a pointer if it has `axes`, and otherwise a value."""

    name: str
    type: str  # the name of a dtype, or a letter that stands for one
    axes: tuple[str | int, ...]  # the last of its array

    def shape(self, sizes: Mapping[str, int]) -> Shape:
        return tuple(sizes[axis] if isinstance(axis, str) else axis for axis in self.axes)

    def leading(self, shape: Shape) -> Shape:
        """Return the part of its array's shape that is broadcast, and that the text never sees."""
        return shape[: len(shape) - len(self.axes)]


class Definition(NamedTuple):
    """What the user wrote."""

    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    over: tuple[tuple[str, str | int], ...]  # each index, and the size that it stays below
    body: str
    preamble: str


@primitive
def user_kernel(
    *operands: ArrayType,
    definition: Definition,
    dtypes: tuple[tuple[str, DType], ...],
    sizes: tuple[tuple[str, int], ...],
) -> list[ArrayType]:
    """Run a body for each value of its indices, and each place along the leading axes."""
    pairs = zip(definition.inputs, operands, strict=True)
    leading = np.broadcast_shapes(*(parameter.leading(x.shape) for parameter, x in pairs))
    return [
        array_type((*leading, *x.shape(dict(sizes))), dict(dtypes)[x.type])
        for x in definition.outputs
    ]
