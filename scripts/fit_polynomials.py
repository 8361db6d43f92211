"""Writes the coefficients behind the kernels' maths functions. It needs mpmath."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mpmath as mp

PACKAGE = Path(__file__).parent.parent / "afarray"
PRECISIONS = {"f32": 24, "f64": 53}

mp.mp.dps = 80


def series(coefficient: Callable[[int], Any]) -> Callable[[Any], Any]:
    return lambda x: mp.fsum(coefficient(n) * x**n for n in range(60))


def tails() -> dict[str, tuple[Callable[[Any], Any], tuple[Any, Any], tuple[int, int]]]:
    """Return, for each polynomial, its function, its range, and its terms in each precision."""
    reach, quarter, ratio = mp.log(2) / 2 * 1.001, (mp.pi / 4 * 1.01) ** 2, (3 - mp.sqrt(8)) ** 2
    return {
        # exp(r) = 1 + r + r^2 tail(r)
        "exp_tail": (series(lambda n: 1 / mp.factorial(n + 2)), (-reach, reach), (5, 11)),
        # log((1 + s) / (1 - s)) = 2 s + s^3 tail(s^2)
        "log_tail": (series(lambda n: mp.mpf(2) / (2 * n + 3)), (0, ratio), (3, 7)),
        # The same, with its first term apart and more digits: 2 s + 2 s^3 / 3 + s^5 tail(s^2)
        "long_log_tail": (series(lambda n: mp.mpf(2) / (2 * n + 5)), (0, ratio), (3, 8)),
        # atan(t) = t + t^3 tail(t^2)
        "atan_tail": (series(lambda n: -(mp.mpf(-1) ** n) / (2 * n + 3)), (0, 0.25), (6, 13)),
        # sin(r) = r + r^3 tail(r^2)
        "sin_tail": (
            series(lambda n: -((-1) ** n) / mp.factorial(2 * n + 3)),
            (0, quarter),
            (4, 7),
        ),
        # cos(r) = 1 - r^2 / 2 + r^4 tail(r^2)
        "cos_tail": (series(lambda n: (-1) ** n / mp.factorial(2 * n + 4)), (0, quarter), (3, 6)),
    }


def rounded(value: Any, bits: int) -> Any:
    with mp.workprec(bits):
        return +value


def literal(value: Any, bits: int) -> str:
    digits, _, exponent = float(rounded(value, bits)).hex().partition("p")
    return f"K({digits.rstrip('0')}p{exponent})"


def constants(bits: int) -> dict[str, Any]:
    # The high part of log 2 is short, so that its product with an exponent is exact.
    log_high, pi_high = rounded(mp.log(2), bits - 12), rounded(mp.pi / 2, bits)
    pi_middle = rounded(mp.pi / 2 - pi_high, bits)
    return {
        "log_two_high": log_high,
        "log_two_low": mp.log(2) - log_high,
        "half_pi_high": pi_high,
        "half_pi_middle": pi_middle,
        "half_pi_low": mp.pi / 2 - pi_high - pi_middle,
    }


def inverse_erf_ratio(w: Any) -> Any:
    """Return erfinv(x) / x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    target = -w - mp.log(1 + x)  # the logarithm of 1 - x, which keeps its digits as x nears 1
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - target, mp.sqrt(w) * 0.9) / x


def scaled_erfc(t: Any) -> Any:
    """Return (1 + 2 x) exp(x^2) erfc(x), where t = x / (x + 3)."""
    x = 3 * t / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def constant(name: str, type_: str, value: Any) -> str:
    body = f"return {literal(value, PRECISIONS[type_])};"
    return f"//: {name} {type_}\nFUNCTION T af_{name}(void) {{ {body} }}"


def polynomial(name: str, type_: str, coefficients: list[Any], centre: Any = 0) -> str:
    first, *rest = (literal(term, PRECISIONS[type_]) for term in coefficients)
    lines = [f"//: {name} {type_}", f"FUNCTION T af_{name}(T x) {{"]
    if centre:
        lines.append(f"    x -= {literal(centre, PRECISIONS[type_])};")
    lines += [f"    T sum = {first};", *(f"    sum = sum * x + {term};" for term in rest)]
    return "\n".join([*lines, "    return sum;", "}"])


def fitted(name: str, type_: str, function: Callable[[Any], Any], low: Any, high: Any) -> str:
    """Fit about the middle of a range, with the fewest terms that err by a quarter of an ULP."""
    centre = mp.nint(4 * (low + high)) / 8
    known, ends = functools.cache(lambda x: function(x + centre)), (low - centre, high - centre)
    reference = mp.chebyfit(known, ends, 44)
    points = [(x, mp.polyval(reference, x)) for x in mp.linspace(*ends, 41)]
    tolerance = mp.ldexp(max(abs(y) for _, y in points), -PRECISIONS[type_] - 2)
    for terms in range(4, 40):
        found = mp.chebyfit(known, ends, terms)
        if all(abs(mp.polyval(found, x) - y) < tolerance for x, y in points):
            return polynomial(name, type_, found, centre)
    raise ArithmeticError(f"{name} needs a shorter range")


def cpu_sections(type_: str) -> Iterator[str]:
    single = type_ == "f32"
    for name, value in constants(PRECISIONS[type_]).items():
        yield constant(name, type_, value)
    for name, (function, interval, terms) in tails().items():
        yield polynomial(name, type_, mp.chebyfit(function, interval, terms[not single]))
    # erf(x) = x + x near(x^2) below 1, and 1 - exp(x far(x)) above
    yield fitted("erf_near", type_, lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 1)
    yield fitted("erf_far", type_, lambda x: mp.log(mp.erfc(x)) / x, 1, 4 if single else 6)
    yield fitted("erfc_scaled", type_, scaled_erfc, 0, 0.78 if single else 0.905)


def shared_sections(type_: str) -> Iterator[str]:
    # The values of w that erfinv and erfcinv reach.
    middle, far = (16, 104) if type_ == "f32" else (37, 745)
    ratio = inverse_erf_ratio
    yield fitted("erfinv_near", type_, ratio, 0, 5)
    yield fitted("erfinv_middle", type_, lambda s: ratio(s * s), mp.sqrt(5), mp.sqrt(middle))
    yield fitted(
        "erfinv_far", type_, lambda v: ratio(mp.exp(v)) / mp.exp(v / 2), mp.log(middle), mp.log(far)
    )
    root = mp.findroot(mp.digamma, 1.5)
    high = rounded(root, PRECISIONS[type_])
    yield constant("digamma_root_high", type_, high)
    yield constant("digamma_root_low", type_, root - high)
    yield fitted("digamma_slope", type_, lambda x: mp.digamma(x) / (x - root), 1, 2)


if __name__ == "__main__":
    for folder, sections in (("backends/cpu", cpu_sections), ("toolkit/helpers", shared_sections)):
        texts = [text for type_ in PRECISIONS for text in sections(type_)]
        whole = "\n\n".join(["/* Written by scripts/fit_polynomials.py. */", *texts])
        (PACKAGE / folder / "polynomials.h").write_text(whole + "\n", encoding="utf-8")
