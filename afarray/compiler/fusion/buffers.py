"""Decides which buffers are written in place, and copies the others first."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Sequence

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.stages.expressions import REDUCTION_OPS, Expr, Op, iterations
from afarray.compiler.stages.indices import can_meet
from afarray.compiler.stages.program import (
    Buffer,
    Copy,
    Kernel,
    LibraryCall,
    Nested,
    Program,
    Step,
    Store,
)
from afarray.ops import control


def plan_buffers(program: Program, model: CostModel) -> Program:
    return _Plan(program, model).program


class _Plan:
    """One pass over the steps. A buffer may be overwritten if it is ours and never read again."""

    def __init__(self, fused: Program, model: CostModel) -> None:
        self.program = dataclasses.replace(fused, steps=[], copies=[])
        self._indices = fused.indices
        self._model = model
        self._merged: dict[Buffer, Buffer] = {}
        self._borrowed = {buffer for buffer in fused.inputs if not buffer.donated}
        self._kept = self._borrowed | {buffer for buffer, _ in fused.outputs}
        self._last_read = {
            buffer: position
            for position, step in enumerate(fused.steps)
            for buffer in (*step.reads, *(copy.source for copy in _copies(step)))
        }
        self._begun = set(fused.inputs)
        for position, step in enumerate(fused.steps):
            if isinstance(step, Kernel) and not model.target.is_gpu:
                self._take_over(position, step)
            self._begun.update(step.writes)
            self._add(position, step)
        self.program.outputs = [(self._final(buffer), type_) for buffer, type_ in fused.outputs]

    def own_outputs(self) -> None:
        """Make every output a buffer of its own, as the next iteration of a loop needs."""
        taken = set(self._borrowed)
        for position, (buffer, type_) in enumerate(self.program.outputs):
            if buffer in taken:
                self.program.outputs[position] = self._copy(buffer, Buffer(buffer.type)), type_
            taken.add(buffer)

    def _final(self, buffer: Buffer) -> Buffer:
        return self._merged.get(buffer, buffer)

    def _dies(self, buffer: Buffer, position: int) -> bool:
        return buffer not in self._kept and self._last_read[buffer] == position

    def _take_over(self, position: int, kernel: Kernel) -> None:
        """Store results over operands that die, whose lines a CPU has just fetched in any case."""
        taken = {buffer for copy in kernel.copies for buffer in copy[:2]}
        loads = [x for x in kernel.expressions() if x.op is Op.LOAD]
        for store, load in itertools.product(kernel.stores, loads):
            old, new = load.detail, store.buffer
            alike = (old.type.size, old.type.dtype) == (new.type.size, new.type.dtype)
            if alike and load.args[0] is store.address and new.type.nbytes >= limits.NEAREST_CACHE:
                is_free = taken.isdisjoint((old, new)) and new not in self._begun
                if is_free and self._dies(old, position) and _can_overwrite(kernel, Copy(old, new)):
                    self._merged[new] = self._final(old)
                    taken |= {old, new}

    def _add(self, position: int, step: Step) -> None:
        copies = _copies(step)
        for number, copy in enumerate(copies):
            assert isinstance(step, Kernel)
            again = any(later.source is copy.source for later in copies[number + 1 :])
            if self._dies(copy.source, position) and not again and _can_overwrite(step, copy):
                self._merged[copy.destination] = self._final(copy.source)
            elif self._is_mostly_covered(copy):
                self._copy_border(self._final(copy.source), copy.destination, copy.covered)
            else:
                self._copy(self._final(copy.source), copy.destination)
        if isinstance(step, Nested):
            step = self._nested(position, step)
        elif isinstance(step, LibraryCall):
            views = [view._replace(buffer=self._final(view.buffer)) for view in step.operands]
            step = dataclasses.replace(step, operands=views)
        elif self._merged or copies:
            step = self._renamed(step)
        self.program.steps.append(step)

    def _is_mostly_covered(self, copy: Copy) -> bool:
        covered = math.prod(map(len, copy.covered)) if copy.covered else 0
        enough = covered > self._model.launch_work * len(copy.covered) // limits.LOAD_COST
        return enough and 2 * covered > copy.source.type.size and not self._model.target.generic

    def _copy_border(self, source: Buffer, destination: Buffer, covered: Sequence[range]) -> None:
        """Copy the slabs before and after the covered block, along each axis in turn."""
        indices, shape = self._indices, destination.type.shape
        for axis, inside in enumerate(covered):
            slabs: dict[int, list[int]] = {}
            for slab in filter(None, (range(inside.start), range(inside.stop, shape[axis]))):
                slabs.setdefault(len(slab), []).append(slab.start)
            for thickness, starts in slabs.items():
                loops, index = indices.nest((*shape[:axis], thickness, *shape[axis + 1 :]))
                stores = []
                for start in starts:
                    moved = (
                        *index[:axis],
                        indices.linear([(index[axis], 1)], start),
                        *index[axis + 1 :],
                    )
                    address = indices.address(moved, shape)
                    value = indices.make(Op.LOAD, [address], source.type.dtype, source)
                    stores.append(Store(destination, address, value, loops[-1] if loops else None))
                self.program.steps.append(Kernel(loops, len(loops), stores))

    def _copy(self, source: Buffer, destination: Buffer) -> Buffer:
        if not source.type.size:
            return destination
        loops, index = self._indices.nest(source.type.shape)
        address = self._indices.address(index, source.type.shape)
        value = self._indices.make(Op.LOAD, [address], source.type.dtype, source)
        store = Store(destination, address, value, loops[-1] if loops else None)
        self.program.steps.append(Kernel(loops, len(loops), [store]))
        self.program.copies += [source.type] if loops else []
        return destination

    def _nested(self, position: int, step: Nested) -> Nested:
        """A loop owns its carries. A branch owns those of its operands that die with it."""
        reads, is_branch = Counter(step.reads), step.node.primitive is control.cond
        operands = list(map(self._final, step.operands))
        for number, buffer in enumerate(step.operands):
            if self._dies(buffer, position) and reads[buffer] == 1:
                continue
            if is_branch:
                for branch in step.programs:
                    branch.inputs[number].donated = False
            elif number < len(step.writes):
                operands[number] = self._copy(operands[number], Buffer(buffer.type))
        plans = [_Plan(inner, self._model) for inner in step.programs]
        for plan in plans if is_branch else plans[:1]:
            plan.own_outputs()
        programs = [plan.program for plan in plans]
        scalars = [x if isinstance(x, int) else self._final(x) for x in step.scalars]
        return Nested(step.node, scalars, operands, step.writes, programs)

    def _renamed(self, kernel: Kernel) -> Kernel:
        new: dict[Expr, Expr] = {}
        for expr in kernel.expressions():
            args = [new[arg] for arg in expr.args]
            if expr.op is Op.LOAD:
                new[expr] = self._indices.make(Op.LOAD, args, expr.dtype, self._final(expr.detail))
            else:
                new[expr] = self._indices.remake(expr, args)
        stores = [store.rewritten(new, self._final(store.buffer)) for store in kernel.stores]
        return dataclasses.replace(kernel, stores=stores, copies=())


def _copies(step: Step) -> Sequence[Copy]:
    return step.copies if isinstance(step, Kernel) else ()


def _can_overwrite(kernel: Kernel, copy: Copy) -> bool:
    """Tell whether no iteration of a kernel reads an old element that another iteration writes."""
    expressions = kernel.expressions()
    loads = [x.args[0] for x in expressions if x.op is Op.LOAD and x.detail is copy.source]
    for store in kernel.stores:
        written = store.address
        near = [read for read in loads if can_meet(read, written)]
        if store.buffer is not copy.destination or not near or not kernel.loops:
            continue
        if kernel.split < len(kernel.loops) or any(x.op in REDUCTION_OPS for x in expressions):
            return False
        if iterations(store.scope) > 1 and (
            store.collides or any(read is not written for read in near)
        ):
            return False
    return True
