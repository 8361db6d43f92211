"""Functions of integers: their bits and their divisors."""

from __future__ import annotations

import operator

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import BOOL, DType
from afarray.numpy.arguments import as_axis
from afarray.numpy.creation.basic import arange, zeros
from afarray.numpy.elementwise.ufunc_types import binary
from afarray.numpy.manipulation.shapes import concatenate, ravel
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import apply_ufunc, ufunc_operands
from afarray.ops import elementwise as ops
from afarray.runtime.bind import convert, move_axis, reshape
from afarray.runtime.eager import staged, unary
from afarray.transforms.control import while_loop

__all__ = [
    "bitwise_and",
    "bitwise_count",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "gcd",
    "invert",
    "lcm",
    "left_shift",
    "packbits",
    "right_shift",
    "unpackbits",
]

_BYTE: DType = np.dtype("uint8")


@binary
def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 & x2."""
    return apply_ufunc(ops.bitwise_and, x1, x2)


@binary
def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 | x2."""
    return apply_ufunc(ops.bitwise_or, x1, x2)


@binary
def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 ^ x2."""
    return apply_ufunc(ops.bitwise_xor, x1, x2)


@unary
def invert(x: ArrayLike, /) -> Array:
    """Return ~x."""
    return apply_ufunc(ops.invert, x)


@binary
def left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 << x2. A shift by the full width or more gives zero."""
    return apply_ufunc(ops.left_shift, x1, x2)


@binary
def right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return x1 >> x2. A shift by the full width or more leaves only the sign."""
    return apply_ufunc(ops.right_shift, x1, x2)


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


def _magnitudes(x1: Array, x2: Array) -> list[Array]:
    """Return magnitudes as unsigned integers, which hold that of the lowest signed one too."""
    unsigned = np.dtype(f"u{x1.itemsize}")
    return [convert(abs(x), unsigned) for x in (x1, x2)]


def _euclid(a: Array, b: Array) -> Array:
    def step(pair: tuple[Array, Array]) -> tuple[Array, Array]:
        """The remainder by zero is zero, so a finished pair stays."""
        a, b = pair
        for _ in range(8):  # for each pass over memory
            a, b = where(b == 0, a, b), a % b
        return a, b

    return while_loop(lambda pair: pair[1].any(), step, (a, b))[0]


@binary
def gcd(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the greatest common divisor of two integers."""
    x1, x2 = ufunc_operands(np.gcd, x1, x2)
    return convert(_euclid(*_magnitudes(x1, x2)), x1.dtype, x1.weak_type)


@binary
def lcm(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the least common multiple of two integers."""
    x1, x2 = ufunc_operands(np.lcm, x1, x2)
    a, b = _magnitudes(x1, x2)
    return convert(a // _euclid(a, b) * b, x1.dtype, x1.weak_type)


bitwise_invert = bitwise_not = invert
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
