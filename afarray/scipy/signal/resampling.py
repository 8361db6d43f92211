"""Changes of a signal's rate, and its analytic form."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import as_axis
from afarray.scipy.compiling import compiled
from afarray.scipy.signal.arguments import extended, inexact, time_last
from afarray.scipy.signal.polyphase import polyphase
from afarray.scipy.signal.recursive import sosfilt, sosfiltfilt

_BACKGROUNDS: dict[str, Any] = {
    "mean": xp.mean,
    "median": xp.median,
    "minimum": xp.min,
    "maximum": xp.max,
}


def resample_poly(
    x: ArrayLike,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: ArrayLike | None = None,
) -> Array:
    """Change the rate by `up / down`, through a low-pass filter that shifts no phase.

    `window` names the window to design that filter with, or holds its coefficients.
    """
    from scipy.signal import firwin

    if up != int(up) or down != int(down) or min(up, down) < 1:
        raise ValueError(f"up and down must be integers of at least 1, not {up} and {down}")
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval has no effect when padtype is {padtype!r}")
    up, down = (int(n) // math.gcd(int(up), int(down)) for n in (up, down))
    if up == down:
        return xp.asarray(x)
    if isinstance(window, str | tuple | float):
        (x,), rate = inexact(x), max(up, down)
        window = xp.asarray(firwin(20 * rate + 1, 1 / rate, window=window), x.dtype)
    h, x = inexact(window, x)
    if h.ndim != 1:
        raise ValueError(f"window must be a vector, not of shape {h.shape}")
    if padtype in _BACKGROUNDS:
        level = _BACKGROUNDS[padtype](x, axis, keepdims=True)
        return resample_poly(x - level, up, down, axis, h) + level
    delay, fill = (len(h) - 1) // 2, 0 if cval is None else cval
    kept = range(delay, delay + x.shape[axis] * up, down)
    return polyphase(h * up, x, fill, up=up, kept=kept, axis=axis, mode=padtype)


def decimate(
    x: ArrayLike,
    q: int,
    n: int | None = None,
    ftype: str = "iir",
    axis: int = -1,
    zero_phase: bool = True,
) -> Array:
    """Keep one sample in `q`, after a Chebyshev ("iir") or Hamming ("fir") filter of order `n`."""
    from scipy.signal import cheby1, firwin

    (x,), q = inexact(x), operator.index(q)
    if ftype == "fir":
        h = xp.asarray(firwin((20 * q if n is None else n) + 1, 1 / q), x.dtype)
        delay = (len(h) - 1) // 2 if zero_phase else 0
        kept = range(delay, delay + x.shape[axis], q)
        return polyphase(h, x, 0, up=1, kept=kept, axis=axis, mode="constant")
    if ftype != "iir":
        raise ValueError(f"ftype must be 'iir' or 'fir', not {ftype!r}")
    sos = cheby1(8 if n is None else n, 0.05, 0.8 / q, output="sos").astype(x.dtype)
    y = (sosfiltfilt if zero_phase else sosfilt)(sos, x, axis)
    return y[(*[slice(None)] * as_axis(axis, x.ndim), slice(None, None, q))]


@compiled
def _through_spectrum(x: Array, window: Array, *, count: int, axis: int, timed: bool) -> Array:
    """A term at half the lower rate is the sum of those at plus and minus that frequency."""
    x, window = time_last(x, axis), xp.broadcast_to(window, x.shape[axis])
    length, shared = x.shape[-1], min(count, x.shape[-1])
    low = (shared + 1) // 2  # terms from zero up, without that one
    if timed and x.dtype.kind != "c":
        half = xp.fft.rfft(x)[..., : shared // 2 + 1]
        factors = (window + xp.roll(window[::-1], 1))[: half.shape[-1]] / 2
        factors = factors.at[low:].multiply(2.0 ** np.sign(length - count).item())
        y = xp.fft.irfft(half * (factors * (count / length)), count)
        return xp.moveaxis(y, -1, axis)
    terms = (xp.fft.fft(x) if timed else x) * window
    if count < length:
        middle = (
            terms[..., low : count - low + 1] + terms[..., length - low :][..., : 1 - count % 2]
        )
    else:
        middle = extended(terms[..., low : length - low + 1], 0, count - length)
        middle = (middle + middle[..., ::-1]) / 2
    joined = xp.concatenate([terms[..., :low], middle, terms[..., length - low + 1 :]], -1)
    return xp.moveaxis(xp.fft.ifft(joined * (count / length)), -1, axis)


def resample(
    x: ArrayLike,
    num: int,
    t: ArrayLike | None = None,
    axis: int = 0,
    window: Any = None,
    domain: str = "time",
) -> Any:
    """Change a periodic signal to `num` samples, by cutting or padding its spectrum.

    Given the times `t` of the samples, return the new ones too.
    """
    from scipy.signal import get_window

    (x,), num = inexact(x), operator.index(num)
    length = x.shape[axis]
    if domain not in ("time", "freq") or min(num, length) < 1:
        raise ValueError("domain must be 'time' or 'freq', and both lengths positive")
    if callable(window):
        window = window(np.fft.fftfreq(length))
    elif window is not None and not hasattr(window, "shape"):
        window = np.fft.fftshift(get_window(window, length))
    if window is not None and xp.shape(window) != (length,):
        raise ValueError(f"window must have shape {(length,)}, not {xp.shape(window)}")
    window = xp.asarray(1 if window is None else window, x.dtype)
    y = _through_spectrum(x, window, count=num, axis=axis, timed=domain == "time")
    if t is None:
        return y
    first, second = xp.asarray(t)[:2]
    return y, first + (second - first) * (length / num) * xp.arange(num)


@compiled
def _analytic(x: Array, *, length: int, axis: int) -> Array:
    """The real part is the signal itself, so both transforms are of real values."""
    x = extended(time_last(x, axis)[..., :length], 0, max(length - x.shape[axis], 0))
    # Turning the first and last terms leaves them imaginary, and `irfft` ignores those parts.
    return xp.moveaxis(x + 1j * xp.fft.irfft(-1j * xp.fft.rfft(x), length), -1, axis)


def hilbert(x: ArrayLike, N: int | None = None, axis: int = -1) -> Array:
    """Return the analytic signal, whose imaginary part is the Hilbert transform of `x`."""
    (x,) = inexact(x)
    length = x.shape[axis] if N is None else operator.index(N)
    if x.dtype.kind == "c" or length < 1:
        raise ValueError(f"x must be real and N positive, but they are {x.dtype} and {length}")
    return _analytic(x, length=length, axis=axis)
