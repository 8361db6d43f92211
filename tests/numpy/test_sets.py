"""Distinct elements and the operations on sets, against NumPy."""

import itertools

import numpy as np
import pytest
from expressions import SHAPES, agree, sweep
from support import DTYPES, FLOATS, assert_same, sample, special_values

import afarray as af
import afarray.numpy as xp
from afarray.core.errors import TracerError

UNIQUE = """
xp.unique(x)
xp.unique(x, True, True, True)
xp.unique(x, return_counts=True, equal_nan=False)
xp.unique(x, return_inverse=True)
xp.unique(x, True, True, True, 0)
xp.unique(x, True, True, True, -1)
xp.unique(x > 0, True, True, True, 0)
xp.unique_all(x)
xp.unique_counts(x)
xp.unique_inverse(x).values[xp.unique_inverse(x).inverse_indices]
xp.sort(xp.unique_values(x))
""".strip().splitlines()

PAIRWISE = """
xp.isin(x, y), xp.isin(x, y, invert=True)
xp.union1d(x, y)
xp.intersect1d(x, y)
xp.intersect1d(x, y, return_indices=True)
xp.intersect1d(xp.unique(x)[::-1], xp.unique(y), True, True)
xp.setdiff1d(x, y)
xp.setdiff1d(xp.unique(x)[::-1], xp.unique(y), True)
xp.setxor1d(x, y)
xp.setxor1d(xp.unique(x)[::-1], xp.unique(y), True)
""".strip().splitlines()


def repeating(shape, dtype, seed=0):
    """Return a sample in which values recur, special ones among them."""
    pool = special_values(dtype) if dtype in FLOATS else sample(12, dtype)
    return np.asarray(np.random.default_rng(seed).choice(pool, shape))


@pytest.mark.parametrize("expression", UNIQUE)
def test_unique(expression):
    sweep(expression, ["bool", "int8", "float32", "complex64"], [*SHAPES, (3, 0)])
    for dtype in DTYPES:
        assert agree(expression, repeating(90, dtype))


def test_nan_in_slices_and_in_complex_numbers():
    assert agree("xp.unique(x, axis=0)", np.array([[1, np.nan], [0, 1], [1, np.nan], [0, 1]]))
    x = np.array([complex(np.nan, 1), 2, complex(1, np.nan), 2])
    assert agree("xp.unique(x, return_counts=True)", x)


@pytest.mark.parametrize("expression", PAIRWISE)
def test_pairs_of_sets(expression):
    pairs = [*zip(DTYPES, DTYPES, strict=True), ("int8", "uint8"), ("int32", "float32")]
    shapes = [((), (3,)), ((0,), (4,)), ((4,), (0,)), ((3, 3), (5,)), ((50,), (8, 5))]
    for (first, second), (left, right) in itertools.product(pairs, shapes):
        assert agree(expression, repeating(left, first), repeating(right, second, 1))


@pytest.mark.parametrize("method", ["compare_all", "binary_search", "sort"])
def test_isin_is_exact_across_signedness(method):
    signed, unsigned = np.array([-1, 2**62, 2**62 + 1]), np.array([2**64 - 1, 2**62], "uint64")
    assert xp.isin(signed, unsigned, method=method).tolist() == [False, True, False]
    assert xp.isin(unsigned, signed, method=method).tolist() == [False, True]


def test_isin_refuses_unknown_methods():
    assert not agree("xp.isin(1, [1], kind='other')")
    with pytest.raises(ValueError, match="not supported"):
        xp.isin(1, [1], method="other")


def test_size_cuts_or_fills():
    x = xp.asarray([5, 3, 5, 4, 5])
    cut, filled = (xp.unique_all(x, size=size) for size in (2, 4))
    assert [part.tolist() for part in cut] == [[3, 4], [1, 3], [2, 0, 2, 1, 2], [1, 1]]
    assert filled.values.tolist() == [3, 4, 5, 3]
    assert filled.indices.tolist() == [1, 3, 0, 1]
    assert filled.counts.tolist() == [1, 1, 3, 0]
    assert xp.unique(x[:0], size=2, fill_value=7).tolist() == [7, 7]
    columns = xp.unique(xp.ones((2, 3), int), axis=1, size=2, fill_value=xp.asarray([8, 9]))
    assert columns.tolist() == [[1, 8], [1, 9]]


@pytest.mark.parametrize("name", ["union1d", "intersect1d", "setdiff1d", "setxor1d"])
def test_jit_needs_a_size(name):
    with pytest.raises(TracerError, match="size="):
        af.jit(getattr(xp, name))(xp.arange(3), xp.arange(2))


def test_jitted_on_each_backend(backend):
    x, y = sample(40, "int32"), sample(40, "int32", 1) + 4
    names = ["union1d", "intersect1d", "setdiff1d", "setxor1d"]

    @af.jit
    def program(x, y):
        return [getattr(xp, name)(x, y, size=30, fill_value=-99) for name in names], xp.isin(x, y)

    sets, members = program(x, y)
    assert_same(members, np.isin(x, y))
    for name, actual in zip(names, sets, strict=True):
        expected = getattr(np, name)(x, y)
        assert_same(actual, np.pad(expected, (0, 30 - expected.size), constant_values=-99))


def test_sizes_that_depend_on_values(backend):
    assert agree("xp.unique_all(x)", repeating(40, "float32"))
