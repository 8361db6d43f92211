/* A tiled product of stacks of strided matrices. */

//: matmul f c
/* A group of DOWN x ACROSS threads computes one tile of the result, DEPTH terms at a time. A thread
   sums ROWS x RUNS values of type VECTOR, of RUN elements each. A_BY_TERMS and B_BY_TERMS say whether
   an operand's terms are neighbours in memory, or else its lines: the rows of a, the columns of b. */
#define HEIGHT (DOWN * ROWS)
#define WIDTH (ACROSS * RUNS * RUN)

/* Visits this thread's share of an operand's tile, so that neighbours read neighbours. */
#define SHARE(lines, by_terms, statement) { \
    enum { fast = by_terms ? DEPTH : lines, lanes = SMALLER(THREADS, fast), bands = THREADS / lanes }; \
    IN_REGISTERS for (int band = 0; band < lines * DEPTH / fast / bands; band++) \
        IN_REGISTERS for (int lane = 0; lane < fast / lanes; lane++) { \
            const int over = THREAD / lanes + band * bands, n = band * (fast / lanes) + lane; \
            const int along = THREAD % lanes + lane * lanes; \
            const int line = by_terms ? over : along, term = by_terms ? along : over; \
            statement; \
        } \
}
#define FETCH(x, lines, by_terms) SHARE(lines, by_terms, \
    x##_ahead[n] = line < x##_lines && term < terms ? x##_next[over * x##_lead + along] : (T)0) \
    x##_next += by_terms ? DEPTH : DEPTH * x##_lead;
#define STAGE(x, lines, by_terms) SHARE(lines, by_terms, \
    x##_tile[term][line] = x.conjugated ? af_mirror(x##_ahead[n]) : x##_ahead[n])
#define RESULTS(statement) \
    IN_REGISTERS for (int i = 0; i < ROWS; i++) \
        IN_REGISTERS for (int j = 0; j < RUNS * RUN; j++) { \
            const i64 row = top + y * ROWS + i, column = left + (j / RUN * ACROSS + x) * RUN + j % RUN; \
            if (row < a.rows && column < c.columns) statement; \
        }
#define SUM sums[i][j / RUN].at[j % RUN]

/* Each `piece` of the terms has rows of its own in c. With `lower`, tiles above the diagonal are
   left out. */
KERNEL(THREADS) af_kernel(GIVEN(c), GIVEN(a), GIVEN(b), i64 piece, i64 subtracts, i64 lower) {
    /* Padded against bank conflicts. */
    LOCAL T a_tile[DEPTH][HEIGHT + RUN] __attribute__((aligned(sizeof(VECTOR))));
    LOCAL T b_tile[DEPTH][WIDTH + RUN] __attribute__((aligned(sizeof(VECTOR))));
    const u32 across = (c_layout.s5 + WIDTH - 1) / WIDTH, down = (a_layout.s4 + HEIGHT - 1) / HEIGHT;
    const u32 pieces = c_layout.s4 / a_layout.s4, group = GROUP, layer = group / across / down;
    const i64 left = (i64)(group % across) * WIDTH, top = (i64)(group / across % down) * HEIGHT;
    const i64 number = layer / pieces, first = layer % pieces * piece;
    const Matrix a = af_matrix(STACK(a), number), b = af_matrix(STACK(b), number);
    Matrix c = af_matrix(STACK(c), number);
    c.data += layer % pieces * a.rows * c.down;
    if (lower && left >= top + HEIGHT) return;

    const int x = THREAD % ACROSS, y = THREAD / ACROSS;
    const int a_lines = SMALLER(a.rows - top, HEIGHT), b_lines = SMALLER(b.columns - left, WIDTH);
    const i64 a_lead = A_BY_TERMS ? a.down : a.across, b_lead = B_BY_TERMS ? b.across : b.down;
    GLOBAL const T *a_next = &AT(a, top, first), *b_next = &AT(b, first, left);
    T a_ahead[HEIGHT * DEPTH / THREADS], b_ahead[WIDTH * DEPTH / THREADS];
    union { VECTOR all; T at[RUN]; } sums[ROWS][RUNS];
    UNROLLED for (int i = 0; i < ROWS; i++)
        UNROLLED for (int j = 0; j < RUNS; j++) sums[i][j].all = (VECTOR)0;

    /* The next terms are on their way to registers while those in local memory are multiplied. */
    int terms = SMALLER(piece, a.columns - first);
    FETCH(a, HEIGHT, A_BY_TERMS)
    FETCH(b, WIDTH, B_BY_TERMS)
    while (terms > 0) {
        STAGE(a, HEIGHT, A_BY_TERMS)
        STAGE(b, WIDTH, B_BY_TERMS)
        BARRIER;
        terms -= DEPTH;
        FETCH(a, HEIGHT, A_BY_TERMS)
        FETCH(b, WIDTH, B_BY_TERMS)
        IN_REGISTERS for (int k = 0; k < DEPTH; k++)
            UNROLLED for (int j = 0; j < RUNS; j++) {
                const VECTOR run = ((SHARED VECTOR*)b_tile[k])[j * ACROSS + x];
                UNROLLED for (int i = 0; i < ROWS; i++)
#if RUN > 1
                    sums[i][j].all += a_tile[k][y * ROWS + i] * run;
#else
                    sums[i][j].all = af_multiply_add(a_tile[k][y * ROWS + i], run, sums[i][j].all);
#endif
            }
        BARRIER;
    }

    /* Loads that followed stores would wait for them, one by one. */
    if (subtracts) RESULTS(SUM = AT(c, row, column) - SUM)
    RESULTS(AT(c, row, column) = SUM)
}

//: add_pieces f c
KERNEL(THREADS) af_kernel(GIVEN(c), GIVEN(pieces), i64 threads, i64 subtracts) {
    const i64 n = (i64)GROUP * THREADS + THREAD, rows = c_layout.s4, columns = c_layout.s5;
    if (n >= threads) return;
    const i64 number = n / columns / rows, i = n / columns % rows, j = n % columns;
    const Matrix c = af_matrix(STACK(c), number), pieces = af_matrix(STACK(pieces), number);
    T sum = (T)0;
    const int count = pieces.rows / rows;
    _Pragma("unroll 32") for (int piece = 0; piece < count; piece++) sum += AT(pieces, i + piece * rows, j);
    AT(c, i, j) = subtracts ? AT(c, i, j) - sum : sum;
}
