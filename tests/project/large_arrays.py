"""Arrays past 2**31 elements, and on a GPU past 2**32. Run only when named:

    python -m pytest tests/project/large_arrays.py

The CPU needs 10 GB. On a GPU the tests named `huge` need up to 70 GB, and the others 25. A result
is compared with NumPy's whole on the CPU; on a GPU, at both ends and around each power of two.
"""

import functools

import numpy as np
import pytest
from support import assert_same

import afarray as af
import afarray.numpy as xp
from afarray.ops.host_math import threefry

BITS = 31
PERIOD, PEAK = 251, 255  # no power of two is a multiple of the period, so a wrapped index shows
COLUMNS = 2**16 + 3


@functools.lru_cache(maxsize=1)
def pattern(bits):
    """Return a little over 2**bits bytes that count round and round, with a peak near the end."""
    size = (2 ** (bits - 16) + 2) * COLUMNS
    host = np.tile(np.arange(PERIOD, dtype=np.uint8), size // PERIOD + 1)[:size]
    host[-3] = PEAK
    return host


def counts_of(host):
    counts = np.bincount(host[-(host.size % PERIOD + PERIOD) :], minlength=256)
    counts[:PERIOD] += host.size // PERIOD - 1
    return counts


@functools.lru_cache(maxsize=1)
def placed(device, bits):
    return xp.asarray(pattern(bits))


@pytest.fixture
def device(real_backend):
    if real_backend.capabilities.is_cpu and not real_backend.capabilities.host_memory:
        pytest.skip("this OpenCL device is no GPU")
    yield real_backend
    af.device_gc()


@pytest.fixture
def gpu(device):
    if device.capabilities.is_cpu:
        pytest.skip("it needs more than 10 GB")
    placed.cache_clear()


@pytest.fixture
def largest(device):
    bits = BITS + (not device.capabilities.is_cpu)
    return pattern(bits), placed(device, bits)


@pytest.fixture
def large(device):
    return pattern(BITS), placed(device, BITS)


def op_by_op(function):
    return af.fusion(False)(function)


def deferred(function):
    return af.fusion(True)(function)


@pytest.fixture(params=[op_by_op, deferred, af.jit], ids=lambda way: way.__name__)
def way(request):
    return request.param


def check_rows(result, expected, tolerance=0):
    """Compare `result[rows]` with `expected(rows)`, for slices of the first axis."""
    length, row = len(af.block_until_ready(result)), result.size // len(result)
    step = max(2 ** (26 if result.device.capabilities.is_cpu else 12) // row, 2)
    starts = [0, length - step, *(2**n // row - step // 2 for n in range(BITS - 3, BITS + 2))]
    for start in range(0, length, step) if result.device.capabilities.is_cpu else starts:
        if -step < start < length:
            rows = slice(max(start, 0), min(start + step, length))
            with af.fusion(False):
                found, wanted = np.asarray(result[rows]), expected(rows)
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
            assert abs(found - wanted).max() <= tolerance if tolerance else (found == wanted).all()


@pytest.mark.parametrize("shape", [(-1,), (-1, COLUMNS)], ids=["1d", "2d"])
def test_elementwise(largest, way, shape):
    host, x = (array.reshape(shape) for array in largest)
    other = np.arange(COLUMNS).astype(np.uint8) if host.ndim == 2 else np.uint8(5)
    result = way(lambda x, other: x * 3 + other)(x, xp.asarray(other))
    check_rows(result, lambda rows: host[rows] * 3 + other)
    if host.ndim == 1:
        assert int(result.sum()) == counts_of(host) @ (np.arange(256, dtype=np.uint8) * 3 + other)


def test_sum(largest, way):
    host, x = largest
    total, matrix = counts_of(host) @ np.arange(256), host.reshape(-1, COLUMNS)
    assert int(way(xp.sum)(x)) == total
    assert int(way(lambda x: (x > 0).sum())(x)) == counts_of(host)[1:].sum()
    assert int(way(lambda x: x.reshape(matrix.shape).sum())(x)) == total
    for shape, axis in ((matrix.shape, 0), (matrix.shape, 1), ((2, -1), 1), ((-1, 2), 0)):
        sums = np.asarray(way(lambda x, s=shape, a=axis: x.reshape(s).sum(a))(x))
        assert sums.sum() == total
        if shape == matrix.shape:
            assert_same(sums[-4:], np.moveaxis(matrix, axis, 1)[-4:].sum(1))


def test_argmax(largest, way):
    host, x = largest
    matrix = host.reshape(-1, COLUMNS)
    assert int(way(xp.argmax)(x)) == host.size - 3
    assert int(way(lambda x: (~x).reshape(matrix.shape).argmin())(x)) == host.size - 3
    assert way(lambda x: x.reshape(2, -1).argmax(1))(x).tolist() == [250, host.size // 2 - 3]
    for axis in (0, 1):
        found = way(lambda x, axis=axis: x.reshape(matrix.shape).argmax(axis))(x)
        assert_same(found[-4:], np.moveaxis(matrix, axis, 1)[-4:].argmax(1))


def test_slicing(largest, way):
    host, x = largest
    far = host.size - 1000
    vector = [np.s_[5:], np.s_[::-1], np.s_[far:], np.s_[far::-65537], np.s_[:: 2**BITS + 1]]
    matrix = [np.s_[1:, 1:], np.s_[::-1, ::-1], np.s_[:, -3], np.s_[-1], np.s_[-5::2, ::7]]
    for shape, indices in (((-1,), vector), ((-1, COLUMNS), matrix)):
        for index in indices:
            # On the CPU a slice by itself is a view, which nothing reads.
            result = way(lambda x, s=shape, i=index: ~x.reshape(s)[i])(x)
            check_rows(result, lambda rows, s=shape, i=index: ~host.reshape(s)[i][rows])
            del result
    assert int(way(lambda x: x[-3])(x)) == PEAK
    assert_same(way(lambda x, at: af.lax.dynamic_slice(x, [at], [9]))(x, far), host[far:][:9])
    assert_same(way(lambda x: x.at[far:-5].set(7))(x)[far - 1 :][:2], np.uint8([host[far - 1], 7]))


def test_grid_of_more_threads_than_elements_fit_32_bits(largest):
    """A point with a loop of its own has a thread to itself."""
    host, x = largest
    masks = np.arange(17, dtype=np.uint8) * 9
    result = af.jit(lambda x, masks: (x ^ masks[:, None]).max(0))(x, masks)
    table = (np.arange(256, dtype=np.uint8) ^ masks[:, None]).max(0)
    check_rows(result, lambda rows: table[host[rows]])


def test_random(largest):
    size = largest[0].size
    result = af.jit(lambda key: af.random.bits(key, (size,), xp.uint8))(af.random.key(7))
    for start in (0, 2 ** (BITS - 1) - 9, 2**BITS - 9, size // 2, size - 99):
        hashes = threefry(np.uint64(7), np.arange(start, start + 99, dtype=np.uint64))
        assert_same(result[start : start + 99], (hashes >> 32 ^ hashes).astype(np.uint8))


def test_gather(largest, way):
    host, x = largest
    places = np.array([0, 2**BITS - 1, 2**BITS, host.size - 3, -1])
    assert_same(way(lambda x, at: x[at])(x, xp.asarray(places)), host[places])
    narrow, matrix = np.int32([-3, 5, -1]), host.reshape(-1, COLUMNS)
    assert_same(way(lambda x, at: x[at])(x, xp.asarray(narrow)), host[narrow])
    found = way(lambda x, at: x.reshape(matrix.shape)[at, at])(x, xp.asarray(narrow))
    assert_same(found, matrix[narrow, narrow])


def test_gather_and_scatter_of_many_values(large):
    host, x = large
    table = np.arange(256, dtype=np.uint8)[::-1]
    check_rows(af.jit(lambda table, x: table[x])(table, x), lambda rows: ~host[rows])
    assert_same(af.jit(lambda x: xp.bincount(x, length=256))(x), counts_of(host))


@pytest.mark.parametrize("op", ["set", "add"])
def test_scatter(large, mode, op):
    host, x = large
    places, values = np.array([2**BITS + 1, 1, -1, 2**BITS + 1]), np.uint8([1, 2, 3, 4])
    result = mode(lambda x, at, values: getattr(x.at[at], op)(values))(x, places, values)
    expected = np.uint8([4, 2, 3, 4]) if op == "set" else host[places] + np.uint8([5, 2, 3, 5])
    assert_same(result[places], expected)
    assert int(af.jit(lambda a, b: (a != b).sum())(result, x)) == 3


def test_cumsum(large, mode):
    host, x = large
    result = mode(lambda x: xp.cumsum(x, dtype=xp.uint8))(x)
    for start in (0, 2**BITS - 9, host.size - 99):
        sums = host[:start].sum(dtype=np.uint8) + np.cumsum(host[start:][:99], dtype=np.uint8)
        assert_same(result[start : start + 99], sums)


def test_concatenate_and_transpose(large, mode):
    host, x = large
    joined = mode(lambda x: xp.concatenate([x, x[:300]]))(x)
    assert_same(joined[-600:], np.concatenate([host[-300:], host[:300]]))
    del joined
    turned = mode(lambda x: x.reshape(-1, COLUMNS).T)(x)
    assert_same(turned[-4:], host.reshape(-1, COLUMNS).T[-4:])


def test_sort(large):
    host, x = large
    result, ends = xp.sort(x), np.cumsum(counts_of(host)[:PERIOD])
    assert bool(af.jit(lambda x: (x[1:] >= x[:-1]).all())(result))
    assert_same(xp.searchsorted(result, xp.arange(PERIOD, dtype=xp.uint8), "right"), ends)


def test_matmul(device):
    placed.cache_clear()
    pattern.cache_clear()
    rows = 2 ** (BITS - 16) + 2
    a, b = (np.arange(n * 2, dtype=np.float32).reshape(n, 2) % 7 for n in (rows, COLUMNS))
    product = xp.asarray(a) @ xp.asarray(b).T
    check_rows(product[:, -9:], lambda rows: a[rows] @ b[-9:].T)
    assert_same(product[-2:], a[-2:] @ b.T)
    assert_same((product @ xp.asarray(b % 2))[-2:], a[-2:] @ b.T @ (b % 2))


def test_huge_nonzero(gpu, large):
    host, x = large
    assert xp.flatnonzero(x == PEAK).tolist() == [host.size - 3]


def test_huge_argsort_and_top_k(gpu, large):
    host, x = large
    assert xp.argsort(x)[-1:].tolist() == [host.size - 3]
    assert af.lax.top_k(x, 1)[1].tolist() == [host.size - 3]


def test_huge_sort_of_rows(gpu, large):
    host, x = large
    matrix = host.reshape(-1, COLUMNS)
    check_rows(xp.sort(x.reshape(matrix.shape)), lambda rows: np.sort(matrix[rows]))


def test_huge_fft_of_rows(gpu, large):
    host, x = (array[: 2**BITS + 2**16].reshape(-1, 256) for array in large)
    expected = lambda rows: np.fft.rfft(host[rows]).astype(np.complex64)
    check_rows(xp.fft.rfft(x.astype(xp.float32)), expected, tolerance=0.02)


def test_huge_fft_of_one_row(gpu, large):
    host, x = (array[: 2**BITS] for array in large)
    try:
        spectrum = xp.fft.rfft(x.astype(xp.float32)).block_until_ready()
    except af.AfError as error:
        assert (x.backend, error.code) == (af.Backend.CUDA, 301)
        return
    even, odd = (int(x[first::2].sum()) for first in (0, 1))
    ends = [complex(spectrum[0]), complex(spectrum[-1])]
    np.testing.assert_allclose(ends, [even + odd, even - odd], atol=1e-6 * (even + odd))
    assert int(xp.abs(spectrum[1:]).argmax()) + 1 == round(host.size / PERIOD)
