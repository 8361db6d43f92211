"""Densities, distribution functions and statistics, with the names and values of `scipy.stats`."""

import sys

from afarray.scipy.stats.multivariate import (
    dirichlet,
    gaussian_kde,
    multinomial,
    multivariate_normal,
)
from afarray.scipy.stats.samples import mode, rankdata, sem
from afarray.scipy.stats.univariate import (
    bernoulli,
    beta,
    betabinom,
    binom,
    cauchy,
    chi2,
    expon,
    gamma,
    gennorm,
    geom,
    gumbel_l,
    gumbel_r,
    laplace,
    logistic,
    nbinom,
    norm,
    pareto,
    poisson,
    t,
    truncnorm,
    uniform,
    vonmises,
    wrapcauchy,
)

__all__ = [
    "bernoulli",
    "beta",
    "betabinom",
    "binom",
    "cauchy",
    "chi2",
    "dirichlet",
    "expon",
    "gamma",
    "gaussian_kde",
    "gennorm",
    "geom",
    "gumbel_l",
    "gumbel_r",
    "laplace",
    "logistic",
    "mode",
    "multinomial",
    "multivariate_normal",
    "nbinom",
    "norm",
    "pareto",
    "poisson",
    "rankdata",
    "sem",
    "t",
    "truncnorm",
    "uniform",
    "vonmises",
    "wrapcauchy",
]

# In JAX each distribution is a module, and programs write `from jax.scipy.stats.norm import cdf`.
for _name in set(__all__) - {"gaussian_kde", "mode", "rankdata", "sem"}:
    sys.modules[f"{__name__}.{_name}"] = globals()[_name]
