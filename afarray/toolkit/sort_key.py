"""Describes a dtype to the kernel function in `helpers/sort_key.h`."""

from __future__ import annotations

from typing import Any

import numpy as np

from afarray.core.dtypes import DType


def sort_key_arguments(dtype: DType) -> tuple[Any, Any]:
    """Return the bits of the sign and of infinity, or 0 for what the dtype lacks."""
    bits = np.dtype(f"u{dtype.itemsize}")
    sign = 1 << (8 * dtype.itemsize - 1) if dtype.kind in "if" else 0
    infinity = dtype.type(np.inf).view(bits) if dtype.kind == "f" else 0
    return bits.type(sign), bits.type(infinity)
