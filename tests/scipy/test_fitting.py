"""`afarray.scipy.optimize` and `interpolate` against SciPy."""

import numpy as np
import pytest
import scipy.interpolate
from scipy_sweeps import assert_close
from support import sample

import afarray as af
import afarray.numpy as xp
from afarray.scipy.interpolate import RegularGridInterpolator
from afarray.scipy.optimize import minimize


def valley(x, floor=1):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (floor - x[:-1]) ** 2).sum()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("float64", 1e-8)])
def test_minima_of_a_batch(numpy_only, dtype, tolerance):
    search = lambda floor: minimize(
        valley, np.zeros(2, dtype), (floor,), method="BFGS", tol=tolerance
    )
    found = af.jit(af.vmap(search))(np.array([1, -1.5, 0], dtype))
    assert found.success.all() and found.x.dtype == dtype and found.nit.max() < 50
    np.testing.assert_allclose(found.x, [[1, 1], [-1.5, 2.25], [0, 0]], atol=10 * tolerance)


def test_minimisation_says_why_it_stopped(numpy_only):
    assert minimize(valley, [0, 0], method="BFGS", options={"maxiter": 2}).status == 1
    assert minimize(xp.sum, [0.0], method="BFGS").status == 3
    assert not minimize(valley, [np.nan, 0], method="BFGS").success
    assert minimize(lambda x: (x - xp.log(x)).sum(), [30.0], method="BFGS").success
    with pytest.raises(ValueError, match="BFGS"):
        minimize(valley, [0, 0], method="CG")
    with pytest.raises(TypeError, match="disp"):
        minimize(valley, [0, 0], method="BFGS", options={"disp": True})


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize("fill", [np.nan, None])
def test_interpolation(numpy_only, method, fill, mode):
    grid = np.array([-1, 0, 0.3, 1]), np.array([2, 0.5, -0.5])
    arguments = grid, sample((4, 3, 2), "float64"), method, False, fill
    for x in (sample((9, 2), "float64"), (grid[0][:, None], grid[1]), np.array([0.1, 0.2])):
        found = mode(lambda function, x: function(x))(RegularGridInterpolator(*arguments), x)
        assert_close(found, scipy.interpolate.RegularGridInterpolator(*arguments)(x))


def test_slopes_and_mistakes_of_interpolation():
    line = RegularGridInterpolator([[0, 1, 3]], [0, 2, 3])
    assert af.grad(lambda x: line(x).sum())(np.array([0.5, 2])).tolist() == [2, 0.5]
    with pytest.raises(ValueError, match="out of bounds"):
        RegularGridInterpolator([[0, 1]], [0, 1], bounds_error=True)([2])
    with pytest.raises(ValueError, match="ascending"):
        RegularGridInterpolator([[0, 1, 1]], [0, 1, 2])
    with pytest.raises(ValueError, match="do not fit"):
        RegularGridInterpolator([[0, 1]], [0, 1, 2])
