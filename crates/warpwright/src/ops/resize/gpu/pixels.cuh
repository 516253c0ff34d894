// Weighted sums along x, and what becomes of them. A thread takes GROUP channels of a pixel together.
#pragma once
#include "resize_axis.cuh"

// How the input's channels lie.
struct Channels {
    i32 interleaved, planes;

    // From one pixel to the next.
    INLINE i32 step() const { return GROUP > 1 ? GROUP : interleaved; }
    INLINE u32 groups() const { return step() / GROUP; }
};

// Each channel's mean and deviation: here for a few channels, and else in memory.
struct Scales {
    const Pack<SUM, 2>* many;
    SUM few[4][2];
};

// Some neighbouring channels of one output column.
struct Item {
    i32 x, channel;

    INLINE Item(u32 index, Channels channels) {
        x = channels.groups() == 1 ? index : index / channels.groups();
        channel = index - x * channels.groups();
    }
};

// Sums the item's window in ROWS rows that lie PITCH apart. `group_at` points to a group of channels in the first,
// by its number, counted from `origin`. Returns the weights' total.
template <int PITCH, class Locate> INLINE SUM sum_pixels(
    SUM (&sums)[ROWS][GROUP], const Axis& along_x, Item item, Channels channels, u32 origin, Locate group_at
) {
    Axis::Taps taps = along_x.taps(item.x);
    u32 group = taps.first * channels.groups() + item.channel - origin;
    SUM total = 0;
#pragma unroll
    for (int i = 0; i < ROWS * GROUP; ++i) sums[i / GROUP][i % GROUP] = empty_sum();
    __builtin_assume(taps.count > 0);
#pragma unroll 2
    for (i32 tap = 0; tap < taps.count; ++tap, group += channels.groups(), taps.advance()) {
        const SUM weight = taps.weight();
        const auto* values = group_at(group);
        total += weight;
#pragma unroll
        for (int i = 0; i < ROWS * GROUP; ++i) {
            SUM& sum = sums[i / GROUP][i % GROUP];
            sum = add_product(sum, SUM(values[i / GROUP * PITCH + i % GROUP]), weight);
        }
    }
    return total;
}

// `sum / total`, unless the weights add up to 1. Integers have no infinities, so their channels can share a
// reciprocal: one correction by the exact remainder gives the bits of the division (Markstein).
INLINE SUM quotient(SUM sum, SUM total) {
    if (TABULATED) return sum;
    if (is_float<IN> || GROUP == 1) return sum / total;
    const SUM reciprocal = 1 / total, estimate = sum * reciprocal;
    return add_product(estimate, add_product(sum, -estimate, total), reciprocal);
}

// With TENSOR, each channel goes to a plane of its own.
INLINE char* address_of(Item item, Channels channels, const Image& output, i32 image, i32 plane, i32 y) {
    OUT* first = TENSOR ? output.row<OUT>(image, plane + item.channel, y) + item.x
                        : output.row<OUT>(image, plane, y) + (item.x * channels.step() + item.channel);
    return reinterpret_cast<char*>(first);
}

INLINE void store_pixel(
    char* to, i64 plane_pitch, const SUM (&sums)[GROUP], SUM total, i32 first_channel, const Scales& scales
) {
#pragma unroll
    for (int i = 0; i < GROUP; ++i) {
#if TENSOR
        const i32 channel = GROUP > 1 ? i : first_channel;
        Pack<SUM, 2> scale;
#pragma unroll
        for (int known = 0; known < 4; ++known) {
            if (known == channel) scale = {scales.few[known][0], scales.few[known][1]};
        }
        if (GROUP == 1 && scales.many) scale = scales.many[channel];
        *reinterpret_cast<OUT*>(to + i * plane_pitch) = convert<OUT>((quotient(sums[i], total) - scale[0]) / scale[1]);
#else
        if constexpr (is_float<SUM>) reinterpret_cast<OUT*>(to)[i] = convert<OUT>(quotient(sums[i], total));
        else reinterpret_cast<u8*>(to)[i] = byte_of(sums[i]);
#endif
    }
}
