"""Derivatives of the elementwise primitives, in forms that neither cancel nor overflow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import float_limits
from afarray.ops.elementwise import ELEMENTWISE, bitcast, convert
from afarray.runtime.bind import apply, filled
from afarray.transforms.common import is_inexact, or_zeros
from afarray.transforms.jvp import JVP_RULES, Tangents
from afarray.transforms.rules.algebra import choose, total


def _of(name: str, *operands: Array) -> Array:
    return apply(ELEMENTWISE[name], *operands)


def _nonzero(x: Array) -> Array:
    return choose(x == 0, 1, x)


def _absolute(t: Array, y: Array, x: Array) -> Array:
    return (x.conj() / _nonzero(y) * t).real if x.dtype.kind == "c" else choose(x >= 0, t, -t)


def _sign(t: Array, y: Array, x: Array) -> Array | None:
    return 1j * y / _nonzero(abs(x)) * (y.conj() * t).imag if x.dtype.kind == "c" else None


def _share(t: Array, x: Array, y: Array, other: Array) -> Array:
    """An operand's part of an extreme's slope: half in a tie, and zero even if `t` is infinite."""
    return choose(x == y, t * choose(other == y, filled(0.5, x.shape, x.dtype), 1), 0)


def _power_by_base(t: Array, y: Array, a: Array, b: Array) -> Array:
    flat = (b == 0) & (abs(a) < float(float_limits(a.dtype).tiny))  # where 0 * a ** -1 would be NaN
    return t * (b * choose(flat, 1, a) ** (b - 1))


def _power_by_exponent(t: Array, y: Array, a: Array, b: Array) -> Array:
    return t * (y * _of("log", choose((a == 0) | (y == 0), 1, a)))


def _weight(a: Array, b: Array, first: bool) -> Array:
    """An operand's weight in `logaddexp`. The result would have rounded their difference away."""
    gap = choose((a == b) & (abs(a) == math.inf), 0, a - b)
    ratio = _of("exp", -abs(gap))
    return (choose(gap >= 0, 1, ratio) if first else choose(gap >= 0, ratio, 1)) / (1 + ratio)


def _sech_squared(x: Array, tanh: Array) -> Array:
    """1 - tanh ** 2, which as it stands would cancel."""
    x, tanh = (choose(x.real >= 0, v, -v) if x.dtype.kind == "c" else abs(v) for v in (x, tanh))
    sech = _of("exp", -x) * (1 + tanh)
    return sech * sech


def _tan(t: Array, y: Array, x: Array) -> Array:
    return t * (_sech_squared(1j * x, 1j * y) if x.dtype.kind == "c" else 1 + y * y)


def _cathetus(x: Array) -> Array:
    """sqrt(1 - x ** 2), with no square that could overflow."""
    if x.dtype.kind == "c":
        return _of("sqrt", 1 - x) * _of("sqrt", 1 + x)
    return _of("sqrt", (1 - x) * (1 + x))


def _asinh(t: Array, y: Array, x: Array) -> Array:
    is_complex = x.dtype.kind == "c"
    return t / (_cathetus(1j * x) if is_complex else _of("hypot", x, filled(1, x.shape, x.dtype)))


def _atan(t: Array, y: Array, x: Array) -> Array:
    return t / (1 - 1j * x) / (1 + 1j * x) if x.dtype.kind == "c" else t / (1 + x * x)


def _over_squares(x: Array, a: Array, b: Array) -> Array:
    """x / (a ** 2 + b ** 2), with no square that could overflow or vanish."""
    length = _of("hypot", a, b)
    return choose(length == math.inf, 0, x) / length / length


def _polygamma(order: int, x: Array) -> Array:
    return _of("polygamma", filled(order, x.shape, x.dtype), x)


_ERF_SLOPE = 2 / math.sqrt(math.pi)

# For each operand, its tangent's part of the result's: (tangent, result, *operands) -> part.
PARTIALS: dict[str, Sequence[Callable[..., Array | None] | None]] = {
    "add": [lambda t, y, a, b: t, lambda t, y, a, b: t],
    "subtract": [lambda t, y, a, b: t, lambda t, y, a, b: -t],
    "multiply": [lambda t, y, a, b: t * b, lambda t, y, a, b: a * t],
    "divide": [lambda t, y, a, b: t / b, lambda t, y, a, b: t * (-y / b)],
    "remainder": [lambda t, y, a, b: t, lambda t, y, a, b: t * -(a // b)],
    "fmod": [lambda t, y, a, b: t, lambda t, y, a, b: t * _of("rint", (y - a) / b)],
    "power": [_power_by_base, _power_by_exponent],
    "negative": [lambda t, y, x: -t],
    "absolute": [_absolute],
    "sign": [_sign],
    "maximum": [lambda t, y, a, b: _share(t, a, y, b), lambda t, y, a, b: _share(t, b, y, a)],
    "copysign": [lambda t, y, a, b: choose(_of("signbit", a) == _of("signbit", b), t, -t), None],
    "nextafter": [lambda t, y, a, b: t, None],
    "sqrt": [lambda t, y, x: t * (0.5 / y)],
    "cbrt": [lambda t, y, x: t / (3 * y * y)],
    "hypot": [lambda t, y, a, b: t * (a / _nonzero(y)), lambda t, y, a, b: t * (b / _nonzero(y))],
    "exp": [lambda t, y, x: t * y],
    "exp2": [lambda t, y, x: t * (y * math.log(2))],
    "expm1": [lambda t, y, x: t * _of("exp", x)],
    "log": [lambda t, y, x: t / x],
    "log2": [lambda t, y, x: t / x * math.log2(math.e)],
    "log10": [lambda t, y, x: t / x * math.log10(math.e)],
    "log1p": [lambda t, y, x: t / (x + 1)],
    "logaddexp": [
        lambda t, y, a, b: t * _weight(a, b, True),
        lambda t, y, a, b: t * _weight(a, b, False),
    ],
    "sin": [lambda t, y, x: t * _of("cos", x)],
    "cos": [lambda t, y, x: t * -_of("sin", x)],
    "tan": [_tan],
    "asin": [lambda t, y, x: t / _cathetus(x)],
    "acos": [lambda t, y, x: t / -_cathetus(x)],
    "atan": [_atan],
    "atan2": [
        lambda t, y, a, b: t * _over_squares(b, a, b),
        lambda t, y, a, b: t * _over_squares(-a, a, b),
    ],
    "sinh": [lambda t, y, x: t * _of("cosh", x)],
    "cosh": [lambda t, y, x: t * _of("sinh", x)],
    "tanh": [lambda t, y, x: t * _sech_squared(x, y)],
    "asinh": [_asinh],
    "acosh": [lambda t, y, x: t / (_of("sqrt", x - 1) * _of("sqrt", x + 1))],
    "atanh": [lambda t, y, x: t / (1 - x) / (1 + x)],
    "erf": [lambda t, y, x: t * (_ERF_SLOPE * _of("exp", -x * x))],
    "erfc": [lambda t, y, x: t * (-_ERF_SLOPE * _of("exp", -x * x))],
    "erfinv": [lambda t, y, x: t * (_of("exp", y * y) / _ERF_SLOPE)],
    "erfcinv": [lambda t, y, x: t * (_of("exp", y * y) / -_ERF_SLOPE)],
    "fma": [lambda t, y, a, b, c: t * b, lambda t, y, a, b, c: a * t, lambda t, y, a, b, c: t],
    "lgamma": [lambda t, y, x: t * _of("digamma", x)],
    "digamma": [lambda t, y, x: t * _polygamma(1, x)],
    "polygamma": [None, lambda t, y, n, x: t * _of("polygamma", n + 1, x)],
    "real": [lambda t, y, x: t.real],
    "imag": [lambda t, y, x: t.imag],
}
PARTIALS["minimum"] = PARTIALS["maximum"]
PARTIALS |= dict.fromkeys(
    "floor ceil trunc rint floor_divide equal not_equal less less_equal signbit".split(), ()
)


def _from_partials(name: str) -> Callable[..., Any]:
    def rule(primals: Sequence[Array], tangents: Tangents) -> Any:
        result = _of(name, *primals)
        pairs = zip(PARTIALS[name], tangents, strict=False)
        parts = (partial(t, result, *primals) for partial, t in pairs if partial and t is not None)
        return [result], [total(*parts)]

    return rule


JVP_RULES.update({ELEMENTWISE[name]: _from_partials(name) for name in PARTIALS})


@JVP_RULES.define(ELEMENTWISE["select"])
def _select(primals: Sequence[Array], tangents: Tangents) -> Any:
    mask, *choices = primals
    slopes = [or_zeros(*pair) for pair in zip(tangents[1:], choices, strict=True)]
    return [_of("select", *primals)], [_of("select", mask, *slopes)]


@JVP_RULES.define(ELEMENTWISE["make_complex"])
def _make_complex(primals: Sequence[Array], tangents: Tangents) -> Any:
    slopes = [or_zeros(*pair) for pair in zip(tangents, primals, strict=True)]
    return [_of("make_complex", *primals)], [_of("make_complex", *slopes)]


@JVP_RULES.define(convert)
def _convert(primals: Sequence[Array], tangents: Sequence[Array], **params: Any) -> Any:
    result = apply(convert, *primals, **params)
    return [result], [apply(convert, *tangents, **params) if is_inexact(result) else None]


@JVP_RULES.define(bitcast)
def _bitcast(primals: Sequence[Array], tangents: Tangents, **params: Any) -> Any:
    return [apply(bitcast, *primals, **params)], [None]
