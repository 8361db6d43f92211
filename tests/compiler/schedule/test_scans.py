"""`share_scans` has the threads of a row make its running sum in one pass."""

import dataclasses

from passes import GPU, change, f32, tile, traced

import afarray.numpy as xp


def test_runs_are_scanned_in_local_memory_and_their_totals_by_doubling(same_dump):
    graph = traced(xp.cumsum, f32(20))
    target = dataclasses.replace(GPU, group_size=2, local_bytes=32)
    expected = """
        1 group(s) of 2:
            lane0 = MODULO(THREAD, 2)
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(20):
                v0 = in0[i0]
                total0 <- add(total0, v0)
                v1 = total0
                out0[i0] <- v1
        -->
        1 group(s) of 2:
            local tile0: float32[6]
            local sums0: float32[2]
            lane0 = MODULO(THREAD, 2)
            private total0: float32[1]
            total0 <- 0
            for first0 in range(0, 20, 6):
                unrolled for t0 in range(3):
                    i0 = SMALLER(first0 + t0 * 2 + lane0, 19)
                    v0 = in0[i0]
                    tile0[(THREAD - lane0) * 3 + t0 * 2 + lane0] <- v0
                barrier
                unrolled for t1 in range(2):
                    tile0[(THREAD - lane0) * 3 + lane0 * 3 + t1 + 1] <- add(tile0[(THREAD - lane0) * 3 + lane0 * 3 + t1], tile0[(THREAD - lane0) * 3 + lane0 * 3 + t1 + 1])
                sums0[THREAD] <- tile0[(THREAD - lane0) * 3 + lane0 * 3 + 2]
                barrier
                sum0 = add(select(bool(lane0 < 1), 0, sums0[THREAD - lane0 + lane0 - 1]), sums0[THREAD])
                barrier
                sums0[THREAD] <- sum0
                barrier
                unrolled for t2 in range(3):
                    i0 = first0 + t2 * 2 + lane0
                    if i0 < 20:
                        v1 = add(add(total0, select(bool(DIVIDE(t2 * 2 + lane0, 3) < 1), 0, sums0[THREAD - lane0 + DIVIDE(t2 * 2 + lane0, 3) - 1])), tile0[(THREAD - lane0) * 3 + t2 * 2 + lane0])
                        out0[i0] <- v1
                total0 <- add(total0, sums0[THREAD - lane0 + 1])
                barrier
    """
    same_dump(change("share_scans", graph, target, tile(row_lanes=2)), expected)
