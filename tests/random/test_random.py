"""`afarray.random`: JAX's bits, the right distributions, and clear errors."""

import json
import pickle

import numpy as np
import pytest
import random_programs
from scipy import stats
from support import INTEGERS, assert_same

import afarray as af
import afarray.numpy as xp
from afarray import random

COUNT = 40_000
RARE = 1e-3  # the seeds are fixed, so a test that passes once always does


def compare_with_jax(drawn, ulps=0):
    pinned = json.loads(random_programs.PINNED.read_text())
    for name, results in drawn.items():
        for result, entry in zip(results, pinned[name], strict=True):
            words = np.array(entry["values"].split())
            expected = words == "True" if entry["dtype"] == "bool" else words.astype(entry["dtype"])
            assert_same(result, expected.reshape(entry["shape"]), ulps, scale=1, label=name)


def assert_continuous(sample, distribution):
    assert stats.kstest(np.asarray(sample, float), distribution.cdf).pvalue > RARE


def assert_frequencies(sample, probabilities):
    counts = np.bincount(np.asarray(sample).ravel(), minlength=len(probabilities))
    possible = np.asarray(probabilities) > 0
    assert not counts[~possible].any()
    expected = np.asarray(probabilities)[possible] * counts.sum()
    assert stats.chisquare(counts[possible], expected).pvalue > RARE


PROGRAMS = [(random_programs.exact, 0), (random_programs.rounded, 8), (random_programs.chosen, 0)]


@pytest.mark.parametrize(("program", "ulps"), PROGRAMS)
def test_values_are_those_of_jax_op_by_op(program, ulps):
    compare_with_jax(program(random, 42), ulps)


@pytest.mark.parametrize(("program", "ulps"), PROGRAMS)
def test_values_are_those_of_jax_with_a_traced_seed(backend, program, ulps):
    compare_with_jax(af.jit(lambda seed: program(random, seed))(42), ulps)


def test_many_scaled_numbers_have_the_same_bits_everywhere(backend):
    def draw(seed, low):
        return [random.uniform(random.key(seed), (COUNT,), d, low, 7.7) for d in ("f4", "f8")]

    results = af.device_get(af.jit(draw)(1, -0.3))
    with af.use_backend("cpu"):
        for ours, theirs in zip(results, draw(1, -0.3), strict=True):
            assert_same(ours, theirs)


def test_a_key_made_op_by_op_is_an_ordinary_array(backend):
    key = pickle.loads(pickle.dumps(random.key(42)))
    assert (key.shape, key.dtype, random.split(key, 3).shape) == ((), np.uint64, (3,))
    assert_same(random.wrap_key_data(random.key_data(key)), key)


def test_raw_keys_draw_the_same():
    first, second = random.split(random.PRNGKey(3))
    assert_same(random.normal(first, 4), random.normal(random.split(random.key(3))[0], 4))
    assert_same(random.bits(np.asarray(second)), random.bits(random.wrap_key_data(second)))


def test_normal_numbers_fuse_into_their_consumer(real_backend):
    step = lambda key, x: x + 0.1 * random.normal(key, x.shape, x.dtype)
    report = af.explain(step, random.key(0), np.zeros(10_000, "float32"))
    (kernel,) = report.kernels
    assert "f64" not in kernel.source


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "options", "distribution"),
    [
        ("uniform", {"minval": -2, "maxval": 3}, stats.uniform(-2, 5)),
        ("normal", {}, stats.norm()),
        ("exponential", {}, stats.expon()),
        ("gumbel", {}, stats.gumbel_r()),
        ("gumbel", {"mode": "high"}, stats.gumbel_r()),
        ("truncated_normal", {"lower": -np.inf, "upper": 0.5}, stats.truncnorm(-np.inf, 0.5)),
        ("gamma", {"a": 0.2}, stats.gamma(0.2)),
        ("gamma", {"a": 1}, stats.gamma(1)),
        ("gamma", {"a": 1e6}, stats.gamma(1e6)),
        ("loggamma", {"a": 0.001}, stats.loggamma(0.001)),
        ("beta", {"a": 0.5, "b": 3}, stats.beta(0.5, 3)),
        ("truncated_normal", {"lower": 8, "upper": 9}, stats.truncnorm(8, 9)),
    ],
)
def test_continuous_distributions(name, options, distribution, dtype):
    draw = lambda shape: getattr(random, name)(random.key(0), shape=shape, dtype=dtype, **options)
    assert (draw(()).shape, draw((0, 2)).shape, draw(()).dtype) == ((), (0, 2), dtype)
    assert_continuous(draw((COUNT,)), distribution)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_randint_is_even_over_long_and_whole_ranges(dtype):
    limits = np.iinfo(dtype)
    for parts in (3, 4):
        quarter = 2**limits.bits // 4
        sample = random.randint(
            random.key(1), COUNT, limits.min, limits.min + parts * quarter, dtype
        )
        assert sample.dtype == dtype
        offsets = np.asarray(sample).astype(object) - limits.min
        assert_frequencies((offsets // quarter).astype(int), [1 / parts] * parts)
        assert_frequencies((offsets % parts).astype(int), [1 / parts] * parts)


def test_randint_with_arrays_for_bounds(backend):
    low, high = np.array([5, 5, -300, 254]), np.array([5, 2, 2, 1000])
    draw = lambda key, low, high: random.randint(key, (200, 4), low, high, "uint8")
    sample = np.asarray(af.jit(draw)(random.key(0), low, high))
    assert [set(column) for column in sample.T] == [{5}, {5}, {0, 1}, {254, 255}]


def assert_poisson(sample, mean):
    edges = np.unique(stats.poisson.ppf(np.linspace(0.001, 0.999, 30), mean))
    shares = np.diff([0, *stats.poisson.cdf(edges, mean), 1])
    assert_frequencies(np.searchsorted(edges, np.asarray(sample)), shares)


@pytest.mark.parametrize("mean", [0.05, 3, 9.99, 10, 95.5, 1e4, 1e9])
def test_poisson(mean):
    assert_poisson(random.poisson(random.key(4), mean, (COUNT,)), mean)


def test_loops_under_jit(backend):
    def draw(key, a):
        return random.gamma(key, a, (5000, 2), "float32"), random.poisson(key, a, (5000, 2))

    parameters = np.array([0.7, 25.0])
    gammas, counts = af.device_get(af.jit(draw)(random.key(5), parameters))
    for column, parameter in enumerate(parameters):
        assert_continuous(gammas[:, column], stats.gamma(parameter))
        assert_poisson(counts[:, column], parameter)


def test_loops_end_for_any_parameter():
    key, odd = random.key(0), np.array([0, -1, np.nan, np.inf])
    assert_same(random.gamma(key, odd), [0, np.nan, np.nan, np.inf])
    assert random.poisson(key, odd).tolist() == [0, -1, -1, 2**63 - 1]
    assert_same(random.poisson(key, 1000, dtype="int8"), np.int8(127))
    assert random.beta(key, 1, 2, dtype="float16").dtype == np.float16


def test_a_gamma_number_keeps_its_quantile_as_the_shape_changes():
    key, a = random.key(6), np.repeat([0.05, 0.9, 4, 300, 2e4], 20)
    quantiles = stats.gamma.cdf(np.asarray(random.gamma(key, a)), a)
    above, below = (stats.gamma.ppf(quantiles, a * factor) for factor in (1 + 1e-6, 1 - 1e-6))
    found = af.grad(lambda a: random.gamma(key, a).sum())(a)
    np.testing.assert_allclose(found, (above - below) / (2e-6 * a), 1e-5)


def test_bounds_are_differentiable():
    key = random.key(0)
    assert_same(af.grad(lambda top: random.uniform(key, maxval=top))(3.0), random.uniform(key))
    draw = lambda lower: random.truncated_normal(key, lower, 2.0)
    np.testing.assert_allclose(af.grad(draw)(0.5), (draw(0.5001) - draw(0.4999)) / 2e-4, 1e-6)


def test_vmap_over_keys_draws_what_each_key_does():
    def draw(key):
        simple = [random.normal(key, 3), random.randint(key, 3, 0, 9), random.permutation(key, 5)]
        return [*simple, random.gamma(key, 1.0, 9), random.poisson(key, 12.0, 9)]

    keys = random.split(random.key(7), 4)
    for together, *apart in zip(af.vmap(draw)(keys), *map(draw, keys), strict=True):
        assert_same(together, np.stack(af.device_get(apart)), ulps=4)


@pytest.mark.parametrize("method", ["cholesky", "eigh", "svd"])
def test_multivariate_normal(method):
    means, cov = np.array([[1, -2, 0], [5, 5, 5]]), np.array([[4, 1, 0], [1, 2, -1], [0, -1, 1]])
    sample = random.multivariate_normal(
        random.key(8), means, [cov, cov / 4], (COUNT, 2), None, method
    )
    np.testing.assert_allclose(sample.mean(0), means, atol=0.04)
    for column, expected in enumerate((cov, cov / 4)):
        np.testing.assert_allclose(np.cov(np.asarray(sample)[:, column].T), expected, atol=0.1)


def test_a_singular_covariance():
    pair = random.multivariate_normal(random.key(0), [0, 0], np.ones((2, 2)), method="eigh")
    assert pair[0] != 0
    assert_same(pair[0], pair[1], ulps=4)


def test_weighted_draws():
    key, weights = random.key(2), random_programs.WEIGHTS
    assert_frequencies(random.bernoulli(key, 0.3, COUNT).astype(int), [0.7, 0.3])
    assert random.bernoulli(key, np.array([0.0, 1.0])).tolist() == [False, True]
    assert_frequencies(random.choice(key, 5, COUNT, p=weights * 3), weights)
    assert_frequencies(random.categorical(key, xp.log(weights), shape=COUNT), weights)
    assert sorted(random.choice(key, 5, 4, replace=False, p=weights).tolist()) == [0, 2, 3, 4]


def test_every_order_is_as_likely():
    rows = random.permutation(random.key(3), np.tile([0, 1, 2], (6000, 1)), 1, independent=True)
    assert_frequencies(np.unique(np.asarray(rows), axis=0, return_inverse=True)[1], [1 / 6] * 6)


def test_empty_and_single_draws():
    key = random.key(0)
    assert random.permutation(key, 0).shape == random.choice(key, 0, (0,)).shape == (0,)
    assert random.choice(key, np.ones((3, 2)), (0,), replace=False).shape == (0, 2)
    assert random.choice(key, [7.5]).tolist() == 7.5
    assert random.categorical(key, [0.0, -np.inf]).tolist() == 0


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda key: random.normal(0, (3,)), TypeError, r"random\.key\(seed\)"),
        (lambda key: random.split(np.zeros(3, "uint32")), TypeError, "not a random key"),
        (lambda key: random.key_data(1.5), TypeError, "not a random key"),
        (lambda key: random.permutation(0, 1), TypeError, "not a random key"),
        (lambda key: random.uniform(random.split(key)), ValueError, "vmap"),
        (lambda key: random.key(1.5), TypeError, "one integer"),
        (lambda key: random.key(2**64), OverflowError, "large"),
        (lambda key: random.key(0, impl="rbg"), ValueError, "not supported"),
        (lambda key: random.fold_in(key, [1, 2]), TypeError, "one integer"),
        (lambda key: random.wrap_key_data(key), TypeError, "uint32"),
        (lambda key: random.bits(key, (), "int32"), ValueError, "unsigned"),
        (lambda key: random.normal(key, (), int), ValueError, "floating"),
        (lambda key: random.normal(key, (-1,)), ValueError, "negative"),
        (lambda key: random.uniform(key, (), minval=np.zeros(2)), ValueError, "broadcast"),
        (lambda key: random.randint(key, (), 0, 5, float), ValueError, "integers"),
        (lambda key: random.bernoulli(key, 1), TypeError, "floating"),
        (lambda key: random.gumbel(key, mode="highest"), ValueError, "not supported"),
        (lambda key: random.choice(key, 0), ValueError, "at least one"),
        (lambda key: random.choice(key, 3, (4,), replace=False), ValueError, "replacement"),
        (lambda key: random.choice(key, 3, p=np.ones(2)), ValueError, "one weight"),
        (lambda key: random.multivariate_normal(key, [0], np.eye(2)), ValueError, "shapes"),
        (
            lambda key: random.multivariate_normal(key, [0], [[1]], method="qr"),
            ValueError,
            "method",
        ),
        (lambda key: random.permutation(key, 2.5), TypeError, "integer"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(random.key(0))
