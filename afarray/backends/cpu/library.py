"""Library calls among kernels: NumPy's and SciPy's routines, on views of dense buffers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.backend_api import ArrayType, Executable, LibraryCall, Script, View

from .eager import rule_for


def plan_call(
    call: LibraryCall, allocator: Callable[[ArrayType], Callable[[], np.ndarray]]
) -> Executable:
    """Return a function from the operands' buffers to those of the results."""
    script, rule = Script(len(call.operands)), rule_for(call.node)
    views = [_strided(script, *pair) for pair in zip(script.parameters, call.operands, strict=True)]
    if call.node.primitive.name == "matmul":
        result = script.call(allocator(call.writes[0].type))
        return script.finish([script.call(*script.quietly(rule, *views, result))])
    if len(call.writes) > 1:
        results = script.call_many(len(call.writes), *script.quietly(rule, *views))
    else:
        results = [script.call(*script.quietly(rule, *views))]
    return script.finish([script.call(_owned, result) for result in results])


def _strided(script: Script, buffer: str, view: View) -> str:
    shape, dtype = view.type.shape, view.type.dtype
    start, strides = view.offset * dtype.itemsize, [n * dtype.itemsize for n in view.strides]
    shape_, dtype_, *place = map(script.constant, (shape, dtype, start, tuple(strides)))
    return script.call(np.ndarray, shape_, dtype_, buffer, *place)


def _owned(result: Any) -> np.ndarray:
    """Return a dense array that kernels may overwrite."""
    flags = result.flags
    is_fit = flags.c_contiguous and flags.owndata and flags.writeable
    return result if is_fit else np.array(result, order="C")
