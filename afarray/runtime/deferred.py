"""Defers calls on large arrays outside `jit`, so that those that follow can fuse with them."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.process import new_lock
from afarray.runtime.pending import Evaluator, Value, calls_behind
from afarray.runtime.plan import Plan

_MAX_DEPTH = 256
_SLACK = 24
_OVERDUE = _MAX_DEPTH + 192
_MAX_PENDING = 4096
_RETAINED_BYTES = 2**28  # or, if that is more, this many times the largest retained array:
_RETAINED_ARRAYS = 6
_SMALLEST_BYTES = _RETAINED_BYTES // (2 * _MAX_PENDING)  # so that their number is bounded too

_new = object.__new__
_set_slot = vars(Array)["_data"].__set__
peek = vars(Array)["_data"].__get__  # an Array's buffer, or its Value if it has none yet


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
        return peek(self)

    def _peek(self) -> Any:
        return peek(self)

    def __copy__(self) -> Any:
        with backlog(self._owner).lock:
            twin = _new(type(self))
            twin._type, twin._owner = self._type, self._owner
            _set_slot(twin, data := peek(self))
            if type(data) is Value:
                backlog(self._owner).note(data, twin)
            return twin

    def block_until_ready(self) -> Self:
        settle([self])
        return self.block_until_ready()


class Backlog:
    """The pending arrays of one device, whichever threads made them."""

    def __init__(self, device: Device) -> None:
        self.lock = new_lock()
        self._evaluator = Evaluator(device)
        self._serial = 0
        # These two may also list what has been computed or let go since.
        self._arrays: list[weakref.ref[Array]] = []
        self._retained: dict[int, int] = {}  # bytes by buffer
        self._total = self._largest = 0
        self._cut_before: Plan | None = None

    def record(self, plan: Plan, data: list[Any]) -> Any:
        operands, scalars = plan.arguments(*data)
        with self.lock:
            if self._total > _RETAINED_BYTES or len(self._arrays) > 2 * _MAX_PENDING:
                self._enforce_limits()
            depth, retains = 0, False
            for x in operands:
                if type(x) is not Value or not x.waits:
                    retains = True
                elif x.depth > depth:
                    depth = x.depth
            if depth >= _MAX_DEPTH - _SLACK and self._cuts_before(plan, operands, depth):
                self._cut_before = plan
                self.settle(_values_among(operands))
                depth, retains = 0, True
            if retains:
                self._count(plan, operands)
            self._serial += 1
            arrays = []
            for type_ in plan.types:
                value, array = _new(Value), _new(Deferred)
                value.plan, value.operands, value.scalars = plan, operands, scalars
                value.serial, value.depth, value.siblings = self._serial, depth + 1, ()
                value.waits, value.spent, value.arrays = True, False, (weakref.ref(array),)
                self._arrays += value.arrays
                array._type, array._owner = type_, plan.device
                _set_slot(array, value)
                if plan.only_type:
                    return array
                arrays.append(array)
            siblings = [weakref.ref(peek(array)) for array in arrays]
            for array in arrays:
                peek(array).siblings = siblings
            return plan.structure.unflatten(arrays)

    def note(self, value: Value, array: Array) -> None:
        """Have one more Array stand for a value. The caller holds the lock."""
        value.arrays = tuple(map(weakref.ref, [*value.holders(), array]))
        self._arrays.append(weakref.ref(array))

    def _cuts_before(self, plan: Plan, operands: list[Any], depth: int) -> bool:
        """End a long chain before the same call as last time, so that a loop's pieces repeat.

        Cutting before a call and not after it lets the caller drop the arrays it has replaced.
        It costs least after an update, whose result is stored anyway.
        """
        due = _MAX_DEPTH if self._cut_before in (None, plan) else _OVERDUE
        if not due - _SLACK <= depth < due:
            return depth >= due
        return all(x.plan.largest_updated for x in operands if type(x) is Value and x.waits)

    def _count(self, plan: Plan, operands: list[Any]) -> None:
        """Note the buffers that a call retains."""
        for position, x in enumerate(operands):
            if type(x) is Value and x.waits:
                continue
            if (identity := id(x.buffer if type(x) is Value else x)) not in self._retained:
                size = max(plan.buffer_types[position].nbytes, _SMALLEST_BYTES)
                self._retained[identity] = size
                self._total, self._largest = self._total + size, max(self._largest, size)

    def _waiting(self) -> list[Value]:
        arrays = [x for x in map(operator.call, self._arrays) if type(x) is Deferred]
        self._arrays = list(map(weakref.ref, arrays))
        return [value for value in map(peek, arrays) if type(value) is Value]

    def _recount(self) -> None:
        self._retained, self._total, self._largest = {}, 0, 0
        for call in calls_behind(self._waiting()):
            self._count(call.plan, call.operands)

    def _retains_too_much(self) -> bool:
        return self._total > max(_RETAINED_BYTES, _RETAINED_ARRAYS * self._largest)

    def _enforce_limits(self) -> None:
        if self._retains_too_much() or len(self._arrays) > 2 * _MAX_PENDING:
            self._recount()
            if self._retains_too_much() or len(self._arrays) > _MAX_PENDING:
                self.settle_all()

    def settle(self, values: Sequence[Value]) -> None:
        with self.lock:
            for value in (*self._evaluator.evaluate(values), *values):
                for array in value.holders():
                    _set_slot(array, value.buffer)
                    array.__class__ = Array
                value.arrays = ()
            # Not always, or reading many, one by one, would be quadratic.
            if len(self._arrays) < 4 * _MAX_DEPTH and len(self._waiting()) < _MAX_DEPTH:
                self._recount()

    def settle_all(self) -> None:
        with self.lock:
            self.settle([x for x in self._waiting() if not (x.waits and x.spent)])
            self._recount()


_backlogs: dict[Device, Backlog] = {}


def backlog(device: Device) -> Backlog:
    return _backlogs.get(device) or _backlogs.setdefault(device, Backlog(device))


def settle(arrays: Iterable[Any]) -> None:
    """Compute those of `arrays` that are pending, all of one device's together."""
    pending: dict[Device, list[Value]] = {}
    for array in arrays:
        if type(array) is Deferred:
            if type(value := peek(array)) is Value:
                pending.setdefault(array._owner, []).append(value)
            else:  # another thread has just filled it, or was interrupted there
                array.__class__ = Array  # type: ignore[assignment]
    for device, values in pending.items():
        backlog(device).settle(values)


def _values_among(data: list[Any]) -> list[Value]:
    return [x for x in data if type(x) is Value]


def run_or_defer(plan: Plan, data: list[Any]) -> Any:
    """Return a plan's result. Among `data`, a pending array is still its Value."""
    if (plan.large or (plan.can_wait and Value in map(type, data))) and _setting.enabled:
        return (_backlogs.get(plan.device) or backlog(plan.device)).record(plan, data)
    if pending := _values_among(data):
        backlog(plan.device).settle(pending)
        data = [x.buffer if type(x) is Value else x for x in data]
    return plan.finish(plan.run(*data))
