"""Fourier transforms, with the arguments that SciPy has and NumPy lacks."""

from __future__ import annotations

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes, as_integers
from afarray.numpy.promotion import widen_half


def next_fast_len(target: int, real: bool = False) -> int:
    """Return the first length from `target` on that has only small prime factors."""
    import scipy.fft

    return scipy.fft.next_fast_len(target, real)


def _single(x: ArrayLike) -> Array:
    return widen_half(xp.asarray(x))


def _listed(option: Axes) -> tuple[int, ...] | None:
    return None if option is None else as_integers(option)


def fft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.fft`."""
    return xp.fft.fft(_single(x), n, axis, norm)


def ifft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.ifft`."""
    return xp.fft.ifft(_single(x), n, axis, norm)


def rfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.rfft`."""
    return xp.fft.rfft(_single(x), n, axis, norm)


def irfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.irfft`."""
    return xp.fft.irfft(_single(x), n, axis, norm)


def hfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.hfft`."""
    return xp.fft.hfft(_single(x), n, axis, norm)


def ihfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.ihfft`."""
    return xp.fft.ihfft(_single(x), n, axis, norm)


def fft2(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.fft2`."""
    return xp.fft.fftn(_single(x), _listed(s), _listed(axes), norm)


def ifft2(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.ifft2`."""
    return xp.fft.ifftn(_single(x), _listed(s), _listed(axes), norm)


def rfft2(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.rfft2`."""
    return xp.fft.rfftn(_single(x), _listed(s), _listed(axes), norm)


def irfft2(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.irfft2`."""
    return xp.fft.irfftn(_single(x), _listed(s), _listed(axes), norm)


def fftn(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.fftn`."""
    return xp.fft.fftn(_single(x), _listed(s), _listed(axes), norm)


def ifftn(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.ifftn`."""
    return xp.fft.ifftn(_single(x), _listed(s), _listed(axes), norm)


def rfftn(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.rfftn`."""
    return xp.fft.rfftn(_single(x), _listed(s), _listed(axes), norm)


def irfftn(
    x: ArrayLike,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
) -> Array:
    """As `afarray.numpy.fft.irfftn`."""
    return xp.fft.irfftn(_single(x), _listed(s), _listed(axes), norm)
