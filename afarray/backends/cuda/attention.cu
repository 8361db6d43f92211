/* Attention on tensor cores, with no score in memory. attention.py starts it.

   A warp has 16 rows in registers, and its group streams the other side's rows through local
   memory, TILE at a time. A thread holds parts of rows LINE and LINE + 8, in pairs of columns. */

//: multiply_tiles
FUNCTION void af_multiply_tiles(f32* sum, const u32* a, const u32* b) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

//: load_tiles
/* Four blocks of 8 x 8, of which each thread names one row. */
FUNCTION void af_load_tiles(u32* b, const u16* row, bool turned) {
#define LOAD(how) asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];" \
    : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3]) : "r"((u32)__cvta_generic_to_shared(row)) : "memory")
    if (turned) LOAD(".trans");
    else LOAD("");
}

//: pair
FUNCTION u32 af_pair(f32 first, f32 second) {
    u32 pair;
    asm("cvt.rn." HALF "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

//: power_of_two
FUNCTION f32 af_power_of_two(f32 x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

//: fetch
FUNCTION void af_fetch(u16* local, const u16* global) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"((u32)__cvta_generic_to_shared(local)), "l"(global) : "memory");
}

//: await_fetches
FUNCTION void af_await_fetches() { asm volatile("cp.async.wait_all;" ::: "memory"); }

//: attention
/* Arrays have axes (batch, rows, heads, FEATURES), and `notes` (batch, query heads, queries, ...).

   PASS   own rows              streamed rows         notes on each query         results
   0      queries               keys, values          gets log2 of the total      the attention
   1      queries, cotangents   keys, values          that, result . cotangent    queries' gradient
   2      keys, values          queries, cotangents   the same                    keys' and values' */
#define EACH(i, count) UNROLLED for (int i = 0; i < (count); i++)
#define LANE (THREAD % 32)
#define LINE (top + THREAD / 32 * 16 + LANE / 4)
#define OWN(row) (((batch * own_length + (row)) * own_heads + head) * FEATURES + LANE % 4 * 2)
#define ACROSS(x, combine) x = combine(x, af_exchange_f32(x, 1)), x = combine(x, af_exchange_f32(x, 2))
#define PLUS(a, b) (a + b)
typedef u16 Tile[TILE][FEATURES + 8]; /* padded against bank conflicts */

FUNCTION void score(f32 (&scores)[TILE / 8][4], const u32 (&own)[FEATURES / 16][4], const Tile& tile) {
    EACH(n, TILE / 8) EACH(i, 4) scores[n][i] = 0;
    EACH(k, FEATURES / 16) EACH(n, TILE / 16) {
        u32 b[4];
        af_load_tiles(b, &tile[n * 16 + LANE / 16 * 8 + LANE % 8][k * 16 + LANE / 8 % 2 * 8], false);
        EACH(i, 2) af_multiply_tiles(scores[2 * n + i], own[k], b + 2 * i);
    }
}

FUNCTION void weigh(f32 (&sums)[FEATURES / 8][4], const f32 (&weights)[TILE / 8][4], const Tile& tile) {
    EACH(k, TILE / 16) {
        u32 a[4], b[4];
        EACH(i, 4) a[i] = af_pair(weights[2 * k + i / 2][i % 2 * 2], weights[2 * k + i / 2][i % 2 * 2 + 1]);
        EACH(n, FEATURES / 16) {
            af_load_tiles(b, &tile[k * 16 + LANE % 16][n * 16 + LANE / 16 * 8], true);
            EACH(i, 2) af_multiply_tiles(sums[2 * n + i], a, b + 2 * i);
        }
    }
}

KERNEL(THREADS) af_kernel(const u16* RESTRICT own_a, const u16* RESTRICT own_b, const u16* far_a,
                          const u16* far_b, f32* notes, u16* RESTRICT out_a, u16* RESTRICT out_b,
                          int own_length, int far_length, int own_heads, int far_heads, f32 scale) {
    LOCAL __align__(16) Tile tiles[2][2];
    const int blocks = (own_length + THREADS / 2 - 1) / (THREADS / 2), block = GROUP % blocks;
    const int top = (PASS == 2 ? block : blocks - 1 - block) * (THREADS / 2); /* the longest first */
    const int head = GROUP / blocks % own_heads, first_head = (i64)head * far_heads / own_heads;
    const i64 batch = GROUP / blocks / own_heads;
    const int begin = CAUSAL && PASS == 2 ? top : 0;
    const int end = CAUSAL && PASS < 2 ? SMALLER(far_length, top + THREADS / 2) : far_length;
    const int end_head = begin < end ? first_head + (PASS == 2 ? far_heads / own_heads : 1) : 0;
    const f32 rate = scale * 1.44269504f;

    const auto fetch = [&](int turn, int far_head, int left) {
        EACH(round, (TILE * FEATURES / 8 + THREADS - 1) / THREADS) {
            const int n = round * THREADS + THREAD, row = n / (FEATURES / 8), column = n % (FEATURES / 8) * 8;
            const i64 at = ((batch * far_length + SMALLER(left + row, far_length - 1)) * far_heads + far_head) * FEATURES;
            if (row < TILE) EACH(i, 2) af_fetch(&tiles[turn][i][row][column], (i ? far_b : far_a) + at + column);
        }
    };
    if (end_head) fetch(0, first_head, begin);

    u32 a[FEATURES / 16][4], b[FEATURES / 16][4];
    EACH(k, FEATURES / 16) EACH(i, 4) {
        const i64 at = OWN(SMALLER(LINE + i % 2 * 8, own_length - 1)) + k * 16 + i / 2 * 8;
        a[k][i] = *(const u32*)(own_a + at), b[k][i] = PASS ? *(const u32*)(own_b + at) : 0;
    }
    f32 sums_a[FEATURES / 8][4] = {}, sums_b[FEATURES / 8][4] = {};
    f32 peak[2] = {-LARGEST, -LARGEST}, total[2] = {};
    const i64 own_notes = (batch * own_heads + head) * own_length;
    if (PASS == 1) EACH(i, 2) {
        const float2 note = ((const float2*)notes)[own_notes + SMALLER(LINE + i * 8, own_length - 1)];
        peak[i] = note.x, total[i] = note.y;
    }

    for (int turn = 0, far_head = first_head, left = begin; far_head < end_head; turn ^= 1) {
        const int next_head = far_head + (left + TILE >= end), next = left + TILE < end ? left + TILE : begin;
        af_await_fetches();
        BARRIER;
        if (next_head < end_head) fetch(turn ^ 1, next_head, next);

        f32 scores[TILE / 8][4], slopes[TILE / 8][4];
        score(scores, a, tiles[turn][0]);
        EACH(n, TILE / 8) EACH(i, 4) scores[n][i] *= rate;
        if (left + TILE > end || (CAUSAL && (PASS == 2 ? left < top + THREADS / 2 : left + TILE > top)))
            EACH(n, TILE / 8) EACH(i, 4) {
                const int row = LINE + i / 2 * 8, column = left + n * 8 + LANE % 4 * 2 + i % 2;
                if (column >= end || (CAUSAL && (PASS == 2 ? column < row : column > row))) scores[n][i] = -INF;
            }
        if (PASS == 0) {
            EACH(half, 2) {
                f32 most = peak[half];
                EACH(n, TILE / 8) most = fmaxf(most, fmaxf(scores[n][2 * half], scores[n][2 * half + 1]));
                ACROSS(most, fmaxf);
                const f32 fading = af_power_of_two(peak[half] - most);
                peak[half] = most, total[half] *= fading;
                EACH(i, 2) {
                    EACH(n, FEATURES / 8) sums_a[n][2 * half + i] *= fading;
                    EACH(n, TILE / 8) total[half] += scores[n][2 * half + i] = af_power_of_two(scores[n][2 * half + i] - most);
                }
            }
            weigh(sums_a, scores, tiles[turn][1]);
        } else {
            score(slopes, b, tiles[turn][1]);
            const float2* far_notes = (const float2*)notes + (batch * far_heads + far_head) * far_length;
            EACH(n, TILE / 8) EACH(i, 4) {
                const float2 note = PASS == 1 ? float2{peak[i / 2], total[i / 2]}
                                              : far_notes[SMALLER(left + n * 8 + LANE % 4 * 2 + i % 2, end - 1)];
                scores[n][i] = af_power_of_two(scores[n][i] - note.x);
                slopes[n][i] = scores[n][i] * (slopes[n][i] - note.y);
            }
            if (PASS == 2) weigh(sums_b, scores, tiles[turn][1]);
            weigh(sums_a, slopes, tiles[turn][0]);
        }
        far_head = next_head, left = next;
    }

    EACH(half, 2) {
        if (PASS == 0) ACROSS(total[half], PLUS);
        const int row = LINE + half * 8;
        const f32 factor = PASS ? scale : 1 / total[half];
        if (row >= own_length) continue;
        if (PASS == 0 && LANE % 4 == 0) notes[own_notes + row] = peak[half] + log2f(total[half]);
        EACH(n, FEATURES / 8) {
            *(u32*)(out_a + OWN(row) + n * 8) = af_pair(sums_a[n][2 * half] * factor, sums_a[n][2 * half + 1] * factor);
            if (PASS == 2) *(u32*)(out_b + OWN(row) + n * 8) = af_pair(sums_b[n][2 * half], sums_b[n][2 * half + 1]);
        }
    }
}
