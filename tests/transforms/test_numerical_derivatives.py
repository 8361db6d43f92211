"""The composed numerical functions under `grad` and `vmap`."""

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp

KNOTS = np.linspace(-1.5, 1.5, 6)
HOLES = np.array([0, np.nan, 0, 0, np.nan, 0])

FUNCTIONS = {
    "average": lambda x: xp.average(x, weights=x * x),
    "bincount": lambda x: xp.bincount(np.array([0, 2, 2, 1, 0, 2]), x, length=3),
    "convolve": lambda x: xp.convolve(x, x[:3]),
    "corrcoef": lambda x: xp.corrcoef(x, x * x)[0, 1],
    "fmax": lambda x: xp.fmax(x + HOLES, x[::-1]),
    "frexp": lambda x: xp.frexp(x)[0] + xp.ldexp(x, 3) + xp.modf(x)[0],
    "gradient": lambda x: xp.gradient(x, KNOTS + x / 10, edge_order=2),
    "histogram": lambda x: xp.histogram(KNOTS, 3, weights=x)[0],
    "i0": lambda x: xp.i0(15 * (x - x[0])) / xp.i0(14 * (x - x[0])),
    "interp": lambda x: xp.interp(x, KNOTS, x * x),
    "kaiser": lambda x: xp.kaiser(5, x[0]),
    "logaddexp2": lambda x: xp.logaddexp2(x, x[0]),
    "median": lambda x: xp.median(x) + xp.nanquantile(x + HOLES, 0.3),
    "nan_to_num": lambda x: xp.nan_to_num(x + HOLES),
    "nanstd": lambda x: xp.nanstd(x + HOLES) + xp.nanmean(x + HOLES) + xp.nanmax(x + HOLES),
    "polydiv": lambda x: xp.polydiv(x, xp.poly(x[:2]))[0],
    "polyfit": lambda x: xp.polyfit(KNOTS, x, 2),
    "polyval": lambda x: xp.polyval(xp.polyint(x), x),
    "sinc": lambda x: xp.sinc(x - x[0]),
    "trapezoid": lambda x: xp.trapezoid(xp.unwrap(3 * x), x),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradient_matches_finite_differences(name):
    def loss(x):
        return xp.sin(FUNCTIONS[name](x)).sum()

    x, step = sample(6, "float64"), 1e-6
    expected = [
        float(loss(xp.asarray(x + move)) - loss(xp.asarray(x - move))) / (2 * step)
        for move in step * np.eye(6)
    ]
    np.testing.assert_allclose(af.grad(loss)(xp.asarray(x)), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_vmap_matches_a_loop(name):
    rows = xp.asarray(sample((3, 6), "float64"))
    expected = np.stack(af.device_get([FUNCTIONS[name](row) for row in rows]))
    assert_same(af.vmap(FUNCTIONS[name])(rows), expected, ulps=8, scale=4)


def test_gradient_of_a_long_convolution():
    x, kernel = sample(3000, "float64"), sample(200, "float64", seed=1)
    gradient = af.grad(lambda kernel: (xp.convolve(x, kernel) ** 2).sum() / 2)(xp.asarray(kernel))
    assert_same(gradient, np.correlate(np.convolve(x, kernel), x), ulps=32, scale=1000)
