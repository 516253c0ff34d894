// All three passes in one kernel. A block walks through the slices with one tile.
//
// Each slice's tile passes through shared memory twice: as inputs, and as lines that have been filtered vertically.
// A thread filters STORED neighbouring values of one line horizontally. It keeps their unfinished sums along z in
// registers, and each slice moves every one of them on by a tap.
#include "shared_tile.cuh"
#include "volume.cuh"

constexpr int WIDTH = ACROSS * STORED, HEIGHT = THREADS / ACROSS, HALO = (TAPS_X - 1) * CHANNELS;
template <bool APART> using Share = TileShare<HEIGHT + TAPS_Y - 1, SKIP + WIDTH + HALO, APART>;
constexpr int PITCH = Share<false>::PITCH;
// In the vertical pass, the threads make several BANDS of lines, with a column to a thread.
constexpr int COLUMNS = WIDTH + HALO, BANDS = THREADS / COLUMNS, BAND_ROWS = (HEIGHT + BANDS - 1) / BANDS;
// With an odd number of packs, threads that take neighbouring lines read different banks.
constexpr int LINE = ((COLUMNS + PACK - 1) / PACK | 1) * PACK, INTERLEAVED = STORED / PACK;

struct Taps { Real x[TAPS_X], y[TAPS_Y], z[TAPS_Z]; };

INLINE void filter_columns(const Taps& taps, const Real* inputs, Real* lines) {
    const i32 first = threadIdx.x / COLUMNS * BAND_ROWS, column = threadIdx.x % COLUMNS;
    if (first >= HEIGHT) return;
    // Rows that even the last band has.
    constexpr int COMMON = (HEIGHT - 1) % BAND_ROWS + 1;
    Real window[BAND_ROWS + TAPS_Y - 1];
#pragma unroll
    for (int i = 0; i < BAND_ROWS + TAPS_Y - 1; ++i) {
        const bool exists = i < COMMON + TAPS_Y - 1 || first + BAND_ROWS <= HEIGHT;
        window[i] = exists ? inputs[(first + i) * PITCH + SKIP + column] : 0;
    }
#pragma unroll
    for (int i = 0; i < BAND_ROWS; ++i) {
        const Real sum = weigh<TAPS_Y, 1>(taps.y, window + i);
        if (i < COMMON || first + BAND_ROWS <= HEIGHT) lines[(first + i) * LINE + column] = sum;
    }
}

// One thread's way through the input slices from `first` to `end`, which may lie outside the volume.
struct Walk {
    const char* origin;
    i64 input_pitch;
    i32 first, end, depth;
    Border border;
    // The constant, and what the first two passes make of it.
    Real outside, outside_slice;
    // Its place in the lines and in the first slice of the output, and how many of its values lie in the region.
    i32 place;
    char* target;
    i64 output_pitch;
    i32 wanted;

    INLINE const char* slice(i32 z) const { return origin + resolve(border, min(z, end - 1), depth) * input_pitch; }

    template <bool APART> INLINE void run(Share<APART> share, const Taps& taps, Real* inputs, Real* lines) {
        share.load(slice(first));
        share.store(inputs, true, outside);
        share.load(slice(first + 1));
        Real unfinished[TAPS_Z][STORED] = {};
#pragma unroll 1
        for (i32 z = first; z < end; ++z) {
            __syncthreads();  // the slice's inputs are complete
            filter_columns(taps, inputs, lines);
            __syncthreads();  // the slice's lines are complete
            const Run<STORED + HALO> line(lines + place);
            // The sums that the last slice finished are stored while the line is on its way.
            if (z >= first + TAPS_Z) {
                store_results(unfinished[TAPS_Z - 1], reinterpret_cast<OUT*>(target), wanted);
                target += output_pitch;
            }
            share.store(inputs, true, outside);
            share.load(slice(z + 2));
#pragma unroll
            for (int i = 0; i < STORED; ++i) {
                Real value = weigh<TAPS_X, CHANNELS>(taps.x, line.values + i);
                if (CONSTANT && u32(z) >= u32(depth)) value = outside_slice;
#pragma unroll
                for (int k = TAPS_Z - 1; k > 0; --k) unfinished[k][i] = fma(taps.z[k], value, unfinished[k - 1][i]);
                unfinished[0][i] = taps.z[0] * value;
            }
        }
        store_results(unfinished[TAPS_Z - 1], reinterpret_cast<OUT*>(target), wanted);
    }
};

// The launch has a block for each tile of each plane of each run of slices, in each volume from `first_volume` on.
struct Blocks {
    u32 across, down, planes, runs;
    i32 first_volume, first_slice, run_slices;
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) convolve_volume(
    Image input, Image output, Region region, Rows rows, Stack stack, Blocks blocks, i32 before_x, i32 before_z,
    Real outside, Real outside_slice, const Taps taps) {
    __shared__ __align__(16) Real inputs[(HEIGHT + TAPS_Y - 1) * PITCH];
    __shared__ __align__(16) Real lines[HEIGHT * LINE];

    await_earlier_launches();
    u32 rest = blockIdx.x;
    const auto take = [&](u32 count) {
        const i32 index = rest % count;
        rest /= count;
        return index;
    };
    const i32 left = region.first_column * CHANNELS + take(blocks.across) * WIDTH;
    const i32 top = region.first_row + take(blocks.down) * HEIGHT;
    const i32 plane = take(blocks.planes);
    const i32 run_start = blocks.first_slice + take(blocks.runs) * blocks.run_slices;
    const i32 depth = stack.depth, step = stack.step, volume = blocks.first_volume + rest;
    const i32 first_image = volume / step * depth * step + volume % step;
    const auto slices_before = [&](i32 image) { return min((max(image - first_image, 0) + step - 1) / step, depth); };
    const i32 front = max(run_start, slices_before(region.first_image));
    const i32 back = min(run_start + blocks.run_slices, slices_before(region.first_image + region.images));
    if (front >= back) return;

    const i32 own_line = threadIdx.x / (ACROSS * INTERLEAVED) * INTERLEAVED + threadIdx.x % INTERLEAVED;
    const i32 own_value = threadIdx.x / INTERLEAVED % ACROSS * STORED;
    const bool stores = top + own_line < region.first_row + region.rows;
    Walk walk;
    walk.origin = input.row<char>(first_image, plane, 0);
    walk.input_pitch = step * input.image_pitch;
    walk.first = front - before_z, walk.end = back - before_z + TAPS_Z - 1, walk.depth = depth;
    walk.border = rows.border, walk.outside = outside, walk.outside_slice = outside_slice;
    walk.place = own_line * LINE + own_value;
    walk.target = reinterpret_cast<char*>(output.row<OUT>(first_image + front * step, plane, top + own_line) + left + own_value);
    walk.output_pitch = step * output.image_pitch;
    walk.wanted = stores ? (region.first_column + region.columns) * CHANNELS - left - own_value : 0;

    const i32 first_row = top - rows.before, first_value = left - before_x * CHANNELS - SKIP;
    const Share<false> share(input, rows, first_row, first_value);
    if (__syncthreads_and(share.columns.together)) {
        __builtin_assume(share.columns.together);
        walk.run(share, taps, inputs, lines);
    } else {
        walk.run(Share<true>(input, rows, first_row, first_value), taps, inputs, lines);
    }
}
