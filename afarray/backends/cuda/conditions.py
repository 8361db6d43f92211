"""Records a loop or a branch as conditional nodes of a CUDA graph, which the device decides."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any

import cupy
import numpy as np

from afarray.backend_api import ArrayType, Block, Executable, Nested

from .native import cuda

_CONDITIONAL_NODE, _IF, _WHILE = 13, 0, 1
_REPLACING, _RELAXED = 1, 2
_BYTE, _INDEX, _NULL = np.dtype("u1"), np.dtype("i8"), np.uint64(0)


class _Node(ctypes.Structure):
    _fields_ = (
        ("type", c_int * 4),
        ("condition", c_uint64),
        ("kind", c_int),
        ("count", c_int),
        ("bodies", ctypes.POINTER(c_void_p)),
        ("context", c_void_p),
        ("reserved", c_uint64 * 26),
    )


class _Condition:
    """That of one node of the graph which is being recorded."""

    def __init__(self, device: Any) -> None:
        self._device, self._stream = device, device.stream
        self._handle, self._context = c_uint64(), c_void_p()
        cuda.quick.cuCtxGetCurrent(byref(self._context))
        graph = self._frontier()[0]
        cuda.quick.cuGraphConditionalHandleCreate(byref(self._handle), graph, self._context, 0, 0)

    def _frontier(self) -> tuple[c_void_p, c_void_p, c_size_t]:
        """Return the graph, and the nodes that the next must follow with their number."""
        found = c_void_p(), c_void_p(), c_size_t()
        cuda.quick.cuStreamGetCaptureInfo_v2(
            self._stream.target, byref(c_int()), None, *map(byref, found)
        )
        return found

    def set(self, section: str, dtype: np.dtype[Any], *arguments: Any) -> None:
        fixed = np.uint64(self._handle.value), np.uint64(self._stream.stop.ctypes.data)
        self._device.start(section, dtype, 1, *fixed, *arguments)

    @contextmanager
    def body(self, kind: int) -> Iterator[None]:
        """Add the node, and record into it."""
        stream, outer, added = self._stream, self._stream.target, c_void_p()
        node = _Node((_CONDITIONAL_NODE,), self._handle.value, kind, 1, None, self._context)
        cuda.quick.cuGraphAddNode(byref(added), *self._frontier(), byref(node))
        cuda.quick.cuStreamUpdateCaptureDependencies(outer, byref(added), c_size_t(1), _REPLACING)
        recorder = cupy.cuda.Stream(non_blocking=True)
        inner, graph = c_void_p(recorder.ptr), c_void_p(node.bodies[0])
        cuda.quick.cuStreamBeginCaptureToGraph(inner, graph, None, None, c_size_t(0), _RELAXED)
        try:
            stream.target = inner
            stream.records_loops |= kind == _WHILE
            yield
        finally:
            stream.target = outer
            cuda.quick.cuStreamEndCapture(inner, byref(graph))


def move_back(
    device: Any, types: Sequence[ArrayType], targets: Sequence[Block], sources: Sequence[Block]
) -> Sequence[Block]:
    """Record copies of some results into the memory where they began, and return that."""
    moves = [x for x in zip(targets, sources, types, strict=False) if x[0] is not x[1]]
    for number, (target, source, type_) in enumerate(moves):
        if any(source is earlier for earlier, _, _ in moves[:number]):
            moves[number] = target, device.allocator(type_)(), type_
            device.stream.copy(moves[number][1].memory, source.memory, type_.nbytes)
    for target, source, type_ in moves:
        device.stream.copy(target.memory, source.memory, type_.nbytes)
    return targets[: len(types)]


def recorded(device: Any, step: Nested, programs: list[Executable]) -> Executable:
    """Return a function like `host_driver`'s, for a stream that records.

    Each pass through a body uses the same memory, so its results are copied to where they began.
    """
    types = [x.type for x in step.writes]
    move = partial(move_back, device, types)

    def repeat(start: Any, stop: Any, *operands: Any) -> Sequence[Any]:
        condition, left = _Condition(device), device.pool.allocator(_INDEX.itemsize)()
        first, last = (np.int64(0 if type(x) is Block else x) for x in (start, stop))
        bounds = (x if type(x) is Block else _NULL for x in (start, stop))
        condition.set("count_down", _INDEX, left, *bounds, last - first)
        with condition.body(_WHILE):
            move(operands, programs[0](None, *operands))
            condition.set("count_down", _INDEX, left, _NULL, left, np.int64(-step.stride))
        return operands[: len(types)]

    def repeat_while(*operands: Any) -> Sequence[Any]:
        condition, (body, test) = _Condition(device), programs
        condition.set("is_equal", _BYTE, *test(*operands), np.int64(1))
        with condition.body(_WHILE):
            move(operands, body(*operands))
            condition.set("is_equal", _BYTE, *test(*operands), np.int64(1))
        return operands[: len(types)]

    def branch(index: Any, *operands: Any) -> Sequence[Any]:
        if type(index) is not Block:
            return programs[index](*operands)
        conditions, results = [_Condition(device) for _ in programs], None
        for number, condition in enumerate(conditions):
            condition.set("is_equal", _INDEX, index, np.int64(number))
        for condition, program in zip(conditions, programs, strict=True):
            with condition.body(_IF):
                made = program(*operands)
                move(results := results or made, made)
        return results or ()

    kinds: dict[str, Callable[..., Any]] = {"repeat": repeat, "while": repeat_while, "cond": branch}
    return kinds[step.node.primitive.name]
