"""Splitting, assembling, turning and editing arrays, and packing bits, against NumPy."""

import numpy as np
import pytest
from expressions import agree, agree_jitted, sweep
from support import DTYPES, INTEGERS, assert_same, check, sample, special_values

import afarray as af
import afarray.numpy as xp
from afarray.core.errors import TracerError

STACKING = """
xp.split(x, 2, -1)
xp.split(x, [1, 5, 2, -1], -1)
xp.array_split(x, 3, -1)
xp.array_split(x, xp.asarray([1, 2]), -1)
xp.hsplit(x, 2)
xp.vsplit(x, [1])
xp.dsplit(x, 2)
xp.dstack([x, x])
xp.dstack([x[::-1], x > 0])
xp.column_stack([x, x])
xp.column_stack(x)
xp.block(x)
xp.block([x, 1])
xp.block([[x, x], [x, x > 0]])
xp.block([[[x]], [[x]]])
xp.atleast_1d(x)
xp.atleast_2d(x, 1, [2.0])
xp.atleast_3d(x)
xp.r_[x, x]
xp.r_[x, 1, 2.5]
xp.r_[1:4, x, 0:1:3j]
xp.r_["-1", x, x]
xp.r_["0,2", x, x]
xp.r_["1,3,0", x, x]
xp.r_["0,4,-2", x, x]
xp.r_["c", x[0], x[0]] if x.ndim == 2 else x
xp.c_[x, x]
xp.c_[0:6, x]
xp.fliplr(x)
xp.flipud(x)
[xp.rot90(x, k) for k in range(-1, 5)]
xp.rot90(x, 1, (-1, 0))
[xp.rollaxis(x, -1, start) for start in range(-x.ndim, x.ndim + 1)]
[xp.rollaxis(x, 0, start) for start in range(3)]
""".strip().splitlines()

EDITING = """
xp.append(x, 1.5)
xp.append(x, x[::-1], 0)
xp.insert(x, 1, 7)
xp.insert(x, -1, [7, 8])
xp.insert(x, 1, [7, 8], -1)
xp.insert(x, [1], [7, 8], -1)
xp.insert(x, xp.asarray(1), x[0], 0)
xp.insert(x, [4, 0, -2, 4], [1, 2, 3, 4])
xp.insert(x, [2, 0], 1, 0)
xp.insert(x, slice(None, None, -2), 5, 0)
xp.insert(x, [], [])
xp.insert(x, x.ravel() == x.ravel()[0], 3) if x.size else x
xp.delete(x, 0)
xp.delete(x, -2, -1)
xp.delete(x, [0, 2, -1, 2], 0)
xp.delete(x, xp.asarray([[1], [0]]))
xp.delete(x, slice(1, None, 2), -1)
xp.delete(x, [])
xp.delete(x, x.ravel() > 0)
xp.delete(x, [True, False], -1)
xp.resize(x, 5)
xp.resize(x, (3, 11))
xp.resize(x, (0, 2))
xp.trim_zeros(x * (x > 0))
xp.trim_zeros(x * False, "f")
xp.trim_zeros(x * False, "b", -1)
xp.trim_zeros(x * (x > 1), "B")
xp.trim_zeros(x * (x > 1), "f", 0)
""".strip().splitlines()

REFUSED = """
xp.split(x, 0)
xp.array_split(x, -1)
xp.dstack([])
xp.dstack(y for y in x)
xp.block([])
xp.block([[x], x])
xp.block((x, x))
xp.r_[x, "0"]
xp.r_["rows", x]
xp.rot90(x, 1, (0, -2))
xp.rot90(x, 1, (0,))
xp.rollaxis(x, 0, 3)
xp.insert(x, [[0]], 1)
xp.insert(x, 99, 1)
xp.insert(x, [0, 99], 1)
xp.insert(x, [0, 1], [1, 2, 3])
xp.delete(x, [0.5, 1.0])
xp.delete(x, [0, -99])
xp.resize(x, -1)
xp.trim_zeros(x, "x")
xp.packbits(x, bitorder="middle")
xp.unpackbits(x, count=-999)
""".strip().splitlines()


@pytest.mark.parametrize("expression", STACKING + EDITING)
def test_values_dtypes_and_errors(expression):
    sweep(expression, ["bool", "int8", "uint64", "float16", "float64", "complex64"])


@pytest.mark.parametrize("expression", REFUSED)
def test_bad_arguments(expression):
    assert not agree(expression, sample((3, 4), "uint8"))


@pytest.mark.parametrize("order", ["big", "little"])
@pytest.mark.parametrize("axis", [None, 0, -1, 1])
def test_packing(axis, order):
    sweep(f"xp.packbits(x, {axis}, bitorder='{order}')", DTYPES, [(), (0,), (19,), (9, 8), (2, 0)])
    for count in (None, 0, 3, -3, 70):
        unpack = f"xp.unpackbits(x * 29, {axis}, {count}, bitorder='{order}')"
        sweep(unpack, ["uint8", "int8"], [(), (3,), (2, 3)])


@pytest.mark.parametrize("dtype", DTYPES)
def test_bitwise_count(dtype):
    values = special_values(dtype if dtype[0] != "c" else "float32").astype(dtype)
    assert agree("xp.bitwise_count(x)", values) == (dtype in ["bool", *INTEGERS])


def test_traced_positions():
    x, positions = sample(6), np.array([4, -5])
    check(lambda xp, x, i: (xp.insert(x, i, 9), xp.delete(x, i[0])), x, positions, mode=af.jit)
    distinct = af.jit(lambda i: xp.delete(x, i, assume_unique_indices=True))
    assert_same(distinct(positions), np.delete(x, positions))
    with pytest.raises(TracerError, match="assume_unique_indices"):
        af.jit(xp.delete)(x, positions)


def test_jitted_on_each_backend(backend):
    expressions = """
        xp.block([xp.hsplit(x, 2)[::-1], [xp.vsplit(x, [1])[1]]])
        xp.dsplit(xp.dstack([xp.fliplr(x), xp.flipud(x), xp.rot90(x)]), [1])[1]
        xp.column_stack([xp.c_[x, 0:4], xp.r_[x[0, :3], 1], xp.rollaxis(x, 1)])
        xp.atleast_3d(xp.array_split(xp.resize(xp.append(x[0], x[1, :1]), 13), 3)[1])
        xp.delete(xp.insert(x, [3, 0], 7, 0), [0, 2], 1)
        xp.unpackbits(xp.packbits(x > 0, 1), 0)
        xp.bitwise_count(x) + xp.bitwise_count(x.astype("int8")) + xp.bitwise_count(x.astype("u2"))
    """
    agree_jitted(expressions.strip().splitlines(), sample((4, 4), "int64"))


def test_sizes_that_depend_on_values(backend):
    assert agree("xp.trim_zeros(x), xp.delete(x, x[2:4])", np.array([0, 0, 1, 3, 0, 2, 0]))
