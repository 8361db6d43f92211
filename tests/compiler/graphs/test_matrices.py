"""Small products and factorisations are generated where a library call would cost more."""

import numpy as np
import pytest
from factorisations import assert_as_good_as_lapack, hard_matrices
from outlines import CPU, GPU, assert_pass, loop_steps, rewritten
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax
from afarray.scipy.linalg import solve_triangular


def each(function):
    """Apply a function to each of its operands' rows, in a loop."""
    return lambda *stacks: lax.map(lambda rows: function(*rows), stacks)


def definite(shape, dtype):
    a = sample(shape, dtype)
    return a @ a.conj().mT + np.eye(shape[-1], dtype=dtype)


def factored(a, positive, b):
    triangles = [
        solve_triangular(positive, b, lower=lower, unit_diagonal=unit, check_finite=False)
        for lower, unit in ((True, False), (False, True))
    ]
    return xp.linalg.solve(a, b), xp.linalg.det(a), xp.linalg.cholesky(positive), *triangles


def test_a_tiny_substitution_is_written_out():
    assert_pass(
        "factorise",
        lambda a, b: solve_triangular(a, b, lower=True, check_finite=False),
        np.ones((99, 2, 2)),
        np.ones((99, 2, 1)),
        before="triangular_solve[99, 2, 1]",
        after="""
        divide[99, 1, 1]
        multiply[99, 1, 1]
        subtract[99, 1, 1]
        divide[99, 1, 1]
        concat[99, 2, 1]
        """,
    )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 3), (6, 6), (2, 1, 13, 13), (32, 32)], ids=str)
def test_factorisations_agree_with_lapack(shape, dtype):
    a, b = sample((2, *shape), dtype), sample((2, *shape[:-1], 2), dtype, seed=1)
    a += 3 * shape[-1] * np.eye(shape[-1], dtype=dtype)[::-1] / 8  # so that rows are exchanged
    inputs = a / 4, definite(a.shape, dtype), b
    assert not any(calls for _, calls in loop_steps(each(factored), *inputs))
    for expected, actual in zip(*rewritten(each(factored), *inputs), strict=True):
        assert_same(actual, expected, ulps=256, scale=abs(expected).max())


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
@pytest.mark.parametrize("shape", [(1, 1), (7, 4), (3, 5)], ids=str)
def test_qr_agrees_with_lapack(shape, mode, dtype):
    a = sample((1, 5, *shape), dtype)
    a[0, 0] *= np.sqrt(np.finfo(dtype).max) * 1e3
    a[0, 1], a[0, 2, :, 0], a[0, 3, 0, 0] = np.triu(a[0, 1]), 0, np.inf
    program = each(lambda a: xp.linalg.qr(a, mode))
    assert not any(calls for _, calls in loop_steps(program, a))
    for expected, actual in zip(*rewritten(program, a), strict=True):
        for ours, theirs in zip(actual[0], expected[0], strict=True):
            assert_same(ours, theirs, ulps=32, scale=np.nan_to_num(abs(theirs).max()))


@pytest.mark.parametrize("side", [3, 9])
def test_a_bad_matrix_spoils_only_its_own_results(side):
    a = definite((1, 6, side, side), "float64")
    a[0, 0, 0, -1] = np.nan  # which Cholesky does not read
    a[0, 1, :, 1] = 0
    a[0, 2, -1, -1] = -1
    a[0, 3, 0, 0], a[0, 4, -1, 0] = np.inf, np.nan
    program = each(lambda a: (xp.linalg.cholesky(a), xp.linalg.det(a), xp.linalg.inv(a)))
    expected, (factor, determinant, inverse) = rewritten(program, a)
    assert np.isnan(factor[0, 1:5]).all()
    assert_same(factor, expected[0], ulps=64, scale=1)
    assert_same(determinant, expected[1], ulps=256)
    assert determinant[0, 1] == 0
    assert np.isfinite(inverse[0, [0, 1, 2, 4, 5]]).all((1, 2)).tolist() == [0, 0, 1, 0, 1]


@pytest.mark.parametrize("side", [3, 13])
def test_compiled_solves_in_a_loop(backend, side):
    a, b = sample((2, side, side), "float64"), sample((2, side, 2), "float64")
    x = af.jit(each(xp.linalg.solve))(a, b)
    assert_same(a @ np.asarray(x), b, ulps=8 * side, scale=abs(x).max().item())


def test_many_small_solves_are_one_kernel(backend):
    a, b = sample((70, 4, 4), "float64"), sample((70, 4, 1), "float64")
    report, x = af.explain(xp.linalg.solve, a, b), af.jit(xp.linalg.solve)(a, b)
    assert (len(report.kernels), report.library_calls) == (1, ())
    assert_same(a @ np.asarray(x), b, ulps=32, scale=abs(x).max().item())


@pytest.mark.parametrize(
    ("target", "side", "calls"), [(CPU, 48, 0), (CPU, 128, 1), (GPU, 128, 0), (GPU, 512, 1)]
)
def test_only_large_products_in_a_loop_are_called(target, side, calls):
    def powers(a):
        return lax.fori_loop(0, 5, lambda _, x: x @ a, a)

    assert loop_steps(powers, np.ones((side, side), "float32"), target=target)[0][1] == calls


def generated(function, a):
    """Run on NumPy what a GPU's loop makes of a function."""
    assert not any(calls for _, calls in loop_steps(each(function), a[None], target=GPU))
    return [x[0] for x in rewritten(each(function), a[None], target=GPU)[1]]


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    "shape", [(1, 1), (2, 2), (5, 5), (9, 4), (3, 20), (13, 13), (32, 32)], ids=str
)
def test_rotations_are_as_good_as_lapack(shape, dtype):
    a = hard_matrices(*shape, dtype)
    assert_as_good_as_lapack("svd", a, shape[0] == 9, run=generated)
    if shape[0] == shape[1]:
        assert_as_good_as_lapack("eigh", hard_matrices(*shape, dtype, True), run=generated)


@pytest.mark.parametrize("side", [3, 9])
def test_rotations_end_on_bad_matrices(side):
    a = definite((4, side, side), "float32")
    a[0, 0, -1], a[1, -1, 0], a[2, 1, 1] = np.nan, np.nan, np.inf
    results = generated(lambda a: (*xp.linalg.eigh(a), *xp.linalg.svd(a)), a)
    for x, good in zip(results, [[0, 3]] * 2 + [[3]] * 3, strict=True):
        assert np.isfinite(x[good]).all() and np.isnan(np.delete(x, good, 0)).all()


@pytest.mark.parametrize(("name", "dtype"), [("eigh", "complex64"), ("svd", "float32")])
def test_many_small_spectra_need_no_library(backend, name, dtype):
    a = np.tile(hard_matrices(3, 3, dtype, name == "eigh"), (10, 1, 1))
    assert not af.explain(getattr(xp.linalg, name), a).library_calls
    assert_as_good_as_lapack(name, a)


@pytest.mark.parametrize(
    ("function", "before", "after"),
    [
        (lambda a: xp.linalg.qr(a, "r"), "qr[9, 9]", "qr_triangle[9, 9]"),
        (xp.linalg.eigvalsh, "eigh[9]", "eigvalsh[9]"),
        (lambda a: xp.linalg.svd(a).S, "svd[9, 9]", "svdvals[9]"),
        (lambda a: xp.linalg.qr(a[:, :4], "complete").R, "qr[9, 9]", "qr[9, 9]"),
    ],
)
def test_factors_that_nothing_reads_are_dropped(function, before, after):
    assert_pass("drop_factors", function, np.eye(9), before=before, after=after)
