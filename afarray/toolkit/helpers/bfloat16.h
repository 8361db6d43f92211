/* A bfloat16 is the high half of a float32. */

//: from_bfloat16 u16
FUNCTION f32 af_from_bfloat16(u16 bits) { return af_from_bits_f32((u32)bits << 16); }

//: to_bfloat16 f32
/* To the nearest, and a tie to even. Rounding a NaN could carry it into an infinity or a zero. */
FUNCTION u16 af_to_bfloat16(f32 x) {
    const u32 bits = af_to_bits(x);
    const u32 rounded = x != x ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1);
    return (u16)(rounded >> 16); /* apart from the choice, or gcc packs what it next unpacks */
}
