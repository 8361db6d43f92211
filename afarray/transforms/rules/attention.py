"""The derivatives and the batching rules of attention as one step."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from afarray.core.array import Array
from afarray.core.dtypes import FLOAT32
from afarray.core.primitive import Primitive
from afarray.ops import control, movement, reductions
from afarray.ops.attention import attention, attention_gradient
from afarray.runtime.bind import apply, bind, convert, reshape, transpose
from afarray.transforms.common import or_zeros, trace_over
from afarray.transforms.grad import jvp, vjp
from afarray.transforms.jvp import JVP_RULES, Tangents, is_recorded
from afarray.transforms.rules.batching import Flags
from afarray.transforms.vmap import BATCH_RULES, BatchTrace


def _whole(tangents: Tangents, primals: Sequence[Array]) -> tuple[Array, ...]:
    return tuple(or_zeros(*pair) for pair in zip(tangents, primals, strict=True))


@JVP_RULES.define(attention)
def _attention(primals: Sequence[Array], tangents: Tangents, **params: Any) -> Any:
    results, slopes = bind(attention, primals, params), _whole(tangents, primals)

    def forward(*xs: Array) -> Array:
        return jvp(params["composed"], xs[:3], xs[-3:])[1]

    def backward(kept: Sequence[Array], cotangents: Sequence[Array]) -> Sequence[Array]:
        (*inputs, result, logarithm), (cotangent,) = kept, cotangents
        products = convert(result, FLOAT32) * convert(cotangent, FLOAT32)
        overlap = transpose(apply(reductions.reduce, products, axes=(3,), op="add"), (0, 2, 1))
        pair = (reshape(x, (*x.shape, 1)) for x in (logarithm, overlap))
        notes = apply(movement.concat, *pair, axis=3)
        return bind(attention_gradient, [*inputs, cotangent, notes], params)

    if not is_recorded(tangents):
        return results, [forward(*primals, *slopes), None]
    operands = [*primals, *results, *slopes]
    graph = trace_over(forward, [x._type for x in operands], "attention").graph
    linear = {"backward": backward, "residuals": 5, "results": (results[0]._type,), "graph": graph}
    return results, [*bind(control.custom_linear, operands, linear), None]


@JVP_RULES.define(attention_gradient)
def _gradient(primals: Sequence[Array], tangents: Tangents, **params: Any) -> Any:
    def gradient(*xs: Array) -> Any:
        return vjp(params["composed"], *xs[:3])[1](xs[3])

    slopes = jvp(gradient, tuple(primals[:4]), _whole(tangents[:4], primals[:4]))[1]
    return bind(attention_gradient, primals, params), list(slopes)


def _batched(
    primitive: Primitive,
    trace: BatchTrace,
    operands: Sequence[Array],
    batched: Flags,
    **params: Any,
) -> Any:
    """The mapped axis joins the batch."""
    stacks = trace.stacked(operands, batched)
    merged = [reshape(x, (x.shape[0] * x.shape[1], *x.shape[2:])) for x in stacks]
    leading = stacks[0].shape[:2]
    results = [reshape(x, (*leading, *x.shape[1:])) for x in bind(primitive, merged, params)]
    return results, [True] * len(results)


for _primitive in (attention, attention_gradient):
    BATCH_RULES.define(_primitive)(functools.partial(_batched, _primitive))
