"""The derivative and the batching rule of a user's kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array
from afarray.ops.user_kernel import user_kernel
from afarray.runtime.bind import bind, reshape
from afarray.transforms.jvp import JVP_RULES, Tangents
from afarray.transforms.rules.batching import Flags
from afarray.transforms.vmap import BATCH_RULES, BatchTrace


@JVP_RULES.define(user_kernel)
def _derivative(primals: Sequence[Array], tangents: Tangents, **params: Any) -> Any:
    results = bind(user_kernel, primals, params)
    if any(x.dtype.kind == "f" for x in results):
        raise TypeError("af.kernel has no derivative; give it one with custom_vjp or custom_jvp")
    return results, [None] * len(results)


@BATCH_RULES.define(user_kernel)
def _batched(trace: BatchTrace, operands: Sequence[Array], batched: Flags, **params: Any) -> Any:
    """The mapped axis becomes the first leading one, along which other operands are broadcast."""
    triples = zip(operands, params["definition"].inputs, batched, strict=True)
    ranks = [x.ndim - len(parameter.axes) - flag for x, parameter, flag in triples]
    aligned = [
        reshape(x, (trace.size, *[1] * (max(ranks) - rank), *x.shape[1:])) if flag else x
        for x, rank, flag in zip(operands, ranks, batched, strict=True)
    ]
    results = bind(user_kernel, aligned, params)
    return results, [True] * len(results)
