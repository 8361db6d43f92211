"""grad, vmap and their kin, as users call them."""

import dataclasses
import functools
import itertools
import threading

import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import ROOT, assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax
from benchmarks.workloads import WORKLOADS


def close(actual, expected):
    assert af.tree.structure(actual) == af.tree.structure(expected)
    for ours, theirs in zip(af.tree.leaves(actual), af.tree.leaves(expected), strict=True):
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=4e-15, atol=4e-15)


@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_agree_with_jax(backend, name):
    function, inputs = WORKLOADS[name].build(af, "check")
    terms = {"black_scholes": 100, "nbody": 50}.get(name, 1)  # the size of terms that cancel
    ulps = 16 * (8 if name == "pendulum_ensemble" else 1)  # a thousand steps of rounding
    with np.load(ROOT / "tests/data/workloads_by_jax.npz") as recorded:
        results = af.tree.leaves(af.jit(function)(*inputs))
        assert len(results) == sum(key.startswith(f"{name}.") for key in recorded)
        for number, result in enumerate(results):
            assert_same(result, recorded[f"{name}.{number}"], ulps, terms)


def test_a_network_learns_the_digits(real_backend):
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = (digits.data[order] / 16).astype("float32"), digits.target[order]
    start = np.random.default_rng(1).normal(0, 0.1, (74, 64)).astype("float32")
    weights = {"in": start[:64], "bias": np.zeros(64, "float32"), "out": start[64:].T}

    def scores(weights, x):
        return af.nn.relu(x @ weights["in"] + weights["bias"]) @ weights["out"]

    def loss(weights, x, y):
        chances = af.nn.log_softmax(af.vmap(scores, (None, 0))(weights, x))
        return -xp.mean(xp.take_along_axis(chances, y[:, None], 1))

    @functools.partial(af.jit, donate_argnums=0)
    def epoch(weights, x, y):
        def step(weights, batch):
            return af.tree.map(
                lambda w, g: w - 0.3 * g, weights, af.grad(loss)(weights, *batch)
            ), None

        return lax.scan(step, weights, (x.reshape(-1, 50, 64), y.reshape(-1, 50)))[0]

    weights, x, y = af.device_put((weights, images[:1400], labels[:1400]))
    for _ in range(20):
        weights = epoch(weights, x, y)
    guesses = np.asarray(af.jit(scores)(weights, images[1400:])).argmax(axis=1)
    assert np.mean(guesses == labels[1400:]) >= 0.95


def test_grad_outside_jit_allows_python_control_flow(real_backend):
    def function(x):
        while x < 10:
            x = x * x if x > 1.5 else x + 1
        return x

    assert [float(x) for x in af.value_and_grad(function)(1.0)] == [16, 32]
    assert af.grad(lambda x: x)(2.0).device is real_backend


def test_argnums_aux_and_pytrees(mode):
    def function(a, tree, n, scale=1):
        product = a * tree["x"] ** n
        return scale * product.sum(), {"product": product}

    tree = {"x": np.array([1.0, 2.0]), "unused": (np.float32(1),)}
    both = af.value_and_grad(function, argnums=(1, 0), has_aux=True)
    (value, aux), (by_tree, by_a) = mode(lambda *args: both(*args, scale=2))(3.0, tree, 2)
    close(
        [value, aux, by_tree, by_a],
        [30, {"product": np.array([3, 12])}, {"x": np.array([12, 24]), "unused": (0,)}, 10],
    )
    assert by_tree["unused"][0].dtype == np.float32
    assert af.grad(lambda x: (x * x, "text"), has_aux=True)(1.0)[1] == "text"


def test_jacobians_and_hessian(mode):
    a, b = sample((2, 3), "float64"), sample(3, "float64", seed=1)

    def function(a, b):
        return {"product": a @ b, "squares": b**2}

    by_a = np.eye(2)[:, :, None] * b
    expected = {"product": (by_a, a), "squares": (np.zeros((3, 2, 3)), np.diag(2 * b))}
    for jacobian in (af.jacfwd, af.jacrev):
        close(mode(jacobian(function, (0, 1)))(a, b), expected)
        close(mode(jacobian(lambda b: (b * b, b), has_aux=True))(b), (np.diag(2 * b), b))
    close(mode(af.hessian(lambda b: xp.sum((a @ b) ** 2)))(b), 2 * a.T @ a)


WRAPPERS = {
    "grad": (af.grad, 1),
    "jvp": (lambda f: lambda x: af.jvp(f, (x,), (xp.ones_like(x),))[1], 1),
    "jit": (af.jit, 0),
    "vmap": (lambda f: lambda x: af.vmap(f)(xp.stack([x, x + 1]))[0], 0),
    "checkpoint": (af.checkpoint, 0),
    "scan": (
        lambda f: (
            lambda x: lax.scan(lambda total, x: (total + f(x), None), 0.0, xp.stack([x, x]))[0] / 2
        ),
        0,
    ),
    "cond": (lambda f: lambda x: lax.cond(x > 0, f, xp.negative, x), 0),
}


@pytest.mark.parametrize("outer", WRAPPERS)
def test_transformations_compose_in_any_order(outer, numpy_only):
    for inner in [
        *itertools.product(WRAPPERS, repeat=2),
        ("grad", "scan", "vmap", "jvp", "cond", "grad"),
    ]:
        function, order = (lambda x: xp.sin(2 * x)), 0
        for name in (*inner, outer):
            function, order = WRAPPERS[name][0](function), order + WRAPPERS[name][1]
        expected = 2**order * np.sin(0.6 + order * np.pi / 2)
        assert float(function(xp.asarray(0.3))) == pytest.approx(expected, rel=1e-14, abs=0), inner


def test_nested_derivatives_are_not_confused():
    assert float(af.grad(lambda x: x * af.grad(lambda y: x + y)(1.0))(1.0)) == 1


def test_conventions_at_kinks():
    assert float(af.grad(xp.abs)(0.0)) == 1
    assert float(af.grad(af.nn.relu)(0.0)) == 0
    assert float(af.grad(lambda x: xp.maximum(x, 0))(0.0)) == 0.5
    assert af.grad(xp.max)(xp.asarray([1.0, 3.0, 3.0])).tolist() == [0, 0.5, 0.5]
    assert float(af.grad(lambda x: x**0)(0.0)) == float(af.grad(lambda y: 0.0**y)(2.0)) == 0
    assert np.isnan(float(af.grad(lambda x: xp.where(x > 0, xp.sqrt(x), 0))(-1.0)))
    guarded = af.vmap(lambda x: lax.cond(x > 0, xp.sqrt, xp.negative, x))
    assert af.grad(lambda x: guarded(x).sum())(xp.asarray([-1.0, 4.0])).tolist() == [-1, 0.25]
    assert complex(af.grad(lambda z: abs(z) ** 2)(3 + 4j)) == pytest.approx(6 - 8j, abs=1e-14)
    assert complex(af.grad(xp.square, holomorphic=True)(3 + 4j)) == 6 + 8j


def test_custom_jvp(mode):
    @functools.partial(af.custom_jvp, nondiff_argnums=(0,))
    def softplus(slope, x):
        return xp.log(1 + xp.exp(slope * x))

    @softplus.defjvp
    def _(slope, primals, tangents):
        scaled = af.jit(lambda x, t: (slope * af.nn.sigmoid(slope * x) * t, x))(*primals, *tangents)
        return softplus(slope, scaled[1]), scaled[0]

    x = np.array([0.0, 1000.0])
    close(mode(af.vmap(af.grad(lambda x: softplus(2, x=x))))(x), np.array([1, 2]))
    close(af.grad(lambda x: mode(af.vmap(lambda x: softplus(2, x)))(x).sum())(x), np.array([1, 2]))
    close(mode(af.grad(af.grad(lambda x: softplus(2, x))))(0.0), 1)
    close(mode(af.hessian(lambda x: softplus(2, x).sum()))(x), np.diag([1, 0]))


def test_custom_vjp(mode):
    @af.custom_vjp
    def clipped(limit, tree):
        return tree

    clipped.defvjp(
        lambda limit, tree: (tree, limit),
        lambda limit, cotangent: (None, {"x": xp.clip(cotangent["x"], -limit, limit)}),
    )

    def function(x, limit):
        return clipped(limit, {"x": x})["x"] ** 2

    x, limits = np.array([0.1, 5.0]), np.array([1.0, 2.0])
    close(mode(af.vmap(af.grad(function)))(x, limits), np.array([0.2, 2]))
    close(
        af.grad(lambda x: mode(af.vmap(function, (0, None)))(x, 1.0).sum())(x), np.array([0.2, 1])
    )
    close(mode(af.grad(lambda x: af.vmap(function, (None, 0))(x, limits).sum()))(5.0), 3)
    close(
        mode(af.grad(lambda x: lax.map(lambda x: function(x, 1.0), x).sum()))(x), np.array([0.2, 1])
    )
    with pytest.raises(TypeError, match="no forward-mode"):
        mode(af.jacfwd(function))(1.0, 1.0)


def test_outside_jit_a_custom_rule_sees_values_and_vmap_sees_closures():
    @af.custom_vjp
    def by_numpy(x):
        return xp.asarray(np.sin(np.asarray(x)))

    by_numpy.defvjp(lambda x: (by_numpy(x), np.cos(np.asarray(x))), lambda slope, c: (slope * c,))
    close(af.value_and_grad(by_numpy)(0.5), (np.sin(0.5), np.cos(0.5)))

    def scaled(a):
        function = af.custom_jvp(lambda x: a * x)
        function.defjvps(lambda t, _, x: 10 * a * t)
        return function(2.0), af.grad(function)(2.0)

    close(af.vmap(scaled)(np.array([1.0, 2.0])), (np.array([2, 4]), np.array([10, 20])))


def test_checkpoint_recomputes_instead_of_keeping():
    def block(x, w):
        return xp.tanh(xp.tanh(x @ w) @ w)

    def gradient(wrap):
        return af.grad(lambda w, x: wrap(block)(wrap(block)(x, w), w).sum())

    w, x = sample((30, 30), "float64"), sample((20, 30), "float64", seed=1)
    found, expected = af.jit(gradient(af.checkpoint))(w, x), gradient(lambda f: f)(w, x)
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-12)  # layers amplify rounding
    plain, recomputed = (af.explain(gradient(wrap), w, x) for wrap in (lambda f: f, af.checkpoint))
    assert len(recomputed.library_calls) > len(plain.library_calls)


def test_grad_of_a_jitted_function_runs_compiled_and_is_traced_once():
    traces = []
    function = af.jit(lambda x: traces.append(x) or xp.sum(xp.sin(x) * x))
    x = xp.asarray(sample(50, "float64"))
    af.grad(function)(x)
    plans = len(af.devices()[0]._plans)
    host = np.asarray(x)
    close(af.grad(function)(x), np.sin(host) + np.cos(host) * host)
    assert (len(traces), len(af.devices()[0]._plans)) == (1, plans)


def test_vmap_axes_as_pytrees(mode):
    def function(tree, scale, *, shift):
        return {"sum": tree["a"] + tree["b"][0] * scale + shift, "fixed": tree["b"]}

    a, b = sample((2, 3), "float64"), (sample(2, "float64", seed=1), None)
    mapped = af.vmap(function, [{"a": 1, "b": None}, None], {"sum": -1, "fixed": None})
    result = mode(mapped)({"a": a, "b": b}, 2, shift=np.arange(3))
    close(result, {"sum": a + 2 * b[0][:, None] + np.arange(3), "fixed": b})
    close(mode(af.vmap(lambda: 1.5, axis_size=2))(), np.array([1.5, 1.5]))
    close(
        mode(af.vmap(af.vmap(xp.multiply, (None, 0)), (0, None)))(a[0], a[1]), np.outer(a[0], a[1])
    )
    assert mode(af.vmap(lambda x: x @ x))(np.ones((0, 3))).shape == (0,)


def test_eval_shape():
    huge = af.ShapeDtypeStruct((10**9, 10**6), xp.float32)
    result = af.eval_shape(lambda x, y: {"sum": (x * y).sum(0), "best": x.argmax()}, huge, y=2.0)
    assert result == {
        "sum": af.ShapeDtypeStruct((10**6,), "f4"),
        "best": af.ShapeDtypeStruct((), "i8"),
    }


def test_user_classes_and_dataclasses_are_pytrees():
    @af.tree_util.register_dataclass
    @dataclasses.dataclass
    class Layer:
        weight: object
        name: str = dataclasses.field(metadata={"static": True})

    @af.tree_util.register_pytree_node_class
    class Model:
        def __init__(self, layer, power):
            self.layer, self.power = layer, power

        def tree_flatten(self):
            return [self.layer], self.power

        @classmethod
        def tree_unflatten(cls, power, children):
            return cls(*children, power)

        @af.jit
        def loss(self, activation):
            return activation(self.layer.weight) ** self.power

    slope = af.grad(Model.loss)(Model(Layer(2.0, "one"), 3), af.tree_util.Partial(xp.multiply, 2.0))
    assert (float(slope.layer.weight), slope.layer.name, slope.power) == (96, "one", 3)


def test_tree_functions():
    tree = {"b": [1, None], "a": (2, 3)}
    leaves, structure = af.tree.flatten(tree)
    assert (leaves, af.tree.unflatten(structure, leaves)) == ([2, 3, 1], tree)
    assert af.tree.map(max, tree, af.tree.map(lambda x: 4 - x, tree)) == {
        "a": (2, 3),
        "b": [3, None],
    }
    assert (af.tree.reduce(max, tree), af.tree.reduce(max, tree, 9), af.tree.all(tree)) == (
        3,
        9,
        True,
    )
    assert af.tree.leaves(tree, is_leaf=lambda x: isinstance(x, tuple)) == [(2, 3), 1]
    outer = af.tree.structure([0, 0])
    assert af.tree.transpose(outer, None, [{"x": 1}, {"x": 2}]) == {"x": [1, 2]}


def test_donation_updates_in_place_unless_the_buffer_is_shared(real_backend):
    write = af.jit(lambda x, i: x.at[i].add(1), donate_argnames="x")
    x = xp.asarray(np.zeros(5))
    buffer = id(x._buffer)
    y = write(x, 1)
    assert (id(y._buffer), y.tolist()) == (buffer, [0, 1, 0, 0, 0])
    for use in (lambda: x + 1, x.tolist, lambda: write(x, 0)):
        with pytest.raises(RuntimeError, match="donated"):
            use()
    for share in (xp.copy, lambda y: y.reshape(5, 1), np.asarray):
        twin, before = share(y), y.tolist()
        y = write(y, 2)
        assert np.asarray(twin).ravel().tolist() == before
    captured = xp.asarray(np.zeros(2))
    shifted = af.jit(lambda x: x.at[0].add(captured[0] + 1), donate_argnums=0)
    assert shifted(captured).tolist() == shifted(xp.zeros(2)).tolist() == [1, 0]


def kept_tracer():
    kept = []
    af.grad(lambda x: kept.append(x) or x)(1.0)
    return kept[0]


MISTAKES = [
    (lambda: af.jit(lambda x: 1 if x > 0 else 0)(1.0), "lax.cond"),
    (lambda: af.vmap(lambda x: 1 if x > 0 else 0)(xp.ones(2)), "each example of vmap.*lax.cond"),
    (lambda: af.grad(lambda x: np.sin(np.asarray(x)))(1.0), "would lose its derivative"),
    (lambda: kept_tracer() * 2, "escaped.*Return it"),
    (lambda: af.grad(lambda x: x * 2)(xp.ones(3)), r"scalar.*shape \(3,\).*jacrev"),
    (lambda: af.grad(lambda x: (x, x))(1.0), "tuple.*has_aux"),
    (lambda: af.grad(lambda n: n * 2.0)(1), "floating-point inputs.*cast it"),
    (lambda: af.grad(lambda x: x * 1j)(1.0), "holomorphic=True"),
    (
        lambda: lax.fori_loop(0, 3, lambda i, x: xp.append(x, 1), xp.ones(1)),
        r"float64\[1\] into float64\[2\].*final shape",
    ),
    (lambda: lax.scan(lambda s, x: ((s, s), x), 0, xp.ones(2)), "structure"),
    (lambda: lax.scan(lambda s, x: s, 0, xp.ones(2)), "pair"),
    (lambda: lax.while_loop(lambda x: x < 1, xp.exp, xp.ones(2)), "xp.any"),
    (lambda: lax.cond(True, lambda: xp.ones(2), lambda: xp.ones(3)), "same structure and shapes"),
    (lambda: af.grad(lambda x: lax.while_loop(lambda x: x < 9, xp.exp, x))(1.0), "Use scan"),
]


@pytest.mark.parametrize(("call", "cure"), MISTAKES)
def test_errors_point_at_the_line_and_name_the_cure(call, cure):
    with pytest.raises(TypeError, match=rf"test_transforms.py:\d+: .*{cure}"):
        call()
    assert (xp.ones(1) + 1).tolist() == [2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: af.vmap(xp.add)(xp.ones(2), xp.ones(3)), r"one size.*\[2, 3\]"),
        (lambda: af.vmap(xp.sin)(1.0), r"axis 0 of an array of shape \(\)"),
        (lambda: af.vmap(xp.sin, (0, 0))(xp.ones(2)), "prefix"),
        (lambda: af.vmap(xp.sin, out_axes=None)(xp.ones(2)), "differs between examples"),
        (lambda: af.jvp(xp.sin, (xp.ones(2),), (xp.ones(3),)), "tangents must match"),
        (lambda: af.grad(xp.sin, 1)(1.0), "argnums=1"),
        (lambda: lax.scan(lambda s, x: (s, x), 0, (xp.ones(2), xp.ones(3))), "one length"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_a_trace_is_invisible_to_other_threads():
    seen = []

    def elsewhere():
        af.set_backend("cpu")
        seen.append(float(af.grad(xp.square)(3.0)))

    def function(x):
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        return x * x

    assert (float(af.jit(af.grad(function))(2.0)), seen) == (4, [6])
