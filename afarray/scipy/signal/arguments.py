"""The operands that signal functions share: the signal, its coefficients and its extension."""

from __future__ import annotations

from typing import Any

import numpy as np

import afarray.numpy as xp
from afarray.core.array import Array, ArrayLike
from afarray.numpy.arguments import as_axis, narrow
from afarray.numpy.promotion import promote_inexact, widen_half

# The mode and options of `pad` for each way to continue a signal, under each of SciPy's names.
_EXTENSIONS: dict[str, dict[str, Any]] = {
    **{name: {"mode": name} for name in ("edge", "reflect", "symmetric", "wrap")},
    "antireflect": {"mode": "reflect", "reflect_type": "odd"},
}
FROM_ENDS = {"even": "reflect", "odd": "antireflect", "constant": "edge"}


def inexact(*operands: ArrayLike) -> list[Array]:
    """Promote to float32 or wider. Doubles from the host become what the device can hold."""
    narrowed = (
        xp.asarray(x, narrow(x.dtype) if isinstance(x, np.ndarray) else None) for x in operands
    )
    return [widen_half(x) for x in promote_inexact(*narrowed)]


def time_last(x: Array, axis: int) -> Array:
    return xp.moveaxis(x, as_axis(axis, x.ndim), -1)


def extended(x: Array, before: int, after: int, mode: str = "constant", cval: Any = 0) -> Array:
    """Continue the last axis."""
    if mode == "constant":
        return xp.pad(x, {-1: (before, after)}, constant_values=cval)
    if mode not in _EXTENSIONS:
        raise ValueError(f"a signal is continued by one of {['constant', *_EXTENSIONS]}: {mode!r}")
    return xp.pad(x, {-1: (before, after)}, **_EXTENSIONS[mode])
