"""`weave`, `place_slots` and `allow_stops` make one kernel of a loop, for the team that it has."""

import dataclasses

import pytest
from passes import CPU, GPU, before_and_after, f32, forms, traced

import afarray as af
from afarray import lax
from afarray.compiler import pipeline
from afarray.compiler.cost import CostModel
from afarray.compiler.persistent.teams import choose_teams
from afarray.compiler.target import Target

ONE_GROUP = dataclasses.replace(GPU, largest_group=32)
LARGE = Target(256, 32, 132, largest_group=512, cooperative=True)


def mirrored(x, stop=9):
    return lax.fori_loop(0, stop, lambda _, x: x + x[::-1], x)


def nest_forms(function, target):
    program = forms(traced(function, f32(32, donated=True)), target)["plan_buffers"]
    ((step, team),), found = choose_teams(program, CostModel(target)).items(), {"program": program}
    pipeline.schedule_nest(step, team, target, found.__setitem__)
    return found


def test_a_stage_is_followed_by_a_barrier_and_a_swap(same_dump):
    found = nest_forms(mirrored, ONE_GROUP)
    expected = """
        program(b0: float32[32]):
          b1: float32[32] = repeat(b0)
            program(b2: int64[], b3: float32[32]):
              b4: float32[32] = kernel(b3):
                for i0 < 32:
                  v0 = b3[i0]
                  v1 = b3[i0 * -1 + 31]
                  v2 = add(v0, v1)
                  b4[i0] <- v2
              return b4
          return b1
        -->
        1 group(s) of 32:
            problem0 = GROUP
            private counter0: int64[1]
            bound0 = 0
            bound1 = 9
            counter0 <- bound0
            while counter0 < bound1:
                for group0 in range(1):
                    block0 = group0
                    origin0 = block0 * 32
                    point0 = origin0 + THREAD
                    i0 = point0
                    v0 = in0[i0]
                    v1 = in0[i0 * -1 + 31]
                    v2 = add(v0, v1)
                    out0[i0] <- v2
                barrier
                swap out0, in0
                counter0 <- add(counter0, 1)
    """
    same_dump(before_and_after(found["program"], found["weave"]), expected)


def test_slots_that_swap_share_a_local_array(same_dump):
    found = nest_forms(mirrored, CPU)
    expected = """
        1 group(s) of 1:
            problem0 = GROUP
            private counter0: int64[1]
            bound0 = 0
            bound1 = 9
            counter0 <- bound0
            while counter0 < bound1:
                for group0 in range(1):
                    block0 = group0
                    origin0 = block0 * 32
                    vector for l0 in range(32):
                        i0 = origin0 + l0
                        v0 = in0[i0]
                        v1 = in0[i0 * -1 + 31]
                        v2 = add(v0, v1)
                        out0[i0] <- v2
                swap out0, in0
                counter0 <- add(counter0, 1)
        -->
        1 group(s) of 1:
            local slot0: float32[64]
            problem0 = GROUP
            private offset0: index[1]
            offset0 <- 0
            private offset1: index[1]
            offset1 <- 32
            for n0 in range(32):
                slot0[offset1 + n0] <- in0[n0]
            private counter0: int64[1]
            bound0 = 0
            bound1 = 9
            counter0 <- bound0
            while counter0 < bound1:
                for group0 in range(1):
                    block0 = group0
                    origin0 = block0 * 32
                    vector for l0 in range(32):
                        i0 = origin0 + l0
                        v0 = slot0[offset1 + i0]
                        v1 = slot0[offset1 + i0 * -1 + 31]
                        v2 = add(v0, v1)
                        slot0[offset0 + i0] <- v2
                old0 = offset0
                offset0 <- offset1
                offset1 <- old0
                counter0 <- add(counter0, 1)
            for n1 in range(32):
                out0[n1] <- slot0[offset1 + n1]
    """
    same_dump(before_and_after(found["weave"], found["place_slots"]), expected)


def test_a_long_loop_saves_its_state_when_its_fuel_runs_out(same_dump):
    found = nest_forms(lambda x: mirrored(x, 10**9), ONE_GROUP)
    expected = """
        1 group(s) of 32:
            local slot0: float32[64]
            problem0 = GROUP
            private offset0: index[1]
            offset0 <- 0
            private offset1: index[1]
            offset1 <- 32
            for n0 in range(THREAD, 32, 32):
                slot0[offset1 + n0] <- in0[n0]
            barrier
            private counter0: int64[1]
            bound0 = 0
            bound1 = 1000000000
            counter0 <- bound0
            while counter0 < bound1:
                for group0 in range(1):
                    block0 = group0
                    origin0 = block0 * 32
                    point0 = origin0 + THREAD
                    i0 = point0
                    v0 = slot0[offset1 + i0]
                    v1 = slot0[offset1 + i0 * -1 + 31]
                    v2 = add(v0, v1)
                    slot0[offset0 + i0] <- v2
                barrier
                old0 = offset0
                offset0 <- offset1
                offset1 <- old0
                counter0 <- add(counter0, 1)
            for n1 in range(THREAD, 32, 32):
                out0[n1] <- slot0[offset1 + n1]
        -->
        1 group(s) of 32:
            local slot0: float32[64]
            problem0 = GROUP
            private offset0: index[1]
            private offset1: index[1]
            private counter0: int64[1]
            private fuel0: index[1]
            fuel0 <- 4194304
            private at0: index[1]
            at0 <- 0
            if in0:
                at0 <- 0 - out0[problem0]
                if 1 < at0:
                    for n0 in range(THREAD, 64, 32):
                        slot0[n0] <- out1[n0]
                    offset0 <- out2[0]
                    offset1 <- out2[16]
                    counter0 <- out2[32]
                barrier
            if at0 == 0 || 1 < at0:
                if at0 == 0:
                    offset0 <- 0
                    offset1 <- 32
                    for n1 in range(THREAD, 32, 32):
                        slot0[offset1 + n1] <- in1[n1]
                    barrier
                bound0 = 0
                bound1 = 1000000000
                if at0 == 0:
                    counter0 <- bound0
                if at0 == 2:
                    at0 <- 0
                while at0 == 0 && counter0 < bound1:
                    for group0 in range(1):
                        block0 = group0
                        origin0 = block0 * 32
                        point0 = origin0 + THREAD
                        i0 = point0
                        v0 = slot0[offset1 + i0]
                        v1 = slot0[offset1 + i0 * -1 + 31]
                        v2 = add(v0, v1)
                        slot0[offset0 + i0] <- v2
                    barrier
                    old0 = offset0
                    offset0 <- offset1
                    offset1 <- old0
                    counter0 <- add(counter0, 1)
                    fuel0 <- fuel0 - 23
                    if fuel0 < 0:
                        at0 <- -2
                if at0 == 0:
                    for n2 in range(THREAD, 32, 32):
                        out3[n2] <- slot0[offset1 + n2]
            if at0 == 0:
                at0 <- -1
            if at0 < -1:
                for n3 in range(THREAD, 64, 32):
                    out1[n3] <- slot0[n3]
                if THREAD < 1:
                    out2[0] <- offset0
                    out2[16] <- offset1
                    out2[32] <- counter0
            if at0 < 0 && THREAD < 1:
                out0[problem0] <- at0
    """
    same_dump(before_and_after(found["place_slots"], found["allow_stops"]), expected)


def test_a_short_loop_needs_no_stops():
    found = nest_forms(mirrored, ONE_GROUP)
    assert found["allow_stops"] is found["place_slots"]


@pytest.mark.parametrize(
    ("function", "shape", "teams"),
    [
        (mirrored, (500,), ["one group"]),
        (af.vmap(mirrored), (300, 500), ["a group per problem"]),
        (mirrored, (300, 500), ["132 cooperating groups"]),
        (mirrored, (6000, 5000), []),
    ],
)
def test_the_team_follows_the_size_and_the_coupling(function, shape, teams):
    program = forms(traced(function, f32(*shape)), LARGE)["plan_buffers"]
    assert list(map(str, choose_teams(program, CostModel(LARGE)).values())) == teams
