"""Matrix products."""

import pytest
from support import assert_same, check, sample

import afarray as af
import afarray.numpy as xp
from afarray.compiler import cost

SHAPES = [
    ((70, 33), (33, 130)),
    ((2, 3), (3, 2)),
    ((40,), (40,)),
    ((50, 40), (40,)),
    ((40,), (3, 40, 20)),
    ((3, 1, 20, 17), (2, 17, 30)),
    ((4, 20, 17), (17, 30)),
    ((5, 40_000), (40_000, 3)),
    ((17, 140_001), (140_001, 19)),
    ((0, 3), (3, 4)),
]


@pytest.mark.parametrize(("left", "right"), SHAPES, ids=str)
def test_shapes(backend, mode, left, right):
    a, b = (
        sample(shape, "int32", seed).astype("float32") for seed, shape in enumerate((left, right))
    )
    check(lambda _, a, b: a @ b, a, b, mode=mode)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "int64", "float16", "float64", "complex64", "complex128"]
)
def test_dtypes(backend, dtype):
    a, b = sample((33, 20), dtype), sample((20, 65), dtype, seed=1)
    check(lambda _, a, b: a @ b, a, b, mode=af.jit, ulps=4, scale=20)


@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16])
def test_halves_are_summed_in_float32(backend, mode, dtype):
    def program(a, b):
        return a @ b, xp.einsum("nij,nik->njk", b, a.mT, preferred_element_type=xp.float32)

    a, b = (sample(shape, "int8") % 7 for shape in ((2, 40, 3001), (2, 3001, 72)))
    exact, halves = a.astype("f4") @ b, [xp.asarray(x, dtype) for x in (a, b)]
    narrow, wide = mode(program)(*halves)
    assert_same(narrow.astype("f4"), exact.astype(dtype).astype("f4"))
    assert_same(wide, exact.mT)


@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16])
def test_tensor_cores_get_halves_as_they_are(need, dtype):
    def program(a, b):
        return a.T @ b, xp.matmul(a[8:], b.T, preferred_element_type=xp.float32)

    with af.use_backend(need("nvrtc")):
        report = af.explain(program, *[xp.ones((96, 96), dtype)] * 2)
    assert not report.kernels
    assert [call.partition("(")[0] for call in report.library_calls] == ["half_matmul"] * 2


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_a_cpu_fuses_what_follows_a_middling_product(dtype):
    def layer(xp, x, w):
        return xp.maximum(x @ w + 1, 0)

    def program(xp, x, w):
        h = layer(xp, x, w)
        return h @ w.T + x * 2, (x.T @ h).sum(1), x.T @ h - x.T @ (h + 1)

    x, w = ((sample(shape, "int32") % 3).astype(dtype) for shape in ((61, 300), (300, 70)))
    report = af.explain(lambda *arrays: layer(xp, *arrays), x, w)
    assert [kernel.summary[-6:] for kernel in report.kernels] == [") of 6"]
    assert not report.library_calls
    check(program, x, w, mode=af.jit, ulps=4)


@pytest.mark.parametrize(
    "program",
    [
        lambda xp, x, w, y: xp.where(y > 0, x.T @ w, 0),
        lambda xp, x, w, y: xp.where(y.ravel() > 0, (x.T @ w).ravel(), 0),
        lambda xp, x, w, y: (x.T @ w).T + 1,
    ],
    ids=["chosen", "flattened", "transposed"],
)
def test_a_middling_product_keeps_its_tiles_whatever_reads_it(program):
    shapes = (64, 20_000), (64, 40), (20_000, 40)
    arrays = [(sample(shape, "int32") % 3).astype("f8") for shape in shapes]
    report = af.explain(lambda *arrays: program(xp, *arrays), *arrays)
    assert " of 6," in report.kernels[0].summary + ","
    check(program, *arrays, mode=af.jit)


def test_views_reach_the_library_without_a_copy(backend, monkeypatch):
    monkeypatch.setattr(cost, "_TILED_BYTES", 0)

    def program(_, a, b):
        return [a.T @ b, a @ b.T, a.T @ b.T, a[5:30, 2:] @ b[1:-1]]

    a, b = sample((40, 40), "float64"), sample((40, 40), "float64", seed=1)
    check(program, a, b, mode=af.jit, ulps=4, scale=40)
    report = af.explain(lambda a, b: program(xp, a, b), a, b)
    assert (len(report.kernels), len(report.library_calls)) == (0, 4)
    check(lambda xp, a, b: xp.tanh(a[::-1, ::2] @ b[::2]), a, b, mode=af.jit, ulps=4, scale=40)


def test_dot_tensordot_and_outer(backend, mode):
    def program(xp, a, b):
        return [
            xp.dot(a, b),
            a.dot(2),
            xp.tensordot(a, b, ([2, 0], [1, 0])),
            xp.outer(a[0], b[0, 0]),
        ]

    check(program, sample((2, 3, 4), "int64"), sample((2, 4, 5), "int64"), mode=mode)
