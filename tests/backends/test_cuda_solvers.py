"""What the CUDA backend does around cuSOLVER, with NumPy in CuPy's place."""

import importlib

import numpy as np
import pytest
from support import assert_same, sample


@pytest.fixture
def solvers(monkeypatch):
    pytest.importorskip("cupy")
    module = importlib.import_module("afarray.backends.cuda.solvers")
    monkeypatch.setattr(module, "cupy", np)
    monkeypatch.setattr(module, "_JACOBI_COUNT", 4)

    def copy(device, a, failed, ways):
        if module.Copy.SPOILT in ways:
            return np.where(failed[0].reshape(-1, *[1] * (a.ndim - 1)), np.nan, a)
        failed[0] = ~np.isfinite(a).all((1, 2))
        return np.where(np.isfinite(a), a, 0)

    monkeypatch.setattr(module, "_copy", copy)
    return module


@pytest.mark.parametrize("side", [3, 40])
def test_only_the_matrices_that_do_not_converge_are_nan(solvers, side):
    def decompose(a):
        assert a.ndim == 2 or len(a) <= 4
        if (a[..., 0, 0] == 7).any():
            raise np.linalg.LinAlgError
        return [np.linalg.eigvalsh(a)]

    a = sample((2, 5, side, side), "float64")
    expected = np.linalg.eigvalsh(a)
    a[0, 1, 0, 0], a[1, 4, 0, 0], a[1, 0, 2, 1] = 7, 7, np.inf
    expected[[0, 1, 1], [1, 4, 0]] = np.nan
    (values,) = solvers._eigh(None, a, decompose)
    assert_same(values.reshape(expected.shape), expected, ulps=4, scale=side)


def test_a_long_stack_is_decomposed_in_batches(solvers):
    a = sample((9, 3, 2), "float64")
    for ours, theirs in zip(
        solvers._svd(None, a, full=False), np.linalg.svd(a, False), strict=True
    ):
        assert_same(ours.reshape(theirs.shape), theirs)
