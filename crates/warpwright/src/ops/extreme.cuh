// The order of values in pooling and reductions: NaN wins, and -0 is below +0.
#pragma once
#include "pixel.cuh"

template <bool FIRST, class A, class B> struct Choose { typedef A Type; };
template <class A, class B> struct Choose<false, A, B> { typedef B Type; };

INLINE i32 bits(i32 value) { return value; }
INLINE i32 bits(f32 value) { return __float_as_int(value); }
INLINE i64 bits(f64 value) { return __double_as_longlong(value); }

// Of two values, the greater if MAX and else the lesser. Every NaN result of one type has the same bits.
template <bool MAX> INLINE i32 extreme(i32 a, i32 b) { return MAX ? max(a, b) : min(a, b); }

template <bool MAX> INLINE f32 extreme(f32 a, f32 b) {
#if __CUDA_ARCH__ >= 800
    f32 result;
    if constexpr (MAX) asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    else asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
#else
    return a != a || b != b ? __int_as_float(0x7fffffff) : MAX ? fmaxf(a, b) : fminf(a, b);
#endif
}

template <bool MAX> INLINE f64 extreme(f64 a, f64 b) {
    if (a != a || b != b) return __longlong_as_double(0x7fffffffffffffff);
    if (a == b) return __longlong_as_double(MAX ? bits(a) & bits(b) : bits(a) | bits(b));
    return (a > b) == MAX ? a : b;
}

// The value that every other one goes beyond.
template <bool MAX, class Held> INLINE Held neutral() {
    if constexpr (same_type<Held, i32>) return MAX ? -2147483647 - 1 : 2147483647;
    else return __int_as_float(MAX ? 0xff800000 : 0x7f800000);
}
