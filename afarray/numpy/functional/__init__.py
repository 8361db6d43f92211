"""Functions that apply other functions, choose between cases, and describe whole arrays."""

from numpy import iterable

from afarray.numpy.functional.cases import piecewise, select
from afarray.numpy.functional.describing import (
    array_equal,
    array_equiv,
    array_repr,
    array_str,
    iscomplexobj,
    isrealobj,
    isscalar,
)
from afarray.numpy.functional.mapping import apply_along_axis, apply_over_axes, vectorize
from afarray.numpy.functional.python_ufuncs import frompyfunc

__all__ = [
    "apply_along_axis",
    "apply_over_axes",
    "array_equal",
    "array_equiv",
    "array_repr",
    "array_str",
    "frompyfunc",
    "iscomplexobj",
    "isrealobj",
    "isscalar",
    "iterable",
    "piecewise",
    "select",
    "vectorize",
]
