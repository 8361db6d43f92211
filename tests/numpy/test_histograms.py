"""Counting values in bins, against NumPy."""

import itertools

import numpy as np
import pytest
from support import DTYPES, FLOATS, check, sample
from sweeps import agree

import afarray as af
import afarray.numpy as xp

REAL = [dtype for dtype in DTYPES if "complex" not in dtype]
EDGES = np.array([-2, -0.5, 0, 0, 1, 3])
CLOSE = {"ulps": 16, "scale": 2}


def test_bincount():
    for dtype in DTYPES:
        x = abs(sample(20, dtype))
        agree("bincount", x)
        agree("bincount", abs(sample(20, "int8")), x, minlength=15, **CLOSE)
    for x in (np.zeros(0, int), np.array([1, -1]), np.ones((2, 2), int), np.array(3), [2, 0, 2]):
        agree("bincount", x, minlength=2)
    agree("bincount", [1, 2], minlength=-1)
    agree("bincount", [1, 2], weights=[1.0])


def test_bincount_with_a_length(mode):
    assert mode(lambda x: xp.bincount(x, length=3))(xp.asarray([2, 0, 7, 2])).tolist() == [1, 0, 2]


def test_traced_bincount_asks_for_a_length():
    with pytest.raises(TypeError, match="length="):
        af.jit(xp.bincount)(xp.arange(3))


@pytest.mark.parametrize("right", [False, True])
def test_digitize(right):
    for dtype in DTYPES:
        agree("digitize", sample((3, 4), dtype), EDGES, right)
    x = np.concatenate([EDGES, [np.nan, np.inf, -np.inf, 0.7]])
    for bins in (EDGES, EDGES[::-1], [], [1], [1, 1], [0, 2, 1], np.ones((2, 2))):
        agree("digitize", x, bins, right)
    agree("digitize", 0.5, EDGES, right)


@pytest.mark.parametrize("dtype", REAL)
def test_histogram(dtype):
    a = sample((5, 8), dtype)
    for bins, range_ in itertools.product((1, 7, EDGES, [0, 1, 4]), (None, (-1, 2.5), (1, 1))):
        agree("histogram", a, bins, range_)
        agree("histogram_bin_edges", a, bins, range_)
    agree("histogram", a, 4, density=True, **CLOSE)
    agree("histogram", sample((5, 8)), 4, weights=a, **CLOSE)


def test_histogram_special_cases():
    for a in (np.zeros(0), np.array(2.0), np.array([1, np.nan]), np.array([0, np.inf, -np.inf])):
        for bins, range_ in ((3, None), (3, (0, 2)), (EDGES, None)):
            agree("histogram", a, bins, range_)
    a = sample(9)
    for bins in (0, 2.5, [2, 1], np.ones((2, 2)), "best"):
        agree("histogram", a, bins)
    for range_ in ((2, 1), (0, np.inf), (1, 1 + 1e-15)):
        agree("histogram", a, range=range_)
    agree("histogram", np.int8([-128, 127]), 4)
    agree("histogram", a, weights=a[1:])
    agree("histogram", a, "auto", weights=a)
    agree("histogram", a, 3, weights=sample(9, "complex64"), **CLOSE)


@pytest.mark.parametrize("rule", ["auto", "doane", "fd", "rice", "scott", "sqrt", "sturges"])
def test_estimators(rule):
    for a in (sample(200, "float64") ** 3, sample(300, "int16"), np.ones(4), np.zeros(0)):
        for range_ in (None, (-1, 3)):
            agree("histogram", a, rule, range_)


def test_histograms_of_points():
    for dtype in REAL[1:]:
        agree("histogramdd", sample((30, 3), dtype), 3)
    points, weights = sample((40, 2), "float64"), abs(sample(40))
    for bins, range_ in itertools.product(
        (4, (2, 3), np.array([3, 2]), [[-1, 0, 2], 3], [-1, 0, 0.5, 2], [2], (0, 1)),
        (None, [(-1, 1), None], [(0, 1)]),
    ):
        for options in ({}, {"weights": weights, "density": True}):
            agree("histogramdd", points, bins, range_, **options, **CLOSE)
            agree("histogram2d", *points.T, bins, range_, **options, **CLOSE)
    for other in (list(points.T), points[:, 0], points[:0]):
        agree("histogramdd", other)
    agree("histogram2d", points[:, 0], points[1:, 1])


def test_histograms_in_kernels(backend):
    def program(xp, a, weights, edges):
        counts = xp.histogram(a, 30, (-0.7, 2.3)), xp.histogram(a, edges, weights=weights)
        return counts, xp.histogram2d(a, weights, 3), xp.digitize(a, edges)

    on_the_edges = np.linspace(-0.7, 2.3, 31)
    check(program, on_the_edges, np.arange(31.0), EDGES, mode=af.jit)


def on_and_beside(edges):
    return np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])


@pytest.mark.parametrize("dtype", FLOATS)
def test_even_bins_take_the_values_on_and_beside_their_edges(dtype):
    for bins, range_ in itertools.product((1, 3, 49, 300), ((0, 1), (-0.7, 2.3), (-900, 0.1))):
        edges = np.histogram_bin_edges(np.zeros(0, dtype), bins, range_)
        agree("histogram", np.append(on_and_beside(edges), edges.dtype.type("nan")), bins, range_)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_even_bins_in_kernels(backend, dtype):
    values = on_and_beside(np.histogram_bin_edges(np.zeros(0, dtype), 49, (-0.7, 2.3)))
    check(lambda xp, a: xp.histogram(a, 49, (-0.7, 2.3)), values, mode=af.jit)


def test_counts_that_read_the_device(backend):
    agree("bincount", abs(sample(50, "int64")))
