/* Complex numbers for every dialect. Each has its parts in the fields x and y. */

//: make_complex f32
FUNCTION c64 af_make_complex(f32 x, f32 y) { c64 z; z.x = x; z.y = y; return z; }

//: make_complex f64
FUNCTION c128 af_make_complex(f64 x, f64 y) { c128 z; z.x = x; z.y = y; return z; }

//: add c
FUNCTION T af_add(T a, T b) { return af_make_complex_R(a.x + b.x, a.y + b.y); }

//: subtract c
FUNCTION T af_subtract(T a, T b) { return af_make_complex_R(a.x - b.x, a.y - b.y); }

//: negative c
FUNCTION T af_negative(T a) { return af_make_complex_R(-a.x, -a.y); }

//: multiply c
FUNCTION T af_multiply(T a, T b) {
    return af_make_complex_R(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

//: multiply_add c
FUNCTION T af_multiply_add(T a, T b, T c) { return af_add(af_multiply(a, b), c); }

//: divide c
/* Smith's method, which squares nothing and so does not overflow early. */
FUNCTION T af_divide(T a, T b) {
    if (b.x == 0 && b.y == 0) return af_make_complex_R(a.x / af_fabs_R(b.x), a.y / af_fabs_R(b.y));
    if (af_fabs_R(b.x) >= af_fabs_R(b.y)) {
        const R ratio = b.y / b.x, scale = 1 / (b.x + b.y * ratio);
        return af_make_complex_R((a.x + a.y * ratio) * scale, (a.y - a.x * ratio) * scale);
    }
    const R ratio = b.x / b.y, scale = 1 / (b.y + b.x * ratio);
    return af_make_complex_R((a.x * ratio + a.y) * scale, (a.y * ratio - a.x) * scale);
}

//: absolute c
FUNCTION R af_absolute(T a) { return af_hypot_R(a.x, a.y); }

//: equal c
FUNCTION bool af_equal(T a, T b) { return a.x == b.x && a.y == b.y; }

//: not_equal c
FUNCTION bool af_not_equal(T a, T b) { return !af_equal(a, b); }

//: less c
/* NumPy orders complex numbers by their real parts, then by their imaginary ones. */
FUNCTION bool af_less(T a, T b) {
    return (a.x < b.x && a.y == a.y && b.y == b.y) || (a.x == b.x && a.y < b.y);
}

//: less_equal c
FUNCTION bool af_less_equal(T a, T b) { return af_less(a, b) || af_equal(a, b); }

//: beats_maximum c
FUNCTION bool af_beats_maximum(T a, T best) { return !af_less_equal(a, best) && af_equal(best, best); }

//: beats_minimum c
FUNCTION bool af_beats_minimum(T a, T best) { return !af_less_equal(best, a) && af_equal(best, best); }

//: maximum c
FUNCTION T af_maximum(T a, T b) { return af_beats_maximum(b, a) ? b : a; }

//: minimum c
FUNCTION T af_minimum(T a, T b) { return af_beats_minimum(b, a) ? b : a; }
