/* OpenCL C 1.2. */

//: prelude
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64; typedef float f32;
#define FUNCTION static inline
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define GLOBAL __global
#define SHARED __local
#define LOCAL __local
#define RESTRICT restrict
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define GROUP get_group_id(0)
#define UNROLLED _Pragma("unroll")
#define PARTLY_UNROLLED
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define OPAQUE(bound) (bound)

//: type f64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;

//: type c64
typedef float2 c64;

//: type c128
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double2 c128;

//: hypot f
/* The library's may err upwards, which beside the largest float gives infinity. */
FUNCTION T af_hypot(T a, T b) {
    const T x = af_fabs(a), y = af_fabs(b);
    return y <= x * EPSILON ? x : x <= y * EPSILON ? y : hypot(x, y);
}

//: tanh f
/* PoCL's stops one step short of 1, so that 1 + tanh(x) never reaches 0. */
FUNCTION T af_tanh(T x) { return fabs(x) > (BITS == 32 ? K(9.1) : K(19.1)) ? copysign(K(1.0), x) : tanh(x); }

//: swap_if u32
FUNCTION u32 af_swap_if(GLOBAL u32* place, u32 old, u32 next) { return atomic_cmpxchg(place, old, next); }

//: swap_if u64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
FUNCTION u64 af_swap_if(GLOBAL u64* place, u64 old, u64 next) { return atom_cmpxchg(place, old, next); }

//: atomic_add i32 u32
FUNCTION void af_atomic_add(GLOBAL T* place, T x) { atomic_add(place, x); }

//: atomic_maximum i32 u32
FUNCTION void af_atomic_maximum(GLOBAL T* place, T x) { atomic_max(place, x); }

//: atomic_minimum i32 u32
FUNCTION void af_atomic_minimum(GLOBAL T* place, T x) { atomic_min(place, x); }
