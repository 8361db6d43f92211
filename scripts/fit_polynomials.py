"""Writes the coefficients behind the CPU's vectorised maths functions. It needs mpmath."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mpmath as mp

OUTPUT = Path(__file__).parent.parent / "afarray/backends/cpu/polynomials.h"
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


def sections() -> Iterator[str]:
    yield "/* Written by scripts/fit_polynomials.py. */"
    for column, (type_, bits) in enumerate(PRECISIONS.items()):
        for name, value in constants(bits).items():
            function = f"FUNCTION T af_{name}(void) {{ return {literal(value, bits)}; }}"
            yield f"//: {name} {type_}\n{function}"
        for name, (function, interval, terms) in tails().items():
            first, *rest = mp.chebyfit(function, interval, terms[column], asc=False)
            lines = [f"//: {name} {type_}", f"FUNCTION T af_{name}(T x) {{"]
            lines.append(f"    T sum = {literal(first, bits)};")
            lines += [f"    sum = sum * x + {literal(term, bits)};" for term in rest]
            yield "\n".join([*lines, "    return sum;", "}"])


if __name__ == "__main__":
    OUTPUT.write_text("\n\n".join(sections()) + "\n", encoding="utf-8")
