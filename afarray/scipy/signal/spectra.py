"""Spectra of overlapping segments of a signal, and their averages.

A segment has `nperseg` samples, of which `noverlap` are the next one's too. It loses its trend, is
multiplied by `window`, which is a name for `get_window` or an array, and is padded to `nfft`.
"""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import DType, real_dtype
from afarray.numpy.arguments import as_axis
from afarray.numpy.known import known_anywhere
from afarray.ops import indexing
from afarray.runtime.bind import apply
from afarray.scipy.compiling import compiled
from afarray.scipy.signal import smoothing
from afarray.scipy.signal.arguments import FROM_ENDS, extended, inexact, time_last
from afarray.scipy.stencils import fold, view


class _Segments(NamedTuple):
    """How a signal is cut up and transformed."""

    length: int
    hop: int
    nfft: int
    onesided: bool
    detrend: Any

    def spectra(self, x: Array, window: Array) -> Array:
        """Transform the last axis, which becomes one of segments and one of frequencies."""
        count, dtype = (x.shape[-1] - self.length) // self.hop + 1, "i4" if x.size < 2**31 else int
        places = self.hop * xp.arange(count, dtype=dtype)[:, None]
        places += xp.arange(self.length, dtype=dtype)
        frames = apply(indexing.gather, xp.moveaxis(x, -1, 0), places)
        frames = xp.moveaxis(frames, (0, 1), (-2, -1))
        if callable(self.detrend):
            frames = self.detrend(frames)
        elif self.detrend:
            frames = smoothing.detrend(frames, type=self.detrend)
        return (xp.fft.rfft if self.onesided else xp.fft.fft)(frames * window, self.nfft)

    def power(self, x: Array, y: Array | None, window: Array) -> Array:
        """Return the cross spectra. One-sided ones count the negative frequencies too."""
        first = self.spectra(x, window)
        power = (
            first.real**2 + first.imag**2 if y is None else first.conj() * self.spectra(y, window)
        )
        terms = xp.arange(power.shape[-1])
        return xp.where(self.onesided & (terms > 0) & (2 * terms < self.nfft), 2 * power, power)

    def frequencies(self, fs: float) -> Array:
        return (xp.fft.rfftfreq if self.onesided else xp.fft.fftfreq)(self.nfft, 1 / fs)


def _signals(axis: int, *signals: ArrayLike) -> list[Array]:
    """Promote, and put the time last. Integers of up to 16 bits, as in audio, become float32."""
    return [time_last(x, axis) for x in inexact(*signals, np.float32(0))[:-1]]


def _window(window: Any, nperseg: int | None, dtype: DType, longest: int | None = None) -> Array:
    from scipy.signal import get_window

    if isinstance(window, str | tuple):
        nperseg = 256 if nperseg is None else int(nperseg)
        if longest is not None and nperseg > longest:
            warnings.warn(f"nperseg is cut from {nperseg} to the signal's {longest}", stacklevel=4)
            nperseg = longest
        window = get_window(window, nperseg)
    shape = xp.shape(window)
    if len(shape) != 1 or nperseg not in (None, *shape) or not 0 < shape[0] <= (longest or np.inf):
        raise ValueError(f"a window of shape {shape} does not suit nperseg={nperseg} or the signal")
    return xp.asarray(window, dtype if xp.iscomplexobj(window) else real_dtype(dtype))


def _segments(length: int, noverlap: Any, nfft: Any, onesided: bool, detrend: Any) -> _Segments:
    hop = length - (length // 2 if noverlap is None else int(noverlap))
    nfft = length if nfft is None else int(nfft)
    if hop < 1 or nfft < length:
        raise ValueError(f"noverlap must be less than nperseg, {length}, and nfft at least that")
    return _Segments(length, hop, nfft, bool(onesided), detrend)


def _norm(window: Array, scaling: str, fs: float, density: str = "density") -> Array:
    """Return what a window is divided by."""
    if scaling not in ("spectrum", density):
        raise ValueError(f"scaling must be 'spectrum' or {density!r}, not {scaling!r}")
    return window.sum() if scaling == "spectrum" else xp.sqrt(float(fs) * (abs(window) ** 2).sum())


@compiled
def _each_segment(x: Array, window: Array, *, cut: _Segments, axis: int, power: bool) -> Array:
    return xp.moveaxis(cut.power(x, None, window) if power else cut.spectra(x, window), -1, axis)


@compiled
def _averaged(window: Array, x: Array, y: Any = None, *, cut: _Segments, average: str) -> Array:
    power = cut.power(x, y, window)
    if average == "mean":
        return power.mean(-2)
    middle = xp.median(power.real, -2) + (0 if y is None else 1j * xp.median(power.imag, -2))
    # The expected median of so many exponential variables whose mean is 1.
    odd = power.shape[-2] - 1 | 1
    return middle / float(np.sum(1 / np.arange(odd // 2 + 1, odd + 1)))


def csd(
    x: ArrayLike,
    y: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Array, Array]:
    """Return the frequencies, and the "mean" or "median" of the segments' cross spectra."""
    if average not in ("mean", "median"):
        raise ValueError(f"average must be 'mean' or 'median', not {average!r}")
    signals = _signals(axis, x) if y is x else _signals(axis, x, y)
    length, dtype = max(signal.shape[-1] for signal in signals), signals[0].dtype
    if not (shortest := min(signals, key=xp.size)).size:
        return (xp.zeros(xp.moveaxis(shortest, -1, axis).shape),) * 2
    signals = [extended(signal, 0, length - signal.shape[-1]) for signal in signals]
    window = _window(window, nperseg, dtype, length)
    cut = _segments(len(window), noverlap, nfft, return_onesided and dtype.kind != "c", detrend)
    power = _averaged(window / _norm(window, scaling, fs), *signals, cut=cut, average=average)
    return cut.frequencies(fs), xp.moveaxis(power, -1, axis)


def welch(
    x: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[Array, Array]:
    """Return the frequencies, and the "mean" or "median" of the segments' power spectra."""
    segments = window, nperseg, noverlap, nfft, detrend
    return csd(x, x, fs, *segments, return_onesided, scaling, axis, average)


def periodogram(
    x: ArrayLike,
    fs: float = 1.0,
    window: Any = "boxcar",
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> tuple[Array, Array]:
    """`welch` with one segment: the signal, or its first `nfft` samples."""
    x = xp.moveaxis(time_last(xp.asarray(x), axis)[..., :nfft], -1, axis)
    window = "boxcar" if window is None else window
    return welch(x, fs, window, x.shape[axis], 0, nfft, detrend, return_onesided, scaling, axis)


def coherence(
    x: ArrayLike,
    y: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    axis: int = -1,
) -> tuple[Array, Array]:
    """Return the frequencies, and the squared correlation of two signals at each."""
    options = fs, window, nperseg, noverlap, nfft, detrend
    frequencies, cross = csd(x, y, *options, axis=axis)
    first, second = (welch(signal, *options, axis=axis)[1] for signal in (x, y))
    return frequencies, abs(cross) ** 2 / first / second


def _over_time(
    x: Array, window: Array, cut: _Segments, fs: float, axis: int, first: float, power: bool
) -> tuple[Array, Array, Array]:
    """Return frequencies, times from sample `first` on, and spectra with the times last."""
    if cut.onesided and x.dtype.kind == "c":
        warnings.warn("the input is complex, so the spectra have both sides", stacklevel=3)
        cut = cut._replace(onesided=False)
    spectra = _each_segment(x, window, cut=cut, axis=as_axis(axis, x.ndim), power=power)
    return cut.frequencies(fs), (first + cut.hop * xp.arange(spectra.shape[-1])) / fs, spectra


def spectrogram(
    x: ArrayLike,
    fs: float = 1.0,
    window: Any = ("tukey", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    mode: str = "psd",
) -> tuple[Array, Array, Array]:
    """Return the frequencies, the times, and each segment's spectrum.

    `mode` is "psd", "complex", "magnitude", "angle", or "phase" for the unwrapped angle.
    """
    if mode not in ("psd", "complex", "magnitude", "angle", "phase"):
        raise ValueError(f"mode {mode!r} is not one of a spectrogram's")
    x = _signals(axis, x)[0]
    window = _window(window, nperseg, x.dtype, x.shape[-1])
    noverlap = len(window) // 8 if noverlap is None else noverlap
    cut = _segments(len(window), noverlap, nfft, return_onesided, detrend)
    window /= _norm(window, scaling, fs)
    frequencies, times, y = _over_time(x, window, cut, fs, axis, cut.length / 2, mode == "psd")
    y = abs(y) if mode == "magnitude" else xp.angle(y) if mode in ("angle", "phase") else y
    return frequencies, times, xp.unwrap(y, axis=axis % x.ndim) if mode == "phase" else y


def stft(
    x: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: str = "spectrum",
) -> tuple[Array, Array, Array]:
    """Return the frequencies, the times, and the short-time Fourier transform.

    A `boundary` centres the first segment on the first sample. `padded` completes the last segment.
    """
    if boundary not in (None, "zeros", *FROM_ENDS):
        raise ValueError(f"boundary must be 'zeros', None or one of {[*FROM_ENDS]}: {boundary!r}")
    x = _signals(axis, x)[0]
    if not x.size:
        return (xp.zeros(xp.moveaxis(x, -1, axis).shape),) * 3
    window = _window(window, nperseg, x.dtype, x.shape[-1])
    cut = _segments(len(window), noverlap, nfft, return_onesided, detrend)
    if boundary:
        x = extended(x, cut.length // 2, cut.length // 2, FROM_ENDS.get(boundary, "constant"))
    if padded:
        x = extended(x, 0, (cut.length - x.shape[-1]) % cut.hop % cut.length)
    window /= _norm(window, scaling, fs, "psd")
    return _over_time(x, window, cut, fs, axis, 0 if boundary else cut.length / 2, False)


def _overlap_added(frames: Array, hop: int) -> Array:
    """Add up the rows of each matrix, each `hop` further along than the last."""
    *rows, count, length = frames.shape
    parts = -(-length // hop)
    padded = xp.pad(frames, {-2: parts - 1, -1: (0, parts * hop - length)})
    shape = (*rows, count + parts - 1, hop)
    corners = np.array([[*[0] * len(rows), parts - 1 - n, n * hop] for n in range(parts)])
    total = fold(lambda x, at: x + view(padded, at, shape), xp.zeros(shape, frames.dtype), corners)
    return total.reshape(*rows, -1)[..., : length + hop * (count - 1)]


@compiled
def _joined(spectra: Array, window: Array, norm: Array, *, cut: _Segments, edge: int) -> Any:
    """Return the signal, and whether the windows leave gaps in it."""
    frames = (xp.fft.irfft if cut.onesided else xp.fft.ifft)(spectra, cut.nfft)[..., : cut.length]
    x = _overlap_added(frames * (window * norm), cut.hop)
    cover = _overlap_added(xp.broadcast_to(window**2, frames.shape[-2:]), cut.hop)
    x, cover = (y[..., edge : len(cover) - edge] for y in (x, cover))
    return x / xp.where(cover > 1e-10, cover, 1), xp.any(cover <= 1e-10)


def istft(
    Zxx: ArrayLike,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: str = "spectrum",
) -> tuple[Array, Array]:
    """Return the times, and the signal whose `stft` is nearest to `Zxx`."""
    spectra = xp.moveaxis(inexact(Zxx)[0], (time_axis, freq_axis), (-2, -1))
    usual = 2 * (spectra.shape[-1] - 1) if input_onesided else spectra.shape[-1]
    window = _window(window, usual if nperseg is None else nperseg, spectra.dtype)
    if nfft is None:
        nfft = usual + (input_onesided and len(window) == usual + 1)
    cut = _segments(len(window), noverlap, nfft, input_onesided, False)
    edge = cut.length // 2 if boundary else 0
    x, has_gaps = _joined(spectra, window, _norm(window, scaling, fs, "psd"), cut=cut, edge=edge)
    if known_anywhere(lambda gaps: gaps, has_gaps):
        warnings.warn("the windows leave gaps (NOLA), so the signal is not recovered", stacklevel=2)
    time_axis, freq_axis = time_axis % spectra.ndim, freq_axis % spectra.ndim
    x = xp.moveaxis(x, -1, time_axis - (freq_axis < time_axis))
    return xp.arange(len(x)) / fs, x
