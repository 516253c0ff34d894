// The inputs of each output along one axis, and their weights in SUM: f32, f64, or i32 for Pillow's fixed point.
// `Taps` walks through an output's weights. This follows `axis.rs`.
#pragma once
#include "pixel.cuh"

constexpr int FRACTION_BITS = 22;

struct alignas(8) Window { i32 first, count; };

// Hides where a value came from. The compiler would otherwise give each step of an unrolled loop a counter of its own,
// or work each address out afresh, which costs more registers and instructions than one addition.
INLINE u32 opaque(u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}

template <class T> INLINE const T* opaque(const T* pointer) {
    asm volatile("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

#if TABULATED

// What `weights.cu` wrote. It has the first weight of every output, then the second, and so on.
struct Axis {
    Window* windows;
    SUM* weights;
    i64 outputs;

    struct Taps : Window {
        const SUM* weights;
        u32 outputs;

        INLINE SUM weight() const { return *weights; }
        INLINE void advance(i32 taps = 1) { weights = opaque(weights + i64(taps) * outputs); }
    };

    INLINE Taps taps(i32 output) const { return {windows[output], weights + output, u32(outputs)}; }
};

#else

// A trapezoid. PLACE is i32, or i64 if positions on the axis need it.
struct Axis {
    // Of an input pixel's width, in units of 2^-64 and rounded down.
    u64 reciprocal;
    u32 half_input, half_output, reach, cap, first_output, inputs, skipped;
    f32 unit;

    struct Taps : Window {
        u32 distance, step, reach, cap;
        f32 unit;

        INLINE u32 whole_weight() const { return min(reach - abs(i32(distance)), cap); }
        INLINE SUM weight() const { return SUM(whole_weight()) * unit; }
        INLINE void advance() { distance = opaque(distance + step); }
    };

    INLINE u32 nearest_edge(PLACE place) const {
        const PLACE shifted = max(place + PLACE(half_input), PLACE(0));
        // It falls short by one at most.
        const u32 quotient = sizeof(PLACE) == 4 ? __umulhi(shifted, reciprocal >> 32) : __umul64hi(shifted, reciprocal);
        return quotient + (u32(shifted) - quotient * 2 * half_input >= 2 * half_input);
    }

    INLINE Taps taps(i32 output) const {
        const PLACE centre = PLACE(2 * (first_output + output) + 1) * half_output;
        const u32 first = nearest_edge(centre - reach), end = min(nearest_edge(centre + reach - 1), inputs);
        const u32 distance = (2 * first + 1) * half_input - u32(centre);
        return {{i32(first - skipped), i32(end - first)}, distance, 2 * half_input, reach, cap, unit};
    }
};

#endif

// Half of a fixed-point sum's last place, or the zero that leaves a -0 as it is.
INLINE SUM empty_sum() { return same_type<SUM, i32> ? SUM(1 << (FRACTION_BITS - 1)) : SUM(-0.0); }

INLINE i32 add_product(i32 sum, i32 value, i32 weight) { return sum + value * weight; }
INLINE f32 add_product(f32 sum, f32 value, f32 weight) { return fma(value, weight, sum); }
INLINE f64 add_product(f64 sum, f64 value, f64 weight) { return fma(value, weight, sum); }

INLINE u8 byte_of(i32 sum) { return convert<u8>(sum >> FRACTION_BITS); }
