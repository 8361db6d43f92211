"""Hands a transposed, sliced or broadcast matrix to a library call without copying it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from afarray.compiler.fusion.lower import Lowering
from afarray.compiler.primitives import PRODUCTS, is_movement
from afarray.compiler.stages.indices import coefficients, dense_strides, offset
from afarray.core.graph import Atom, Node, Variable
from afarray.core.types import Shape


def find_view(
    lowering: Lowering, producers: Mapping[Atom, Node], call: Node, operand: Atom
) -> tuple[Atom, tuple[int, ...], int]:
    """Return the value that must be in memory for an operand, and the strides and offset in it."""
    shape = operand.type.shape
    if call.primitive in PRODUCTS:
        _, own = lowering.nest(shape)
        base, index = operand, own
        while (node := producers.get(base)) and is_movement(node):
            base, index = node.inputs[0], lowering.moved_index(node, index)
        address = lowering.address(index, base.type.shape)
        terms = coefficients(address)
        strides = tuple(terms.pop(part.args[0], 0) if part.args else 0 for part in own)
        if isinstance(base, Variable) and not terms and _suits_blas(shape, strides):
            return base, strides, offset(address)
    return operand, tuple(dense_strides(shape)), 0


def batch_stride(shape: Shape, strides: tuple[int, ...]) -> int | None:
    """Return the one stride between the matrices of a stack, if there is one."""
    axes = [pair for pair in zip(shape[:-2], strides, strict=False) if pair[0] > 1]
    for (_, outer), (extent, inner) in itertools.pairwise(axes):
        if outer != extent * inner:
            return None
    return axes[-1][1] if axes else 0


def _suits_blas(shape: Shape, strides: tuple[int, ...]) -> bool:
    (rows, columns), (down, across) = shape[-2:], strides[-2:]
    between = batch_stride(shape, strides)
    packed = (across == 1 and down >= columns) or (down == 1 and across >= rows)
    return packed and between is not None and between >= 0
