"""Sorting and searching, against NumPy."""

import numpy as np
import pytest
from orders import awkward
from support import COMPLEX, DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp


def assert_same_bits(actual, expected):
    assert_same(actual, expected)
    assert np.asarray(actual).tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1,), (200,), (3, 1, 40), (0, 3), (3, 0)], ids=str)
def test_sort_and_argsort(shape, dtype):
    x = awkward(shape, dtype)
    for axis in (None, 0, -1):
        assert_same_bits(xp.sort(x, axis), np.sort(x, axis, stable=True))
        assert_same(xp.argsort(xp.asarray(x)[::-1], axis), np.argsort(x[::-1], axis, stable=True))
    check(lambda xp, x: xp.sort_complex(x), sample(shape, dtype))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "float32", "float64"])
def test_a_long_row_keeps_its_zeros_in_order(real_backend, dtype):
    x = awkward((30_000,), dtype)
    ours, expected = np.asarray(xp.sort(x)), np.sort(x, stable=True)
    assert_same_bits(ours[ours == ours], expected[expected == expected])
    assert_same(ours, expected)
    assert_same(xp.argsort(x), np.argsort(x, stable=True))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32", "complex64"])
def test_descending_keeps_ties_in_order(dtype):
    x = awkward((60,), dtype)
    ranks = np.searchsorted(np.sort(x), x)
    order = np.argsort(-ranks, stable=True)
    assert_same(xp.argsort(x, descending=True), order)
    assert_same_bits(xp.sort(x, descending=True), x[order])


def test_lexsort():
    def program(xp, a, b, z):
        keys = [(a,), (a, b), (z, a), xp.stack([b, b[::-1]])]
        return [xp.lexsort(key, axis) for key in keys for axis in (0, -1)] + [xp.argsort(a[0, 0])]

    shape = (20, 30)
    check(program, sample(shape, "bool"), awkward(shape, "float32"), awkward(shape, "complex64"))


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_partition(axis):
    x = sample((7, 9))
    for kth in (0, -2, (1, 5)):
        expected = np.partition(x, kth, axis).take(kth, axis)
        assert_same(np.take(np.asarray(xp.partition(x, kth, axis)), kth, axis), expected)
        positions = np.asarray(xp.argpartition(x, kth, axis))
        assert_same(np.take_along_axis(x, positions, axis).take(kth, axis), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [0, 1, 2, 7, 64])
def test_searchsorted(length, dtype):
    def program(xp, a, v):
        return [
            [xp.searchsorted(xp.sort(a), x, side) for x in (v, v[0, 0], v[:0], 0.1, -300)]
            + [xp.searchsorted(a, v, side, xp.argsort(a))]
            for side in ("left", "right")
        ]

    check(program, awkward((length,), dtype), awkward((5, 20), dtype, 1))


MISTAKES = {
    "scalar": lambda m: m.sort(np.ones(())),
    "axis": lambda m: m.argsort(np.ones(2), 1),
    "kind": lambda m: m.sort(np.ones(2), kind="bubble"),
    "order": lambda m: m.sort(np.ones(2), order="name"),
    "rank": lambda m: m.partition(np.ones(2), 2),
    "fractional rank": lambda m: m.argpartition(np.ones(2), 0.5),
    "no keys": lambda m: m.lexsort(()),
    "unequal keys": lambda m: m.lexsort((np.ones(2), np.ones(3))),
    "side": lambda m: m.searchsorted(np.ones(2), 1, "middle"),
    "matrix": lambda m: m.searchsorted(np.eye(2), 1),
    "short sorter": lambda m: m.searchsorted(np.ones(2), 1, sorter=[0]),
    "real sorter": lambda m: m.searchsorted(np.ones(2), 1, sorter=[0.0, 1.0]),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_raise_what_numpy_raises(name):
    with pytest.raises((TypeError, ValueError)) as expected:
        MISTAKES[name](np)
    with pytest.raises(expected.type):
        MISTAKES[name](xp)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype not in COMPLEX])
def test_sorting_on_each_backend(backend, dtype):
    for shape in [(2,), (16,), (17,), (5000,), (2, 3, 15), (3, 333)]:
        x = awkward(shape, dtype)
        values, order = af.jit(lambda x: (xp.sort(x), xp.argsort(x)))(xp.asarray(x))
        assert_same_bits(values, np.sort(x, stable=True))
        assert_same(order, np.argsort(x, stable=True))


def test_compositions_on_each_backend(backend):
    def program(xp, x, z):
        return [
            [xp.sort(x, 0), xp.argsort(z, stable=True), xp.lexsort((x[0], x[1]))],
            [xp.searchsorted(xp.sort(x[0]), x, side) for side in ("left", "right")],
        ]

    check(program, awkward((4, 50), "float32"), awkward((50,), "complex64"), mode=af.jit)
