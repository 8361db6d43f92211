"""The derivative and the batching rule of a call to the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from afarray.core.array import Array
from afarray.ops import control
from afarray.runtime.bind import bind
from afarray.transforms.jvp import JVP_RULES, Tangents
from afarray.transforms.rules.batching import Flags
from afarray.transforms.vmap import BATCH_RULES, BatchTrace


@JVP_RULES.define(control.callback)
def _derivative(primals: Sequence[Array], tangents: Tangents, **params: Any) -> Any:
    if any(x.kind in "fc" for x in params["results"]):
        raise TypeError("a callback has no derivative; give it one with custom_jvp or custom_vjp")
    return bind(control.callback, primals, params), [None] * len(params["results"])


@BATCH_RULES.define(control.callback)
def _batched(
    trace: BatchTrace,
    operands: Sequence[Array],
    batched: Flags,
    *,
    function: Any,
    results: Any,
    effect: bool,
) -> Any:
    """The host loops over the examples, unless the function has a `vmap_method` of its own."""
    size, method = trace.size, getattr(function, "vmap_method", "sequential")
    types = tuple(x.with_shape((size, *x.shape)) for x in results)

    def each(*values: np.ndarray) -> list[np.ndarray]:
        stacks = [np.empty(x.shape, x.dtype) for x in types]
        for n in range(size):
            example = (x[n, ...] if flag else x for x, flag in zip(values, batched, strict=True))
            for stack, row in zip(stacks, function(*example), strict=True):
                stack[n] = row
        return stacks

    if method == "broadcast_all":
        operands = trace.stacked(operands, batched)
    elif method == "expand_dims":
        operands = [x if flag else x[None] for x, flag in zip(operands, batched, strict=True)]
    whole = each if method == "sequential" else function.returning(types)
    params = {"function": whole, "results": types, "effect": effect}
    return bind(control.callback, operands, params), [True] * len(types)
