"""Gives a distribution's standard form its location, scale, support and SciPy's arguments."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.cache import lazy
from afarray.numpy.promotion import promote_inexact, widen_half
from afarray.runtime.bind import convert
from afarray.runtime.eager import run_staged

Formula = Callable[..., Any]
_OPPOSITES = {"cdf": "sf", "sf": "cdf", "ppf": "isf", "isf": "ppf"}


def _all_positive(*shapes: Array) -> Any:
    return functools.reduce(operator.and_, (x > 0 for x in shapes), True)


@dataclasses.dataclass(eq=False, repr=False)
class Distribution:
    """Each method takes a point, the shape parameters, `loc` and, if continuous, `scale`.

    The formulas take a standardised point inside the support, and the shape parameters. If there
    is no "sf" the distribution is symmetric. "logcdf" and "logsf" are optional.
    """

    name: str
    _shapes: str
    _support: tuple[float, float] | Formula
    _formulas: dict[str, Formula]
    _valid: Formula = _all_positive

    def __repr__(self) -> str:
        return f"<distribution {self.name}{self._signature}>"

    def __reduce__(self) -> Any:
        return importlib.import_module, (f"{__package__}.{self.name}",)

    def cdf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the probability of a value up to the point."""
        return self._call("cdf", args, kwargs)

    def logcdf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the logarithm of `cdf`."""
        return self._call("logcdf", args, kwargs)

    def sf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the probability of a value above the point."""
        return self._call("sf", args, kwargs)

    def logsf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the logarithm of `sf`."""
        return self._call("logsf", args, kwargs)

    def ppf(self, q: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the inverse of `cdf`."""
        return self._call("ppf", (q, *args), kwargs)

    def isf(self, q: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the inverse of `sf`."""
        return self._call("isf", (q, *args), kwargs)

    @lazy
    def _signature(self) -> inspect.Signature:
        discrete, kind = isinstance(self, Discrete), inspect.Parameter.POSITIONAL_OR_KEYWORD
        names = ["k" if discrete else "x", *self._shapes.split(), "loc", "scale"]
        defaults: dict[str, Any] = {"loc": 0, "scale": 1}
        return inspect.Signature(
            [
                inspect.Parameter(name, kind, default=defaults.get(name, inspect.Parameter.empty))
                for name in names[: -1 if discrete else None]
            ]
        )

    def _call(self, method: str, args: Any, kwargs: Any) -> Array:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        scale = (1,) if isinstance(self, Discrete) else ()
        return run_staged((Distribution._evaluate, self, method), (*bound.args, *scale))

    def _evaluate(self, method: str, *operands: Array) -> Array:
        promoted = promote_inexact(*operands)
        if promoted[0].dtype.kind == "c":
            raise TypeError(f"complex numbers are not supported in {self.name}")
        x, *shapes, loc, scale = map(widen_half, promoted)
        bounds = self._support(*shapes) if callable(self._support) else self._support
        low, high = (xp.asarray(bound, x.dtype) for bound in bounds)
        if method in ("ppf", "isf"):
            ends = (low - isinstance(self, Discrete), high)[:: 1 if method == "ppf" else -1]
            z = self._formula(method)(xp.where((x > 0) & (x < 1), x, 0.5), *shapes)
            z = xp.where((x > 0) & (x < 1), z, xp.where(x == 0, ends[0], math.nan))
            result = loc + scale * xp.where(x == 1, ends[1], z)
        elif method in ("density", "log_density"):
            result = self._log_density((x - loc) / scale, low, high, shapes) - xp.log(scale)
            result = xp.exp(result) if method == "density" else result
        else:
            result = self._probability(method, (x - loc) / scale, low, high, shapes)
        result = xp.where(self._valid(*shapes) & (scale > 0), result, math.nan)
        return convert(result, promoted[0].dtype, promoted[0].weak_type)

    def _inside(self, outside: Array, z: Array, low: Array, high: Array) -> Array:
        """Move outside points to where formulas are finite, or derivatives would be NaN."""
        margin = 0 if isinstance(self, Discrete) else xp.minimum((high - low) / 2, 1)
        return xp.where(outside, xp.clip(0, low + margin, high - margin), z)

    def _log_density(self, z: Array, low: Array, high: Array, shapes: list[Array]) -> Array:
        outside = (z < low) | (z > high) | xp.isinf(z)
        if isinstance(self, Discrete):
            outside |= z % 1 > 0
        value = self._formulas["log_density"](self._inside(outside, z, low, high), *shapes)
        return xp.where(xp.isnan(z), z, xp.where(outside, -math.inf, value))

    def _probability(self, method: str, z: Array, low: Array, high: Array, shapes: Any) -> Array:
        z = xp.floor(z) if isinstance(self, Discrete) else z
        below, above = z < low if isinstance(self, Discrete) else z <= low, z >= high
        value = self._formula(method)(self._inside(below | above, z, low, high), *shapes)
        ends = (-math.inf, 0) if method.startswith("log") else (0, 1)
        first, last = ends[:: 1 if method.endswith("cdf") else -1]
        return xp.where(xp.isnan(z), z, xp.where(below, first, xp.where(above, last, value)))

    def _formula(self, method: str) -> Formula:
        known, plain = self._formulas, method.removeprefix("log")
        opposite = method.replace(plain, _OPPOSITES[plain])
        if method in known:
            return known[method]
        if "sf" not in known and opposite in known:
            if method == "isf":
                return lambda q, *shapes: -known["ppf"](q, *shapes)
            return lambda z, *shapes: known[opposite](-z, *shapes)
        if plain == method:
            raise NotImplementedError(f"{self.name}.{method} is not supported")
        own, other = self._formula(plain), self._formula(_OPPOSITES[plain])
        return lambda *operands: _logarithm(own(*operands), other(*operands))


def _logarithm(p: Array, complement: Array) -> Array:
    small = p < 0.5
    return xp.log(xp.where(small, p, 1)) + xp.log1p(-xp.where(small, 0, complement))


class Continuous(Distribution):
    def pdf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the density."""
        return self._call("density", args, kwargs)

    def logpdf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the logarithm of the density."""
        return self._call("log_density", args, kwargs)


class Discrete(Distribution):
    def pmf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the probability of the point."""
        return self._call("density", args, kwargs)

    def logpmf(self, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """Return the logarithm of `pmf`."""
        return self._call("log_density", args, kwargs)
