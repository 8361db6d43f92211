"""Dtypes, and the functions that convert between and describe them."""

from __future__ import annotations

import builtins
import warnings
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy import (
    character,
    complexfloating,
    dtype,
    flexible,
    floating,
    generic,
    inexact,
    integer,
    number,
    object_,
    signedinteger,
    unsignedinteger,
)
from numpy.exceptions import ComplexWarning

from afarray.core.array import Array, ArrayLike
from afarray.core.cache import lazy
from afarray.core.dtypes import (
    FLOAT32,
    PYTHON_DTYPES,
    DType,
    as_dtype,
    float_limits,
    is_bfloat16,
    numpy_dtype,
)
from afarray.core.promotion import promoted_dtype
from afarray.core.types import ArrayType, array_type
from afarray.dispatch.active import current_device
from afarray.numpy.arguments import DTypeLike, chosen_dtype
from afarray.numpy.creation.basic import asarray
from afarray.runtime.operands import as_operand

__all__ = [
    "ComplexWarning",
    "astype",
    "bfloat16",
    "bool",
    "bool_",
    "can_cast",
    "cdouble",
    "character",
    "complex64",
    "complex128",
    "complex_",
    "complexfloating",
    "csingle",
    "double",
    "dtype",
    "finfo",
    "flexible",
    "float16",
    "float32",
    "float64",
    "float_",
    "floating",
    "generic",
    "half",
    "iinfo",
    "inexact",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "intc",
    "integer",
    "intp",
    "isdtype",
    "issubdtype",
    "number",
    "object_",
    "promote_types",
    "result_type",
    "signedinteger",
    "single",
    "uint",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintp",
    "unsignedinteger",
]


class ScalarType:
    """Names a dtype wherever NumPy or afarray takes one. Calling it casts, as in JAX."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    @lazy
    def dtype(self) -> DType:
        return numpy_dtype(self.__name__)

    def __call__(self, value: ArrayLike = 0) -> Array:
        return asarray(value, self.dtype)

    def __eq__(self, other: object) -> builtins.bool:
        is_dtype = isinstance(other, ScalarType | np.dtype | type | str)
        return is_dtype and self.dtype == other

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return f"afarray.numpy.{self.__name__}"


bool = bool_ = ScalarType("bool")
int8 = ScalarType("int8")
int16 = ScalarType("int16")
int32 = ScalarType("int32")
int64 = ScalarType("int64")
uint8 = ScalarType("uint8")
uint16 = ScalarType("uint16")
uint32 = ScalarType("uint32")
uint64 = ScalarType("uint64")
bfloat16 = ScalarType("bfloat16")
float16 = ScalarType("float16")
float32 = ScalarType("float32")
float64 = ScalarType("float64")
complex64 = ScalarType("complex64")
complex128 = ScalarType("complex128")
half, single, double = float16, float32, float64
csingle, cdouble = complex64, complex128
float_, complex_ = float64, complex128
intc = int32
int_ = intp = int64
uint = uintp = uint64


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: builtins.bool = True, device: Any = None
) -> Array:
    """Cast to a dtype. Integers wrap, and floats are cut towards zero."""
    source, target = as_operand(x), chosen_dtype(dtype)
    if source.dtype.kind == "c" and target.kind not in "bc":
        warnings.warn(
            "Casting complex values to real discards the imaginary part",
            ComplexWarning,
            stacklevel=2,
        )
    if source.weak_type:
        source = asarray(source, source.dtype)
    return asarray(source, target, device=device, copy=copy or None)


def _dtype_of(value: Any) -> DType:
    return value.dtype if isinstance(value, Array | np.ndarray) else numpy_dtype(value)


def _type_of(value: Any) -> ArrayType:
    if isinstance(value, Array) or type(value) in PYTHON_DTYPES:
        return as_operand(value)._type
    return array_type((), as_dtype(value.dtype if isinstance(value, np.ndarray) else value))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """Return the dtype that an operation on these arrays, dtypes and scalars has."""
    return promoted_dtype(list(map(_type_of, arrays_and_dtypes)), current_device())


def promote_types(a: DTypeLike, b: DTypeLike) -> DType:
    """Return the smallest dtype that both can be cast to safely."""
    return result_type(numpy_dtype(a), numpy_dtype(b))


def can_cast(from_: Any, to: DTypeLike, casting: Any = "safe") -> builtins.bool:
    """Tell whether a dtype, or an array's, can be cast to another under a casting rule."""
    return np.can_cast(_dtype_of(from_), to, casting)


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    """Tell whether a dtype is another, or of a kind such as "integral", or any of a tuple."""
    entries = (dtype, *(kind if isinstance(kind, tuple) else (kind,)))
    first, *kinds = (x.dtype if isinstance(x, ScalarType) else x for x in entries)
    if is_bfloat16(np.dtype(first)):
        return any(np.isdtype(FLOAT32, x) if isinstance(x, str) else first == x for x in kinds)
    return np.isdtype(first, tuple(kinds))


def issubdtype(arg1: DTypeLike, arg2: DTypeLike) -> builtins.bool:
    """Tell whether a dtype is another, or belongs to a family such as `floating`."""
    is_numpys = isinstance(arg1, type) and arg1.__module__ == "numpy"  # and so perhaps a family
    if not is_numpys and is_bfloat16(dtype := _dtype_of(arg1)):
        return arg2 in (floating, inexact, number) or np.issubdtype(dtype, arg2)
    return np.issubdtype(arg1, arg2)


@dataclass(frozen=True)
class FloatLimits:
    """NumPy's `finfo`, holding the Python scalars that the array API standard asks for."""

    dtype: DType
    bits: int
    eps: float
    epsneg: float
    max: float
    min: float
    resolution: float
    smallest_normal: float
    smallest_subnormal: float
    tiny: float
    iexp: int
    machep: int
    maxexp: int
    minexp: int
    negep: int
    nexp: int
    nmant: int
    precision: int


def finfo(dtype: Any, /) -> FloatLimits:
    """Return the limits of a floating-point dtype, or of an array's."""
    limits = float_limits(_dtype_of(dtype))
    numbers = (np.asarray(getattr(limits, field.name)).item() for field in fields(FloatLimits)[1:])
    return FloatLimits(limits.dtype, *numbers)


def iinfo(dtype: Any, /) -> np.iinfo[Any]:
    """Return the limits of an integer dtype, or of an array's."""
    return np.iinfo(_dtype_of(dtype))
