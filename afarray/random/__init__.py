"""Random numbers from explicit keys, with JAX's names and arguments.

One key always gives the same numbers, on every backend. `split` makes new keys.
"""

from afarray.random.continuous import (
    exponential,
    gumbel,
    multivariate_normal,
    normal,
    truncated_normal,
    uniform,
)
from afarray.random.discrete import bernoulli, categorical, choice, permutation, randint
from afarray.random.keys import PRNGKey, bits, fold_in, key, key_data, split, wrap_key_data
from afarray.random.rejection import beta, gamma, loggamma, poisson

__all__ = [
    "PRNGKey",
    "bernoulli",
    "beta",
    "bits",
    "categorical",
    "choice",
    "exponential",
    "fold_in",
    "gamma",
    "gumbel",
    "key",
    "key_data",
    "loggamma",
    "multivariate_normal",
    "normal",
    "permutation",
    "poisson",
    "randint",
    "split",
    "truncated_normal",
    "uniform",
    "wrap_key_data",
]
