"""`af.kernel`: one text means the same on every backend."""

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp

WAVE = af.kernel(
    "T x, T rate",
    "T y, bool rises",
    "rises = x > 0; if (!rises) return; y = decay(max(x, 0.25) * rate) + abs(-x);",
    preamble="FUNCTION T decay(T x) { return exp(-x) * sin(x); }",
)
PRODUCT = af.kernel(
    "T a[m, k], T b[k, n]",
    "T c[m, n]",
    "for (idx l = 0; l < k; l++) c[i * n + j] += a[i * k + l] * b[l * n + j];",
    over="i < m, j < n",
)
TOTALS = af.kernel(
    "i64 bins[n], T weights[n]",
    "T sums[m], i32 counts[m]",
    "atomic_add(&sums[bins[i]], weights[i]); atomic_add(&counts[bins[i]], 1);",
    over="i < n",
)


def wave(x, rate):
    z = np.maximum(x, 0.25) * rate
    return np.where(x > 0, np.exp(-z) * np.sin(z) + abs(x), 0), np.broadcast_to(x > 0, z.shape)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elements_broadcast(real_backend, mode, dtype):
    x, column = sample((700,), dtype), sample((3, 1), dtype, 1)
    for operands in ((x, 2), (x, column), (x[:0], 2)):
        for ours, theirs in zip(mode(WAVE)(*operands), wave(*operands), strict=True):
            assert_same(ours, theirs, ulps=8, scale=1)


def test_free_indices_and_stacks(real_backend):
    a, b = sample((2, 5, 7), "float32"), sample((7, 3), "float32", 1)
    for function in (PRODUCT, af.jit(af.vmap(PRODUCT, (0, None)))):
        assert_same(function(a, b), a @ b, ulps=8, scale=4)
    assert_same(PRODUCT(a[0, :, :0], b[:0]), np.zeros((5, 3), "f4"))


def test_atomic_sums(real_backend):
    bins = np.arange(5000) ** 2 % 11
    sums, counts = TOTALS(bins, np.full(5000, 0.5, "f4"), m=12)
    assert_same(counts, np.bincount(bins, minlength=12).astype("i4"))
    assert_same(sums, np.asarray(counts, "f4") / 2)


def test_inside_a_loop(real_backend):
    swap = af.kernel("T x[n]", "T y[n]", "y[i] = x[n - 1 - i] + i;", over="i < n")
    looped = af.jit(lambda x: af.lax.fori_loop(0, 20, lambda _, x: swap(x) * 1, x))
    assert looped(xp.zeros(3, int)).tolist() == [20, 20, 20]
    report = af.explain(swap, xp.zeros(3))
    assert "x[n - 1 - i]" in report.kernels[0].source and not report.library_calls


def test_a_derivative_comes_from_a_custom_rule():
    cube = af.kernel("T x", "T y", "y = x * x * x;")
    with pytest.raises(TypeError, match="custom_vjp"):
        af.grad(cube)(2.0)
    function = af.custom_vjp(lambda x: cube(x))
    function.defvjp(lambda x: (cube(x), x), lambda x, g: (3 * x * x * g,))
    assert af.vmap(af.grad(function))(xp.arange(3.0)).tolist() == [0, 3, 12]


def test_the_text_compiles_for_cuda(need):
    driver, x = need("nvrtc")._driver, np.ones((3, 3), "f4")
    with af.use_backend(need("nvrtc")):
        calls = (WAVE, x, 1), (PRODUCT, x, x), (lambda *xs: TOTALS(*xs, m=2), [0, 1], x[0, :2])
        for function, *operands in calls:
            kernels = af.explain(function, *map(np.asarray, operands)).kernels
            assert all(driver.build(kernel.source) for kernel in kernels) and kernels
        assert "double" not in kernels[-1].source
        (broken,) = af.explain(af.kernel("T x", "T y", "\ny = z;"), x).kernels
        with pytest.raises(af.AfError, match=r"(?s)body\(2\).*Its body:.* 2 y = z;"):
            driver.build(broken.source)


def test_a_build_error_shows_the_users_line(real_backend):
    with pytest.raises(af.AfError, match=r"(?s)body[:(]2.*missing.*Its body:.* 2 y = missing;"):
        af.kernel("T x", "T y", "y = x;\ny = missing;")(xp.ones(2))


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (ValueError, "a type", lambda: af.kernel("float x", "T y", "")),
        (ValueError, "twice", lambda: af.kernel("T x", "T x", "")),
        (ValueError, "no input has", lambda: af.kernel("T x", "U y", "")),
        (ValueError, "all values", lambda: af.kernel("T x[n]", "T y", "", over="i < n")),
        (ValueError, "where k is 3", lambda: PRODUCT(xp.ones((2, 3)), xp.ones((2, 3)))),
        (ValueError, "broadcast", lambda: WAVE(xp.ones(2), xp.ones(3))),
        (ValueError, "negative", lambda: TOTALS([0], [1.0], m=-1)),
        (TypeError, r"m=\.\.\.", lambda: TOTALS([0], [1.0])),
        (TypeError, "declared i64", lambda: TOTALS([0.5], [1.0], m=1)),
        (TypeError, "complex", lambda: WAVE(1j, 1)),
    ],
)
def test_mistakes(error, words, call):
    with pytest.raises(error, match=words):
        call()
