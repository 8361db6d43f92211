"""Primitives of linear algebra."""

from __future__ import annotations

from afarray.core.primitive import primitive, require
from afarray.core.types import ArrayType, array_type


@primitive
def matmul(a: ArrayType, b: ArrayType) -> ArrayType:
    """The products of two stacks of matrices, whose leading axes are equal."""
    require(
        a.ndim == b.ndim >= 2
        and a.dtype == b.dtype
        and a.shape[:-2] == b.shape[:-2]
        and a.shape[-1] == b.shape[-2],
        "matmul needs stacks of matrices that agree in dtype, leading axes and inner size",
        a,
        b,
    )
    return array_type((*a.shape[:-1], b.shape[-1]), a.dtype)
