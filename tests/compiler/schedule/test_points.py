"""`distribute` deals points out to groups, vectors and threads."""

from passes import CPU, GPU, change, f32, tile, traced

import afarray.numpy as xp


def test_a_task_takes_a_vector_and_the_last_is_cut_short(same_dump):
    graph = traced(xp.negative, f32(10))
    expected = """
        for each i0 < 10:
            v0 = in0[i0]
            v1 = negative(v0)
            out0[i0] <- v1
        -->
        3 group(s) of 1:
            block0 = GROUP
            origin0 = block0 * 4
            vector for l0 in range(SMALLER(10 - origin0, 4)):
                i0 = origin0 + l0
                v0 = in0[i0]
                v1 = negative(v0)
                out0[i0] <- v1
    """
    same_dump(change("distribute", graph, CPU, tile((0, 4))), expected)


def test_the_last_vector_may_overlap_instead(same_dump):
    graph = traced(xp.negative, f32(10))
    expected = """
        for each i0 < 10:
            v0 = in0[i0]
            v1 = negative(v0)
            out0[i0] <- v1
        -->
        3 group(s) of 1:
            block0 = GROUP
            origin0 = SMALLER(block0 * 4, 6)
            vector for l0 in range(4):
                i0 = origin0 + l0
                v0 = in0[i0]
                v1 = negative(v0)
                out0[i0] <- v1
    """
    same_dump(change("distribute", graph, CPU, tile((0, 4), overlaps=True)), expected)


def test_threads_past_the_last_point_skip_the_body(same_dump):
    graph = traced(xp.negative, f32(10))
    expected = """
        for each i0 < 10:
            v0 = in0[i0]
            v1 = negative(v0)
            out0[i0] <- v1
        -->
        2 group(s) of 4:
            block0 = GROUP
            origin0 = block0 * 8
            unrolled for e0 in range(2):
                point0 = origin0 + THREAD + e0 * 4
                if point0 < 10:
                    i0 = point0
                    v0 = in0[i0]
                    v1 = negative(v0)
                    out0[i0] <- v1
    """
    same_dump(change("distribute", graph, GPU, tile((0, 4, 2))), expected)


def test_threads_that_share_a_row_repeat_the_last_point_and_store_nothing(same_dump):
    graph = traced(lambda x: x.sum(1), f32(3, 8))
    expected = """
        for each i0 < 3:
            private total0: float32[1]
            total0 <- 0
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                total0 <- add(total0, v0)
            v1 = total0
            out0[i0] <- v1
        -->
        2 group(s) of 4:
            block0 = GROUP
            origin0 = block0 * 2
            lane0 = MODULO(THREAD, 2)
            point0 = origin0 + DIVIDE(THREAD, 2)
            i0 = SMALLER(point0, 2)
            private total0: float32[1]
            total0 <- 0
            row for i1 in range(8):
                v0 = in0[i0 * 8 + i1]
                total0 <- add(total0, v0)
            v1 = total0
            if point0 < 3 && lane0 < 1:
                out0[i0] <- v1
    """
    same_dump(change("distribute", graph, GPU, tile((0, 2), row_lanes=2)), expected)
