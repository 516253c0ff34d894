// Windows in a volume. A thread makes one value. The loops over a whole window of DEPTH, HEIGHT and WIDTH are
// unrolled, so that all its loads are in flight together. They are 0 for a large one.
#include "volume.cuh"
#include "window.cuh"

template <class At> INLINE Held combined(At at, i32 slices, i32 rows, i32 columns) {
    Held window = nothing();
#pragma unroll
    for (i32 x = 0; x < columns; ++x) {
        Held column = nothing();
#pragma unroll
        for (i32 z = 0; z < slices; ++z) {
#pragma unroll
            for (i32 y = 0; y < rows; ++y) column = combine(column, at(z, y, x));
        }
        window = combine(window, column);
    }
    return window;
}

extern "C" __global__ void __launch_bounds__(THREADS) pool_volume(const Pooling pooling, const Axis z, Stack stack) {
    await_earlier_launches();
    const Place place(pooling, 1, 1);
    if (!place.in_region) return;
    const Taps slices(z, stack.slice(place.image)), rows(pooling.y, place.row), columns(pooling.x, place.column);
    const i32 first_image = stack.image_in(z.size, place.image, 0);
    const auto at = [&](i32 slice, i32 row, i32 column) {
        const T* line = pooling.input.row<T>(first_image + slices[slice] * i32(stack.step), place.plane, rows[row]);
        return hold(line[columns[column] * CHANNELS + place.channel]);
    };
    const bool whole = slices.count == DEPTH && rows.count == HEIGHT && columns.count == WIDTH;
    const Held window = whole ? combined(at, DEPTH, HEIGHT, WIDTH) : combined(at, slices.count, rows.count, columns.count);

    Output* result = place.in<Output>(pooling.output, place.row, place.column);
    if constexpr (OP == Mean) {
        *result = convert<Output>(WORKING(window) / (WORKING(slices.count) * WORKING(rows.count) * WORKING(columns.count)));
    } else {
        *result = finish<Output>(window, 1, 1);
    }
}
