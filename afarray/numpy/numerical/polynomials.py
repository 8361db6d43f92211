"""Polynomials, held as vectors of coefficients with the highest power first."""

from __future__ import annotations

import operator
import warnings
from typing import Any

import numpy as np

from afarray.core.array import Array, ArrayLike
from afarray.core.trace import is_traced
from afarray.numpy import linalg
from afarray.numpy.arguments import chosen_dtype
from afarray.numpy.creation.basic import arange, array, asarray, eye, ones, zeros
from afarray.numpy.creation.generated import vander
from afarray.numpy.elementwise.arithmetic import sqrt
from afarray.numpy.known import known_anywhere
from afarray.numpy.manipulation.shapes import concatenate, stack
from afarray.numpy.ordering.searching import where
from afarray.numpy.ordering.sorting import argsort, sort
from afarray.numpy.products.convolution import convolve
from afarray.numpy.products.matrices import outer
from afarray.numpy.promotion import promote, promote_inexact
from afarray.ops import indexing
from afarray.runtime.bind import apply, convert, filled
from afarray.runtime.eager import staged

__all__ = [
    "poly",
    "polyadd",
    "polyder",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]

# NumPy takes a leading coefficient of a remainder for zero up to this size.
_NEGLIGIBLE = 1e-8


def _coefficients(p: ArrayLike) -> Array:
    p = array(p, ndmin=1)
    if p.ndim > 1:
        raise ValueError(f"a polynomial must be a vector, but the shape is {p.shape}")
    return p


def _extended(p: Array, before: int = 0, after: int = 0) -> Array:
    """Put zeros around coefficients."""
    head, tail = (filled(0, (max(n, 0), *p.shape[1:]), p.dtype) for n in (before, after))
    return concatenate([head, p, tail])


def _trimmed(p: Array, trim: bool | None, negligible: float = 0) -> Array:
    """Drop leading zeros, but not the last coefficient. By default, only if `p` is not traced."""
    if trim is False or (trim is None and is_traced(p)):
        return p
    matters = ~(abs(p) <= negligible) | (arange(p.size) == p.size - 1)
    return p[int(matters.argmax()) :]


@staged("p", "x")
def polyval(p: ArrayLike, x: ArrayLike, *, unroll: int = 16) -> Array:
    """Evaluate a polynomial by Horner's rule.

    `unroll` is JAX's hint about speed. It changes no result, and all the steps are written out.
    """
    value = filled(0, x.shape, x.dtype)
    for coefficient in p:
        value = value * x + coefficient
    return value


def _aligned(a1: Array, a2: Array) -> tuple[Array, Array]:
    a1, a2 = array(a1, ndmin=1), array(a2, ndmin=1)
    return _extended(a1, len(a2) - len(a1)), _extended(a2, len(a1) - len(a2))


@staged("a1", "a2")
def polyadd(a1: ArrayLike, a2: ArrayLike) -> Array:
    """Add two polynomials."""
    return operator.add(*_aligned(a1, a2))


@staged("a1", "a2")
def polysub(a1: ArrayLike, a2: ArrayLike) -> Array:
    """Subtract the second polynomial from the first."""
    return operator.sub(*_aligned(a1, a2))


def polymul(a1: ArrayLike, a2: ArrayLike, *, trim_leading_zeros: bool | None = None) -> Array:
    """Multiply two polynomials. Their leading zeros are dropped, by default unless traced."""
    first, second = (_extended(p, 1 - p.size) for p in map(_coefficients, (a1, a2)))
    return convolve(_trimmed(first, trim_leading_zeros), _trimmed(second, trim_leading_zeros))


def polydiv(
    u: ArrayLike, v: ArrayLike, *, trim_leading_zeros: bool | None = None
) -> tuple[Array, Array]:
    """Return the quotient and the remainder of two polynomials.

    The remainder's leading zeros are dropped, by default unless it is traced.
    """
    quotient, remainder = _long_division(u, v)
    return quotient, _trimmed(remainder, trim_leading_zeros, _NEGLIGIBLE)


@staged("u", "v")
def _long_division(u: Array, v: Array) -> tuple[Array, Array]:
    rest, v = promote(_coefficients(u) + 0.0, _coefficients(v) + 0.0)
    scale, terms = 1 / v[0], []
    while len(rest) >= len(v):
        terms.append(scale * rest[0])
        rest = rest[1:] - _extended(terms[-1] * v[1:], after=len(rest) - len(v))
    return stack(terms) if terms else zeros(1, v.dtype), _extended(rest, len(terms))


@staged("p")
def polyder(p: ArrayLike, m: int = 1) -> Array:
    """Return the derivative of order `m`."""
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(m):
        p = p[:-1] * arange(len(p) - 1, 0, -1)
    return p


@staged("p", "k")
def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> Array:
    """Return the antiderivative of order `m`. `k` is the constant of each step, or of all."""
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    constants = zeros(m) if k is None else _coefficients(k)
    if len(constants) == 1 and m > 1:
        constants = constants * ones(m)
    if len(constants) < m:
        raise ValueError(f"k must be a scalar or have at least {m} elements")
    for step in range(m):
        p = concatenate([p / arange(len(p), 0, -1), constants[step : step + 1]])
    return p


def poly(seq_of_zeros: ArrayLike) -> Array:
    """Return the monic polynomial with these roots, or a square matrix's characteristic one.

    Roots that come in conjugate pairs give real coefficients, unless they are traced.
    """
    found = array(seq_of_zeros, ndmin=1)
    if found.ndim == 2 and found.shape[0] == found.shape[1] != 0:
        found = linalg.eigvals(found)
    if found.ndim != 1:
        raise ValueError("input must be 1d or non-empty square 2d array.")
    if not found.size:
        return ones(())
    result = _from_roots(found)
    if found.dtype.kind != "c" or is_traced(result):
        return result
    return result.real if (sort(found) == sort(found.conj())).all() else result


@staged("found")
def _from_roots(found: Array) -> Array:
    found = convert(found, chosen_dtype(found.dtype if found.dtype.char in "fFD" else float))
    result = ones(1, found.dtype)
    for root in found:
        result = _extended(result, after=1) - _extended(root * result, before=1)
    return result


def roots(p: ArrayLike, *, strip_zeros: bool = True) -> Array:
    """Return the roots of a polynomial, as the eigenvalues of its companion matrix.

    Under `jit`, pass `strip_zeros=False`: each leading zero then gives a root of NaN at the end.
    """
    (p,) = promote_inexact(_coefficients(p))
    if not strip_zeros:
        return _padded_roots(p)
    if not (p != 0).any():
        return zeros(0)
    trailing = int((p[::-1] != 0).argmax())
    p = _trimmed(p[: p.size - trailing], trim=True)
    return _extended(linalg.eigvals(_companion(p)) if p.size > 1 else zeros(0), after=trailing)


@staged("p")
def _companion(p: Array) -> Array:
    degree = p.size - 1
    return concatenate([(-p[1:] / p[0])[None], eye(degree - 1, degree, dtype=p.dtype)])


@staged("p")
def _padded_roots(p: Array) -> Array:
    if p.size < 2:
        return zeros(0, p.dtype) * 1j
    positions = arange(p.size)
    leading = where(p != 0, positions, p.size - 1).min()
    # Moving the leading zeros to the end adds as many roots at zero, which are then replaced.
    moved = apply(indexing.gather, p, (positions + leading) % p.size)
    found = linalg.eigvals(_companion(where((positions == 0) & (moved == 0), 1, moved)))
    found = apply(indexing.gather, found, argsort(found == 0))
    return where(positions[1:] < p.size - leading, found, complex(np.nan, np.nan))


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike = None,
    cov: bool | str = False,
) -> Any:
    """Fit a polynomial to points by least squares; `y` may have a column for each of several fits.

    With `full`, the residuals, rank, singular values and `rcond` follow the coefficients. With
    `cov`, their covariance follows, scaled by the residuals unless `cov` is "unscaled".
    """
    x, y, order = asarray(x) + 0.0, asarray(y) + 0.0, int(deg) + 1
    if deg < 0:
        raise ValueError("expected deg >= 0")
    w = ones(x.shape, x.dtype) if w is None else asarray(w) + 0.0
    if x.ndim != 1 or not x.size or y.ndim > 2 or not x.shape == w.shape == y.shape[:1]:
        raise TypeError(
            "expected vectors x and w that are not empty, and a vector or matrix y, all of one "
            f"length; the shapes are {x.shape}, {w.shape} and {y.shape}"
        )
    if rcond is None:
        rcond = len(x) * np.finfo(x.dtype).eps
    design, targets, scale = _fitting_problem(x, y, w, order)
    solution, residuals, rank, singular_values = linalg.lstsq(design, targets, rcond)
    coefficients = (solution.T / scale).T
    if full:
        return coefficients, residuals, rank, singular_values, asarray(rcond)
    if known_anywhere(lambda rank: rank < order, rank):
        warnings.warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=2)
    if not cov:
        return coefficients
    covariance = linalg.inv(design.T @ design) / outer(scale, scale)
    covariance = covariance if y.ndim == 1 else covariance[:, :, None]
    if cov == "unscaled":
        return coefficients, covariance
    if len(x) <= order:
        raise ValueError("the number of points must exceed deg + 1 to scale the covariance matrix")
    return coefficients, covariance * (residuals / (len(x) - order))


@staged("x", "y", "w")
def _fitting_problem(x: Array, y: Array, w: Array, order: int) -> tuple[Array, Array, Array]:
    """Return a matrix with columns of unit length, the right-hand side, and the old lengths."""
    design = vander(x, order) * w[:, None]
    scale = sqrt((design * design).sum(0))
    return design / scale, (y.T * w).T, scale
