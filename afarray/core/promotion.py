"""The dtype that operands are brought to: by NumPy 2's rules, or where those hold by JAX's."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from afarray.core.device import Device
from afarray.core.dtypes import FLOAT16, FLOAT32, PYTHON_TYPES, DType, is_bfloat16
from afarray.core.settings import settings
from afarray.core.types import ArrayType

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 2}


def follows_jax(types: Collection[ArrayType]) -> bool:
    """Tell whether JAX's rules hold, as they do for bfloat16, for which NumPy has none."""
    return settings.as_jax or any(is_bfloat16(x.dtype) for x in types)


def _deciding(types: Collection[ArrayType]) -> Collection[ArrayType]:
    """In JAX, only the operands of the highest kind have a say: an integer widens no float."""
    if not follows_jax(types):
        return types
    highest = max(_RANKS[x.kind] for x in types)
    return [x for x in types if _RANKS[x.kind] == highest]


def promoted_dtype(types: Collection[ArrayType], device: Device) -> DType:
    """Return the dtype of a result, to which a weak operand adds only its kind."""
    types = _deciding(types)
    strong = {x.dtype for x in types if not x.weak}
    weak = [PYTHON_TYPES[x.kind]() for x in types if x.weak]
    if any(map(is_bfloat16, strong)):
        if len(strong) == 1 and all(x.kind == "f" for x in types):
            return strong.pop()
        strong = {FLOAT32 if x == FLOAT16 or is_bfloat16(x) else x for x in strong}
    dtype = np.result_type(*strong, *weak)
    # Positions and random keys have 64 bits whatever the default is, and must keep them.
    return dtype if dtype.kind in "iu" and dtype in strong else device._narrow(dtype)


def stays_weak(types: Collection[ArrayType]) -> bool:
    return all(x.weak for x in _deciding(types))
