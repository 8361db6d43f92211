"""Convolution, filtering, resampling and spectra, as in SciPy."""

import importlib
from typing import Any

from afarray.scipy.signal.convolution import (
    convolve,
    convolve2d,
    correlate,
    correlate2d,
    fftconvolve,
)
from afarray.scipy.signal.polyphase import upfirdn
from afarray.scipy.signal.recursive import filtfilt, lfilter, sosfilt, sosfiltfilt
from afarray.scipy.signal.resampling import decimate, hilbert, resample, resample_poly
from afarray.scipy.signal.smoothing import detrend, medfilt, medfilt2d, savgol_filter
from afarray.scipy.signal.spectra import (
    coherence,
    csd,
    istft,
    periodogram,
    spectrogram,
    stft,
    welch,
)

__all__ = [
    "coherence",
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "csd",
    "decimate",
    "detrend",
    "fftconvolve",
    "filtfilt",
    "hilbert",
    "istft",
    "lfilter",
    "medfilt",
    "medfilt2d",
    "periodogram",
    "resample",
    "resample_poly",
    "savgol_filter",
    "sosfilt",
    "sosfiltfilt",
    "spectrogram",
    "stft",
    "upfirdn",
    "welch",
]

_DESIGN = """
    bessel bilinear butter buttord cheb1ord cheb2ord cheby1 cheby2 correlation_lags ellip ellipord
    firls firwin firwin2 freqz get_window group_delay iirdesign iirfilter iirnotch iirpeak kaiserord
    lfilter_zi lfiltic remez savgol_coeffs sos2tf sos2zpk sosfilt_zi sosfreqz tf2sos tf2zpk windows
    zpk2sos zpk2tf
""".split()


def __getattr__(name: str) -> Any:
    """Hand the design of filters to SciPy. It works on a few coefficients, on the host."""
    if name in _DESIGN:
        return getattr(importlib.import_module("scipy.signal"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
