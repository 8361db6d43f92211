"""Lists the schedules that are legal for a routine and might suit its target. It ranks nothing."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator

from afarray.compiler.cost import TILE_ROWS
from afarray.compiler.schedule.profile import Profile
from afarray.compiler.schedule.tiles import tile_size
from afarray.compiler.schedule.value import Schedule, Side, power_of_two
from afarray.compiler.statements.form import Axis
from afarray.compiler.statements.values import Element
from afarray.compiler.target import Target
from afarray.core.dtypes import FLOAT16

_POINTS_PER_THREAD = 4  # enough reads in flight to fill the memory bus
_ENOUGH_THREADS = 512  # on a unit; fewer take twice as many points
_UNROLLED_STATEMENTS = 150
_REGISTER_TILES = ((1, 4), (2, 4), (4, 4))  # points of a thread, along the lanes and across
_STENCIL_RUNS, _STENCIL_STATEMENTS, _WORTH_SHARING = (4, 8), 1200, 0.45
_SHORT_SIDE = 16  # a thread may take all of such an axis
_LANE_ARRAY_ELEMENTS = 4096  # of all a task's arrays together, so that they stay in the L1 cache
_WIDEST_VECTOR = 2048
_VECTOR_WIDTHS = (16, 32, 64)  # the last has enough accumulators to hide an addition's latency
_TILE_HEIGHT = 64  # of a tile in the cache
_CHUNKS = (0, 32, 128)
_KEPT_BY_A_TASK = 8192


def proposals(profile: Profile, target: Target) -> Iterator[Schedule]:
    """Yield at least one schedule. Those that come first win a tie."""
    for schedule in (_for_threads if target.is_gpu else _for_vectors)(profile, target):
        schedule = schedule._replace(keeps=_can_keep(profile, schedule, target))
        yield schedule
        yield from _staged(profile, schedule, target)


def _for_threads(profile: Profile, target: Target) -> Iterator[Schedule]:
    size, axes = target.group_size, tuple(profile.axes)
    widths = [x.value.dtype for x in profile.scatters if x.value.dtype]
    if any(x.kind == "c" or not (x.itemsize == 4 or target.atomics_64) for x in widths):
        yield Schedule(serial=True)
        return
    if profile.scatters and profile.rows:
        yield Schedule(row_lanes=size)
        return
    light = not profile.loops and profile.length <= _UNROLLED_STATEMENTS
    many = axes and (target.generic or profile.points >= 2 * target.units * size)
    each = _POINTS_PER_THREAD if light and many else 1
    if target.resident < _ENOUGH_THREADS and profile.points >= 2 * each * target.units * size:
        each *= 1 + light
    yield Schedule((Side(axes, size, each),))
    for lanes in _row_lanes(profile, target):
        shared = Schedule((Side(axes, size // lanes),), lanes)
        yield shared
        if axes and size // lanes >= (target.lanes if target.generic else 4):
            yield shared._replace(interleaved=True)
    yield from _stencil_tiles(profile, target)
    if profile.in_place or profile.scatters or profile.length > _UNROLLED_STATEMENTS:
        return
    width = min(target.lanes, size)
    for along, across in _crossings(profile):
        if across is None or _scans(profile) or (target.generic and profile.rows):
            continue
        for wide, high in _REGISTER_TILES[: 1 if target.generic else None]:
            yield Schedule((Side((along,), width, wide), Side((across,), size // width, high)))
        if across.extent <= _SHORT_SIDE and not target.generic:
            yield Schedule((Side((along,), size), Side((across,), 1, across.extent)))


def _stencil_tiles(profile: Profile, target: Target) -> Iterator[Schedule]:
    """Give a thread a run of points that read much the same, which a C compiler then loads once."""
    if profile.loops or profile.in_place or profile.scatters or target.generic:
        return
    width = min(target.lanes, target.group_size)
    for across, each in itertools.product(profile.axes[:-1], _STENCIL_RUNS):
        sides = Side((profile.axes[-1],), width), Side((across,), target.group_size // width, each)
        fits = profile.length * each <= _STENCIL_STATEMENTS
        if fits and all(side.span <= side.extent for side in sides):
            if profile.shared_reads(across.variable, each) >= _WORTH_SHARING:
                yield Schedule(sides, overlaps=True)


def _row_lanes(profile: Profile, target: Target) -> list[int]:
    states = [x.state[0] for row in profile.rows for x in row.reductions if x.running]
    if not profile.rows or any(x.dtype == FLOAT16 for x in states):  # it is rounded at each step
        return []
    size = target.group_size
    if target.generic:  # few choices, so that few shapes need a kernel of their own
        return sorted({max(size // target.lanes, 1), min(target.lanes, size), size} - {1})
    longest = max(level.extent for site in profile.work for level in site.levels)
    most = size if len(profile.loops) > len(profile.rows) else power_of_two(longest)
    return [2**n for n in range(1, min(size, most).bit_length())]


def _for_vectors(profile: Profile, target: Target) -> Iterator[Schedule]:
    if profile.scatters and profile.rows:
        yield Schedule(row_lanes=_VECTOR_WIDTHS[-1])
        return
    serial = bool(profile.scatters)
    fitting = power_of_two(_LANE_ARRAY_ELEMENTS // (profile.carried + 1))
    widest = min(max(fitting, target.lanes), _WIDEST_VECTOR)
    if profile.loops:  # its points may be slow, so make enough tasks of them
        widest = min(widest, max(power_of_two(profile.points // target.units), _VECTOR_WIDTHS[-1]))
    widths = [widest, *(x for x in reversed(_VECTOR_WIDTHS) if target.lanes < x < widest)]
    if profile.is_recurrence and any(x.regular and x.site.levels for x in profile.accesses):
        widths.append(_VECTOR_WIDTHS[0])  # each lane streams through memory
    crossings = [x for x in _crossings(profile) if x[0].variable not in profile.bounding]
    itemsize = max((x.itemsize for x in profile.accesses if x.site.levels), default=1)
    for along, across in crossings[: 1 if serial else None]:  # a scatter keeps its order
        second = (Side((across,), 1, min(across.extent, _TILE_HEIGHT)),) if across else ()
        some = widths if profile.loops or across else widths[:1]
        for width in dict.fromkeys(min(x, along.extent) for x in some):
            # Lanes of a fixed number stay in registers through a loop.
            overlaps = bool(profile.loops) and not profile.in_place and width <= _VECTOR_WIDTHS[-1]
            yield Schedule((Side((along,), width), *second), overlaps=overlaps, serial=serial)
        if across and not (profile.in_place or serial) and _is_product(profile, along, across):
            rows = Side((across,), 1, min(across.extent, TILE_ROWS))
            most = min(target.tile_bytes // itemsize, _VECTOR_WIDTHS[-1], along.extent)
            for width in dict.fromkeys(min(x, most) for x in widths):
                yield Schedule((Side((along,), width), rows), overlaps=True)
    if profile.rows and not _scans(profile):
        # gcc unrolls a loop over a single vector, and then may leave it scalar.
        is_long = max(row.extent for row in profile.rows) >= _VECTOR_WIDTHS[1]
        yield from (Schedule(row_lanes=width) for width in _VECTOR_WIDTHS[is_long:])
    if profile.loops or not crossings:
        yield Schedule(serial=serial)


def _is_product(profile: Profile, along: Axis, across: Axis) -> bool:
    """Tell whether a loop reads vectors that are the same for neighbours across them."""
    looped = (x.strides for x in profile.accesses if x.site.levels)
    shares = any(along.variable in x and across.variable not in x for x in looped)
    return shares and not _scans(profile)


def _scans(profile: Profile) -> bool:
    return any(reduction.running for row in profile.rows for reduction in row.reductions)


def _crossings(profile: Profile) -> Iterator[tuple[Axis, Axis | None]]:
    """Yield an axis for the lanes, and perhaps another for a tile, where that could help."""
    accesses, last = profile.accesses, profile.axes[-1:]
    dense = [
        x for x in profile.axes if any(abs(a.strides.get(x.variable, 0)) == 1 for a in accesses)
    ]
    axes = list(dict.fromkeys([*last, *profile.axes[-2:], *dense]))
    yield from ((along, None) for along in axes)
    if profile.is_recurrence:  # which has its registers full
        return
    for along, across in itertools.permutations(axes, 2):
        strided = any(abs(x.strides.get(along.variable, 0)) > 1 and x.regular for x in accesses)
        if (strided or profile.rows) and profile.bounding.isdisjoint(
            (along.variable, across.variable)
        ):
            yield along, across


def _can_keep(profile: Profile, schedule: Schedule, target: Target) -> bool:
    phases = Counter(row.variable for row in profile.rows)
    longest = max((row.extent for row in profile.rows if phases[row.variable] > 1), default=0)
    if not longest or target.generic or len(schedule.sides) > 1:
        return False
    if target.is_gpu:
        return longest <= schedule.row_lanes * target.registers // 8
    return longest * (schedule.sides[0].lanes if schedule.sides else 1) <= _KEPT_BY_A_TASK


def _staged(profile: Profile, schedule: Schedule, target: Target) -> Iterator[Schedule]:
    """Yield the schedule with local tiles for the accesses that its lanes make with a stride."""
    sides, shares = schedule.sides, schedule.row_lanes > 1
    if not sides or len(sides[0].axes) != 1 or (shares and not schedule.interleaved):
        return
    if not target.is_gpu and sides[0].lanes > _VECTOR_WIDTHS[-1]:  # the tiles would leave the cache
        return
    if profile.scatters or (target.is_gpu and (profile.in_place or (shares and _scans(profile)))):
        return
    if profile.in_place and profile.is_recurrence:  # a step may read what another wrote
        return
    if target.generic and profile.rows:  # a tile's size would depend on the rows' length
        return
    lane, states = sides[0].axes[0].variable, [x for loop in profile.rows for x in loop.reductions]
    # Lanes that share a row combine their results in local memory too.
    free = target.local_bytes - shares * target.group_size * 24 * min(len(states), 3)
    strided = [x for x in profile.accesses if x.regular and abs(x.strides.get(lane, 0)) > 1]
    found = set()
    chunks = _CHUNKS[: 1 if shares or not profile.rows else None]
    for chunk in _CHUNKS[1:2] if profile.is_recurrence else chunks:
        trial, left, staged = schedule._replace(chunk=chunk), free, dict[Element, bool]()
        for access in strided:
            tile = access.tile(trial)
            size = tile_size(tile, lane, target) * max(access.itemsize, 4)
            if len(tile) > 1 and size <= left and access.element not in staged:
                staged[access.element] = access.is_chunked(trial)
                left -= size
        key = (tuple(staged), chunk * any(staged.values()))
        if staged and key not in found:
            found.add(key)
            yield schedule._replace(staged=key[0], chunk=key[1])
