"""Filters, resampling, spectra and transforms give SciPy's values."""

import itertools
import types

import numpy as np
import pytest
import scipy.signal
from scipy_sweeps import assert_close, comparer
from support import sample

import afarray as af
import afarray.numpy as xp
from afarray.scipy import fft, signal
from afarray.scipy.signal import recursive
from benchmarks.signals import SIGNALS

same, same_transform = comparer("signal"), comparer("fft")
B, A = signal.butter(3, 0.3)
SOS = signal.butter(5, 0.3, output="sos")


@pytest.mark.parametrize(
    ("b", "a"), [(B, A), ([2], [2, -1]), (B, 2), ([1, 2, 3], [1, 0.5]), (3, 2)]
)
def test_lfilter(numpy_only, b, a):
    x, delays = sample((30, 2)), max(np.size(b), np.size(a)) - 1
    same("lfilter", b, a, x * 1.0j, 0)
    same("lfilter", b, a, x[:1].astype(float), 0, sample((delays, 1), "f8"))
    same("lfilter", b, a, x.T, zi=sample((2, delays), "f8"))
    if delays:
        same("filtfilt", b, a, x.astype(float), 0)


def test_sosfilt(numpy_only):
    x = sample((2, 30, 3), "f8")
    same("sosfilt", SOS, x, 1, sample((3, 2, 2, 3)))
    same("sosfilt", SOS.astype("f4"), sample(20))
    same("sosfilt", SOS[0], sample(20, "int16"))
    for padtype, padlen in ("odd", None), ("even", 5), ("constant", 0), (None, None):
        same("sosfiltfilt", SOS, x, 1, padtype, padlen)
    traced = af.jit(signal.sosfiltfilt)(SOS, x[0, :, 0])
    assert_close(traced, scipy.signal.sosfiltfilt(SOS, x[0, :, 0]))
    assert signal.sosfilt(SOS, x[:, :0], 1).shape == signal.lfilter(B, 1, x[:, :0], 1).shape


def test_blocks(numpy_only, monkeypatch):
    monkeypatch.setattr(recursive, "_LONG", 100)
    for length in 121, 140:
        same("sosfilt", SOS, sample((2, length), "f8"), zi=sample((3, 2, 2)))
    same("lfilter", [1], [1, -1], sample(150, "f8"))
    same("lfilter", [1j], [1, -0.9j], sample(150, "f8"))


def test_a_narrow_filter_of_high_order_is_as_accurate_as_scipys():
    x, design = sample(20_000, "f8"), (8, 0.02)
    exact = scipy.signal.sosfilt(signal.butter(*design, output="sos"), x)
    ours, theirs = (lib.lfilter(*signal.butter(*design), x) for lib in (signal, scipy.signal))
    assert abs(np.asarray(ours) - exact).max() < 4 * abs(theirs - exact).max()


@pytest.mark.parametrize(("up", "down"), [(1, 1), (1, 4), (3, 1), (4, 6), (7, 5)])
def test_rates(numpy_only, up, down):
    same("resample_poly", sample((23, 2)), up, down)
    same("resample_poly", sample((2, 23), "int16"), up, down, 1, sample(6, "f8"), "mean")
    same("upfirdn", sample(9), sample(1, "complex64"), up, down)
    for extension in "constant", "edge", "wrap", "symmetric", "reflect", "antireflect":
        same("upfirdn", sample(9), sample(12), up, down, mode=extension, cval=2)


@pytest.mark.parametrize("up, down", [(40, 37), (7, 5), (1, 12), (5, 300), (1, 10**10)])
def test_rates_whose_streams_are_stored(up, down):
    h, x = sample(90, "f8"), sample((2, 10_000), "f8")
    expected = scipy.signal.upfirdn(h, x, up, min(down, 20_000))
    np.testing.assert_allclose(
        af.jit(lambda x: signal.upfirdn(h, x, up, down))(x), expected, 0, 1e-9
    )


def test_decimate(numpy_only):
    for kind, zero_phase in itertools.product(["iir", "fir"], [True, False]):
        same("decimate", sample((41, 2), "f8"), 3, 4, kind, 0, zero_phase)


def test_fourier_resampling_and_hilbert():
    for length, count, dtype in itertools.product([1, 6, 7], [1, 4, 5, 6, 10], ["f8", "c16"]):
        same("resample", sample((length, 2), dtype), count)
        same("hilbert", sample((length, 2), dtype), count, 0)
    same("resample", sample(8), 6, np.arange(8.0), window="hann")
    same("resample", sample(8, "c16"), 12, window=np.cos, domain="freq")
    same("hilbert", sample(9))


def test_smoothing(numpy_only):
    x = sample((20, 3), "f8")
    same("medfilt", x[:, 0], 5)
    same("medfilt2d", x)
    for options in {}, {"type": "constant"}, {"bp": [1, 8]}:
        same("detrend", x, 0, **options)
    for length, options in (7, {}), (6, {"deriv": 1, "delta": 0.5}), (5, {"mode": "mirror"}):
        same("savgol_filter", x, length, 2, axis=0, ulps=512, **options)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64", "complex128"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nperseg": 16, "fs": 8.0, "detrend": "linear", "scaling": "spectrum"},
        {"nperseg": 9, "noverlap": 2, "nfft": 13, "window": ("kaiser", 3), "detrend": False},
        {"nperseg": 8, "window": np.arange(8.0), "return_onesided": False},
    ],
)
def test_spectra(dtype, options):
    x, y = sample((70, 2), dtype), sample((70, 1), dtype, 1)
    for name in "welch", "stft", "spectrogram":
        same(name, x, axis=0, **options)
    same("csd", x.T, y.T, average="median", **options)


def test_other_spectra():
    x, y = sample(70, "f8"), sample(70, "f8", 1)
    same("coherence", x, y, nperseg=16)
    same("csd", x, y[:50], nperseg=16)
    same("welch", x, nperseg=14, average="median", detrend=lambda x: x - 1)
    for nfft in None, 31, 80:
        same("periodogram", x, nfft=nfft)
    for boundary in "even", "odd", "constant", None:
        same("stft", x, nperseg=16, boundary=boundary, padded=not boundary, scaling="psd")
    for kind in "complex", "magnitude":
        same("spectrogram", x, nperseg=16, mode=kind)
    same("spectrogram", x + 1j * y, nperseg=16, mode="phase", detrend=False, ulps=4096)
    for name in "welch", "periodogram", "stft", "spectrogram":
        same(name, x[:0])


def test_istft():
    spectra = sample((9, 2, 6), "c16")
    same("istft", spectra[:, 0])
    same("istft", spectra, 2.0, "hamming", 17, 12, boundary=False, freq_axis=0, scaling="psd")
    same("istft", spectra, nperseg=7, input_onesided=False, time_axis=0, freq_axis=1, nfft=7)
    with pytest.warns(UserWarning, match="NOLA"):
        signal.istft(spectra[:, 0], noverlap=0)


def test_bad_arguments_raise_what_scipy_raises():
    x = sample(12)
    for name, *args in [
        ("lfilter", [], [1], x),
        ("lfilter", [1], [0, 1], x),
        ("lfilter", B, A, x, -1, np.ones(2)),
        ("sosfilt", 2 * SOS, x),
        ("sosfilt", SOS, x, -1, np.ones(2)),
        ("filtfilt", B, A, x),
        ("sosfiltfilt", SOS, x, -1, "wrap"),
        ("resample_poly", x, 0, 1),
        ("upfirdn", [], x),
        ("hilbert", x, 0),
        ("medfilt", x, 2),
        ("savgol_filter", x, 13, 2),
        ("welch", x, 1, "hann", 4, 4),
        ("stft", x, 1, np.ones(3), 4),
    ]:
        with pytest.raises(ValueError):
            getattr(scipy.signal, name)(*args)
        same(name, *args)
    with pytest.raises(ValueError, match="only the method"):
        signal.filtfilt(B, A, x, method="gust")
    with pytest.raises(ValueError, match="continued by"):
        signal.upfirdn(B, x, mode="smooth")


@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_cosine_and_sine_transforms(name, kind):
    for length, norm in (2, None), (5, "ortho"), (6, "forward"), (1 + (kind == 1), "ortho"):
        same_transform(name, sample(length, "f8"), kind, norm=norm)
    same_transform(name, sample((3, 9), "c8"), kind, 4, 0)
    same_transform(name + "n", sample((3, 4, 5), "u1"), kind, (6, 3), orthogonalize=True)


def test_fourier_transforms():
    for name in fft.__all__:
        if "fft" in name and not name.endswith(("freq", "shift")):
            same_transform(name, x=sample((3, 4), "f2"), norm="ortho", workers=2)
    same_transform("fftn", sample((3, 4)), 5, 0)
    same_transform("next_fast_len", 131)
    same_transform("dct", sample(3), 5)
    same_transform("dctn", sample(3), s=(2, 2))


@pytest.mark.parametrize("name", SIGNALS)
def test_the_benchmarks_agree(numpy_only, name):
    program, inputs, tiny, _ = SIGNALS[name]
    theirs = types.SimpleNamespace(numpy=np, scipy=scipy)
    assert_close(program(af, *inputs(*tiny)), program(theirs, *inputs(*tiny)))


def test_in_kernels(backend):
    def program(library, x):
        return library.sosfilt(SOS[:2], x), library.resample_poly(x[:40], 3, 2, window=B)

    x = sample(9000, "f8")
    assert_close(af.jit(lambda x: program(signal, x))(x), program(scipy.signal, x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: signal.lfilter(x[:2], xp.stack([3, x[2]]), x),
        lambda x: signal.sosfiltfilt(SOS[:1], x),
        lambda x: signal.upfirdn(x[:5], x, 2, 3),
        lambda x: signal.welch(x, nperseg=8)[1],
        lambda x: signal.istft(signal.stft(x, nperseg=8)[2] ** 2)[1],
        lambda x: abs(signal.hilbert(x)),
        lambda x: fft.dst(fft.idct(x, norm="ortho")),
    ],
)
def test_gradients_and_batches(numpy_only, monkeypatch, function):
    monkeypatch.setattr(recursive, "_LONG", 20)
    x, step = (xp.asarray(sample(27, "f8", seed)) for seed in range(2))
    loss = lambda x: xp.sin(function(x)).sum()
    ahead, behind = af.vmap(loss)(xp.stack([x + 1e-6 * step, x - 1e-6 * step]))
    assert float(xp.vdot(af.grad(loss)(x), step)) == pytest.approx(
        float(ahead - behind) / 2e-6, 1e-6
    )
