/* The small steps around CUDA's libraries. Each thread takes one of `threads` jobs. */

//: sort_keys u
KERNEL(THREADS) af_kernel(i64 threads, const T* bits, T* keys, T sign, T infinity) {
    const i64 i = (i64)GROUP * THREADS + THREAD;
    if (i < threads) keys[i] = af_sort_key(bits[i], sign, infinity);
}

//: row_order i32
/* Carries out one matrix's exchanges of rows, which LAPACK counts from 1, on the rows' numbers. */
KERNEL(THREADS) af_kernel(i64 threads, const T* swaps, i64* order, i64 side) {
    const i64 matrix = (i64)GROUP * THREADS + THREAD;
    if (matrix >= threads) return;
    swaps += matrix * side;
    order += matrix * side;
    for (i64 row = 0; row < side; row++) order[row] = row;
    for (i64 row = 0; row < side; row++) {
        const i64 other = swaps[row] - 1, held = order[row];
        if (other < 0 || other >= side) continue; /* a column of NaN has no largest element */
        order[row] = order[other];
        order[other] = held;
    }
}
