"""Result arrays for kernels. Large ones are pooled, since fresh pages are slow, and aligned."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from afarray.backend_api import (
    ArrayType,
    Block,
    Executable,
    Graph,
    Pool,
    Script,
    array_type,
    out_of_memory,
)

_POOLED_FROM = 2**17
_ALIGNED_FROM = 2**12
_IDLE_LIMIT = 2**31
_ALIGNMENT = 64
_VIEWS = ("slice", "reshape", "transpose", "bitcast", "real", "imag")
_SLIVER = 16  # a view of less than one part in so many is not worth what it keeps alive


class _Lease:
    """The base of a pooled array and of every view of it. While it lives, so does its block."""

    __slots__ = ("__array_interface__", "_block", "_pool")

    def __init__(self, block: Block, pool: Pool, layout: dict[str, Any]) -> None:
        self._block: Block | None = block
        self._pool = pool
        self.__array_interface__ = {**layout, "data": (block.memory[1], False)}


class _SurplusLease(_Lease):
    """One made in a large pool. The rest of the program needs the memory, so its end trims that."""

    __slots__ = ()

    def __del__(self) -> None:
        self._block = None
        self._pool.release(keep=self._pool.idle_limit)


def _obtain(size: int) -> tuple[np.ndarray, int]:
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory, -(-memory.ctypes.data // _ALIGNMENT) * _ALIGNMENT


class HostMemory:
    def __init__(self) -> None:
        self.pool = Pool(_obtain, _IDLE_LIMIT, out_of_memory.HOST)
        out_of_memory.releases.append(self.pool.release)

    def allocator(self, type: ArrayType) -> Callable[[], np.ndarray]:
        pool = self.pool
        if type.nbytes < _POOLED_FROM or (not pool.idle_limit and type.nbytes <= sys.maxsize):
            return functools.partial(np.empty, type.shape, type.dtype)
        allocate = pool.allocator(type.nbytes)
        layout = {"shape": type.shape, "typestr": type.dtype.str, "version": 3}

        def lease() -> np.ndarray:
            block = allocate()
            return np.asarray((_SurplusLease if pool.is_large() else _Lease)(block, pool, layout))

        return lease

    def copy(self, host: np.ndarray) -> np.ndarray:
        if host.nbytes < _POOLED_FROM:
            return host.copy()
        result = self.allocator(array_type(host.shape, host.dtype))()
        np.copyto(result, host)
        return result

    def aligned(self, buffer: np.ndarray) -> np.ndarray:
        """Return a copy of an array too small to be pooled, in which no vector spans two lines."""
        if not _ALIGNED_FROM <= buffer.nbytes < _POOLED_FROM:
            return buffer
        memory, address = _obtain(buffer.nbytes)
        result = np.ndarray(buffer.shape, buffer.dtype, memory, address - memory.ctypes.data)
        np.copyto(result, buffer)
        return result

    def is_whole(self, buffer: Any) -> bool:
        """Tell an ndarray that is all of an allocation of ours or NumPy's, in any shape."""
        if type(buffer) is not np.ndarray:
            return False
        owner = buffer.base if type(buffer.base) is np.ndarray else buffer
        owns = isinstance(owner.base, _Lease | None) and owner.nbytes == buffer.nbytes
        return owns and buffer.flags.c_contiguous and buffer.flags.writeable

    def usage(self, buffers: Iterable[Any]) -> tuple[int, int]:
        """Return the bytes behind `buffers`, each allocation counted once, and the bytes pooled."""
        owners = {}
        for buffer in buffers:
            while isinstance(buffer.base, np.ndarray):
                buffer = buffer.base
            if not isinstance(buffer.base, _Lease):
                owners[id(buffer)] = buffer.nbytes
        leased, idle = self.pool.usage()
        return leased + sum(owners.values()), idle


def without_slivers(graph: Graph, run: Executable) -> Executable:
    """Have a graph's NumPy function copy the results that are small views of large arrays.

    They would keep those alive, and keep them from being updated in place.
    """
    behind: dict[Any, int] = {}  # the bytes of the array that each view is taken from
    for node in graph.nodes:
        is_cast = node.primitive.name == "convert"
        if node.primitive.name in _VIEWS or (
            is_cast and node.inputs[0].type.dtype == node.output.type.dtype
        ):
            behind[node.output] = behind.get(node.inputs[0], node.inputs[0].type.nbytes)
    copied = [behind.get(x, 0) > _SLIVER * x.type.nbytes for x in graph.outputs]
    if not any(copied):
        return run
    script = Script(len(graph.inputs))
    results = zip(script.call_many(len(copied), run, *script.parameters), copied, strict=True)
    return script.finish([f"{x}.copy()" if copy else x for x, copy in results], retries=True)
