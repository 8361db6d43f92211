/* A tiled product of stacks of strided matrices. */

//: matmul f c
/* A group of SIDE x SIDE threads computes one tile of the result, EACH x EACH elements a thread.
   It takes DEPTH terms at a time. The program defines these three, and A_BY_ROWS and B_BY_ROWS to
   say which stride is 1. */
#define TILE (SIDE * EACH)

KERNEL(SIDE * SIDE) af_kernel(GLOBAL const T* RESTRICT a, GLOBAL const T* RESTRICT b,
                              GLOBAL T* RESTRICT c, i64 rows, i64 columns, i64 inner,
                              i64 a_start, i64 a_between, i64 a_down, i64 a_across,
                              i64 b_start, i64 b_between, i64 b_down, i64 b_across) {
    LOCAL T a_tile[DEPTH][TILE + 1], b_tile[DEPTH][TILE + 1]; /* padded against bank conflicts */
    const i64 tiles_across = (columns + TILE - 1) / TILE, tiles_down = (rows + TILE - 1) / TILE;
    const i64 left = GROUP % tiles_across * TILE, top = GROUP / tiles_across % tiles_down * TILE;
    const i64 matrix = GROUP / tiles_across / tiles_down;
    const int x = THREAD % SIDE, y = THREAD / SIDE;
    a += a_start + matrix * a_between;
    b += b_start + matrix * b_between;

    T sums[EACH][EACH];
    UNROLLED for (int i = 0; i < EACH; i++)
        UNROLLED for (int j = 0; j < EACH; j++) sums[i][j] = (T)0;

    for (i64 first = 0; first < inner; first += DEPTH) {
        for (int n = THREAD; n < TILE * DEPTH; n += SIDE * SIDE) {
            const int i = A_BY_ROWS ? n / DEPTH : n % TILE, ak = A_BY_ROWS ? n % DEPTH : n / TILE;
            const int j = B_BY_ROWS ? n % TILE : n / DEPTH, bk = B_BY_ROWS ? n / TILE : n % DEPTH;
            const bool in_a = top + i < rows && first + ak < inner;
            const bool in_b = left + j < columns && first + bk < inner;
            a_tile[ak][i] = in_a ? a[(top + i) * a_down + (first + ak) * a_across] : (T)0;
            b_tile[bk][j] = in_b ? b[(first + bk) * b_down + (left + j) * b_across] : (T)0;
        }
        BARRIER;
        for (int k = 0; k < DEPTH; k++)
            UNROLLED for (int i = 0; i < EACH; i++)
                UNROLLED for (int j = 0; j < EACH; j++)
                    sums[i][j] = af_multiply_add(a_tile[k][y + i * SIDE], b_tile[k][x + j * SIDE],
                                                 sums[i][j]);
        BARRIER;
    }

    UNROLLED for (int i = 0; i < EACH; i++)
        UNROLLED for (int j = 0; j < EACH; j++) {
            const i64 row = top + y + i * SIDE, column = left + x + j * SIDE;
            if (row < rows && column < columns) c[(matrix * rows + row) * columns + column] = sums[i][j];
        }
}
