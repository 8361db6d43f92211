"""Times calls whose work may still be running when they return."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from afarray.runtime.transfer import block_until_ready

_MIN_CALLS, _MAX_CALLS, _BUDGET_SECONDS = 3, 100, 0.2


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    """Return a call's finished result and the seconds it took."""
    started = time.perf_counter()
    result = block_until_ready(call())
    return result, time.perf_counter() - started


def steady_seconds(call: Callable[[], Any]) -> float:
    """Return the median time of a call that has already been made once."""
    times: list[float] = []
    while len(times) < _MIN_CALLS or (len(times) < _MAX_CALLS and sum(times) < _BUDGET_SECONDS):
        times.append(timed(call)[1])
    return sorted(times)[len(times) // 2]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.1 else f"{seconds * 1e3:,.0f} ms"


def table(rows: list[list[str]]) -> str:
    """Lay out rows of text in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
