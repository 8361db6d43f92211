/* C, as gcc and clang take it. It includes no header, because reading one doubles a compile. */

//: prelude
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef float f32;
#define bool _Bool
#define FUNCTION static inline __attribute__((always_inline))
#define TASKS static __attribute__((noinline)) void
#define GLOBAL
#define RESTRICT __restrict__
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

//: type f64
typedef double f64;

//: type c64
typedef struct { float x, y; } c64;

//: type c128
typedef struct { double x, y; } c128;
