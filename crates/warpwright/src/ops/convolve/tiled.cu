// Both passes in one kernel. A block walks down a strip of the image, STEP_ROWS rows at a time.
//
// Each thread keeps a window of rows for LOADED neighbouring values in registers, so it reads each input once.
// It filters them vertically into shared memory. After a barrier, each thread filters STORED neighbouring values
// of some of those lines horizontally, while the loads for the next step are under way.
//
// READER converts pixels as they are loaded, and WRITER as they are stored. tiling.rs explains the other macros.
#include "recolor.cuh"
// After the functors that READER may name.
#include "loads.cuh"

typedef WRITER Writer;

// Values in memory for one thread's STORED values.
typedef Words<Writer::Out, STORED / Writer::IN_CHANNELS * Writer::OUT_CHANNELS> Stored;

struct Taps { Real x[TAPS_X], y[TAPS_Y]; };

// Filters the window vertically into STEP_ROWS lines, and moves it down.
INLINE void filter_columns(const Taps& taps, Real (&window)[TAPS_Y - 1 + STEP_ROWS][LOADED], Real* lines) {
#pragma unroll
    for (int row = 0; row < STEP_ROWS; ++row) {
        Real sums[LOADED];
#pragma unroll
        for (int i = 0; i < LOADED; ++i) sums[i] = weigh<TAPS_Y, LOADED>(taps.y, &window[row][i]);
        Words<Real, LOADED>::of(sums).store(reinterpret_cast<char*>(lines + row * LINE));
    }
#pragma unroll
    for (int row = 0; row < TAPS_Y - 1; ++row) {
#pragma unroll
        for (int i = 0; i < LOADED; ++i) window[row][i] = window[row + STEP_ROWS][i];
    }
}

INLINE Stored filter_line(const Taps& taps, const Writer& writer, const Real* line) {
    const Run<SKIP + STORED + (TAPS_X - 1) * CHANNELS> run(line);
    Writer::Unrounded results[STORED / Writer::IN_CHANNELS * Writer::OUT_CHANNELS];
#pragma unroll
    for (int unit = 0; unit < STORED / Writer::IN_CHANNELS; ++unit) {
        Real sums[Writer::IN_CHANNELS];
#pragma unroll
        for (int i = 0; i < Writer::IN_CHANNELS; ++i) {
            sums[i] = weigh<TAPS_X, CHANNELS>(taps.x, run.values + SKIP + unit * Writer::IN_CHANNELS + i);
        }
        writer(sums, results + unit * Writer::OUT_CHANNELS);
    }
    return Stored::of(results);
}

// Bytes of output for some filtered values.
INLINE i64 output_bytes(i32 values) {
    return i64(values / Writer::IN_CHANNELS) * Writer::OUT_CHANNELS * sizeof(Writer::Out);
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) convolve_tiled(
    Image input, Image output, Region region, Rows rows, i32 block_rows, i32 planes, Real outside, const Taps taps,
    const Reader reader, const Writer writer) {
    // Aligned output needs two sets of lines, used in turn. Other output passes through a staging area, whose
    // barrier makes one set enough.
    constexpr int LINE_BYTES = STEP_ROWS * LINE * sizeof(Real);
    extern __shared__ __align__(16) char shared[];
    char* const staging = shared + LINE_BYTES;
    const char** const addresses = reinterpret_cast<const char**>(staging + (STAGED ? STEP_ROWS * STAGED : LINE_BYTES));

    await_earlier_launches();
    const i32 thread = threadIdx.x;
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 top = region.first_row + blockIdx.y * block_rows;
    const i32 height = min(block_rows, region.first_row + region.rows - top);
    const i32 left = region.first_column * CHANNELS + blockIdx.x * WIDTH;
    const i32 width = min(WIDTH, (region.first_column + region.columns) * CHANNELS - left);
    const i32 first_input = top - rows.before;
#pragma unroll 1
    for (i32 row = thread; row < block_rows + TAPS_Y - 1; row += THREADS) {
        addresses[row] = input.row<char>(image, plane, rows.stored(first_input + row, input.height));
    }
    // Threads past the region's right edge filter its first columns again. Skipping it would cost register copies.
    const bool needed = thread * LOADED < width + SKIP + (TAPS_X - 1) * CHANNELS;
    const Columns columns(needed ? left - LEAD + thread * LOADED : left, input.width, rows.border);
    // ACROSS neighbouring threads take different lines, which keeps their loads in different banks.
    constexpr int SLOTS = WIDTH / STORED;
    const i32 slot = thread / ACROSS % SLOTS, first_line = thread / (ACROSS * SLOTS) * ACROSS + thread % ACROSS;
    const bool stores = first_line < LINES_AT_ONCE && slot * STORED < width;
    char* target = output.row<char>(image, plane, top) + output_bytes(left);
    __syncthreads();

    Real window[TAPS_Y - 1 + STEP_ROWS][LOADED];
    Loaded next[STEP_ROWS];
    const auto convert = [&](const Loaded& loaded, i32 row, Real* values) {
        columns.convert(reader, loaded, u32(first_input + row) < u32(input.height), outside, values);
    };
    Loaded first[TAPS_Y - 1 + STEP_ROWS];
    columns.load<TAPS_Y - 1 + STEP_ROWS>(addresses, first);
#pragma unroll
    for (int row = 0; row < TAPS_Y - 1; ++row) convert(first[row], row, window[row]);
#pragma unroll
    for (int row = 0; row < STEP_ROWS; ++row) next[row] = first[TAPS_Y - 1 + row];

#pragma unroll 1
    for (i32 done = 0; done < height; done += STEP_ROWS, target += STEP_ROWS * output.row_pitch) {
        Real* const lines = reinterpret_cast<Real*>(shared + (STAGED ? 0 : done / STEP_ROWS % 2 * LINE_BYTES));
#pragma unroll
        for (int row = 0; row < STEP_ROWS; ++row) {
            convert(next[row], done + TAPS_Y - 1 + row, window[TAPS_Y - 1 + row]);
            next[row] = {};
        }
        filter_columns(taps, window, lines + thread * LOADED);
        if (done + STEP_ROWS < height) columns.load<STEP_ROWS>(addresses + done + STEP_ROWS + TAPS_Y - 1, next);
        __syncthreads();  // lines are complete

        const i32 count = min(STEP_ROWS, height - done);
        if (stores) {
#pragma unroll 1
            for (i32 line = first_line; line < count; line += LINES_AT_ONCE) {
                const Stored stored = filter_line(taps, writer, lines + line * LINE + slot * STORED);
                stored.store((STAGED ? staging + line * STAGED : target + line * output.row_pitch) + slot * Stored::BYTES);
            }
        }
        if constexpr (STAGED) {
            __syncthreads();  // staging is complete
            for (i32 line = thread / 32; line < count; line += THREADS / 32) {
                copy_row<Writer::Out, STAGED>(staging + line * STAGED, target + line * output.row_pitch, output_bytes(width), thread % 32);
            }
        }
    }
}
