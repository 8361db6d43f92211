"""Hypergeometric functions, by their power series, and spherical harmonics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.trace import is_traced
from afarray.runtime.eager import staged
from afarray.scipy.special.elementwise import elementwise, real_operands
from afarray.scipy.special.gammas import alternating, is_pole, poch
from afarray.transforms.control import fori_loop, stop_gradient, while_loop

_MOST_TERMS = 100_000
_RESCALING = 2.0**32


def _series(tops: Sequence[Array], bottom: Array, x: Array, logarithm: Array) -> Array:
    """Return exp(logarithm) times a series, or NaN if that is too long or loses half its digits."""
    eps = np.finfo(x.dtype).eps
    ends = [xp.where(is_pole(top), -top, math.inf) for top in tops]
    degree = xp.minimum(ends[0], ends[-1])

    def step(state: Any) -> Any:
        k, going, term, total, bound, size, rescalings = state
        shared = xp.where(going, x / (k + 1) / (bottom + k), 0)
        term *= math.prod((top + k for top in tops), start=shared)
        # A factor of zero ends the series, but not that of its derivative.
        factors = (xp.where(top + k == 0, 1, top + k) for top in tops)
        ratio = abs(stop_gradient(math.prod(factors, start=shared)))
        total, bound, size = total + term, bound * ratio, size + abs(term)
        # Terms can grow again until the factor below has passed zero.
        going &= (bound > eps * (1 - ratio) * size) | (bottom + k < 0)
        going &= (k + 1 < degree) | (abs(x) < 0.9) & ~is_pole(bottom)
        large = size > _RESCALING
        scaled = (xp.where(large, v / _RESCALING, v) for v in (term, total, bound, size))
        return k + 1, going, *scaled, rescalings + large

    one = xp.ones_like(x)
    diverges = is_pole(bottom) & (degree > -bottom)
    going = xp.isfinite(x + bottom + sum(tops)) & ~diverges
    start = xp.zeros((), x.dtype), going & ~((degree == 0) & (bottom == 0)), *[one] * 4, 0 * one
    _, unfinished, _, total, _, size, rescalings = while_loop(
        lambda state: state[1].any() & (state[0] < _MOST_TERMS), step, start
    )
    lost = size * math.sqrt(eps) > xp.maximum(abs(total), rescalings == 0)
    root = xp.exp((logarithm + rescalings * math.log(_RESCALING)) / 2)
    result = xp.where(unfinished | lost | ~going, math.nan, total * root * root)
    return xp.where(diverges, math.inf, result)


@elementwise(None, None, lambda a, b, x: a / b * hyp1f1(a + 1, b + 1, x))
def hyp1f1(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """Return Kummer's confluent hypergeometric function."""
    mirrored = (x < 0) & ~is_pole(a) & ~is_pole(b)  # to a series whose signs do not alternate
    a, power = xp.where(mirrored, b - a, a), xp.where(mirrored, x, 0)
    return _series([a], b, xp.where(mirrored, -x, x), power)


@elementwise(None, None, None, lambda a, b, c, x: a * b / c * hyp2f1(a + 1, b + 1, c + 1, x))
def hyp2f1(a: ArrayLike, b: ArrayLike, c: ArrayLike, x: ArrayLike) -> Array:
    """Return Gauss's hypergeometric function, for x up to 1."""
    endless = ~is_pole(a) & ~is_pole(b)
    a, b = xp.where(a < b, b, a), xp.where(a < b, a, b)
    mirrored, beyond = endless & (x < 0) & ~is_pole(c), endless & (x >= 1)
    inner = xp.where(mirrored, x / (x - 1), xp.where(beyond, 0, x))  # Pfaff's transformation
    power = xp.where(mirrored, -a * xp.log1p(-x), 0)
    series = _series([a, xp.where(mirrored, c - b, b)], c, inner, power)
    at_one = poch(c - a, a) / poch(c - a - b, a)
    return xp.where(beyond, xp.where((x == 1) & (c > a + b), at_one, math.inf), series)


def sph_harm_y(
    n: ArrayLike,
    m: ArrayLike,
    theta: ArrayLike,
    phi: ArrayLike,
    diff_n: int | None = None,
    n_max: int | None = None,
) -> Array:
    """Return the spherical harmonic of degree n and order m, at polar angle theta and azimuth phi.

    A traced n needs the bound `n_max`, and gives NaN above it.
    """
    if diff_n:
        raise NotImplementedError("sph_harm_y does not support diff_n; use jacfwd")
    if n_max is None and is_traced(n):
        raise TypeError("sph_harm_y needs n_max when n is traced")
    most = int(np.asarray(n).real.max(initial=0)) if n_max is None else n_max
    return _harmonic(n, m, theta, phi, most)


@staged("n", "m", "theta", "phi", keep_weak=True)
def _harmonic(n: Array, m: Array, theta: Array, phi: Array, most: int) -> Array:
    if n.dtype.kind not in "iu" or m.dtype.kind not in "iu":
        raise TypeError(f"the degree and order must be integers, not {n.dtype} and {m.dtype}")
    theta, phi = real_operands("sph_harm_y", theta, phi)
    n, m, theta = xp.broadcast_arrays(n.astype(theta.dtype), m.astype(theta.dtype), theta)

    def rise(i: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        """Raise the order with the degree until it is |m|, and then the degree alone."""
        (before, last), k = pair, i.astype(theta.dtype)
        weight = xp.sqrt((4 * k * k - 1) / xp.maximum(k * k - m * m, 1))
        diagonal = -xp.sqrt(1 + 0.5 / k) * abs(xp.sin(theta)) * last
        value = xp.where(k <= abs(m), diagonal, weight * (xp.cos(theta) * last - before))
        return xp.where(k <= abs(m), 0, last / weight), xp.where(k <= n, value, last)

    start = xp.zeros_like(theta), xp.full_like(theta, 0.5 / math.sqrt(math.pi))
    size = fori_loop(1, most + 1, rise, start)[1] * alternating(xp.minimum(m, 0))
    return xp.where(n > most, math.nan, xp.where(abs(m) > n, 0, size)) * xp.exp(1j * m * phi)
