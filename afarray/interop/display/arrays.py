"""An array as text and as HTML."""

from __future__ import annotations

from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.state import Donated
from afarray.core.trace import Tracer
from afarray.interop.display.markup import card, code, tag
from afarray.interop.display.sampling import fetch

_PREFIX = "Array("


def plain_text(x: Array) -> str:
    """Return what `str` gives for a NumPy array of the same values."""
    return _values(x) if x.ndim else str(x._to_host())


def text(x: Array) -> str:
    """Return NumPy's `repr`, always with the dtype, and with the device."""
    options = np.get_printoptions()
    start = f"{_PREFIX}{_values(x, separator=', ', prefix=_PREFIX, suffix=',')},"
    hidden = x.size > options["threshold"] or (x.size == 0 and x.ndim > 1)
    end = (f"shape={x.shape}, " if hidden else "") + f"dtype={x.dtype}, device={x.device})"
    fits = len(start.rpartition("\n")[2]) + 1 + len(end) <= options["linewidth"]
    return start + (" " if fits else "\n" + " " * len(_PREFIX)) + end


def html(x: Array) -> str:
    """Return the notebook's view: what the array is and where, a heat map, and its values."""
    facts = [f"shape {x.shape}", str(x.dtype), _size(x.nbytes), f"{x.device} ({x.device.name})"]
    if isinstance(state := x._state, Tracer):
        note = f"It stands for any values while {state.trace.name} runs."
        return card("Traced array", facts, note)
    if isinstance(state, Donated):
        return card("Donated array", facts, "Its memory was given to a jitted function.")
    parts = [code(plain_text(x))]
    if x.size > 1:
        from afarray.interop.display.heat_map import heat_map  # slow, and only notebooks need it

        parts.insert(0, tag("div", heat_map(x), style="margin:8px 16px 0 0"))
    beside = "display:inline-block;vertical-align:top;max-width:100%"
    return card("Array", facts, *(tag("div", part, style=beside) for part in parts))


def _values(x: Array, **layout: Any) -> str:
    """`np.array2string`, given only the corners of an array that it would summarise."""
    options = np.get_printoptions()
    edge = options["edgeitems"]
    if x.size <= options["threshold"] or not (x.ndim and x.size and edge):
        return np.array2string(x._to_host(), **layout)
    # One more than is printed, in whose place NumPy puts the dots.
    corners = [
        [*range(edge + 1), *range(n - edge, n)] if n > 2 * edge else range(n) for n in x.shape
    ]
    return np.array2string(fetch(x, corners), threshold=0, **layout)


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.4g} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
