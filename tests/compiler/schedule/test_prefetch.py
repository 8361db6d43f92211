"""`prefetch` keeps a CPU's memory busy during the slowest phase of a row."""

from passes import CPU, change, f32, tile, traced

import afarray.numpy as xp


def test_the_results_and_the_next_row_are_fetched(same_dump):
    graph = traced(lambda x: x / xp.exp(x).sum(1, keepdims=True), f32(16, 8))
    expected = """
        16 group(s) of 1:
            i0 = GROUP
            private total0: float32[1]
            total0 <- 0
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                v1 = exp(v0)
                total0 <- add(total0, v1)
            v2 = total0
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                v3 = divide(v0, v2)
                out0[i0 * 8 + i1] <- v3
        -->
        16 group(s) of 1:
            i0 = GROUP
            private total0: float32[1]
            total0 <- 0
            row for i1 in range(8):
                prefetch 4 bytes from in0[i0 * 8 + 0 + i1 + 8]
                prefetch 4 bytes from out0[i0 * 8 + 0 + i1]
                v0 = in0[i0 * 8 + i1]
                v1 = exp(v0)
                total0 <- add(total0, v1)
            v2 = total0
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                v3 = divide(v0, v2)
                out0[i0 * 8 + i1] <- v3
    """
    same_dump(change("prefetch", graph, CPU, tile()), expected)
