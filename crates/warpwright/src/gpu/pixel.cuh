// Types and conversions that every kernel shares. NVRTC has no standard headers, and none are used.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned int u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };

#define INLINE __device__ __forceinline__

template <class A, class B> constexpr bool same_type = false;
template <class A> constexpr bool same_type<A, A> = true;
template <class T> constexpr bool is_float = same_type<T, f16> || same_type<T, f32> || same_type<T, f64>;

// The first call of a kernel that is `starting_early`. It also lets the next such launch be set up.
INLINE void await_earlier_launches() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// `Grid` in Rust. Coordinates are those of the whole image, even when only a strip of it is in memory.
struct Image {
    char* origin;
    i64 image_pitch, plane_pitch, row_pitch;
    i32 height, width;

    template <class T> INLINE T* row(i32 image, i32 plane, i32 y) const {
        return reinterpret_cast<T*>(origin + image * image_pitch + plane * plane_pitch + y * row_pitch);
    }
};

// `Region` in Rust: the output pixels of one launch.
struct Region {
    i32 first_image, images, first_row, rows, first_column, columns;
};

// N values that move in accesses of up to 16 bytes. Their size must be a power of two.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    T values[N];
    INLINE T& operator[](int index) { return values[index]; }
    INLINE const T& operator[](int index) const { return values[index]; }
};

// Rounds to nearest even. Integers saturate and take NaN as zero. Anything to f16 goes through f32.
template <class To, class From> INLINE To convert(From value) {
    if constexpr (same_type<To, From>) {
        return value;
    } else if constexpr (same_type<From, f16>) {
        f32 wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
        return convert<To>(wide);
    } else if constexpr (same_type<To, f16>) {
        f16 narrow;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(static_cast<f32>(value)));
        return narrow;
    } else if constexpr (is_float<To>) {
        return static_cast<To>(value);
    } else {
        i32 whole;
        if constexpr (same_type<From, f32>) {
            whole = __float2int_rn(value);
        } else if constexpr (same_type<From, f64>) {
            // From f64 the hardware turns NaN into the least integer.
            whole = value == value ? __double2int_rn(value) : 0;
        } else {
            whole = value;
        }
        if constexpr (same_type<To, u8>) return min(max(whole, 0), 255);
        else if constexpr (same_type<To, u16>) return min(max(whole, 0), 65535);
        else if constexpr (same_type<To, i16>) return min(max(whole, -32768), 32767);
        else return whole;
    }
}
