/* Helpers for every dialect. compiler/render/dialect.py explains the sections and the notation. */

//: indices
#define DIVIDE(a, b) (idx)((uidx)(a) / (b))
#define MODULO(a, b) (idx)((uidx)(a) % (b))
#define CLAMP(x, low, high) ((x) < (low) ? (low) : SMALLER(x, OPAQUE(high)))

//: kernel
KERNEL($threads) af_kernel($parameters) {
$body
}

//: to_bits f
FUNCTION U af_to_bits(T x) {
    union { T value; U bits; } both;
    both.value = x;
    return both.bits;
}

//: from_bits f
FUNCTION T af_from_bits(U bits) {
    union { T value; U bits; } both;
    both.bits = bits;
    return both.value;
}

//: from_bits f16
FUNCTION f32 af_from_bits(u16 bits) {
    const u32 size = bits & 0x7fffu;
    const u32 normal = (size << 13) + (size >= 0x7c00u ? 0x70000000u : 0x38000000u);
    const u32 subnormal = af_to_bits_f32((f32)(i32)size * 0x1p-24f);
    return af_from_bits_f32((size < 0x400u ? subnormal : normal) | (bits & 0x8000u) << 16);
}

//: to_bits f16
FUNCTION u16 af_to_bits(f32 x) {
    const u32 bits = af_to_bits_f32(x), size = bits & 0x7fffffffu;
    const u32 normal = (size - 0x38000000u + 0xfffu + (size >> 13 & 1)) >> 13;
    /* Adding a half lets the hardware round to a multiple of 2^-24. */
    const u32 subnormal = af_to_bits_f32(af_fabs_f32(x) + 0.5f) - 0x3f000000u;
    const u32 finite = size < 0x38800000u ? subnormal : normal;
    const u32 result = size > 0x7f800000u ? 0x7e00u : size >= 0x477ff000u ? 0x7c00u : finite;
    return (u16)(result | (bits >> 16 & 0x8000u));
}

//: rounded f16
FUNCTION f32 af_rounded(f32 x) { return af_from_bits(af_to_bits(x)); }

//: rounded i16
/* Up to CUDA 13.0, NVIDIA's compilers widen a 16-bit negation of -32768 to +32768, and they find
   negations in many forms. So the sign is extended by an instruction that they cannot drop. */
FUNCTION T af_rounded(i32 x) {
#if defined(__CUDA_ARCH__) || defined(cl_nv_pragma_unroll)
    asm("prmt.b32 %0, %0, 0, 0x9910;" : "+r"(x));
#endif
    return (T)x;
}

//: narrow_to_odd f64
/* Marks an inexact result in its last bit, so that rounding it again gives the right answer. */
FUNCTION f32 af_narrow_to_odd(f64 x) {
    const f32 near = (f32)x;
    const u32 cut = af_to_bits_f32(near) - (af_fabs((f64)near) > af_fabs(x));
    return ((f64)near == x) | (x != x) ? near : af_from_bits_f32(cut | 1);
}

//: nextafter f16
FUNCTION f32 af_nextafter(f32 a, f32 b) {
    if (a != a || b != b) return a + b;
    if (a == b) return a;
    if (a == 0) return af_copysign(0x1p-24f, b);
    return af_from_bits((u16)(af_to_bits(a) + ((a < b) == (a > 0) ? 1 : -1)));
}

//: to_signed32 f
/* C leaves a cast that does not fit undefined. These give what NumPy gives on x86-64. */
FUNCTION i32 af_to_signed32(T x) { return (i32)(af_fabs(x) < K(0x1p31) ? x : K(-0x1p31)); }

//: to_signed64 f
FUNCTION i64 af_to_signed64(T x) { return (i64)(af_fabs(x) < K(0x1p63) ? x : K(-0x1p63)); }

//: to_unsigned64 f
FUNCTION u64 af_to_unsigned64(T x) {
    const u64 top = (u64)1 << 63;
    return x >= K(0x1p63) ? (u64)af_to_signed64(x - K(0x1p63)) ^ top : (u64)af_to_signed64(x);
}

//: floor_divide i
FUNCTION T af_floor_divide(T a, T b) {
    if (b == 0 || b == -1) return b ? (T)(0 - (U)a) : (T)0;
    return a / b - ((a % b != 0) & ((a < 0) != (b < 0)));
}

//: floor_divide u
FUNCTION T af_floor_divide(T a, T b) { return b ? a / b : 0; }

//: floor_divide f
/* Taking the exact remainder away first keeps a quotient just below a whole number below it. */
FUNCTION T af_floor_divide(T a, T b) {
    if (b == 0) return a / b;
    const T rest = af_fmod(a, b);
    const T quotient = (a - rest) / b - (T)((rest != 0) & ((rest < 0) != (b < 0)));
    const T whole = af_floor(quotient);
    return af_copysign(quotient - whole > K(0.5) ? whole + 1 : whole, a / b);
}

//: fmod i
FUNCTION T af_fmod(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }

//: fmod u
FUNCTION T af_fmod(T a, T b) { return b ? a % b : 0; }

//: remainder i u
FUNCTION T af_remainder(T a, T b) {
    const T rest = af_fmod(a, b);
    return rest + b * ((rest != 0) & ((rest > 0) != (b > 0)));
}

//: remainder f
/* With no branch, since a CPU cannot predict signs. */
FUNCTION T af_remainder(T a, T b) {
    const T rest = af_fmod(a, b);
    const U wraps = (rest != 0) & ((rest < 0) != (b < 0));
    return af_copysign(rest + af_from_bits(af_to_bits(b) & (0 - wraps)), b);
}

//: power i u
FUNCTION T af_power(T a, T b) {
    const bool negative = b != 0 && !(b > 0);
    if (negative && a != 1 && a != (T)-1) return 0;
    U result = 1, factor = (U)a;
    for (U left = negative ? (U)b & 1 : (U)b; left; left >>= 1, factor *= factor)
        if (left & 1) result *= factor;
    return (T)result;
}

//: power f
FUNCTION T af_power(T a, T b) { return b == 2 ? a * a : af_pow(a, b); }

//: sign f
FUNCTION T af_sign(T a) { return a != a ? a : (T)((a > 0) - (a < 0)); }

//: logaddexp f
FUNCTION T af_logaddexp(T a, T b) {
    if (a == b) return a + af_log_two();
    return (a > b ? a : b) + af_log1p(af_exp(-af_fabs(a - b)));
}

//: beats_maximum b i u f f16
/* Whether a later value takes the place of the best so far. The first NaN is never beaten. */
FUNCTION bool af_beats_maximum(T a, T best) { return !(a <= best) & (best == best); }

//: beats_minimum b i u f f16
FUNCTION bool af_beats_minimum(T a, T best) { return !(a >= best) & (best == best); }

//: threefry u64
#define MIX(distance) x += y; y = (y << distance | y >> (32 - distance)) ^ x;
FUNCTION u64 af_threefry(u64 key, u64 counter) {
    const u32 k0 = (u32)(key >> 32), k1 = (u32)key, k2 = k0 ^ k1 ^ 0x1BD11BDAu;
    u32 x = (u32)(counter >> 32) + k0, y = (u32)counter + k1;
    MIX(13) MIX(15) MIX(26) MIX(6)  x += k1; y += k2 + 1;
    MIX(17) MIX(29) MIX(16) MIX(24) x += k2; y += k0 + 2;
    MIX(13) MIX(15) MIX(26) MIX(6)  x += k0; y += k1 + 3;
    MIX(17) MIX(29) MIX(16) MIX(24) x += k1; y += k2 + 4;
    MIX(13) MIX(15) MIX(26) MIX(6)  x += k2; y += k0 + 5;
    return (u64)x << 32 | y;
}

//: multiply_add f
FUNCTION T af_multiply_add(T a, T b, T c) { return a * b + c; }

//: replace i32 u32 i64 u64 f32 f64
/* Stores `next` if the place holds `*expected`; otherwise sets that to what the place holds. */
FUNCTION bool af_replace(GLOBAL T* place, T* expected, T next) {
    union { T value; U bits; } old, proposed, seen;
    old.value = *expected;
    proposed.value = next;
    seen.bits = af_swap_if_U((GLOBAL U*)place, old.bits, proposed.bits);
    *expected = seen.value;
    return seen.bits == old.bits;
}
