/* The special functions that maths libraries lack. */

//: erfinv_ratio f
/* erfinv(x) / x, as a function of w = -log(1 - x^2). */
FUNCTION T af_erfinv_ratio(T w) { return w < 5 ? af_erfinv_near(w) : af_erfinv_middle(af_sqrt(w)); }

//: erfinv f
FUNCTION T af_erfinv(T x) {
    const T w = -af_log((1 - x) * (1 + x));
    return x * (w == INF ? w : af_erfinv_ratio(w));
}

//: erfcinv f
FUNCTION T af_erfcinv(T x) {
    const T w = -af_log(x * (2 - x));
    const T inner = af_erfinv_ratio(w), outer = af_sqrt(w) * af_erfinv_far(af_log(w));
    return (1 - x) * (w == INF ? w : w < (BITS == 32 ? 16 : 37) ? inner : outer);
}

//: positive_digamma f
FUNCTION T af_positive_digamma(T x) {
    if (!(x < 10)) { /* Stirling's series, whose coefficients are B(2k) / 2k */
        const T z = 1 / (x * x);
        T sum = K(691.0) / 32760 - z / 12;
        sum = K(1.0) / 132 - z * sum;
        sum = K(1.0) / 240 - z * sum;
        sum = K(1.0) / 252 - z * sum;
        sum = K(1.0) / 120 - z * sum;
        sum = K(1.0) / 12 - z * sum;
        return af_log(x) - (K(0.5) / x + z * sum);
    }
    T steps = 0;
    if (x < 1) {
        steps = -1 / x;
        x += 1;
    }
    while (x > 2) {
        x -= 1;
        steps += 1 / x;
    }
    return steps + (x - af_digamma_root_high() - af_digamma_root_low()) * af_digamma_slope(x);
}

//: digamma f
FUNCTION T af_digamma(T x) {
    if (x == 0) return -1 / x;
    if (!(x < 0)) return af_positive_digamma(x);
    const T pi = K(3.14159265358979323846), part = x - af_rint(x), size = af_fabs(part);
    if (!(size > 0)) return NAN;
    const T cotangent = size > K(0.25) ? af_tan(pi * (K(0.5) - size)) : 1 / af_tan(pi * size);
    return af_positive_digamma(1 - x) - pi * af_copysign(cotangent, part);
}

//: power_sum f
/* n! times the sum of (x + k)^-(n + 1) over k from 0, for positive x and n. The terms are taken
   relative to the first, so that neither factor overflows alone. */
FUNCTION T af_power_sum(T n, T x) {
    if (x == INF) return 0;
    const T s = n + 1;
    const int direct = BITS == 32 ? 6 : 16;
    /* Euler and Maclaurin's formula gives the tail. Its coefficients are B(2k) / (2k)!. */
    const T end = x + direct, z = 1 / (end * end);
    T sum = K(-691.0) / K(1307674368000.0) + (s + 11) * (s + 12) * z / K(74724249600.0);
    sum = K(1.0) / K(47900160.0) + (s + 9) * (s + 10) * z * sum;
    sum = K(-1.0) / 1209600 + (s + 7) * (s + 8) * z * sum;
    sum = K(1.0) / 30240 + (s + 5) * (s + 6) * z * sum;
    sum = K(-1.0) / 720 + (s + 3) * (s + 4) * z * sum;
    sum = K(1.0) / 12 + (s + 1) * (s + 2) * z * sum;
    T weight = end / n + K(0.5) + s / end * sum, total = 0;
    for (int k = direct; k > 0; k--, weight = 1) total += weight * af_exp(-s * af_log1p(k / x));
    total = (total + 1) / x;
    if (n > 64) return af_exp(af_lgamma(s) - n * af_log(x) + af_log(total));
    for (int k = 1; k <= n; k++) total *= k / x;
    return total;
}

//: polygamma f
FUNCTION T af_polygamma(T n, T x) {
    if (!(n >= 0 && n - af_floor(n) == 0) || x != x) return NAN;
    if (n == 0) return af_digamma(x);
    const T parity = af_floor(n / 2) == n / 2 ? -1 : 1, below = af_floor(x);
    if (x > 0) return parity * af_power_sum(n, x);
    if (x == below) return parity * INF;
    /* The terms left of zero are the difference of two sums that start right of it. */
    const T left = af_power_sum(n, below + 1 - x) - af_power_sum(n, 1 - x);
    return parity * af_power_sum(n, x - below) + left;
}
