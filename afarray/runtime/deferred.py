"""Defers calls on large arrays outside `jit`, so that those that follow can fuse with them."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from afarray.core.array import Array
from afarray.dispatch.library import Device
from afarray.runtime.pending import Call, Evaluator, Value, calls_behind
from afarray.runtime.plan import Plan

_MAX_DEPTH = 96
_MAX_PENDING = 4096
_RETAINED_BYTES = 2**28  # or, if that is more, this many times the largest retained array:
_RETAINED_ARRAYS = 6

_SLOT: Any = Array.__dict__["_data"]


class _Setting(threading.local):
    enabled = os.environ.get("AF_FUSION") != "0"


_setting = _Setting()


@contextmanager
def fusion(enabled: bool) -> Iterator[None]:
    """Turn the deferral and fusion of calls outside `jit` off or on, in this thread."""
    previous, _setting.enabled = _setting.enabled, bool(enabled)
    try:
        yield
    finally:
        _setting.enabled = previous


class Deferred(Array):
    """An Array whose slot holds a Value. Asking for its buffer turns it into a plain Array."""

    __slots__ = ()

    @property
    def _data(self) -> Any:
        settle([self])
        return _SLOT.__get__(self)

    def _peek(self) -> Any:
        return _SLOT.__get__(self)

    def __copy__(self) -> Any:
        with backlog(self._owner).lock:
            data = _SLOT.__get__(self)
            return _stand_in(data, self._owner) if type(data) is Value else super().__copy__()

    def block_until_ready(self) -> Self:
        settle([self])
        return self.block_until_ready()


def _stand_in(value: Value, device: Device) -> Array:
    array = object.__new__(Deferred)
    array._type, array._owner = value.type, device
    _SLOT.__set__(array, value)
    value.arrays.append(weakref.ref(array))
    return array


class Backlog:
    """The pending arrays of one device, whichever threads made them."""

    def __init__(self, device: Device) -> None:
        self.lock = threading.RLock()
        self._evaluator = Evaluator(device)
        self._serials = itertools.count()
        self._values: weakref.WeakSet[Value] = weakref.WeakSet()
        self._retained: dict[int, int] = {}  # by buffer; some may have been let go since
        self._total = self._largest = 0
        self._cut_before: Plan | None = None

    def record(self, plan: Plan, operands: Sequence[Any]) -> list[Array]:
        with self.lock:
            self._cut(plan, [x for x in operands if type(x) is Value and x.call])
            if self._is_too_large():
                self._recount()
                if self._is_too_large():
                    self.settle_all()
            operands = [x.buffer if type(x) is Value and not x.call else x for x in operands]
            call = Call(plan, operands, next(self._serials))
            self._count(call)
            values = [Value(call, type_) for type_ in plan.types]
            call.results += map(weakref.ref, values)
            self._values.update(values)
            return [_stand_in(value, plan.device) for value in values]

    def _cut(self, plan: Plan, operands: list[Value]) -> None:
        """End a long chain before the same call as last time, so that a loop's pieces repeat.

        Cutting before a call and not after it lets the caller drop the arrays it has replaced.
        """
        depth = max([0, *[value.call.depth for value in operands if value.call]])
        if depth >= _MAX_DEPTH and (self._cut_before in (None, plan) or depth >= 3 * _MAX_DEPTH):
            self._cut_before = plan
            self.settle(operands)

    def _count(self, call: Call) -> None:
        for x, variable in zip(call.operands, call.plan.graph.inputs, strict=True):
            if type(x) is not Value and not variable.on_host and id(x) not in self._retained:
                size = self._retained[id(x)] = variable.type.nbytes
                self._total, self._largest = self._total + size, max(self._largest, size)

    def _recount(self) -> None:
        self._retained, self._total, self._largest = {}, 0, 0
        for call in calls_behind(self._values):
            self._count(call)

    def _is_too_large(self) -> bool:
        limit = max(_RETAINED_BYTES, _RETAINED_ARRAYS * self._largest)
        return self._total > limit or max(len(self._values), len(self._retained)) > _MAX_PENDING

    def settle(self, values: Sequence[Value]) -> None:
        with self.lock:
            for value in self._evaluator.evaluate(values):
                self._values.discard(value)
                for array in value.holders():
                    _SLOT.__set__(array, value.buffer)
                    array.__class__ = Array
            if len(self._values) < _MAX_DEPTH:  # or reading many, one by one, would be quadratic
                self._recount()

    def settle_all(self) -> None:
        with self.lock:
            held = [value for value in self._values if value.call and value.holders()]
            self.settle([value for value in held if value.call and not value.call.failure])


_backlogs: dict[Device, Backlog] = {}


def backlog(device: Device) -> Backlog:
    return _backlogs.get(device) or _backlogs.setdefault(device, Backlog(device))


def settle(arrays: Iterable[Any]) -> None:
    """Compute those of `arrays` that are pending, all of one device's together."""
    pending: dict[Device, list[Value]] = {}
    for array in arrays:
        if type(array) is Deferred and type(value := _SLOT.__get__(array)) is Value:
            pending.setdefault(array._owner, []).append(value)
    for device, values in pending.items():
        backlog(device).settle(values)


def run_or_defer(plan: Plan, data: list[Any]) -> Any:
    """Return a plan's result. Among `data`, a pending array is still its Value."""
    pending = [x for x in data if type(x) is Value]
    if plan.can_wait and (plan.large or pending) and _setting.enabled:
        arrays = backlog(plan.device).record(plan, plan.arguments(*data))
        return arrays[0] if plan.only_type else plan.structure.unflatten(arrays)
    if pending:
        backlog(plan.device).settle(pending)
        data = [x.buffer if type(x) is Value else x for x in data]
    return plan.finish(plan.run(*data))
