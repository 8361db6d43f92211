"""Attention and its gradient, by the kernel in `attention.cu`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from afarray.backend_api import Block, Executable, Helpers, LibraryCall, RenderedKernel

from . import nvrtc

_THREADS, _ALIGNMENT = 128, 16


def kernel(call: LibraryCall, number: int) -> RenderedKernel:
    """Return one of the three passes."""
    own, far = [x.type for x in call.operands[:2]][:: -1 if number == 2 else 1]
    (batch, length, heads, features), params = own.shape, call.node.params
    macros = {
        "THREADS": _THREADS,
        "PASS": number,
        "CAUSAL": int(params["is_causal"]),
        "FEATURES": features,
        "TILE": 64 if features <= 64 else 32,
        "HALF": '"f16"' if own.dtype == np.float16 else '"bf16"',
    }
    source = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    source += Helpers(nvrtc.DIALECT).program("attention", np.dtype(np.float32), {})
    sizes = map(np.int32, (length, far.shape[1], heads, far.shape[2]))
    groups = batch * heads * -(-length // (_THREADS // 2))
    values = *sizes, np.float32(params["scale"])
    return RenderedKernel(source, (), values, groups, _THREADS, 0, "attention")


def attention(device: Any, call: LibraryCall) -> Executable:
    allocators = [device.allocator(buffer.type) for buffer in call.writes]

    def launcher(number: int) -> Callable[..., None]:
        rendered = kernel(call, number)
        return device.launcher(device.load(rendered.source), rendered)

    def aligned(x: Block, view: Any) -> Block:
        """Only another library's array may not be."""
        if not x.memory.ptr % _ALIGNMENT:
            return x
        copy = device.allocator(view.type)()
        device.call(device.stream.copy, copy.memory, x.memory, view.type.nbytes)
        return copy

    def run(*operands: Block) -> list[Block]:
        q, k, v, *others = map(aligned, operands, call.operands)
        results = [allocate() for allocate in allocators]
        if others:
            (cotangent, notes), (dq, dk, dv) = others, results
            passes[0](q, cotangent, k, v, notes, dq, dq)
            passes[1](k, v, q, cotangent, notes, dk, dv)
        else:
            passes[0](q, q, k, v, results[1], results[0], results[0])
        return results

    passes = list(map(launcher, [1, 2] if call.operands[3:] else [0]))
    return run
