"""Defers calls on large arrays outside `jit`, so that those that follow can fuse with them."""

from __future__ import annotations

import copy
import operator
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast
from weakref import ref

from afarray.core import storage
from afarray.core.array import Array
from afarray.core.device import Device
from afarray.core.errors import OutOfMemoryError
from afarray.core.location import user_line
from afarray.core.process import new_lock
from afarray.core.state import PENDING
from afarray.core.storage import Held
from afarray.runtime.pending import RETAINED_BYTES, Evaluator, Result, calls_behind, is_too_much
from afarray.runtime.plan import Plan

_PIECE, _MAX_DEPTH = 32, 512  # the depths from which a chain may be cut, and must be
_ROUNDS = 16  # of the same updates, in one piece
_MAX_PENDING = 4096
_SMALLEST_BYTES = RETAINED_BYTES // (2 * _MAX_PENDING)  # so that their number is bounded too
_LOCATED_BYTES = 2**30  # even a GPU takes far longer over so many than finding the caller's line

_new = object.__new__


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


class _Deferred(Result):
    """A result that has its device's backlog compute it when it is needed."""

    __slots__ = ()

    def compute(self) -> None:
        backlog(self.device).settle([self])


class Backlog:
    """The pending arrays of one device, whichever threads made them."""

    def __init__(self, device: Device) -> None:
        self._lock = new_lock()
        self._evaluator = Evaluator(device)
        self._serial = 0
        # These two may also list what has been computed or let go since.
        self._results: list[ref[Result]] = []
        self._retained: dict[int, int] = {}  # bytes by buffer
        self._total = self._largest = 0
        self._anchor: Plan | None = None
        self._updates: list[ref[Result]] = []  # since the last cut after one
        # A round is the updates between two calls that make large arrays.
        self._round: list[Plan] = []
        self._last_round: list[Plan] = []
        self._repeats = 0

    def record(self, plan: Plan, values: Sequence[Any]) -> Any:
        arrays, scalars = plan.arguments(values)
        with self._lock:
            if self._total > RETAINED_BYTES or len(self._results) > 2 * _MAX_PENDING:
                self._enforce_limits()
            if self._round and plan.makes_large:
                self._end_round()
            operands: list[Any] = []
            depth, retains = 0, False
            for array in arrays:
                x: Any = array._state
                if type(x) is not _Deferred:
                    x, retains = Array._make(array._type, x, array._buffer), True
                    x._state = array._share(x)
                elif x.depth > depth:
                    depth = x.depth
                operands.append(x)
            if depth >= _PIECE and self._cuts_before(plan, operands, depth):
                self._settle_quietly(x for x in self._waiting() if x.depth > _PIECE // 4)
                self._updates, self._round = [], []
                depth, retains = 0, True
            if retains:
                self._count(operands)
            self._serial += 1
            made: dict[Result, Array] = {}
            for type_ in plan.types:
                result, array = _Deferred(), _new(Array)
                result.status, result.device, result.array = PENDING, plan.device, None
                result.plan, result.operands, result.scalars = plan, operands, scalars
                result.serial, result.depth, result.siblings = self._serial, depth + 1, ()
                result.is_copied = False
                result.origin = user_line() if plan.largest_result >= _LOCATED_BYTES else ""
                array._type, array._buffer, array._state = type_, None, result
                result.holders = [ref(array)]
                reader: ref[Any] = ref(result)
                self._results.append(reader)
                if plan.largest_updated:
                    self._updates.append(reader)
                    self._round.append(plan)
                for x in operands:
                    if type(x) is _Deferred:
                        x.holders.append(reader)  # which `_enforce_limits` keeps short
                if plan.only_type:
                    return array
                made[result] = array
            siblings = [ref(result) for result in made]
            for sibling in made:
                sibling.siblings = siblings
            return plan.structure.unflatten(list(made.values()))

    def _end_round(self) -> None:
        """Updated arrays are stored anyway, so a cut here is free, and a loop's pieces repeat.

        Rounds of the same updates stay together, so that a stencil can alternate two buffers.
        """
        self._repeats = (self._repeats + 1) * (self._round == self._last_round)
        self._last_round, self._round = self._round, []
        if self._repeats % _ROUNDS == 0:
            updates, self._updates = self._updates, []
            self._settle_quietly(filter(None, map(operator.call, updates)))

    def _settle_quietly(self, results: Iterable[Result]) -> None:
        with suppress(MemoryError, RuntimeError):  # which are for whoever reads them
            self.settle([x for x in results if x.array is None])

    def _cuts_before(self, plan: Plan, operands: list[Any], depth: int) -> bool:
        """End a long chain before its rarest repeated call, so that a loop's pieces repeat.

        Cutting before a call and not after it lets the caller drop the arrays it has replaced.
        """
        if self._updates:  # which have a better place
            return depth >= _MAX_DEPTH
        if depth % (2 * _PIECE) == 0:
            self._anchor = _best_anchor(calls_behind(x for x in operands if type(x) is _Deferred))
        return plan is self._anchor or depth >= _MAX_DEPTH

    def _count(self, operands: Sequence[Array | Result]) -> None:
        """Note the buffers that a call retains."""
        for operand in operands:
            x = operand.array if isinstance(operand, Result) else operand
            if x is not None and id(x._buffer) not in self._retained:
                self._retained[id(x._buffer)] = size = max(x._type.nbytes, _SMALLEST_BYTES)
                self._total, self._largest = self._total + size, max(self._largest, size)

    def _waiting(self) -> list[Result]:
        """List the results that an Array waits for."""
        alive = filter(None, map(operator.call, self._results))
        waiting = [x for x in alive if x.array is None and x.arrays()]
        self._results = list(map(ref, waiting))
        return waiting

    def _abandoned_bytes(self) -> int:
        """Count the buffers that only pending calls keep alive."""
        operands = (x for call in calls_behind(self._waiting()) for x in call.operands)
        arrays = (x.array if isinstance(x, Result) else x for x in operands)
        ours = {id(x): x for x in arrays if x is not None}
        storages = {id(x._buffer): cast(Held, x._state) for x in ours.values()}
        return sum(self._retained.get(key, 0) for key, x in storages.items() if not x.is_held(ours))

    def _recount(self) -> None:
        self._retained, self._total, self._largest = {}, 0, 0
        for call in calls_behind(self._waiting()):
            self._count(call.operands)
            behind = [x.depth for x in call.operands if isinstance(x, Result) and x.array is None]
            call.depth = 1 + max(behind, default=0)

    def _enforce_limits(self) -> None:
        if is_too_much(self._total, self._largest) or len(self._results) > 2 * _MAX_PENDING:
            for result in self._waiting():
                result.drop_ended()
            del self._updates[:-_MAX_PENDING], self._round[:-_MAX_PENDING]
            self._recount()
            self._total = self._abandoned_bytes()
            # Well short of the limit too, or each call might count again.
            if is_too_much(1.25 * self._total, self._largest) or len(self._results) > _MAX_PENDING:
                self.settle_all()

    def settle(self, results: Sequence[Result]) -> None:
        with self._lock:
            try:
                computed = self._evaluator.evaluate(results)
            except OutOfMemoryError as error:
                error.args = (f"{_culprit(results)}: {error.args[0]}",)
                raise
            for result in (*computed, *results):
                if result.is_copied:
                    result.array, result.is_copied = copy.deepcopy(result.array), False
                with storage.lock:  # so that no copy is made meanwhile, and missed
                    for array in result.arrays():
                        array._become(cast(Array, result.array))
            # Not always, or reading many, one by one, would be quadratic.
            if len(self._results) < _MAX_PENDING // 4 and len(self._waiting()) < _MAX_PENDING // 16:
                self._recount()

    def settle_all(self) -> None:
        """Compute all that can be. The rest leave the list, and fail for whoever reads them."""
        with self._lock:
            waiting = [x for x in self._waiting() if x.status is PENDING]
            try:
                self.settle(waiting)
            except (MemoryError, RuntimeError):  # the second, for a call that reads a lost array
                for result in waiting:
                    with suppress(MemoryError, RuntimeError):
                        self.settle([result])
                self._results = []
            self._recount()


def _best_anchor(calls: Sequence[Result]) -> Plan:
    """Of the rarest repeated calls, find the one before which a cut stores least."""
    unread: dict[int, int] = {}  # the bytes of what this call and later ones read, by serial
    crossing, stored = 0, defaultdict[Plan, list[int]](list)
    for call in reversed(calls):
        crossing -= unread.pop(call.serial, 0)
        for x in call.operands:
            if isinstance(x, Result) and x.array is None and x.serial not in unread:
                unread[x.serial] = x.plan.largest_result
                crossing += x.plan.largest_result
        if call.depth > _PIECE // 4:
            stored[call.plan].append(crossing)
    repeated = [x for x in stored if len(stored[x]) > 1] or list(stored)
    most = 1 + min(len(stored[x]) for x in repeated)  # a loop's last pass is unfinished
    return min((x for x in repeated if len(stored[x]) <= most), key=lambda x: max(stored[x]))


def _culprit(results: Sequence[Result]) -> str:
    """Describe the largest array among those that these results wait for."""
    call = max(calls_behind(results) or results, key=lambda x: x.plan.largest_result)
    type_ = max(call.plan.types, key=lambda x: x.nbytes)
    origin = call.origin and f" that {call.origin} made"
    return f"while computing the {type_} array of {type_.nbytes:,} bytes{origin}"


_backlogs: dict[Device, Backlog] = {}


def backlog(device: Device) -> Backlog:
    return _backlogs.get(device) or _backlogs.setdefault(device, Backlog(device))


def pending_among(values: Iterable[Any]) -> list[Result]:
    return [s for x in values if type(x) is Array and type(s := x._state) is _Deferred]


def settle(values: Iterable[Any]) -> None:
    """Compute the pending arrays among `values`, all of one device's together."""
    pending = pending_among(values)
    for device in {x.device: None for x in pending}:
        backlog(device).settle([x for x in pending if x.device is device])


def run_or_defer(plan: Plan, operands: Sequence[Any], waits: bool) -> Any:
    """`plan.run`, unless the call can be deferred. It `waits` if any operand is pending."""
    if (plan.large or (plan.can_wait and waits)) and _setting.enabled:
        return (_backlogs.get(plan.device) or backlog(plan.device)).record(plan, operands)
    if waits:
        settle(operands)
    return plan.run(*operands)
