/* Maths functions of complex numbers, with the special values and branch cuts of C99. The sign of
   a zero chooses the side of a cut. */

//: is_finite f
FUNCTION bool af_is_finite(T x) { return af_fabs(x) < INF; }

//: log_two f
FUNCTION T af_log_two(void) { return K(0.69314718055994530942); }

//: half_pi f
FUNCTION T af_half_pi(void) { return K(1.57079632679489661923); }

//: swapped c
/* Mirrors in the diagonal, which turns each odd hyperbolic function into its circular twin. */
FUNCTION T af_swapped(T z) { return af_make_complex_R(z.y, z.x); }

//: is_moderate c
/* False for NaN, and where a part is so large that adding one to it changes nothing. */
FUNCTION bool af_is_moderate(T z) { return af_fabs_R(z.x) < 1 / EPSILON && af_fabs_R(z.y) < 1 / EPSILON; }

//: safe_scale c
/* An even power of two that keeps the modulus from overflowing, and from being subnormal. */
FUNCTION R af_safe_scale(T z) {
    const R size = af_fabs_R(z.x) + af_fabs_R(z.y);
    return size > LARGEST / 4 ? K(0.25) : size < 4 * SMALLEST ? K(0x1p54) : K(1.0);
}

//: sign c
FUNCTION T af_sign(T z) {
    const bool wide = af_fabs_R(z.x) == INF, tall = af_fabs_R(z.y) == INF;
    if (wide && !tall) return af_make_complex_R(af_sign_R(z.x), 0);
    if (tall && !wide) return af_make_complex_R(0, af_sign_R(z.y));
    if (z.x == 0 && z.y == 0) return af_make_complex_R(0, 0);
    const R scale = af_safe_scale(z), x = z.x * scale, y = z.y * scale, size = af_hypot_R(x, y);
    return af_make_complex_R(x / size, y / size);
}

//: sqrt c
FUNCTION T af_sqrt(T z) {
    if (af_fabs_R(z.y) == INF) return af_make_complex_R(INF, z.y);
    if (z.x == 0 && z.y == 0) return af_make_complex_R(0, z.y);
    const R scale = af_safe_scale(z), x = af_fabs_R(z.x) * scale;
    const R large = af_sqrt_R((x + af_hypot_R(x, z.y * scale)) / 2) / af_sqrt_R(scale);
    const R small = af_fabs_R(z.y) / (2 * large);
    return af_make_complex_R(z.x < 0 ? small : large, af_copysign_R(z.x < 0 ? large : small, z.y));
}

//: exp_limit f
FUNCTION T af_exp_limit(void) { return BITS == 32 ? 88 : 709; }

//: times_exp f
/* factor * share * exp(x), which may be finite though exp(x) is not. */
FUNCTION T af_times_exp(T factor, T share, T x) {
    if (factor == 0) return factor;
    const int roots = x < af_exp_limit() ? 1 : x < 2 * af_exp_limit() ? 2 : 4;
    const T root = af_exp(x / roots);
    factor *= share * root;
    for (int k = 1; k < roots; k++) factor *= root;
    return factor;
}

//: exp c
FUNCTION T af_exp(T z) {
    if (!af_is_finite_R(z.y) && z.x == -INF) return af_make_complex_R(0, af_copysign_R(K(0.0), z.y));
    if (!af_is_finite_R(z.y)) return af_make_complex_R(z.x == INF ? INF : NAN, NAN);
    return af_make_complex_R(af_times_exp_R(af_cos_R(z.y), 1, z.x), af_times_exp_R(af_sin_R(z.y), 1, z.x));
}

//: expm1 c
/* C99 has no such function. At infinities this formula gives NumPy's values. */
FUNCTION T af_expm1(T z) {
    const R cosine = af_cos_R(z.y), sine = af_sin_R(z.y), half_sine = af_sin_R(z.y / 2);
    if (z.x > af_exp_limit_R() && z.x < INF)
        return af_make_complex_R(af_times_exp_R(cosine, 1, z.x), af_times_exp_R(sine, 1, z.x));
    return af_make_complex_R(af_expm1_R(z.x) * cosine - 2 * half_sine * half_sine, af_exp_R(z.x) * sine);
}

//: add_square f
/* Adds x * x to a sum, and what that rounds away to `lost`. */
FUNCTION T af_add_square(T sum, T x, T* lost) {
    const T square = af_fma(x, x, K(0.0)); /* a plain product could be contracted into the sums */
    const T total = sum + square, share = total - sum;
    *lost += (sum - (total - share)) + (square - share) + af_fma(x, x, -square);
    return total;
}

//: half_log1p c
/* log(1 + start + x^2 + y^2) / 2, accurate where the last three nearly cancel. */
FUNCTION R af_half_log1p(R start, T z) {
    R lost = 0;
    const R sum = af_add_square_R(af_add_square_R(start, z.x, &lost), z.y, &lost);
    return af_log1p_R(sum + lost) / 2;
}

//: log_modulus c
FUNCTION R af_log_modulus(T z) {
    const R scale = af_safe_scale(z), size = af_hypot_R(z.x * scale, z.y * scale);
    if (size > K(0.7) && size < 2) return af_half_log1p(-1, z);
    return af_log_R(size) + (scale < 1 ? 2 : scale > 1 ? -54 : 0) * af_log_two_R();
}

//: log c
FUNCTION T af_log(T z) { return af_make_complex_R(af_log_modulus(z), af_atan2_R(z.y, z.x)); }

//: log1p c
FUNCTION T af_log1p(T z) {
    const T sum = af_make_complex_R(1 + z.x, z.y);
    const bool rounded = z.x > K(-0.5) && af_is_moderate(z);
    return af_make_complex_R(rounded ? af_half_log1p(2 * z.x, z) : af_log_modulus(sum), af_atan2_R(sum.y, sum.x));
}

//: direction c
/* Shrinks an infinite number to parts of 0 or 1. In any other, a NaN part becomes 0. */
FUNCTION T af_direction(T z) {
    const bool wide = af_fabs_R(z.x) == INF, tall = af_fabs_R(z.y) == INF;
    if (wide || tall) return af_make_complex_R(af_copysign_R((R)wide, z.x), af_copysign_R((R)tall, z.y));
    return af_make_complex_R(z.x == z.x ? z.x : 0, z.y == z.y ? z.y : 0);
}

//: power c
FUNCTION T af_power(T a, T b) {
    const T one = af_make_complex_R(1, 0);
    if (b.x == 0 && b.y == 0) return one;
    if (a.x == 0 && a.y == 0) return b.x > 0 ? af_make_complex_R(0, 0) : af_make_complex_R(NAN, NAN);
    if (b.y == 0 && af_fabs_R(b.x) < 100 && b.x == af_floor_R(b.x)) { /* NumPy multiplies here */
        if (b.x == 1) return a;
        if (b.x == 2) return af_multiply(a, a);
        if (b.x == 3) return af_multiply(a, af_multiply(a, a));
        T result = one;
        for (int left = (int)af_fabs_R(b.x); left; left >>= 1, a = af_multiply(a, a))
            if (left & 1) result = af_multiply(result, a);
        return b.x < 0 ? af_divide(one, result) : result;
    }
    const T logarithm = af_log(a);
    T product = af_multiply(b, logarithm);
    const bool infinite = af_absolute(b) == INF || af_fabs_R(logarithm.x) == INF;
    if (infinite && product.x != product.x && product.y != product.y) { /* as C99 multiplies */
        product = af_multiply(af_direction(b), af_direction(logarithm));
        product = af_make_complex_R(INF * product.x, INF * product.y);
    }
    return af_exp(product);
}

//: times_sinh f
FUNCTION T af_times_sinh(T factor, T x) {
    if (af_fabs(x) < af_exp_limit()) return factor * af_sinh(x);
    return af_times_exp(x < 0 ? -factor : factor, K(0.5), af_fabs(x));
}

//: times_cosh f
FUNCTION T af_times_cosh(T factor, T x) {
    return af_fabs(x) < af_exp_limit() ? factor * af_cosh(x) : af_times_exp(factor, K(0.5), af_fabs(x));
}

//: sinh c
FUNCTION T af_sinh(T z) {
    if (!af_is_finite_R(z.y)) return af_make_complex_R(z.x == 0 ? z.x : af_fabs_R(z.x) == INF ? INF : NAN, NAN);
    return af_make_complex_R(af_times_sinh_R(af_cos_R(z.y), z.x), af_times_cosh_R(af_sin_R(z.y), z.x));
}

//: cosh c
FUNCTION T af_cosh(T z) {
    if (!af_is_finite_R(z.y)) return af_make_complex_R(af_fabs_R(z.x) == INF ? INF : NAN, z.x == 0 ? 0 : NAN);
    return af_make_complex_R(af_times_cosh_R(af_cos_R(z.y), z.x), af_times_sinh_R(af_sin_R(z.y), z.x));
}

//: tanh c
FUNCTION T af_tanh(T z) {
    const R size = af_fabs_R(z.x), unit = af_copysign_R(K(1.0), z.x);
    if (!af_is_finite_R(z.y) && size == INF) return af_make_complex_R(unit, af_copysign_R(K(0.0), z.y));
    if (!af_is_finite_R(z.y)) return af_make_complex_R(z.x == 0 ? z.x : NAN, NAN);
    const R cosine = af_cos_R(z.y), product = af_sin_R(z.y) * cosine;
    if (size > 22) return af_make_complex_R(unit, 4 * product * af_exp_R(-2 * size));
    const R rise = af_sinh_R(z.x), divisor = rise * rise + cosine * cosine;
    return af_make_complex_R(rise * af_cosh_R(z.x) / divisor, z.y == 0 ? z.y : product / divisor);
}

//: sin c
FUNCTION T af_sin(T z) { return af_swapped(af_sinh(af_swapped(z))); }

//: cos c
FUNCTION T af_cos(T z) { return af_cosh(af_make_complex_R(-z.y, z.x)); }

//: tan c
FUNCTION T af_tan(T z) { return af_swapped(af_tanh(af_swapped(z))); }

//: arc c
/* The inverse sine or cosine, from Kahan's formulas, in which nothing cancels. */
FUNCTION T af_arc(T z, bool cosine) {
    R angle, height;
    if (af_is_moderate(z)) {
        const T p = af_sqrt(af_make_complex_R(1 - z.x, -z.y)), q = af_sqrt(af_make_complex_R(1 + z.x, z.y));
        angle = cosine ? 2 * af_atan2_R(p.x, q.x) : af_atan2_R(z.x, p.x * q.x - p.y * q.y);
        height = af_asinh_R(p.x * q.y - p.y * q.x);
    } else {
        const R y = z.x == 0 ? 1 : af_fabs_R(z.y); /* on this axis even a NaN has an angle */
        angle = cosine ? af_atan2_R(y, z.x) : af_atan2_R(z.x, y);
        height = af_log_modulus(z) + af_log_two_R();
    }
    const R side = z.y == z.y ? z.y : 1; /* negating a NaN does not flip its sign on every GPU */
    return af_make_complex_R(angle, af_copysign_R(height, cosine ? -side : side));
}

//: asin c
FUNCTION T af_asin(T z) { return af_arc(z, 0); }

//: acos c
FUNCTION T af_acos(T z) { return af_arc(z, 1); }

//: asinh c
FUNCTION T af_asinh(T z) { return af_swapped(af_asin(af_swapped(z))); }

//: acosh c
FUNCTION T af_acosh(T z) {
    const T w = af_acos(z);
    return af_make_complex_R(af_fabs_R(w.y), af_copysign_R(w.x, z.y));
}

//: atanh c
FUNCTION T af_atanh(T z) {
    const R x = af_fabs_R(z.x), y = af_fabs_R(z.y);
    R real, angle;
    if (af_is_moderate(z)) {
        if (x == 1 && y < EPSILON) real = (af_log_two_R() - af_log_R(y)) / 2;
        else real = af_log1p_R(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
        angle = af_atan2_R(2 * y, (1 - x) * (1 + x) - y * y) / 2;
    } else {
        const R size = af_hypot_R(x / 2, y / 2);
        real = x == 0 || size == INF ? 0 : x / size / 4 / size;
        angle = y == y && (x == x || y == INF) ? af_half_pi_R() : NAN;
    }
    return af_make_complex_R(af_copysign_R(real, z.x), af_copysign_R(angle, z.y));
}

//: atan c
FUNCTION T af_atan(T z) { return af_swapped(af_atanh(af_swapped(z))); }
