/* CUDA C, as NVRTC takes it: with no headers. */

//: prelude
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef float f32;
#define FUNCTION static __device__ __forceinline__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define GLOBAL
#define SHARED
#define LOCAL __shared__
#define RESTRICT __restrict__
#define BARRIER __syncthreads()
#define THREAD ((int)threadIdx.x)
#define GROUP blockIdx.x
#define UNROLLED _Pragma("unroll")
#define PARTLY_UNROLLED _Pragma("unroll 8")
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define OPAQUE(bound) (bound)

//: kernel
KERNEL($threads) af_kernel($parameters) {
    __builtin_assume(threadIdx.x < $threads); /* which settles most tests for a tile's edge */
$body
}

//: type f64
typedef double f64;

//: type c64
typedef float2 c64;

//: type c128
typedef double2 c128;

//: hypot f
/* The library's may err upwards, which beside the largest float gives infinity. */
FUNCTION T af_hypot(T a, T b) {
    const T x = af_fabs(a), y = af_fabs(b);
    return y <= x * EPSILON ? x : x <= y * EPSILON ? y : hypot(x, y);
}

//: to_bfloat16 f32
FUNCTION u16 af_to_bfloat16(f32 x) {
    u32 bits = af_to_bits(x);
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(bits) : "f"(x));
#else
    bits = x != x ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1);
#endif
    return (u16)(bits >> 16);
}

//: exchange b i u f f16
/* The value of the thread of this warp whose number differs in the bit `gap`. */
FUNCTION T af_exchange(T x, int gap) { return (T)__shfl_xor_sync(0xffffffffu, +x, gap); }

//: grid_barrier
/* The arrivals of all groups add up to a change of the top bit alone. */
FUNCTION void af_grid_barrier(u32* arrived) {
    BARRIER;
    if (!THREAD) {
        __threadfence();
        const u32 before = atomicAdd(arrived, GROUP ? 1u : 0x80000001u - gridDim.x);
        while (!((before ^ *(volatile u32*)arrived) >> 31));
        __threadfence();
    }
    BARRIER;
}

//: swap_if u32 u64
FUNCTION T af_swap_if(T* place, T old, T next) { return atomicCAS(place, old, next); }

//: atomic_add i32 u32 i64 u64
FUNCTION void af_atomic_add(T* place, T x) { atomicAdd((U*)place, (U)x); }

//: atomic_add f32
/* The hardware's addition flushes subnormals, which matters only beside a tiny addend. */
FUNCTION void af_atomic_add(T* place, T x) {
    T old = 0;
    if (!(af_fabs(x) < 0x1p-100f)) atomicAdd(place, x);
    else if (x != 0) while (!af_replace(place, &old, old + x));
}

//: atomic_add f64
FUNCTION void af_atomic_add(T* place, T x) {
#if __CUDA_ARCH__ >= 600
    atomicAdd(place, x);
#else
    for (T old = 0; !af_replace(place, &old, old + x););
#endif
}

//: atomic_maximum i32 u32 i64 u64
FUNCTION void af_atomic_maximum(T* place, T x) { atomicMax(place, x); }

//: atomic_minimum i32 u32 i64 u64
FUNCTION void af_atomic_minimum(T* place, T x) { atomicMin(place, x); }
