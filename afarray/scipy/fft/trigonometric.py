"""The cosine and sine transforms of types 1 to 4, each made of one real Fourier transform."""

from __future__ import annotations

import math
from typing import Any

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import Axes, as_axes, as_integers
from afarray.numpy.promotion import promote_inexact, widen_half
from afarray.scipy.compiling import compiled

_SHORT = 32  # rows up to this length are multiplied by the transform's matrix
# The terms that an orthogonal transform scales by the root of 2: up on input, and down on output.
_COSINE_ENDS = {1: ([0, -1], [0, -1]), 2: ([], [0]), 3: ([0], []), 4: ([], [])}
_SINE_ENDS = {1: ([], []), 2: ([], [-1]), 3: ([-1], []), 4: ([], [])}


def _cosine(x: Array, type: int) -> Array:
    """Transform real rows, with no normalisation."""
    count = x.shape[-1]
    if type == 1:
        return xp.fft.rfft(xp.pad(x, {-1: (0, count - 2)}, "reflect")).real
    if type == 4:
        return _cosine(xp.pad(x, {-1: (0, count)}), 2)[..., 1::2]
    # Makhoul's method: the even samples, and then the odd ones backwards, differ by a phase.
    half, evens = count // 2 + 1, (count + 1) // 2
    phases = xp.exp(xp.arange(half, dtype=x.dtype) * (0.5j * math.pi / count))
    if type == 2:
        folded = xp.concatenate([x[..., ::2], x[..., 1::2][..., ::-1]], -1)
        terms = xp.fft.rfft(folded) * (2 * phases.conj())
        return xp.concatenate([terms.real, -terms.imag[..., evens - 1 : 0 : -1]], -1)
    mirrored = xp.pad(x[..., : count - half : -1], {-1: (1, 0)})
    folded = xp.fft.irfft((x[..., :half] - 1j * mirrored) * phases, count, norm="forward")
    pairs = xp.stack([folded[..., :evens], folded[..., ::-1][..., :evens]], -1)
    return pairs.reshape(*x.shape[:-1], 2 * evens)[..., :count]


def _sine(x: Array, type: int) -> Array:
    count = x.shape[-1]
    if type == 1:
        return -2 * xp.fft.rfft(xp.pad(x, {-1: (1, count + 1)})).imag[..., 1:-1]
    signs = (1 - 2 * (xp.arange(count) % 2)).astype(x.dtype)
    return _cosine(x * signs, 2)[..., ::-1] if type == 2 else _cosine(x[..., ::-1], type) * signs


def _rows(x: Array, sine: bool, type: int, power: float, orthogonal: bool) -> Array:
    """Transform rows, and divide by the logical length to a `power`."""
    count = x.shape[-1]
    if x.dtype.kind == "c":
        real, imag = (_rows(part, sine, type, power, orthogonal) for part in (x.real, x.imag))
        return real + 1j * imag
    if count <= _SHORT and x.size > count * count:
        matrix = _rows(xp.eye(count, dtype=x.dtype), sine, type, power, orthogonal)
        return (x.reshape(-1, count) @ matrix).reshape(x.shape)
    raised, lowered = (_SINE_ENDS if sine else _COSINE_ENDS)[type] if orthogonal else ([], [])
    for end in raised:
        x = xp.where(xp.arange(count) == end % count, x * math.sqrt(2), x)
    x = (_sine if sine else _cosine)(x, type)
    for end in lowered:
        x = xp.where(xp.arange(count) == end % count, x / math.sqrt(2), x)
    return x * (2 * (count + (type == 1) * (1 if sine else -1))) ** -power


@compiled
def _along(x: Array, *, lengths: list[tuple[int, int]], **options: Any) -> Array:
    for axis, length in lengths:
        rows = xp.moveaxis(x, axis, -1)[..., :length]
        rows = xp.pad(rows, {-1: (0, length - rows.shape[-1])})
        x = xp.moveaxis(_rows(rows, **options), -1, axis)
    return x


def _transform(
    name: str,
    x: ArrayLike,
    type: int,
    s: Axes,
    axes: Axes,
    norm: str | None,
    orthogonal: bool | None,
) -> Array:
    x, sine, inverse = widen_half(*promote_inexact(xp.asarray(x))), "dst" in name, name[0] == "i"
    powers = {None: inverse, "backward": inverse, "ortho": 0.5, "forward": not inverse}
    if type not in (1, 2, 3, 4) or norm not in powers:
        raise ValueError(f"type must be from 1 to 4 and norm one of {[*powers]}: {type}, {norm!r}")
    if axes is None and s is not None:
        axes = range(-len(as_integers(s)), 0)
    chosen = as_axes(axes, x.ndim)
    pairs = zip(chosen, [-1] * len(chosen) if s is None else as_integers(s), strict=True)
    lengths = [(axis, x.shape[axis] if n == -1 else n) for axis, n in pairs]
    if any(n < 1 + (type == 1 and not sine) for _, n in lengths):
        raise ValueError(f"too few data points for {name} of type {type}: {dict(lengths)}")
    type = 5 - type if inverse and type in (2, 3) else type
    orthogonal = norm == "ortho" if orthogonal is None else orthogonal
    return _along(
        x, lengths=lengths, sine=sine, type=type, power=powers[norm], orthogonal=orthogonal
    )


def dct(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete cosine transform along an axis."""
    return _transform("dct", x, type, n, axis, norm, orthogonalize)


def dctn(
    x: ArrayLike,
    type: int = 2,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return `dct` along several axes, by default all."""
    return _transform("dct", x, type, s, axes, norm, orthogonalize)


def idct(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dct` of this type."""
    return _transform("idct", x, type, n, axis, norm, orthogonalize)


def idctn(
    x: ArrayLike,
    type: int = 2,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return `idct` along several axes, by default all."""
    return _transform("idct", x, type, s, axes, norm, orthogonalize)


def dst(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the discrete sine transform along an axis."""
    return _transform("dst", x, type, n, axis, norm, orthogonalize)


def dstn(
    x: ArrayLike,
    type: int = 2,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return `dst` along several axes, by default all."""
    return _transform("dst", x, type, s, axes, norm, orthogonalize)


def idst(
    x: ArrayLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return the inverse of `dst` of this type."""
    return _transform("idst", x, type, n, axis, norm, orthogonalize)


def idstn(
    x: ArrayLike,
    type: int = 2,
    s: Axes = None,
    axes: Axes = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """Return `idst` along several axes, by default all."""
    return _transform("idst", x, type, s, axes, norm, orthogonalize)
