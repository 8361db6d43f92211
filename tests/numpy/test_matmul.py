"""Matrix products."""

import pytest
from support import check, sample

import afarray as af
import afarray.numpy as xp

SHAPES = [
    ((70, 33), (33, 130)),
    ((2, 3), (3, 2)),
    ((40,), (40,)),
    ((50, 40), (40,)),
    ((40,), (3, 40, 20)),
    ((3, 1, 20, 17), (2, 17, 30)),
    ((4, 20, 17), (17, 30)),
    ((5, 40_000), (40_000, 3)),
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


def test_views_reach_the_library_without_a_copy(backend):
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
