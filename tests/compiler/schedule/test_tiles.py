"""`stage` and `privatise` pass slow accesses through a group's local memory."""

from passes import CPU, GPU, change, f32, i32, tile, traced

import afarray.numpy as xp
from afarray.compiler.primitives import partial_scatter
from afarray.runtime.bind import apply


def staging_the_operand(*sides):
    return lambda profile: tile(*sides, staged=(profile.accesses[0].element,))(profile)


def test_a_cpu_transposes_a_tile(same_dump):
    graph = traced(xp.transpose, f32(8, 8))
    expected = """
        4 group(s) of 1:
            block0 = MODULO(GROUP, 2)
            block1 = DIVIDE(GROUP, 2)
            origin0 = block0 * 4
            origin1 = block1 * 4
            for l0 in range(4):
                i0 = origin1 + l0
                vector for l1 in range(4):
                    i1 = origin0 + l1
                    v0 = in0[i0 + i1 * 8]
                    out0[i0 * 8 + i1] <- v0
        -->
        4 group(s) of 1:
            local tile0: float32[16]
            block0 = MODULO(GROUP, 2)
            block1 = DIVIDE(GROUP, 2)
            origin0 = block0 * 4
            origin1 = block1 * 4
            tile0[0] by 4 <- transpose 4 x 4 of in0[origin1 + origin0 * 8] by 8
            barrier
            for l0 in range(4):
                i0 = origin1 + l0
                vector for l1 in range(4):
                    i1 = origin0 + l1
                    v0 = tile0[i1 - origin0 + (i0 - origin1) * 4]
                    out0[i0 * 8 + i1] <- v0
    """
    same_dump(change("stage", graph, CPU, staging_the_operand((1, 4), (0, 1, 4))), expected)


def test_threads_fill_a_padded_tile_in_the_order_of_memory(same_dump):
    graph = traced(xp.transpose, f32(8, 8))
    expected = """
        16 group(s) of 4:
            block0 = MODULO(GROUP, 4)
            block1 = DIVIDE(GROUP, 4)
            origin0 = block0 * 2
            origin1 = block1 * 2
            point0 = origin1 + DIVIDE(THREAD, 2)
            i0 = point0
            point1 = origin0 + MODULO(THREAD, 2)
            i1 = point1
            v0 = in0[i0 + i1 * 8]
            out0[i0 * 8 + i1] <- v0
        -->
        16 group(s) of 4:
            local tile0: float32[6]
            block0 = MODULO(GROUP, 4)
            block1 = DIVIDE(GROUP, 4)
            origin0 = block0 * 2
            origin1 = block1 * 2
            unrolled for t0 in range(1):
                o0 = MODULO(t0 * 4 + THREAD, 2)
                o1 = DIVIDE(t0 * 4 + THREAD, 2)
                tile0[o1 + o0 * 3] <- in0[origin1 + o0 + (origin0 + o1) * 8]
            barrier
            point0 = origin1 + DIVIDE(THREAD, 2)
            i0 = point0
            point1 = origin0 + MODULO(THREAD, 2)
            i1 = point1
            v0 = tile0[i1 - origin0 + (i0 - origin1) * 3]
            out0[i0 * 8 + i1] <- v0
    """
    same_dump(change("stage", graph, GPU, staging_the_operand((1, 2), (0, 2))), expected)


def test_a_group_scatters_into_local_memory(same_dump):
    def count(values, places):
        layout = {"shape": (8,), "op": "add", "chunk": 16}
        return apply(partial_scatter, values, places, **layout)

    graph = traced(count, f32(32), i32(32))
    expected = """
        for each i0 < 2:
            row for n0 in range(8):
                out0[i0 * 8 + n0] <- 0
            barrier
            row for i1 in range(16):
                v0 = in0[i0 * 16 + i1]
                v1 = CLAMP(v0, 0, 7)
                v2 = in1[i0 * 16 + i1]
                v3 = less_equal(0, v0)
                v4 = less(v0, 8)
                v5 = bitwise_and(v3, v4)
                if v5:
                    out0[i0 * 8 + v1] <- add v2
        -->
        for each i0 < 2:
            local places0: float32[8]
            row for n0 in range(8):
                places0[i0 * 8 + n0 - i0 * 8] <- 0
            barrier
            row for i1 in range(16):
                v0 = in0[i0 * 16 + i1]
                v1 = CLAMP(v0, 0, 7)
                v2 = in1[i0 * 16 + i1]
                v3 = less_equal(0, v0)
                v4 = less(v0, 8)
                v5 = bitwise_and(v3, v4)
                if v5:
                    places0[i0 * 8 + v1 - i0 * 8] <- add v2
            barrier
            row for n0 in range(8):
                out0[i0 * 8 + n0] <- places0[n0]
    """
    same_dump(change("privatise", graph, GPU, tile(row_lanes=4)), expected)
