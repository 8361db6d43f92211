"""A backend library that interprets graphs with NumPy and counts the operations it runs.

    index = af.add_backend_library("examples/counting_backend.py")
    af.set_backend_library(index)

It has the operations that everyday programs need. Any other raises error 502.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.backend_api import (
    ArrayType,
    Backend,
    BackendDevice,
    Capabilities,
    Executable,
    Graph,
    interpreter,
)

CONTRACT_VERSION = 1
KIND = Backend.CPU

# These elementwise primitives are the NumPy functions of the same name.
UFUNCS = """
    add subtract multiply divide floor_divide remainder power negative absolute sign maximum minimum
    floor ceil trunc rint sqrt exp expm1 log log1p sin cos tan tanh equal not_equal less less_equal
    bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
"""


def window(x: Any, *starts: Any, shape: tuple[int, ...], steps: tuple[int, ...]) -> Any:
    """The `slice` primitive. A start is clamped so that the window stays inside the array."""
    for axis, (start, count, step) in enumerate(zip(starts, shape, steps, strict=True)):
        offsets = np.arange(count) * step
        lowest, highest = -offsets.min(initial=0), x.shape[axis] - 1 - offsets.max(initial=0)
        x = x.take(np.clip(start, lowest, highest) + offsets, axis)
    return x


def reduce(x: Any, *, axes: tuple[int, ...], op: str) -> Any:
    return getattr(np, op).reduce(x, axes, x.dtype)


def argreduce(x: Any, *, axis: int, op: str) -> Any:
    return x.argmax(axis) if op == "maximum" else x.argmin(axis)


# A rule takes a node's operands, and its parameters as keywords.
RULES: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in UFUNCS.split()},
    "select": np.where,
    "convert": lambda x, *, dtype, weak: x.astype(dtype),
    "iota": lambda *, size, dtype: np.arange(size, dtype=dtype),
    "broadcast": lambda x, *, shape: np.broadcast_to(x, shape),
    "reshape": lambda x, *, shape: x.reshape(shape),
    "transpose": lambda x, *, axes: x.transpose(axes),
    "concat": lambda *pieces, axis: np.concatenate(pieces, axis),
    "slice": window,
    "reduce": reduce,
    "argreduce": argreduce,
    "matmul": np.matmul,
}


class CountingDevice(BackendDevice):
    """Its buffers are NumPy arrays. They could be anything: afarray never looks inside one."""

    name = "NumPy interpreter"
    capabilities = Capabilities(is_cpu=True, host_memory=True)

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    @property
    def versions(self) -> dict[str, str]:
        """What `af.info()` prints under the device."""
        return {"NumPy": np.__version__, "operations run": str(self.counts.total())}

    def upload(self, host: np.ndarray) -> np.ndarray:
        return host.copy()

    def download(self, buffer: Any, type: ArrayType) -> np.ndarray:
        return np.asarray(buffer)

    def prepare(self, graph: Graph) -> Executable:
        """Called once for each new graph. `jit` calls `compile`, which defaults to this."""
        run = interpreter(graph, RULES)
        names = [node.primitive.name for node in graph.nodes]

        def count_and_run(*inputs: Any) -> Any:
            self.counts.update(names)
            return run(*inputs)

        return count_and_run


def devices() -> list[BackendDevice]:
    return [CountingDevice()]
