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

//: log f
FUNCTION T af_log(T x) {
    /* x = 2^e (1 + f), with 1 + f between the square roots of a half and of two. */
    const U root = af_to_bits(K(0.70710678118654752440));
    const U bits = af_to_bits(x < SMALLEST ? x * K(0x1p54) : x) + (af_to_bits(K(1.0)) - root);
    const T biased = af_from_bits(bits >> af_fraction_bits() | af_to_bits(1 / EPSILON));
    const T e = biased - (1 / EPSILON + af_exponent_bias()) - (x < SMALLEST ? K(54.0) : K(0.0));
    const T f = af_from_bits((bits & (((U)1 << af_fraction_bits()) - 1)) + root) - 1;
    const T s = f / (2 + f), half_square = K(0.5) * f * f;
    const T rest = s * (half_square + s * s * af_log_tail(s * s)) + e * af_log_two_low();
    const T result = rest - half_square + f + e * af_log_two_high();
    return (x > 0) & (x < INF) ? result : x == 0 ? -INF : x > 0 ? x : NAN;
}

//: log1p f
FUNCTION T af_log1p(T x) {
    const T sum = 1 + x, lost = (sum > 0) & (sum < 1 / EPSILON) ? (x - (sum - 1)) / sum : 0;
    return sum == 1 ? x : af_log(sum) + lost;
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

//: sin_lanes f
/* Huge arguments need the C library, and a call in the first loop would keep it scalar. */
static void af_sin_lanes(const T* RESTRICT x, T* RESTRICT result, i64 count) {
    U huge = 0;
    for (i64 l = 0; l < count; l++) {
        result[l] = af_wave(af_fabs(x[l]), 0) * af_copysign(K(1.0), x[l]);
        huge |= af_fabs(x[l]) > af_wave_limit() ? (U)1 : (U)0;
    }
    for (i64 l = 0; huge && l < count; l++)
        if (af_fabs(x[l]) > af_wave_limit()) result[l] = af_sin(x[l]);
}

//: cos_lanes f
static void af_cos_lanes(const T* RESTRICT x, T* RESTRICT result, i64 count) {
    U huge = 0;
    for (i64 l = 0; l < count; l++) {
        result[l] = af_wave(af_fabs(x[l]), 1);
        huge |= af_fabs(x[l]) > af_wave_limit() ? (U)1 : (U)0;
    }
    for (i64 l = 0; huge && l < count; l++)
        if (af_fabs(x[l]) > af_wave_limit()) result[l] = af_cos(x[l]);
}
