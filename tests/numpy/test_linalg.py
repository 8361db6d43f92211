"""numpy.linalg and scipy.linalg, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg
from factorisations import adjoint, assert_as_good_as_lapack, hard_matrices
from support import DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp
from afarray.scipy import linalg as our_scipy

LAPACK = ["float32", "float64", "complex64", "complex128"]
# The longest stack takes the CPU's path for many small matrices.
SQUARES = [(1, 1), (4, 4), (2, 3, 5, 5), (30, 3, 3), (0, 0), (2, 0, 0), (0, 3, 3)]
OBLONGS = [*SQUARES, (5, 3), (3, 5), (2, 6, 2), (2, 2, 6), (3, 0), (0, 3)]
CLOSE = {"ulps": 100, "scale": 4}


def regular(shape, dtype, seed=0):
    """Return well-conditioned matrices, in whose elimination rows are exchanged."""
    noise = sample(shape, dtype, seed)
    if noise.dtype.kind in "iu":
        return (noise % 2 + 9 * np.eye(*shape[-2:])[::-1]).astype(dtype)
    return (noise / max(*shape[-2:], 1) + 3 * np.roll(np.eye(*shape[-2:]), 1, 0)).astype(dtype)


def definite(shape, dtype):
    a = regular(shape, dtype) / 3
    return a @ adjoint(a)


def with_rubbish(a):
    """Put NaN above the diagonal, where nothing may read."""
    return np.where(np.tri(a.shape[-1], dtype=bool), a, np.nan).astype(a.dtype)


def for_scipy(program):
    return lambda xp, *arrays: program(scipy.linalg if xp is np else our_scipy, *arrays)


def assert_orthonormal(q):
    product = adjoint(q) @ q
    assert_same(
        product, np.broadcast_to(np.eye(q.shape[-1], dtype=q.dtype), product.shape), **CLOSE
    )


def check_qr(a, mode=lambda function: function):
    for form in ("reduced", "complete"):
        q, r = af.device_get(mode(lambda a, form=form: xp.linalg.qr(a, form))(xp.asarray(a)))
        model = np.linalg.qr(a, form)
        assert (q.shape, q.dtype) == (model.Q.shape, model.Q.dtype)
        assert_same(abs(r), abs(model.R), **CLOSE)
        assert not np.tril(r, -1).any()
        assert_orthonormal(q)
        assert_same(q @ r, a.astype(q.dtype), **CLOSE)


def check_svd(a, mode=lambda function: function, hermitian=False):
    for full in (True, False):
        decompose = mode(lambda a, full=full: xp.linalg.svd(a, full, hermitian=hermitian))
        u, s, vh = af.device_get(decompose(xp.asarray(a)))
        model, count = np.linalg.svd(a, full), s.shape[-1]
        assert (u.shape, u.dtype, vh.shape) == (model.U.shape, model.U.dtype, model.Vh.shape)
        assert_same(s, model.S, **CLOSE)
        assert_orthonormal(u)
        assert_orthonormal(adjoint(vh))
        rebuilt = u[..., :count] * s[..., None, :] @ vh[..., :count, :]
        assert_same(rebuilt, a.astype(u.dtype), **CLOSE)
    check(lambda xp, a: xp.linalg.svdvals(a), a, mode=mode, **CLOSE)


def check_eigh(a, mode=lambda function: function):
    values, vectors = af.device_get(mode(xp.linalg.eigh)(xp.asarray(with_rubbish(a))))
    assert_same(values, np.linalg.eigvalsh(a), **CLOSE)
    assert_orthonormal(vectors)
    assert_same(a @ vectors, vectors * values[..., None, :], **CLOSE)


def check_eig(a, mode=lambda function: function):
    values, vectors = af.device_get(mode(xp.linalg.eig)(xp.asarray(a)))
    assert values.dtype == np.result_type(a.dtype, 1j)
    assert_same(np.sort(abs(values)), np.sort(abs(np.linalg.eigvals(a))), **CLOSE)
    assert_same(np.linalg.norm(vectors, axis=-2), np.ones_like(values.real), **CLOSE)
    assert_same(a @ vectors, vectors * values[..., None, :], **CLOSE)


@pytest.mark.parametrize("dtype", [*LAPACK, "int8", "uint64"])
@pytest.mark.parametrize("shape", SQUARES, ids=str)
def test_square_systems(shape, dtype):
    def program(xp, a, vector, matrix, stack):
        return [
            [xp.linalg.solve(a, b) for b in (vector, matrix, stack, matrix[:, :0])],
            [xp.linalg.inv(a), xp.linalg.inv(a.mT[..., ::-1])],
            [xp.linalg.det(a), *xp.linalg.slogdet(a)],
            [xp.linalg.matrix_power(a, n) for n in (-3, -1, 0, 1, 2)],
        ]

    side = shape[-1]
    sides = sample(side, dtype), sample((side, 2), dtype), sample((2, *shape[:-1], 3), "float32")
    check(program, regular(shape, dtype), *sides, **CLOSE)
    check_eig(regular(shape, dtype))


@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize("shape", SQUARES, ids=str)
def test_hermitian_matrices(shape, dtype):
    def program(xp, lower):
        return [
            xp.linalg.cholesky(lower),
            xp.linalg.cholesky(lower.mT, upper=True),
            xp.linalg.eigvalsh(lower),
            xp.linalg.eigvalsh(lower.mT, "U"),
        ]

    check(program, np.tril(definite(shape, dtype)), **CLOSE)
    indefinite = regular(shape, dtype) / 2 + adjoint(regular(shape, dtype)) / 2
    check_eigh(indefinite)
    check_svd(indefinite, hermitian=True)


def test_symmetrize_input():
    a = np.array([[4.0, 2.0], [0.0, 3.0]])
    even = (a + a.T) / 2
    assert_same(xp.linalg.cholesky(a, symmetrize_input=True), np.linalg.cholesky(even), 4)
    assert_same(xp.linalg.eigvalsh(a, symmetrize_input=True), np.linalg.eigvalsh(even), 4)


@pytest.mark.parametrize("dtype", [*LAPACK, "int16"])
@pytest.mark.parametrize("shape", OBLONGS, ids=str)
def test_oblong_matrices(shape, dtype):
    a = regular(shape, dtype)
    check_qr(a)
    check_svd(a)
    check(lambda xp, a: abs(xp.linalg.qr(a, "r")), a, **CLOSE)
    assert_same(xp.linalg.pinv(a), np.linalg.pinv(1.0 * a), **CLOSE)
    assert_same(xp.linalg.matrix_rank(a), np.full(shape[:-2], min(shape[-2:])))
    if len(shape) == 2:
        for b in (sample(shape[0], dtype), sample((shape[0], 2), dtype)):
            check(lambda xp, a, b: xp.linalg.lstsq(a, b), a, b, **CLOSE)


def test_deficient_rank():
    def program(xp, a, b):
        square = a.T @ a
        return [
            xp.linalg.lstsq(a, b),
            xp.linalg.lstsq(a, b, 0.9),
            xp.linalg.lstsq(a[:, :2], b, -1),
            xp.linalg.pinv(a, rtol=None),
            xp.linalg.pinv(a, rcond=0.9),
            xp.linalg.pinv(square, rtol=1e-9, hermitian=True),
            xp.linalg.pinv(0 * a),
            xp.linalg.matrix_rank(a),
            xp.linalg.matrix_rank(square, hermitian=True),
            xp.linalg.matrix_rank(xp.stack([a, a]), tol=xp.asarray([1e-9, 1e9])),
            xp.linalg.matrix_rank(a, rtol=0.9),
        ]

    a, b = sample((6, 2), "float64") @ sample((2, 4), "float64", 1), sample(6, "float64")
    check(program, a, b, **CLOSE)
    assert [int(xp.linalg.matrix_rank(x)) for x in ([0, 0], [0, 2], 3.0)] == [0, 1, 1]
    x, residuals, _, _ = xp.linalg.lstsq(a, b, numpy_resid=False)
    assert_same(residuals, [((a @ np.asarray(x) - b) ** 2).sum()], **CLOSE)


@pytest.mark.parametrize("dtype", DTYPES)
def test_norms(dtype):
    def program(xp, x):
        norm, vector_norm, matrix_norm = (
            xp.linalg.norm,
            xp.linalg.vector_norm,
            xp.linalg.matrix_norm,
        )
        results = [norm(x), norm(x, keepdims=True), norm(x[0, 0, 0]), norm(x[:0]), vector_norm(x)]
        for order in (0, 1, 2, 3, -1, 0.5, np.inf, -np.inf):
            results += [norm(x[0, 0], order), norm(x, order, 1, True)]
            results += [vector_norm(x, ord=order, axis=(2, 0), keepdims=True)]
        singular_orders = () if dtype == "float16" else ("nuc", 2, -2)
        for order in ("fro", 1, -1, np.inf, -np.inf, *singular_orders):
            results += [norm(x[0], order), norm(x, order, (2, 0), True), matrix_norm(x, ord=order)]
        return results

    check(program, sample((2, 3, 4), dtype), ulps=16, scale=4)


@pytest.mark.parametrize("dtype", LAPACK)
def test_cond(dtype):
    orders = (None, 2, -2, 1, -1, np.inf, "fro")
    check(lambda xp, a: [xp.linalg.cond(a, p) for p in orders], regular((2, 4, 4), dtype), **CLOSE)
    check(lambda xp, a: [xp.linalg.cond(a, p) for p in (None, 1)], np.zeros((2, 2), dtype))


def test_determinant_survives_its_partial_products():
    stack = np.stack([np.diag([1e200, 1e200, 1e-200, -1e-200]), np.diag([1e200, 1e200, 0, 1])])
    check(lambda xp, a: [xp.linalg.det(a), *xp.linalg.slogdet(a)], stack, ulps=4000, scale=1)


def test_tensors_and_chains():
    def program(xp, a, b, tall):
        return [
            xp.linalg.tensorinv(a.reshape(2, 3, 6)),
            xp.linalg.tensorinv(a.reshape(6, 3, 2), 1),
            xp.linalg.tensorsolve(a.reshape(2, 3, 3, 2), b.reshape(2, 3)),
            xp.linalg.tensorsolve(a.reshape(6, 2, 3), b.reshape(2, 3), axes=(0,)),
            xp.linalg.multi_dot([a, b]),
            xp.linalg.multi_dot([b, a, b]),
            xp.linalg.multi_dot([tall, tall.T, a, tall, tall.T, b]),
            xp.linalg.multi_dot([b, tall, tall.T, a]),
            xp.linalg.matrix_power(a / 3, 13),
        ]

    check(program, regular((6, 6), "f8"), sample(6, "f8"), sample((6, 2), "f8"), **CLOSE)


SINGULAR, NOT_NUMBERS = np.array([[1.0, 2.0], [2.0, 4.0]]), np.full((2, 2), np.nan)
MISTAKES = {
    "singular solve": lambda m: m.solve(SINGULAR, np.ones(2)),
    "singular in a stack": lambda m: m.inv(np.stack([np.eye(2)] * 20 + [SINGULAR])),
    "singular power": lambda m: m.matrix_power(SINGULAR, -1),
    "indefinite": lambda m: m.cholesky(-np.eye(2)),
    "vector": lambda m: m.inv(np.ones(2)),
    "oblong": lambda m: m.det(np.ones((2, 3))),
    "oblong eigh": lambda m: m.eigh(np.ones((2, 3))),
    "oblong power": lambda m: m.matrix_power(np.ones((2, 3)), 2),
    "fractional power": lambda m: m.matrix_power(np.eye(2), 1.5),
    "float16": lambda m: m.inv(np.eye(2, dtype="f2")),
    "right side": lambda m: m.solve(np.eye(2), np.ones(3)),
    "scalar right side": lambda m: m.solve(np.eye(2), 1.0),
    "lstsq rows": lambda m: m.lstsq(np.eye(2), np.ones(3)),
    "qr mode": lambda m: m.qr(np.eye(2), "thin"),
    "triangle": lambda m: m.eigh(np.eye(2), "X"),
    "svd of NaN": lambda m: m.svd(NOT_NUMBERS),
    "pinv of NaN": lambda m: m.pinv(NOT_NUMBERS),
    "cond of NaN": lambda m: m.cond(NOT_NUMBERS),
    "norm of NaN": lambda m: m.norm(NOT_NUMBERS, 2),
    "nuclear norm of NaN": lambda m: m.matrix_norm(NOT_NUMBERS, ord="nuc"),
    "indefinite beside NaN": lambda m: m.cholesky(np.stack([NOT_NUMBERS, -np.eye(2)])),
    "eig of NaN": lambda m: m.eigvals(NOT_NUMBERS),
    "two tolerances": lambda m: m.matrix_rank(np.eye(2), rtol=1, tol=1),
    "vector order": lambda m: m.norm(np.ones(2), "fro"),
    "matrix order": lambda m: m.norm(np.eye(2), 3),
    "norm axes": lambda m: m.norm(np.ones((2, 2, 2)), 2),
    "empty cond": lambda m: m.cond(np.ones((0, 0))),
    "short chain": lambda m: m.multi_dot([np.eye(2)]),
    "tensorinv": lambda m: m.tensorinv(np.eye(2), 0),
    "tensorsolve": lambda m: m.tensorsolve(np.ones((2, 3)), np.ones(2)),
    "cross": lambda m: m.cross(np.ones(2), np.ones(2)),
    "outer": lambda m: m.outer(np.eye(2), np.ones(2)),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_raise_what_numpy_raises(name):
    with pytest.raises((TypeError, ValueError)) as expected:
        MISTAKES[name](np.linalg)
    with pytest.raises(expected.type):
        MISTAKES[name](xp.linalg)


def test_nan_is_passed_on_where_numpy_passes_it_on():
    a = np.array([[-2, 0], [1, np.nan]])
    check(lambda xp, a: [*xp.linalg.slogdet(a), xp.linalg.det(a), xp.linalg.cond(a, 1)], a)
    assert xp.isnan(xp.linalg.cholesky(abs(a))).all()


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_large_matrices_on_the_host(dtype):
    def eagerly(function, a):
        return function(a)

    hermitian = hard_matrices(50, 50, dtype, hermitian=True)
    assert_as_good_as_lapack("eigh", hermitian, run=eagerly)
    for shape, mode in (((70, 40), "reduced"), ((70, 40), "complete"), ((40, 70), "reduced")):
        a = hard_matrices(*shape, dtype)
        assert_as_good_as_lapack("qr", a, mode, run=eagerly)
        assert_as_good_as_lapack("svd", a, mode == "complete", run=eagerly)
        check(
            lambda xp, a: [xp.linalg.qr(a, "r"), xp.linalg.svdvals(a)],
            sample(shape, dtype),
            **CLOSE,
        )
    stack = definite((3, 50, 50), dtype)
    stack[1, 30, 2], stack[2, 9, 9] = np.inf, np.nan
    for name in ("cholesky", "eigvalsh"):
        results = af.jit(getattr(xp.linalg, name))(stack)
        assert_same(results[0], getattr(np.linalg, name)(stack[0]), **CLOSE)
        assert xp.isnan(results[1:]).all()


def test_raw_qr_is_refused():
    with pytest.raises(NotImplementedError, match="raw"):
        xp.linalg.qr(np.eye(2), "raw")


@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize("right", [(4,), (4, 3)], ids=str)
def test_scipy_solves(right, dtype):
    def program(linalg, a, b):
        results = [
            linalg.solve_triangular(a, b, trans, lower, unit)
            for trans in (0, "T", 2)
            for lower in (False, True)
            for unit in (False, True)
        ]
        for lower in (False, True):
            results += [linalg.cholesky(a, lower), linalg.cho_solve(linalg.cho_factor(a, lower), b)]
        return results

    check(for_scipy(program), definite((4, 4), dtype), sample(right, dtype), **CLOSE)


def test_scipy_solves_stacks():
    a, b = np.triu(definite((30, 3, 3), "f8")), sample((30, 3, 2), "f8")
    assert_same(our_scipy.solve_triangular(a, b), np.linalg.solve(a, b), **CLOSE)
    assert_same(our_scipy.solve_triangular(a[0], b), np.linalg.solve(a[0], b), **CLOSE)
    assert_same(our_scipy.solve_triangular(a, b[..., 0]), np.linalg.solve(a, b)[..., 0], **CLOSE)


def test_scipy_mistakes():
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        our_scipy.solve_triangular(np.zeros((2, 2)), np.ones(2))
    with pytest.raises(ValueError, match="infs or NaNs"):
        our_scipy.cho_solve((np.eye(2), True), NOT_NUMBERS)
    with pytest.raises(ValueError, match="trans"):
        our_scipy.solve_triangular(np.eye(2), np.ones(2), "H")
    assert xp.isnan(our_scipy.cho_solve((np.eye(2), True), NOT_NUMBERS, check_finite=False)).all()


@pytest.mark.parametrize("dtype", LAPACK)
def test_expm(dtype):
    a = sample((4, 5, 5), dtype)
    rotations = (a - adjoint(a)) * np.array([0, 1e-3, 0.3, 4], dtype)[:, None, None]
    for x in (rotations, a[0] / 3, a[0, :1, :1], a[0, :0, :0]):
        check(for_scipy(lambda linalg, x: linalg.expm(x)), x, **CLOSE)


def test_expm_limits_its_squarings_only_under_a_trace():
    stiff = np.array([[-1e6, 1e6], [1e6, -1e6]])
    assert_same(our_scipy.expm(stiff), np.full((2, 2), 0.5), ulps=2e6)  # the matrix's norm
    assert xp.isnan(af.jit(lambda a: our_scipy.expm(a, max_squarings=2))(stiff)).all()


# The sides of 40 pass the 32 at which GPU libraries change method, and our own block of rows.
@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize("batch", [(), (2, 2)], ids=str)
@pytest.mark.parametrize("side", [5, 40])
def test_factorisations_on_each_backend(backend, side, batch, dtype):
    for shape in ((side, side - 2), (side - 2, side)):
        a = regular((*batch, *shape), dtype)
        check_qr(a, af.jit)
        check_svd(a, af.jit)
    hermitian = definite((*batch, side, side), dtype)
    check_eigh(hermitian, af.jit)
    factor = af.jit(xp.linalg.cholesky)(xp.asarray(with_rubbish(hermitian)))
    assert_same(factor, np.linalg.cholesky(hermitian), **CLOSE)
    b = sample((*batch, side, 3), dtype)
    for lower, unit in ((True, False), (False, False), (True, True), (False, True)):
        solve = af.jit(lambda a, b, at=(0, lower, unit): our_scipy.solve_triangular(a, b, *at))
        triangle = np.tril(hermitian) if lower else np.triu(hermitian)
        triangle = np.where(np.eye(side, dtype=bool) & unit, 1, triangle)
        assert_same(solve(hermitian, b), np.linalg.solve(triangle, b), **CLOSE)


@pytest.mark.parametrize("dtype", LAPACK)
@pytest.mark.parametrize("shape", [(5, 5), (2, 2, 5, 5)], ids=str)
def test_eig_on_each_backend(backend, shape, dtype):
    check_eig(regular(shape, dtype), af.jit)


# A GPU takes a short stack of large matrices one at a time.
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((5, 5), "complex128"),
        ((2, 2, 5, 5), "float32"),
        ((2, 2, 5, 5), "complex64"),
        ((300, 300), "float64"),
        ((2, 300, 300), "complex64"),
    ],
    ids=str,
)
def test_solve_on_each_backend(backend, shape, dtype):
    a, b = regular(shape, dtype), sample((*shape[:-1], 2), dtype)
    check(lambda xp, a, b: xp.linalg.solve(a, b), a, b, mode=af.jit, **CLOSE)


def test_large_cholesky_on_each_backend(backend):
    check(lambda xp, a: xp.linalg.cholesky(a), definite((2, 300, 300), "f8"), mode=af.jit, **CLOSE)


def test_compositions_on_each_backend(backend):
    def program(xp, a, b):
        linalg = xp.linalg
        return [
            [linalg.det(a), *linalg.slogdet(a), linalg.inv(a), linalg.cond(a)],
            [linalg.pinv(a), *linalg.lstsq(a[:, :3], b), linalg.matrix_rank(a)],
            [linalg.norm(a), linalg.norm(a, 1), linalg.norm(a, "nuc"), linalg.matrix_power(a, 3)],
        ]

    check(program, regular((4, 4), "float32"), sample(4), mode=af.jit, **CLOSE)


def test_scipy_on_each_backend(backend):
    def program(linalg, a, b):
        return linalg.expm(-8 * a), linalg.cho_solve(linalg.cho_factor(a), b)

    check(for_scipy(program), definite((20, 20), "float32"), sample(20), mode=af.jit, **CLOSE)


def test_failures_on_each_backend(backend):
    good = definite((2, 2), "float64")
    stack = xp.asarray(np.stack([good, SINGULAR, [[1, 0], [np.inf, 1]]]))
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        xp.linalg.inv(stack)
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        xp.linalg.cholesky(-stack[0])

    def program(a):
        linalg = xp.linalg
        return (
            linalg.inv(a),
            linalg.cholesky(a),
            linalg.svdvals(a),
            linalg.eigvalsh(a),
            linalg.det(a),
        )

    inverse, factor, singular_values, eigenvalues, determinant = af.device_get(
        af.jit(program)(stack)
    )
    assert_same(inverse[0], np.linalg.inv(good), **CLOSE)
    assert_same(factor[0], np.linalg.cholesky(good), **CLOSE)
    assert not np.isfinite(inverse[1]).all()
    assert np.isnan(factor[1:]).all()
    assert determinant[1] == 0
    for spectrum in (singular_values, eigenvalues):
        assert np.isfinite(spectrum[:2]).all()
        assert np.isnan(spectrum[2]).all()


def test_explain_names_the_work_done_on_the_host(real_backend):
    def program(a):
        return xp.linalg.solve(a, xp.sort(a)), xp.fft.rfft(a), xp.linalg.svdvals(a)

    report = af.explain(program, xp.asarray(regular((4, 4), "float32")))
    assert len(report.library_calls) == 6
    on_opencl = real_backend.backend == af.Backend.OPENCL
    assert report.host_work == (("svdvals(float32[4, 4])",) if on_opencl else ())


def assert_slope(function, a):
    """Compare a gradient with a central difference, in a random direction."""
    direction = sample(a.shape, a.dtype, 7)

    def total(a):
        result = function(a)
        return (result * sample(result.shape, a.dtype, 8)).real.sum()

    ahead, behind = (float(total(xp.asarray(a + step * direction))) for step in (1e-6, -1e-6))
    slope = (np.asarray(af.grad(total)(xp.asarray(a))) * direction).real.sum()
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_det_has_a_derivative_at_singular_matrices(dtype):
    first_column_zero = sample((3, 3), dtype) * [0, 1, 1]
    for a in (regular((2, 3, 3), dtype), SINGULAR, first_column_zero, np.ones((3, 3)), [[0]]):
        assert_slope(xp.linalg.det, np.asarray(a, dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_det_has_a_second_derivative_at_singular_matrices(dtype):
    def by_cofactors(a):
        return xp.cross(a[0], a[1]) @ a[2]

    for a in (np.zeros((3, 3)), np.ones((3, 3)), np.eye(3), np.eye(3, k=1), sample((3, 3))):
        a = xp.asarray(a, dtype)
        assert_same(af.hessian(xp.linalg.det)(a), af.hessian(by_cofactors)(a), ulps=16, scale=1)
    expected = np.fliplr(np.diag([1, -1, -1, 1])).reshape(2, 2, 2, 2).astype(dtype)
    assert_same(af.hessian(xp.linalg.det)(SINGULAR.astype(dtype)), expected, ulps=16, scale=1)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(4, 2), (2, 4), (3, 3)], ids=str)
def test_least_squares_has_a_derivative_at_equal_singular_values(shape, dtype):
    for a in (np.eye(*shape, dtype=dtype), regular(shape, dtype)):
        assert_slope(xp.linalg.pinv, a)
        assert_slope(lambda a: xp.linalg.lstsq(a, xp.exp(a[:, 0]))[0], a)
