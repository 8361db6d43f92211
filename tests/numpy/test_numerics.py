"""The composed elementwise functions and the windows, against NumPy."""

import itertools

import numpy as np
import pytest
import scipy.special
from support import DTYPES, FLOATS, assert_same, check, sample, special_values
from sweeps import agree

import afarray as af
import afarray.numpy as xp

EXACT_UNARY = "fabs frexp modf spacing nan_to_num isneginf isposinf iscomplex isreal".split()
ROUNDED_UNARY = "angle deg2rad radians rad2deg degrees sinc".split()
EXACT_BINARY = "fmax fmin heaviside ldexp isclose allclose".split()
ROUNDED_BINARY = "float_power logaddexp2".split()
WINDOWS = "bartlett blackman hamming hanning".split()


@pytest.mark.parametrize("name", EXACT_UNARY + ROUNDED_UNARY)
def test_unary(name):
    ulps = 2 * (name in ROUNDED_UNARY)
    for dtype in DTYPES:
        for x in (special_values(dtype), sample((), dtype), sample((0, 2), dtype)):
            agree(name, x, ulps=ulps)
        agree(name, sample((5, 6), dtype)[::2].T, ulps=ulps)
    for scalar in (3, -2.5, True):
        agree(name, scalar, ulps=ulps)


@pytest.mark.parametrize("name", EXACT_BINARY + ROUNDED_BINARY)
def test_binary(name):
    tolerance = {"ulps": 2, "scale": name == "logaddexp2"} if name in ROUNDED_BINARY else {}
    for first, second in itertools.product(DTYPES, DTYPES):
        agree(name, special_values(first)[:, None], special_values(second), **tolerance)
    for dtype in DTYPES:
        agree(name, sample((0, 3), dtype), sample(3, dtype), **tolerance)
        agree(name, sample(2, dtype), sample(3, dtype))
        for scalar in (2, 1.5):
            agree(name, sample(4, dtype), scalar, **tolerance)
            agree(name, scalar, sample((), dtype), **tolerance)


@pytest.mark.parametrize("dtype", FLOATS)
def test_ldexp_rounds_once_at_every_exponent(dtype):
    reach = 3 * np.finfo(dtype).maxexp
    x = np.concatenate([special_values(dtype), sample(20, dtype)])
    agree("ldexp", x[:, None], np.arange(-reach, reach))


@pytest.mark.parametrize("name", ["gcd", "lcm"])
def test_divisors(name):
    pairs = [*zip(DTYPES, DTYPES, strict=True), ("int8", "uint8"), ("int64", "uint64")]
    for first, second in pairs:
        agree(name, special_values(first)[:, None], special_values(second))
    agree(name, sample((0, 3), "int32"), 6)
    agree(name, -12, 18)


def test_fix():
    for x in map(special_values, DTYPES[:-2]):
        assert_same(xp.fix(x), np.trunc(x))  # NumPy 2.5 deprecates its own fix


def test_signed_zeros():
    x = np.array([-2.0, -0.0, 0.0, 2.0, -np.inf])
    for name in ("modf", "frexp"):
        assert_same(xp.signbit(getattr(xp, name)(x)[0]), np.signbit(getattr(np, name)(x)[0]))


def test_i0():
    for dtype in DTYPES:
        agree("i0", sample((2, 3), dtype), ulps=8)
    agree("i0", np.array([0, np.inf, -np.inf, np.nan, 800]))
    for dtype, end in (("float16", 13), ("float32", 88), ("float64", 700)):
        x = np.concatenate([np.linspace(-end, end, 999), np.linspace(0, min(end, 25), 999)])
        x = x.astype(dtype)
        assert_same(xp.i0(x), scipy.special.i0(x.astype(float)).astype(dtype), ulps=10)


def test_options():
    x = special_values("float32")
    agree("angle", sample(5, "complex64"), deg=True, ulps=2)
    agree("isclose", x[:, None], x, rtol=0.3, atol=np.abs(x[3]), equal_nan=True)
    agree("allclose", x, x, equal_nan=True)
    agree("nan_to_num", x, nan=-1, posinf=np.float64(7), neginf=-np.inf)
    agree("nan_to_num", np.array([complex(np.nan, np.inf), 1j]), posinf=2.5)
    with pytest.raises(ValueError, match="not supported"):
        xp.nan_to_num(x, copy=False)


def test_python_scalars_stay_weak():
    x = xp.ones(2, "float32")
    for value in (xp.deg2rad(30), xp.sinc(0.5), xp.ldexp(1.0, 3), xp.i0(1), xp.fmax(1.0, 2)):
        assert (x * value).dtype == "float32"


@pytest.mark.parametrize("count", [-1, 0, 1, 2, 7, 64])
def test_windows(count):
    for name in WINDOWS:
        agree(name, count, ulps=2, scale=1)
    for beta in (0, 5, 14.0, np.float32(2.5)):
        agree("kaiser", count, beta, ulps=32)


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values_in_kernels(backend, dtype):
    def exact(xp, x, y, n):
        unary = [getattr(xp, name)(x) for name in EXACT_UNARY]
        return unary, xp.ldexp(x, n), xp.fmax(x, y), xp.fmin(x, y), xp.heaviside(x, y)

    def rounded(xp, x, y):
        return xp.angle(x), xp.deg2rad(x), xp.rad2deg(x), xp.logaddexp2(x, y), xp.isclose(x, y)

    x, y = (grid.ravel() for grid in np.meshgrid(special_values(dtype), special_values(dtype)))
    reach = 3 * np.finfo(dtype).maxexp
    check(exact, x, y, np.random.default_rng(0).integers(-reach, reach, x.size), mode=af.jit)
    check(rounded, x, y, mode=af.jit, ulps=4, scale=1)


def test_divisors_on_each_backend(backend, mode):
    x = special_values("int64")
    fibonacci = np.array([7540113804746346429, 4660046610375530309])  # the slowest pair
    x = np.concatenate([x, fibonacci, [360, -84]])
    check(lambda xp, a, b: xp.gcd(a, b), x[:, None], x, mode=mode)
    check(lambda xp, a, b: xp.lcm(a, b), x[:, None], x, mode=af.jit)


def test_smooth_functions_in_kernels(backend):
    def program(xp, x):
        windows = [getattr(xp, name)(x.size) for name in WINDOWS], xp.kaiser(x.size, 6.0)
        return windows, xp.i0(30 * x), xp.sinc(x), xp.float_power(abs(x), x), xp.allclose(x, x)

    check(program, sample(33, "float64"), mode=af.jit, ulps=16, scale=1)
