"""Polynomials, Chebyshev series and quadrature, with as many terms as a dtype needs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array
from afarray.transforms.control import fori_loop, stop_gradient

_SAMPLES = 1024  # far more than a fit has terms, so that their rounding errors average out


def host() -> Any:
    """Return `scipy.special`, which supplies constants and the samples of fits while tracing."""
    import scipy.special

    return scipy.special


def by_precision(x: Array, single: int, double: int) -> int:
    return single if np.finfo(x.dtype).bits == 32 else double


def polynomial(x: Array, coefficients: Iterable[float]) -> Array:
    """Evaluate by Horner's rule. The constant term comes first."""
    total: Any
    total, *others = reversed([float(c) for c in coefficients])
    for coefficient in others:
        total = coefficient + x * total
    return total


def power_series(x: Array, coefficient: Callable[[int], float], reach: float) -> Array:
    """Sum `coefficient(k) * x**k` from k = 0, for as long as that matters at |x| = `reach`."""
    least = float(np.finfo(x.dtype).eps) / 8 * abs(coefficient(0))
    count = next(k for k in itertools.count(2) if abs(coefficient(k)) * reach**k < least)
    return polynomial(x, map(coefficient, range(count)))


def fitted(
    function: Callable[[Any], Any],
    x: Array,
    low: float,
    high: float = math.inf,
    middle: float = 0,
    start: float | None = None,
) -> Array:
    """Evaluate the Chebyshev series of a smooth function of NumPy arrays, from `low` to `high`.

    An endless range is mapped to a finite one, with `middle` at its centre. The error is relative
    to the largest value, so the function should be nearly level. `start` is exact at `low`.
    """
    angles = np.pi * (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    if high == math.inf:
        nodes = low + (middle - low) / np.tan(angles / 2) ** 2
        t = 1 - 2 * (middle - low) / (x + (middle - 2 * low))
    else:
        nodes = low + (high - low) * np.cos(angles / 2) ** 2
        t = (x - (low + high) / 2) * (2 / (high - low))
    from scipy.fft import dct

    terms = dct(function(nodes)) / _SAMPLES
    small = abs(terms) < np.finfo(x.dtype).eps / 8 * abs(terms).max()
    first, *others = terms[: np.flatnonzero(small[:-2] & small[1:-1] & small[2:])[0]].tolist()
    twice = 2 * t
    last: Any = 0
    before: Any = 0
    for term in reversed(others):
        last, before = twice * last + (term - before), last
    value = t * last + (first / 2 - before)
    return value if start is None else value + stop_gradient(xp.where(x == low, start - value, 0))


def descending(count: int, step: Callable[[Array, Any], Any], state: Any, like: Array) -> Any:
    """Replace a state by `step(k, state)` for k from `count` down to 1, in the dtype of `like`."""
    return fori_loop(0, count, lambda i, state: step((count - i).astype(like.dtype), state), state)


def integral(function: Callable[[Array], Array], end: Array) -> Array:
    """Integrate from 0 to `end` a function that is no sharper than a Gaussian over 12 widths."""
    nodes, weights = host().roots_sh_legendre(by_precision(end, 16, 32))
    nodes, weights = (xp.asarray(values, end.dtype) for values in (nodes, weights))

    def add(i: Array, total: Array) -> Array:
        return total + weights[i] * function(nodes[i] * end)

    return end * fori_loop(0, len(nodes), add, xp.zeros_like(end))
