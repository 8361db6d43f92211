/* The small steps around CUDA's libraries and graphs. Each thread takes one of `threads` jobs. */

//: job
FUNCTION i64 af_job() { return (i64)GROUP * blockDim.x + THREAD; }

//: copy u8
KERNEL(THREADS) af_kernel(i64 threads, const T* from, T* to) {
    const i64 n = af_job();
    if (n < threads) to[n] = from[n];
}

//: sort_keys u
KERNEL(THREADS) af_kernel(i64 threads, const T* bits, T* keys, T sign, T infinity) {
    const i64 n = af_job();
    if (n < threads) keys[n] = af_sort_key(bits[n], sign, infinity);
}

//: positive_nan u
KERNEL(THREADS) af_kernel(i64 threads, const T* bits, T* values, T sign, T infinity) {
    const i64 n = af_job();
    if (n >= threads) return;
    const T size = (T)(bits[n] & (sign - 1));
    values[n] = infinity && size > infinity ? size : bits[n];
}

//: real_ends f
/* Copies. In any rows of `width` parts, it makes the first term real, and perhaps the last: cuFFT's
   result is undefined unless the terms that are their own mirror images are real. */
KERNEL(THREADS) af_kernel(i64 threads, const T* from, T* to, i64 width, i64 last_too) {
    const i64 n = af_job(), place = width ? n % width : 0;
    if (n < threads) to[n] = place == 1 || (width && last_too && place == width - 1) ? 0 : from[n];
}

//: copy_matrices f
/* Copies a strided stack whose elements have one or two `parts`, in the ways of solvers.py's `Copy`.
   Each matrix has a flag in either of the two rows of `failed`. */
enum { SCREENED = 1, SPOILT = 2, LOWER = 4, UPPER = 8, MIRRORED = 16 };
KERNEL(THREADS) af_kernel(i64 threads, const T* from, T* to, i32* failed, i64 count, i64 rows,
                          i64 columns, i64 parts, i64 between, i64 down, i64 across, i64 ways) {
    const i64 n = af_job();
    if (n >= threads) return;
    const u32 element = n >> (parts - 1), line = element / (u32)columns, matrix = line / (u32)rows;
    const i64 part = n & (parts - 1), i = line - matrix * rows, j = element - line * columns;
    const bool mirrored = ways & MIRRORED && j > i;
    const bool blank = (ways & LOWER && j > i) || (ways & UPPER && j < i) || (ways & MIRRORED && part && i == j);
    from += matrix * between + (mirrored ? j * down + i * across : i * down + j * across);
    T value = blank ? 0 : from[part];
    if (ways & SCREENED && !(af_fabs(value) < INF)) failed[matrix] = 1, value = 0;
    if (ways & SPOILT && (failed[matrix] || failed[count + matrix])) value = part ? 0 : NAN;
    to[n] = mirrored && part ? -value : value;
}

//: row_order i32
/* Traces a row back through its matrix's exchanges, which LAPACK counts from 1. */
KERNEL(THREADS) af_kernel(i64 threads, const T* RESTRICT swaps, i64* order, i64 side) {
    const i64 n = af_job();
    if (n >= threads) return;
    int row = n % side;
    swaps += n - row;
    PARTLY_UNROLLED for (int k = row; k >= 0; k--) {
        const int other = swaps[k] - 1; /* a column of NaN has no largest element */
        if (other >= k && other < side) row = row == k ? other : row == other ? k : row;
    }
    order[n] = row;
}

//: set_condition
/* Tells a recorded loop or branch whether to run. After Ctrl-C, the host says that none is to. */
extern "C" __device__ void cudaGraphSetConditional(u64 condition, u32 value);
FUNCTION void af_set_condition(u64 condition, const volatile u8* stopped, bool value) {
    cudaGraphSetConditional(condition, value && !*stopped);
}

//: is_equal u8 i64
KERNEL(THREADS) af_kernel(i64 threads, u64 condition, const u8* stopped, const T* value, i64 wanted) {
    af_set_condition(condition, stopped, *value == wanted);
}

//: count_down i64
/* The iterations that are `left` become stop - start + more, where a null pointer stands for 0. */
KERNEL(THREADS) af_kernel(i64 threads, u64 condition, const u8* stopped, T* left, const T* start,
                          const T* stop, T more) {
    *left = (stop ? *stop : 0) - (start ? *start : 0) + more;
    af_set_condition(condition, stopped, *left > 0);
}
