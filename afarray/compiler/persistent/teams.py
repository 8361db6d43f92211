"""Chooses the nests that become one kernel, and the team of groups that runs each.

Every kernel of the nest becomes a stage. Either each group runs all of a stage, on buffers of its
own, or the stage is spread over the groups. A team is one group; or a group for each of many
independent problems; or groups that are all resident, and meet at barriers across the grid.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from afarray.compiler import cost as limits
from afarray.compiler.cost import CostModel
from afarray.compiler.schedule.value import power_of_two
from afarray.compiler.stages.expressions import REDUCTION_OPS, Expr, Loop, Op, iterations
from afarray.compiler.stages.indices import Indices, coefficients
from afarray.compiler.stages.program import Buffer, Kernel, LibraryCall, Nested, Program, Step
from afarray.compiler.stages.slots import Slots
from afarray.core.cache import lazy
from afarray.ops import control
from afarray.ops.elementwise import Elementwise

# One long function compiles slowly, and a CPU starts separate kernels almost as quickly.
_MAX_STAGES, _MAX_CPU_STAGES = 96, 24
_OWN_ARGUMENTS = 16  # of work areas and of a suspended kernel's state
_TERMS_PER_THREAD = 8
_SATURATING = 512  # threads that keep a multiprocessor busy
_CACHED = 3  # times as quick as main memory is the cache that holds a loop's buffers
_FEW_RESIDENT = 1.3  # times as slow is a stage, for having one group on each unit


class Team(NamedTuple):
    slots: Slots
    groups: int = 1
    threads: int = 1
    spread: frozenset[Kernel] = frozenset()
    shared: frozenset[Buffer] = frozenset()  # the written slots that are one for all groups
    strides: Mapping[Any, int] = {}  # the others that hold all problems, one after another
    cooperative: bool = False

    def __str__(self) -> str:
        if self.cooperative:
            return f"{self.groups} cooperating groups"
        return "a group per problem" if self.groups > 1 else "one group"


def choose_teams(program: Program, model: CostModel) -> dict[Nested, Team]:
    if model.target.generic:
        return {}
    chooser = _Chooser(model)
    plans = [chooser.plan(x, outermost=True) for x in program.steps if isinstance(x, Nested)]
    return {step: team for _, teams in plans for step, team in teams.items()}


class _Load:
    """What one run of a kernel asks of the machine."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.expressions = kernel, kernel.expressions()
        self.reads, self.writes = kernel.reads, kernel.writes
        self.work = self.bytes = self.widest = 0.0
        for expr in self.expressions:
            count = self._count(expr.scope)
            cost = expr.op.cost if isinstance(expr.op, Elementwise) else expr.op in REDUCTION_OPS
            self.work += count * (limits.LOAD_COST if expr.op is Op.LOAD else cost)
            self.widest = max(self.widest, count)
        self.work += sum(self._count(store.scope) * limits.LOAD_COST for store in kernel.stores)
        self.bytes = sum(
            min(x.type.size, self.widest) * x.type.dtype.itemsize
            for x in (*self.reads, *self.writes)
        )
        self.points = math.prod(loop.extent for loop in kernel.loops[: kernel.split])
        serial = kernel.in_order and all(x.op is not Op.RUNNING for x in self.expressions)
        self.widest = self.points if serial else max(self.widest, 1)

    def _count(self, scope: Loop | None) -> float:
        count = iterations(scope)
        endless = count >= limits.UNKNOWN_EXTENT
        return count / limits.UNKNOWN_EXTENT * limits.LIKELY_ITERATIONS if endless else count

    @lazy
    def accesses(self) -> list[tuple[Buffer, Expr]]:
        loads = [(x.detail, x.args[0]) for x in self.expressions if x.op is Op.LOAD]
        return loads + [(x.buffer, x.address) for x in self.kernel.stores if not x.buffer.private]


def _runs(step: Nested) -> float:
    """Guess how often each program of a step runs."""
    if step.node.primitive is control.cond:
        return 1 / len(step.programs)
    match step.scalars:
        case [int(start), int(stop)]:
            return -(-(stop - start) // step.stride)
    return max(limits.LIKELY_ITERATIONS / step.stride, 1)


def _leaves(step: Step, runs: float = 1) -> Iterator[tuple[Step, float]]:
    if not isinstance(step, Nested):
        yield step, runs
        return
    for inner in (x for program in step.programs for x in program.steps):
        yield from _leaves(inner, runs * _runs(step))


class _Chooser:
    def __init__(self, model: CostModel) -> None:
        self.target, self.prices = model.target, model.prices
        self._loads: dict[Kernel, _Load] = {}

    def _load(self, kernel: Kernel) -> _Load:
        return self._loads.get(kernel) or self._loads.setdefault(kernel, _Load(kernel))

    def _cycles(self, load: _Load, share: float, threads: float = math.inf) -> float:
        """Return what a unit takes over one of `share` equal parts of a stage."""
        target, share = self.target, min(share, load.widest)
        busy = min(load.widest / share, threads if target.is_gpu else math.inf)
        issuing = load.work * self.prices.addition / min(busy, target.lanes)
        moving = load.bytes * self.prices.byte / _CACHED
        idle = _SATURATING / max(busy, target.lanes) if target.is_gpu and not target.emulated else 1
        return math.hypot(issuing, moving) / share * max(idle, 1)

    def plan(self, step: Step, outermost: bool = False) -> tuple[float, dict[Nested, Team]]:
        """Return the cycles of the quickest way to run a step, and the teams that it has."""
        prices, target = self.prices, self.target
        if isinstance(step, LibraryCall):
            return prices.call, {}
        if isinstance(step, Kernel):
            alone, together = (self._cycles(self._load(step), n) for n in (1, target.units))
            if target.is_gpu:
                return max(together, prices.call), {}
            return prices.launch + min(alone, together + prices.meeting), {}
        plans = [self.plan(x) for program in step.programs for x in program.steps]
        tests = _runs(step) * (step.node.primitive is control.while_)
        tests += sum(isinstance(x, Buffer) and not x.on_host for x in step.scalars)
        driven = _runs(step) * sum(cycles for cycles, _ in plans) + tests * prices.read
        options = [
            (cycles + prices.call * (not outermost), {step: team})
            for cycles, team in self._teams(step)
        ]
        options.append((driven, {x: team for _, teams in plans for x, team in teams.items()}))
        return min(options, key=lambda option: option[0])

    def _teams(self, step: Nested) -> Iterator[tuple[float, Team]]:
        leaves = list(_leaves(step))
        stages = {self._load(x): runs for x, runs in leaves if isinstance(x, Kernel)}
        arguments = len(step.reads) + len(step.writes) + _OWN_ARGUMENTS
        most = _MAX_STAGES if self.target.is_gpu else _MAX_CPU_STAGES
        if not 0 < len(stages) == len(leaves) <= most or arguments > self.target.max_arguments:
            return
        slots, loads = Slots(step), list(stages)
        teams = [Team(slots), *_by_problem(slots, loads)]
        if self.target.cooperative and (team := self._cooperative(slots, loads)).spread:
            teams.append(team)
        for team in teams:
            team = team._replace(threads=self._threads(team, loads))
            yield sum(runs * self._stage_cycles(x, team) for x, runs in stages.items()), team

    def _threads(self, team: Team, loads: list[_Load]) -> int:
        target = self.target
        if not target.is_gpu or target.emulated:  # where a barrier is slow, and slower to compile
            return 1
        wanted = max(
            max(x.points, x.widest / _TERMS_PER_THREAD)
            / (team.groups if x.kernel in team.spread else 1)
            for x in loads
        )
        fewest = target.group_size if team.cooperative else target.lanes
        return min(max(power_of_two(math.ceil(wanted)), fewest), target.largest_group)

    def _stage_cycles(self, load: _Load, team: Team) -> float:
        prices, is_spread = self.prices, load.kernel in team.spread
        rounds = -(-team.groups // self.target.units)
        each = self._cycles(load, team.groups if is_spread else 1, team.threads)
        if rounds > 1 and team.threads > 1:  # the groups of a unit fill one another's waits
            each /= min(rounds, _SATURATING / team.threads)
        if team.cooperative and is_spread:
            return prices.meeting + each * _FEW_RESIDENT
        return prices.barrier + rounds * (prices.stage + each)

    def _cooperative(self, slots: Slots, loads: list[_Load]) -> Team:
        """Each group repeats the stages that are quicker than meeting, if they are repeatable."""
        rings, shared = slots.rings(), set[Buffer]()
        spread: set[Kernel] = set()

        def is_spread(load: _Load) -> bool:
            gain = self._cycles(load, 1) - self._cycles(load, self.target.units)
            slow = gain > self.prices.meeting * 2 / 3
            large = sum(x.type.nbytes for x in load.writes) > self.target.local_bytes // 8
            racing = any(store.collides for store in load.kernel.stores)
            return slow or large or racing or any(slots[x] in shared for x in load.writes)

        while found := [x for x in loads if x.kernel not in spread and is_spread(x)]:
            spread.update(load.kernel for load in found)
            for slot in (slots[buffer] for load in found for buffer in load.writes):
                shared.update(rings.get(slot, [slot]))
        groups = self.target.units
        return Team(slots, groups, 0, frozenset(spread), frozenset(shared), cooperative=True)


def _by_problem(slots: Slots, loads: list[_Load]) -> Iterator[Team]:
    """Yield a team if the first loop of the largest stage runs over problems that never meet."""
    largest = max(loads, key=lambda load: load.work).kernel
    if not largest.split:
        return
    count, rings, indices = largest.loops[0].extent, slots.rings(), Indices()
    spread = {x.kernel for x in loads if x.kernel.split and x.kernel.loops[0].extent == count}
    strides = {
        slots[store.buffer]: coefficients(store.address).get(kernel.loops[0], 0)
        for kernel in spread
        for store in kernel.stores
        if not store.buffer.private
    }
    strides |= {x: stride for slot, stride in strides.items() for x in rings.get(slot, ())}
    leading = {x: stride for x, stride in strides.items() if stride * count == x.type.size}
    shared = frozenset(strides.keys() - leading.keys())
    pieces = (x.split < len(x.loops) and x.stores[0].collides for x in spread)
    if min(strides.values()) < 1 or not shared.isdisjoint(rings) or any(pieces):
        return

    def keeps_to_its_problem(load: _Load) -> bool:
        touched = [(x, strides[slots[y]]) for y, x in load.accesses if slots[y] in strides]
        if load.kernel not in spread:  # every group repeats it, and must get the same
            return not touched and not any(store.collides for store in load.kernel.stores)
        problem = indices.linear([(load.kernel.loops[0], 1)])
        return all(indices.modulo(indices.divide(*pair), count) is problem for pair in touched)

    if all(map(keeps_to_its_problem, loads)):
        yield Team(slots, count, 0, frozenset(spread), shared, leading)
