"""Reductions, over the shapes that send a kernel down each of its schedules."""

import itertools

import numpy as np
import pytest
from support import DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp

LAYOUTS = [
    ((3,), 0),
    ((1000,), 0),
    ((300_001,), 0),
    ((5000, 3), 1),
    ((70_001, 3), 0),
    ((300, 1000), 1),
    ((3, 100_003), 1),
    ((20_001, 37), 0),
    ((5000, 20), 1),
    ((7, 90, 700), 1),
]


def all_reductions(xp, x, axis):
    return [getattr(xp, name)(x, axis=axis) for name in ("sum", "max", "argmax", "argmin")]


@pytest.mark.parametrize(("shape", "axis"), LAYOUTS, ids=str)
def test_every_schedule(backend, mode, shape, axis):
    x = np.random.default_rng(0).integers(-50, 50, shape).astype("float32")  # many ties, exact sums
    check(lambda xp, x: all_reductions(xp, x, axis), x, mode=mode)
    x.flat[:: x.size // 2 + 1] = x.flat[-1] = np.nan
    check(lambda xp, x: all_reductions(xp, x, axis), x, mode=mode)


def test_every_choice_of_axes(backend, mode):
    choices = [None, -1, *(axes for n in (0, 2, 3) for axes in itertools.combinations(range(4), n))]

    def program(xp, x, y):
        return [xp.sum(x * y, axis, keepdims=axis == -1) for axis in choices]

    check(program, sample((5, 1, 40, 33), "int64"), sample((40, 1), "int64"), mode=mode)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(backend, dtype):
    def program(xp, x):
        names = "sum max min argmax argmin any all mean".split()
        return [getattr(xp, name)(x, axis=1) for name in names] + [xp.prod(x[:, :5], axis=1)]

    check(program, sample((6, 70), dtype), mode=af.jit, ulps=8, scale=4)


def test_moments_and_keywords(backend, mode):
    def program(xp, x, mask):
        return [
            x.var(axis=0),
            x.std(ddof=1, keepdims=True),
            xp.mean(x, axis=1, where=mask),
            xp.sum(x, where=mask, initial=2.0),
            xp.max(x, axis=0, where=mask, initial=-1.0),
            xp.argmin(x, keepdims=True),
        ]

    check(program, sample((9, 30), "float64"), sample(30, "bool"), mode=mode, ulps=16, scale=1)


def test_empty_and_zero_dimensional(backend, mode):
    def program(xp, empty, one):
        return [
            [xp.sum(empty, axis=0), xp.prod(empty), xp.all(empty), xp.any(empty, axis=1)],
            [xp.max(empty, axis=1), xp.argmax(empty, axis=1), xp.min(empty, initial=3)],
            [xp.sum(one), xp.max(one), xp.argmax(one), xp.mean(one)],
        ]

    check(program, np.zeros((0, 3), "float32"), np.array(2.5, "float32"), mode=mode)


def test_extremes_of_only_the_identity(backend, mode):
    x = np.full((2, 500), -np.inf, "float32")
    check(lambda xp, x: all_reductions(xp, x, 1), x, mode=mode)


@pytest.mark.parametrize("axis", [0, 1])
def test_long_sums_stay_accurate_along_any_axis(backend, mode, axis):
    x = np.random.default_rng(0).random((2**21, 6), dtype="float32")
    exact = x.sum(axis=0, dtype="float64").astype("float32")
    ours = mode(lambda x: xp.sum(x.T if axis else x, axis=axis))(x)
    assert_same(ours, exact, ulps=8)


def test_results_repeat(real_backend):
    x, total = xp.asarray(sample(1_000_003)), af.jit(xp.sum)
    assert len({float(total(x)) for _ in range(10)}) == 1


@pytest.mark.parametrize("rows", [257, 300, 70_001])
def test_a_nested_sum_whose_rows_do_not_fill_the_lanes(backend, rows):
    x = sample((rows, 24, 2), "int64").astype("float64")
    check(lambda _, a, b: (a * b[0, 0]).sum(), x, x + 1, mode=af.jit)
