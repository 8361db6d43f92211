"""`afarray.scipy.special` against SciPy."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
from support import FLOATS, assert_same, run_script, sample, special_values

import afarray as af
import afarray.numpy as xp
from afarray.ops import elementwise as ops
from afarray.runtime.bind import apply
from afarray.scipy import special

UNARY = "erf erfc erfinv erfcinv ndtr ndtri gammaln digamma expit logit".split()


def exact(name, *operands):
    """Return SciPy's value from float64, rounded to the last operand's dtype."""
    wide = [np.asarray(x, float) for x in operands]
    with np.errstate(all="ignore"):
        result = getattr(scipy.special, name)(*wide)
        if name == "digamma":  # SciPy loses digits beside the poles, and the recurrence does not
            (x,) = wide
            steps = (1 / np.add.outer(x, np.arange(30, dtype=np.longdouble))).sum(-1)
            result = np.where((x < 0) & (x % 1 > 0), scipy.special.digamma(x + 30) - steps, result)
        return result.astype(operands[-1].dtype)


def points(dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    spread = 2.0 ** random.uniform(limits.minexp, limits.maxexp - 1, 1000)
    edge = 1 - 2.0 ** random.uniform(-limits.nmant, 0, 500)
    ranges = [random.uniform(-end, end, 2000) for end in (1, 4, 25)]
    return np.concatenate([special_values(dtype), spread, edge, -edge, *ranges]).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_of_one_operand(backend, dtype):
    x, limits = points(dtype), np.finfo(dtype)
    results = af.jit(lambda x: [getattr(special, name)(x) for name in UNARY])(x)
    normal = ~((x != 0) & (abs(x) < limits.tiny))  # SciPy's inverses halve a subnormal first
    for name, result in zip(UNARY, map(np.asarray, results), strict=True):
        chosen, scale = normal, 0
        if name == "ndtr" or (name, dtype) == ("erfc", "float64"):
            scale = 0.5  # SciPy subtracts erf from 1; the tails have a test of their own
        if name == "gammaln":
            chosen, scale = normal & (x != -np.inf) & (x < limits.max / 1000), 2
        if name == "digamma":
            scale = 4  # it has a root between each two negative integers
        if name == "expit":
            chosen = ~(x < -700)
        assert_same(result[chosen], exact(name, x[chosen]), ulps=8, scale=scale, label=name)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_limits_are_reached_exactly(backend, dtype):
    x = np.array([-np.inf, -1000, -40, 0, 40, 1000, np.inf], dtype)
    tanh, erf, erfc = af.jit(lambda x: (xp.tanh(x), special.erf(x), special.erfc(x)))(x)
    assert_same([tanh, erf, 1 - erfc], [np.sign(x)] * 3)


def test_tails_keep_their_digits(backend):
    x, tiny = np.linspace(2, 27, 1000), 10.0 ** np.linspace(-300, -1, 1000)
    program = lambda x, p: (special.erfc(x), special.ndtr(-x), special.ndtri(p))
    erfc, ndtr, ndtri = af.jit(program)(x, tiny)
    # The value changes by x**2 epsilons when x is rounded, as SciPy's formulas do.
    np.testing.assert_allclose(erfc[x < 26], [math.erfc(value) for value in x[x < 26]], 1e-13)
    np.testing.assert_allclose(ndtr, scipy.special.ndtr(-x), 2e-13)
    assert_same(ndtri, scipy.special.ndtri(tiny), ulps=6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_polygamma(backend, dtype):
    n = np.array([0, 1, 2, 3, 6, 11])[:, None]
    positive = np.append(10 ** np.linspace(-2, 6, 300), [0, np.inf, np.nan]).astype(dtype)
    negative = np.append(np.arange(-30, 0)[:, None] + [0.1, 0.3, 0.8], [-1, -4]).astype(dtype)
    x = np.concatenate([positive, negative])
    result = af.jit(special.polygamma)(n, x)
    assert_same(np.asarray(result)[0], exact("digamma", x), ulps=8, scale=4)
    assert_same(np.asarray(result)[1:], exact("polygamma", n[1:], x), ulps=32)


def test_polygamma_of_unusual_orders(backend, mode):
    result = mode(special.polygamma)(np.array([-1, 100]), np.array([1.0, 30.0]))
    np.testing.assert_allclose(result, [np.nan, scipy.special.polygamma(100, 30.0)], 1e-12)
    with pytest.raises(TypeError, match="integer"):
        special.polygamma(0.5, 1.0)


def test_functions_of_two_operands(backend):
    x, y = np.meshgrid(*[np.array([0, -1, 0.3, 1, 2.5, 12, 40, np.inf, np.nan])] * 2)
    a, b = np.meshgrid(*[np.array([-2.5, 1e-8, 0.3, 1, 4.25, 10, 12, 40, np.nan])] * 2)
    program = lambda x, y, a, b: (special.xlogy(x, y), special.xlog1py(x, y), special.betaln(a, b))
    xlogy, xlog1py, betaln = af.jit(program)(x, y, a, b)
    assert_same(xlogy, exact("xlogy", x, y), ulps=4)
    assert_same(xlog1py, exact("xlog1py", x, y), ulps=4)
    assert_same(betaln, exact("betaln", a, b), ulps=16, scale=8)


def test_derivatives_at_awkward_points():
    slope = lambda function, x: np.asarray(af.vmap(af.grad(function))(np.array(x)))
    assert_same(slope(special.expit, [-1e3, 0.0, 1e3]), [0, 0.25, 0])
    assert_same(slope(special.logit, [1e-30, 0.5, 0.75]), [1e30, 4, 16 / 3], ulps=4)
    assert_same(slope(special.ndtri, [0.5]), [math.sqrt(2 * math.pi)], ulps=4)
    assert_same(slope(lambda x: special.xlogy(x, 2.0), [0.0]), [math.log(2)], ulps=1)
    assert_same(
        slope(lambda b: special.betaln(1.0, b), [0.5, 1.0, 40.0]), [-2, -1, -0.025], ulps=32
    )
    assert_same(slope(special.logsumexp, [[1e3, 1e3, -np.inf]]), [[0.5, 0.5, 0]])


def test_betaln_does_not_cancel():
    b = np.array([1e3, 1e9, 1e18, np.inf])
    assert_same(special.betaln(1, b), -np.log(b), ulps=4)
    assert_same(special.betaln(b, 2), -np.log(b) - np.log1p(b), ulps=4)


@pytest.mark.parametrize("name", UNARY)
def test_shapes_and_dtypes(name):
    function = getattr(special, name)
    for x in (sample(()), sample((0, 3)), sample((4, 6), "float16")[::2, ::-1], sample(9)):
        assert_same(function(x), exact(name, x), ulps=8)
    for x in (sample(5, "int32"), sample(5, "bool")):
        assert_same(function(x), exact(name, x.astype(float)), ulps=64)
    assert (function(0.5) * xp.ones(2, "float32")).dtype == np.float32
    with pytest.raises(TypeError, match="not supported"):
        function(1j)


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_reductions(axis, dtype):
    x, b = sample((3, 4, 5), dtype) * 100, sample((4, 5), dtype, seed=1)
    for name in ("softmax", "log_softmax"):
        expected = getattr(scipy.special, name)(x * 1.0, axis)
        assert_same(getattr(special, name)(x, axis), expected, ulps=4, scale=1)
    for options in ({}, {"keepdims": True}, {"b": abs(b)}):
        expected = scipy.special.logsumexp(x, axis, **options)
        assert_same(special.logsumexp(x, axis, **options), expected, ulps=4, scale=1)
    expected = scipy.special.logsumexp(x, axis, b, return_sign=True)
    assert_same(special.logsumexp(x, axis, b, return_sign=True), expected, ulps=4, scale=1)


def test_logsumexp_at_special_values(backend):
    inf, nan = np.inf, np.nan
    x = np.array([[-inf, -inf], [inf, 1], [inf, -inf], [nan, 1], [1000, 1000], [0, -inf]])
    first = np.array([True, False])

    def program(x):
        options = ({}, {"where": ~first}, {"b": ~first}, {"b": -1})
        return [special.logsumexp(x, 1, **chosen) for chosen in options]

    plain, masked, weighted, negative = af.jit(program)(x)
    assert_same(plain, [-inf, inf, inf, nan, 1000 + math.log(2), 0], ulps=1)
    assert_same(masked, x[:, 1])
    assert_same(weighted, x[:, 1])
    assert_same(negative, [-inf] + [nan] * 5)


def test_logsumexp_of_nothing_of_a_scalar_and_of_complex_numbers():
    assert special.logsumexp(np.zeros((2, 0)), 1).tolist() == [-np.inf] * 2
    assert special.logsumexp(3.0) == 3
    z = sample(6, "complex128")
    assert_same(special.logsumexp(z), np.log(np.exp(z).sum()), ulps=4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fused_multiply_add_rounds_once(backend, dtype):
    a, b, c = (sample(600, dtype, seed) for seed in range(3))
    c[:200] = -(a * b)[:200]
    # Products that lie halfway between two floats, and addends too small to survive a rounding.
    a[200:400], c[200:400] = 1.5, c[200:400] * 1e-30
    result = np.asarray(af.jit(lambda *operands: apply(ops.fma, *operands))(a, b, c))
    for x, y, z, ours in zip(*(v.astype(object) for v in (a, b, c)), result, strict=True):
        true = Fraction(x) * Fraction(y) + Fraction(z)
        nearby = (ours, *np.nextafter(ours, np.array([-np.inf, np.inf], dtype)))
        assert min(nearby, key=lambda value: abs(Fraction(float(value)) - true)) == ours


def test_scipy_is_imported_on_use():
    source = """
        import afarray.nn, afarray.random, afarray.scipy
        assert "scipy" not in sys.modules
        assert afarray.scipy.special.erf(0.0) == 0 and "scipy" in sys.modules
    """
    run_script(source, AF_BACKEND="cpu")
