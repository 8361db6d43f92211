"""The nan-functions, quantiles and weighted averages, against NumPy."""

import itertools

import numpy as np
import pytest
from support import DTYPES, check, sample
from sweeps import agree

import afarray as af
import afarray.numpy as xp

NAN_REDUCTIONS = "nansum nanprod nanmax nanmin nanmean nanvar nanstd".split()
ALONG_ONE_AXIS = "nanargmax nanargmin nancumsum nancumprod".split()
METHODS = """linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf
closest_observation interpolated_inverted_cdf hazen weibull median_unbiased
normal_unbiased""".split()
CLOSE = {"ulps": 8, "scale": 2}


def holed(shape, dtype="float64"):
    """Return a sample in which a third of the elements are NaN, if the dtype has one."""
    x = sample(shape, dtype)
    if x.dtype.kind in "fc":
        x[np.random.default_rng(1).random(shape) < 0.3] = np.nan
    return x


@pytest.mark.parametrize("name", [*NAN_REDUCTIONS, *ALONG_ONE_AXIS, "median", "nanmedian"])
def test_reductions(name):
    for dtype in DTYPES:
        for axis in (None, 0, -1, 3):
            agree(name, holed((3, 2, 4), dtype), axis=axis, **CLOSE)
        agree(name, holed((6, 5), dtype)[::2].T, axis=0, **CLOSE)
        agree(name, sample((), dtype), **CLOSE)
    for axis in (None, 0, 1):
        agree(name, np.zeros((0, 3)), axis=axis)
        agree(name, np.array([[np.nan, np.nan], [np.inf, np.nan], [1, -np.inf]]), axis=axis)
    if "cum" not in name:
        for axis in (None, 1, (2, 0)):
            agree(name, holed((3, 9, 2)), axis=axis, keepdims=True, **CLOSE)


def test_options_of_the_nan_functions():
    x, mask = holed((4, 5)), sample(5, "bool")
    for name in NAN_REDUCTIONS:
        agree(name, x, axis=0, where=mask, **CLOSE)
    for name, initial in itertools.product(NAN_REDUCTIONS[:4], (0.5, np.nan)):
        agree(name, x, axis=0, where=mask, initial=initial, **CLOSE)
    for name in ("nanvar", "nanstd"):
        agree(name, x, axis=0, ddof=3, **CLOSE)
        agree(name, x, axis=1, correction=1, **CLOSE)
        agree(name, x, axis=1, mean=sample((4, 1), "float64"), **CLOSE)
    for name, dtype in itertools.product(("nansum", "nanmean", "nanvar"), ("float32", "int32")):
        agree(name, x, dtype=dtype, **CLOSE)


def test_traced_positions_of_nothing_are_minus_one():
    x = xp.asarray([[np.nan, np.nan], [np.nan, 3]])
    assert af.jit(lambda x: xp.nanargmin(x, 1))(x).tolist() == [-1, 1]


@pytest.mark.parametrize("method", METHODS)
def test_quantile_methods(method):
    for count in (1, 2, 5, 10, 11):
        x = sample((count, 3), "float64")
        agree("quantile", x, np.arange(21) / 20, axis=0, method=method, **CLOSE)
        agree("percentile", x, np.arange(0, 101, 5), method=method, **CLOSE)
    for name in ("quantile", "nanquantile", "percentile", "nanpercentile"):
        agree(name, holed((7, 4)), [0, 0.3, 0.5, 1], axis=1, method=method, **CLOSE)
    for dtype, q in itertools.product(DTYPES, (0.4, [0.4], np.float32([0.375]))):
        agree("quantile", sample(8, dtype), q, method=method, ulps=8, scale=10)


def test_quantile_shapes_and_errors():
    x = sample((3, 4, 5), "float32")
    for q, axis, keepdims in itertools.product(
        (0.25, 1, [0, 1], [[0.1], [0.7]]), (None, 1, (0, -1)), (False, True)
    ):
        agree("quantile", x, q, axis=axis, keepdims=keepdims, ulps=8, scale=2)
    for q in (-0.1, 1.5, np.nan, np.array([0.5, 2])):
        agree("quantile", x, q)
    agree("percentile", x, 101)
    agree("quantile", x, 0.5, method="best")
    agree("quantile", np.zeros(0), 0.5)
    agree("nanquantile", np.zeros(0), 0.5)
    agree("quantile", np.zeros((0, 3)), 0.5, axis=1)
    agree("quantile", np.array([1, 2, np.inf]), [0, 0.25, 0.75, 1])
    agree("quantile", np.arange(4), 1)


def test_quantiles_of_narrow_integers_do_not_overflow():
    assert float(xp.quantile(np.int8([-128, 127]), 0.5)) == -0.5


def test_weighted_quantiles():
    q, options = np.arange(9) / 8, {"method": "inverted_cdf"}
    weights = np.array([0, 2, 1, 0, 3, 2])
    for name, x in (("quantile", sample((4, 6))), ("nanquantile", holed((4, 6)))):
        agree(name, x, q, axis=1, weights=np.broadcast_to(weights, x.shape), **options)
    agree("percentile", holed((4, 6)), 30, axis=1, weights=weights, **options)
    for bad in (-weights, 0 * weights, weights[:3]):
        agree("quantile", sample(6), q, weights=bad, **options)
    agree("quantile", sample(6), q, weights=weights)


def test_average():
    for dtype, weights_dtype in itertools.product(DTYPES, ("uint8", "float16", "float64")):
        x, weights = sample((3, 4), dtype), np.array([1, 2, 0, 3], weights_dtype)
        agree("average", x, 1, weights, returned=True, **CLOSE)
        agree("average", x, 0, returned=True, keepdims=True, **CLOSE)
    x = sample((2, 3, 4), "float64")
    agree("average", x, (2, 0), abs(sample((4, 2))), returned=True, **CLOSE)
    agree("average", x, weights=x * x, keepdims=True, **CLOSE)
    for axis, weights in ((None, np.ones(4)), (0, np.ones(4)), (0, np.array([1, -1]))):
        agree("average", x, axis, weights)


@pytest.mark.parametrize("name", ["cov", "corrcoef"])
def test_covariance(name):
    close = {"ulps": 16, "scale": 20}
    for dtype in DTYPES:
        agree(name, sample((3, 9), dtype), **close)
    shapes = [(), (5,), (1, 5), (5, 1), (2, 5), (5, 2), (2, 2, 2)]
    for first, second, rowvar in itertools.product(shapes, [None, *shapes], (True, False)):
        y = None if second is None else sample(second, "float64", seed=1)
        agree(name, sample(first, "float64"), y, rowvar, **close)
    agree(name, sample((2, 6)), dtype="float32", **close)


def test_weighted_covariance():
    x, counts = sample((2, 5), "complex128"), np.array([1, 2, 0, 3, 1])
    for fweights, aweights, ddof in itertools.product(
        (None, counts, counts / 2, -counts, counts[:3]), (None, abs(sample(5))), (None, 0, 2, 0.5)
    ):
        agree("cov", x, fweights=fweights, aweights=aweights, ddof=ddof, ulps=32, scale=4)
    agree("cov", x, bias=True, **CLOSE)


def test_nan_functions_in_kernels(backend):
    def program(xp, x):
        return [getattr(xp, name)(x, axis=1) for name in NAN_REDUCTIONS + ALONG_ONE_AXIS]

    check(program, holed((5, 40), "float32"), mode=af.jit, ulps=32, scale=2)


def test_quantiles_in_kernels(backend):
    def program(xp, x, y, q, weights):
        quantiles = [xp.quantile(x, q, 1, method=method) for method in METHODS]
        weighted = xp.quantile(x, q, 1, method="inverted_cdf", weights=weights)
        medians = xp.median(y, 1), xp.nanmedian(y, 1), xp.nanpercentile(y, 100 * q, 1)
        return quantiles, weighted, medians, xp.average(x, 1, weights), xp.corrcoef(x)

    inputs = sample((3, 10), "float64"), holed((3, 10)), np.arange(21) / 20, np.arange(10) % 4
    check(program, *inputs, mode=af.jit, **CLOSE)
