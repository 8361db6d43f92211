"""The supported dtypes and NumPy 2's rules for combining them."""

from __future__ import annotations

import functools
import sys
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype("bool")
INT16: DType = np.dtype("int16")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")
UINT16: DType = np.dtype("uint16")
UINT32: DType = np.dtype("uint32")
UINT64: DType = np.dtype("uint64")
FLOAT16: DType = np.dtype("float16")
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
COMPLEX64: DType = np.dtype("complex64")
COMPLEX128: DType = np.dtype("complex128")

# What devices have. Arrays may be of bfloat16 too, which `ops/bfloat16.py` hides from devices.
SUPPORTED: tuple[DType, ...] = tuple(
    np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()
)
# Looking a dtype up here also folds aliases such as `longlong` into one object.
_CANONICAL = {dtype: dtype for dtype in SUPPORTED}

SINGLE_PRECISION = {FLOAT64: FLOAT32, COMPLEX128: COMPLEX64}
THIRTY_TWO_BITS = {**SINGLE_PRECISION, INT64: INT32, UINT64: UINT32}
PYTHON_DTYPES: dict[type, DType] = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128}
PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


@functools.cache
def bfloat16() -> DType:
    import ml_dtypes  # on first use, since it takes longer than all of afarray

    return np.dtype(ml_dtypes.bfloat16)


def is_bfloat16(dtype: DType) -> bool:
    return dtype.char == "E"


def kind_of(dtype: DType) -> str:
    """`dtype.kind`, but "f" for bfloat16, which NumPy does not take for a float."""
    return "f" if is_bfloat16(dtype) else dtype.kind


def float_limits(dtype: DType) -> Any:
    """`np.finfo`, which some versions refuse for bfloat16."""
    return (sys.modules["ml_dtypes"] if is_bfloat16(dtype) else np).finfo(dtype)


def numpy_dtype(value: Any) -> DType:
    """`np.dtype`, which knows the name of bfloat16 only once that has been loaded."""
    return bfloat16() if isinstance(value, str) and value == "bfloat16" else np.dtype(value)


def as_dtype(value: Any) -> DType:
    """Return the supported, native-endian dtype that `value` names."""
    dtype = numpy_dtype(value)
    canonical = _CANONICAL.get(dtype if dtype.isnative else dtype.newbyteorder("="))
    if canonical is None and not is_bfloat16(dtype):
        names = ", ".join(map(str, SUPPORTED))
        raise TypeError(f"afarray does not support dtype {dtype}; it has {names} and bfloat16")
    return bfloat16() if canonical is None else canonical


def real_dtype(dtype: DType) -> DType:
    """Return the dtype of a complex number's parts; other dtypes are their own."""
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def complex_dtype(dtype: DType) -> DType:
    """Return the smallest complex dtype that holds `dtype`."""
    return np.promote_types(dtype, COMPLEX64)


def value_range(dtype: DType) -> tuple[Any, Any]:
    """Return the values that order before and after all others."""
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return limits.min, limits.max
    if dtype.kind == "c":
        return complex(-np.inf, -np.inf), complex(np.inf, np.inf)
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
