"""Products that name the axes to sum over, and the Fourier transform."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, cast

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType
from afarray.lax.arguments import distinct_axes, kind_of, other_axes
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.products.precision import PrecisionLike, check_precision
from afarray.numpy.promotion import common_dtype
from afarray.runtime.bind import convert, transpose
from afarray.runtime.eager import staged

__all__ = [
    "DotDimensionNumbers", "FftType", "RaggedDotDimensionNumbers", "batch_matmul", "dot",
    "dot_general", "fft", "ragged_dot", "ragged_dot_general",
]  # fmt: skip

DotDimensionNumbers: TypeAlias = Sequence[Sequence[Sequence[int]]]


def product_dtypes(
    lhs: Array, rhs: Array, precision: PrecisionLike, preferred: DTypeLike
) -> tuple[DType, DType]:
    """Return the dtype in which to multiply, and that of the result."""
    check_precision(precision)
    given = common_dtype(lhs, rhs)
    result = chosen_dtype(preferred, given)
    before, after = ("fc".find(kind_of(dtype)) for dtype in (given, result))  # integers come first
    if before > after:
        raise TypeError(f"preferred_element_type {result} cannot hold products of {given}")
    return given if before == after and given.itemsize > result.itemsize else result, result


@staged("lhs", "rhs", keep_weak=True)
def dot_general(
    lhs: ArrayLike,
    rhs: ArrayLike,
    dimension_numbers: DotDimensionNumbers,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """Multiply by `((lhs_summed, rhs_summed), (lhs_batch, rhs_batch))`, which are lists of axes.

    The result has the batch axes, then the other axes of `lhs`, and then those of `rhs`.
    """
    working, result = product_dtypes(lhs, rhs, precision, preferred_element_type)
    (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = dimension_numbers
    left = distinct_axes("the axes of lhs", [*lhs_batch, *lhs_summed], lhs.ndim)
    right = distinct_axes("the axes of rhs", [*rhs_batch, *rhs_summed], rhs.ndim)
    paired, count = [lhs.shape[axis] for axis in left], len(lhs_batch)
    if count != len(rhs_batch) or paired != [rhs.shape[axis] for axis in right]:
        raise TypeError(f"shapes {lhs.shape} and {rhs.shape} differ on axes {dimension_numbers}")
    a = transpose(lhs, [*left[:count], *other_axes(lhs.ndim, left), *left[count:]])
    b = transpose(rhs, [*right, *other_axes(rhs.ndim, right)])
    batch, inner = paired[:count], math.prod(paired[count:])
    rows, columns = a.shape[count : count + a.ndim - len(left)], b.shape[len(right) :]
    a = convert(a, working).reshape(*batch, math.prod(rows), inner)
    b = convert(b, working).reshape(*batch, inner, math.prod(columns))
    return convert((a @ b).reshape((*batch, *rows, *columns)), result)


def dot(
    lhs: ArrayLike,
    rhs: ArrayLike,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
    *,
    dimension_numbers: DotDimensionNumbers | None = None,
) -> Array:
    """Multiply vectors or matrices, or with `dimension_numbers` do as `dot_general`."""
    if dimension_numbers is None:
        if not {xp.ndim(lhs), xp.ndim(rhs)} <= {1, 2}:
            raise TypeError(f"dot needs vectors or matrices, not {xp.shape(lhs)}, {xp.shape(rhs)}")
        dimension_numbers = ([xp.ndim(lhs) - 1], [0]), ([], [])
    return dot_general(lhs, rhs, dimension_numbers, precision, preferred_element_type)


def batch_matmul(lhs: ArrayLike, rhs: ArrayLike, precision: PrecisionLike = None) -> Array:
    """Multiply two stacks of matrices, whose leading axes are equal."""
    if not 2 <= (ndim := xp.ndim(lhs)) == xp.ndim(rhs):
        raise ValueError(f"shapes {xp.shape(lhs)} and {xp.shape(rhs)} are not stacks of one rank")
    return dot_general(lhs, rhs, (([ndim - 1], [ndim - 2]), [range(ndim - 2)] * 2), precision)


class RaggedDotDimensionNumbers(NamedTuple):
    """The axes of `dot_general`, the ragged one of `lhs`, and any of `rhs` that counts groups."""

    dot_dimension_numbers: DotDimensionNumbers
    lhs_ragged_dimensions: Sequence[int]
    rhs_group_dimensions: Sequence[int]


@staged("lhs", "rhs", "group_sizes")
def ragged_dot_general(
    lhs: ArrayLike,
    rhs: ArrayLike,
    group_sizes: ArrayLike,
    ragged_dot_dimension_numbers: RaggedDotDimensionNumbers,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """`dot_general` for each run along one axis, at the price of the whole axis for every run.

    Runs of a free axis each take their own part of `rhs`. Runs of a summed axis each give their
    own result, along a new first axis.
    """
    ((summed, rhs_summed), batches), ragged, groups = ragged_dot_dimension_numbers
    free = other_axes(lhs.ndim, [*batches[0], *summed])
    if len(ragged) != 1 or len(groups) != (ragged[0] in free):
        raise TypeError("lhs needs one ragged axis, and rhs one of groups only if that is free")
    order = [*batches[0], *(free if groups else summed)]
    outer = order[: order.index(ragged[0])]
    if not group_sizes.ndim or group_sizes.shape[:-1] not in (
        (),
        tuple(lhs.shape[x] for x in outer),
    ):
        raise TypeError(f"group_sizes of shape {group_sizes.shape} do not fit shape {lhs.shape}")
    if ragged[0] in batches[0]:
        return dot_general(
            lhs, rhs, ((summed, rhs_summed), batches), precision, preferred_element_type
        )
    rows, ends = xp.arange(lhs.shape[ragged[0]])[:, None], group_sizes.cumsum(-1)[..., None, :]
    within = (ends - group_sizes[..., None, :] <= rows) & (rows < ends)
    within = xp.expand_dims(within, tuple(range(lhs.ndim + 1 - within.ndim)))
    places = [*outer[: group_sizes.ndim - 1], *ragged]
    within = xp.moveaxis(within, range(lhs.ndim - len(places), lhs.ndim), places)
    numbers = ([*summed, *[lhs.ndim] * len(groups)], [*rhs_summed, *groups]), batches
    spread = xp.where(within, lhs[..., None], 0)
    result = dot_general(spread, rhs, numbers, precision, preferred_element_type)
    return result if groups else xp.moveaxis(result, lhs.ndim - len(summed), 0)


def ragged_dot(
    lhs: ArrayLike,
    rhs: ArrayLike,
    group_sizes: ArrayLike,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike = None,
) -> Array:
    """Multiply each run of rows by its own matrix, at the price of every row by every matrix."""
    if (xp.ndim(lhs), xp.ndim(rhs)) != (2, 3) or xp.shape(group_sizes) != xp.shape(rhs)[:1]:
        raise TypeError("ragged_dot needs shapes (m, k), (groups, k, n) and (groups,)")
    numbers = RaggedDotDimensionNumbers((([1], [1]), ([], [])), [0], [0])
    return ragged_dot_general(lhs, rhs, group_sizes, numbers, precision, preferred_element_type)


class FftType(enum.IntEnum):
    """The transforms of `fft`: complex or of real values, forward or inverse."""

    FFT = 0
    IFFT = 1
    RFFT = 2
    IRFFT = 3


@staged("x")
def fft(x: ArrayLike, fft_type: FftType | str, fft_lengths: Sequence[int]) -> Array:
    """Transform the last axes, whose lengths on the side of the signal are `fft_lengths`."""
    name = str(fft_type).upper()
    kind = FftType[name] if name in FftType.__members__ else FftType(cast(int, fft_type))
    shape = list(fft_lengths)
    if kind == FftType.IRFFT:
        shape[-1] = shape[-1] // 2 + 1
    if list(x.shape[x.ndim - len(shape) :]) != shape:
        raise ValueError(f"fft_lengths {fft_lengths} do not fit shape {x.shape}")
    transform = (xp.fft.fftn, xp.fft.ifftn, xp.fft.rfftn, xp.fft.irfftn)[kind]
    return transform(x, fft_lengths, range(-len(shape), 0))
