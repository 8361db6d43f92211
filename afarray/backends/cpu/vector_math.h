/* Maths functions with no branch or call, so that the loops around them vectorise. The C
   library's are forty times slower, and glibc's vector ones are neither portable nor as exact. */

//: fraction_bits f
FUNCTION int af_fraction_bits(void) { return BITS == 32 ? 23 : 52; }

//: exponent_bias f
FUNCTION T af_exponent_bias(void) { return BITS == 32 ? 127 : 1023; }

//: low_bits f
/* The bits of a float whose last places hold the whole number k. */
FUNCTION U af_low_bits(T k) { return af_to_bits(k + K(1.5) / EPSILON); }

//: power_of_two f
FUNCTION T af_power_of_two(T k) {
    return af_from_bits(af_low_bits(k + af_exponent_bias()) << af_fraction_bits());
}

//: within f
FUNCTION T af_within(T x, T low, T high) {
    x = low > x ? low : x; /* in this order, a NaN passes through */
    return high < x ? high : x;
}

//: split_exp f
/* Sets k and returns q, where exp(x) = 2^k (1 + q). */
FUNCTION T af_split_exp(T x, T* k) {
    *k = af_rint(x * K(1.44269504088896340736));
    const T r = x - *k * af_log_two_high() - *k * af_log_two_low();
    return r + r * r * af_exp_tail(r);
}

//: exp f
FUNCTION T af_exp(T x) {
    T k;
    const T reach = BITS == 32 ? 105 : 750, q = af_split_exp(af_within(x, -reach, reach), &k);
    const T half = af_rint(k * K(0.5)); /* two factors reach subnormals and infinity */
    return (1 + q) * af_power_of_two(half) * af_power_of_two(k - half);
}

//: expm1 f
FUNCTION T af_expm1(T x) {
    T k;
    const T q = af_split_exp(af_within(x, -50, BITS == 32 ? K(88.9) : K(710.0)), &k);
    const T scale = af_power_of_two(k - 1);
    return af_fabs(x) < EPSILON / 2 ? x : 2 * (scale * q + (scale - K(0.5)));
}

//: tanh f
FUNCTION T af_tanh(T x) {
    T k;
    const T size = af_fabs(x), q = af_split_exp(2 * (20 < size ? 20 : size), &k);
    const T scale = af_power_of_two(k), grown = scale * q + (scale - 1);
    return af_copysign(grown / (grown + 2), x);
}

//: split_log f
/* Sets e and returns f, where x = 2^e (1 + f), and 1 + f is within a factor of root 2 of one. */
FUNCTION T af_split_log(T x, T* e) {
    const U root = af_to_bits(K(0.70710678118654752440));
    const U bits = af_to_bits(x < SMALLEST ? x * K(0x1p54) : x) + (af_to_bits(K(1.0)) - root);
    const T biased = af_from_bits(bits >> af_fraction_bits() | af_to_bits(1 / EPSILON));
    *e = biased - (1 / EPSILON + af_exponent_bias()) - (x < SMALLEST ? K(54.0) : K(0.0));
    return af_from_bits((bits & (((U)1 << af_fraction_bits()) - 1)) + root) - 1;
}

//: log_or_limit f
FUNCTION T af_log_or_limit(T x, T result) {
    return (x > 0) & (x < INF) ? result : x == 0 ? -INF : x > 0 ? x : NAN;
}

//: log f
FUNCTION T af_log(T x) {
    T e;
    const T f = af_split_log(x, &e), s = f / (2 + f), half_square = K(0.5) * f * f;
    const T rest = s * (half_square + s * s * af_log_tail(s * s)) + e * af_log_two_low();
    return af_log_or_limit(x, rest - half_square + f + e * af_log_two_high());
}

//: long_log f
/* The logarithm of a positive, finite x, and in `low` the digits that follow those of the result. */
FUNCTION T af_long_log(T x, T* low) {
    T e;
    const T f = af_split_log(x, &e), inverse = 1 / (2 + f), s = f * inverse, z = s * s, cube = s * z;
    const T s_low = af_fma(-s, f, f - 2 * s) * inverse;
    const T cube_low = af_fma(s, z, -cube) + s * af_fma(s, s, -z);
    const T third = af_fma(cube, K(2.0) / 3, 0), third_low = (af_fma(-3, third, 2 * cube) + 2 * cube_low) * (K(1.0) / 3);
    const T whole = e * af_log_two_high(), first = whole + 2 * s, second = first + third;
    const T lost = (whole - first + 2 * s) + (first - second + third) + third_low;
    const T rest = cube * z * af_long_log_tail(z) + 2 * s_low * (1 + z + z * z) + e * af_log_two_low() + lost;
    *low = second - (second + rest) + rest;
    return second + rest;
}

//: scaled_log f
/* A multiple of the logarithm, which is exact where it is a whole number. */
FUNCTION T af_scaled_log(T x, double high, double low) {
    T rest;
    const T first = af_long_log(x, &rest), scale = (T)high;
    return af_log_or_limit(x, af_fma(first, scale, rest * scale + first * (T)(high - scale + low)));
}

//: log2 f
FUNCTION T af_log2(T x) { return af_scaled_log(x, 0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56); }

//: log10 f
FUNCTION T af_log10(T x) { return af_scaled_log(x, 0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57); }

//: long_exp f
/* 2^k exp(high + low), for a sum up to half of log 2. It is exact where a float can hold it. */
FUNCTION T af_long_exp(T k, T high, T low) {
    const T r = high + low, one = 1 + r, half = af_rint(k * K(0.5));
    const T rest = (1 - one + r) + (high - r + low) * one + r * r * af_exp_tail(r);
    return (one + rest) * af_power_of_two(half) * af_power_of_two(k - half);
}

//: exp2 f
FUNCTION T af_exp2(T x) {
    const T reach = BITS == 32 ? 152 : 1080, y = af_within(x, -reach, reach), k = af_rint(y);
    const T high = af_fma(y - k, af_log_two_high(), 0);
    return af_long_exp(k, high, af_fma(y - k, af_log_two_high(), -high) + (y - k) * af_log_two_low());
}

//: pow f
FUNCTION T af_pow(T x, T y) {
    T low;
    const T size = af_fabs(x), high = af_log_or_limit(size, af_long_log(size, &low));
    const T reach = BITS == 32 ? 105 : 750, product = af_within(y * high, -reach, reach);
    const T rest = af_fabs(product) < reach ? af_fma(y, high, -product) + y * low : 0;
    const T k = af_rint(product * K(1.44269504088896340736));
    const T grown = af_long_exp(k, product - k * af_log_two_high(), rest - k * af_log_two_low());
    const T result = (y == 0) | (x == 1) | ((size == 1) & (y == y)) ? 1 : grown;
    const T odd = af_rint(y / 2) != y / 2 ? af_copysign(result, x) : result;
    return af_rint(y) == y ? odd : (x < 0) & (size < INF) ? NAN : result;
}

//: power f
/* gcc does not vectorise these choices by an exponent that it knows to be the same in all lanes.
   It may know the sign of `a`, but not that of `a - 1`. */
FUNCTION T af_power(T a, T b) {
    const T y = b + 0 * af_copysign(K(1.0), a - 1);
    return y == 2 ? a * a : af_pow(a, y);
}

//: sinh f
/* A large exponential is the square of a smaller one, since it overflows before half of it does. */
FUNCTION T af_sinh(T x) {
    const T size = af_fabs(x), t = af_expm1(size < 80 ? size : size / 2);
    return af_copysign(size < 80 ? (t + t / (t + 1)) / 2 : t / 2 * t, x);
}

//: cosh f
FUNCTION T af_cosh(T x) {
    const T size = af_fabs(x), t = af_exp(size < 80 ? size : size / 2);
    return size < 80 ? (t + 1 / t) / 2 : t / 2 * t;
}

//: hypot f
FUNCTION T af_hypot(T a, T b) {
    const T x = af_fabs(a), y = af_fabs(b), huge = af_power_of_two(BITS == 32 ? 90 : 700);
    const T limit = af_power_of_two(BITS == 32 ? 40 : 400);
    const T scale = x + y > limit ? 1 / huge : x + y < 1 / limit ? huge : 1;
    const T back = x + y > limit ? huge : x + y < 1 / limit ? 1 / huge : 1;
    const T p = (x < y ? y : x) * scale, q = (x < y ? x : y) * scale;
    return (x == INF) | (y == INF) ? INF : af_sqrt(af_fma(p, p, q * q)) * back;
}

//: atan2 f
FUNCTION T af_atan2(T a, T b) {
    const T y = af_fabs(a), x = af_fabs(b), small = y > x ? x : y, large = y > x ? y : x;
    /* The angle is a number of eighths of a turn, and a part of one whose tangent is t. */
    const T scale = large > 1 ? K(0.5) : 1, eighth = small + small > large ? 1 : 0;
    const T top = eighth ? (small - large) * scale : small;
    const T t = x == y ? 0 : top / (eighth ? small * scale + large * scale : large);
    const T part = t + t * (t * t * af_atan_tail(t * t)), first = (x == y) & (x > 0) ? 1 : eighth;
    const T second = y > x ? 2 - first : first, backwards = af_copysign(K(1.0), b);
    const T halves = (backwards < 0 ? 4 - second : second) / 2;
    const T rest = (y > x ? -part : part) * backwards + halves * af_half_pi_middle();
    return af_copysign(af_fma(halves, af_half_pi_high(), rest), a);
}

//: atan f
FUNCTION T af_atan(T x) { return af_atan2(x, 1); }

//: asin f
FUNCTION T af_asin(T x) { return af_atan2(x, af_sqrt(af_fma(-x, x, 1))); }

//: acos f
FUNCTION T af_acos(T x) { return af_atan2(af_sqrt(af_fma(-x, x, 1)), x); }

//: fmod f
/* The rounded quotient may be one too large. A huge one needs the C library's long division. */
FUNCTION T af_fmod(T a, T b) {
    const T x = af_fabs(a), y = af_fabs(b), whole = af_trunc(x / y), rest = af_fma(-whole, y, x);
    if (!(whole < 1 / EPSILON && y < INF)) return BITS == 32 ? __builtin_fmodf(a, b) : __builtin_fmod(a, b);
    return af_copysign(rest < 0 ? af_fma(1 - whole, y, x) : rest, a);
}

//: log1p f
FUNCTION T af_log1p(T x) {
    const T sum = 1 + x, lost = (sum > 0) & (sum < 1 / EPSILON) ? (x - (sum - 1)) / sum : 0;
    return sum == 1 ? x : af_log(sum) + lost;
}

//: asinh f
/* For a huge x this and the next are log(2 x), in which neither x * x nor 2 x may be computed. */
FUNCTION T af_asinh(T x) {
    const T size = af_fabs(x), grown = size + size * size / (1 + af_sqrt(af_fma(size, size, 1)));
    return af_copysign(af_log1p(size < 1 / EPSILON ? grown : size) + (size < 1 / EPSILON ? 0 : af_log_two()), x);
}

//: acosh f
FUNCTION T af_acosh(T x) {
    const T t = x < 1 ? NAN : x - 1, grown = t + af_sqrt(af_fma(t, t, 2 * t));
    return af_log1p(t < 1 / EPSILON ? grown : t) + (t < 1 / EPSILON ? 0 : af_log_two());
}

//: atanh f
FUNCTION T af_atanh(T x) {
    const T size = af_fabs(x), ratio = 2 * size / (1 - size);
    return af_copysign(af_log1p(size < K(0.5) ? af_fma(ratio, size, 2 * size) : ratio) / 2, x);
}

//: cbrt f
/* A step of Newton's method brings back the digits that the logarithm loses. */
FUNCTION T af_cbrt(T x) {
    const T size = af_fabs(x), root = af_exp(af_log(size) * (K(1.0) / 3));
    const T better = af_fma(size / (root * root) - root, K(1.0) / 3, root);
    return (size > 0) & (size < INF) ? af_copysign(better, x) : x;
}

//: erf f
FUNCTION T af_erf(T x) {
    const T size = af_within(af_fabs(x), 0, BITS == 32 ? 4 : 6);
    const T inner = size + size * af_erf_near(size * size);
    const T outer = 1 - af_exp(size * af_erf_far(size));
    return af_copysign(size < 1 ? inner : outer, x);
}

//: erfc f
FUNCTION T af_erfc(T x) {
    const T size = af_within(af_fabs(x), 0, BITS == 32 ? K(10.5) : K(28.0));
    /* The exponential would magnify the rounding of a square. That of `high` is exact. */
    const T high = af_from_bits(af_to_bits(size) & (U)-1 << (BITS == 32 ? 12 : 27));
    const T rest = (high - size) * (high + size);
    const T scaled = af_erfc_scaled(size / (size + 3)) / (1 + 2 * size);
    const T tail = (scaled + scaled * (rest + rest * rest * af_exp_tail(rest))) * af_exp(-high * high);
    return size < K(0.25) ? 1 - (x + x * af_erf_near(x * x)) : x < 0 ? 2 - tail : tail;
}

//: wave f
/* The sine of x, moved on by a number of quarter turns. x is from zero to wave_limit. */
FUNCTION T af_wave(T x, T quarters) {
    const T k = af_rint(x * K(0.63661977236758134308));
    const T near = af_fma(-k, af_half_pi_middle(), af_fma(-k, af_half_pi_high(), x));
    const T r = af_fma(-k, af_half_pi_low(), near), z = r * r;
    const T sine = r + r * z * af_sin_tail(z), cosine = 1 + z * (z * af_cos_tail(z) - K(0.5));
    const U turn = af_low_bits(k + quarters);
    return af_from_bits(af_to_bits(turn & 1 ? cosine : sine) ^ (turn & 2) << (BITS - 2));
}

//: wave_limit f
FUNCTION T af_wave_limit(void) { return BITS == 32 ? K(1e5) : K(1e9); }

//: waves f
/* Huge arguments need the C library, and a call in the first loop would keep it scalar. */
FUNCTION void af_waves(const T* RESTRICT x, T* RESTRICT result, i64 count, bool sine, bool cosine) {
    U huge = 0;
    for (i64 l = 0; l < count; l++) {
        const T size = af_fabs(x[l]), odd = af_wave(size, 0) * af_copysign(K(1.0), x[l]), even = af_wave(size, 1);
        result[l] = sine && cosine ? odd / even : sine ? odd : even;
        huge |= size > af_wave_limit() ? (U)1 : (U)0;
    }
    for (i64 l = 0; huge && l < count; l++)
        if (af_fabs(x[l]) > af_wave_limit())
            result[l] = sine && cosine ? af_tan(x[l]) : sine ? af_sin(x[l]) : af_cos(x[l]);
}

//: sin_lanes f
static void af_sin_lanes(const T* RESTRICT x, T* RESTRICT result, i64 count) { af_waves(x, result, count, 1, 0); }

//: cos_lanes f
static void af_cos_lanes(const T* RESTRICT x, T* RESTRICT result, i64 count) { af_waves(x, result, count, 0, 1); }

//: tan_lanes f
static void af_tan_lanes(const T* RESTRICT x, T* RESTRICT result, i64 count) { af_waves(x, result, count, 1, 1); }
