"""`compare_backends`: one function on every backend and added library, side by side."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.core.backend import Backend
from afarray.core.device import Device
from afarray.core.pytree import flatten, map_leaves
from afarray.core.quiet import quiet
from afarray.dispatch import registry
from afarray.dispatch.active import BackendLike, as_device, device_of, use_backend
from afarray.interop.display import markup
from afarray.runtime.transfer import block_until_ready, device_get, put
from afarray.tools.timing import milliseconds, steady_seconds, table, timed


@dataclass(frozen=True)
class Trial:
    """How a function did on one device. Times are in seconds, and NaN if it raised `error`."""

    device: Device
    first_call: float = math.nan
    steady: float = math.nan
    difference: float = math.nan
    error: Exception | None = None


@dataclass(frozen=True)
class Comparison:
    """A table with a Trial in each of its `rows`. It prints as text, and as HTML in a notebook."""

    rows: tuple[Trial, ...]
    reference: Device

    def _cells(self) -> list[list[str]]:
        cells = [
            ["device", "name", "first call", "steady", f"largest difference from {self.reference}"]
        ]
        for row in self.rows:
            figures = [
                milliseconds(row.first_call),
                milliseconds(row.steady),
                f"{row.difference:.3g}",
            ]
            if row.error is not None:
                reason = str(row.error).partition("\n")[0]
                figures = ["-", "-", f"{type(row.error).__name__}: {reason}"]
            cells.append([str(row.device), row.device.name, *figures])
        return cells

    def __str__(self) -> str:
        return table(self._cells())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        header, *lines = self._cells()
        rows = [
            cells if trial.error is None else [*cells[:2], cells[-1]]
            for trial, cells in zip(self.rows, lines, strict=True)
        ]
        return markup.card("Backends compared", [], markup.table(header, rows, numeric=(2, 3, 4)))


def compare_backends(
    f: Callable[..., Any], /, *args: Any, reference: BackendLike | None = None
) -> Comparison:
    """Run `f(*args)` on every available backend and added library, and tabulate the outcome.

    Arrays among `args` are copied to each in turn. `f` is run as it is, so pass a jitted function
    to compare compiled code. `reference` defaults to the built-in CPU backend. If `f` raises
    there the error is passed on; elsewhere it fills that row.
    """
    builtins = list(registry.available_builtins())
    devices = [device_of(library) for library in (*builtins, *registry.added_libraries())]
    if reference is None:
        has_cpu = any(library.kind is Backend.CPU for library in builtins)
        reference = Backend.CPU if has_cpu else devices[0]
    base = as_device(reference)
    expected, first, steady = _run(f, args, base)
    trials = {base: Trial(base, first, steady, 0.0)}
    for device in devices:
        if device is not base:
            try:
                result, first, steady = _run(f, args, device)
                trials[device] = Trial(device, first, steady, _largest_difference(result, expected))
            except Exception as error:
                trials[device] = Trial(device, error=error)
    return Comparison(tuple(trials[device] for device in dict.fromkeys([*devices, base])), base)


def _run(f: Callable[..., Any], args: Any, device: Device) -> tuple[Any, float, float]:
    with use_backend(device):
        moved = map_leaves(
            lambda x: put(x, device) if isinstance(x, Array | np.ndarray) else x, args
        )
        block_until_ready(moved)
        result, first_call = timed(lambda: f(*moved))
        return device_get(result), first_call, steady_seconds(lambda: f(*moved))


def _largest_difference(result: Any, expected: Any) -> float:
    """Equal NaNs and infinities differ by nothing; unequal ones, and shapes, by infinity."""
    (leaves, structure), (wanted, wanted_structure) = flatten(result), flatten(expected)
    if structure != wanted_structure:
        return math.inf
    pairs = zip(map(np.asarray, leaves), map(np.asarray, wanted), strict=True)
    return max((quiet().run(_difference, *pair) for pair in pairs), default=0.0)


def _difference(a: np.ndarray, b: np.ndarray) -> float:
    if a.shape != b.shape:
        return math.inf
    unequal = (a != b) & ((a == a) | (b == b))
    # Python's integers, unlike NumPy's, neither wrap nor round.
    exact = object if {a.dtype.kind, b.dtype.kind} <= set("biu") else np.complex128
    gaps = np.abs(a[unequal].astype(exact) - b[unequal].astype(exact)).astype(float)
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max(initial=0))
