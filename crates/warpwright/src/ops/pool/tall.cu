// Windows that are too few to fill a card with a block for each. One launch combines the rows of every input column,
// and the next the columns of each window.
#include "window.cuh"

// A thread has many values to take in turn, so it keeps this many loads in flight.
constexpr int IN_FLIGHT = 64;

template <class Value> INLINE Held combine_in_order(const Value* first, i64 step_bytes, i32 count) {
    const char* address = reinterpret_cast<const char*>(first);
    Held all = nothing();
    const auto next = [&] {
        const Value value = *reinterpret_cast<const Value*>(address);
        address += step_bytes;
        return value;
    };
    const auto take_in = [&](Value value) {
        if constexpr (same_type<Value, Held>) all = combine(all, value);
        else all = combine(all, hold(value));
    };
    for (; count >= IN_FLIGHT; count -= IN_FLIGHT) {
        Value values[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) values[i] = next();
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) take_in(values[i]);
    }
#pragma unroll 8
    for (i32 i = 0; i < count; ++i) take_in(next());
    return all;
}

// `combined` has a line of the input's width for each output row.
INLINE Held* line_of(const Pooling& pooling, Held* combined, i32 image, i32 plane, i32 y) {
    const Region& region = pooling.region;
    const i64 sheet = (image - region.first_image) * pooling.planes + plane;
    return combined + (sheet * region.rows + y - region.first_row) * pooling.x.size * CHANNELS;
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) pool_columns(const Pooling pooling, Held* combined) {
    await_earlier_launches();
    const u32 planes = pooling.planes, value = blockIdx.x * THREADS + threadIdx.x;
    if (value >= pooling.x.size * CHANNELS) return;
    const i32 image = pooling.region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 y = pooling.region.first_row + blockIdx.y;
    const Taps rows(pooling.y, y);
    const T* top = pooling.input.row<T>(image, plane, rows[0]) + value;
    line_of(pooling, combined, image, plane, y)[value] = combine_in_order(top, rows.step * pooling.input.row_pitch, rows.count);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) pool_across(const Pooling pooling, Held* combined) {
    await_earlier_launches();
    const Place place(pooling, 1, 1);
    if (!place.in_region) return;
    const Taps rows(pooling.y, place.row), columns(pooling.x, place.column);
    const Held* first = line_of(pooling, combined, place.image, place.plane, place.row) + columns[0] * CHANNELS + place.channel;
    const Held window = combine_in_order(first, i64(columns.step) * CHANNELS * sizeof(Held), columns.count);
    *place.in<Output>(pooling.output, place.row, place.column) = finish<Output>(window, rows.count, columns.count);
}
