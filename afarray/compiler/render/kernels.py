"""Turns all kernels of a program into sources, as few as a long one can afford to compile."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping

from afarray.compiler.cost import CostModel
from afarray.compiler.persistent.teams import Team, choose_teams
from afarray.compiler.pipeline import Observer, schedule_kernel, schedule_nest, unobserved
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.render.printer import print_routine
from afarray.compiler.render.rendered import Rendered, RenderedKernel
from afarray.compiler.render.user_kernels import render_user_kernel
from afarray.compiler.stages.program import Buffer, Kernel, Nested, Program, Step
from afarray.compiler.statements.form import reads, subvalues, walk, work
from afarray.compiler.statements.values import Element, Number
from afarray.compiler.target import Target
from afarray.core.errors import AfError, ErrorCode
from afarray.ops.user_kernel import user_kernel

MANY_SOURCES = 64  # a program with more makes arguments of the numbers in its kernels,
SHARED_SOURCES = 8  # wherever one source then stands for so many
MAX_SOURCES = 10_000  # Linux gives a process 65,530 mappings, and a loaded kernel takes five


def render(kernel: Kernel, target: Target, dialect: Dialect, observe: Observer) -> RenderedKernel:
    schedule, routine = schedule_kernel(kernel, target, observe)
    writes = kernel.writes
    buffers = (*(x for x in kernel.reads if x not in writes), *writes)
    values = subvalues(x for y in walk(routine.body) for x in reads(y)) if target.generic else ()
    free = dict.fromkeys(x for x in values if isinstance(x, Number) and not x.fixed)
    numbers = list(free)[: max(target.max_arguments - len(buffers), 0)]
    results = ", ".join(str(buffer.type) for buffer in writes)
    return RenderedKernel(
        print_routine(routine, [*buffers, *numbers], dialect),
        buffers,
        tuple((x.dtype or routine.index_dtype).type(x.value) for x in numbers),
        routine.groups,
        routine.threads,
        routine.groups * routine.threads * work(routine.body),
        f"{results} from {len(buffers) - len(writes)} operand(s), {schedule}",
    )


def render_nest(
    step: Nested, team: Team, target: Target, dialect: Dialect, observe: Observer
) -> RenderedKernel:
    routine, results, suspension = schedule_nest(step, team, target, observe)
    values = subvalues(x for y in walk(routine.body) for x in reads(y))
    memories = dict.fromkeys(x.memory for x in values if isinstance(x, Element))
    buffers = [x for x in memories if isinstance(x, Buffer)]
    types = ", ".join(str(buffer.type) for buffer in step.writes)
    return RenderedKernel(
        print_routine(routine, buffers, dialect),
        tuple(buffers),
        (),
        routine.groups,
        routine.threads,
        routine.groups * routine.threads * work(routine.body),
        f"{types} from {len(step.reads)} operand(s), a whole {step.node.primitive} in {team}",
        team.cooperative,
        tuple(results),
        suspension,
    )


def _launched(program: Program, teams: Mapping[Nested, Team]) -> Iterator[Step]:
    for step in program.steps:
        if isinstance(step, Nested) and step not in teams:
            yield from (x for inner in step.programs for x in _launched(inner, teams))
        else:
            yield step


def render_kernels(
    program: Program, target: Target, dialect: Dialect, observe: Observer = unobserved
) -> Rendered:
    """Where many kernels differ only in their numbers, as in an unrolled loop, one takes those."""
    teams, rendered = choose_teams(program, CostModel(target)), Rendered()
    for step in _launched(program, teams):
        if isinstance(step, Kernel):
            rendered[step] = render(step, target, dialect, observe)
        elif isinstance(step, Nested):
            rendered[step] = render_nest(step, teams[step], target, dialect, observe)
        elif step.node.primitive is user_kernel:
            rendered[step] = render_user_kernel(step, target, dialect)

    def sources() -> int:
        return len({text.source for text in rendered.values()})

    if sources() > MANY_SOURCES and not target.generic:
        generic = dataclasses.replace(target, generic=True)
        families: dict[str, Rendered] = defaultdict(dict)
        for kernel in (step for step in rendered if isinstance(step, Kernel)):
            text = render(kernel, generic, dialect, unobserved)
            families[text.source][kernel] = text
        for family in families.values():
            if len({rendered[kernel].source for kernel in family}) >= SHARED_SOURCES:
                rendered |= family
    if sources() > MAX_SOURCES:
        raise AfError(
            ErrorCode.NOT_SUPPORTED,
            f"this function needs {sources():,} different kernels, and one may have "
            f"{MAX_SOURCES:,}. Write its loops with lax.scan or lax.fori_loop, or jit its "
            "parts separately",
        )
    return rendered
