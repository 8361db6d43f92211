"""`keep_rows` keeps a row's values from one of its loops for the next."""

from passes import CPU, change, f32, tile, traced

import afarray.numpy as xp


def test_a_slow_value_is_computed_once(same_dump):
    graph = traced(lambda x: xp.exp(x) / xp.exp(x).sum(), f32(8))
    expected = """
        1 group(s) of 1:
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(8):
                v0 = in0[i0]
                v1 = exp(v0)
                total0 <- add(total0, v1)
            v2 = total0
            row for i0 in range(8):
                v0 = in0[i0]
                v1 = exp(v0)
                v3 = divide(v1, v2)
                out0[i0] <- v3
        -->
        1 group(s) of 1:
            private row0: float32[8]
            private total0: float32[1]
            total0 <- 0
            row for i0 in range(8):
                v0 = in0[i0]
                v1 = exp(v0)
                total0 <- add(total0, v1)
                row0[i0] <- v1
            v2 = total0
            row for i0 in range(8):
                v1 = row0[i0]
                v3 = divide(v1, v2)
                out0[i0] <- v3
    """
    same_dump(change("keep_rows", graph, CPU, tile(keeps=True)), expected)
