/* One pass of a Fourier transform, as a kernel. `fft.py` plans it, and defines the capitals that
   are not defined here.

   Each lane of a vector has a line of its own, so no line's rounding or NaN reaches another. Lines
   are copied to a work area, transformed in place by decimation in frequency, and copied out in
   their proper order, which for an inverse transform is backwards. */

#pragma GCC optimize("O2") /* a first call waits for this file */

#if defined __AVX512F__
#define LANES (512 / BITS)
#elif defined __AVX__
#define LANES (256 / BITS)
#else
#define LANES (128 / BITS)
#endif
#if BITS == 32
typedef float Real; typedef int Pick;
#else
typedef double Real; typedef long long Pick;
#endif
typedef long long i64;
typedef Real Lanes __attribute__((vector_size(LANES * sizeof(Real)), aligned(4), may_alias));
typedef Pick Picks __attribute__((vector_size(LANES * sizeof(Real))));
typedef struct { Lanes re, im; } Term;
typedef struct { Real re, im; } Root;
typedef struct { double re, im; } ExactRoot;
#define INLINE static inline __attribute__((always_inline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

#define EACH_2(f, g, n) f(n, g), f(n + 1, g)
#define EACH_4(f, g, n) EACH_2(f, g, n), EACH_2(f, g, n + 2)
#define EACH_8(f, g, n) EACH_4(f, g, n), EACH_4(f, g, n + 4)
#if LANES == 16
#define EACH(f, g) EACH_8(f, g, 0), EACH_8(f, g, 8)
#elif LANES == 8
#define EACH(f, g) EACH_8(f, g, 0)
#elif LANES == 4
#define EACH(f, g) EACH_4(f, g, 0)
#else
#define EACH(f, g) EACH_2(f, g, 0)
#endif
/* Lane n of the result is lane `f(n, g)` of `a` and `b` laid end to end. */
#ifdef __clang__
#define PICKED(a, b, f, g) __builtin_shufflevector(a, b, EACH(f, g))
#else
#define PICKED(a, b, f, g) __builtin_shuffle(a, b, (Picks){EACH(f, g)})
#endif
#define ALTERNATE(n, first) (2 * (n) + first)
#define IN_TURNS(n, first) ((n) / 2 + (n) % 2 * LANES + first)
#define BACKWARDS(n, last) (last - (n))
#define LOW(n, bit) ((n) & (bit) ? (n) - (bit) + LANES : (n))
#define HIGH(n, bit) (LOW(n, bit) + (bit))
#define FOR_LANES _Pragma("GCC unroll 16") for (int n = 0; n < LANES; n++)

/* Counted in reals: the gaps between groups, lines and terms, and the sizes of a term and a line. */
typedef struct { i64 group, line, term, parts, size; } Layout;
typedef struct { i64 kind, inverse, lines, length; Layout from, to; i64 radices[]; } Pass; /* the largest odd one first */
typedef struct {
    const Pass* pass;
    const int *from, *to; /* where in the work area each real of a line is */
    const int* order; /* and where each term of the transform is */
    const Root* roots; /* of unity, for twice the length; the same in both directions */
    /* Only FIRST and HALVES have these: the roots of a long transform, in three factors. */
    const ExactRoot *coarse, *fine;
    const Real (*by_lane)[2][BATCH];
} Plan;

INLINE Term plus(Term a, Term b) { return (Term){a.re + b.re, a.im + b.im}; }
INLINE Term minus(Term a, Term b) { return (Term){a.re - b.re, a.im - b.im}; }
INLINE Term scaled(Term a, Real b) { return (Term){a.re * b, a.im * b}; }
INLINE Term conjugate(Term a) { return (Term){a.re, -a.im}; }
INLINE Term times_i(Term a) { return (Term){-a.im, a.re}; }
INLINE Term spread(Root a) { return (Term){a.re - (Lanes){0}, a.im - (Lanes){0}}; }
INLINE Term times(Term a, Term b) {
    return (Term){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE Term read_terms(const Real* place) {
    const Lanes a = ((const Lanes*)place)[0], b = ((const Lanes*)place)[1];
    return (Term){PICKED(a, b, ALTERNATE, 0), PICKED(a, b, ALTERNATE, 1)};
}

INLINE void write_terms(Real* place, Term a) {
    ((Lanes*)place)[0] = PICKED(a.re, a.im, IN_TURNS, 0);
    ((Lanes*)place)[1] = PICKED(a.re, a.im, IN_TURNS, LANES / 2);
}

INLINE void transpose(Lanes* square) {
#define EXCHANGE(bit) FOR_LANES if ((bit) && !(n & (bit))) {                             \
        const Lanes a = square[n], b = square[n + (bit)];                                \
        square[n] = PICKED(a, b, LOW, bit), square[n + (bit)] = PICKED(a, b, HIGH, bit); \
    }
    EXCHANGE(1) EXCHANGE(2 % LANES) EXCHANGE(4 % LANES) EXCHANGE(8 % LANES)
}

static void load(Lanes* work, const int* at, const Real* x, const Layout* layout, i64 lanes) {
    const i64 line = layout->line, term = layout->term, parts = layout->parts, size = layout->size;
    if (term == parts && size >= LANES)
        for (i64 next = 0; next < size; next += LANES) {
            const i64 first = MIN(next, size - LANES);
            Lanes square[LANES];
            FOR_LANES square[n] = *(const Lanes*)(x + MIN(n, lanes - 1) * line + first);
            transpose(square);
            FOR_LANES work[at[first + n]] = square[n];
        }
    else if (line == 2 && parts == 2 && lanes == LANES)
        for (i64 n = 0; n < size; n += 2, x += term) *(Term*)(work + at[n]) = read_terms(x);
    else if (line == 1 && lanes == LANES)
        for (i64 n = 0; n < size; n++, x += term) work[at[n]] = *(const Lanes*)x;
    else
        for (i64 k = 0; k < size; k++) {
            const Real* const first = x + (parts == 2 ? k / 2 * term + k % 2 : k * term);
            FOR_LANES work[at[k]][n] = first[MIN(n, lanes - 1) * line];
        }
}

static void store(const Lanes* work, const int* at, Real* x, const Layout* layout, i64 lanes) {
    const i64 line = layout->line, term = layout->term, parts = layout->parts, size = layout->size;
    if (term == parts && size >= LANES)
        for (i64 next = 0; next < size; next += LANES) {
            const i64 first = MIN(next, size - LANES);
            Lanes square[LANES];
            FOR_LANES square[n] = work[at[first + n]];
            transpose(square);
            FOR_LANES if (n < lanes) *(Lanes*)(x + n * line + first) = square[n];
        }
    else if (line == 2 && parts == 2 && lanes == LANES)
        for (i64 n = 0; n < size; n += 2, x += term) write_terms(x, *(const Term*)(work + at[n]));
    else if (line == 1 && lanes == LANES)
        for (i64 n = 0; n < size; n++, x += term) *(Lanes*)x = work[at[n]];
    else
        for (i64 k = 0; k < size; k++) {
            Real* const first = x + (parts == 2 ? k / 2 * term + k % 2 : k * term);
            for (i64 n = 0; n < lanes; n++) first[n * line] = work[at[k]][n];
        }
}

/* Splits each run of `radix * gap` terms into `radix` shorter transforms. `room` is for an odd one. */
INLINE void split(Term* x, i64 runs, const i64 radix, i64 gap, const Root* roots, Term* room) {
    const i64 step = 2 * runs, turn = step * gap;
#define PUT(k, value) x[(k) * gap] = j ? times(value, spread(roots[(k) * j])) : value
    for (; runs--; x += (radix - 1) * gap)
        for (i64 j = 0; j < turn; j += step, x++) {
            const Term first = x[0];
            if (radix == 2) {
                x[0] = plus(first, x[gap]), PUT(1, minus(first, x[gap]));
            } else if (radix == 4) {
                const Term a = plus(first, x[2 * gap]), b = minus(first, x[2 * gap]);
                const Term c = plus(x[gap], x[3 * gap]), d = times_i(minus(x[gap], x[3 * gap]));
                x[0] = plus(a, c), PUT(1, minus(b, d)), PUT(2, minus(a, c)), PUT(3, plus(b, d));
            } else {
#define FOR_HALF(n) _Pragma("GCC unroll 2") for (i64 n = 1; n <= radix / 2; n++)
                Term total = first;
                FOR_HALF(n) {
                    const Term a = x[n * gap], b = x[(radix - n) * gap];
                    total = plus(total, room[n] = plus(a, b)), room[radix - n] = minus(a, b);
                }
                x[0] = total;
                FOR_HALF(k) {
                    Term even = first, odd = {-(Lanes){0}, -(Lanes){0}};
                    i64 power = 0;
                    FOR_HALF(n) {
                        power += (power < (radix - k) * turn ? k : k - radix) * turn;
                        even = plus(even, scaled(room[n], roots[power].re));
                        odd = plus(odd, scaled(room[radix - n], roots[power].im));
                    }
                    PUT(k, plus(even, times_i(odd))), PUT(radix - k, minus(even, times_i(odd)));
                }
            }
        }
}

static void transform(Term* x, i64 length, const i64* radix, const Root* roots) {
    Term few[5], many[*radix];
    for (i64 runs = 1, gap = length; gap > 1; runs *= *radix++) {
        gap /= *radix;
        switch (*radix) {
        case 2: split(x, runs, 2, gap, roots, few); break;
        case 3: split(x, runs, 3, gap, roots, few); break;
        case 4: gap == 1 ? split(x, runs, 4, 1, roots, few) : split(x, runs, 4, gap, roots, few); break;
        case 5: split(x, runs, 5, gap, roots, few); break;
        default: split(x, runs, *radix, gap, roots, many);
        }
    }
}

/* From terms k and n - k of a real line's pairs to those of the line itself, or back. */
INLINE void untangle(Term* low, Term* high, Term root, i64 inverse) {
    const Real factor = inverse ? 1 : 0.5;
    const Term a = scaled(*low, factor), b = scaled(conjugate(*high), factor), even = plus(a, b);
    const Term odd = times(minus(a, b), inverse ? conjugate(times_i(root)) : times_i(root));
    *high = conjugate(plus(even, odd)), *low = minus(even, odd);
}

/* The roots of a long transform, to the powers `k * line` for this line and those after it. */
INLINE Term long_roots(const Plan* plan, i64 k, i64 line) {
    const i64 power = k * (line - line % BATCH);
    const ExactRoot a = plan->coarse[power / FINE], b = plan->fine[power % FINE];
    const Real* const own = plan->by_lane[k][0] + line % BATCH;
    const Root common = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return times(spread(common), (Term){*(const Lanes*)own, *(const Lanes*)(own + BATCH)});
}

static void transform_lines(const Plan* plan, const Real* x, Real* y, i64 line, i64 lanes) {
    const Pass* const pass = plan->pass;
    const i64 n = pass->length, kind = pass->kind, inverse = pass->inverse;
    const int* const order = plan->order;
    Term work[n + 1] __attribute__((aligned(64)));
    for (i64 k = 0; kind == ODD && !inverse && k < n; k++) work[k].im = (Lanes){0};
    load((Lanes*)work, plan->from, x + line * pass->from.line, &pass->from, lanes);
    if (inverse && (kind == EVEN || kind == ODD)) {
        work[0].im = work[n].im = (Lanes){0};
        for (i64 k = 0; k <= n / 2; k++)
            if (kind == ODD) work[n - k] = conjugate(work[k]);
            else untangle(work + k, work + n - k, spread(plan->roots[k]), 1);
    }
    transform(work, n, pass->radices, plan->roots);
    work[n] = work[0];
    for (i64 k = 0; kind == EVEN && !inverse && k <= n / 2; k++)
        untangle(work + order[k], work + order[n - k], spread(plan->roots[k]), 0);
    for (i64 k = 1; kind == FIRST && k < n; k++)
        work[order[k]] = times(work[order[k]], long_roots(plan, k, line));
    store((Lanes*)work, plan->to, y + line * pass->to.line, &pass->to, lanes);
}

INLINE Term backwards(Term a) {
    return (Term){PICKED(a.re, a.re, BACKWARDS, LANES - 1), PICKED(a.im, a.im, BACKWARDS, LANES - 1)};
}

/* Untangles a long line in memory. Here a lane has a term, and its opposite. */
static void untangle_terms(const Plan* plan, const Real* x, Real* y, i64 k, i64 lanes) {
    const i64 inverse = plan->pass->inverse, opposite = plan->pass->length - k - (LANES - 1);
    Term low = read_terms(x + 2 * k), high = backwards(read_terms(x + 2 * opposite));
    if (!k && inverse) low.im[0] = high.im[0] = 0;
    if (!k && !inverse) high.re[0] = low.re[0], high.im[0] = low.im[0];
    untangle(&low, &high, long_roots(plan, 1, k), inverse);
    if (lanes == LANES) write_terms(y + 2 * opposite, backwards(high)), write_terms(y + 2 * k, low);
    for (i64 n = 0; lanes < LANES && n < lanes; n++) {
        ((Root*)y)[plan->pass->length - k - n] = (Root){high.re[n], high.im[n]};
        ((Root*)y)[k + n] = (Root){low.re[n], low.im[n]};
    }
}

void af_kernel(Real* const* arguments, void* const* values, i64 begin, i64 end, void* _, void* __) {
    const Plan* const plan = (const Plan*)values;
    const Pass* const pass = plan->pass;
    const i64 batches = (pass->lines + BATCH - 1) / BATCH;
    for (i64 task = begin; task < end; task++) {
        const i64 group = task / batches, first = task % batches * BATCH;
        const Real* const x = arguments[0] + group * pass->from.group;
        Real* const y = arguments[1] + group * pass->to.group;
        for (i64 line = first; line < MIN(first + BATCH, pass->lines); line += LANES) {
            const i64 lanes = MIN(LANES, pass->lines - line);
            (pass->kind == HALVES ? untangle_terms : transform_lines)(plan, x, y, line, lanes);
        }
    }
}
