"""Primitives that make or rearrange elements without computing on them."""

from __future__ import annotations

import math

from afarray.core.dtypes import DType
from afarray.core.primitive import primitive, require
from afarray.core.types import ArrayType, Shape, array_type


@primitive
def iota(*, size: int, dtype: DType) -> ArrayType:
    """The vector 0, 1, ..., size - 1."""
    return array_type((size,), dtype)


@primitive
def broadcast(x: ArrayType, *, shape: Shape) -> ArrayType:
    """`np.broadcast_to`."""
    pairs = zip(x.shape[::-1], shape[::-1], strict=False)
    if x.ndim > len(shape) or any(have not in (1, want) for have, want in pairs):
        raise ValueError(f"cannot broadcast an array of shape {x.shape} to shape {shape}")
    return x.with_shape(shape)


@primitive
def reshape(x: ArrayType, *, shape: Shape) -> ArrayType:
    """`np.reshape`, in C order."""
    if math.prod(shape) != x.size:
        raise ValueError(f"cannot reshape array of size {x.size} into shape {shape}")
    return x.with_shape(shape)


@primitive
def transpose(x: ArrayType, *, axes: tuple[int, ...]) -> ArrayType:
    """`np.transpose`."""
    if sorted(axes) != list(range(x.ndim)):
        raise ValueError(f"axes {axes} don't match an array of dimension {x.ndim}")
    return x.with_shape(tuple(x.shape[axis] for axis in axes))


@primitive
def concat(*pieces: ArrayType, axis: int) -> ArrayType:
    """`np.concatenate`."""
    first = pieces[0]
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for number, piece in enumerate(pieces):
        require(piece.dtype == first.dtype, "concat needs one dtype", first, piece)
        others = (piece.shape[:axis], piece.shape[axis + 1 :])
        if piece.ndim != first.ndim or others != (before, after):
            raise ValueError(
                f"arrays joined along axis {axis} must match in every other dimension, but the "
                f"array at index 0 has shape {first.shape} and the one at index {number} has "
                f"shape {piece.shape}"
            )
    return array_type((*before, sum(piece.shape[axis] for piece in pieces), *after), first.dtype)
