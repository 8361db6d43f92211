"""A pytree as one vector, for optimisers that take one."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.runtime.bind import convert
from afarray.transforms.common import operand_leaves

__all__ = ["ravel_pytree"]


def ravel_pytree(pytree: Any) -> tuple[Array, Callable[[ArrayLike], Any]]:
    """Return the elements of all leaves as a vector, and a function from such a vector to a tree.

    Leaves of several dtypes get those back. If all had one, they take the vector's.
    """
    leaves, structure = operand_leaves(pytree)
    flat = xp.concatenate([x.ravel() for x in leaves]) if leaves else xp.zeros(0, xp.float32)
    types, shape = [x._type for x in leaves], flat.shape
    ends = list(itertools.accumulate((x.size for x in types), initial=0))
    is_mixed = len({x.dtype for x in types}) > 1

    def unravel(vector: ArrayLike) -> Any:
        vector = xp.asarray(vector)
        if vector.shape != shape:
            raise ValueError(f"the tree needs a vector of shape {shape}, not {vector.shape}")
        return structure.unflatten(
            convert(vector[first:end].reshape(x.shape), x.dtype if is_mixed else vector.dtype)
            for x, (first, end) in zip(types, itertools.pairwise(ends), strict=True)
        )

    return flat, unravel
