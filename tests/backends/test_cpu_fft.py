"""The CPU's compiled Fourier transforms: each way of planning one, at each width of vector."""

import numpy as np
import pytest
from support import sample

import afarray as af
import afarray.numpy as xp
from afarray.backends.cpu import fft

WIDTHS = {
    128: "#undef __AVX512F__\n#undef __AVX__\n",
    256: "#undef __AVX512F__\n#define __AVX__ 1\n",
    512: "#define __AVX512F__ 1\n",  # which any processor runs, in several registers
}
# With the axis last but one, so that a last side of 1 gives rows.
SHAPES = [
    *((19, length, 1) for length in (3, 4, 6, 15, 16, 30, 49, 127, 128, 254, 360, 4096)),
    *((rows, length, 1) for rows in (1, 3) for length in (64, 130, 1000, 2187, 15015, 2**17)),
    *((rows, length, inner) for rows, inner in ((1, 2), (9, 3), (2, 21)) for length in (9, 24)),
    (17, 12_000, 1),
]


@pytest.fixture
def native(monkeypatch):
    def refuse(call, allocator):
        raise AssertionError(f"{call.node} went to SciPy")

    monkeypatch.setattr("afarray.backends.cpu.device.plan_call", refuse)


def transforms(module, z, real, half):
    inverses = module.ifft(z, None, 1, "forward"), module.irfft(half, z.shape[1], 1, "forward")
    return module.fft(z, axis=1), module.rfft(real, axis=1), *inverses


def operands(z):
    return z, z.real.copy(), z[:, : z.shape[1] // 2 + 1].copy()


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("width", WIDTHS)
def test_transforms_are_within_a_few_roundings(native, monkeypatch, width, dtype):
    source = fft.kernel_source
    monkeypatch.setattr(fft, "kernel_source", lambda bits: WIDTHS[width] + source(bits))
    af.clear_caches()
    for shape in SHAPES:
        z = sample(shape, dtype)
        results = af.device_get(af.jit(lambda *x: transforms(xp.fft, *x))(*operands(z)))
        for ours, exact in zip(results, transforms(np.fft, *operands(z.astype("G"))), strict=True):
            error = np.linalg.norm(ours - exact) / np.linalg.norm(exact)
            assert error <= 3 * np.finfo(dtype).eps, shape


@pytest.mark.parametrize("shape", [(19, 30, 1), (19, 15, 1), (3, 1000, 1), (2, 24, 21)], ids=str)
def test_a_nan_stays_in_its_line(native, shape):
    run = af.jit(lambda *x: transforms(xp.fft, *x))
    z = sample(shape, "complex64")
    clean = af.device_get(run(*operands(z)))
    z[1, 2, -1] = np.nan
    for spoilt, expected in zip(af.device_get(run(*operands(z))), clean, strict=True):
        assert np.isnan(spoilt[1, :, -1]).all()
        spoilt = spoilt.copy()
        spoilt[1, :, -1] = expected[1, :, -1]
        np.testing.assert_array_equal(spoilt, expected)


@pytest.mark.parametrize("shape", [(512,), (20, 48), (131,)], ids=str)
def test_a_loop_of_transforms(shape):
    def step(fft, u):
        return fft.irfftn(fft.rfftn(u) * (0.5 + 0.25j), shape, range(len(shape))) + u * 0.5

    expected = start = sample(shape, "float64")
    for _ in range(7):
        expected = step(np.fft, expected)
    result = af.lax.fori_loop(0, 7, lambda _, u: step(xp.fft, u), xp.asarray(start))
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-13)
