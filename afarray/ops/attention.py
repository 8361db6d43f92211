"""Attention as one step, for a device with "attention" among its `extensions`.

Arrays have axes (batch, length, heads, features), and are float16 or bfloat16. `composed` is the
same function of other primitives, from which all derivatives but the first gradient come.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from afarray.core.dtypes import FLOAT32
from afarray.core.primitive import primitive
from afarray.core.types import ArrayType, array_type

FEATURES = range(16, 129, 16)


@primitive
def attention(
    query: ArrayType,
    *others: ArrayType,
    scale: float,
    is_causal: bool,
    composed: Callable[..., Any],
) -> list[ArrayType]:
    """The result, and log2 of each softmax's denominator by (batch, heads, length)."""
    batch, length, heads, _ = query.shape
    return [query, array_type((batch, heads, length), FLOAT32)]


@primitive
def attention_gradient(
    *operands: ArrayType, scale: float, is_causal: bool, composed: Callable[..., Any]
) -> list[ArrayType]:
    """The gradients of the query, key and value, given also a cotangent and notes on each query.

    A note is the logarithm, and the product of the result and the cotangent.
    """
    return list(operands[:3])
