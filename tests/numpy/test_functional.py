"""Functions that apply functions, choose between cases and describe arrays, against NumPy."""

import functools
import itertools

import numpy as np
import pytest
from expressions import SHAPES, agree, agree_jitted, sweep
from support import DTYPES, assert_same, sample

import afarray as af
import afarray.numpy as xp

CASES = """
xp.select([x > 1, x > 0], [x, 2.5], True)
xp.select([x > 0, True], [1, 2])
xp.select([x > 0], [x[..., None, :]])
xp.piecewise(x, [x > 0, x > 1], [1, lambda v: v * v])
xp.piecewise(x, [x > 0], [lambda v, k, by: v + k * by, 3], 1, by=2)
xp.piecewise(x, x > 0, [1, abs])
xp.asarray([xp.array_equal(x, x), xp.array_equal(x, x[None]), xp.array_equal(x, x > 0)])
xp.asarray([xp.array_equiv(x, x[None]), xp.array_equiv(x, 1), xp.array_equiv(x, xp.ones(5))])
xp.apply_over_axes(xp.max, x, [0, -1])
xp.apply_over_axes(xp.flip, x, 0)
""".strip().splitlines()

MAPPED = """
xp.apply_along_axis(xp.max, -1, x)
xp.apply_along_axis(xp.diag, 0, x, k=1)
xp.apply_along_axis(lambda v, n: v[:n], 1, x, 2)
xp.apply_along_axis(lambda v: 1, 0, x)
xp.vectorize(lambda a, b: (a == b, xp.maximum(a, b)))(x, x[..., :1, None])
xp.vectorize(lambda a, b: xp.add(a, b), otypes=[complex])(x, b=x)
xp.vectorize(lambda a, n, by: xp.stack([a] * n * by).min(), excluded={1, "by"})(x, 2, by=3)
xp.vectorize(lambda a, b: a[:, None] == b, signature="(n), (m) -> (n,m)")(x[None], x[:1])
xp.vectorize(lambda a: (a.max(), a[0]), signature="(n,m)->(),(m)")(x)
""".strip().splitlines()

REFUSED = """
xp.select([], [])
xp.select([x], [x])
xp.select([x > 0], [x, x])
xp.piecewise(x, [x > 0], [1, 2, 3])
xp.apply_over_axes(lambda a, axis: a.sum(), x, 0)
xp.vectorize(abs, signature="n->n")
xp.vectorize(abs, signature="(n,n)->(n,n)")(x)
xp.vectorize(abs, signature="(n)->()")(x)
xp.vectorize(abs, signature="(n)->(n),(n)")(x)
xp.vectorize(abs, signature="(n),(n)->(n)")(x)
xp.vectorize(xp.add)(x, x.T)
""".strip().splitlines()


@pytest.mark.parametrize("expression", CASES)
def test_cases(expression):
    sweep(expression, DTYPES)


@pytest.mark.parametrize("expression", MAPPED)
def test_mapped_functions(expression):
    filled = [shape for shape in SHAPES if 0 not in shape]  # NumPy cannot map over no elements
    sweep(expression, ["bool", "int8", "float32", "complex128"], filled)


def test_mapping_over_no_elements():
    assert xp.apply_along_axis(xp.diag, 1, xp.ones((0, 3))).shape == (0, 3, 3)
    assert xp.vectorize(xp.add)(xp.ones((0, 1)), xp.ones(2)).shape == (0, 2)


@pytest.mark.parametrize("expression", REFUSED)
def test_bad_arguments(expression):
    assert not agree(expression, sample((3, 4)))


@pytest.mark.parametrize(
    "call",
    [
        "(x, x[0])",
        ".outer(x, x[0])",
        ".accumulate(x)",
        ".accumulate(x[:0], -1)",
        ".accumulate(x[:0])",
        ".reduce(x)",
        ".reduce(x, -1, keepdims=True, initial=5)",
        ".reduce(x, 1, initial=5, where=x > 0)",
    ],
)
def test_frompyfunc(call):
    expression = f"xp.frompyfunc(lambda a, b: 2 * a - b, 2, 1){call}.astype(int)"
    assert agree(expression, sample((3, 4), "int64"))


def test_frompyfunc_identity_and_arity():
    assert xp.frompyfunc(xp.multiply, 2, 1, identity=1).reduce(xp.ones((0, 2)), None) == 1
    assert xp.frompyfunc(xp.add, 2, 1, identity=0).reduce(xp.arange(6).reshape(2, 3), None) == 15
    assert not agree("xp.frompyfunc(xp.add, 2, 1).reduce(x)", np.ones(0))
    assert not agree("xp.frompyfunc(xp.add, 2, 1).reduce(x, None)", np.ones((2, 2)))
    assert not agree("xp.frompyfunc(xp.add, 2, 1)(x)", np.ones(2))
    assert not agree("xp.frompyfunc(abs, 1, 1).accumulate(x)", np.ones(2))


def test_equal_nan():
    both = "xp.asarray([xp.array_equal(x, x), xp.array_equal(x, x, equal_nan=True)])"
    assert agree(both, np.array([1, np.nan]))


def test_piecewise_has_no_nan_derivative_from_a_piece_not_chosen():
    slope = af.grad(lambda x: xp.piecewise(x, [x > 0], [xp.sqrt, xp.negative]).sum())
    assert_same(slope(xp.asarray([-1.0, 0.0, 4.0])), [-1.0, -1.0, 0.25])


@pytest.mark.parametrize("name", ["iterable", "isscalar", "iscomplexobj", "isrealobj"])
def test_descriptions(name):
    ours, theirs = getattr(xp, name), getattr(np, name)
    for value in (1, 2j, "text", None, [1, 2j], np.float32(1), np.ones(()), np.ones(2, complex)):
        assert ours(value) is theirs(value)
    for value in (np.float32(1), np.complex64(1), np.ones(2), np.ones((0, 2), complex)):
        assert ours(xp.asarray(value)) is theirs(value)
        assert af.jit(ours)(value) == theirs(value)


def test_printing():
    x = np.array([1e-9, 1 / 3, 2 / 3])
    assert xp.array_str(xp.asarray(x), 12, 2, True) == np.array_str(x, 12, 2, True)
    assert xp.array_repr(x, precision=2, suppress_small=True).startswith("Array([0.  , 0.33, 0.67]")
    with xp.printoptions(precision=1):
        assert str(xp.asarray(x[1:])) == "[0.3 0.7]"
        xp.set_printoptions(precision=3)
        assert xp.get_printoptions()["precision"] == 3
        assert xp.array_str(x[1:]) == "[0.333 0.667]"


def test_jitted_on_each_backend(backend):
    expressions = """
        xp.select([x > 1, x > 0], [x, 2.5]) + xp.piecewise(x, [x > 0], [xp.negative, 3])
        xp.apply_along_axis(xp.diag, 0, x) + xp.apply_over_axes(xp.max, x, [0, 1])
        xp.vectorize(lambda a, b: (a - b).max(), signature="(n),(n)->()")(x[:, None], x)
        xp.asarray([xp.array_equal(x, x.T), xp.array_equiv(x, x[None])])
    """
    agree_jitted(expressions.strip().splitlines(), sample((4, 4)))


def _noise():
    return np.random.random()


def _callbacks():
    counter, generator, log, total = itertools.count(), np.random.default_rng(0), [], 0

    def counting(x):
        nonlocal total
        total += 1
        return x + total

    np.random.seed(0)
    return [
        lambda x: x + np.random.random(),
        lambda x: x + _noise(),
        lambda x: x + generator.random(),
        lambda x: x + next(counter),
        lambda x: (log.append(0), x + len(log))[1],
        functools.partial(lambda source, x: x + source.random(), generator),
        counting,
    ]


@pytest.mark.parametrize("number", range(7))
def test_a_callback_with_effects_runs_for_each_element(number):
    x = sample((3, 2), "float64")
    for program in (
        lambda np, f: np.apply_along_axis(f, 1, x),
        lambda np, f: np.vectorize(f, otypes=[float])(x),
    ):
        assert_same(program(xp, _callbacks()[number]), program(np, _callbacks()[number]))


def test_a_callback_without_effects_is_traced_once(monkeypatch):
    monkeypatch.setattr("afarray.numpy.functional.effects._in_turn", None)
    weights, double = {"scale": xp.ones(2)}, af.jit(lambda x: 2 * x)
    function = lambda row, shift: xp.sum(double(row) * weights["scale"]) * np.pi + shift
    assert_same(xp.apply_along_axis(function, 1, xp.ones((3, 2)), 1), np.full(3, 4 * np.pi + 1))
