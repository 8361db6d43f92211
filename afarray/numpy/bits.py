"""Functions on the bits of integers."""

from __future__ import annotations

import operator

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, DType
from afarray.numpy.arguments import as_axis
from afarray.numpy.creation import arange, zeros
from afarray.numpy.manipulation import concatenate, ravel
from afarray.numpy.promotion import ufunc_operands
from afarray.runtime.bind import convert, move_axis, reshape
from afarray.runtime.eager import staged, unary

__all__ = ["bitwise_count", "packbits", "unpackbits"]

_BYTE: DType = np.dtype("uint8")


@unary
def bitwise_count(x: ArrayLike, /) -> Array:
    """Count the bits that are set in the absolute value of each integer."""
    (x,) = ufunc_operands(np.bitwise_count, x)
    width = 8 * x.itemsize
    bits, all_set = convert(abs(x), np.dtype(f"u{x.itemsize}")), 2**width - 1
    # Sum within pairs, nibbles and bytes; the product gathers the bytes' sums in the top one.
    bits = bits - ((bits >> 1) & all_set // 3)
    bits = (bits & all_set // 5) + ((bits >> 2) & all_set // 5)
    bits = (bits + (bits >> 4)) & all_set // 17
    return convert((bits * (all_set // 255)) >> (width - 8), _BYTE)


def _shifts(bitorder: str) -> Array:
    if bitorder not in ("big", "little"):
        raise ValueError(f"bitorder must be either 'little' or 'big', not {bitorder!r}")
    shifts = arange(8, dtype=_BYTE)
    return 7 - shifts if bitorder == "big" else shifts


def _axis_last(a: Array, axis: int | None) -> tuple[Array, int]:
    a = ravel(a) if axis is None or not a.ndim else a
    axis = as_axis(axis or 0, a.ndim)
    return move_axis(a, axis, a.ndim - 1), axis


def _with_length(bits: Array, length: int) -> Array:
    """Cut the last axis, or extend it with zeros."""
    *batch, have = bits.shape
    if length <= have:
        return bits[..., :length]
    return concatenate([bits, zeros((*batch, length - have), _BYTE)], -1)


@staged("a")
def packbits(a: ArrayLike, axis: int | None = None, bitorder: str = "big") -> Array:
    """Pack the truth of each eight elements along an axis into a uint8, padding with zeros."""
    if a.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    bits, axis = _axis_last(convert(convert(a, BOOL), _BYTE), axis)
    count = -(-bits.shape[-1] // 8)
    groups = reshape(_with_length(bits, 8 * count), (*bits.shape[:-1], count, 8))
    return move_axis((groups << _shifts(bitorder)).sum(-1, _BYTE), bits.ndim - 1, axis)


@staged("a")
def unpackbits(
    a: ArrayLike, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Array:
    """Expand each uint8 into eight bits along an axis, and keep `count` or drop `-count`."""
    if a.dtype != _BYTE:
        raise TypeError("Expected an input array of unsigned byte data type")
    packed, axis = _axis_last(a, axis)
    total = 8 * packed.shape[-1]
    count = total if count is None else operator.index(count)
    if count < -total:
        raise ValueError("-count larger than number of elements")
    bits = reshape((packed[..., None] >> _shifts(bitorder)) & 1, (*packed.shape[:-1], total))
    return move_axis(_with_length(bits, count), bits.ndim - 1, axis)
