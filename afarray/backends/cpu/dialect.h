/* C, as gcc and clang take it. It includes no header, because reading one doubles a compile. */

//: prelude
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef float f32;
#define bool _Bool
#define FUNCTION static inline __attribute__((always_inline))
#define TASKS static __attribute__((noinline)) void
#define GLOBAL
#define RESTRICT __restrict__
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
/* A `tile` is read through a pointer, or gcc thinks that it may overlap the accumulators. */
#define LOCAL __attribute__((aligned(64)))
#define BARRIER
#define POLL if (interrupted(watch)) return
#define PREFETCH(place, bytes) for (int n = 0; n < bytes; n += 64) __builtin_prefetch((char*)place + n)
#define CONTROL idx begin, idx end, int (*interrupted)(void*), void* watch
/* gcc 12 vectorises a read at an index that it knows to be a comparison's 0 or 1 as one at 0 or -1.
   It learns no such thing if the index's bound has a zero that it cannot see. */
#define OPAQUE(bound) ((bound) + zero)
#ifdef __clang__
#define VECTOR _Pragma("clang loop vectorize(assume_safety)")
#else
#define VECTOR _Pragma("GCC ivdep")
#endif
/* gcc writes out a loop of up to 16 steps first, and may then leave it scalar. Held to fewer, it
   makes vectors first, and writes those out. With AVX-512 the loops that matter are longer. */
#if defined __clang__ || defined __AVX512F__
#define FEW_LANES
#else
#define FEW_LANES _Pragma("GCC unroll 4")
#endif

//: tile
LOCAL $type ${name}_array[$size], *const $name = __builtin_assume_aligned(${name}_array, 64);

//: kernel
/* Runs the groups from `begin` to `end`, unless `interrupted(watch)` says to give up. */
TASKS run($parameters, CONTROL) {
  idx zero = 0; __asm__("" : "+r"(zero));
  for (idx GROUP = begin; GROUP < end; GROUP++) {
$body
  }
}

void af_kernel(void* const* arguments, void* const* values, CONTROL) {
    run($arguments, begin, end, interrupted, watch);
}

//: type f64
typedef double f64;

//: type c64
#ifndef c64 /* several kernels may share a file */
#define c64 c64
typedef struct { float x, y; } c64;
#endif

//: type c128
#ifndef c128
#define c128 c128
typedef struct { double x, y; } c128;
#endif

//: add i
/* These wrap by -fwrapv. gcc 12 miscompiles sums that pass through an unsigned type. */
FUNCTION T af_add(T a, T b) { return a + b; }

//: subtract i
FUNCTION T af_subtract(T a, T b) { return a - b; }

//: multiply i
FUNCTION T af_multiply(T a, T b) { return a * b; }

//: maximum f
/* The choice is one instruction, which passes on only a NaN in `b`. */
FUNCTION T af_maximum(T a, T b) { const T choice = a > b ? a : b; return a != a ? a : choice; }

//: minimum f
FUNCTION T af_minimum(T a, T b) { const T choice = a < b ? a : b; return a != a ? a : choice; }

//: transpose i u f
/* Copies a matrix whose rows are `from_gap` apart to one whose rows, `to_gap` apart, are its columns.
   Squares go through vectors, each round of which interleaves the upper rows with the lower. */
#ifdef __clang__
#define PICKED(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICKED(a, b, ...) __builtin_shuffle(a, b, (Picks){__VA_ARGS__})
#endif
#define LOW_4 0, 4, 1, 5
#define HIGH_4 2, 6, 3, 7
#define LOW_8 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_8 4, 12, 5, 13, 6, 14, 7, 15
#define IN_SQUARES(Element, n) {                                                               \
    typedef Element Row __attribute__((vector_size(n * sizeof(Element)), aligned(1), may_alias)); \
    typedef __typeof__(((Row){0} < (Row){0})[0]) Picks __attribute__((vector_size(sizeof(Row)))); \
    for (i64 down = 0; down < rows; down += n)                                                 \
        for (i64 across = 0; across < columns; across += n) {                                  \
            const i64 i = SMALLER(down, rows - n), j = SMALLER(across, columns - n);           \
            Row old[n], next[n];                                                               \
            for (int k = 0; k < n; k++) old[k] = *(const Row*)(from + (i + k) * from_gap + j); \
            for (int round = 1; round < n; round *= 2) {                                       \
                for (int k = 0; k < n / 2; k++) {                                              \
                    next[2 * k] = PICKED(old[k], old[k + n / 2], LOW_##n);                     \
                    next[2 * k + 1] = PICKED(old[k], old[k + n / 2], HIGH_##n);                \
                }                                                                              \
                for (int k = 0; k < n; k++) old[k] = next[k];                                  \
            }                                                                                  \
            for (int k = 0; k < n; k++) *(Row*)(to + (j + k) * to_gap + i) = old[k];           \
        }                                                                                      \
}
FUNCTION void af_transpose(T* to, const T* from, i64 to_gap, i64 from_gap, i64 rows, i64 columns) {
    if (rows >= 8 && columns >= 8) IN_SQUARES(T, 8)
    else if (rows >= 4 && columns >= 4) IN_SQUARES(T, 4)
    else
        for (i64 i = 0; i < rows; i++)
            for (i64 j = 0; j < columns; j++)
                __builtin_memcpy(to + j * to_gap + i, from + i * from_gap + j, sizeof(T));
}

//: transpose c64
FUNCTION void af_transpose(T* to, const T* from, i64 to_gap, i64 from_gap, i64 rows, i64 columns) {
    af_transpose_u64((u64*)to, (const u64*)from, to_gap, from_gap, rows, columns);
}
