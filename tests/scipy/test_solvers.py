"""`afarray.scipy.sparse.linalg` against dense solves."""

import numpy as np
import pytest
import scipy.sparse
from support import assert_same, sample

import afarray as af
import afarray.numpy as xp
from afarray.scipy import sparse
from afarray.scipy.sparse.linalg import LinearOperator, bicgstab, cg, gmres

each_solver = pytest.mark.parametrize("solver", [cg, bicgstab, gmres])
TIGHT, CLOSE = {"rtol": 1e-13}, {"ulps": 1e5, "scale": 1}


def system(solver, size=30, dtype="float64"):
    a = sample((size, size), dtype) / size**0.5 / 2 + np.diag(np.linspace(2, 5, size)).astype(dtype)
    return (a + a.conj().T if solver is cg else a), sample(size, dtype, 1)


@each_solver
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_every_form_of_matrix(numpy_only, solver, dtype):
    a, b = system(solver, dtype=dtype)
    function = lambda x: xp.asarray(a) @ x
    forms = [a, sparse.coo_array(a), scipy.sparse.csc_matrix(a), LinearOperator(a.shape, function)]
    jacobi = sparse.diags(1 / a.diagonal())
    for form, options in zip(
        [*forms, function], [{}, {"M": jacobi}, {"x0": b}, {"maxiter": 99}, {}], strict=True
    ):
        x, info = solver(form, b, **TIGHT, **options)
        assert info == 0
        assert_same(x, np.linalg.solve(a, b), **CLOSE)


@each_solver
def test_on_each_backend(backend, solver):
    a, b = system(solver, dtype="float32")
    x, info = af.jit(solver)(sparse.csr_array(a), b * np.float32(1e-25))
    assert info == 0
    assert np.linalg.norm(a @ (np.asarray(x) * 1e25) - b) < 2e-5 * np.linalg.norm(b)


@each_solver
def test_pytrees_and_the_ends_of_iteration(numpy_only, solver):
    tree = {"u": np.ones((2, 2)), "v": 3}
    x, _ = solver(lambda x: {"u": 2 * x["u"], "v": 3 * x["v"]}, tree, tol=1e-12)
    assert_same([*x["u"].ravel(), x["v"]], [0.5] * 4 + [1], **CLOSE)
    a, b = system(solver)
    assert solver(a, b, rtol=1e-15, maxiter=1)[1] == 1
    assert solver(a, b * np.nan)[1] == -1
    assert solver(a * 0, b)[1] != 0
    for right, start, options in ((b * 0, b, {}), (b, None, {"atol": 100})):
        x, info = solver(a, right, start, **options)
        assert not x.any() and info == 0
    assert_same(solver(np.eye(2), [[1], [2]])[0], [1.0, 2.0], ulps=4)


@each_solver
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_derivatives_are_those_of_a_dense_solve(numpy_only, solver, dtype):
    a, b = system(solver, 4, dtype)

    def derivatives(solve):
        loss = lambda t: (solve(a * t[0] + t[1] * t[1] * np.eye(4), b * t[2]) ** 2).sum().real
        t = np.array([1.0, 0.5, 2.0])
        orders = af.jit(af.grad(loss)), af.jacfwd(loss), af.hessian(loss), af.jacrev(af.grad(loss))
        return np.vstack([derivative(t) for derivative in orders])

    expected = derivatives(xp.linalg.solve)
    assert_same(derivatives(lambda a, b: solver(a, b, **TIGHT)[0]), expected, **CLOSE)


@each_solver
def test_batches(numpy_only, solver):
    a, b = system(solver, 6)
    rights = np.stack([b, 0 * b, a[0]])
    x, info = af.vmap(lambda b: solver(sparse.csr_array(a), b, **TIGHT))(rights)
    assert not info.any()
    assert_same(x, np.linalg.solve(a, rights.T).T, **CLOSE)


def test_mistakes():
    a, b = system(cg, 3)
    for error, call in [
        (ValueError, lambda: cg(a[:2], b)),
        (ValueError, lambda: cg(a, b[:2])),
        (ValueError, lambda: cg(a, b, b[:2])),
        (ValueError, lambda: cg(lambda x: x[:2], b)),
        (ValueError, lambda: gmres(a, b, restart=0)),
        (TypeError, lambda: cg(a, b, tol=1, rtol=1)),
        (NotImplementedError, lambda: cg(a, b, callback=print)),
    ]:
        with pytest.raises(error):
            call()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_one_cycle_of_gmres_is_stable_for_a_matrix_that_is_nearly_singular(backend, dtype):
    left, right = (np.linalg.qr(sample((60, 60), dtype, seed))[0] for seed in (0, 1))
    a = left * np.geomspace(1, 1e10, 60) @ right
    assert gmres(a, a.sum(1), restart=60, maxiter=1, **TIGHT)[1] == 0
