"""`afarray.scipy.stats` against SciPy."""

import pickle

import numpy as np
import pytest
import scipy.stats
from scipy_sweeps import assert_close, comparer
from support import assert_same, sample

import afarray as af
from afarray.scipy import stats

compare = comparer("stats")
pytestmark = pytest.mark.usefixtures("numpy_only")

SIZES, CHANCES = [0.4, 1, 3, 60, -1], [0.01, 0.3, 1, 2]
SHAPES = {
    **{name: [] for name in "cauchy expon gumbel_l gumbel_r laplace logistic norm uniform".split()},
    **{name: [SIZES] for name in "chi2 gamma pareto poisson t vonmises".split()},
    **{name: [CHANCES] for name in "bernoulli geom wrapcauchy".split()},
    "beta": [SIZES, SIZES[1:] + SIZES[:1]],
    "betabinom": [[0, 5, 60, 2.5], [1, 0.3, 7, 1], [2, 2, 0.5, 1]],
    "binom": [[5, 60, 3, 3], CHANCES],
    "gennorm": [[0.4, 1, 2, -1]],
    "nbinom": [[5, 0.5, 3, 3], CHANCES],
    "truncnorm": [[-1, 5, -np.inf, 1], [2, 9, 0.5, 0]],
}
ABSENT = {
    "ppf isf": "beta betabinom binom chi2 gamma gennorm geom nbinom poisson t truncnorm",
    "ppf isf cdf sf logcdf logsf": "betabinom vonmises wrapcauchy",
}


@pytest.mark.parametrize("name", SHAPES)
def test_distributions(name):
    ours, theirs = getattr(stats, name), getattr(scipy.stats, name)
    density, placing = ("pmf", [1]) if hasattr(theirs, "pmf") else ("pdf", [1, 2])
    points = np.array([-9, -0.5, 1, 1.001, 1.7, 2, 3, 4, 13, 61, np.nan])[:, None]
    shares = np.array([-1, 0, 1e-12, 0.2, 0.5, 0.9, 1, np.nan])[:, None]
    absent = " ".join(methods for methods, names in ABSENT.items() if name in names.split())
    for method in (density, f"log{density}", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"):
        x = shares if method in ("ppf", "isf") else points
        operands = [np.asarray(v, float) for v in (x, *SHAPES[name], *placing)]
        if method in absent.split():
            with pytest.raises(NotImplementedError, match="not supported"):
                getattr(ours, method)(*operands)
            continue
        with np.errstate(all="ignore"):
            expected = getattr(theirs, method)(*operands)
            if method == "logcdf":  # SciPy's forgets bad parameters beyond a discrete support
                expected[np.isnan(theirs.cdf(*operands))] = np.nan
        floor = 1e-15 if method.startswith("log") or x is shares else 1e-300
        found = getattr(ours, method)(*operands)
        np.testing.assert_allclose(found, expected, 1e-10, floor, err_msg=method)


@pytest.mark.parametrize("name", ["norm", "laplace", "gamma", "t", "gennorm", "truncnorm", "beta"])
def test_the_slope_of_the_distribution_function_is_the_density(name):
    ours, shapes = getattr(stats, name), [float(values[0]) for values in SHAPES[name]]
    x = np.array([-3, -0.2, 0.6, 4] + [0] * (name not in ("gamma", "beta")))
    slopes = af.jit(af.vmap(af.grad(lambda x: ours.cdf(x, *shapes))))(x)
    assert_close(slopes, ours.pdf(x, *shapes))


def test_arguments_and_dtypes():
    from afarray.scipy.stats.norm import logpdf

    assert logpdf(sample(3), loc=1, scale=2.0).dtype == np.float32
    assert stats.poisson.pmf(np.zeros((0, 2), int), mu=2).shape == (0, 2)
    assert pickle.loads(pickle.dumps(stats.t)) is stats.t
    assert af.grad(lambda mu: stats.poisson.logpmf(6, mu))(2.0) == 2
    for call in (lambda: stats.gamma.pdf(1.0), lambda: stats.poisson.pmf(1, 1, scale=2)):
        with pytest.raises(TypeError, match="argument"):
            call()


def test_densities_of_vectors():
    x, cov = sample((5, 2), "float64"), np.array([[2, 0.5], [0.5, 1]])
    shares, counts = np.array([[0.2, 0.5], [0.3, 0.1], [0.5, 0.4]]), [[1, 2, 3], [0, 0, 5]]

    def densities(m):
        return [
            *(m.multivariate_normal.pdf(x, x[0], c) for c in (cov, cov.diagonal(), 2.0)),
            *(m.dirichlet.pdf(given, np.array([1, 2, 0.5])) for given in (shares, shares[:2])),
            m.multinomial.pmf(np.array(counts), 6, shares[:, 0]),
        ]

    assert_close(densities(stats), densities(scipy.stats))


@pytest.mark.parametrize(("rows", "width"), [(1, None), (2, "silverman"), (2, 0.3)])
def test_density_estimates(rows, width):
    data, x = sample((rows, 20), "float64"), sample((rows, 4), "float64", 1)

    def results(m):
        kde = m.gaussian_kde(data, width, np.arange(1.0, 21))
        integrals = kde.integrate_gaussian(x[:, 0], np.eye(rows)), kde.integrate_kde(kde)
        box = kde.integrate_box_1d(-1, 0.5) if rows == 1 else None
        return kde(x), kde.logpdf(x), kde.covariance, integrals, box

    assert_close(af.jit(lambda: results(stats))(), results(scipy.stats))


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("policy", ["propagate", "omit"])
def test_statistics_of_samples(axis, policy):
    x = np.array([[3, 1, 3, np.nan, 0], [2, 1, 1, 2, 0], [2, 5, 1, 7, 7]])
    for method in ("average", "min", "max", "dense", "ordinal", "other"):
        compare("rankdata", x, method, axis=axis, nan_policy=policy)
    compare("sem", x, axis, nan_policy=policy)
    for ours, theirs in zip(
        stats.mode(x, axis, policy), scipy.stats.mode(x, axis, policy), strict=True
    ):
        assert_same(ours * 1.0, theirs * 1.0)
