"""The structural primitives in NumPy. An entry for an elementwise one overrides its table row."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from afarray.backend_api import (
    FACTORISATIONS,
    SERIAL_SCAN,
    SUM_BLOCK,
    cast,
    identity,
    is_many_small,
    matmul,
    start_range,
    uninterrupted,
    usable_cores,
)

from . import sorting

Shape = tuple[int, ...]

_TERMS_PER_THREAD = 2**14  # of a Fourier transform


def _window(x: Any, starts: Sequence[Any], shape: Shape, steps: Shape) -> tuple[slice, ...]:
    window = []
    for extent, start, count, step in zip(x.shape, starts, shape, steps, strict=True):
        low, high = start_range(extent, count, step)
        first = max(min(int(start), high), low)
        end = first + count * step
        window.append(slice(first, end if end >= 0 else None, step))
    return tuple(window)


def update(x: Any, values: Any, *starts: Any, steps: Shape) -> np.ndarray:
    result = np.array(x)
    result[_window(x, starts, values.shape, steps)] = values
    return result


def gather(x: Any, *indices: Any) -> Any:
    if len(indices) == 1 and x.flags.c_contiguous and x.size:
        return x.take(indices[0], axis=0, mode="clip")
    if not x.size:
        return np.empty(indices[0].shape + x.shape[len(indices) :], x.dtype)
    pairs = zip(indices, x.shape, strict=False)
    return x[tuple(np.clip(index, 0, extent - 1) for index, extent in pairs)]


def scatter(x: Any, values: Any, *indices: Any, op: str, unique: bool) -> np.ndarray:
    result = np.array(x)
    places = tuple(index.reshape(-1) for index in indices)
    values = values.reshape(places[0].size, *x.shape[len(indices) :])
    tests = [
        (place >= 0) & (place < extent) for place, extent in zip(places, x.shape, strict=False)
    ]
    inside = np.logical_and.reduce(tests)
    if not inside.all():
        places, values = tuple(place[inside] for place in places), values[inside]
    if op == "set":
        result[places] = values
    else:
        getattr(np, op).at(result, places, values)
    return result


def reduce(x: Any, *, axes: Shape, op: str) -> Any:
    if op == "add" and x.dtype.kind in "fc":
        return _sum(x, axes)
    if not x.size:
        return getattr(np, op).reduce(x, axes, x.dtype, initial=identity(op, x.dtype))
    return getattr(np, op).reduce(x, axes, x.dtype)


def _sum(x: Any, axes: Shape) -> Any:
    """NumPy adds pairwise only along the axis that is contiguous; others are cut into blocks."""
    if x.dtype == np.float16:
        return _sum(x.astype(np.float32), axes).astype(np.float16)
    trailing = not axes or (axes[0] == x.ndim - len(axes) and x.flags.c_contiguous)
    if trailing or not x.size or math.prod(x.shape[axis] for axis in axes) <= SUM_BLOCK:
        return np.add.reduce(x, axes)
    for axis in reversed(axes):
        x = _sum_along(x, axis)
    return x


def _sum_along(x: Any, axis: int) -> Any:
    blocks = x.shape[axis] // SUM_BLOCK
    strides = [abs(s) for s, extent in zip(x.strides, x.shape, strict=True) if extent > 1]
    if blocks < 2 or (x.strides[axis] == x.itemsize and min(strides) == x.itemsize):
        return np.add.reduce(x, axis)
    head, tail = np.split(x, [blocks * SUM_BLOCK], axis)
    head = head.reshape(*x.shape[:axis], blocks, SUM_BLOCK, *x.shape[axis + 1 :])
    return _sum_along(np.add.reduce(head, axis + 1), axis) + np.add.reduce(tail, axis)


def cumulate(x: Any, *, axis: int, op: str) -> np.ndarray:
    if (
        op != "add"
        or x.dtype.kind not in "fc"
        or x.dtype == np.float16
        or x.shape[axis] <= SERIAL_SCAN
    ):
        return getattr(np, op).accumulate(x, axis, x.dtype)
    x = np.moveaxis(x, axis, -1)
    extent = x.shape[-1]
    padded = np.zeros((*x.shape[:-1], -(-extent // SERIAL_SCAN), SERIAL_SCAN), x.dtype)
    flat = padded.reshape(*x.shape[:-1], padded.shape[-2] * SERIAL_SCAN)
    flat[..., :extent] = x
    np.add.accumulate(padded, -1, out=padded)
    padded[..., 1:, :] += cumulate(padded[..., :-1, -1], axis=-1, op=op)[..., None]
    return np.moveaxis(flat[..., :extent], -1, axis)


def _transform(name: str, x: Any, **options: Any) -> np.ndarray:
    if x.size <= _TERMS_PER_THREAD and x.dtype.char in "dD":  # which spares SciPy's slow import
        return getattr(np.fft, name)(x, **options)
    import scipy.fft

    workers = min(x.size // _TERMS_PER_THREAD, usable_cores()) if x.size > _TERMS_PER_THREAD else 1
    return getattr(scipy.fft, name)(x, workers=workers, **options)


def fft(x: Any, *, inverse: bool, axis: int = -1) -> np.ndarray:
    name, norm = ("ifft", "forward") if inverse else ("fft", "backward")
    return _transform(name, x, axis=axis, norm=norm)


def irfft(x: Any, *, size: int, axis: int = -1) -> np.ndarray:
    return _transform("irfft", x, n=size, axis=axis, norm="forward")


def triangular_solve(a: Any, b: Any, *, lower: bool, unit_diagonal: bool) -> np.ndarray:
    x = np.array(b, order="C")
    if is_many_small(a):
        for row in range(a.shape[-1])[:: 1 if lower else -1]:
            if not unit_diagonal:
                x[..., row, :] /= a[..., row, row, None]
            rest = slice(row + 1, None) if lower else slice(row)
            x[..., rest, :] -= a[..., rest, row, None] * x[..., row, None, :]
        return x
    from scipy.linalg import get_blas_funcs

    trsm = get_blas_funcs("trsm", dtype=a.dtype)
    for at in np.ndindex(a.shape[:-2]):
        # BLAS is column-major, so it is given the transposed system.
        x[at] = trsm(1, a[at].T, x[at].T, 1, not lower, diag=unit_diagonal, overwrite_b=True).T
    return x


# BLAS, LAPACK and SciPy's FFT crash if the process exits under a daemon thread that is in them.
_LIBRARIES: dict[str, Callable[..., Any]] = {
    "matmul": matmul,
    "fft": fft,
    "rfft": functools.partial(_transform, "rfft"),
    "irfft": irfft,
    "triangular_solve": triangular_solve,
    **FACTORISATIONS,
}

RULES: dict[str, Callable[..., Any]] = {
    "convert": lambda x, *, dtype, weak: cast(x, dtype),
    "bitcast": lambda x, *, dtype: x.view(dtype),
    "iota": lambda *, size, dtype: np.arange(size, dtype=dtype),
    "transpose": lambda x, *, axes: x.transpose(axes),
    "concat": lambda *pieces, axis: np.concatenate(pieces, axis),
    "slice": lambda x, *starts, shape, steps: x[_window(x, starts, shape, steps)],
    "update": update,
    "gather": gather,
    "scatter": scatter,
    "reduce": reduce,
    "argreduce": lambda x, *, axis, op: x.argmax(axis) if op == "maximum" else x.argmin(axis),
    "cumulate": cumulate,
    "sort": sorting.sort,
    "argsort": sorting.argsort,
    "partition": sorting.partition,
    "argpartition": sorting.argpartition,
    "top_k": sorting.top_k,
    "at_ranks": sorting.at_ranks,
    "flatnonzero": sorting.flatnonzero,
    **{name: functools.partial(uninterrupted, rule) for name, rule in _LIBRARIES.items()},
}
