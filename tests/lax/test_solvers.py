"""`lax.linalg`, and solutions with implicit derivatives."""

import numpy as np
import pytest
import scipy.linalg
from against_jax import check_transformations, with_gradients
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray import lax

MATRIX = sample((3, 3), "float64") / 4 + 2 * np.eye(3)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_factorisations(like_jax, dtype):
    def program(lib, a):
        linalg, square = lib.lax.linalg, a[..., :3]
        vectors, values = linalg.eigh(square)
        full = a.mT @ a + np.diag(np.arange(5.0)) + a[:, :1]
        return (
            linalg.cholesky(square @ square.mT.conj() + square / 99),
            values,
            abs(vectors),
            linalg.eigh(square, lower=False, symmetrize_input=False)[1],
            [linalg.lu(x) for x in (a, square, a.mT)],
            linalg.lu_pivots_to_permutation(linalg.lu(a.mT)[1], 5),
            linalg.qr(a.mT, full_matrices=False),
            linalg.svd(a, compute_uv=False),
            [abs(x) for x in linalg.svd(a, full_matrices=False)],
            [linalg.hessenberg(x) for x in (full, square, a[:, :2, :2])],
            [linalg.tridiagonal(full, lower=lower) for lower in (True, False)],
            linalg.householder_product(a.mT, a[..., 0]),
            linalg.ormqr(a.mT, a[..., 0], a, left=False),
            linalg.ormqr(a.mT, a[..., 0], a.mT, transpose=True),
            linalg.triangular_solve(square, a, left_side=True, transpose_a=True, conjugate_a=True),
            linalg.triangular_solve(square, a.mT, lower=True, unit_diagonal=True),
            linalg.triangular_solve(square, a[..., 4], transpose_a=True),
        )

    # Compiled together, JAX 0.10's complex factorisations now and then give other results.
    like_jax(program, sample((2, 3, 5), dtype), ulps=2000, compiles=False)


def test_gradients_of_factorisations(like_jax):
    def program(lib, a):
        linalg = lib.lax.linalg
        return linalg.cholesky(a + 3 * np.eye(3)), linalg.lu(a[:, :2])[0], linalg.lu(a[:2])[0]

    like_jax(with_gradients(program), sample((3, 3), "float64") / 2)


def test_other_factorisations():
    values, left, right = map(np.asarray, lax.linalg.eig(MATRIX))
    assert_same(MATRIX @ right, right * values, ulps=50, scale=1)
    assert_same(MATRIX.T @ left, left * values.conj(), ulps=50, scale=1)
    whole = lax.linalg.eigh(MATRIX)[1]
    assert_same(lax.linalg.eigh(MATRIX, subset_by_index=(1, 3))[1], whole[1:])
    r, w = np.triu(MATRIX), MATRIX[0]
    expected = scipy.linalg.cholesky(r.T @ r + np.outer(w, w))
    assert_same(lax.linalg.cholesky_update(r, w), expected, ulps=20, scale=1)
    product = lax.linalg.symmetric_product(r, MATRIX, alpha=2, beta=1, symmetrize_output=True)
    assert_same(product, 2 * r @ r.T + np.tril(MATRIX) + np.tril(MATRIX, -1).T, ulps=4)
    assert np.isnan(lax.linalg.cholesky(-MATRIX)[0, 0])


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_pivoted_and_polar_factors(like_jax, dtype):
    def program(lib, a):
        linalg = lib.lax.linalg
        return linalg.qr(a, pivoting=True), linalg.qr(a.T, pivoting=True), linalg.qdwh(a)[:2]

    like_jax(program, sample((5, 3), dtype), ulps=2000)
    assert lax.linalg.qdwh(MATRIX)[3]
    assert [x.item() for x in lax.linalg.qdwh(MATRIX, max_iterations=1)[2:]] == [1, False]
    with pytest.raises(ValueError, match="as many rows"):
        lax.linalg.qdwh(MATRIX[:2])


def test_the_real_schur_form_on_each_backend(backend):
    a = np.stack([sample((5, 5)), np.ones((5, 5), "f4"), np.roll(np.eye(5, dtype="f4"), 1, 0)])
    t, z = af.device_get(lax.linalg.schur(a))
    assert_same(z @ t @ z.mT, a, ulps=50, scale=abs(a).max())
    assert_same(lax.linalg.schur(a, compute_schur_vectors=False)[0], t, ulps=50, scale=1)
    assert np.isnan(lax.linalg.schur(a[0] * np.nan)[0]).any()


@pytest.mark.parametrize("size", [1, 6])
def test_tridiagonal_systems_need_no_dominant_diagonal(numpy_only, size):
    below, middle, above = sample((3, size), "float64")
    middle[:-1], b = 0, sample((size, 2), "float64")
    matrix = np.diag(below[1:], -1) + np.diag(middle) + np.diag(above[:-1], 1)
    found = lax.linalg.tridiagonal_solve(below, middle, above, b)
    assert_same(found, np.linalg.solve(matrix, b), ulps=100, scale=1)
    slope = af.grad(lambda b: lax.linalg.tridiagonal_solve(below, middle, above, b).sum())(b)
    assert_same(slope, np.linalg.solve(matrix.T, np.ones_like(b)), ulps=100, scale=1)


def relax(matvec, b):
    """Solve by a loop that has no reverse-mode derivative. The diagonal must be near 2."""
    unsolved = lambda x: abs(matvec(x) - b).max() > 1e-14 * abs(b).max()
    return lax.while_loop(unsolved, lambda x: x + (b - matvec(x)) / 2, xp.zeros_like(b))


def linear_solve(a, b):
    return lax.custom_linear_solve(lambda x: a @ x, b, relax, relax)


def test_linear_solve(numpy_only):
    b = sample(3, "float64")
    assert_same(linear_solve(MATRIX, b), np.linalg.solve(MATRIX, b), ulps=200, scale=1)
    check_transformations(linear_solve, MATRIX, b)


def test_root_whose_tangent_solver_is_a_linear_solve(numpy_only):
    def root(a, b):
        search = lambda f, x: relax(lambda x: f(x) + b, b) + x
        tangent_solve = lambda g, y: lax.custom_linear_solve(g, y, relax, relax)
        return lax.custom_root(
            lambda x: a @ x + xp.sin(x) / 9 - b, xp.zeros(3), search, tangent_solve
        )

    check_transformations(root, MATRIX, sample(3, "float64"))


def test_trees_and_aux(mode):
    def cube_root(y):
        solve = lambda f, guess: ({"x": lax.stop_gradient(y) ** (1 / 3)}, 7)
        tangent_solve = lambda g, error: {"x": error["x"] / g({"x": 1.0})["x"]}
        f = lambda point: {"x": point["x"] ** 3 - y}
        point, aux = lax.custom_root(f, {"x": 1.0}, solve, tangent_solve, has_aux=True)
        halve = lambda matvec, b: ([b[0] / y], y)
        (x,), other = lax.custom_linear_solve(
            lambda x: [y * x[0]], [point["x"]], halve, None, True, True
        )
        return x, (aux, other)

    slope, aux = mode(af.grad(cube_root, has_aux=True))(8.0)
    assert_same(slope, -2 / 3 / 32, ulps=4)
    assert aux == (7, 8)


def test_bad_solvers(numpy_only):
    one_way = lambda b: lax.custom_linear_solve(lambda x: MATRIX @ x, b, relax).sum()
    assert np.isfinite(af.jacfwd(one_way)(xp.ones(3))).all()
    with pytest.raises(TypeError, match="transpose_solve"):
        af.grad(one_way)(xp.ones(3))
    with pytest.raises(TypeError, match=r"solve must return float64\[3\]"):
        lax.custom_linear_solve(lambda x: x, xp.ones(3), lambda _, b: b[1:])
