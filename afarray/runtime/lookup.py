"""Finds the plan for a call, making it if need be, and runs or defers it.

A plan is kept under its device, a key that stands for the function and its static arguments, and
a key for each operand.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from afarray.core.array import Array
from afarray.core.cache import BoundedCache
from afarray.core.device import Device
from afarray.core.dtypes import SUPPORTED
from afarray.core.settings import settings
from afarray.core.state import PENDING
from afarray.core.types import array_type
from afarray.dispatch.active import thread
from afarray.runtime.deferred import pending_among, run_or_defer
from afarray.runtime.operands import INT64_MAX, INT64_MIN, HostScalar, inspect_operands
from afarray.runtime.plan import Plan, make_plan

MISS = object()
_SCALAR_KEYS = {dtype.type: HostScalar(array_type((), dtype)) for dtype in SUPPORTED}


def run_cached(
    key: tuple[Any, ...], operands: Sequence[Any], plans: BoundedCache[Plan] | None = None
) -> Any:
    """`Callee.run` if the plan exists and the operands need no check or conversion; else MISS."""
    device: Any = thread.selection().device
    whole_key, waits = [device, *key], False
    for x in operands:
        kind = type(x)
        if kind is Array:
            if (state := x._state).ready_on is not device:
                if not (waits := state.status is PENDING and state.device is device):
                    return MISS
            whole_key.append(x._type)
        elif kind is float or (kind is int and INT64_MIN <= x <= INT64_MAX):
            whole_key.append(kind)
        elif kind in _SCALAR_KEYS and settings.enable_x64:
            whole_key.append(_SCALAR_KEYS[kind])
        else:
            return MISS
    plan = device and (device._plans if plans is None else plans).get(tuple(whole_key))
    if plan is None:
        return MISS
    return run_or_defer(plan, operands, waits) if waits or plan.large else plan.run(*operands)


class Callee(NamedTuple):
    """A function of operands. Its plans are kept with their device, unless it has its own."""

    key: tuple[Any, ...]
    function: Callable[..., Any]
    name: str
    optimise: bool = False
    plans: BoundedCache[Plan] | None = None

    def plan(self, device: Device, keys: Sequence[Hashable]) -> Plan:
        return (device._plans if self.plans is None else self.plans).obtain(
            (device, *self.key, *keys),
            lambda: make_plan(self.function, keys, device, self.name, optimise=self.optimise),
        )

    def run(self, values: Sequence[Any]) -> Any:
        device, keys, operands = inspect_operands(values)
        return run_or_defer(self.plan(device, keys), operands, bool(pending_among(operands)))
