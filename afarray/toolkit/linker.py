"""Writes the function that runs a program: its allocations, launches and library calls."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import Any

import numpy as np

from afarray.compiler.persistent.suspend import FINISHED
from afarray.compiler.render.rendered import Rendered
from afarray.compiler.stages.program import Buffer, Kernel, LibraryCall, Nested, Program
from afarray.core import out_of_memory
from afarray.core.contract import Executable
from afarray.core.script import Script
from afarray.core.types import ArrayType
from afarray.ops import control
from afarray.toolkit.program_device import ProgramDevice

_LONG_WORK = 2**24


def link(
    device: ProgramDevice,
    program: Program,
    kernels: Rendered,
    outermost: bool = False,
) -> Executable:
    """Return the function that runs a program, holding each buffer no longer than it must.

    An outermost program takes all its kernels' memory before it overwrites an input, so that a
    lack of memory leaves the inputs intact.
    """
    script, steps = Script(len(program.inputs)), program.steps
    given = dict(zip(program.inputs, script.parameters, strict=True))
    names: dict[Buffer, str] = {}

    def name(buffer: Buffer | int) -> str:
        if isinstance(buffer, int):
            return script.constant(np.int64(buffer))
        if buffer in given and buffer not in names:
            names[buffer] = device.dense(script, given[buffer], buffer.type)
        elif buffer not in names:
            names[buffer] = script.call(device.allocator(buffer.type))
        return names[buffer]

    touched = [dict.fromkeys([*step.reads, *step.writes]) for step in steps]
    last_use = {buffer: number for number, buffers in enumerate(touched) for buffer in buffers}
    dying: list[list[Buffer]] = [[] for _ in steps]
    for buffer in program.temporaries():
        dying[last_use[buffer]].append(buffer)
    overwrite = _first_overwrite(program) if outermost else len(steps)

    def allocate_the_rest() -> None:
        """Let a buffer take over the memory of a dead one of its type, as a pool would."""
        spare: dict[ArrayType, list[Buffer]] = defaultdict(list)
        returned = {b for step in steps if not isinstance(step, Kernel) for b in step.writes}
        # A loop may hand an operand's memory on as its result.
        lent = {b for step in steps if isinstance(step, Nested) for b in step.reads}
        for number in range(overwrite, len(steps)):
            for buffer in (b for b in touched[number] if b not in returned and b not in names):
                if buffer not in given and spare[buffer.type]:
                    dead = spare[buffer.type].pop()
                    dying[last_use[dead]].remove(dead)
                    names[buffer] = names[dead]
                name(buffer)
            for buffer in (b for b in dying[number] if b not in returned and b not in lent):
                spare[buffer.type].append(buffer)
        for buffer in (b for b, _ in program.outputs if b not in returned):
            name(buffer)

    for number, step in enumerate(steps):
        if number == overwrite:
            allocate_the_rest()
            script.commit()
        if isinstance(step, Kernel):
            kernel = kernels[step]
            launch = device.launcher(device.load(kernel.source), kernel)
            script.call(launch, *map(name, kernel.buffers))
        else:
            if isinstance(step, Nested):
                run, inputs = link_nest(device, step, kernels), [*step.scalars, *step.operands]
            else:
                run, inputs = link_call(device, step, kernels), [*step.reads]
                if number >= overwrite:
                    run = functools.partial(out_of_memory.with_retry, run)
            results = script.call_many(len(step.writes), run, *map(name, inputs))
            names.update(zip(step.writes, results, strict=True))
        script.release(names[buffer] for buffer in dying[number])
    # These may be the buffers of other arrays of the same size.
    of_any_shape = {b for step in steps if isinstance(step, Nested) for b in step.writes}
    outputs = [
        name(buffer)
        if buffer.type.shape == type_.shape and buffer not in of_any_shape
        else device.reshaped(script, name(buffer), type_)
        for buffer, type_ in program.outputs
    ]
    return script.finish(outputs, retries=outermost)


def link_call(device: ProgramDevice, call: LibraryCall, kernels: Rendered) -> Executable:
    """Return a function from the operands of a library call, or a user's kernel, to its results."""
    if call not in kernels:
        return device.library_call(call)
    script = Script(len(call.reads))
    names = dict(zip(call.reads, script.parameters, strict=True))
    launches = *kernels[call].before, kernels[call]
    for buffer in (*call.writes, *(x for kernel in launches for x in kernel.buffers)):
        if buffer not in names:
            names[buffer] = script.call(device.allocator(buffer.type))
    for kernel in launches:
        if kernel.groups:
            launch = device.launcher(device.load(kernel.source), kernel)
            script.call(launch, *map(names.__getitem__, kernel.buffers))
    return script.finish([names[buffer] for buffer in call.writes])


def link_nest(device: ProgramDevice, step: Nested, kernels: Rendered) -> Executable:
    """Return a function from the scalars and operands of a loop or a branch to its results."""
    if step not in kernels:
        return device.nested(step, kernels)
    kernel, given = kernels[step], [*step.scalars, *step.operands]
    launch, script = device.launcher(device.load(kernel.source), kernel), Script(len(given))
    names = dict(zip(given, script.parameters, strict=True))
    if kernel.work > _LONG_WORK and step.node.primitive is not control.cond:
        constants = (x for x in step.operands[len(step.writes) :] if x.type.ndim > 1)
        names |= {buffer: device.reread(script, names[buffer]) for buffer in constants}
    if kernel.suspension:
        resumes, places = map(kernel.buffers.index, kernel.suspension)
        names[kernel.suspension.resumes] = script.constant(np.False_)
        start, type_ = launch, kernel.suspension.places.type

        def launch(*buffers: Any) -> None:
            arguments = list(buffers)
            start(*arguments)
            arguments[resumes] = np.True_
            while (device.download(arguments[places], type_) != FINISHED).any():
                start(*arguments)

    for buffer in (*kernel.buffers, *kernel.results):
        if buffer not in names:
            allocate = script.constant(device.allocator(buffer.type))
            names[buffer] = script.call(out_of_memory.with_retry, allocate)
    script.call(launch, *map(names.__getitem__, kernel.buffers))
    return script.finish([names[buffer] for buffer in kernel.results])


def _first_overwrite(program: Program) -> int:
    """Return the number of the first step that may change an input, or the number of steps."""
    donated = {buffer for buffer in program.inputs if buffer.donated}
    for number, step in enumerate(program.steps if donated else ()):
        if not donated.isdisjoint(step.operands if isinstance(step, Nested) else step.writes):
            return number
    return len(program.steps)
