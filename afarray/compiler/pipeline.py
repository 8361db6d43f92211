"""The compiler's passes, in order. Each takes a form and returns one, and runs once.

    graph --> graph --> stages (a program of kernels) --> statements (a routine each) --> text

An observer is shown each pass's result. `explain` dumps them, and the tests verify them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from afarray.compiler.cost import CostModel
from afarray.compiler.fusion.buffers import plan_buffers
from afarray.compiler.fusion.walk import fuse
from afarray.compiler.graphs.analysis import Pass, at_every_depth
from afarray.compiler.graphs.blocks import join_blocks
from afarray.compiler.graphs.decompose import decompose
from afarray.compiler.graphs.loops.alternate import alternate
from afarray.compiler.graphs.loops.batches import batch_loops
from afarray.compiler.graphs.loops.branches import merge_branches
from afarray.compiler.graphs.loops.invariants import hoist_invariants
from afarray.compiler.graphs.loops.products import cut_products
from afarray.compiler.graphs.loops.rows import hoist_rows
from afarray.compiler.graphs.loops.sinks import sink_results
from afarray.compiler.graphs.loops.tidy import tidy_loops
from afarray.compiler.graphs.loops.verdict import carry_verdicts
from afarray.compiler.graphs.matrices.factorise import factorise
from afarray.compiler.graphs.matrices.halves import keep_halves
from afarray.compiler.graphs.matrices.unread import drop_factors
from afarray.compiler.graphs.networks import sort_short_rows
from afarray.compiler.graphs.overlay import overlay
from afarray.compiler.persistent.memory import WorkAreas, place_slots
from afarray.compiler.persistent.suspend import Suspension, allow_stops
from afarray.compiler.persistent.teams import Team
from afarray.compiler.persistent.weave import weave
from afarray.compiler.schedule.jam import jam
from afarray.compiler.schedule.loops import block_sums, finish_loops
from afarray.compiler.schedule.phases import keep_rows
from afarray.compiler.schedule.points import distribute
from afarray.compiler.schedule.prefetch import prefetch
from afarray.compiler.schedule.profile import Profile
from afarray.compiler.schedule.proposals import proposals
from afarray.compiler.schedule.rows import share_rows
from afarray.compiler.schedule.scans import share_scans
from afarray.compiler.schedule.tiles import privatise, stage
from afarray.compiler.schedule.timing import cycles
from afarray.compiler.schedule.value import Schedule
from afarray.compiler.stages.program import Buffer, Kernel, Nested, Program
from afarray.compiler.statements.form import Routine
from afarray.compiler.statements.nest import nest
from afarray.compiler.target import Target
from afarray.core.graph import Graph

Form: TypeAlias = Graph | Program | Routine
Observer: TypeAlias = Callable[[str, Form], object]


def unobserved(name: str, form: Form) -> None:
    return


def graph_passes(model: CostModel) -> dict[str, Pass]:
    return {
        "merge_branches": partial(merge_branches, model=model),
        "tidy_loops": tidy_loops,
        "carry_verdicts": carry_verdicts,
        "hoist_invariants": partial(hoist_invariants, model=model),
        "cut_products": cut_products,
        "hoist_rows": partial(hoist_rows, model=model),
        "sink_results": sink_results,
        "overlay": partial(overlay, model=model),
        "join_blocks": partial(join_blocks, model=model),
        "factorise": partial(factorise, model=model),
        "drop_factors": drop_factors,
        "keep_halves": partial(keep_halves, model=model),
        "sort_short_rows": partial(sort_short_rows, model=model),
        "batch_loops": partial(batch_loops, model=model),
        "alternate": alternate,
        "decompose": partial(decompose, model=model),
    }


def compile_graph(graph: Graph, target: Target, observe: Observer = unobserved) -> Program:
    """Return the steps that compute a graph."""
    model = CostModel(target)
    in_loops = graph_passes(CostModel(target, repeated=True))
    for name, change in graph_passes(model).items():
        observe(name, graph := at_every_depth(change, graph, in_loops[name]))
    observe("fuse", program := fuse(graph, model))
    observe("plan_buffers", program := plan_buffers(program, model))
    return program


def choose(profile: Profile, target: Target) -> Schedule:
    schedules, model = list(proposals(profile, target)), CostModel(target)
    if not schedules[1:]:
        return schedules[0]
    return min(schedules, key=lambda x: max(cycles(profile, x, model), model.negligible))


def schedule_kernel(
    kernel: Kernel, target: Target, observe: Observer = unobserved, one_problem: bool = False
) -> tuple[Schedule, Routine]:
    """Return the quickest legal schedule, by the cost model, and the statements that follow it."""
    observe("nest", routine := nest(kernel, target, one_problem))
    profile = Profile(routine, target)
    schedule = choose(profile, target)
    passes: dict[str, Callable[[Routine, Schedule, Target], Routine]] = {
        "keep_rows": keep_rows,
        "privatise": privatise,
        "distribute": distribute,
        "share_scans": share_scans,
        "share_rows": share_rows,
        "prefetch": partial(prefetch, profile=profile),
        "block_sums": block_sums,
        "stage": partial(stage, profile=profile),
        "jam": jam,
        "finish_loops": finish_loops,
    }
    for name, change in passes.items():
        observe(name, routine := change(routine, schedule, target))
    return schedule, routine


def schedule_nest(
    step: Nested, team: Team, target: Target, observe: Observer = unobserved
) -> tuple[Routine, list[Buffer], Suspension | None]:
    """Return a loop or a branch as one kernel, the buffers of its results, and how it resumes."""

    def schedule(kernel: Kernel, target: Target, one_problem: bool) -> Routine:
        return schedule_kernel(kernel, target, observe, one_problem)[1]

    areas = WorkAreas()
    observe("weave", routine := weave(step, team, target, schedule))
    routine, results = place_slots(routine, step, team, target, areas)
    observe("place_slots", routine)
    routine, suspension = allow_stops(routine, CostModel(target), areas)
    observe("allow_stops", routine)
    return routine, results, suspension
