"""numpy.fft, against NumPy."""

import numpy as np
import pytest
from support import DTYPES, assert_same, check, sample

import afarray as af
import afarray.numpy as xp

NORMS = [None, "backward", "ortho", "forward"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("norm", NORMS)
def test_one_axis(dtype, norm):
    names = ["fft", "ifft", "irfft", "hfft"] + ["rfft", "ihfft"] * ("complex" not in dtype)

    def program(xp, x):
        cases = [(x, n, axis) for n in (None, 1, 2, 5, 12) for axis in (0, -1)]
        cases += [(x[::-2, 0, 1::3], None, 0), (x[:, :0], None, -1)]
        return [getattr(xp.fft, name)(*case, norm) for name in names for case in cases]

    # NumPy rounds its normalising factor to the input's float16.
    ulps = 8192 if dtype == "float16" else 8
    check(program, sample((6, 2, 7), dtype), ulps=ulps, scale=20 if ulps == 8 else 0.01)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64", "complex64"])
@pytest.mark.parametrize("norm", NORMS[1:])
def test_several_axes(dtype, norm):
    names = ["fft", "ifft", "irfft"] + ["rfft"] * ("complex" not in dtype)
    cases = [(None, None), (None, (2, 0)), ((3, 8), (0, 1)), ((-1, 4), (1, 0)), (None, (1,))]

    def program(xp, x):
        results = [getattr(xp.fft, f"{name}2")(x, norm=norm) for name in names]
        return results + [getattr(xp.fft, f"{n}n")(x, *case, norm) for n in names for case in cases]

    check(program, sample((4, 5, 6), dtype), ulps=8, scale=60)


def test_lengths_alone_name_the_last_axes():
    x = sample((3, 4, 5), "float64")
    assert_same(xp.fft.fftn(x, (2, 7)), np.fft.fftn(x, (2, 7), (1, 2)), ulps=8, scale=10)


def test_frequencies_and_shifts():
    def program(xp, x):
        fft = xp.fft
        results = [
            f(n, d) for f in (fft.fftfreq, fft.rfftfreq) for n in (1, 6, 7) for d in (1, 0.3)
        ]
        shifts = fft.fftshift, fft.ifftshift
        return results + [f(x, axes) for f in shifts for axes in (None, 1, (0, -1))]

    check(program, sample((3, 4, 5), "int8"))
    assert_same(xp.fft.fftfreq(4, dtype=xp.float32, device="cpu"), np.fft.fftfreq(4).astype("f4"))


MISTAKES = {
    "no points": lambda m: m.fft(np.ones(4), 0),
    "empty": lambda m: m.fft(np.ones(0)),
    "one term": lambda m: m.irfft(np.ones(1)),
    "axis": lambda m: m.fft(np.ones(4), axis=1),
    "scalar": lambda m: m.fft(np.ones(())),
    "norm": lambda m: m.fft(np.ones(4), norm="both"),
    "complex": lambda m: m.rfft(np.ones(4, complex)),
    "lengths": lambda m: m.fftn(np.ones((2, 2)), (2,), (0, 1)),
    "no axes": lambda m: m.rfftn(np.ones((2, 2)), axes=()),
    "fraction": lambda m: m.fftfreq(2.5),
    "no samples": lambda m: m.fftfreq(0),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes_raise_what_numpy_raises(name):
    with pytest.raises((TypeError, ValueError, IndexError, ZeroDivisionError)) as expected:
        MISTAKES[name](np.fft)
    with pytest.raises(expected.type):
        MISTAKES[name](xp.fft)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("batch", [(), (2, 3)], ids=str)
@pytest.mark.parametrize("length", [2, 3, 8, 11, 22, 420, 2048, 6000, 10007])
def test_any_length_on_each_backend(backend, length, batch, dtype):
    # These directions divide by nothing, so that the programs hold only the library calls.
    def program(xp, z, real, half):
        fft = xp.fft
        inverses = fft.ifft(z, norm="forward"), fft.irfft(half, length, norm="forward")
        return fft.fft(z), fft.rfft(real), *inverses

    z = sample((*batch, length), dtype)
    inputs = z, z.real.copy(), z[..., : length // 2 + 1].copy()
    arrays = list(map(xp.asarray, inputs))
    exact = program(np, *(x.astype(np.promote_types(x.dtype, "f8")) for x in inputs))
    for ours, theirs in zip(
        af.device_get(af.jit(lambda *x: program(xp, *x))(*arrays)), exact, strict=True
    ):
        assert np.finfo(ours.dtype).dtype == z.real.dtype
        assert ours.shape == theirs.shape
        assert np.linalg.norm(ours - theirs) <= 10 * np.finfo(dtype).eps * np.linalg.norm(theirs)
    for array, original in zip(arrays, inputs, strict=True):
        assert_same(array, original)


@pytest.mark.parametrize("length", [2, 9, 26, 600])
def test_a_middle_axis_on_each_backend(backend, length):
    def program(xp, z, real, half):
        fft = xp.fft
        return fft.fft(z, axis=1), fft.rfft(real, axis=1), fft.irfft(half, length, 1, "forward")

    z = sample((2, length, 5), "complex128")
    inputs = z, z.real.copy(), z[:, : length // 2 + 1].copy()
    check(program, *inputs, mode=af.jit, ulps=8, scale=4 * length**0.5)
    report = af.explain(lambda *xs: program(xp, *xs), *map(xp.asarray, inputs))
    assert not report.kernels or str(backend.backend) == "cuda"


def test_compositions_on_each_backend(backend):
    def program(xp, x):
        fft = xp.fft
        spectrum = fft.rfft2(x)
        return [
            [spectrum, fft.irfft2(spectrum), fft.fftshift(fft.ifftn(x, (4, 13), (0, 1), "ortho"))],
            [fft.hfft(spectrum), fft.ihfft(x), fft.fft(x, 1), fft.fftfreq(5, 0.5)],
        ]

    check(program, sample((6, 10)), mode=af.jit, ulps=8, scale=60)
