/* The narrow parts of triangular solves, Cholesky and LU, between which `linalg.py` multiplies. */

//: substitute f c
/* A group solves a lower triangle of up to SIDE rows for as many columns of x, in place. */
KERNEL(THREADS) af_kernel(GIVEN(a), GIVEN(x), i64 unit_diagonal) {
    LOCAL T triangle[SIDE][SIDE + 1], part[SIDE][SIDE + 1];
    const i64 strips = (x_layout.s5 + SIDE - 1) / SIDE, left = GROUP % strips * SIDE;
    const Matrix a = af_matrix(STACK(a), GROUP / strips), x = af_matrix(STACK(x), GROUP / strips);
    const int side = a.rows, width = SMALLER(x.columns - left, SIDE);
    EACH(i, 0, side, j, 0, i + 1) triangle[i][j] = a.conjugated ? af_mirror(AT(a, i, j)) : AT(a, i, j);
    EACH(i, 0, side, j, 0, width) part[i][j] = AT(x, i, left + j);
    BARRIER;
    for (int k = 0; k < side; k++) {
        if (!unit_diagonal) EACH(i, k, k + 1, j, 0, width) part[k][j] = af_quotient(part[k][j], triangle[k][k]);
        BARRIER;
        EACH(i, k + 1, side, j, 0, width) part[i][j] -= af_times(triangle[i][k], part[k][j]);
        BARRIER;
    }
    EACH(i, 0, side, j, 0, width) AT(x, i, left + j) = part[i][j];
}

//: cholesky_block f c
/* A group factorises up to SIDE rows. A pivot that fails is NaN, and so are all that follow. */
KERNEL(THREADS) af_kernel(GIVEN(a)) {
    LOCAL T low[SIDE][SIDE + 1], column[SIDE];
    const Matrix a = af_matrix(STACK(a), GROUP);
    const int side = a.rows;
    EACH(i, 0, side, j, 0, i + 1) low[i][j] = AT(a, i, j);
    BARRIER;
    for (int k = 0; k < side; k++) {
        const R pivot = af_real_part(low[k][k]), root = pivot > 0 && pivot < INF ? sqrt(pivot) : NAN;
        for (int i = k + THREAD; i < side; i += THREADS)
            column[i] = i == k ? af_from_real(root) : low[i][k] / root;
        BARRIER;
        EACH(i, k, side, j, k, i + 1)
            low[i][j] = j == k ? column[i] : low[i][j] - af_times(column[i], af_mirror(column[j]));
        BARRIER;
    }
    EACH(i, 0, side, j, 0, i + 1) AT(a, i, j) = low[i][j];
}

//: lu_panel f c
/* A group factorises some columns, from row `first` of the whole matrix down, and notes each pivot's
   row in `swaps`. In Crout's order an element is finished at once, so that it is seldom stored. */
KERNEL(THREADS) af_kernel(GIVEN(a), GLOBAL i64* swaps, long8 swaps_layout, GLOBAL i64* order,
                          long8 order_layout, i64 first) {
    LOCAL R sizes[THREADS];
    LOCAL i64 places[THREADS];
    const Matrix a = af_matrix(STACK(a), GROUP);
    swaps += GROUP * swaps_layout.s1;
    order += GROUP * order_layout.s1 + first;
    if (!first) for (i64 i = THREAD; i < a.rows; i += THREADS) order[i] = i;
    for (int k = 0; k < a.columns; k++) {
        R size = -1;
        i64 best = k;
        for (i64 i = k + THREAD; i < a.rows; i += THREADS) {
            T rest = AT(a, i, k);
            _Pragma("unroll 8") for (int p = 0; p < k; p++) rest -= af_times(AT(a, i, p), AT(a, p, k));
            AT(a, i, k) = rest;
            if (af_pivot_size(rest) > size) size = af_pivot_size(rest), best = i;
        }
        af_best_thread_R(sizes, places, size, best);
        size = sizes[0], best = places[0];
        for (int j = THREAD; j < a.columns; j += THREADS) {
            const T raised = AT(a, best, j);
            AT(a, best, j) = AT(a, k, j), AT(a, k, j) = raised;
        }
        if (THREAD == THREADS - 1) {
            const i64 raised = order[best];
            order[best] = order[k], order[k] = raised, swaps[k] = best;
        }
        BARRIER;
        for (int j = k + 1 + THREAD; j < a.columns; j += THREADS) {
            T rest = AT(a, k, j);
            _Pragma("unroll 8") for (int p = 0; p < k; p++) rest -= af_times(AT(a, k, p), AT(a, p, j));
            AT(a, k, j) = rest;
        }
        if (size > 0)
            for (i64 i = k + 1 + THREAD; i < a.rows; i += THREADS)
                AT(a, i, k) = af_quotient(AT(a, i, k), AT(a, k, k));
        BARRIER;
    }
}

//: swap_rows f c
/* A thread makes a panel's exchanges in one of the columns beside it. */
KERNEL(THREADS) af_kernel(GIVEN(a), GLOBAL const i64* swaps, long8 swaps_layout, i64 threads,
                          i64 first, i64 width) {
    const i64 n = (i64)GROUP * THREADS + THREAD, others = a_layout.s5 - width;
    if (n >= threads) return;
    const Matrix a = af_matrix(STACK(a), n / others);
    const i64 j = n % others + (n % others < first ? 0 : width);
    for (int k = 0; k < width; k++) {
        const i64 best = swaps[n / others * swaps_layout.s1 + k];
        const T raised = AT(a, best, j);
        AT(a, best, j) = AT(a, k, j), AT(a, k, j) = raised;
    }
}
