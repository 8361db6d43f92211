/* Householder reflections, a column at a time. The matrices are scaled by `copy_matrix`. */

//: square_size f c
FUNCTION R af_square_size(T a) { return af_real_part(af_times(a, af_mirror(a))); }

//: group_sum f c
FUNCTION T af_group_sum(SHARED T* shares, T share) {
    for (int reach = THREADS; reach > 0; reach /= 2) {
        if (THREAD < reach) shares[THREAD] = share += reach < THREADS ? shares[THREAD + reach] : (T)0;
        BARRIER;
    }
    share = shares[0];
    BARRIER;
    return share;
}

//: qr_panel f c
/* Step k applies LAPACK's reflection for column k, and prepares the next: each group leaves the
   products of that column with all the others, over its own rows, in a row of `sums`, and the last
   row there is a copy of the next top row. Only a lone group can take several steps in one launch.

   The normals go to v. The reflections together are 1 - v s^-H v^H, and s is lower triangular. */
KERNEL(THREADS) af_kernel(GIVEN(a), GIVEN(v), GIVEN(s), GIVEN(sums), i64 first, i64 end) {
    LOCAL T shares[BANDS][SIDE], products[SIDE];
    const i64 pieces = sums_layout.s4 / 2 - 1, number = GROUP / pieces, piece = GROUP % pieces;
    const Matrix a = af_matrix(STACK(a), number), v = af_matrix(STACK(v), number);
    const Matrix s = af_matrix(STACK(s), number), sums = af_matrix(STACK(sums), number);
    const i64 top = a.rows * piece / pieces, bottom = a.rows * (piece + 1) / pieces;
    for (int k = first; k < end; k++) {
        const i64 now = (k & 1) * (pieces + 1), next = pieces + 1 - now;
        const int width = k < 0 ? 0 : a.columns; /* step -1 only prepares */
        EACH(band, 0, BANDS, j, 0, width) {
            T sum = (T)0;
            for (i64 p = band; p < pieces; p += BANDS) sum += AT(sums, now + p, j);
            shares[band][j] = sum;
        }
        BARRIER;
        for (int j = THREAD; j < width; j += THREADS) {
            products[j] = (T)0;
            for (int band = 0; band < BANDS; band++) products[j] += shares[band][j];
        }
        BARRIER;
        if (k >= 0) {
            const T head = AT(sums, now + pieces, k);
            const R tail = af_real_part(products[k]), least = SMALLEST / EPSILON;
            const R length = sqrt(tail + af_square_size(head));
            const bool idle = tail < least && af_square_size(head - af_mirror(head)) < least;
            const T diagonal = idle ? head : af_from_real(-copysign(length, af_real_part(head)));
            const T scale = idle ? (T)0 : af_quotient(af_from_real(1), head - diagonal);
            const T weight = idle ? af_from_real(1) : af_mirror(diagonal - head) / af_real_part(diagonal);
            for (i64 i = top + THREAD; i < bottom; i += THREADS)
                AT(v, i, k) = i > k ? af_times(AT(a, i, k), scale) : af_from_real(i == k && !idle);
            for (int j = THREAD; j < width; j += THREADS) {
                const T along = idle ? (T)0 : AT(sums, now + pieces, j) + af_times(af_mirror(scale), products[j]);
                shares[0][j] = j == k ? diagonal : af_times(weight, along);
                if (!piece) AT(s, k, j) = j == k ? af_quotient(af_from_real(1), weight) : along;
            }
        }
        BARRIER;
        EACH(i, max(top, (i64)k), bottom, j, max(k, 0), width)
            AT(a, i, j) = j > k ? AT(a, i, j) - af_times(AT(v, i, k), shares[0][j]) : i > k ? AT(v, i, k) : shares[0][k];
        BARRIER;
        const int ahead = k + 1 < a.columns ? a.columns : 0;
        EACH(band, 0, BANDS, j, 0, ahead) {
            T sum = (T)0;
            for (i64 i = max(top, (i64)k + 2) + band; i < bottom; i += BANDS)
                sum += af_times(af_mirror(AT(a, i, k + 1)), AT(a, i, j));
            shares[band][j] = sum;
        }
        BARRIER;
        for (int j = THREAD; j < ahead; j += THREADS) {
            T sum = (T)0;
            for (int band = 0; band < BANDS; band++) sum += shares[band][j];
            AT(sums, next + piece, j) = sum;
            if (top <= k + 1 && k + 1 < bottom) AT(sums, next + pieces, j) = AT(a, k + 1, j);
        }
        BARRIER;
    }
}

//: tridiagonal_step f c
/* Applies the reflection 1 - u u^H of row k - 1 to both sides of a Hermitian matrix, given p = a u,
   and in the same pass finds u and p for row k. Each group works the two vectors out for itself,
   and then changes ROWS rows. Row k + 1 of `normals` gets u, and column k of `band` what is left. */
#define U_OLD(j) (k ? AT(normals, k, j) : (T)0)
#define W(j) (k ? AT(products, k & 1, j) - overlap * AT(normals, k, j) : (T)0)
#define REFLECTED(x, u, w, j) ((x) - af_times(u, af_mirror(W(j))) - af_times(w, af_mirror(U_OLD(j))))
#define COLUMN(j) af_mirror(REFLECTED(AT(a, k, j), U_OLD(k), W(k), j))

KERNEL(THREADS) af_kernel(GIVEN(a), GIVEN(normals), GIVEN(products), GIVEN(band), i64 k) {
    LOCAL T shares[THREADS];
    const i64 side = a_layout.s4, pieces = (side - k + ROWS - 1) / ROWS, number = GROUP / pieces;
    const i64 top = k + 1 + GROUP % pieces * ROWS;
    const Matrix a = af_matrix(STACK(a), number), normals = af_matrix(STACK(normals), number);
    const Matrix products = af_matrix(STACK(products), number), band = af_matrix(STACK(band), number);
    T share = (T)0;
    if (k) for (i64 j = k + THREAD; j < side; j += THREADS)
        share += af_times(af_mirror(AT(normals, k, j)), AT(products, k & 1, j));
    const R overlap = af_real_part(af_group_sum(shares, share)) / 2;
    share = (T)0;
    for (i64 j = k + 1 + THREAD; j < side; j += THREADS) share += af_from_real(af_square_size(COLUMN(j)));
    const R square = af_real_part(af_group_sum(shares, share)), least = SMALLEST / EPSILON;
    const T head = k + 1 < side ? COLUMN(k + 1) : (T)0;
    const R length = sqrt(square), size = sqrt(af_square_size(head));
    const T below = square < least ? head : -length * (size * size < least ? af_from_real(1) : head / size);
    const R scale = square < least ? 0 : 1 / sqrt(square - af_real_part(af_times(af_mirror(below), head)));
    if (top == k + 1 && THREAD == 0) AT(band, 0, k) = COLUMN(k), AT(band, 1, k) = below;

    T u[ROWS], w[ROWS], sums[ROWS];
    UNROLLED for (int i = 0; i < ROWS; i++) {
        const i64 row = SMALLER(top + i, side - 1);
        u[i] = U_OLD(row), w[i] = W(row), sums[i] = (T)0;
    }
    for (i64 j = k + 1 + THREAD; j < side; j += THREADS) {
        const T normal = scale * (j > k + 1 ? COLUMN(j) : head - below);
        T values[ROWS];
        UNROLLED for (int i = 0; i < ROWS; i++) {
            values[i] = top + i < side ? REFLECTED(AT(a, top + i, j), u[i], w[i], j) : (T)0;
            sums[i] += af_times(values[i], normal);
        }
        UNROLLED for (int i = 0; i < ROWS; i++) if (top + i < side) AT(a, top + i, j) = values[i];
        if (top == k + 1) AT(normals, k + 1, j) = normal;
    }
    for (int i = 0; i < ROWS; i++) {
        const T sum = af_group_sum(shares, sums[i]);
        if (THREAD == 0 && top + i < side) AT(products, ~k & 1, top + i) = sum;
    }
}
