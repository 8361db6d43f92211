"""Lets an update write into the buffer it starts from, where nothing could tell."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from afarray.compiler.expressions import REDUCTION_OPS, Expr, turns
from afarray.compiler.indices import Indices
from afarray.compiler.program import Buffer, Copy, Kernel, LibraryCall, Program, Step, Store
from afarray.core.types import ArrayType


def resolve_copies(
    steps: Sequence[Kernel | LibraryCall | Copy],
    inputs: list[Buffer],
    outputs: list[tuple[Buffer, ArrayType]],
    indices: Indices,
) -> Program:
    """Turn each Copy into nothing if the update after it can run in place, else into a kernel."""
    last_read: dict[Buffer, int] = {}
    for position, step in enumerate(steps):
        for buffer in [step.source] if isinstance(step, Copy) else step.reads:
            last_read[buffer] = position
    untouchable = {*inputs, *(buffer for buffer, _ in outputs)}

    program = Program(inputs, [], outputs)
    merged: dict[Buffer, Buffer] = {}
    for position, step in enumerate(steps):
        if isinstance(step, Copy):
            source, update = step.source, steps[position + 1]
            assert isinstance(update, Kernel)
            dies_here = source not in untouchable and last_read[source] <= position + 1
            if dies_here and _can_overwrite(update, source):
                merged[step.destination] = merged.get(source, source)
                continue
            program.copies.append(source.type)
            step = _copy_kernel(step, indices)
        program.steps.append(_renamed(step, merged, indices) if merged else step)
    program.outputs = [(merged.get(buffer, buffer), type_) for buffer, type_ in outputs]
    return program


def _can_overwrite(update: Kernel, source: Buffer) -> bool:
    """Tell whether no point of the update reads an element that another point writes."""
    (store,) = update.stores
    expressions = update.expressions()
    loads = [expr.args[0] for expr in expressions if expr.op == "load" and expr.detail is source]
    written = store.address
    loads = [read for read in loads if read.high >= written.low and read.low <= written.high]
    if not loads:
        return True
    if any(expr.op in REDUCTION_OPS for expr in expressions):
        return False
    return turns(store.scope) == 1 or (
        not store.collides and all(read is written for read in loads)
    )


def _copy_kernel(copy: Copy, indices: Indices) -> Kernel:
    loops, (address,) = indices.nest((copy.source.type.size,))
    value = indices.make("load", [address], copy.source.type.dtype, copy.source)
    scope = loops[-1] if loops else None
    return Kernel(loops, len(loops), [Store(copy.destination, address, value, scope)])


def _renamed(step: Step, merged: dict[Buffer, Buffer], indices: Indices) -> Step:
    if isinstance(step, LibraryCall):
        views = [
            view._replace(buffer=merged.get(view.buffer, view.buffer)) for view in step.operands
        ]
        return dataclasses.replace(step, operands=views)
    final: dict[Expr, Expr] = {}
    for expr in step.expressions():
        args = [final[arg] for arg in expr.args]
        if expr.op == "load":
            final[expr] = indices.make(
                "load", args, expr.dtype, merged.get(expr.detail, expr.detail)
            )
        else:
            final[expr] = indices.remake(expr, args)
    stores = [store.rewritten(final, merged.get(store.buffer)) for store in step.stores]
    return dataclasses.replace(step, stores=stores)
