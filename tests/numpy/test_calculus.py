"""Interpolation, differences, integrals and polynomials, against NumPy."""

import itertools

import numpy as np
import pytest
from support import DTYPES, assert_same, check, sample
from sweeps import agree

import afarray as af
import afarray.numpy as xp

CLOSE = {"ulps": 16, "scale": 8}
PLACES = np.array([-1.5, -1, 0.25, 0.5, 2, 3])


def test_interp():
    x = np.concatenate([PLACES, 2 * sample(12, "float64"), [np.nan, np.inf, -np.inf]])
    for dtype in DTYPES:
        agree("interp", x, PLACES, sample(6, dtype), **CLOSE)
        agree("interp", sample((2, 3), dtype), PLACES, sample(6), left=-7, right=9.5, **CLOSE)
        agree("interp", x[:-3], PLACES, sample(6, dtype), period=-2.2, **CLOSE)
    for values in itertools.product((1.0, 2.0, np.inf, -np.inf, np.nan), repeat=3):
        agree("interp", np.arange(-1, 6) / 2, [0, 1, 2], values)
    agree("interp", x, [0, 0, 0.5, 0.5, 2, 2], sample(6), **CLOSE)
    agree("interp", x, [0.5], [4], left=1)
    agree("interp", 0.3, PLACES, PLACES**2, **CLOSE)
    agree("interp", np.zeros((0, 2)), PLACES, PLACES)
    agree("interp", x, PLACES, PLACES, period=0)
    agree("interp", x, PLACES, PLACES[1:])
    agree("interp", x, [], [])


def test_interp_extrapolates():
    ends = {"left": "extrapolate", "right": "extrapolate"}
    assert xp.interp([-1, 4], [0, 1, 2], [0, 1, 3], **ends).tolist() == [-1, 7]


@pytest.mark.parametrize("edge_order", [1, 2, 3])
def test_gradient(edge_order):
    options = {"edge_order": edge_order, "ulps": 16, "scale": 40}
    for dtype in DTYPES:
        agree("gradient", sample((6, 3), dtype), **options)
        agree("gradient", sample((3, 6), dtype).T, PLACES, 0.5, **options)
    f = sample((3, 6, 2), "float64")
    for spacings, axis in itertools.product(
        ((), (2,), (PLACES,), (np.uint8([9, 7, 6, 3, 1, 0]),), (3, PLACES)), (None, 1, (0, -2), 4)
    ):
        agree("gradient", f, *spacings, axis=axis, **options)
    agree("gradient", np.ones(1), **options)


def test_trapezoid():
    for dtype in DTYPES:
        y = sample((6, 3), dtype)
        for options in ({}, {"dx": 2}, {"x": PLACES, "axis": 0}, {"x": sample((6, 3))}):
            agree("trapezoid", y, **options, **CLOSE)
    for count in (0, 1):
        agree("trapezoid", np.ones(count), np.ones(count))
    agree("trapezoid", np.ones(3), PLACES)


def test_unwrap():
    for dtype in DTYPES:
        p = sample((3, 7), dtype) * np.array(3, dtype)
        for options in ({}, {"axis": 0, "discont": 5}, {"period": 4}, {"period": 5}):
            agree("unwrap", p, **options, ulps=16, scale=30)
    for p in (np.zeros(0), np.ones(1), np.array(1.0), np.array([0, np.pi, 0, 7, np.nan, 1])):
        agree("unwrap", p, **CLOSE)


@pytest.mark.parametrize("name", ["polyadd", "polysub", "polymul", "polydiv", "polyval"])
def test_polynomial_arithmetic(name):
    for first, second in itertools.product(DTYPES, ("int8", "float32", "complex128")):
        agree(name, sample(4, first), np.array([2, -1, 3], second), **CLOSE)
    cases = [3, [0, 0], [0, 1, 2], [1, -3, 2], [1, -1], [2.5, 0, 1, 4]]
    for first, second in itertools.product(cases, cases):
        if name != "polydiv" or np.ravel(second)[0]:
            agree(name, first, second, **CLOSE)


def test_polyval_broadcasts():
    agree("polyval", sample((3, 2, 1)), sample(4), **CLOSE)
    agree("polyval", np.zeros(0), sample(4))


def test_traced_polynomials_keep_their_leading_zeros():
    p, q = xp.asarray([0.0, 1, 2]), xp.asarray([1.0, 1])
    assert af.jit(xp.polymul)(p, q).tolist() == [0, 1, 3, 2]
    assert [x.tolist() for x in af.jit(xp.polydiv)(p, q)] == [[0, 1], [0, 0, 1]]
    assert xp.polymul(p, q, trim_leading_zeros=False).tolist() == [0, 1, 3, 2]


def test_polynomial_calculus():
    for dtype, m in itertools.product(DTYPES, (-1, 0, 1, 2, 5)):
        agree("polyder", sample(4, dtype), m)
        for k in (None, 3, [1, 2]):
            agree("polyint", sample(4, dtype), m, k, **CLOSE)


def test_poly():
    for dtype in DTYPES:
        agree("poly", sample(4, dtype), **CLOSE)
    for roots in ([], [2], [1 + 2j, 3, 1 - 2j], sample((3, 3), "float64"), np.ones((2, 3))):
        agree("poly", roots, ulps=64, scale=8)


def test_roots():
    cases = [[1, -3, 2], [0, 0, 2.0, 1, 5, 0], [0, 0], [4], [3, 0], sample(5, "complex64")]
    for p in cases:
        found, expected = np.asarray(xp.roots(p)), np.roots(p)
        assert_same(np.sort(found), np.sort(expected).astype(found.dtype), ulps=32, scale=1)
    agree("roots", np.ones((2, 2)))
    padded = af.jit(lambda p: xp.roots(p, strip_zeros=False))
    for p, expected in (([0, 1.0, -3, 2, 0], [0, 1, 2, np.nan]), ([0.0, 0, 0], [np.nan] * 2)):
        assert_same(
            np.sort(np.asarray(padded(xp.asarray(p))).real), np.array(expected), ulps=16, scale=1
        )


def test_polyfit():
    x, w = sample(12, "float64"), 1 + abs(sample(12, "float64", seed=2))
    options = ({}, {"w": w}, {"cov": True}, {"cov": "unscaled", "w": w})
    for shape, extra in itertools.product((12, (12, 2)), options):
        agree("polyfit", x, sample(shape, "float64", seed=1), 3, **extra, ulps=32, scale=1)
    agree("polyfit", sample(9), sample(9, seed=1), 2, ulps=64, scale=1)
    agree("polyfit", np.arange(5), np.arange(5) ** 2, 1, ulps=64, scale=1)
    ours, theirs = xp.polyfit(x, w, 2, full=True), np.polyfit(x, w, 2, full=True)
    for result, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-12)
    for arguments in ((x, w, -1), (x, w[1:], 1), (x[:0], w[:0], 1), (x[None], w, 1)):
        agree("polyfit", *arguments)
    agree("polyfit", x[:3], w[:3], 2, cov=True)
    with pytest.warns(np.exceptions.RankWarning):
        xp.polyfit(np.ones(4), w[:4], 2)


def test_calculus_in_kernels(backend):
    def program(xp, x, places, values):
        curves = xp.interp(x, places, values), xp.polyval(values, x), xp.unwrap(3 * x)
        return curves, xp.gradient(values, places, edge_order=2), xp.trapezoid(values, places)

    check(program, sample(30, "float64"), PLACES, sample(6, "float64"), mode=af.jit, **CLOSE)


def test_polynomials_in_kernels(backend):
    def program(xp, p, q):
        sums = xp.polyadd(p, q), xp.polysub(p, q), xp.polymul(p, q), xp.polydiv(p, q)[0]
        return sums, xp.polyder(p), xp.polyint(p), xp.poly(q), xp.polyfit(p, p * p, 2)

    check(program, sample(4, "float64"), np.array([2.0, -1, 3]), mode=af.jit, ulps=32, scale=8)
