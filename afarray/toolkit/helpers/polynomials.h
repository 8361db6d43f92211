/* Written by scripts/fit_polynomials.py. */

//: erfinv_near f32
FUNCTION T af_erfinv_near(T x) {
    x -= K(0x1.4p+1);
    T sum = K(-0x1.32e60ep-27);
    sum = sum * x + K(0x1.90e8acp-26);
    sum = sum * x + K(0x1.f6a6f8p-22);
    sum = sum * x + K(-0x1.d0edap-19);
    sum = sum * x + K(-0x1.4db186p-18);
    sum = sum * x + K(0x1.c9e97p-13);
    sum = sum * x + K(-0x1.48650cp-10);
    sum = sum * x + K(-0x1.11c506p-8);
    sum = sum * x + K(0x1.f91e8ap-3);
    sum = sum * x + K(0x1.805c5ep+0);
    return sum;
}

//: erfinv_middle f32
FUNCTION T af_erfinv_middle(T x) {
    x -= K(0x1.9p+1);
    T sum = K(0x1.0f0a24p-13);
    sum = sum * x + K(-0x1.6e03ecp-13);
    sum = sum * x + K(-0x1.52fac4p-12);
    sum = sum * x + K(0x1.57e938p-10);
    sum = sum * x + K(-0x1.4a6a4ep-9);
    sum = sum * x + K(0x1.ef9684p-9);
    sum = sum * x + K(-0x1.5b692p-8);
    sum = sum * x + K(0x1.cdf90ap-8);
    sum = sum * x + K(0x1.00f3b6p+0);
    sum = sum * x + K(0x1.7aaa3cp+1);
    return sum;
}

//: erfinv_far f32
FUNCTION T af_erfinv_far(T x) {
    x -= K(0x1.ep+1);
    T sum = K(-0x1.2c25a8p-19);
    sum = sum * x + K(0x1.f6becep-17);
    sum = sum * x + K(-0x1.ebc43cp-15);
    sum = sum * x + K(0x1.6c6ffep-14);
    sum = sum * x + K(0x1.2a4f02p-11);
    sum = sum * x + K(-0x1.2af184p-8);
    sum = sum * x + K(0x1.e8a46cp-7);
    sum = sum * x + K(0x1.f5621p-1);
    return sum;
}

//: digamma_root_high f32
FUNCTION T af_digamma_root_high(void) { return K(0x1.762d86p+0); }

//: digamma_root_low f32
FUNCTION T af_digamma_root_low(void) { return K(0x1.ab5f2p-27); }

//: digamma_slope f32
FUNCTION T af_digamma_slope(T x) {
    x -= K(0x1.8p+0);
    T sum = K(0x1.65418ap-7);
    sum = sum * x + K(-0x1.0c43fp-6);
    sum = sum * x + K(0x1.186978p-6);
    sum = sum * x + K(-0x1.a67e08p-6);
    sum = sum * x + K(0x1.4ea4b8p-5);
    sum = sum * x + K(-0x1.fc5cd2p-5);
    sum = sum * x + K(0x1.850eaap-4);
    sum = sum * x + K(-0x1.2febbep-3);
    sum = sum * x + K(0x1.eca19p-3);
    sum = sum * x + K(-0x1.b1cb68p-2);
    sum = sum * x + K(0x1.e6f0ccp-1);
    return sum;
}

//: erfinv_near f64
FUNCTION T af_erfinv_near(T x) {
    x -= K(0x1.4p+1);
    T sum = K(0x1.847e944433021p-63);
    sum = sum * x + K(0x1.7692a18a39c86p-59);
    sum = sum * x + K(-0x1.eb8684d3967aap-56);
    sum = sum * x + K(-0x1.d3896566661f1p-54);
    sum = sum * x + K(0x1.10f9a3abd03bcp-49);
    sum = sum * x + K(-0x1.c9dd7964db247p-49);
    sum = sum * x + K(-0x1.56c08cc65ee02p-44);
    sum = sum * x + K(0x1.2e67836f4afd5p-41);
    sum = sum * x + K(0x1.008e1e14bcf63p-40);
    sum = sum * x + K(-0x1.11a0e5e08c336p-35);
    sum = sum * x + K(0x1.0704eb5764939p-33);
    sum = sum * x + K(0x1.f2cd342e3526fp-31);
    sum = sum * x + K(-0x1.752fdb81693a7p-27);
    sum = sum * x + K(0x1.ccff528c03084p-27);
    sum = sum * x + K(0x1.01037e3d97bd8p-21);
    sum = sum * x + K(-0x1.ca9227b0a062dp-19);
    sum = sum * x + K(-0x1.4f47fe73684ebp-18);
    sum = sum * x + K(0x1.c9b437ed0080cp-13);
    sum = sum * x + K(-0x1.4863cdfb61517p-10);
    sum = sum * x + K(-0x1.11c3c302dfafp-8);
    sum = sum * x + K(0x1.f91e8993f0d14p-3);
    sum = sum * x + K(0x1.805c5cfcedef5p+0);
    return sum;
}

//: erfinv_middle f64
FUNCTION T af_erfinv_middle(T x) {
    x -= K(0x1.08p+2);
    T sum = K(-0x1.b8244035f4a75p-54);
    sum = sum * x + K(-0x1.195346d512c9dp-52);
    sum = sum * x + K(0x1.94184611f0024p-48);
    sum = sum * x + K(-0x1.4a880efc59a0ep-48);
    sum = sum * x + K(-0x1.7c6c7e49d3165p-44);
    sum = sum * x + K(0x1.995d7520d363ep-43);
    sum = sum * x + K(0x1.991bc50475a37p-42);
    sum = sum * x + K(-0x1.4adc9bfbb801p-40);
    sum = sum * x + K(0x1.c23254cdd16b1p-46);
    sum = sum * x + K(-0x1.094aecd79aaabp-38);
    sum = sum * x + K(0x1.d715f1f97df14p-36);
    sum = sum * x + K(-0x1.eef40af5dc3c9p-37);
    sum = sum * x + K(-0x1.1890091393f84p-32);
    sum = sum * x + K(0x1.1d058096c29c1p-30);
    sum = sum * x + K(-0x1.eccf7f62cb37dp-30);
    sum = sum * x + K(-0x1.549780efb61d5p-30);
    sum = sum * x + K(0x1.3974348fffd06p-26);
    sum = sum * x + K(-0x1.032a76b5fd3aep-24);
    sum = sum * x + K(0x1.bc824f2fd2358p-24);
    sum = sum * x + K(-0x1.33bdf13ab8f2bp-28);
    sum = sum * x + K(-0x1.40deca527e4fcp-21);
    sum = sum * x + K(0x1.30edde6b860cdp-19);
    sum = sum * x + K(-0x1.7476fcd6d16abp-18);
    sum = sum * x + K(0x1.6522dbdeac86p-17);
    sum = sum * x + K(-0x1.316990561d3d1p-16);
    sum = sum * x + K(0x1.1dab9c320af11p-15);
    sum = sum * x + K(-0x1.648129cd4ed1cp-14);
    sum = sum * x + K(0x1.0ef3e3cf8cc0ap-12);
    sum = sum * x + K(-0x1.7c1c7d903c052p-11);
    sum = sum * x + K(0x1.f8566f86c24d1p-11);
    sum = sum * x + K(0x1.028046f39debap+0);
    sum = sum * x + K(0x1.fba583002d7bbp+1);
    return sum;
}

//: erfinv_far f64
FUNCTION T af_erfinv_far(T x) {
    x -= K(0x1.48p+2);
    T sum = K(-0x1.a1c2b663bb8bcp-48);
    sum = sum * x + K(0x1.220312d04ecb5p-46);
    sum = sum * x + K(0x1.d716f333b47fbp-44);
    sum = sum * x + K(-0x1.5c3ec30cda6a2p-40);
    sum = sum * x + K(0x1.2a6dff4039679p-37);
    sum = sum * x + K(-0x1.6d1e54a47e302p-35);
    sum = sum * x + K(0x1.b0477bfeadb5p-34);
    sum = sum * x + K(0x1.69d82dabfccfbp-31);
    sum = sum * x + K(-0x1.83d4028698189p-27);
    sum = sum * x + K(0x1.98ebdeb3e2221p-24);
    sum = sum * x + K(-0x1.2b0aa56407b37p-21);
    sum = sum * x + K(0x1.15bb8dbbedcd2p-19);
    sum = sum * x + K(-0x1.4301856203369p-21);
    sum = sum * x + K(-0x1.e266bf12689cep-15);
    sum = sum * x + K(0x1.f1525c5e2908dp-12);
    sum = sum * x + K(-0x1.1af6ccfc0d99p-9);
    sum = sum * x + K(0x1.7bb4ef0fcfe45p-8);
    sum = sum * x + K(0x1.fc46b1defe463p-1);
    return sum;
}

//: digamma_root_high f64
FUNCTION T af_digamma_root_high(void) { return K(0x1.762d86356be3fp+0); }

//: digamma_root_low f64
FUNCTION T af_digamma_root_low(void) { return K(0x1.b86a722197829p-54); }

//: digamma_slope f64
FUNCTION T af_digamma_slope(T x) {
    x -= K(0x1.8p+0);
    T sum = K(-0x1.6b107f71aa124p-13);
    sum = sum * x + K(0x1.104c9d0897b58p-12);
    sum = sum * x + K(-0x1.3db05b36d9a48p-13);
    sum = sum * x + K(0x1.dc8ae08af0fc4p-13);
    sum = sum * x + K(-0x1.f99f529bd0771p-12);
    sum = sum * x + K(0x1.7b3b41b0b38cdp-11);
    sum = sum * x + K(-0x1.1002aaf6255f5p-10);
    sum = sum * x + K(0x1.980fc9c9f0be8p-10);
    sum = sum * x + K(-0x1.33661f9073563p-9);
    sum = sum * x + K(0x1.cd3e42d157015p-9);
    sum = sum * x + K(-0x1.5a071c746535bp-8);
    sum = sum * x + K(0x1.03c00801ba958p-7);
    sum = sum * x + K(-0x1.86355f6f68797p-7);
    sum = sum * x + K(0x1.256475e5ac975p-6);
    sum = sum * x + K(-0x1.b9f8b1367959dp-6);
    sum = sum * x + K(0x1.4de9aa05d3418p-5);
    sum = sum * x + K(-0x1.fb442029cdbf4p-5);
    sum = sum * x + K(0x1.8512e5905d18p-4);
    sum = sum * x + K(-0x1.2feeeb98a7cd8p-3);
    sum = sum * x + K(0x1.eca189b8e6da1p-3);
    sum = sum * x + K(-0x1.b1cb63005ee97p-2);
    sum = sum * x + K(0x1.e6f0cbb873617p-1);
    return sum;
}
