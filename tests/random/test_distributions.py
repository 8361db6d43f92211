"""The samplers that are built on others, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

import afarray as af
from afarray import random

pytestmark = pytest.mark.usefixtures("numpy_only")
COUNT, RARE = 20_000, 1e-3  # the seed is fixed, so a test that passes once always does


@pytest.mark.parametrize(
    ("name", "parameters", "distribution"),
    [
        ("cauchy", (), stats.cauchy()),
        ("chisquare", (0.3,), stats.chi2(0.3)),
        ("chisquare", (1e6,), stats.chi2(1e6)),
        ("f", (3.0, 0.5), stats.f(3, 0.5)),
        ("generalized_normal", (0.7,), stats.gennorm(0.7)),
        ("laplace", (), stats.laplace()),
        ("logistic", (), stats.logistic()),
        ("lognormal", (2.0,), stats.lognorm(2)),
        ("maxwell", (), stats.maxwell()),
        ("pareto", (0.5,), stats.pareto(0.5)),
        ("rayleigh", (3.0,), stats.rayleigh(scale=3)),
        ("t", (1.5,), stats.t(1.5)),
        ("triangular", (0.0, 1.0, 4.0), stats.triang(0.25, scale=4)),
        ("wald", (1e-3,), stats.invgauss(1e-3)),
        ("wald", (1e4,), stats.invgauss(1e4)),
        ("weibull_min", (2.0, 0.5), stats.weibull_min(0.5, scale=2)),
    ],
)
def test_continuous(name, parameters, distribution):
    drawn = np.asarray(getattr(random, name)(random.key(0), *parameters, (COUNT,)))
    assert stats.kstest(drawn, distribution.cdf).pvalue > RARE


@pytest.mark.parametrize(
    ("name", "parameters", "distribution"),
    [
        *(
            ("binomial", x, stats.binom(*x))
            for x in [(9, 0.3), (500, 0.9), (10**9, 1e-8), (10**12, 0.5)]
        ),
        *(("geometric", (p,), stats.geom(p)) for p in (0.5, 1e-9)),
    ],
)
def test_counts(name, parameters, distribution):
    drawn = np.asarray(getattr(random, name)(random.key(0), *parameters, (COUNT,)))
    spread = distribution.cdf(drawn) - np.random.default_rng(0).random(COUNT) * distribution.pmf(
        drawn
    )
    assert stats.kstest(spread, "uniform").pvalue > RARE


def test_vectors_and_matrices():
    key, shares = random.key(0), np.array([0.1, 0.2, 0.7])
    counts = af.jit(lambda key: random.multinomial(key, 50, shares, shape=(COUNT, 3)))(key)
    assert (counts.sum(1) == 50).all()
    np.testing.assert_allclose(counts.mean(0), 50 * shares, 0.02)
    for scale in (1e-3, 10):
        points = np.asarray(random.dirichlet(key, scale * shares, (COUNT,)))
        np.testing.assert_allclose(points.sum(1), 1)
        np.testing.assert_allclose(points.mean(0), shares, atol=0.01)
    radii = np.linalg.norm(np.asarray(random.ball(key, 3, shape=(COUNT,))), axis=1)
    assert stats.kstest(radii**3, "uniform").pvalue > RARE
    q = random.orthogonal(key, 4)
    np.testing.assert_allclose(q @ q.T, np.eye(4), atol=1e-14)
