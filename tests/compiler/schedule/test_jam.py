"""`jam` sinks a loop over lanes or points until it is innermost."""

import dataclasses

from passes import CPU, GPU, change, f32, tile, traced

import afarray.numpy as xp
from afarray.ops.elementwise import ELEMENTWISE


def test_a_vector_sinks_below_a_sum_and_what_its_lanes_share_is_loaded_once(same_dump):
    graph = traced(xp.matmul, f32(6), f32(6, 8))
    expected = """
        2 group(s) of 1:
            block0 = GROUP
            origin0 = block0 * 4
            vector for l0 in range(4):
                i0 = origin0 + l0
                private total0: float32[1]
                total0 <- 0
                row for i1 in range(6):
                    v0 = in0[i1]
                    v1 = in1[i0 + i1 * 8]
                    v2 = multiply(v0, v1)
                    total0 <- add(total0, v2)
                v3 = total0
                out0[i0] <- v3
        -->
        2 group(s) of 1:
            block0 = GROUP
            origin0 = block0 * 4
            private total0: float32[4]
            vector for l0 in range(4):
                total0[l0] <- 0
            row for i0 in range(6):
                v0 = in0[i0]
                vector for l0 in range(4):
                    i1 = origin0 + l0
                    v1 = in1[i1 + i0 * 8]
                    v2 = multiply(v0, v1)
                    total0[l0] <- add(total0[l0], v2)
            vector for l0 in range(4):
                i1 = origin0 + l0
                v3 = total0[l0]
                out0[i1] <- v3
    """
    same_dump(change("jam", graph, CPU, tile((0, 4))), expected)


def test_a_thread_loads_for_all_its_points_first(same_dump):
    graph = traced(xp.negative, f32(8))
    expected = """
        1 group(s) of 4:
            block0 = GROUP
            origin0 = block0 * 8
            unrolled for e0 in range(2):
                point0 = origin0 + THREAD + e0 * 4
                i0 = point0
                v0 = in0[i0]
                v1 = negative(v0)
                out0[i0] <- v1
        -->
        1 group(s) of 4:
            block0 = GROUP
            origin0 = block0 * 8
            private lanes0: float32[2]
            unrolled for e0 in range(2):
                point0 = origin0 + THREAD + e0 * 4
                i0 = point0
                v0 = in0[i0]
                lanes0[e0] <- v0
            unrolled for e0 in range(2):
                point0 = origin0 + THREAD + e0 * 4
                i0 = point0
                v0 = lanes0[e0]
                v1 = negative(v0)
                out0[i0] <- v1
    """
    same_dump(change("jam", graph, GPU, tile((0, 4, 2))), expected)


def test_a_block_function_takes_a_whole_array(same_dump):
    graph = traced(xp.sin, f32(8))
    target = dataclasses.replace(CPU, block_functions=(ELEMENTWISE["sin"],))
    expected = """
        2 group(s) of 1:
            block0 = GROUP
            origin0 = block0 * 4
            vector for l0 in range(4):
                i0 = origin0 + l0
                v0 = in0[i0]
                v1 = sin(v0)
                out0[i0] <- v1
        -->
        2 group(s) of 1:
            block0 = GROUP
            origin0 = block0 * 4
            private lanes0: float32[4]
            private lanes1: float32[4]
            vector for l0 in range(4):
                i0 = origin0 + l0
                v0 = in0[i0]
                lanes0[l0] <- v0
            lanes1[0][: 4] <- sin(lanes0[0][: 4])
            vector for l0 in range(4):
                i0 = origin0 + l0
                v1 = lanes1[l0]
                out0[i0] <- v1
    """
    same_dump(change("jam", graph, target, tile((0, 4))), expected)
