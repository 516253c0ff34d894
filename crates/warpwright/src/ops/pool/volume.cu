// Large windows in a volume. A thread makes one value.
#include "volume.cuh"
#include "window.cuh"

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
    Held window = nothing();
    for (i32 x = 0; x < columns.count; ++x) {
        Held column = nothing();
        for (i32 slice = 0; slice < slices.count; ++slice) {
            for (i32 y = 0; y < rows.count; ++y) column = combine(column, at(slice, y, x));
        }
        window = combine(window, column);
    }

    Output* result = place.in<Output>(pooling.output, place.row, place.column);
    if constexpr (OP == Mean) {
        *result = convert<Output>(WORKING(window) / (WORKING(slices.count) * WORKING(rows.count) * WORKING(columns.count)));
    } else {
        *result = finish<Output>(window, 1, 1);
    }
}
