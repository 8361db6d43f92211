/* The steps of a Fourier transform of each row of a matrix. fft.py puts them together. */

//: fft_roots c
/* The powers of exp(2 pi i direction / order): each in turn, or with `squares` only the squares. */
KERNEL(THREADS) af_kernel(GLOBAL T* roots, i64 threads, i64 order, i64 direction, i64 squares) {
    const u64 k = (u64)GROUP * THREADS + THREAD;
    if (k >= threads) return;
    const i64 power = squares ? k * k % order : k;
    /* Whole quarter turns come off in integers, so the angle that gets rounded is a small one. */
    const i64 quarters = (8 * power + order) / (2 * order);
    const R rest = (R)(4 * power - quarters * order) / (R)(2 * order);
    T root = (T)(cospi(rest), sinpi(rest));
    if (quarters & 1) root = (T)(-root.y, root.x);
    if (quarters & 2) root = -root;
    roots[k] = (T)(root.x, (R)direction * root.y);
}

//: fft_pass c
/* A Stockham pass, which joins `radix` transforms of length `span`. A thread does one butterfly;
   `stride` is the length of a row over `radix`. */
#define BUTTERFLY(radix)                                                                        \
    case radix: {                                                                               \
        T terms[radix];                                                                         \
        terms[0] = from[0];                                                                     \
        UNROLLED for (int i = 1; i < radix; i++)                                                  \
            terms[i] = af_multiply(from[i * stride], roots[i * turn]);                          \
        UNROLLED for (int k = 0; k < radix; k++) {                                                \
            T sum = terms[0];                                                                   \
            UNROLLED for (int i = 1; i < radix; i++) {                                            \
                const int power = i * k % radix;                                                \
                sum += !power               ? terms[i]                                          \
                       : 2 * power == radix ? -terms[i]                                         \
                                            : af_multiply(terms[i], roots[power * stride]);     \
            }                                                                                   \
            to[k * span] = sum;                                                                 \
        }                                                                                       \
        break;                                                                                  \
    }

KERNEL(THREADS) af_kernel(GLOBAL const T* RESTRICT from, GLOBAL T* RESTRICT to,
                          GLOBAL const T* RESTRICT roots, i64 threads, i64 radix, i64 stride,
                          i64 span, i64 transforms) {
    const i64 thread = (i64)GROUP * THREADS + THREAD;
    if (thread >= threads) return;
    const i64 column = thread % stride, within = column % span, turn = within * transforms;
    from += (thread - column) * radix + column;
    to += (thread - within) * radix + within;
    switch (radix) {
        BUTTERFLY(2) BUTTERFLY(3) BUTTERFLY(4) BUTTERFLY(5) BUTTERFLY(7)
    }
}

//: fft_rows c
/* Makes rows of length `width` from rows of length `given`, in one of the ways of fft.py's `Step`. */
KERNEL(THREADS) af_kernel(GLOBAL const T* from, GLOBAL T* to, GLOBAL const T* factors, i64 threads,
                          i64 given, i64 width, i64 step) {
    const i64 thread = (i64)GROUP * THREADS + THREAD;
    if (thread >= threads) return;
    const i64 k = thread % width, row = thread / width * given, mirrored = SMALLER(k, width - k);
    T z = (T)0;
    switch (step) {
        case FROM_REAL: z.x = ((GLOBAL const R*)from)[thread]; break;
        case TO_REAL: ((GLOBAL R*)to)[thread] = from[thread].x; return;
        case CUT: z = from[row + k]; break;
        case MULTIPLY:
            if (k < given) z = af_multiply(from[row + k], factors[k]);
            break;
        case HERMITIAN:
            z = from[row + mirrored];
            z.y = k == 0 || 2 * k == width ? 0 : k == mirrored ? z.y : -z.y;
            break;
        case CHIRP_FILTER:
            if (mirrored < given) z = (T)(from[mirrored].x, -from[mirrored].y) / (R)width;
            break;
    }
    to[thread] = z;
}
