"""The elements of given ranks along an axis."""

from __future__ import annotations

from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import INT32
from afarray.numpy.arguments import as_axis
from afarray.numpy.indexing.taking import take_along_axis
from afarray.numpy.ordering.sorting import argsort
from afarray.runtime.eager import staged


@staged("operand")
def top_k(operand: ArrayLike, k: int, *, axis: int = -1) -> tuple[Array, Array]:
    """Return the `k` largest elements along an axis, and their positions. Ties go to the first."""
    axis = as_axis(axis, operand.ndim)
    if not 0 <= k <= operand.shape[axis]:
        raise ValueError(f"top_k cannot take {k} of {operand.shape[axis]} elements")
    order = argsort(operand, axis=axis, descending=True)[(*[slice(None)] * axis, slice(k))]
    positions = order.astype(INT32) if operand.shape[axis] <= 2**31 else order
    return take_along_axis(operand, order, axis, mode="clip"), positions
