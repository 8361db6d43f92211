"""The parts of complex numbers."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.numpy.elementwise.trigonometry import atan2
from afarray.numpy.promotion import ufunc_operands
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply, filled
from afarray.runtime.eager import staged, unary

__all__ = ["angle", "conj", "conjugate", "imag", "iscomplex", "isreal", "real"]


@unary
def real(x: ArrayLike, /) -> Array:
    """Return the real part."""
    return apply(ops.real, x) if x.dtype.kind == "c" else x


@unary
def imag(x: ArrayLike, /) -> Array:
    """Return the imaginary part."""
    return apply(ops.imag, x) if x.dtype.kind == "c" else filled(0, x.shape, x.dtype)


@unary
def conjugate(x: ArrayLike, /) -> Array:
    """Negate the imaginary part."""
    if x.dtype.kind == "c":
        return apply(ops.make_complex, real(x), -imag(x))
    return ufunc_operands(np.conjugate, x)[0]


@staged("z")
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """Return the angle of a complex number from the real axis, in radians or degrees."""
    result = atan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return result * (180 / math.pi) if deg else result


@unary
def iscomplex(x: ArrayLike, /) -> Array:
    """Tell where the imaginary part is not zero."""
    return x.imag != 0


@unary
def isreal(x: ArrayLike, /) -> Array:
    """Tell where the imaginary part is zero."""
    return x.imag == 0


def by_parts(function: Callable[[Array], Array], x: Array) -> Array:
    return apply(ops.make_complex, function(real(x)), function(imag(x)))


conj = conjugate
