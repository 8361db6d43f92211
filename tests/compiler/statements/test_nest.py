"""`nest` orders a kernel's expressions into statements."""

from passes import CPU, change, f32, tile, traced

import afarray.numpy as xp


def test_dense_axes_are_merged(same_dump):
    graph = traced(xp.negative, f32(2, 3))
    expected = """
        program(b0: float32[2, 3]):
          b1: float32[2, 3] = kernel(b0):
            for i0 < 2, i1 < 3:
              v0 = b0[i0 * 3 + i1]
              v1 = negative(v0)
              b1[i0 * 3 + i1] <- v1
          return b1
        -->
        for each i0 < 6:
            v0 = in0[i0]
            v1 = negative(v0)
            out0[i0] <- v1
    """
    same_dump(change("nest", graph, CPU, tile()), expected)


def test_each_value_stands_in_its_outermost_loop(same_dump):
    graph = traced(lambda x: x - xp.log(x.sum(1, keepdims=True)), f32(4, 8))
    expected = """
        program(b0: float32[4, 8]):
          b1: float32[4, 8] = kernel(b0):
            for i0 < 4, i1 < 8:
              v0 = b0[i0 * 8 + i1]
              v1 = reduce add of v0 over i1 < 8
              v2 = log(v1)
              v3 = subtract(v0, v2)
              b1[i0 * 8 + i1] <- v3
          return b1
        -->
        for each i0 < 4:
            private total0: float32[1]
            total0 <- 0
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                total0 <- add(total0, v0)
            v1 = total0
            v2 = log(v1)
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                v3 = subtract(v0, v2)
                out0[i0 * 8 + i1] <- v3
    """
    same_dump(change("nest", graph, CPU, tile()), expected)


def test_reductions_over_one_axis_share_a_loop(same_dump):
    graph = traced(lambda x: x.max(1) - x.min(1), f32(4, 8))
    expected = """
        program(b0: float32[4, 8]):
          b1: float32[4] = kernel(b0):
            for i0 < 4:
              v0 = b0[i0 * 8 + i1]
              v1 = reduce maximum of v0 over i1 < 8
              v2 = reduce minimum of v0 over i1 < 8
              v3 = subtract(v1, v2)
              b1[i0] <- v3
          return b1
        -->
        for each i0 < 4:
            private total0: float32[1]
            total0 <- -inf
            private total1: float32[1]
            total1 <- inf
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                total0 <- maximum(v0, total0)
                total1 <- minimum(v0, total1)
            v1 = total0
            v2 = total1
            v3 = subtract(v1, v2)
            out0[i0] <- v3
    """
    same_dump(change("nest", graph, CPU, tile()), expected)
