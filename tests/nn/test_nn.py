"""`afarray.nn` against the formulas that define it."""

import numpy as np
import pytest
import scipy.special
from against_jax import check_transformations
from support import assert_same, sample

import afarray as af
from afarray import nn


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


FORMULAS = {
    "celu": elu,
    "elu": elu,
    "gelu": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "hard_sigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hard_silu": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "identity": lambda x: x,
    "leaky_relu": lambda x: np.maximum(x, x / 100),
    "log_sigmoid": scipy.special.log_expit,
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "selu": lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772),
    "sigmoid": scipy.special.expit,
    "silu": lambda x: x * scipy.special.expit(x),
    "soft_sign": lambda x: x / (1 + abs(x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "sparse_plus": lambda x: np.where(x >= 1, x, (np.maximum(x, -1) + 1) ** 2 / 4),
    "sparse_sigmoid": lambda x: np.clip((x + 1) / 2, 0, 1),
    "squareplus": lambda x: (x + np.hypot(x, 2)) / 2,
    "swish": lambda x: x * scipy.special.expit(x),
    "tanh": np.tanh,
}
POINTS = np.append(sample(200, "float64") * 4, [0, 1, -1, 3, -3, 6, 30, -30, np.nan])


def test_activations_under_jit(backend):
    x = np.append(POINTS, [1000, -1000]).astype("float32")
    results = af.jit(lambda x: [getattr(nn, name)(x) for name in FORMULAS])(x)
    for (name, formula), result in zip(FORMULAS.items(), results, strict=True):
        with np.errstate(invalid="ignore"):
            expected = formula(x.astype(float)).astype(x.dtype)
        scale = 100 if name == "squareplus" else 1  # its two terms cancel on the left
        assert_same(result, expected, ulps=4, scale=scale, label=name)


@pytest.mark.parametrize("name", FORMULAS)
def test_activations_op_by_op(name):
    for x in (POINTS, POINTS.astype("float16"), sample(()), sample((2, 0))):
        with np.errstate(invalid="ignore"):
            expected = np.asarray(FORMULAS[name](x.astype(float)), x.dtype)
        assert_same(getattr(nn, name)(x), expected, ulps=4, scale=2)
    whole = np.arange(-8, 9)
    np.testing.assert_allclose(getattr(nn, name)(whole), FORMULAS[name](whole), 2e-15, 2e-15)


def test_derivatives_of_activations():
    x = np.append(sample(20, "float64") * 4, [-800, 800])
    for name, formula in FORMULAS.items():
        with np.errstate(over="ignore"):
            expected = (formula(x + 1e-5) - formula(x - 1e-5)) / 2e-5
        found = af.grad(lambda x, name=name: getattr(nn, name)(x).sum())(x)
        np.testing.assert_allclose(found, expected, rtol=0, atol=2e-8, err_msg=name)
    at_zero = [af.grad(function)(0.0) for function in (nn.relu, nn.relu6, nn.elu, nn.softplus)]
    assert at_zero == [0, 0, 1, 0.5]


def test_parameters_of_activations():
    x = sample((4, 6), "float64")
    assert_same(nn.leaky_relu(x, 0.2), np.maximum(x, 0.2 * x))
    assert_same(nn.elu(x, alpha=2), elu(x, 2), ulps=2)
    assert_same(nn.celu(x, 2), 2 * elu(x / 2), ulps=2)
    assert_same(nn.squareplus(x, 9), (x + np.hypot(x, 3)) / 2, ulps=4)
    assert_same(nn.gelu(x, approximate=False), x * scipy.special.ndtr(x), ulps=8)
    assert_same(nn.glu(x, 0), x[:2] * scipy.special.expit(x[2:]), ulps=4)
    with pytest.raises(ValueError, match="even"):
        nn.glu(x[:3], 0)


def test_normalisations(backend):
    x, mask = sample((5, 7)) * 50, np.arange(7) % 3 > 0
    names = ("softmax", "log_softmax", "standardize")
    program = lambda x: [getattr(nn, name)(x, where=m) for m in (None, mask) for name in names]
    results = list(map(np.asarray, af.jit(program)(x)))
    for found, part in ((results[:3], x), ([y[:, mask] for y in results[3:]], x[:, mask])):
        assert_same(found[0], scipy.special.softmax(part, -1), ulps=4, scale=1)
        assert_same(found[1], scipy.special.log_softmax(part, -1), ulps=4, scale=1)
        scaled = (part - part.mean(-1, keepdims=True)) / part.std(-1, keepdims=True)
        assert_same(found[2], scaled, ulps=4, scale=1)
    assert (results[3][:, ~mask] == 0).all()
    assert (results[4][:, ~mask] == -np.inf).all()


def test_standardize_takes_given_moments():
    x = sample((3, 4), "float64")
    assert_same(nn.standardize(x, mean=1, variance=3, epsilon=1), (x - 1) / 2)
    assert_same(nn.standardize(x, 0, mean=1, epsilon=0), (x - 1) / x.std(0), ulps=4)


def test_softmax_is_one_kernel(real_backend):
    assert len(af.explain(nn.softmax, sample((64, 100))).kernels) == 1


def test_one_hot(backend, mode):
    labels = np.array([[0, 2], [-1, 3]], "int8")
    expected = np.array([[[1, 0, 0], [0, 0, 1]], [[0, 0, 0], [0, 0, 0]]])
    last, first = mode(lambda x: (nn.one_hot(x, 3), nn.one_hot(x, 3, dtype=bool, axis=0)))(labels)
    assert_same(last, expected.astype(float))
    assert_same(first, np.moveaxis(expected, -1, 0).astype(bool))


def test_derivatives_of_standardize(numpy_only):
    x, epsilon = sample((3, 2, 4), "float64"), np.array(0.5)
    for axis in (-1, (0, 2), None):
        check_transformations(
            lambda x, e, axis=axis: nn.standardize(x, axis, epsilon=e), x, epsilon
        )


def test_half_precision_is_summed_in_single():
    x = np.tile(np.float16([300, -300]), 40_000)
    assert_same(nn.standardize(x), x / 300)
    assert_same(nn.log_softmax(0 * x), np.full_like(x, -np.log(x.size)))


def test_logarithms_of_exponentials():
    x, mask = np.array([1e-20, 0.5, 2, 50]), np.arange(4) > 0
    expected = [np.log(1e-20), *np.log1p(-np.exp(-x[1:]))]
    assert_same(nn.log1mexp(x), expected, ulps=4)
    assert_same(af.vmap(af.grad(nn.log1mexp))(x), 1 / np.expm1(x), ulps=4)
    assert_same(nn.logmeanexp(x, where=mask), np.log(np.exp(x[1:]).mean()), ulps=4)
