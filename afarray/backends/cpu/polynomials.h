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

//: long_log_tail f32
FUNCTION T af_long_log_tail(T x) {
    T sum = K(0x1.d806b4p-3);
    sum = sum * x + K(0x1.247a32p-2);
    sum = sum * x + K(0x1.9999a4p-2);
    return sum;
}

//: atan_tail f32
FUNCTION T af_atan_tail(T x) {
    T sum = K(0x1.5a2b0ep-5);
    sum = sum * x + K(-0x1.51538ap-4);
    sum = sum * x + K(0x1.c2d782p-4);
    sum = sum * x + K(-0x1.247348p-3);
    sum = sum * x + K(0x1.9998f2p-3);
    sum = sum * x + K(-0x1.555556p-2);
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

//: erf_near f32
FUNCTION T af_erf_near(T x) {
    x -= K(0x1.p-1);
    T sum = K(0x1.4a569p-14);
    sum = sum * x + K(-0x1.287012p-11);
    sum = sum * x + K(0x1.c828b2p-9);
    sum = sum * x + K(-0x1.2b8df4p-6);
    sum = sum * x + K(0x1.454368p-4);
    sum = sum * x + K(-0x1.1fd164p-2);
    sum = sum * x + K(-0x1.1ae14ep-5);
    return sum;
}

//: erf_far f32
FUNCTION T af_erf_far(T x) {
    x -= K(0x1.4p+1);
    T sum = K(0x1.d12f08p-23);
    sum = sum * x + K(0x1.26197ep-20);
    sum = sum * x + K(-0x1.1fbd86p-16);
    sum = sum * x + K(0x1.f8056ep-14);
    sum = sum * x + K(-0x1.78cd36p-11);
    sum = sum * x + K(0x1.03a7e4p-8);
    sum = sum * x + K(-0x1.5435dp-6);
    sum = sum * x + K(-0x1.c8b1d4p-1);
    sum = sum * x + K(-0x1.8fb57ep+1);
    return sum;
}

//: erfc_scaled f32
FUNCTION T af_erfc_scaled(T x) {
    x -= K(0x1.8p-2);
    T sum = K(-0x1.1d9068p-2);
    sum = sum * x + K(-0x1.b3bc5p-5);
    sum = sum * x + K(0x1.89b59ap-1);
    sum = sum * x + K(-0x1.603adep-2);
    sum = sum * x + K(-0x1.890e3ep+0);
    sum = sum * x + K(0x1.af4ap+1);
    sum = sum * x + K(-0x1.d2616p+1);
    sum = sum * x + K(0x1.3272dap+1);
    sum = sum * x + K(-0x1.9cee96p-1);
    sum = sum * x + K(-0x1.41f238p-3);
    sum = sum * x + K(0x1.48084ap+0);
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

//: long_log_tail f64
FUNCTION T af_long_log_tail(T x) {
    T sum = K(0x1.e02d197c00c78p-4);
    sum = sum * x + K(0x1.df7ce9a6bcccbp-4);
    sum = sum * x + K(0x1.1118c74823a2ep-3);
    sum = sum * x + K(0x1.3b1395d4f9e5fp-3);
    sum = sum * x + K(0x1.745d177a8f2p-3);
    sum = sum * x + K(0x1.c71c71c6eaa8dp-3);
    sum = sum * x + K(0x1.2492492492521p-2);
    sum = sum * x + K(0x1.999999999999ap-2);
    return sum;
}

//: atan_tail f64
FUNCTION T af_atan_tail(T x) {
    T sum = K(-0x1.2dfbaab9786efp-7);
    sum = sum * x + K(0x1.99b4e0c058248p-6);
    sum = sum * x + K(-0x1.37d750492dd9bp-5);
    sum = sum * x + K(0x1.7b20b751c966ap-5);
    sum = sum * x + K(-0x1.ad44da04adea3p-5);
    sum = sum * x + K(0x1.e1a7b2562efc5p-5);
    sum = sum * x + K(-0x1.110ea50256abfp-4);
    sum = sum * x + K(0x1.3b138e6372dcap-4);
    sum = sum * x + K(-0x1.745d16026efd7p-4);
    sum = sum * x + K(0x1.c71c71c01b24cp-4);
    sum = sum * x + K(-0x1.2492492488296p-3);
    sum = sum * x + K(0x1.99999999998e1p-3);
    sum = sum * x + K(-0x1.5555555555555p-2);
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

//: erf_near f64
FUNCTION T af_erf_near(T x) {
    x -= K(0x1.p-1);
    T sum = K(0x1.05ffd737fb32ep-34);
    sum = sum * x + K(-0x1.acbabce2865e7p-31);
    sum = sum * x + K(0x1.428e938efe043p-27);
    sum = sum * x + K(-0x1.bf8d2c72b9b8cp-24);
    sum = sum * x + K(0x1.1ad5edf90dd8p-20);
    sum = sum * x + K(-0x1.429e93e668f24p-17);
    sum = sum * x + K(0x1.486638bc9befep-14);
    sum = sum * x + K(-0x1.263991b802ee6p-11);
    sum = sum * x + K(0x1.c82aa249df46p-9);
    sum = sum * x + K(-0x1.2b902b7b2f28ep-6);
    sum = sum * x + K(0x1.454368017b042p-4);
    sum = sum * x + K(-0x1.1fd16292151fdp-2);
    sum = sum * x + K(-0x1.1ae14dc34815ap-5);
    return sum;
}

//: erf_far f64
FUNCTION T af_erf_far(T x) {
    x -= K(0x1.cp+1);
    T sum = K(0x1.16a808a62009ep-62);
    sum = sum * x + K(-0x1.b0b531b2324c8p-58);
    sum = sum * x + K(0x1.900d7be16fae1p-55);
    sum = sum * x + K(-0x1.330c22364e7f5p-53);
    sum = sum * x + K(0x1.c776b192b0c52p-53);
    sum = sum * x + K(-0x1.44183761a8d13p-53);
    sum = sum * x + K(-0x1.b9b001861d566p-48);
    sum = sum * x + K(0x1.8e81b0a4967c4p-44);
    sum = sum * x + K(-0x1.93bfcd8fa10a7p-41);
    sum = sum * x + K(0x1.4146d86bbc186p-38);
    sum = sum * x + K(-0x1.b9adb1523460cp-36);
    sum = sum * x + K(0x1.04a373634dc33p-33);
    sum = sum * x + K(-0x1.e38abe309ee7cp-32);
    sum = sum * x + K(0x1.a4320864046f4p-31);
    sum = sum * x + K(0x1.d7314edbc8dc1p-28);
    sum = sum * x + K(-0x1.c1a5b6aa73936p-24);
    sum = sum * x + K(0x1.ff1eaf15d6cafp-21);
    sum = sum * x + K(-0x1.e4a381e064ee2p-18);
    sum = sum * x + K(0x1.a098df8d649b4p-15);
    sum = sum * x + K(-0x1.50b6d3d1d2205p-12);
    sum = sum * x + K(0x1.05d411a26e463p-9);
    sum = sum * x + K(-0x1.90558f0307b13p-7);
    sum = sum * x + K(-0x1.d91593d0afa96p-1);
    sum = sum * x + K(-0x1.020e55e613a1bp+2);
    return sum;
}

//: erfc_scaled f64
FUNCTION T af_erfc_scaled(T x) {
    x -= K(0x1.p-1);
    T sum = K(-0x1.2354ce0e14f4dp-6);
    sum = sum * x + K(-0x1.266e8bf07112ep-6);
    sum = sum * x + K(0x1.1b336940afad7p-5);
    sum = sum * x + K(0x1.8b818e4809a28p-5);
    sum = sum * x + K(-0x1.198e4d1d382f5p-5);
    sum = sum * x + K(-0x1.44f9c9feb0857p-4);
    sum = sum * x + K(0x1.76a136ce8ebbfp-6);
    sum = sum * x + K(0x1.d0f64807121cp-4);
    sum = sum * x + K(-0x1.8691134c8d19fp-7);
    sum = sum * x + K(-0x1.512adc37966c1p-3);
    sum = sum * x + K(0x1.4c0f968c52733p-6);
    sum = sum * x + K(0x1.065993bc8af2p-2);
    sum = sum * x + K(-0x1.b9121fd0aeb38p-4);
    sum = sum * x + K(-0x1.98db49041c172p-2);
    sum = sum * x + K(0x1.ef1bdc6efed7fp-2);
    sum = sum * x + K(0x1.4b884e066d362p-2);
    sum = sum * x + K(-0x1.8574c40a830e2p+0);
    sum = sum * x + K(0x1.17ca2878119f3p+1);
    sum = sum * x + K(-0x1.e88b803a4d595p+0);
    sum = sum * x + K(0x1.098366a5b3edep+0);
    sum = sum * x + K(-0x1.85a15c58aa329p-3);
    sum = sum * x + K(-0x1.15c084bb9e8e1p-2);
    sum = sum * x + K(0x1.40c522d7e4987p+0);
    return sum;
}
