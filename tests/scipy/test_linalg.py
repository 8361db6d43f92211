"""`afarray.scipy.linalg` against SciPy, or against the definition where factors are not unique."""

import numpy as np
import pytest
import scipy.linalg
from scipy_sweeps import assert_close, comparer
from support import sample

import afarray as af
from afarray.scipy import linalg

compare = comparer("linalg")
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
pytestmark = pytest.mark.usefixtures("numpy_only")


def adjoint(a):
    return np.asarray(a).conj().swapaxes(-1, -2)


def definite(size, dtype="float64", seed=0):
    a = sample((size, size), dtype, seed)
    return a @ adjoint(a) + size * np.eye(size, dtype=dtype)


@each_dtype
@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (2, 3, 5), (0, 0)])
def test_factors_of_any_shape(shape, dtype):
    a = sample(shape, dtype)
    for options in ({}, {"permute_l": True}, {"p_indices": True}):
        compare("lu", a, **options)
    compare("lu_factor", a)
    compare("svd", a, compute_uv=False)
    for mode in ("full", "economic", "r"):
        compare("qr", a, mode=mode)
        compare("qr", a, mode=mode, pivoting=True)
    if a.size:
        compare("polar", a)
        compare("polar", a, "left")
        side = "left" if shape[-2] < shape[-1] else "right"
        assert_close(linalg.polar(a, side, method="qdwh"), linalg.polar(a, side))


@each_dtype
@pytest.mark.parametrize("right", [(4,), (4, 2)])
def test_systems(right, dtype):
    a, b = sample((4, 4), dtype) / 2 + 3 * np.eye(4, dtype=dtype), sample(right, dtype, 1)
    for kind in (None, "sym", "her", "diagonal", "upper triangular", "lower triangular", "what"):
        np.fill_diagonal(a, a.diagonal().real)
        compare("solve", a, b, assume_a=kind)
        compare("solve", a, b, assume_a=kind, lower=True, transposed=a.dtype.kind == "f")
    compare("solve", definite(4, dtype), b, assume_a="pos")
    for trans in (0, 1, 2):
        compare("lu_solve", scipy.linalg.lu_factor(a[::-1]), b, trans)
    compare("inv", a)
    assert_close(linalg.det(a), np.linalg.det(a))


@each_dtype
def test_hermitian_eigenvalues(dtype):
    a, b = definite(4, dtype), definite(4, dtype, 1)
    compare("eigh", np.triu(a), lower=False, eigvals_only=True, subset_by_index=(1, 2))
    for kind in (1, 2, 3):
        (values, vectors), wanted = (m.eigh(a, b, type=kind) for m in (linalg, scipy.linalg))
        assert_close([values, abs(vectors)], [wanted[0], abs(wanted[1])], 1024)
    compare("eigh_tridiagonal", a[0].real, a[1, 1:].real, eigvals_only=True)


HARD = [np.roll(np.eye(4), 1, 0), np.eye(3, k=1) + np.eye(3), np.zeros((2, 2)), [[-4.0]]]


@pytest.mark.parametrize("a", [sample((6, 6), "float32"), sample((2, 5, 5), "complex128"), *HARD])
def test_schur_form_and_square_root(a):
    t, z = af.device_get(linalg.schur(a, "complex"))
    a, root = np.asarray(a, t.dtype), linalg.sqrtm(a)
    assert not np.tril(t, -1).any()
    assert_close([z @ t @ adjoint(z), root @ root], [a, a])
    assert_close(z @ adjoint(z), np.zeros_like(a) + np.eye(a.shape[-1], dtype=a.dtype))


@pytest.mark.parametrize("a", [sample((2, 7, 7), "float32"), np.ones((12, 12), "f4"), *HARD])
def test_the_real_schur_form_has_a_block_for_each_complex_pair(a):
    t, z = af.device_get(linalg.schur(a))
    diagonal, above, below = (np.diagonal(t, k, -2, -1) for k in (0, 1, -1))
    assert not np.tril(t, -2).any()
    assert not (below[..., 1:] * below[..., :-1]).any()
    assert (above * np.sign(below) < 0)[below != 0].all()
    assert not np.diff(diagonal)[below != 0].any()
    assert_close(z @ t @ adjoint(z), np.asarray(a))
    t, z = af.device_get(linalg.rsf2csf(t, z))
    assert not np.tril(t, -1).any()
    assert_close(z @ t @ adjoint(z), np.asarray(a, t.dtype))


@each_dtype
def test_functions_of_matrices(dtype):
    a, b, q = sample((4, 4), dtype), definite(3, dtype), sample((4, 3), dtype, 1)
    compare("hessenberg", a, True)
    compare("solve_sylvester", a, b, q, ulps=256)
    assert_close(linalg.sqrtm(b), scipy.linalg.sqrtm(b) + 0j)
    wanted = [x.astype(dtype) for x in scipy.linalg.expm_frechet(a, a.T)]
    assert_close(linalg.expm_frechet(a, a.T), wanted)


def test_patterns():
    c, r = sample(4, "complex128"), sample(3, "int64")
    for name in ("toeplitz", "hankel", "block_diag"):
        compare(name, c)
        compare(name, c, r)
    for name in ("circulant", "companion", "fiedler"):
        compare(name, sample((2, 4), "float64"))
    for mode in ("full", "same", "valid", "other"):
        compare("convolution_matrix", c, 2, mode)
        compare("convolution_matrix", r, 6, mode)
    compare("leslie", c.real, r)
    for name in ("dft", "hadamard", "helmert", "hilbert", "invhilbert"):
        compare(name, 4)
    for name in ("pascal", "invpascal"):
        assert_close(getattr(linalg, name)(4), getattr(scipy.linalg, name)(4) * 1.0)


def test_bad_matrices_raise_what_scipy_raises():
    for name in ("inv", "det", "lu", "qr", "svd", "eigh", "hessenberg", "polar"):
        compare(name, np.full((2, 2), np.nan))
    for name in ("inv", "det", "eigh", "hessenberg", "sqrtm"):
        compare(name, np.ones((2, 3)))
    compare("inv", np.ones((2, 2)))
    compare("solve", np.ones((2, 2)), np.ones(2))
    compare("solve", np.eye(2), np.ones(3))
    compare("eigh", np.eye(2), -np.eye(2))
    compare("companion", [0.0, 1.0])


PROGRAMS = {
    "lu": lambda a: linalg.lu(a[:, :2])[1],
    "lu_solve": lambda a: linalg.lu_solve(linalg.lu_factor(a[::-1]), a[0] ** 2, 1),
    "qr": lambda a: linalg.qr(a, pivoting=True)[1],
    "eigh": lambda a: linalg.eigh(a + a.T, a @ a.T)[0],
    "polar": lambda a: linalg.polar(a)[1],
    "hessenberg": linalg.hessenberg,
    "sqrtm": lambda a: linalg.sqrtm(a).real,
    "solve_sylvester": lambda a: linalg.solve_sylvester(a, a * a, a.T),
    "toeplitz": lambda a: linalg.toeplitz(a[0], a[1]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_gradients_of_a_batch(name):
    a, step = sample((3, 3), "float64") + 4 * np.eye(3), sample((3, 3), "float64", 1) * 1e-6
    loss = lambda a: (PROGRAMS[name](a) ** 3).sum()
    slopes = af.jit(af.vmap(af.grad(loss)))(np.stack([a.T, a]))
    np.testing.assert_allclose(2 * (slopes[1] * step).sum(), loss(a + step) - loss(a - step), 1e-6)
