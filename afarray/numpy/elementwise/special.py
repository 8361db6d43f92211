"""The special functions that NumPy itself has."""

from __future__ import annotations

import math

from afarray.core.array import Array, ArrayLike
from afarray.numpy.elementwise.arithmetic import sqrt
from afarray.numpy.elementwise.exponents import exp
from afarray.numpy.elementwise.trigonometry import sin
from afarray.numpy.ordering.searching import where
from afarray.numpy.promotion import promote_inexact, rounded_like, widen_half
from afarray.runtime.eager import unary

__all__ = ["i0", "sinc"]

# By a float's size in bytes: where i0 changes from its power series to its asymptotic one, and
# how many terms of each reach full precision there.
_BESSEL_SERIES = {4: (9.0, 16, 12), 8: (20.0, 36, 26)}


@unary
def sinc(x: ArrayLike, /) -> Array:
    """Return sin(pi x) / (pi x), which is 1 at zero."""
    phase = math.pi * x
    is_zero = phase == 0
    divisor = where(is_zero, 1, phase)
    # The start of the Taylor series, in place of a plain 1, gives the right second derivative.
    return where(is_zero, 1 - phase * phase / 6, sin(divisor) / divisor)


@unary
def i0(x: ArrayLike, /) -> Array:
    """Return the modified Bessel function of the first kind and order zero."""
    if x.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    (x,) = promote_inexact(x)
    wide = widen_half(x)
    limit, near_terms, far_terms = _BESSEL_SERIES[wide.itemsize]
    is_near = abs(wide) <= limit
    quarter_square, far = where(is_near, wide, 0) ** 2 / 4, where(is_near, limit, abs(wide))
    series = 1 + quarter_square * near_terms**-2
    for k in range(near_terms - 1, 0, -1):
        series = 1 + series * (quarter_square * k**-2)
    inverse = 1 / far
    expansion = 1 + inverse * ((2 * far_terms - 1) ** 2 / (8 * far_terms))
    for k in range(far_terms - 1, 0, -1):
        expansion = 1 + expansion * (inverse * ((2 * k - 1) ** 2 / (8 * k)))
    return rounded_like(where(is_near, series, exp(far) * (expansion / sqrt(math.tau * far))), x)
