// Windows that are too few to fill a card with a block for each. One launch combines the rows of every input column,
// and the next the columns of each window.
#include "relay.cuh"
#include "window.cuh"

template <class Value> INLINE Held combine_in_order(const Value* first, i64 step_bytes, i32 count) {
    const auto as_held = [](Value value) {
        if constexpr (same_type<Value, Held>) return value;
        else return hold(value);
    };
    return relay(nothing(), first, step_bytes, count, as_held, [](Held a, Held b) { return combine(a, b); });
}

// `combined` has a line of the input's width for each output row.
INLINE Held* line_of(const Pooling& pooling, Held* combined, i32 image, i32 plane, i32 y) {
    const Region& region = pooling.region;
    const i64 sheet = (image - region.first_image) * pooling.planes + plane;
    return combined + (sheet * region.rows + y - region.first_row) * pooling.x.size * CHANNELS;
}

// A block has 32 values of one row of windows. Lanes past the row's end repeat its last.
extern "C" __global__ void __launch_bounds__(32 * RELAY_WARPS) pool_columns(const Pooling pooling, Held* combined) {
    await_earlier_launches();
    const u32 planes = pooling.planes, own = blockIdx.x * 32 + threadIdx.x, value = min(own, u32(pooling.x.size * CHANNELS - 1));
    const i32 image = pooling.region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 y = pooling.region.first_row + blockIdx.y;
    const Taps rows(pooling.y, y);
    const T* top = pooling.input.row<T>(image, plane, rows[0]) + value;
    const Held column = combine_in_order(top, rows.step * pooling.input.row_pitch, rows.count);
    if (own == value && threadIdx.y == 0) line_of(pooling, combined, image, plane, y)[value] = column;
}

// A block has up to 32 channels of one window.
extern "C" __global__ void __launch_bounds__(32 * RELAY_WARPS) pool_across(const Pooling pooling, Held* combined) {
    await_earlier_launches();
    constexpr u32 GROUPS = (CHANNELS + 31) / 32;
    const u32 planes = pooling.planes, own = blockIdx.x % GROUPS * 32 + threadIdx.x, channel = min(own, u32(CHANNELS - 1));
    const i32 image = pooling.region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 y = pooling.region.first_row + blockIdx.y, x = pooling.region.first_column + blockIdx.x / GROUPS;
    const Taps rows(pooling.y, y), columns(pooling.x, x);
    const Held* first = line_of(pooling, combined, image, plane, y) + columns[0] * CHANNELS + channel;
    const Held window = combine_in_order(first, i64(columns.step) * CHANNELS * sizeof(Held), columns.count);
    if (own != channel || threadIdx.y > 0) return;
    pooling.output.row<Output>(image, plane, y)[x * CHANNELS + channel] = finish<Output>(window, rows.count, columns.count);
}
