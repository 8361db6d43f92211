"""`dot_product_attention` against JAX, whole and in blocks, and the memory that it takes."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from against_jax import check_transformations, with_gradients
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import nn
from afarray.nn import attention

LENGTHS = {"query_seq_lengths": np.int32([9, 11]), "key_value_seq_lengths": np.int32([4, 7])}
MASK = sample((2, 1, 11, 9), bool) & (np.arange(11) != 5)[:, None]  # one query sees nothing
OPTIONS = {
    "causal": {"is_causal": True, "scale": 0.3},
    "masked": {"mask": MASK, "is_causal": True},
    "lengths": LENGTHS,
    "window": {"local_window_size": (1, 2)},
    "all": {"local_window_size": 2, "is_causal": True, "mask": MASK[0, 0, 0], **LENGTHS},
}


@pytest.fixture
def small_blocks(monkeypatch):
    """Take two queries at a time, in a function that shares no trace with the real one."""
    monkeypatch.setattr(attention, "_BLOCK_ROWS", 2)
    monkeypatch.setattr(attention, "_BLOCK_SCORES", 1)
    fresh = af.jit(attention._attention.__wrapped__, static_argnums=(1, 2, 3))
    monkeypatch.setattr(attention, "_attention", fresh)


@pytest.fixture
def one_step(need):
    with af.use_backend(need("cuda")) as device:
        if "attention" not in device._driver.extensions:
            pytest.skip("cuda: this GPU is older than compute capability 8")
        yield


def assert_close_in_halves(program, *halves):
    """Compare with float32, which is always composed of products."""
    wide, epsilon = program(*(x.astype("f4") for x in halves)), xp.finfo(halves[0].dtype).eps
    for actual, expected in zip(program(*halves), wide, strict=True):
        assert abs(actual.astype("f4") - expected).max() <= 4 * float(epsilon) * abs(expected).max()


@pytest.mark.parametrize("in_blocks", [False, True])
def test_values_and_gradients(like_jax, request, in_blocks):
    if in_blocks:
        request.getfixturevalue("small_blocks")
    attend = lambda **options: lambda lib, *xs: lib.nn.dot_product_attention(*xs, **options)
    programs = {name: with_gradients(attend(**options)) for name, options in OPTIONS.items()}
    programs["residual"] = attend(return_residual=True)
    programs["no batch"] = lambda lib, *xs: attend()(lib, *(x[0] for x in xs[:3]))
    shapes = (2, 11, 4, 3), (2, 9, 2, 3), (2, 9, 2, 3), (4, 11, 9)
    like_jax(programs, *(sample(shape, seed=n) for n, shape in enumerate(shapes)), ulps=30)


def test_half_precision_has_scores_in_single(numpy_only):
    q, k, v = sample((3, 5, 2, 8), "f2")
    expected = nn.dot_product_attention(*(x.astype("f8") for x in (200 * q, 200 * k, v)))
    assert_same(
        nn.dot_product_attention(200 * q, 200 * k, v), expected.astype("f2"), ulps=2, scale=1
    )


def test_all_transformations(numpy_only, small_blocks):
    attend = lambda *xs: nn.dot_product_attention(*xs, is_causal=True, local_window_size=1)
    shapes = (4, 2, 2), (4, 1, 2), (4, 1, 2), (4,)
    check_transformations(attend, *(sample(shape, "f8", n) for n, shape in enumerate(shapes)))


def test_compiled_blocks(backend, small_blocks):
    q, k, v = sample((3, 6, 1, 4))
    found = af.jit(af.grad(lambda v: nn.dot_product_attention(q, k, v).sum()))(v)
    terms = np.exp(q[:, 0] @ k[:, 0].T / 2)
    expected = (terms / terms.sum(1, keepdims=True)).sum(0)
    assert_same(found, np.broadcast_to(expected[:, None, None], v.shape), ulps=8)


@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"local_window_size": 64}])
def test_no_array_holds_the_square_of_the_length(options):
    loss = lambda *xs: nn.dot_product_attention(*xs, **options).sum()
    report = af.explain(af.grad(loss, (0, 1, 2)), *np.zeros((3, 8192, 1, 4), "f4"))
    assert 256 <= max(x.size for x in report.buffers) / 8192 <= 256 + 2 * 64


X = np.ones((2, 3, 4, 5), "f4")


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ((X, X, X[:, :2]), {}, "must agree"),
        ((X, X[:, :, :3], X[:, :, :3]), {}, "heads must divide"),
        ((X, X, X.astype("f8")), {}, "one dtype"),
        ((X, X, X), {"mask": np.ones((3, 3))}, "mask must be booleans"),
        ((X, X, X), {"bias": np.ones((3, 4))}, r"broadcast to \(2, 4, 3, 3\)"),
        ((X, X, X), {"query_seq_lengths": np.arange(3)}, "query_seq_lengths"),
        ((X, X, X), {"local_window_size": -1}, "local_window_size"),
        ((X, X, X), {"implementation": "flash"}, "'flash'"),
    ],
)
def test_bad_arguments(arrays, options, cause):
    with pytest.raises(ValueError, match=cause):
        nn.dot_product_attention(*arrays, **options)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("dtype", "queries", "keys", "heads", "features"),
    [(xp.bfloat16, 200, 200, 2, 64), (xp.float16, 70, 131, 1, 16), (xp.float16, 131, 33, 4, 96)],
)
def test_halves_in_one_step(one_step, dtype, queries, keys, heads, features, is_causal):
    def program(*xs):
        attend = partial(nn.dot_product_attention, is_causal=is_causal)
        result, pull_back = af.vjp(attend, *xs[:3])
        return result, *pull_back(xs[3])

    shapes = [(2, queries, 4, features), *[(2, keys, heads, features)] * 2]
    xs = [xp.asarray(sample(x, seed=n), dtype) for n, x in enumerate([*shapes, shapes[0]])]
    assert sum("attention" in call for call in af.explain(program, *xs).library_calls) == 2
    assert_close_in_halves(af.jit(program), *xs)


def test_one_step_under_every_transformation(one_step):
    def program(q, k, v):
        attend = lambda q: nn.dot_product_attention(q, k, v, scale=-0.3, is_causal=True)
        slope = af.grad(lambda q: (attend(q) ** 2).astype("f4").sum())
        curve = af.grad(lambda q: (slope(q) * v).astype("f4").sum())
        both = xp.stack([q, v])
        linear = af.vmap(lambda q: af.linearize(attend, q)[1](k))(both)
        return linear, af.vmap(slope)(both), af.jvp(slope, (q,), (k,))[1], curve(q)

    assert_close_in_halves(af.jit(program), *xp.asarray(sample((3, 20, 2, 16)) / 2, xp.float16))


@pytest.mark.parametrize(("dtype", "features"), [("f2", 16), ("u2", 128)])
def test_the_kernels_of_one_step_build(need, dtype, features):
    driver, view = need("nvrtc")._driver, SimpleNamespace(type=np.empty((1, 9, 1, features), dtype))
    from afarray.backends.cuda.attention import kernel

    node = SimpleNamespace(params={"is_causal": True, "scale": 1})
    for number in range(3):
        rendered = kernel(SimpleNamespace(operands=[view] * 2, node=node), number)
        assert b"af_kernel" in driver.nvrtc.compile_source(rendered.source, 80)
