/* Written by scripts/fit_polynomials.py. */

//: log_two_high f32
FUNCTION T af_log_two_high(void) { return K(0x1.62ep-1); }

//: log_two_low f32
FUNCTION T af_log_two_low(void) { return K(0x1.0bfbe8p-15); }

//: half_pi_high f32
FUNCTION T af_half_pi_high(void) { return K(0x1.921fb6p+0); }

//: half_pi_middle f32
FUNCTION T af_half_pi_middle(void) { return K(-0x1.777a5cp-25); }

//: half_pi_low f32
FUNCTION T af_half_pi_low(void) { return K(-0x1.ee59dap-50); }

//: exp_tail f32
FUNCTION T af_exp_tail(T x) {
    T sum = K(0x1.6d117cp-10);
    sum = sum * x + K(0x1.120be2p-7);
    sum = sum * x + K(0x1.555518p-5);
    sum = sum * x + K(0x1.5554dcp-3);
    sum = sum * x + K(0x1.p-1);
    return sum;
}

//: log_tail f32
FUNCTION T af_log_tail(T x) {
    T sum = K(0x1.2ee61p-2);
    sum = sum * x + K(0x1.997c3p-2);
    sum = sum * x + K(0x1.55555cp-1);
    return sum;
}

//: sin_tail f32
FUNCTION T af_sin_tail(T x) {
    T sum = K(0x1.6da8ecp-19);
    sum = sum * x + K(-0x1.a01366p-13);
    sum = sum * x + K(0x1.11110ep-7);
    sum = sum * x + K(-0x1.555556p-3);
    return sum;
}

//: cos_tail f32
FUNCTION T af_cos_tail(T x) {
    T sum = K(0x1.9bc2d4p-16);
    sum = sum * x + K(-0x1.6c12aap-10);
    sum = sum * x + K(0x1.555554p-5);
    return sum;
}

//: log_two_high f64
FUNCTION T af_log_two_high(void) { return K(0x1.62e42fefa4p-1); }

//: log_two_low f64
FUNCTION T af_log_two_low(void) { return K(-0x1.8432a1b0e2634p-43); }

//: half_pi_high f64
FUNCTION T af_half_pi_high(void) { return K(0x1.921fb54442d18p+0); }

//: half_pi_middle f64
FUNCTION T af_half_pi_middle(void) { return K(0x1.1a62633145c07p-54); }

//: half_pi_low f64
FUNCTION T af_half_pi_low(void) { return K(-0x1.f1976b7ed8fbcp-110); }

//: exp_tail f64
FUNCTION T af_exp_tail(T x) {
    T sum = K(0x1.1f7340dbc337ep-29);
    sum = sum * x + K(0x1.af4e554377204p-26);
    sum = sum * x + K(0x1.27e4db46cddd1p-22);
    sum = sum * x + K(0x1.71de01fdbf9cap-19);
    sum = sum * x + K(0x1.a01a01a6e1e2ap-16);
    sum = sum * x + K(0x1.a01a01abf85abp-13);
    sum = sum * x + K(0x1.6c16c16c162c3p-10);
    sum = sum * x + K(0x1.11111111100bep-7);
    sum = sum * x + K(0x1.5555555555556p-5);
    sum = sum * x + K(0x1.5555555555557p-3);
    sum = sum * x + K(0x1.p-1);
    return sum;
}

//: log_tail f64
FUNCTION T af_log_tail(T x) {
    T sum = K(0x1.2b584aae78a57p-3);
    sum = sum * x + K(0x1.39fe606542ddep-3);
    sum = sum * x + K(0x1.7462b4ab2ef6bp-3);
    sum = sum * x + K(0x1.c71c62e5800a1p-3);
    sum = sum * x + K(0x1.2492492df148dp-2);
    sum = sum * x + K(0x1.99999999952e2p-2);
    sum = sum * x + K(0x1.5555555555558p-1);
    return sum;
}

//: sin_tail f64
FUNCTION T af_sin_tail(T x) {
    T sum = K(-0x1.ab066192d3e8fp-41);
    sum = sum * x + K(0x1.612161267019ep-33);
    sum = sum * x + K(-0x1.ae6453ecab5c4p-26);
    sum = sum * x + K(0x1.71de3a544a6cep-19);
    sum = sum * x + K(-0x1.a01a01a01988p-13);
    sum = sum * x + K(0x1.111111111111p-7);
    sum = sum * x + K(-0x1.5555555555555p-3);
    return sum;
}

//: cos_tail f64
FUNCTION T af_cos_tail(T x) {
    T sum = K(-0x1.906dbf4fda044p-37);
    sum = sum * x + K(0x1.1eeb52a201da3p-29);
    sum = sum * x + K(-0x1.27e4fa0241f7cp-22);
    sum = sum * x + K(0x1.a01a019f3dde1p-16);
    sum = sum * x + K(-0x1.6c16c16c1691fp-10);
    sum = sum * x + K(0x1.5555555555555p-5);
    return sum;
}
