"""The type of an array: its shape, its dtype, and whether it is a weak scalar."""

from __future__ import annotations

import functools
import math
import weakref
from typing import Any, TypeAlias

import numpy as np

from afarray.core.dtypes import UINT16, DType, is_bfloat16, kind_of
from afarray.core.process import new_lock

Shape: TypeAlias = tuple[int, ...]


class ArrayType:
    """Equal types are one object, so a cache lookup compares addresses. See `array_type`."""

    __slots__ = ("__weakref__", "dtype", "kind", "nbytes", "ndim", "shape", "size", "weak")

    def __init__(self, shape: Shape, dtype: DType, weak: bool) -> None:
        self.shape = shape
        self.dtype = dtype
        self.kind = kind_of(dtype)
        self.weak = weak
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

    def with_shape(self, shape: Shape) -> ArrayType:
        return array_type(shape, self.dtype, self.weak)

    def stored(self) -> ArrayType:
        """Return the type that a device holds it as."""
        return array_type(self.shape, UINT16) if is_bfloat16(self.dtype) else self

    def __repr__(self) -> str:
        weak = "weak " if self.weak else ""
        return f"{weak}{self.dtype}[{', '.join(map(str, self.shape))}]"


_interned: weakref.WeakValueDictionary[Any, ArrayType] = weakref.WeakValueDictionary()
_lock = new_lock()


@functools.lru_cache(maxsize=1024)
def array_type(shape: Shape, dtype: DType, weak: bool = False) -> ArrayType:
    """Return the one ArrayType with these properties."""
    key = (shape, dtype, weak)
    found = _interned.get(key)
    if found is None:
        fresh = ArrayType(tuple(map(int, shape)), np.dtype(dtype), weak)
        with _lock:
            found = _interned.setdefault(key, fresh)
    return found
