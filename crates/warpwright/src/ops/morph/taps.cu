// One pass of element.rs: the greatest (IS_MAX) or least of some taps. A warp makes 32 × VALUES values of a row.
#include "extreme.cuh"
#include "volume.cuh"

typedef TYPE T;
typedef Choose<same_type<T, f64>, f64, Choose<is_float<T>, f32, i32>::Type>::Type Held;
// Holds the difference of two values closely enough to round it once.
typedef Choose<same_type<T, f64> || same_type<T, i32>, f64, f32>::Type Real;

struct Tap {
    i32 level, slices, rows, columns;
};

struct Pass {
    Image first, rest, output, original;
    i64 level_bytes;
    Region region;
    Stack stack;
    u32 width, planes, count;
    // Whether the output has extremes already, and whether it gets the original less the extremes.
    u32 adds, subtracts, padding;
    Tap taps[MOST_TAPS];
};

template <class Value> INLINE Value narrowed(Held held) {
    if constexpr (is_float<Value>) return convert<Value>(held);
    else return Value(held);
}

extern "C" __global__ void morph_taps(const Pass pass) {
    await_earlier_launches();
    const Region& region = pass.region;
    const i32 image = region.first_image + blockIdx.z / pass.planes, plane = blockIdx.z % pass.planes;
    const i32 y = region.first_row + blockIdx.y * blockDim.y + threadIdx.y;
    if (y >= region.first_row + region.rows) return;
    const i32 z = pass.stack.slice(image), last_z = pass.stack.depth - 1, last_y = pass.output.height - 1;
    const i32 left = region.first_column * CHANNELS + blockIdx.x * 32 * VALUES, first = left + threadIdx.x;
    const i32 end = (region.first_column + region.columns) * CHANNELS, row_values = pass.width * CHANNELS;
    // The shifts, in values, at which the warp reads a whole stretch inside the row.
    const i32 least_shift = -left, most_shift = left + 32 * VALUES <= end ? row_values - left - 32 * VALUES : -left - 1;
    T* const output = pass.output.row<T>(image, plane, y);

    Held best[VALUES];
#pragma unroll
    for (int i = 0; i < VALUES; ++i) {
        best[i] = pass.adds && first + 32 * i < end ? convert<Held>(output[first + 32 * i]) : neutral<IS_MAX, Held>();
    }
#pragma unroll 2
    for (u32 number = 0; number < pass.count; ++number) {
        const Tap tap = pass.taps[number];
        const i32 from = image + (min(max(z + tap.slices, 0), last_z) - z) * i32(pass.stack.step);
        const i32 row = min(max(y + tap.rows, 0), last_y), shift = tap.columns * CHANNELS;
        const char* bytes = tap.level == 0 ? pass.first.row<char>(from, plane, row)
                                           : pass.rest.row<char>(from, plane, row) + (tap.level - 1) * pass.level_bytes;
        const T* values = reinterpret_cast<const T*>(bytes);
        if (least_shift <= shift && shift <= most_shift) {
            values += first + shift;
#pragma unroll
            for (int i = 0; i < VALUES; ++i) best[i] = extreme<IS_MAX>(best[i], convert<Held>(values[32 * i]));
        } else {
#pragma unroll
            for (int i = 0; i < VALUES; ++i) {
                const u32 index = min(first + 32 * i, end - 1);
                const i32 x = min(max(i32(index / CHANNELS) + tap.columns, 0), i32(pass.width) - 1);
                best[i] = extreme<IS_MAX>(best[i], convert<Held>(values[x * CHANNELS + index % CHANNELS]));
            }
        }
    }

    if (pass.subtracts) {
        const T* original = pass.original.row<T>(image, plane, y);
#pragma unroll
        for (int i = 0; i < VALUES; ++i) {
            best[i] = convert<Held>(convert<T>(convert<Real>(original[min(first + 32 * i, end - 1)]) - Real(best[i])));
        }
    }
#pragma unroll
    for (int i = 0; i < VALUES; ++i) {
        if (first + 32 * i < end) output[first + 32 * i] = narrowed<T>(best[i]);
    }
}
