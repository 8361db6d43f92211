"""Index grids, diagonals and generated arrays, against NumPy."""

import numpy as np
import pytest
from expressions import SHAPES, agree, agree_jitted, sweep
from support import DTYPES, assert_same, sample

import afarray as af
import afarray.numpy as xp

OF_ARRAYS = """
[xp.diag(x, k) for k in (-8, -1, 0, 2)]
[xp.diagonal(x, k) for k in (-8, -1, 0, 1, 9)]
xp.diagonal(x[::-1], 1, -1, 0)
xp.diagflat(x, -1)
xp.diag_indices_from(x)
xp.tril_indices_from(x, 1)
xp.triu_indices_from(x, -1)
xp.vander(x, 3)
xp.vander(x, 0)
xp.vander(x, increasing=True)
""".strip().splitlines()

OF_NUMBERS = """
xp.indices((2, 3)), xp.indices((2, 0), float), xp.indices(()), xp.indices((2, 3), "i1", True)
xp.mgrid[:4], xp.mgrid[1:2:0.25], xp.mgrid[-1:1:5j], xp.mgrid[0:2, 1:7:2], xp.mgrid[0:2, 0:1:3j]
xp.ogrid[2:5], xp.ogrid[0:2, 5:0:-2], xp.ogrid[0:1:3j, 0:2]
xp.arange(9)[xp.s_[1::2]], xp.arange(9)[xp.index_exp[:2]]
xp.diag_indices(3), xp.diag_indices(0, 3)
xp.tri(3), xp.tri(2, 4, 1, int), xp.tri(4, 2, -1, bool), xp.tri(0)
[xp.tril_indices(n, k, m) for n in (0, 3) for k in (-4, -1, 0, 5) for m in (None, 2, 5)]
[xp.triu_indices(n, k, m) for n in (0, 3) for k in (-4, 0, 1, 5) for m in (None, 2, 5)]
xp.mask_indices(3, xp.triu, 1)
xp.ravel_multi_index(([1, 2], [[0], [3]]), (3, 4)), xp.ravel_multi_index((1, 2), (3, 4), order="F")
xp.ravel_multi_index(xp.asarray([[-1, 5], [9, -2]]), (3, 4), ("clip", "wrap"))
xp.ravel_multi_index(xp.asarray([[99], [99]], "i1"), (200, 300))
xp.unravel_index(7, (3, 4)), xp.unravel_index([[0, 23]], (2, 3, 4), "F"), xp.unravel_index(0, ())
xp.unravel_index(xp.asarray([200], "u1"), (2, 300))
xp.logspace(0, 2, 5), xp.logspace(0, [1, 2], 3, False, 2, axis=1), xp.logspace(0, 1, 0)
xp.logspace(0, 1, 3, base=[2, 3], axis=-1), xp.logspace(0, 3, 4, base=2, dtype=int)
xp.logspace(xp.float32(0), 1, 3)
xp.geomspace(1, 1000, 4), xp.geomspace(-2, [-8, -9], 3, False, axis=1), xp.geomspace(2, 3, 1)
xp.geomspace(1j, -4 + 1j, 4), xp.geomspace(1, 8, 4, dtype="f4"), xp.geomspace(2, 3, 0)
xp.fromfunction(lambda i, j, c: i * c + j, (2, 3), dtype=int, c=4), xp.fromfunction(abs, (2,))
xp.frombuffer(bytes(range(8)), "u2", 2, 2), xp.frombuffer(bytes(16))
xp.fromstring("1, 2, 3", int, 2, sep=","), xp.fromiter(range(4), "f4", 3)
""".strip().splitlines()

REFUSED = """
xp.indices((-1,))
xp.diagonal(xp.eye(2), 0, 1, -1)
xp.ravel_multi_index((3, 0), (3, 4))
xp.ravel_multi_index((-1, 0), (3, 4))
xp.ravel_multi_index((0,), (3, 4))
xp.ravel_multi_index((0.5, 0), (3, 4))
xp.ravel_multi_index((0, 0), (3, 4), "other")
xp.ravel_multi_index((0, 0), (2**40, 2**40))
xp.unravel_index(12, (3, 4))
xp.unravel_index([-1], (3, 4))
xp.unravel_index(1.0, (3, 4))
xp.unravel_index(1, (3, 4), "K")
xp.geomspace(0, 1)
xp.logspace(0, 1, -1)
xp.vander([1, 2], -1)
""".strip().splitlines()


@pytest.mark.parametrize("expression", OF_ARRAYS)
def test_functions_of_arrays(expression):
    sweep(expression, DTYPES, ulps=4 * ("vander" in expression))


def test_open_mesh():
    sweep("xp.ix_(x, [1, 2], [])", ["bool", "int8", "int64"])


@pytest.mark.parametrize("expression", OF_NUMBERS)
def test_functions_of_numbers(expression):
    assert agree(expression, ulps=4 * ("space" in expression))


@pytest.mark.parametrize("expression", REFUSED)
def test_bad_arguments(expression):
    assert not agree(expression)


def test_diag_keeps_special_values_on_the_diagonal():
    assert agree("xp.diag(x, 1)", np.array([np.inf, np.nan, -0.0]))


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("value", [7, 2.5, [1, 2], [[1, 2, 3], [4, 5, 6]], []])
def test_fill_diagonal(value, wrap):
    for shape in [*SHAPES, (2, 5), (3, 0)]:
        x = sample(shape, "int16")
        expected = x.copy()
        try:
            np.fill_diagonal(expected, value, wrap)
        except ValueError:
            with pytest.raises(ValueError, match="equal length"):
                xp.fill_diagonal(x, value, wrap, inplace=False)
        else:
            assert_same(xp.fill_diagonal(x, value, wrap, inplace=False), expected)
    with pytest.raises(ValueError, match="inplace=False"):
        xp.fill_diagonal(xp.eye(2), value, wrap)


def test_fromfile(tmp_path):
    sample(5).tofile(tmp_path / "raw")
    assert_same(xp.fromfile(tmp_path / "raw", xp.float32, 3, offset=4), sample(5)[1:4])


def test_traced_positions_are_clipped():
    assert af.jit(lambda i: xp.ravel_multi_index((i, i), (3, 4)))(9) == 11
    assert af.jit(lambda i: xp.unravel_index(i, (3, 4)))(99) == (2, 3)
    assert_same(xp.ravel_multi_index((1, 9), (3, 4), "ignore", dtype="i2"), np.int16(13))


def test_jitted_on_each_backend(backend):
    expressions = """
        xp.diag(xp.diagonal(x, 1), -1) + xp.diagflat(x[:2, :2]) + xp.tri(4, dtype=int)
        xp.indices((4, 4)) + xp.mgrid[0:4, 2:6] + xp.ogrid[0:4, 2:6][1] + xp.vander(x[0])
        x[xp.ix_([0, 2], [3, 1])] + x[xp.diag_indices(2)] + xp.fromfunction(abs, (2,), dtype=int)
        x[xp.tril_indices(4)] - x[xp.triu_indices_from(x)]
        xp.ravel_multi_index(xp.unravel_index(abs(x), (2, 5)), (2, 5), order="F")
        xp.logspace(x[0, 0] / 9, 1, 5) + xp.geomspace(abs(x[0, 0]) + 1, 64, 5)
    """
    x = sample((4, 4), "int64")
    agree_jitted(expressions.strip().splitlines(), x, ulps=16)
    filled = af.jit(lambda x: xp.fill_diagonal(x, 0, inplace=False))(x)
    assert_same(filled, x - np.diag(np.diag(x)))
