"""Prints the worst error of each maths function on each backend, as Markdown. It needs mpmath."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import mpmath as mp
import numpy as np
import scipy.special

import afarray as af
import afarray.numpy as xp
from afarray.scipy import special

REAL = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh "
    "asinh acosh atanh power atan2 hypot"
).split()
COMPLEX = (
    "sign sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "power"
).split()
BINARY = ("power", "atan2", "hypot")

mp.mp.dps = 30


def erfcinv(y: float) -> Any:
    """One step of Newton's method doubles the digits of SciPy's value."""
    x = mp.mpf(float(scipy.special.erfcinv(y)))
    return x + (mp.erfc(x) - y) * mp.exp(x * x) * mp.sqrt(mp.pi) / 2


# Each function's reference, and the end of the positive range that it is measured on.
SPECIAL: dict[str, tuple[Callable[[float], Any], float]] = {
    "erf": (mp.erf, 10),
    "erfc": (mp.erfc, 27),
    "erfinv": (mp.erfinv, 1),
    "erfcinv": (erfcinv, 2),
    "gammaln": (mp.loggamma, np.inf),
    "digamma": (mp.digamma, np.inf),
    "polygamma": (lambda x: mp.zeta(2, x), 1e15),
}


def points(dtype: np.dtype[Any], count: int, seed: int) -> np.ndarray:
    """Return `count` points each from a few ranges, from near 1, and from all magnitudes."""
    random, limits = np.random.default_rng(seed), np.finfo(dtype)
    signs = random.choice([-1, 1], count)
    spread = signs * 2 ** random.uniform(limits.minexp, limits.maxexp - 1, count)
    near_one = 1 + signs * 2 ** random.uniform(-limits.nmant, 0, count)
    ranges = [random.uniform(-end, end, count) for end in (1, 4, 30, np.log(limits.max))]
    return np.concatenate([spread, near_one, *ranges]).astype(dtype)


def extended(name: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = (v.astype(np.promote_types(v.dtype, np.longdouble)) for v in (x, y))
    if name == "log1p" and x.dtype.kind == "c":  # NumPy adds the one first
        small = np.log1p(x.real * (2 + x.real) + x.imag**2) / 2 + 1j * np.angle(1 + x)
        return np.where(abs(x) < 0.5, small, np.log1p(x))
    return getattr(np, name)(x, y) if name in BINARY else getattr(np, name)(x)


@functools.cache
def cases(dtype: np.dtype[Any]) -> list[tuple[dict[str, tuple[np.ndarray, ...]], dict[str, Any]]]:
    """Return groups of functions, each as operands by name and exact values by name."""
    real = np.finfo(dtype).dtype
    x, y = points(real, 20_000, 0), points(real, 20_000, 1)
    if dtype.kind == "f":
        pairs = dict.fromkeys(REAL, (x, y))
    else:
        x = np.concatenate([x + 1j * y, x + 1j * np.random.default_rng(2).permutation(y)])[::10]
        # A power magnifies the rounding of a logarithm by its exponent, so both are kept small.
        steps = np.arange(x.size)
        base, exponent = (np.exp(1j * steps * k) * (steps % 97 + 1) / 24 for k in (1, 2.5))
        pairs = {**dict.fromkeys(COMPLEX, (x, x)), "power": (base, exponent)}
    pairs = {name: tuple(v.astype(dtype) for v in pair) for name, pair in pairs.items()}
    exact = {name: extended(name, *pair) for name, pair in pairs.items()}
    if dtype.kind == "c":
        return [(pairs, exact)]
    sizes = abs(points(real, 250, 3))
    inside = {name: np.resize(sizes[sizes < end], sizes.size) for name, (_, end) in SPECIAL.items()}
    values = {
        name: np.array([str(SPECIAL[name][0](float(v))) for v in x], np.longdouble)
        for name, x in inside.items()
    }
    return [(pairs, exact), ({name: (x, x) for name, x in inside.items()}, values)]


def evaluate(pairs: dict[str, tuple[Any, ...]]) -> dict[str, Any]:
    results = {}
    for name, (x, y) in pairs.items():
        function = getattr(special if name in SPECIAL else xp, name)
        operands = (x, y) if name in BINARY else (1, x) if name == "polygamma" else (x,)
        results[name] = function(*operands)
    return results


def worst(name: str, result: np.ndarray, exact: np.ndarray) -> str:
    size = abs(exact).astype(np.finfo(result.dtype).dtype)
    if name == "gammaln":  # no library keeps the digits of this function at its roots
        size = np.maximum(size, 1)
    errors = np.nan_to_num(abs(result - exact) / np.spacing(size), nan=np.inf)
    error = errors[np.isfinite(size)].max()
    return f"{error:.1f}" if error < 100 else f"{error:.0e}"


def column(backend: af.Backend, run: Callable[..., Any], dtypes: list[str]) -> dict[str, str]:
    cells: dict[str, list[str]] = {}
    with af.use_backend(backend) as device:
        for dtype in map(np.dtype, dtypes if device.capabilities.float64 else dtypes[:1]):
            for pairs, exact in cases(dtype):
                results = run(pairs)
                for name in pairs:
                    error = worst(name, np.asarray(results[name]), exact[name])
                    cells.setdefault(name, []).append(error)
    return {name: " / ".join(errors) for name, errors in cells.items()}


def main() -> None:
    if np.finfo(np.longdouble).nmant <= 52:
        raise SystemExit("the references need a long double that is wider than float64")
    jitted = af.jit(evaluate)
    ways = {"cpu, op by op": (af.Backend.CPU, evaluate), "cpu, jit": (af.Backend.CPU, jitted)}
    ways |= {str(b): (b, jitted) for b in af.get_available_backends() if b != af.Backend.CPU}
    for dtypes in (["float32", "float64"], ["complex64", "complex128"]):
        columns = [column(backend, run, dtypes) for backend, run in ways.values()]
        print(f"| {' / '.join(dtypes)} | {' | '.join(ways)} |\n{'|---' * (len(ways) + 1)}|")
        for name in columns[0]:
            print(f"| `{name}` | {' | '.join(cells[name] for cells in columns)} |")
        print()


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
