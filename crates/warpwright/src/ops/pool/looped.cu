// Windows of any size that share too little, or are too few in a row, to be staged. A thread makes one value.
#include "window.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) pool_looped(const Pooling pooling) {
    await_earlier_launches();
    const Place place(pooling, 1, 1);
    if (!place.in_region) return;
    const Taps rows(pooling.y, place.row), columns(pooling.x, place.column);
    const auto at = [&](i32 y, i32 x) { return hold(*place.in<T>(pooling.input, rows[y], columns[x])); };
    Output* result = place.in<Output>(pooling.output, place.row, place.column);

    Held window = nothing();
    if constexpr (INDICES) {
        i32 best_y = 0, best_x = 0;
        for (i32 y = 0; y < rows.count; ++y) {
            for (i32 x = 0; x < columns.count; ++x) {
                const Held value = at(y, x);
                if (replaces(value, window)) window = value, best_y = y, best_x = x;
            }
        }
        *result = index_of<Output>(pooling, rows[best_y], columns[best_x]);
    } else {
        for (i32 x = 0; x < columns.count; ++x) {
            Held column = nothing();
            for (i32 y = 0; y < rows.count; ++y) column = combine(column, at(y, x));
            window = combine(window, column);
        }
        *result = finish<Output>(window, rows.count, columns.count);
    }
}
