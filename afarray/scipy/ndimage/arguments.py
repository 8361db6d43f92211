"""The meaning of the arguments that image functions share: dtypes, windows and boundary modes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType
from afarray.core.types import Shape
from afarray.numpy.arguments import Axes, as_axes, chosen_dtype, narrow
from afarray.runtime.bind import convert

Integers: TypeAlias = int | Sequence[int]
Reals: TypeAlias = float | Sequence[float]
Modes: TypeAlias = str | Sequence[str]

# What `pad` calls each of SciPy's modes.
_PADDINGS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}


def padding(mode: str) -> str:
    if not isinstance(mode, str) or mode not in _PADDINGS:
        raise RuntimeError(f"boundary mode {mode!r} is not supported; use one of {[*_PADDINGS]}")
    return _PADDINGS[mode]


def per_axis(value: Any, count: int) -> list[Any]:
    """Return a value for each of `count` axes, given that many or one for all."""
    if isinstance(value, str) or not np.iterable(value):
        return [value] * count
    if len(values := list(value)) != count:
        raise RuntimeError(f"a sequence must have one item for each of {count} axes, not {value}")
    return values


def real_input(input: ArrayLike) -> Array:
    x = xp.asarray(input)
    if x.dtype.kind == "c":
        raise TypeError("complex input is not supported")
    return x


def result_dtype(output: Any, default: DType, is_complex: bool = False) -> DType:
    """Return the dtype that `output` names."""
    if not isinstance(output, type | str | np.dtype | None):
        raise TypeError("output must be a dtype, because arrays are immutable; use the result")
    dtype = chosen_dtype(output, default)
    return narrow(np.promote_types(dtype, "F")) if is_complex or default.kind == "c" else dtype


def working_dtype(*dtypes: DType) -> DType:
    """Return the dtype to compute in. Integers need float64, since the last bit can decide one."""
    return narrow(np.result_type(FLOAT32, *(x if x.kind in "fc" else FLOAT64 for x in dtypes)))


def truncated(x: Array, dtype: DType) -> Array:
    """Cast as SciPy's filters do: towards zero, and wrapping around beyond an integer's range."""
    if x.dtype.kind == "f" and dtype.kind in "biu" and dtype.itemsize < 8:
        x = convert(x, INT32 if dtype.itemsize < 4 else INT64)
    return convert(x, dtype)


def saturated(x: Array, dtype: DType) -> Array:
    """Cast towards zero, stopping at the ends of an integer's range."""
    if dtype.kind in "iu" and x.dtype != dtype:
        limits, x = np.iinfo(dtype), convert(x, working_dtype(x.dtype))
        above = x.dtype.type(limits.max + 1)
        x = xp.clip(x, float(limits.min), np.nextafter(above, x.dtype.type(0)))
    return truncated(x, dtype)


def unfused(product: Array) -> Array:
    """Round a product before it is added to, as SciPy does and a fused multiply-add would not."""
    return product + 0.0


class Window(NamedTuple):
    """Where a filter looks, along each axis of its input."""

    shape: Shape
    before: Shape  # how many of its elements precede the one that it computes
    paddings: tuple[str, ...]

    def extend(self, x: Array, cval: Array) -> Array:
        """Pad an array so that the window of each element begins at that element's index."""
        for axis, (size, before, mode) in enumerate(zip(*self, strict=True)):
            widths = {axis: (before, size - 1 - before)}
            if mode == "constant" or not x.size:
                x = xp.pad(x, widths, constant_values=saturated(cval, x.dtype))
            else:
                x = xp.pad(x, widths, mode)
        return x

    def flipped(self) -> Window:
        pairs = zip(self.shape, self.before, strict=True)
        return self._replace(before=tuple(size - 1 - before for size, before in pairs))


def window_over(ndim: int, axes: Axes, size: Integers, origin: Integers, mode: Modes) -> Window:
    """Check a window that is given for some axes. Along the others it has one element."""
    chosen = as_axes(axes, ndim)
    shape, before, paddings = [1] * ndim, [0] * ndim, ["edge"] * ndim
    options = (per_axis(option, len(chosen)) for option in (size, origin, mode))
    for axis, extent, shift, name in zip(chosen, *options, strict=True):
        shape[axis], paddings[axis] = int(extent), padding(name)
        before[axis] = shape[axis] // 2 + operator.index(shift)
        if shape[axis] < 1:
            raise RuntimeError(f"a filter's size must be positive, not {extent}")
        if not 0 <= before[axis] < shape[axis]:
            raise ValueError(f"invalid origin: {shift} is outside a window of {extent}")
    return Window(tuple(shape), tuple(before), tuple(paddings))


def window_of(kernel: Any, ndim: int, axes: Axes, origin: Integers, mode: Modes) -> Window:
    """As `window_over`, for weights or a footprint. Their axes are in the order of the input's."""
    chosen = as_axes(axes, ndim)
    if kernel.ndim != len(chosen):
        raise RuntimeError(f"a filter of shape {kernel.shape} does not suit {len(chosen)} axes")
    sizes = dict(zip(sorted(chosen), kernel.shape, strict=True))
    return window_over(ndim, chosen, [sizes[axis] for axis in chosen], origin, mode)
