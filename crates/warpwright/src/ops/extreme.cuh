// The order of values in pooling and reductions: NaN wins, and -0 is below +0.
#pragma once
#include "pixel.cuh"

template <bool FIRST, class A, class B> struct Choose { typedef A Type; };
template <class A, class B> struct Choose<false, A, B> { typedef B Type; };

INLINE i32 bits(i32 value) { return value; }
INLINE i32 bits(f32 value) { return __float_as_int(value); }
INLINE i64 bits(f64 value) { return __double_as_longlong(value); }

// Of two values, the greater if MAX and else the lesser. Every NaN result of one type has the same bits.
// None of them branches, so a kernel may apply them to undefined values whose results it drops.
template <bool MAX> INLINE i32 extreme(i32 a, i32 b) { return MAX ? max(a, b) : min(a, b); }

template <bool MAX> INLINE f32 extreme(f32 a, f32 b) {
    f32 result;
#if __CUDA_ARCH__ >= 800
    if constexpr (MAX) asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    else asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
#else
    result = MAX ? fmaxf(a, b) : fminf(a, b);
    asm("{ .reg .pred is_nan; setp.nan.f32 is_nan, %1, %2; selp.f32 %0, 0f7fffffff, %0, is_nan; }"
        : "+f"(result) : "f"(a), "f"(b));
#endif
    return result;
}

template <bool MAX> INLINE f64 extreme(f64 a, f64 b) {
    f64 result;
    if constexpr (MAX) asm("max.f64 %0, %1, %2;" : "=d"(result) : "d"(a), "d"(b));
    else asm("min.f64 %0, %1, %2;" : "=d"(result) : "d"(a), "d"(b));
    asm("{ .reg .pred is_nan; setp.nan.f64 is_nan, %1, %2; selp.f64 %0, 0d7fffffffffffffff, %0, is_nan; }"
        : "+d"(result) : "d"(a), "d"(b));
    return result;
}

// The value that every other one goes beyond.
template <bool MAX, class Held> INLINE Held neutral() {
    if constexpr (same_type<Held, i32>) return MAX ? -2147483647 - 1 : 2147483647;
    else return __int_as_float(MAX ? 0xff800000 : 0x7f800000);
}
