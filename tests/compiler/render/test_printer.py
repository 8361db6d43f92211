"""The printer spells statements in a dialect, with only the helpers that they use."""

from passes import CPU, GPU, f32, forms, tile, traced

import afarray.numpy as xp
from afarray.compiler.log import dump
from afarray.compiler.render.dialect import Dialect
from afarray.compiler.render.printer import print_routine

DIALECT = Dialect(
    helpers="""
//: kernel
KERNEL($threads) af_kernel($parameters) {
$body
}
//: indices
/* index macros */
//: tanh f
T af_tanh(T a) { return K(1.0) - K(2.0) / (af_exp(a + a) + K(1.0)); }
//: sinh f
T af_sinh(T a);
""",
    single_math="{}f",
    double_math="{}",
)


def printed(*arguments):
    found = forms(*arguments)
    (kernel,), routine = found["plan_buffers"].steps, found["finish_loops"]
    source = print_routine(routine, [*kernel.reads, *kernel.writes], DIALECT)
    return f"{dump(routine)}\n-->\n{source.strip()}"


def test_a_helper_is_expanded_for_its_type(same_dump):
    graph = traced(lambda x: xp.tanh(x * 0.1), f32(8))
    expected = """
        2 group(s) of 1:
            block0 = GROUP
            origin0 = block0 * 4
            vector for l0 in range(4):
                i0 = origin0 + l0
                v0 = in0[i0]
                v1 = multiply(v0, 0.1)
                v2 = tanh(v1)
                out0[i0] <- v2
        -->
        f32 tanh_f32(f32 a) { return 1.0f - 2.0f / (expf(a + a) + 1.0f); }

        typedef i64 idx;
        typedef u64 uidx;
        /* index macros */

        KERNEL(1) af_kernel(GLOBAL const f32* RESTRICT in0, GLOBAL f32* RESTRICT out0) {
            const idx block0 = GROUP;
            const idx origin0 = block0 * 4;
            VECTOR for (idx l0 = 0; l0 < 4; l0 += 1) {
                const idx i0 = origin0 + l0;
                const f32 v0 = in0[i0];
                const f32 v1 = v0 * 1.0e-01f;
                const f32 v2 = tanh_f32(v1);
                out0[i0] = v2;
            }
        }
    """
    same_dump(printed(graph, CPU, tile((0, 4))), expected)


def test_local_memory_and_barriers(same_dump):
    graph = traced(xp.sum, f32(8))
    expected = """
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
            partly_unrolled for n0 in range(3):
                total0 <- add(total0, shared0[THREAD - lane0 + n0 + 1])
            v1 = total0
            if lane0 < 1:
                out0[0] <- v1
        -->
        typedef i32 idx;
        typedef u32 uidx;
        /* index macros */

        KERNEL(4) af_kernel(GLOBAL const f32* RESTRICT in0, GLOBAL f32* RESTRICT out0) {
            LOCAL f32 shared0[4];
            const idx lane0 = MODULO(THREAD, 4);
            f32 total0;
            total0 = 0.0e+00f;
            UNROLLED for (idx t0 = 0; t0 < 2; t0 += 1) {
                const idx i0 = t0 * 4 + lane0;
                const f32 v0 = in0[i0];
                total0 = total0 + v0;
            }
            shared0[THREAD] = total0;
            BARRIER;
            total0 = shared0[THREAD - lane0];
            PARTLY_UNROLLED for (idx n0 = 0; n0 < 3; n0 += 1) {
                total0 = total0 + shared0[THREAD - lane0 + n0 + 1];
            }
            const f32 v1 = total0;
            if (lane0 < 1) {
                out0[0] = v1;
            }
        }
    """
    same_dump(printed(graph, GPU, tile(row_lanes=4)), expected)
