/* The steps of a Fourier transform along the middle axis of an array, whose last has length `inner`.
   fft.py puts them together. For large arrays it has KNOWN set a kernel's sizes to constants. */

//: fft_root c
/* exp(2 pi i direction power / order). Whole quarter turns come off in integers, so the angle that
   gets rounded is a small one. */
FUNCTION T af_fft_root(i64 power, i64 order, i64 direction) {
    const i64 quarters = (i64)((R)(4 * power) / (R)order + K(0.5));
    const R rest = (R)(4 * power - quarters * order) / (R)(2 * order);
    T root = (T)(cospi(rest), sinpi(rest));
    if (quarters & 1) root = (T)(-root.y, root.x);
    if (quarters & 2) root = -root;
    return (T)(root.x, (R)direction * root.y);
}

//: fft_roots c
/* Each power of a root in turn, or with `squares` only the squares. */
KERNEL(THREADS) af_kernel(GLOBAL T* roots, i64 threads, i64 order, i64 direction, i64 squares) {
    const u64 k = (u64)GROUP * THREADS + THREAD;
    if (k < threads) roots[k] = af_fft_root(squares ? k * k % order : k, order, direction);
}

//: fft_pass c
/* A Stockham pass, which joins `size` transforms of length `span`; `stride` is the whole length over
   `size`. A group does a `batch` of the `jobs`, each a transform of length `size` in local memory.
   That takes a pass of the same kind for each octal digit of `radices`. */
#define OVER(small, divisor) ((int)((u32)(small) / (u32)(divisor)))
#define TURNED(z) ((T)(-(z).y, (z).x) * (R)direction)
#define BUTTERFLIES(radix)                                                                       \
    case radix:                                                                                  \
        for (int each = size / radix, n = THREAD; n < count * each; n += THREADS) {              \
            const int job = OVER(n, each), column = n - job * each;                              \
            const int within = column - OVER(column, joined) * joined;                           \
            const int turn = within * (each / joined), first = job * pitch + within;             \
            T terms[radix];                                                                      \
            UNROLLED for (int i = 0; i < radix; i++) {                                           \
                terms[i] = tiles[now + job * pitch + column + i * each];                         \
                if (i) terms[i] = af_multiply(terms[i], roots[i * turn]);                        \
            }                                                                                    \
            UNROLLED for (int k = 0; k < radix; k++) {                                           \
                T sum = terms[0];                                                                \
                UNROLLED for (int i = 1; i < radix; i++) {                                       \
                    const int power = i * k % radix;                                             \
                    sum += !power               ? terms[i]                                       \
                           : 2 * power == radix ? -terms[i]                                      \
                           : radix == 4         ? TURNED(terms[i]) * (R)(2 - power)              \
                                                : af_multiply(terms[i], roots[power * each]);    \
                }                                                                                \
                tiles[ROOM - now + first + (column - within) * radix + k * joined] = sum;        \
            }                                                                                    \
        }                                                                                        \
        break;
/* Neighbouring threads take neighbours in memory: a job's terms if `gap` is 1, or else the jobs. */
#define EACH_TERM(gap)                                                                           \
    UNROLLED for (int round = 0; round < ((int)batch * size + THREADS - 1) / THREADS; round++)   \
        for (int n = round * THREADS + THREAD, job = (gap) == 1 ? OVER(n, size) : n - OVER(n, batch) * batch, \
                 i = (gap) == 1 ? n - job * size : OVER(n, batch); job < count && i < size; job = count)

KERNEL(THREADS) af_kernel(GLOBAL const T* RESTRICT from, GLOBAL T* RESTRICT to,
                          GLOBAL const T* RESTRICT roots, i64 threads, i64 jobs, i64 batch,
                          i64 length, i64 radices, i64 stages, i64 stride, i64 span, i64 inner,
                          i64 direction) {
    LOCAL T tiles[2 * ROOM];
    LOCAL i64 sources[THREADS], targets[THREADS], turns[THREADS];
    KNOWN;
    const int size = (int)length, pitch = size | 1, count = (int)SMALLER(jobs - (i64)GROUP * batch, batch);
    if (THREAD < count) {
        const i64 job = GROUP * batch + THREAD, source = job % (stride * inner), target = job % (span * inner);
        sources[THREAD] = (job - source) * size + source;
        targets[THREAD] = (job - target) * size + target;
        turns[THREAD] = target / inner;
    }
    BARRIER;
    EACH_TERM(stride * inner) {
        const T z = from[sources[job] + i * stride * inner];
        const i64 turn = span > 1 ? i * turns[job] : 0;
        tiles[job * pitch + i] = turn ? af_multiply(z, af_fft_root(turn, span * size, direction)) : z;
    }
    BARRIER;
    int now = 0;
    UNROLLED for (int stage = 0, joined = 1; stage < stages; joined *= radices >> 3 * stage++ & 7, now = ROOM - now) {
        switch (radices >> 3 * stage & 7) {
            BUTTERFLIES(2) BUTTERFLIES(3) BUTTERFLIES(4) BUTTERFLIES(5) BUTTERFLIES(7)
        }
        BARRIER;
    }
    EACH_TERM(span * inner) to[targets[job] + i * span * inner] = tiles[now + job * pitch + i];
}

//: fft_rows c
/* Makes an axis of length `width` from one of length `given`, in one of the ways of fft.py's `Step`. */
#define AT(k) ((row * given + (k)) * inner + across)
#define CONJUGATE(z) (T)((z).x, -(z).y)

KERNEL(THREADS) af_kernel(GLOBAL const T* from, GLOBAL T* to, GLOBAL const T* factors, i64 threads,
                          i64 given, i64 width, i64 inner, i64 step) {
    const i64 thread = (i64)GROUP * THREADS + THREAD;
    if (thread >= threads) return;
    KNOWN;
    const i64 across = thread % inner, k = thread / inner % width, row = thread / inner / width;
    const i64 mirrored = SMALLER(k, width - k);
    GLOBAL const R* parts = (GLOBAL const R*)from;
    T z = (T)0, other;
    switch (step) {
        case FROM_REAL: z.x = parts[thread]; break;
        case TO_REAL: ((GLOBAL R*)to)[thread] = from[thread].x; return;
        case PAIR: z = (T)(parts[AT(2 * k)], parts[AT(2 * k + 1)]); break;
        case UNPAIR: ((GLOBAL R*)to)[thread] = parts[2 * AT(k / 2) + k % 2]; return;
        case CUT: z = from[AT(k)]; break;
        case MULTIPLY:
            if (k < given) z = af_multiply(from[AT(k)], factors[k]);
            break;
        case HERMITIAN:
            z = from[AT(mirrored)];
            z.y = k == 0 ? 0 : k == mirrored ? z.y : -z.y;
            break;
        case CHIRP_FILTER:
            if (mirrored < given) z = CONJUGATE(from[mirrored]) / (R)width;
            break;
        case UNTANGLE:
            z = from[AT(k == given ? 0 : k)] * K(0.5);
            other = CONJUGATE(from[AT(k ? given - k : 0)]) * K(0.5);
            z += other + af_multiply(z - other, af_fft_root(2 * k + given, 4 * given, -1));
            break;
        case TANGLE:
            z = from[AT(k)], other = CONJUGATE(from[AT(width - k)]);
            if (!k) z.y = other.y = 0;
            z += other + af_multiply(z - other, af_fft_root(2 * k + width, 4 * width, 1));
            break;
    }
    to[thread] = z;
}
