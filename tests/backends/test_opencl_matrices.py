"""Products and factorisations by OpenCL's own kernels, at sizes that take several blocks."""

import os
import subprocess
import sys

import numpy as np
import pytest
from factorisations import adjoint, assert_as_good_as_lapack, hard_matrices, shorten_the_long_side
from support import ROOT, assert_same, check, sample

import afarray as af
import afarray.numpy as xp

DTYPES = ["float32", "complex128"]


@pytest.fixture(autouse=True)
def opencl(need, monkeypatch, _start_on_the_cpu):
    with af.use_backend(need("opencl")):
        shorten_the_long_side(monkeypatch.setattr)
        yield


def test_tall_and_broadcast_products_need_no_other_kernel():
    def program(_, tall, stack):
        return tall.T @ tall, tall[:40] @ stack

    inputs = [sample(shape, "int32").astype("float32") for shape in ((9001, 20), (3, 20, 37))]
    check(program, *inputs, mode=af.jit)
    assert not af.explain(lambda *arrays: program(xp, *arrays), *inputs).kernels


@pytest.mark.parametrize("dtype", DTYPES)
def test_inverse_and_cholesky(dtype):
    a = hard_matrices(131, 131, dtype, hermitian=True)[[0, 2, 3]]
    assert_as_good_as_lapack("inv", a)
    assert_as_good_as_lapack("cholesky", a @ adjoint(a) + np.eye(131, dtype=dtype) / 1000)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "shape", "option"),
    [
        ("qr", (300, 35), "reduced"),
        ("qr", (70, 67), "complete"),
        ("qr", (33, 70), "reduced"),
        ("svd", (80, 35), True),
        ("svd", (9, 70), False),
        ("eigh", (70, 70), "L"),
    ],
    ids=str,
)
def test_reflections(name, shape, option, dtype):
    assert_as_good_as_lapack(name, hard_matrices(*shape, dtype, name == "eigh"), option)


def test_factors_that_are_not_read_change_no_others():
    def program(xp, a):
        return xp.linalg.qr(a, "r"), xp.linalg.svdvals(a), xp.linalg.eigvalsh(a[:35])

    check(program, sample((80, 35)), mode=af.jit, ulps=64, scale=10)


def test_a_bad_matrix_spoils_only_its_own_results():
    a = np.stack([np.eye(70, dtype="float32") + 0.125] * 4)
    a[1, 40, 3], a[2, 0, 0], a[3, 66] = np.nan, np.inf, 0

    def program(a):
        linalg = xp.linalg
        spectral = *linalg.qr(a), *linalg.eigh(a), *linalg.svd(a[..., :9], False)
        return linalg.cholesky(a), linalg.slogdet(a)[0], spectral

    factor, sign, spectral = af.device_get(af.jit(program)(a))
    assert np.isfinite(factor[0]).all() and np.isnan(factor[1:]).all()
    assert_same(sign[[0, 3]], np.float32([1, 0]))
    for x in spectral:
        assert np.isnan(x[1:3]).all() and np.isfinite(x[[0, 3]]).all()


def test_only_spectra_reach_the_host():
    def program(a):
        return xp.linalg.inv(a), xp.linalg.cholesky(a), xp.linalg.qr(a), xp.linalg.eigvalsh(a)

    assert af.explain(program, sample((40, 40))).host_work == ("eigvalsh(float32[40, 40])",)


def test_the_threads_of_a_group_never_race(need, tmp_path):
    """On a CPU these kernels have one thread to a group, and on Oclgrind several."""
    need("oclgrind")
    log, limits = tmp_path / "log", "--max-wgsize 4 --local-mem-size 4096".split()
    tool = ["oclgrind", "--build-options", "-cl-opt-disable", "--data-races", "--log", log]
    done = subprocess.run(
        [*tool, *limits, sys.executable, ROOT / "tests/helpers/factorisations.py"],
        env={**os.environ, "PYTHONPATH": str(ROOT), "AF_CACHE_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.stdout == "all agree\n", done.stderr
    assert not log.read_text()
