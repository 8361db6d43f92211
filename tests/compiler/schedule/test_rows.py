"""`share_rows` has several lanes run a row's loop, and combine their results."""

import dataclasses

from passes import CPU, GPU, change, f32, tile, traced

import afarray.numpy as xp


def test_a_vector_has_an_accumulator_for_each_lane(same_dump):
    graph = traced(xp.sum, f32(8))
    expected = """
        1 group(s) of 1:
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(8):
                v0 = in0[i0]
                total0 <- add(total0, v0)
            v1 = total0
            out0[0] <- v1
        -->
        1 group(s) of 1:
            private total0: float32[1]
            total0 <- 0
            private total1: float32[2]
            vector for l0 in range(2):
                total1[l0] <- 0
            for first0 in range(0, 8, 2):
                vector for l1 in range(2):
                    i0 = first0 + l1
                    v0 = in0[i0]
                    total1[l1] <- add(total1[l1], v0)
            total1[0] <- add(total1[0], total1[1])
            total0 <- total1[0]
            v1 = total0
            out0[0] <- v1
    """
    same_dump(change("share_rows", graph, CPU, tile(row_lanes=2)), expected)


def test_threads_combine_through_local_memory(same_dump):
    graph = traced(xp.sum, f32(8))
    expected = """
        1 group(s) of 4:
            lane0 = MODULO(THREAD, 4)
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(8):
                v0 = in0[i0]
                total0 <- add(total0, v0)
            v1 = total0
            if lane0 < 1:
                out0[0] <- v1
        -->
        1 group(s) of 4:
            local shared0: float32[4]
            lane0 = MODULO(THREAD, 4)
            private total0: float32[1]
            total0 <- 0
            unrolled for t0 in range(2):
                i0 = t0 * 4 + lane0
                v0 = in0[i0]
                total0 <- add(total0, v0)
            shared0[THREAD] <- total0
            barrier
            total0 <- shared0[THREAD - lane0]
            for n0 in range(3):
                total0 <- add(total0, shared0[THREAD - lane0 + n0 + 1])
            v1 = total0
            if lane0 < 1:
                out0[0] <- v1
    """
    same_dump(change("share_rows", graph, GPU, tile(row_lanes=4)), expected)


def test_the_lanes_of_a_warp_exchange_registers(same_dump):
    graph = traced(xp.sum, f32(8))
    target = dataclasses.replace(GPU, lanes=4, exchanges=True)
    expected = """
        1 group(s) of 4:
            lane0 = MODULO(THREAD, 4)
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(8):
                v0 = in0[i0]
                total0 <- add(total0, v0)
            v1 = total0
            if lane0 < 1:
                out0[0] <- v1
        -->
        1 group(s) of 4:
            lane0 = MODULO(THREAD, 4)
            private total0: float32[1]
            total0 <- 0
            unrolled for t0 in range(2):
                i0 = t0 * 4 + lane0
                v0 = in0[i0]
                total0 <- add(total0, v0)
            other0 = total0 of thread THREAD ^ 1
            total0 <- add(total0, other0)
            other1 = total0 of thread THREAD ^ 2
            total0 <- add(total0, other1)
            v1 = total0
            if lane0 < 1:
                out0[0] <- v1
    """
    same_dump(change("share_rows", graph, target, tile(row_lanes=4)), expected)
