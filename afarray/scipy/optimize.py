"""Minimisation by BFGS, as a loop on the device, with JAX's arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.promotion import promote_inexact
from afarray.transforms.control import while_loop
from afarray.transforms.grad import value_and_grad

__all__ = ["OptimizeResults", "minimize"]

_DECREASE, _FLATTENING = 1e-4, 0.9  # the usual constants of Wolfe's two conditions


class OptimizeResults(NamedTuple):
    """`status` is 0 on success, 1 after `maxiter` steps, and 3 if a line search failed."""

    x: Array
    success: Array
    status: Array
    fun: Array
    jac: Array
    hess_inv: Array
    nfev: Array
    njev: Array
    nit: Array


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: tuple[Any, ...] = (),
    *,
    method: str,
    tol: ArrayLike = None,
    options: Mapping[str, Any] | None = None,
) -> OptimizeResults:
    """Find a local minimum of `fun(x, *args)` over real vectors. `method` must be "BFGS".

    `options` are `maxiter`, `line_search_maxiter`, and `gtol` (by default `tol`, or 1e-5), which
    the gradient's `norm` (by default its largest element) must fall to.
    """
    if method.upper() != "BFGS":
        raise ValueError(f"method {method!r} is not supported; the only one is 'BFGS'")
    (x,) = promote_inexact(xp.asarray(x0))
    if x.ndim != 1 or x.dtype.kind == "c":
        raise ValueError(f"x0 must be a real vector, not {x._type}")
    settings = {"gtol": 1e-5 if tol is None else tol, **(options or {})}
    return _bfgs(value_and_grad(lambda x: fun(x, *args)), x, **settings)


def _bfgs(
    evaluate: Any,
    x: Array,
    gtol: ArrayLike,
    maxiter: ArrayLike = None,
    norm: float = math.inf,
    line_search_maxiter: int = 40,
) -> OptimizeResults:
    def is_level(gradient: Array) -> Array:
        return xp.linalg.norm(gradient, norm) <= gtol

    def step(now: OptimizeResults) -> OptimizeResults:
        direction = -now.hess_inv @ now.jac
        first = xp.where(now.nit > 0, 1, xp.minimum(1 / xp.linalg.norm(direction), 1))
        found, count, x, value, gradient = _search(
            evaluate, now, direction, first, line_search_maxiter
        )
        move, change = x - now.x, gradient - now.jac
        image, curvature = now.hess_inv @ change / (move @ change), move @ change
        half = xp.outer(move, (1 + change @ image) / (2 * curvature) * move - image)
        proposed = x, value, gradient, now.hess_inv + half + half.T
        kept = now.x, now.fun, now.jac, now.hess_inv
        x, *rest = (xp.where(found, *pair) for pair in zip(proposed, kept, strict=True))
        success, calls = is_level(rest[1]), now.nfev + count
        status = xp.where(success, 0, xp.where(found, 1, 3))
        return OptimizeResults._make((x, success, status, *rest, calls, calls, now.nit + 1))

    value, gradient = evaluate(x)
    success, limit = is_level(gradient), 200 * len(x) if maxiter is None else maxiter
    unit = xp.eye(len(x), dtype=x.dtype)
    start = OptimizeResults._make((x, success, 1 - success, value, gradient, unit, 1, 1, 0))
    return while_loop(lambda now: (now.status == 1) & (now.nit < limit), step, start)


def _search(evaluate: Any, now: OptimizeResults, direction: Array, length: Array, most: int) -> Any:
    """Lengthen a step until it is too long, and then bisect, until it meets Wolfe's conditions."""
    slope, rounding = now.jac @ direction, 4 * xp.finfo(now.fun.dtype).eps * abs(now.fun)

    def attempt(state: Any) -> Any:
        (_, count, *_), (low, length, high) = state
        x = now.x + length * direction
        value, gradient = evaluate(x)
        rise, there = value - now.fun, gradient @ direction
        # Beside a minimum the fall is lost in rounding, and only the slope shows an overshoot.
        falls = (rise <= _DECREASE * length * slope) | (rise <= rounding)
        short, long = there < _FLATTENING * slope, ~(falls & (there <= -_FLATTENING * slope))
        low, high = xp.where(long, low, length), xp.where(long, length, high)
        following = xp.where(xp.isinf(high), 4 * low, xp.where(low > 0, low + high, high / 2) / 2)
        return (~short & ~long, count + 1, x, value, gradient), (low, following, high)

    start = (False, 0, now.x, now.fun, now.jac), (0.0, length, math.inf)
    return while_loop(lambda state: ~state[0][0] & (state[0][1] < most), attempt, start)[0]
