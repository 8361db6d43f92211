"""Every primitive's derivative against finite differences, and its batching against a loop."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax
from afarray.core.graph import Graph
from afarray.core.primitive import PRIMITIVES
from afarray.ops import linalg
from afarray.ops.elementwise import ELEMENTWISE
from afarray.runtime.bind import apply, bind
from afarray.transforms.common import trace_over
from afarray.transforms.jvp import JVP_RULES
from afarray.transforms.vmap import BATCH_RULES

MADE_AFTER_TRANSFORMATIONS = {
    "reread",
    "half_matmul",
    "repeat",
    "from_bfloat16",
    "to_bfloat16",
    "partial_reduce",
    "partial_scatter",
    "partial_cumulate",
    "rotate",
    "qr_triangle",
    "eigvalsh",
    "beats_maximum",
    "beats_minimum",
}
WITHOUT_OPERANDS = {"iota"}
ONLY_IN_DERIVATIVES = {"custom_linear", "barrier"}
TESTED_WITH_LAX_AND_NN = {"linear_solve", "attention", "attention_gradient"}


class Case(NamedTuple):
    function: object
    inputs: tuple


def real(*shape, seed=0):
    return sample(shape, "float64", seed)


def complex_(*shape, seed=0):
    return sample(shape, "complex128", seed)


def elementwise_case(row, kind):
    def function(*operands):
        if row.name == "select":
            return xp.where(operands[0].real > 0.5, *operands[1:])
        if row.name == "polygamma":
            return apply(row, xp.ones_like(operands[0]), operands[1])
        return apply(row, *operands)

    random = np.random.default_rng(1)
    inputs = random.uniform(0.1, 0.9, (row.arity, 2, 3)) + (row.name == "acosh")
    if row.name in ("absolute", "copysign", "remainder", "fmod", "atan2"):
        inputs *= random.choice([-1, 1], inputs.shape)
    if kind == "c":
        inputs = inputs + 1j * random.uniform(-0.9, 0.9, inputs.shape)
    return Case(function, tuple(inputs if kind in "fc" else (inputs * 9).astype("uint64")))


def primitive(name, **params):
    return lambda *operands: list(bind(PRIMITIVES[name], list(map(xp.asarray, operands)), params))


def positive_definite(a):
    return a @ a.conj().swapaxes(-1, -2) + 3 * np.eye(a.shape[-1])


def singular_parts(a, full=False):
    """Functions of an SVD that do not depend on the phases of its vectors."""
    u, s, vh = bind(linalg.svd, [a], {"full": full})
    return s, (u * xp.arange(1.0, s.shape[-1] + 1)) @ vh, abs(u) ** 2


def eigen_parts(name):
    def function(a):
        values, vectors = primitive(name)(a)
        return values, (vectors * values[..., None, :] ** 2) @ vectors.conj().mT

    return function


@af.custom_jvp
def cube(x):
    return x**3


cube.defjvps(lambda t, _, x: 3 * x**2 * t)


def looped(x, w):
    def step(state, row):
        h = xp.tanh(state[0] @ w + row)
        return (h, state[1] + 1), lax.cond(state[1] % 2 == 0, xp.sin, lambda h: h * row, h)

    (h, _), ys = lax.scan(step, (xp.zeros(3), 0), x, reverse=True)
    return h, ys


def swept(x, a):
    return lax.fori_loop(1, 4, lambda i, x: x.at[i].set(x[i - 1] * x[i] + a[i]), x)


def grown(x):
    return lax.while_loop(
        lambda s: s[0].sum() < 40, lambda s: (s[0] * 1.5 + 1, s[1] + s[0]), (x * x, x)
    )


INDEX = np.array([[2, 0], [2, 3]])
CASES = {
    f"{name} {kind}": elementwise_case(row, kind)
    for name, row in ELEMENTWISE.items()
    if name not in MADE_AFTER_TRANSFORMATIONS
    for kind in [kind for kind in "fc" if kind in row.kinds] or "u"
}
CASES |= {
    "convert": Case(lambda x: [x.astype(complex) * 1j, x.astype(int)], (real(2, 3),)),
    "bitcast": Case(lambda x: x.view(xp.int64), (real(2, 3),)),
    "movement": Case(
        lambda x, y: xp.concatenate([xp.broadcast_to(y, (2, 4, 3)), x.T.reshape(2, 4, 1)], axis=2),
        (real(4, 2), real(4, 1, seed=1)),
    ),
    "slice": Case(lambda x: [x[::-2, 1:], x[1] * x[2], x[(x[0, 0] > 0) * 2]], (real(4, 3),)),
    "update": Case(lambda x, v: x.at[1::2, ::-1].set(v) * x, (real(4, 3), real(2, 3, seed=1))),
    "moving window": Case(
        lambda x, v: lax.dynamic_update_slice(
            x, v * lax.dynamic_slice(x, (xp.argmax(v), 0), (2, 2)), (1, xp.argmin(x))
        ),
        (real(4, 3), real(2, 2, seed=1)),
    ),
    "gather": Case(lambda x: [x[INDEX] ** 2, x[xp.argsort(x[:, 0])[1:], 1]], (real(5, 3),)),
    "matmul": Case(lambda a, b, c: [a @ b, c @ a.T @ a], (real(4, 3), real(3, 2), real(2, 5, 3))),
    "complex matmul": Case(xp.matmul, (complex_(2, 3), complex_(3, 2, seed=1))),
    "argreduce": Case(lambda x: x.argmax(1) * x[:, 0], (real(2, 3),)),
    "sort": Case(lambda x: xp.sort(x, axis=0) ** 2, (real(4, 3),)),
    "selections": Case(
        lambda x: [xp.median(x, 0), xp.nanquantile(x, 0.3), lax.top_k(x, 2)[0]], (real(4, 3),)
    ),
    "partition": Case(
        lambda x: [xp.partition(x, 1)[:, 1], x[0, xp.argpartition(x, 1)[:, 1]]], (real(4, 3),)
    ),
    "flatnonzero": Case(lambda x: x[xp.flatnonzero(x.repeat(2048) > 0, size=2) % 3], (real(3),)),
    "fft": Case(lambda x: [xp.fft.fft(x), xp.fft.ifft(x, axis=0) ** 2], (complex_(2, 5),)),
    "rfft": Case(lambda x: [xp.fft.rfft(x), xp.fft.rfft(x, axis=0)], (real(4, 5),)),
    "irfft": Case(lambda x: [xp.fft.irfft(x), xp.fft.irfft(x, 5, 0)], (complex_(2, 3),)),
    "call": Case(
        lambda x, y: af.jit(lambda a, b: (a * b * y, b, 2))(x, y), (real(3), real(3, seed=1))
    ),
    "checkpoint": Case(
        lambda x, y: af.checkpoint(lambda a: xp.sin(a * y) * a)(x), (real(3), real(3, seed=1))
    ),
    "custom": Case(lambda x: cube(xp.sin(x)), (real(3),)),
    "callback": Case(lambda x: x * af.pure_callback(np.signbit, x < 0, x), (real(3),)),
    "stop_gradient": Case(lambda x: x * lax.stop_gradient(xp.sign(x)), (real(3),)),
    "scan": Case(looped, (real(4, 3), real(3, 3, seed=1))),
    "updates in a loop": Case(swept, (real(4), real(4, seed=1))),
    "while": Case(grown, (real(3),)),
    "cond": Case(
        lambda x, y: lax.switch(
            xp.argmax(x), [lambda: x * y, lambda: xp.exp(y), lambda: xp.ones(3)]
        ),
        (real(3), real(3, seed=1)),
    ),
}
for op in ("sum", "prod", "max", "min"):
    CASES[op] = Case(
        lambda x, op=op: [getattr(xp, op)(x, axis) for axis in (None, 1, (0, 2))], (real(2, 3, 3),)
    )
for op in ("add", "multiply", "maximum"):
    CASES[f"cumulate {op}"] = Case(primitive("cumulate", axis=1, op=op), (real(2, 5),))
for op in ("set", "add", "multiply", "min", "max"):
    CASES[f"scatter {op}"] = Case(
        lambda x, v, op=op: getattr(x.at[INDEX + (v[0, 0, 0] > 0)], op)(v, mode="drop") ** 2,
        (real(4, 3), real(2, 2, 3, seed=1)),
    )
CASES["product with a zero"] = Case(lambda x: [x.prod(), x.cumprod()], (np.array([2.0, 0.0, 3.0]),))
for make in (real, complex_):
    kind = make.__name__
    CASES |= {
        f"cholesky {kind}": Case(
            lambda a: primitive("cholesky")(a @ a.conj().mT + xp.eye(3)), (make(2, 3, 3),)
        ),
        f"cholesky of a triangle {kind}": Case(
            primitive("cholesky"), (positive_definite(make(3, 3)) + 30 * np.eye(3),)
        ),
        f"lu {kind}": Case(primitive("lu"), (make(2, 3, 3),)),
        f"tall qr {kind}": Case(primitive("qr", full=False), (make(4, 3),)),
        f"wide qr {kind}": Case(primitive("qr", full=True), (make(2, 4),)),
        f"tall svd {kind}": Case(singular_parts, (make(4, 3),)),
        f"wide svd {kind}": Case(singular_parts, (make(2, 2, 3),)),
        f"svdvals {kind}": Case(primitive("svdvals"), (make(3, 4),)),
        f"eigh {kind}": Case(eigen_parts("eigh"), (make(2, 3, 3),)),
        f"eig {kind}": Case(eigen_parts("eig"), (make(3, 3),)),
    }
    for lower, unit in itertools.product([False, True], repeat=2):
        CASES[f"triangular_solve {kind} {lower} {unit}"] = Case(
            primitive("triangular_solve", lower=lower, unit_diagonal=unit),
            (make(3, 3) + 4 * np.eye(3), make(3, 2, seed=1)),
        )


def primitives_of(graph):
    for node in graph.nodes:
        yield node.primitive.name
        for value in node.params.values():
            for inner in value if isinstance(value, tuple) else [value]:
                yield from primitives_of(inner) if isinstance(inner, Graph) else ()


def test_every_primitive_has_its_rules_and_a_case():
    tested = set()
    for function, inputs in CASES.values():
        graph = trace_over(function, [xp.asarray(x)._type for x in inputs], "test").graph
        tested.update(primitives_of(graph))
    for name, found in PRIMITIVES.items():
        if name in MADE_AFTER_TRANSFORMATIONS | WITHOUT_OPERANDS | {"user_kernel"}:
            continue
        integers_only = name in ELEMENTWISE and not set(found.kinds) & set("fc")
        assert found in BATCH_RULES, name
        assert found in JVP_RULES or integers_only or name == "custom_linear", name
        assert name in tested | ONLY_IN_DERIVATIVES | TESTED_WITH_LAX_AND_NN, name


def like(tree, seed):
    seeds = itertools.count(seed)
    return af.tree.map(lambda x: xp.asarray(sample(x.shape, x.dtype, next(seeds))), tree)


def inner(first, second):
    return sum(
        np.sum(np.asarray(a) * np.asarray(b)).real
        for a, b in zip(*map(af.tree.leaves, (first, second)), strict=True)
    )


def check_derivatives(function, inputs, order, reverse):
    def smooth(*values):
        return [x for x in af.tree.leaves(function(*values)) if x.dtype.kind in "fc"]

    step, direction = 1e-6, like(inputs, 10 * order)
    ahead, behind = (
        smooth(*(x + h * t for x, t in zip(inputs, direction, strict=True))) for h in (step, -step)
    )
    results, slopes = af.jvp(smooth, inputs, direction)
    for result, plain, slope, a, b in zip(
        results, smooth(*inputs), slopes, ahead, behind, strict=True
    ):
        assert_same(result, plain, ulps=8, scale=1)
        assert slope.dtype == result.dtype
        np.testing.assert_allclose(slope, (a - b) / (2 * step), rtol=1e-6, atol=1e-7)
    weights = like(results, 5)
    if reverse:
        assert inner(af.vjp(smooth, *inputs)[1](weights), direction) == pytest.approx(
            inner(weights, slopes), rel=1e-12, abs=1e-13
        )
    if order > 1:
        check_derivatives(lambda *x: af.jvp(smooth, x, direction)[1], inputs, order - 1, reverse)
        if reverse:
            check_derivatives(lambda *x: af.vjp(smooth, *x)[1](weights), inputs, order - 1, reverse)


@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if case.inputs[0].dtype.kind in "fc"]
)
def test_derivatives_to_second_order(name, numpy_only):
    function, inputs = CASES[name]
    check_derivatives(function, tuple(map(xp.asarray, inputs)), order=2, reverse=name != "while")


@pytest.mark.parametrize("name", CASES)
def test_batching_on_every_axis(name, numpy_only):
    function, inputs = CASES[name]
    scales = (1, 3, 2) if inputs[0].dtype.kind == "u" else (1, 1.07, 0.95)
    flips = [np.flip if "cholesky of" not in name and number else np.asarray for number in range(3)]
    for axes in itertools.product(*([None, *range(x.ndim + 1)] for x in inputs)):
        if all(axis is None for axis in axes):
            continue
        examples = [
            [x if axis is None else flip(x) * scale for x, axis in zip(inputs, axes, strict=True)]
            for flip, scale in zip(flips, scales, strict=True)
        ]
        batch = [
            xs[0] if axis is None else np.stack(xs, axis)
            for xs, axis in zip(zip(*examples, strict=True), axes, strict=True)
        ]
        ours = af.tree.leaves(af.vmap(function, axes, -1)(*af.device_put(batch)))
        each = [af.tree.leaves(function(*af.device_put(example))) for example in examples]
        for result, *expected in zip(ours, *af.device_get(each), strict=True):
            assert_same(result, np.stack(expected, -1), ulps=16, scale=1, label=str(axes))


COMPILED = [
    "gather",
    "moving window",
    "scatter set",
    "scatter max",
    "prod",
    "sort",
    "irfft",
    "scan",
]
COMPILED += ["updates in a loop", "checkpoint", "tall qr real", "eigh complex_"]


@pytest.mark.parametrize("name", COMPILED)
def test_batched_gradients_compile(backend, name):
    function, inputs = CASES[name]

    def loss(*values):
        return sum(
            xp.sum(abs(x) ** 2 * xp.arange(x.size).reshape(x.shape))
            for x in af.tree.leaves(function(*values))
        )

    gradients = af.vmap(af.grad(loss, tuple(range(len(inputs)))))
    batch = [np.stack([x, x * 1.1]) for x in inputs]
    ours = af.jit(gradients)(*batch)
    ulps = 128 if "qr" in name or "eigh" in name else 16  # a GPU has another library for these
    with af.use_backend("cpu"):
        for result, expected in zip(ours, gradients(*af.device_put(batch)), strict=True):
            assert_same(result, expected, ulps, scale=float(abs(expected).max()))
