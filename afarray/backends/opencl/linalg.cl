/* The narrow parts of triangular solves, Cholesky and LU, between which `linalg.py` multiplies. */

//: substitute f c
/* A thread solves a lower triangle of up to SIDE rows for one column of x, in place. The column
   moves up its registers as it is solved, and so each column of the triangle starts at its diagonal. */
KERNEL(THREADS) af_kernel(GIVEN(a), GIVEN(x), i64 unit_diagonal) {
    LOCAL T below[SIDE][SIDE] __attribute__((aligned(16)));
    const i64 strips = (x_layout.s5 + WIDTH - 1) / WIDTH, left = GROUP % strips * WIDTH;
    const Matrix a = af_matrix(STACK(a), GROUP / strips), x = af_matrix(STACK(x), GROUP / strips);
    const int side = a.rows;
    OWN(k, i) {
        const T value = k + i < side ? AT(a, k + i, k) : (T)0;
        below[k][i] = a.conjugated ? af_mirror(value) : value;
    }
    BARRIER;
    for (i64 j = left + THREAD; j < SMALLER(left + WIDTH, x.columns); j += THREADS) {
        T rest[SIDE];
        IN_REGISTERS for (int i = 0; i < SIDE; i++) rest[i] = i < side ? AT(x, i, j) : (T)0;
        for (int k = 0; k < side; k++) {
            const T solved = unit_diagonal ? rest[0] : af_quotient(rest[0], below[k][0]);
            AT(x, k, j) = solved;
            IN_REGISTERS for (int i = 1; i < SIDE; i++) rest[i - 1] = rest[i] - af_times(below[k][i], solved);
        }
    }
}

//: cholesky_block f c
/* A group factorises up to SIDE rows. A pivot that fails is NaN, and so are all that follow. */
KERNEL(THREADS) af_kernel(GIVEN(a)) {
    LOCAL T columns[2][SIDE];
    const Matrix a = af_matrix(STACK(a), GROUP);
    const int side = a.rows;
    T low[OWNED];
    OWN(i, j) low[own] = j <= i && i < side ? AT(a, i, j) : (T)0;
    for (int k = 0; k < side; k++) {
        SHARED T* column = columns[k & 1];
        OWN(i, j) if (j == k) column[i] = low[own];
        BARRIER;
        const R pivot = af_real_part(column[k]), root = pivot > 0 && pivot < INF ? sqrt(pivot) : NAN;
        const R scale = 1 / root;
        OWN(i, j) {
            const T finished = i == k ? af_from_real(root) : column[i] * scale;
            if (j >= k) low[own] = j == k ? finished : low[own] - af_times(finished, af_mirror(column[j]) * scale);
        }
    }
    OWN(i, j) if (j <= i && i < side) AT(a, i, j) = low[own];
}

//: lu_panel f c
/* A group factorises up to SIDE columns, from row `first` of the whole matrix down, and notes each
   pivot's row in `swaps`. In Crout's order an element is finished at once, so that it is seldom
   stored. A column is divided by its pivot in the pass that finishes the next. */
#define BATCH 4 /* rows, whose loads a thread starts together */
#define ROWS IN_REGISTERS for (int n = 0; n < BATCH; n++)
#define ROW (top + n * THREADS < a.rows ? top + n * THREADS : top)

KERNEL(THREADS) af_kernel(GIVEN(a), GLOBAL i64* swaps, long8 swaps_layout, GLOBAL i64* order,
                          long8 order_layout, i64 first) {
    LOCAL T upper[SIDE][SIDE], raised[SIDE];
    LOCAL R sizes[THREADS];
    LOCAL i64 places[THREADS];
    const Matrix a = af_matrix(STACK(a), GROUP);
    swaps += GROUP * swaps_layout.s1;
    order += GROUP * order_layout.s1 + first;
    if (!first) for (i64 i = THREAD; i < a.rows; i += THREADS) order[i] = i;
    for (int k = 0; k <= a.columns; k++) {
        const bool is_last = k == a.columns;
        R size = -1;
        i64 best = k;
        for (i64 top = k + THREAD; top < a.rows; top += BATCH * THREADS) {
            T rest[BATCH], left[BATCH];
            ROWS rest[n] = AT(a, ROW, k - is_last), left[n] = AT(a, ROW, k - (k > 0));
            for (int some = 0; some < (is_last ? 0 : k - 1); some += 8) {
                T lower[8][BATCH];
                IN_REGISTERS for (int p = 0; p < 8; p++) ROWS lower[p][n] = AT(a, ROW, SMALLER(some + p, k));
                IN_REGISTERS for (int p = 0; p < 8; p++)
                    if (some + p < k - 1) ROWS rest[n] -= af_times(lower[p][n], upper[some + p][k]);
            }
            ROWS if (top + n * THREADS < a.rows) {
                if (k && af_pivot_size(upper[k - 1][k - 1]) > 0)
                    AT(a, ROW, k - 1) = left[n] = af_quotient(left[n], upper[k - 1][k - 1]);
                if (is_last) continue;
                AT(a, ROW, k) = rest[n] -= k ? af_times(left[n], upper[k - 1][k]) : (T)0;
                if (af_pivot_size(rest[n]) > size) size = af_pivot_size(rest[n]), best = ROW;
            }
        }
        if (is_last) break;
        af_best_thread_R(sizes, places, size, best);
        best = places[0];
        for (int j = THREAD; j < a.columns; j += THREADS) raised[j] = AT(a, best, j), AT(a, best, j) = AT(a, k, j);
        if (THREAD == THREADS - 1) {
            const i64 row = order[best];
            order[best] = order[k], order[k] = row, swaps[k] = best;
        }
        BARRIER;
        for (int j = THREAD; j < a.columns; j += THREADS) {
            T rest = raised[j];
            _Pragma("unroll 8") for (int p = 0; p < (j > k ? k : 0); p++) rest -= af_times(raised[p], upper[p][j]);
            AT(a, k, j) = upper[k][j] = rest;
        }
        BARRIER;
    }
}

//: swap_rows f c
/* A group makes a panel's exchanges in SIDE of the columns beside it. A row that takes part is
   traced back through them, so that all can be read at once. */
KERNEL(THREADS) af_kernel(GIVEN(a), GLOBAL const i64* swaps, long8 swaps_layout, i64 first, i64 width) {
    LOCAL i64 targets[2 * SIDE], sources[2 * SIDE];
    const i64 others = a_layout.s5 - width, strips = (others + SIDE - 1) / SIDE, left = GROUP % strips * SIDE;
    const Matrix a = af_matrix(STACK(a), GROUP / strips);
    swaps += GROUP / strips * swaps_layout.s1;
    for (int n = THREAD; n < 2 * width; n += THREADS) {
        i64 row = targets[n] = n < width ? n : swaps[n - width];
        _Pragma("unroll 8") for (int k = width - 1; k >= 0; k--) row = row == k ? swaps[k] : row == swaps[k] ? k : row;
        sources[n] = row;
    }
    BARRIER;
#define MOVES OWN(j, k) if (k < width && left + j < others) UNROLLED for (int n = 0; n < 2; n++)
#define COLUMN (left + j + (left + j < first ? 0 : width))
    T held[OWNED][2];
    MOVES held[own][n] = AT(a, sources[k + n * width], COLUMN);
    BARRIER;
    MOVES AT(a, targets[k + n * width], COLUMN) = held[own][n];
}
