// What the pooling kernels share. Macros: INPUT and OUTPUT (types), WORKING (see `working_type` in Rust), OP (Max,
// Min or Mean), INDICES, PLANAR, and CHANNELS (side by side in a plane).
#pragma once
#include "extreme.cuh"

typedef INPUT T;
typedef OUTPUT Output;

enum Op { Max, Min, Mean };

// `Axis` in Rust.
struct Axis {
    i64 size, outputs, start, window, stride, dilation, origin;

    INLINE i64 position(i32 output) const { return start + output * stride; }
    INLINE i64 last(i32 output) const { return position(output) + (window - 1) * dilation; }
};

struct Pooling {
    Image input, output;
    Region region;
    Axis y, x;
    i64 whole_width, planes;
};

// The pixels of the image in one window, along one axis.
struct Taps {
    i32 first, count, step;

    INLINE Taps(const Axis& axis, i32 output) {
        const i64 start = axis.position(output), dilation = axis.dilation;
        // Only windows at an edge pay for a division.
        const i64 skipped = start < 0 ? (dilation - 1 - start) / dilation : 0;
        const bool cut = axis.last(output) >= axis.size;
        first = start + skipped * dilation;
        count = cut ? (i32(axis.size) - 1 - first) / i32(dilation) + 1 : axis.window - skipped;
        step = dilation;
    }

    INLINE i32 operator[](i32 tap) const { return first + tap * step; }
};

// Integers that f32 sums exactly are summed as integers, which saves a slow conversion.
typedef Choose<is_float<T> || same_type<WORKING, f64>, WORKING, i32>::Type Held;

INLINE Held nothing() {
    if constexpr (OP == Mean) return Held(-0.0f);
    else return neutral<OP == Max, Held>();
}

INLINE Held hold(T value) {
    if constexpr (is_float<Held>) return convert<Held>(value);
    else return convert<i32>(value);
}

INLINE Held combine(Held a, Held b) {
    if constexpr (OP == Mean) return a + b;
    else return extreme<OP == Max>(a, b);
}

// Whether `value` takes the place of an earlier extreme.
INLINE bool replaces(Held value, Held earlier) {
    return value != value || (earlier == earlier && bits(combine(earlier, value)) != bits(earlier));
}

template <class Result> INLINE Result finish(Held combined, i32 height, i32 width) {
    if constexpr (OP == Mean) return convert<Result>(WORKING(combined) / (WORKING(height) * WORKING(width)));
    else if constexpr (is_float<Result>) return convert<Result>(combined);
    else return Result(combined);
}

// The same for a whole window of COUNT pixels. A mean of small integers then needs no slow division.
template <class Result, u32 COUNT> INLINE Result finish_whole(Held combined) {
    if constexpr (OP == Mean && !is_float<Result> && !is_float<Held>) {
        constexpr u32 BIAS = same_type<T, i16> ? 32768 : 0;
        const u32 sum = u32(combined) + BIAS * COUNT, odd = COUNT % 2 == 0 ? sum / COUNT % 2 : 0;
        return Result((sum + (COUNT - 1) / 2 + odd) / COUNT - BIAS);
    } else {
        return finish<Result>(combined, 1, COUNT);
    }
}

template <class Index> INLINE Index index_of(const Pooling& pooling, i32 row, i32 column) {
    if constexpr (same_type<Index, f16>) return {};
    else return Index((pooling.y.origin + row) * pooling.whole_width + pooling.x.origin + column);
}

// The PACK neighbouring channels of one output column that a thread owns, from `row` down.
struct Place {
    i32 image, plane, row, column, channel;
    bool in_region;

    INLINE Place(const Pooling& pooling, i32 pack, i32 rows) {
        const Region& region = pooling.region;
        const u32 value = (blockIdx.x * blockDim.x + threadIdx.x) * pack;
        const u32 band = blockIdx.y * blockDim.y + threadIdx.y, sheet = blockIdx.z * blockDim.z + threadIdx.z;
        const u32 planes = PLANAR ? pooling.planes : 1;
        in_region = value < region.columns * CHANNELS && band * rows < region.rows && sheet < region.images * planes;
        image = region.first_image + sheet / planes, plane = sheet % planes;
        row = region.first_row + band * rows;
        column = region.first_column + value / CHANNELS, channel = value % CHANNELS;
    }

    template <class Value> INLINE Value* in(const Image& image_of, i32 y, i32 x) const {
        return image_of.row<Value>(image, plane, y) + (x * CHANNELS + channel);
    }
};
