"""Hard matrices, and checks of factorisations by their residuals.

Run as a script, it checks each of OpenCL's kernels on matrices small enough for Oclgrind.
"""

import sys

import numpy as np
from poor_device import impoverish
from support import sample

import afarray as af
import afarray.numpy as xp


def adjoint(a):
    return a.conj().mT


def hard_matrices(rows, columns, dtype, hermitian=False):
    """Return one each: ill-conditioned, of half rank, clustered, graded, huge, tiny and zero."""
    rank, limits = min(rows, columns), np.finfo(dtype)
    wide, steps = np.result_type(dtype, "f8"), np.arange(rank)
    u = np.linalg.qr(sample((rows, rank), wide, 1)).Q
    v = u if hermitian else np.linalg.qr(sample((columns, rank), wide, 2)).Q
    spectra = (
        np.geomspace(1, limits.eps, rank),
        steps < rank / 2,
        (-1) ** steps + steps * limits.eps,
    )
    made = [u * spectrum @ adjoint(v) for spectrum in spectra]
    graded = made[2] * np.geomspace(1, 1e-5, rows)[:, None] * np.geomspace(1, 1e-5, columns)
    extremes = [made[0] * float(limit) ** 0.75 for limit in (limits.max, limits.smallest_normal)]
    return np.stack([*made, graded, *extremes, 0 * graded]).astype(dtype)


def _largest(x):
    return abs(x).max((-2, -1))


def _errors(a, rebuilt, *unitary):
    """List the residual, relative to `a`, and each factor's distance from being orthonormal."""
    residual = _largest(rebuilt - a) / np.where(_largest(a), _largest(a), 1)
    return [residual, *(_largest(adjoint(q) @ q - np.eye(q.shape[-1])) for q in unitary)]


def _qr(a, q, r):
    assert not np.tril(r, -1).any()
    return _errors(a, q @ r, q)


def _svd(a, u, s, vh):
    assert (np.diff(s, append=0) <= 0).all()
    rank = s.shape[-1]
    return _errors(a, u[..., :rank] * s[..., None, :] @ vh[..., :rank, :], u, adjoint(vh))


def _eigh(a, values, vectors):
    assert (np.diff(values) >= 0).all()
    return _errors(a, vectors * values[..., None, :] @ adjoint(vectors), vectors)


def _inv(a, inverse):
    return [_largest(a @ inverse - np.eye(a.shape[-1])) / _largest(a) / _largest(inverse)]


_ERRORS = {
    "qr": _qr,
    "svd": _svd,
    "eigh": _eigh,
    "inv": _inv,
    "cholesky": lambda a, low: _errors(a, low @ adjoint(low)),
}


def assert_as_good_as_lapack(name, a, *options, run=lambda function, a: af.jit(function)(a)):
    """NumPy works in double precision, so its errors in that, as epsilons, are the measure."""

    def errors(a, results):
        results = results if isinstance(results, tuple | list) else [results]
        wide = (x.astype(np.result_type(x, "f8")) for x in (a, *map(np.asarray, results)))
        return np.max(_ERRORS[name](*wide)) / np.finfo(a.dtype).eps

    wide = a.astype(np.result_type(a, "f8"))
    ours = errors(a, run(lambda a: getattr(xp.linalg, name)(a, *options), a))
    assert ours <= 4 * errors(wide, getattr(np.linalg, name)(wide, *options)) + 8


def shorten_the_long_side(setattr=setattr):
    """Have the active OpenCL device reduce even small matrices before the host gets them."""
    library = sys.modules[af.devices()[0]._driver._plan_call.__module__]
    setattr(library.reflections, "_LONG_SIDE", 8)


if __name__ == "__main__":
    impoverish(["float64"])
    shorten_the_long_side()

    assert_as_good_as_lapack("inv", sample((35, 35), "float32"))
    small = sample((2, 10, 10), "complex64")
    for name in ("cholesky", "eigh"):
        assert_as_good_as_lapack(name, small @ adjoint(small))
    assert_as_good_as_lapack("qr", sample((260, 3), "complex64"))
    print("all agree")
