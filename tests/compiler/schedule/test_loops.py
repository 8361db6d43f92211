"""`block_sums` and `finish_loops` reshape long serial loops."""

from passes import CPU, GPU, change, f32, tile, traced

import afarray.numpy as xp
from afarray import lax


def test_a_long_sum_is_added_up_in_blocks(same_dump):
    graph = traced(xp.sum, f32(1000))
    expected = """
        1 group(s) of 1:
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(1000):
                v0 = in0[i0]
                total0 <- add(total0, v0)
            v1 = total0
            out0[0] <- v1
        -->
        1 group(s) of 1:
            private total0: float32[1]
            total0 <- 0
            for first0 in range(0, 1000, 256):
                private total1: float32[1]
                total1 <- 0
                row for i0 in range(first0, SMALLER(first0 + 256, 1000)):
                    v0 = in0[i0]
                    total1 <- add(total1, v0)
                total0 <- add(total0, total1)
            v1 = total0
            out0[0] <- v1
    """
    same_dump(change("block_sums", graph, CPU, tile()), expected)


def test_a_running_sum_adds_the_blocks_before(same_dump):
    graph = traced(xp.cumsum, f32(5000))
    expected = """
        1 group(s) of 1:
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(5000):
                v0 = in0[i0]
                total0 <- add(total0, v0)
                v1 = total0
                out0[i0] <- v1
        -->
        1 group(s) of 1:
            private total0: float32[1]
            total0 <- 0
            for first0 in range(0, 5000, 4096):
                private total1: float32[1]
                total1 <- 0
                row for i0 in range(first0, SMALLER(first0 + 4096, 5000)):
                    v0 = in0[i0]
                    total1 <- add(total1, v0)
                    v1 = add(total0, total1)
                    out0[i0] <- v1
                total0 <- add(total0, total1)
    """
    same_dump(change("block_sums", graph, CPU, tile()), expected)


def test_a_long_loop_on_a_cpu_polls_for_an_interrupt(same_dump):
    graph = traced(lambda x: lax.fori_loop(0, 10**7, lambda i, x: -x, x), f32())
    expected = """
        1 group(s) of 1:
            private state0: float32[1]
            v0 = in0[0]
            state0 <- v0
            for i0 in range(10000000):
                v1 = state0
                v2 = negative(v1)
                state0 <- v2
            out0[0] <- state0
        -->
        1 group(s) of 1:
            private state0: float32[1]
            v0 = in0[0]
            state0 <- v0
            for first0 in range(0, 10000000, 1398102):
                for i0 in range(first0, SMALLER(first0 + 1398102, 10000000)):
                    v1 = state0
                    v2 = negative(v1)
                    state0 <- v2
                poll
            out0[0] <- state0
    """
    same_dump(change("finish_loops", graph, CPU, tile()), expected)


def test_a_short_body_on_a_gpu_is_partly_unrolled(same_dump):
    graph = traced(lambda x: x.max(0), f32(100, 4))
    expected = """
        1 group(s) of 4:
            block0 = GROUP
            origin0 = block0 * 4
            point0 = origin0 + THREAD
            i0 = point0
            private total0: float32[1]
            total0 <- -inf
            row for i1 in range(100):
                v0 = in0[i0 + i1 * 4]
                total0 <- maximum(v0, total0)
            v1 = total0
            out0[i0] <- v1
        -->
        1 group(s) of 4:
            block0 = GROUP
            origin0 = block0 * 4
            point0 = origin0 + THREAD
            i0 = point0
            private total0: float32[1]
            total0 <- -inf
            partly_unrolled for i1 in range(100):
                v0 = in0[i0 + i1 * 4]
                total0 <- maximum(v0, total0)
            v1 = total0
            out0[i0] <- v1
    """
    same_dump(change("finish_loops", graph, GPU, tile((0, 4))), expected)
