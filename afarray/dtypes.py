"""Questions about dtypes, under the names of `jax.dtypes`."""

from __future__ import annotations

import numpy as np

from afarray.core.dtypes import PYTHON_TYPES, DType, as_dtype, kind_of
from afarray.numpy.arguments import DTypeLike, narrow
from afarray.numpy.data_types import bfloat16, finfo, iinfo, issubdtype, result_type
from afarray.runtime.operands import as_operand

__all__ = [
    "bfloat16",
    "canonicalize_dtype",
    "finfo",
    "iinfo",
    "issubdtype",
    "prng_key",
    "result_type",
    "scalar_type_of",
]

prng_key = np.uint64  # keys have no dtype of their own


def canonicalize_dtype(dtype: DTypeLike) -> DType:
    """Return a dtype, with 32 bits in the place of 64 where those are the default."""
    return narrow(as_dtype(dtype))


def scalar_type_of(x: object) -> type:
    """Return the Python type of an array's elements."""
    return PYTHON_TYPES[kind_of(as_operand(x).dtype)]
