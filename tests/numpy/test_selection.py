"""Long sorts and selections, on each path that a backend has for them, against NumPy."""

import sys

import numpy as np
import pytest
from orders import awkward
from support import COMPLEX, DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp
from afarray.numpy.ordering.selection import at_ranks

REAL = [dtype for dtype in DTYPES if dtype not in COMPLEX]


def varied(shape, dtype):
    """Return special values, random bits, and bits that differ only at the low end."""
    random, size = np.random.default_rng(1), np.dtype(dtype).itemsize
    bits = random.integers(0, 2 if dtype == "bool" else 256, (*shape, size), np.uint8)
    bits[random.random(shape) < 0.3, 1:] = 64
    return np.where(random.random(shape) < 0.3, awkward(shape, dtype), bits.view(dtype)[..., 0])


def check_orders(x, ks):
    length, order = x.shape[-1], np.argsort(x, stable=True)
    ordered = np.take_along_axis(x, order, -1)
    falling = length - 1 - np.argsort(x[..., ::-1], stable=True)[..., ::-1]
    ranks = np.random.default_rng(2).integers(0, length, (*x.shape[:-1], 3))
    ranks[..., 0] = length - 1

    def program(x, ranks):
        return xp.sort(x), xp.argsort(x), at_ranks(x, ranks), [af.lax.top_k(x, k)[1] for k in ks]

    values, positions, chosen, tops = af.device_get(af.jit(program)(x, ranks))
    assert values.tobytes() == ordered.tobytes()
    assert_same(positions, order)
    assert_same(chosen, np.take_along_axis(ordered, ranks, -1))
    for k, top in zip(ks, tops, strict=True):
        assert_same(top, falling[..., :k].astype("i4"))


@pytest.fixture
def many_cores(monkeypatch):
    """Return the loaded CPU library's module, made to share out even small arrays."""
    sorting = sys.modules[type(af.devices()[0]._driver).__module__.replace(".device", ".sorting")]
    monkeypatch.setattr(sorting, "_BLOCK", 1000)
    monkeypatch.setattr(sorting, "usable_cores", lambda: 5)
    return sorting


@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize("shape", [(600,), (4500,), (2, 1500), (3, 50, 20), (700, 1)], ids=str)
def test_the_cpu_shares_work_out(numpy_only, many_cores, shape, dtype):
    for x in (varied(shape, dtype), sample(shape, dtype)):
        check_orders(x, {1, min(7, shape[-1]), shape[-1]})


def test_an_error_in_another_thread_is_raised(many_cores, monkeypatch):
    def fail(rows, cores):
        raise ArithmeticError

    monkeypatch.setattr(many_cores, "_sort_in_place", fail)
    with pytest.raises(ArithmeticError):
        xp.sort(xp.ones((9, 900)))


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_rows_of_any_length_on_each_backend(real_backend, dtype, monkeypatch):
    driver = real_backend._driver
    monkeypatch.setattr(driver, "compile", driver.prepare)  # whose kernels serve every shape
    for shape in [(70, 100), (3, 2304), (2, 4352), (3, 4353), (1, 140_001)]:
        check_orders(varied(shape, dtype), (40, shape[1] // 4, shape[1] // 2))


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float64", "complex64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_partitions(many_cores, dtype, axis):
    x = awkward((40, 600), dtype)
    ordered = np.sort(x, axis)
    for rank in (0, 17, -1):
        positions = np.asarray(xp.argpartition(x, rank, axis))
        assert_same(np.sort(positions, axis), np.indices(x.shape)[axis])
        for ours in (xp.partition(x, rank, axis), np.take_along_axis(x, positions, axis)):
            parts = np.split(np.asarray(ours), [rank, rank % x.shape[axis] + 1], axis)
            assert_same(np.concatenate([np.sort(part, axis) for part in parts], axis), ordered)


@pytest.mark.parametrize("rank", [0, 5000, -1])
def test_partitions_of_long_rows_on_each_backend(real_backend, rank):
    x = awkward((2, 9000), "float32")
    positions, values = np.asarray(xp.argpartition(x, rank)), np.asarray(xp.partition(x, rank))
    assert_same(np.sort(positions), np.indices(x.shape)[1])
    for ours in (values, np.take_along_axis(x, positions, 1)):
        parts = np.split(ours, [rank, rank % 9000 + 1], 1)
        assert_same(np.concatenate([np.sort(part) for part in parts], 1), np.sort(x))


def test_quantiles_of_long_rows_on_each_backend(backend):
    def program(xp, x):
        return xp.median(x, 1), xp.nanmedian(x, 1), xp.nanquantile(x, [0.1, 1], 1)

    x = sample((3, 5000), "float64")
    x[1, ::7] = np.nan
    check(program, x, mode=af.jit, ulps=2, scale=1)


@pytest.mark.parametrize("size", [9, 4000])
def test_long_masks(size):
    masks = sample((2, 5000), "bool")
    found = af.vmap(lambda mask: xp.flatnonzero(mask, size=size, fill_value=7))(masks)
    assert_same(found, [np.r_[np.flatnonzero(mask), [7] * size][:size] for mask in masks])
    assert_same(xp.argwhere(masks.reshape(4, 50, 50)), np.argwhere(masks.reshape(4, 50, 50)))


def test_selections_do_not_sort(backend):
    def program(x):
        return af.lax.top_k(x, 3), xp.median(x), xp.nanpercentile(x, xp.asarray([25, 75]), 1)

    calls = af.explain(program, xp.ones((2, 99))).library_calls
    assert sorted(call.partition("(")[0] for call in calls) == ["at_ranks", "at_ranks", "top_k"]


def test_a_library_without_extensions_gets_the_first_primitives(monkeypatch):
    def program(x):
        spectrum = xp.fft.irfft2(xp.fft.rfft2(x, axes=(1, 0)), axes=(1, 0))
        ranked = xp.partition(x, 2)[:, 2], xp.argpartition(x, 2)[:, 2], xp.median(x, 0)
        return spectrum, *ranked, *af.lax.top_k(x, 2), xp.flatnonzero(x > 0, size=5)

    x, driver = xp.asarray(sample((64, 64), "float64")), af.devices()[0]._driver
    expected = program(x)
    monkeypatch.setattr(driver, "extensions", frozenset())
    monkeypatch.setattr(driver, "compile", driver.prepare)
    report = af.explain(lambda x: program(x), x)
    assert {call.partition("(")[0] for call in report.library_calls} == {
        *("sort", "argsort", "fft", "rfft", "irfft")
    }
    assert not any("fft(" in line and "axis=" in line for line in report.dumps.splitlines())
    for ours, theirs in zip(af.jit(lambda x: program(x))(x), expected, strict=True):
        assert_same(ours, theirs, ulps=8, scale=1)
