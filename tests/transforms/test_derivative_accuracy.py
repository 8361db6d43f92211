"""Derivatives keep their digits wherever the function does, by mpmath's difference quotients."""

import itertools

import mpmath
import numpy as np
import pytest
from support import assert_same

import afarray as af
import afarray.numpy as xp
from afarray.ops.elementwise import ELEMENTWISE
from afarray.runtime.bind import apply

SIZES = [1e-37, 1e-25, 1e-4, 0.3, 1 - 2**-23, 1 + 2**-22, 6, 10, 40, 80, 1e10, 1e25, 3e38]
REALS = [*SIZES, *(-size for size in SIZES)]
PLANE = [0.3 + 0.2j, -9 + 0.5j, 0.5 + 9j, 0.5 - 30j, 1e-5 + 1j, 1 + 1e-5j, -1e25 + 2e25j]
ANALYTIC = "sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
UNARY = {name: getattr(mpmath, name) for name in f"{ANALYTIC} cbrt log10 erf erfc erfinv".split()}
UNARY |= {"exp2": lambda x: 2**x, "log2": lambda x: mpmath.log(x, 2)}
BINARY = {
    "divide": lambda a, b: a / b,
    "power": mpmath.power,
    "hypot": mpmath.hypot,
    "atan2": mpmath.atan2,
    "logaddexp": lambda a, b: max(a, b) + mpmath.log1p(mpmath.exp(-abs(a - b))),
}


def quotient(reference, point, place):
    with mpmath.workdps(150):
        point, step = [*map(mpmath.mpmathify, point)], mpmath.mpf(10) ** -55
        moved = [x + step * (n == place) for n, x in enumerate(point)]
        return (reference(*moved) - reference(*point)) / step


def compare(name, reference, points, dtype):
    points, checked = np.array(points, dtype), 0
    arrays = [xp.asarray(x) for x in points.T]
    for place, x in enumerate(arrays):
        along = lambda x, n=place: apply(ELEMENTWISE[name], *arrays[:n], x, *arrays[n + 1 :])
        values, slopes = af.device_get(af.jvp(along, (x,), (xp.ones_like(x),)))
        kept = (abs(values) > 1e-37) & (abs(values) < 1e38)
        for point, slope in zip(points[kept].tolist(), slopes[kept].tolist(), strict=True):
            exact = quotient(reference, point, place)
            if abs(exact) < 1e38 and (dtype == "complex64" or not exact.imag):
                assert abs(slope - exact) <= 2e-5 * abs(exact) + 2e-38, (point, place, slope)
                checked += 1
    assert checked > 3


@pytest.mark.parametrize("name", UNARY)
def test_real_functions(name):
    reference = (lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x))) if name == "cbrt" else UNARY[name]
    compare(name, reference, [[x] for x in REALS], "float32")


@pytest.mark.parametrize("name", ANALYTIC.split())
def test_complex_functions(name):
    compare(name, UNARY[name], [[z] for z in PLANE], "complex64")


@pytest.mark.parametrize("name", BINARY)
def test_functions_of_two_operands(name):
    values = [1e-25, 0.3, -2, 40, 1e6, 1e6 + 1, 1e25, -1e25]
    compare(name, BINARY[name], [*itertools.product(values, values)], "float32")


def test_tanh_far_out_and_its_higher_derivatives(backend):
    x = np.array([0, 0.5, 6, 8, -10, 200, -np.inf], "float32")
    with np.errstate(over="ignore"):
        slope = np.cosh(x) ** -2
    both = lambda x: (af.grad(xp.tanh)(x), af.grad(af.grad(xp.tanh))(x))
    first, second = af.jit(af.vmap(both))(xp.asarray(x))
    assert_same(first, slope, 16)
    assert_same(second, -2 * np.tanh(x) * slope, 16)


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (lambda x: xp.sqrt(xp.maximum(x, 0)), -1.0, 0),
        (lambda x: xp.sqrt(-xp.minimum(x, 0)), 1.0, 0),
        (lambda x: xp.power(np.inf, x), -1.0, 0),
        (lambda x: xp.power(x, 0.0), 5e-324, 0),
        (lambda x: xp.atan2(x, np.inf) + xp.atan2(np.inf, x), 1.0, 0),
        (lambda x: xp.logaddexp(x, x), -np.inf, 1),
        (lambda x: xp.logaddexp(x, 0), np.inf, 1),
        (af.grad(lambda x: xp.logaddexp(x, 0)), 0.0, 0.25),
        (af.grad(lambda x: xp.logaddexp(0, x)), -1000.0, 0),
    ],
)
def test_zero_times_infinity(function, point, expected):
    assert af.grad(function)(point) == expected
