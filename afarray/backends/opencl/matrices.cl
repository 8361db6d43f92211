/* The strided matrices of `matrices.py`, and the kernels that copy and measure them. */

//: matrix f c
typedef struct { GLOBAL T* data; i64 down, across, rows, columns; bool conjugated; } Matrix;

/* The parameters for a stack of matrices, and those of one that are passed on to open it. */
#define GIVEN(a) GLOBAL T* a##_data, long8 a##_layout
#define STACK(a) a##_data, a##_layout
#define AT(a, i, j) a.data[(i) * a.down + (j) * a.across]

/* A lone thread waits for nobody, and PoCL fails on some of the barriers. */
#if THREADS == 1
#undef BARRIER
#define BARRIER
#define IN_REGISTERS _Pragma("unroll 1") /* a CPU's long rows would take seconds to compile */
#else
#define IN_REGISTERS UNROLLED
#endif

/* Visits the OWNED places of a block of SIDE x SIDE that this thread has, and numbers them in `own`.
   They lie on few rows and few columns. */
#define OWN_LANES SMALLER(THREADS, 16)
#define OWN_BANDS (THREADS / OWN_LANES)
#define OWN_ACROSS ((SIDE + OWN_LANES - 1) / OWN_LANES)
#define OWNED ((SIDE + OWN_BANDS - 1) / OWN_BANDS * OWN_ACROSS)
#define OWN(i, j) \
    IN_REGISTERS for (int own = 0; own < OWNED; own++) \
        for (int i = own / OWN_ACROSS * OWN_BANDS + (u32)THREAD / OWN_LANES, \
                 j = own % OWN_ACROSS * OWN_LANES + (u32)THREAD % OWN_LANES, \
                 once = SIDE >= 16 || (i < SIDE && j < SIDE); once; once = 0)

/* A group deals a block out to its threads, in BANDS of LANES that run along a row. */
#define LANES SMALLER(THREADS, 32)
#define BANDS (THREADS / LANES)
#define EACH(i, top, bottom, j, left, right) \
    for (i64 i = (top) + THREAD / LANES; i < (bottom); i += BANDS) \
        for (int j = (left) + THREAD % LANES; j < (right); j += LANES)

FUNCTION Matrix af_matrix(GLOBAL T* data, long8 layout, i64 number) {
    data += layout.s0 + number * layout.s1;
    const Matrix a = {data, layout.s2, layout.s3, layout.s4, layout.s5, layout.s6 != 0};
    return a;
}

//: times f
FUNCTION T af_times(T a, T b) { return a * b; }

//: times c
FUNCTION T af_times(T a, T b) { return af_multiply(a, b); }

//: quotient f
FUNCTION T af_quotient(T a, T b) { return a / b; }

//: quotient c
FUNCTION T af_quotient(T a, T b) { return af_divide(a, b); }

//: mirror f
FUNCTION T af_mirror(T a) { return a; }

//: mirror c
FUNCTION T af_mirror(T a) { return (T)(a.x, -a.y); }

//: real_part f
FUNCTION T af_real_part(T a) { return a; }

//: real_part c
FUNCTION R af_real_part(T a) { return a.x; }

//: from_real f
FUNCTION T af_from_real(T a) { return a; }

//: from_real c
FUNCTION T af_from_real(R a) { return (T)(a, 0); }

//: scaled f
FUNCTION T af_scaled(T a, int power) { return ldexp(a, power); }

//: scaled c
FUNCTION T af_scaled(T a, int power) { return (T)(ldexp(a.x, power), ldexp(a.y, power)); }

//: pivot_size f
/* NaN counts as infinite, so that sizes can be compared. */
FUNCTION T af_pivot_size(T a) { return a == a ? fabs(a) : INF; }

//: pivot_size c
FUNCTION R af_pivot_size(T a) { return af_pivot_size_R(fabs(a.x) + fabs(a.y)); }

//: best_thread f
/* Leaves a group's greatest size, and the first place that has it, at the start of both arrays. */
FUNCTION void af_best_thread(SHARED T* sizes, SHARED i64* places, T size, i64 place) {
    for (int reach = THREADS; reach > 0; reach /= 2) {
        if (THREAD < reach && reach < THREADS) {
            const T other = sizes[THREAD + reach];
            const i64 there = places[THREAD + reach];
            if (other > size || (other == size && there < place)) size = other, place = there;
        }
        if (THREAD < reach) sizes[THREAD] = size, places[THREAD] = place;
        BARRIER;
    }
}

//: measure f c
/* Each group finds the largest size in its share of a matrix, for its row of `largest`. */
KERNEL(THREADS) af_kernel(GIVEN(a), GIVEN(largest)) {
    LOCAL R sizes[THREADS];
    LOCAL i64 places[THREADS];
    const i64 pieces = largest_layout.s4, number = GROUP / pieces, piece = GROUP % pieces;
    const Matrix a = af_matrix(STACK(a), number), largest = af_matrix(STACK(largest), number);
    R size = 0;
    for (i64 n = piece * THREADS + THREAD; n < a.rows * a.columns; n += pieces * THREADS)
        size = fmax(size, af_pivot_size(AT(a, n / a.columns, n % a.columns)));
    af_best_thread_R(sizes, places, size, 0);
    if (THREAD == 0) AT(largest, piece, 0) = af_from_real(sizes[0]);
}

//: copy_matrix f c
/* Copies the diagonals from `lowest` to `highest`, and fills the `rest` as `Rest` says. It writes
   NaN for a matrix whose `gauge` is not finite. A `power` of 1 scales the gauge to where squares
   are far from vanishing and can still be summed, and -1 undoes that. */
KERNEL(THREADS) af_kernel(GIVEN(target), GIVEN(source), GIVEN(gauge), i64 threads, i64 lowest,
                          i64 highest, i64 rest, i64 power) {
    const i64 n = (i64)GROUP * THREADS + THREAD, rows = target_layout.s4, columns = target_layout.s5;
    if (n >= threads) return;
    const i64 number = n / columns / rows, i = n / columns % rows, j = n % columns;
    const Matrix target = af_matrix(STACK(target), number), source = af_matrix(STACK(source), number);
    const bool copies = lowest <= j - i && j - i <= highest && i < source.rows && j < source.columns;
    T value = copies ? AT(source, i, j) : rest == 2 ? af_mirror(AT(source, j, i)) : af_from_real(rest && i == j);
    if (rest == 2 && i == j) value = af_from_real(af_real_part(value));
    if (gauge_layout.s4) {
        const R size = af_pivot_size(af_matrix(STACK(gauge), number).data[0]);
        if (size == INF) value = af_from_real(NAN);
        else if (power && size > 0) value = af_scaled(value, (int)power * (ilogb(LARGEST) / 3 - ilogb(size)));
    }
    AT(target, i, j) = value;
}
