"""Maths functions of complex numbers: accuracy, special values and branch cuts."""

import numpy as np
import pytest
from support import COMPLEX, assert_same, check, sample, special_values

import afarray as af
import afarray.numpy as xp

NAMES = (
    "sign sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
).split()


def from_parts(real, imaginary, dtype):
    z = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), dtype)
    z.real, z.imag = real, imaginary
    return z.ravel()


def points(dtype):
    """Return every pair of special parts, then points of all sizes, and on the unit circle."""
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    special = np.append(special_values(limits.dtype), np.log(limits.max) + 0.25)
    exponents = random.uniform(limits.minexp, limits.maxexp - 1, (2, 2000))
    spread = random.choice([-1, 1], exponents.shape) * 2.0**exponents
    circle = np.exp(1j * random.uniform(-4, 4, 1000)) * (1 + random.normal(0, 1e-4, 1000))
    parts = [from_parts(special[:, None], special, dtype), from_parts(*spread, dtype)]
    return np.concatenate([*parts, sample(2000, dtype), circle, circle - 1], dtype=dtype)


def reference(name, z):
    """Return NumPy's value in extended precision."""
    wide = z.astype(np.clongdouble)
    result = getattr(np, name)(wide)
    if name == "log1p":  # NumPy adds the one first, which loses a small real part
        x, y = wide.real, wide.imag
        result.real = np.where(abs(wide) < 0.5, np.log1p(x * (2 + x) + y * y) / 2, result.real)
    if name == "expm1":  # NumPy multiplies an overflow by zero
        result = np.where((z.real > 1000) & np.isfinite(z), np.exp(wide), result)
    return result.astype(z.dtype)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_each_part_is_accurate_and_has_the_right_sign(real_backend, dtype):
    z = points(dtype)
    results = af.jit(lambda z: [getattr(xp, name)(z) for name in NAMES])(z)
    for name, result in zip(NAMES, map(np.asarray, results), strict=True):
        with np.errstate(all="ignore"):
            exact = reference(name, z)
            # These real parts are differences, so their error is relative to the whole.
            loose = np.isfinite(exact) & (name in ("expm1", "log1p"))
            assert_same(result[loose], exact[loose], ulps=6, label=name)
        for part, chosen in ((np.real, ~loose), (np.imag, ...)):
            ours, theirs = part(result[chosen]), part(exact[chosen])
            label = f"{name}, {part.__name__}"
            assert_same(ours, theirs, ulps=6, label=label)
            zero = (theirs == 0) & np.isfinite(z[chosen])
            assert_same(np.signbit(ours[zero]), np.signbit(theirs[zero]), label=label)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_functions_and_powers_at_ordinary_points(backend, dtype):
    def program(xp, a, b):
        powers = [a**b, a**0.5, 2**b, a**3, a**-2, a**7]
        return [getattr(xp, name)(a) for name in ("exp2", "log2", "log10")] + powers

    check(program, sample(500, dtype), sample(500, dtype, seed=1), mode=af.jit, ulps=12)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_powers_at_special_values(backend, dtype):
    parts = np.array([0, 1, -1, 2, 3, 0.5, -2.5, np.inf, -np.inf, np.nan])
    z = from_parts(parts[:, None], parts, dtype)
    a, b = np.meshgrid(z[abs(z) != 1], z)
    result = np.asarray(af.jit(xp.power)(a, b))
    with np.errstate(all="ignore"):
        expected = np.power(a, b)
    finite = np.isfinite(expected)
    assert_same(result[finite], expected[finite], ulps=16)
    for part in (np.real, np.imag):
        assert_same(part(result[~finite]), part(expected[~finite]))


@pytest.mark.parametrize("dtype", COMPLEX)
def test_every_function_compiles_for_cuda(need, dtype):
    with af.use_backend(need("nvrtc")):
        program = lambda xp, z: [getattr(xp, name)(z) for name in NAMES]
        check(program, sample(5, dtype), mode=af.jit)
