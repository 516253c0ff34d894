// Small windows. A thread makes PACK channels of ROWS outputs, one below the other, and loads each pixel
// that they share once. WINDOW_, STRIDE_ and DILATION_ are macros for Y and for X. With VOLUME, a window also has
// WINDOW_Z slices.
#include "volume.cuh"
#include "window.cuh"

typedef Pack<T, PACK> Values;

extern "C" __global__ void __launch_bounds__(THREADS) pool_unrolled(const Pooling pooling, const Axis depth, Stack stack) {
    await_earlier_launches();
    const Place place(pooling, PACK, ROWS);
    if (!place.in_region) return;
    const i32 top = i32(pooling.y.start) + place.row * STRIDE_Y, left = i32(pooling.x.start) + place.column * STRIDE_X;
    const i32 rows = pooling.region.first_row + pooling.region.rows - place.row;
    // Rows below the region's last window may not be in memory.
    const i32 bottom = top + (min(rows, ROWS) - 1) * STRIDE_Y + (WINDOW_Y - 1) * DILATION_Y;
    const u32 height = min(pooling.input.height, bottom + 1);
    const u32 width = pooling.input.width;
    Place front = place;
    i32 real_slices = 1;
    if constexpr (VOLUME) {
        const Taps slices(depth, stack.slice(place.image));
        front.image = stack.image_in(depth.size, place.image, slices.first), real_slices = slices.count;
    }
    const i64 slice_pitch = depth.dilation * stack.step * pooling.input.image_pitch;
    const char* corner = reinterpret_cast<const char*>(front.in<T>(pooling.input, top, left));

    Values padding;
#pragma unroll
    for (int c = 0; c < PACK; ++c) padding[c] = convert<T>(nothing());

    // All loads come before the first use. A row that no window has, or that two have, costs nothing extra.
    constexpr int SPAN = (ROWS - 1) * STRIDE_Y + (WINDOW_Y - 1) * DILATION_Y + 1;
    Values tile[WINDOW_Z][SPAN][WINDOW_X];
#pragma unroll
    for (int z = 0; z < WINDOW_Z; ++z) {
#pragma unroll
        for (int y = 0; y < SPAN; ++y) {
            const T* row = reinterpret_cast<const T*>(corner + z * slice_pitch + y * pooling.input.row_pitch);
#pragma unroll
            for (int x = 0; x < WINDOW_X; ++x) {
                const bool inside = z < real_slices && u32(top + y) < height && u32(left + x * DILATION_X) < width;
                tile[z][y][x] = inside ? *reinterpret_cast<const Values*>(row + x * DILATION_X * CHANNELS) : padding;
            }
        }
    }

#pragma unroll
    for (int output = 0; output < ROWS; ++output) {
        const auto has_row = [&](int y) { return u32(top + output * STRIDE_Y + y * DILATION_Y) < height; };
        const auto has_column = [&](int x) { return u32(left + x * DILATION_X) < width; };
        // The rows of one slice follow those of the slice before.
        const auto at = [&](int y, int x, int c) {
            return hold(tile[y / WINDOW_Y][output * STRIDE_Y + y % WINDOW_Y * DILATION_Y][x][c]);
        };
        Pack<Output, PACK> results;
#pragma unroll
        for (int c = 0; c < PACK; ++c) {
            if constexpr (INDICES) {
                Held best = nothing();
                i32 tap = -1;
#pragma unroll
                for (int t = 0; t < WINDOW_Y * WINDOW_X; ++t) {
                    const i32 y = t / WINDOW_X, x = t % WINDOW_X;
                    if (has_row(y) && has_column(x) && (tap < 0 || replaces(at(y, x, c), best))) {
                        best = at(y, x, c), tap = y * DILATION_Y << 16 | x * DILATION_X;
                    }
                }
                results[c] = index_of<Output>(pooling, top + output * STRIDE_Y + (tap >> 16), left + (tap & 0xffff));
            } else {
                Held window;
                i32 real_rows = 0, real_columns = 0;
#pragma unroll
                for (int x = 0; x < WINDOW_X; ++x) {
                    Held column = at(0, x, c);
#pragma unroll
                    for (int y = 1; y < WINDOW_Z * WINDOW_Y; ++y) column = combine(column, at(y, x, c));
                    window = x == 0 ? column : combine(window, column);
                    real_columns += has_column(x);
                }
#pragma unroll
                for (int y = 0; y < WINDOW_Y; ++y) real_rows += has_row(y);
                const bool whole = real_slices == WINDOW_Z && real_rows == WINDOW_Y && real_columns == WINDOW_X;
                if (OP != Mean || whole) results[c] = finish_whole<Output, WINDOW_Z * WINDOW_Y * WINDOW_X>(window);
                else results[c] = finish<Output>(window, real_slices * real_rows, real_columns);
            }
        }
        Output* to = place.in<Output>(pooling.output, place.row + output, place.column);
        if (output < rows) *reinterpret_cast<Pack<Output, PACK>*>(to) = results;
    }
}
