// One pass with any number of taps. It filters down the columns and writes the result transposed, so a second
// launch does the rows and turns the image back.
//
// A warp takes 32 neighbouring values and STEP_ROWS rows. It slides a window of registers past the taps, one group
// at a time.
#include "border.cuh"
#include "words.cuh"

typedef REAL Real;
constexpr int WARPS = THREADS / 32;
static_assert(GROUP == 32, "each lane holds one tap of a group");

// The compiler would widen a 32-bit pitch once, and then multiply in 64 bits.
INLINE const char* advance(const char* origin, i32 rows, PITCH pitch) {
    if constexpr (sizeof(PITCH) == 8) return origin + rows * pitch;
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(origin) : "r"(rows), "r"(i32(pitch)));
    return origin;
}

// One thread's column of the input.
struct Column {
    const char* origin;
    PITCH pitch;
    i32 height;
    Rows rows;
    Real outside;

    // Reads up to 32 rows. Each lane applies the border to one of them.
    template <int COUNT> INLINE void load(i32 first, Real* values) const {
        const i32 own = rows.stored(first + threadIdx.x % 32, height);
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            Words<IN, 1> value;
            value.load<sizeof(IN)>(advance(origin, __shfl_sync(~0u, own, i), pitch));
            values[i] = CONSTANT && u32(first + i) >= u32(height) ? outside : Real(value.get(0));
        }
    }
};

// Adds one group's chains to `sums`, and moves the window past the group.
template <int COUNT> INLINE void add_group(Real own_tap, Real (&window)[STEP_ROWS - 1 + GROUP], Real (&sums)[STEP_ROWS]) {
    Real chains[STEP_ROWS];
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
        const Real tap = __shfl_sync(~0u, own_tap, k);
#pragma unroll
        for (int i = 0; i < STEP_ROWS; ++i) chains[i] = k ? fma(tap, window[i + k], chains[i]) : tap * window[i];
    }
#pragma unroll
    for (int i = 0; i < STEP_ROWS; ++i) sums[i] += chains[i];
#pragma unroll
    for (int i = 0; i < STEP_ROWS - 1; ++i) window[i] = window[i + COUNT];
}

// `first` is the row under the first tap of the first output. `total` is in shared memory, to spare registers.
INLINE void filter(const Column& column, i32 first, const Real* taps, Real* total) {
    Real window[STEP_ROWS - 1 + GROUP], next[GROUP], part[STEP_ROWS];
    const auto own_tap = [&](i32 group) { return taps[min(group + i32(threadIdx.x % 32), TAPS - 1)]; };
    Real next_tap = own_tap(0);
    column.load<STEP_ROWS - 1>(first, window);
    column.load<TAPS < GROUP ? TAPS : GROUP>(first + STEP_ROWS - 1, next);
#pragma unroll
    for (int i = 0; i < STEP_ROWS; ++i) total[i] = part[i] = -0.0;
    constexpr int WHOLE = TAPS / GROUP * GROUP;
#pragma unroll 1
    for (i32 tap = 0; tap < WHOLE; tap += GROUP) {
#pragma unroll
        for (int i = 0; i < GROUP; ++i) window[STEP_ROWS - 1 + i] = next[i];
        const Real current_tap = next_tap;
        next_tap = own_tap(tap + GROUP);
        column.load<GROUP>(first + STEP_ROWS - 1 + GROUP + tap, next);
        add_group<GROUP>(current_tap, window, part);
        if (TAPS > PART && (tap + GROUP) % PART == 0) {
#pragma unroll
            for (int i = 0; i < STEP_ROWS; ++i) total[i] += part[i], part[i] = -0.0;
        }
    }
    if constexpr (TAPS > WHOLE) {
#pragma unroll
        for (int i = 0; i < TAPS - WHOLE; ++i) window[STEP_ROWS - 1 + i] = next[i];
        add_group<TAPS - WHOLE>(next_tap, window, part);
    }
#pragma unroll
    for (int i = 0; i < STEP_ROWS; ++i) total[i] = TAPS > PART ? total[i] + part[i] : part[i];
}

// The region is in the input's coordinates. Columns outside the image wrap round.
extern "C" __global__ void __launch_bounds__(THREADS, (STEP_ROWS * sizeof(Real) > 64 ? 384 : 512) / THREADS) convolve_long(
    Image input, Image output, Region region, Rows rows, i32 planes, Real outside, const Real* __restrict__ taps) {
    constexpr int HEIGHT = WARPS * STEP_ROWS;
    __shared__ Real tile[32][HEIGHT + 1];

    const i32 lane = threadIdx.x % 32;
    // The shuffle shows the compiler that branches on the warp do not split it.
    const i32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 blocks_down = (region.rows + HEIGHT - 1) / HEIGHT;
    const i32 left = blockIdx.x / blocks_down * 32, top = region.first_row + blockIdx.x % blocks_down * HEIGHT;
    const i32 width = min(32, region.columns * CHANNELS - left);
    const i32 height = min(HEIGHT, region.first_row + region.rows - top);

    if (warp * STEP_ROWS < height) {
        const i32 value = left + min(lane, width - 1);
        const i32 x = resolve(wrap, region.first_column + value / CHANNELS, input.width);
        const IN* origin = input.row<IN>(image, plane, 0) + i64(x) * CHANNELS + value % CHANNELS;
        const Column column{reinterpret_cast<const char*>(origin), PITCH(input.row_pitch), input.height, rows, outside};
        filter(column, top + warp * STEP_ROWS - rows.before, taps, &tile[lane][warp * STEP_ROWS]);
    }
    __syncthreads();  // the tile is complete

    // Neighbouring threads write neighbouring values: the channels of a pixel, then the next input row.
    constexpr int SIDE_BY_SIDE = CHANNELS < 32 ? CHANNELS : 32;
    const i32 lead = CHANNELS < 32 ? left % CHANNELS : 0;
    for (i32 first = -lead; first < width; first += SIDE_BY_SIDE) {
        for (i32 index = threadIdx.x; index < height * SIDE_BY_SIDE; index += THREADS) {
            const i32 row = index / SIDE_BY_SIDE, at = first + index % SIDE_BY_SIDE;
            if (u32(at) >= u32(width)) continue;
            const u32 value = left + at;
            OUT* line = output.row<OUT>(image, plane, region.first_column + i32(value / CHANNELS));
            line[i64(top + row) * CHANNELS + value % CHANNELS] = convert<OUT>(tile[at][row]);
        }
    }
}
