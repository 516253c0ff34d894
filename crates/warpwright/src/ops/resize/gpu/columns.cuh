// Weighted sums along y, of a run of VALUES of IN. Rows start at multiples of ROW_ALIGNMENT.
#pragma once
#include "resize_axis.cuh"
#include "words.cuh"

typedef Words<IN, VALUES> Values;

// With WHOLE_SUMS, IN is u8 and a trapezoid's weights are so small that SUM would round nothing. Integers then give
// the same sums, but for a power of two that the total has too, in a third of the instructions.
#if WHOLE_SUMS
typedef u32 Held;

INLINE u32 weight_of(const Axis::Taps& taps) { return taps.whole_weight(); }
INLINE u32 add_product(u32 sum, u32 value, u32 weight) { return sum + value * weight; }

INLINE u32 add_value(u32 sum, const Values& values, int index, u32 weight) {
    const u32 word = values.words[index / 4], weights = weight << index % 2 * 16;
    if (index % 4 < 2) asm("dp2a.lo.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(word));
    else asm("dp2a.hi.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(word));
    return sum;
}
#else
typedef SUM Held;

INLINE SUM weight_of(const Axis::Taps& taps) { return taps.weight(); }

INLINE SUM add_value(SUM sum, const Values& values, int index, SUM weight) {
    if constexpr (is_float<SUM>) return add_product(sum, SUM(values.get(index)), weight);
    else return add_product(sum, SUM(__byte_perm(values.words[index / 4], 0, 0x4440 + index % 4)), weight);
}
#endif

// Sums the values from `first` on, of `length` in a row, in the plane whose row 0 is `plane`. Past the end of a row
// the sums mean nothing. Returns the weights' total.
INLINE Held sum_columns(
    Held (&sums)[VALUES], const IN* plane, i64 row_pitch, Axis::Taps taps, i32 first, i32 length
) {
    constexpr int SLACK = Values::shifts<ROW_ALIGNMENT> ? Values::SLACK : 0;
    const char* row = reinterpret_cast<const char*>(plane + first) + taps.first * row_pitch;
    Held total = 0;
    __builtin_assume(taps.count > 0);
#pragma unroll
    for (int i = 0; i < VALUES; ++i) sums[i] = Held(empty_sum());

    if (first < SLACK || first + VALUES + SLACK > length) {
#pragma unroll 1
        for (i32 tap = 0; tap < taps.count; ++tap, row += row_pitch, taps.advance()) {
            const Held weight = weight_of(taps);
            total += weight;
#pragma unroll
            for (int i = 0; i < VALUES; ++i) {
                const IN value = first + i < length ? reinterpret_cast<const IN*>(row)[i] : IN{};
                sums[i] = add_product(sums[i], convert<Held>(value), weight);
            }
        }
        return total;
    }

    // AHEAD rows are loaded before any is used, so that their latencies overlap.
#pragma unroll 1
    for (i32 left = taps.count; left > 0; left -= AHEAD) {
        Values loaded[AHEAD];
        Held weights[AHEAD];
#pragma unroll
        for (int tap = 0; tap < AHEAD; ++tap, row = opaque(row + row_pitch), taps.advance()) {
            if (tap < left) loaded[tap].load<ROW_ALIGNMENT>(row);
            if (tap < left || !TABULATED) weights[tap] = weight_of(taps);
        }
#pragma unroll
        for (int tap = 0; tap < AHEAD; ++tap) {
            if (tap >= left) break;
            total += weights[tap];
#pragma unroll
            for (int i = 0; i < VALUES; ++i) sums[i] = add_value(sums[i], loaded[tap], i, weights[tap]);
        }
    }
    return total;
}
