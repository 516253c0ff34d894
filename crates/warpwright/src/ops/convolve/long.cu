// One pass with any number of taps. It filters down the columns and writes the result transposed, so a second
// launch does the rows and turns the image back.
//
// A block takes 32 neighbouring values and HEIGHT rows, of which each warp takes STEP_ROWS. It works through the
// taps HEIGHT at a time. The input rows pass through a ring in shared memory, a column to a lane.
#include "border.cuh"
#include "words.cuh"

typedef REAL Real;
constexpr int WARPS = THREADS / 32, HEIGHT = WARPS * STEP_ROWS, PACK = 16 / sizeof(Real);
typedef Pack<Real, PACK> Reals;
// An odd number of packs keeps the lanes in different banks.
typedef Real Ring[2 * HEIGHT + PACK];
static_assert(HEIGHT % GROUP == 0 && GROUP % STEP_ROWS == 0 && HEIGHT <= THREADS);

// The compiler would widen a 32-bit pitch once, and then multiply in 64 bits.
INLINE const char* advance(const char* origin, i32 rows, PITCH pitch) {
    if constexpr (sizeof(PITCH) == 8) return origin + i64(rows) * pitch;
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(origin) : "r"(rows), "r"(i32(pitch)));
    return origin;
}

INLINE void store_step(const Real* values, Real* to) {
    Words<Real, STEP_ROWS>::of(values).store(reinterpret_cast<char*>(to));
}

// One thread's column of the input.
struct Column {
    const char* origin;
    PITCH pitch;
    i32 height;
    Rows rows;
    Real outside;

    // Copies STEP_ROWS rows. Each lane applies the border to one of them.
    INLINE void copy(i32 first, Real* to) const {
        const i32 own = rows.stored(first + threadIdx.x % 32, height);
        Real values[STEP_ROWS];
#pragma unroll
        for (int i = 0; i < STEP_ROWS; ++i) {
            Words<IN, 1> value;
            value.load<sizeof(IN)>(advance(origin, __shfl_sync(~0u, own, i), pitch));
            values[i] = CONSTANT && u32(first + i) >= u32(height) ? outside : Real(value.get(0));
        }
        store_step(values, to);
    }
};

// Adds the chains of COUNT taps to `sums`. The first tap of the first sum lies on row `first` of the ring.
template <int COUNT> INLINE void add_group(const Real* taps, const Ring& ring, u32 first, Real (&sums)[STEP_ROWS]) {
    constexpr int PACKS = (STEP_ROWS + COUNT - 2) / PACK + 1, PER_STEP = STEP_ROWS / PACK;
    Reals window[PACKS], pack;
#pragma unroll
    for (int i = 0; i < PACKS; ++i) {
        const Real* step = ring + (first + i / PER_STEP * STEP_ROWS) % (2 * HEIGHT);
        window[i] = reinterpret_cast<const Reals*>(step)[i % PER_STEP];
    }
    Real chains[STEP_ROWS];
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
        if (k % PACK == 0) pack = reinterpret_cast<const Reals*>(taps)[k / PACK];
#pragma unroll
        for (int i = 0; i < STEP_ROWS; ++i) {
            const Real tap = pack[k % PACK], value = window[(i + k) / PACK][(i + k) % PACK];
            chains[i] = k ? fma(tap, value, chains[i]) : tap * value;
        }
    }
#pragma unroll
    for (int i = 0; i < STEP_ROWS; ++i) sums[i] += chains[i];
}

// The whole block calls this. `first` is the row under the first tap of the warp's first output, and `offset` is
// that output's row in the block. A warp that is not `needed` only helps to fill the ring.
INLINE void filter(const Column& column, i32 first, i32 offset, bool needed, const Real* all_taps, Ring& ring) {
    constexpr int WHOLE = TAPS / GROUP * GROUP;
    __shared__ __align__(16) Real taps[HEIGHT];
    Real total[STEP_ROWS], part[STEP_ROWS];
#pragma unroll
    for (int i = 0; i < STEP_ROWS; ++i) total[i] = part[i] = -0.0;
    column.copy(first, ring + offset);
#pragma unroll 1
    for (i32 start = 0; start < TAPS; start += HEIGHT) {
        if (threadIdx.x < HEIGHT) taps[threadIdx.x] = all_taps[min(start + i32(threadIdx.x), TAPS - 1)];
        if (start + offset < TAPS - 1) column.copy(first + start + HEIGHT, ring + u32(start + HEIGHT + offset) % (2 * HEIGHT));
        __syncthreads();  // the ring is full
        if (needed) {
#pragma unroll 1
            for (i32 tap = start; tap < min(start + HEIGHT, WHOLE); tap += GROUP) {
                add_group<GROUP>(taps + tap - start, ring, tap + offset, part);
            }
            if constexpr (TAPS > WHOLE) {
                if (start + HEIGHT > TAPS) add_group<TAPS - WHOLE>(taps + WHOLE % HEIGHT, ring, WHOLE + offset, part);
            }
        }
        static_assert(PART % HEIGHT == 0);
        if (TAPS > PART && (start + HEIGHT) % PART == 0) {
#pragma unroll
            for (int i = 0; i < STEP_ROWS; ++i) total[i] += part[i], part[i] = -0.0;
        }
        __syncthreads();  // the ring has been read
    }
#pragma unroll
    for (int i = 0; i < STEP_ROWS; ++i) total[i] = TAPS > PART ? total[i] + part[i] : part[i];
    store_step(total, ring + offset);
}

// The region is in the input's coordinates. Columns outside the image wrap round.
extern "C" __global__ void __launch_bounds__(THREADS, (TAPS > PART ? 384 : 512) / THREADS) convolve_long(
    Image input, Image output, Region region, Rows rows, i32 planes, Real outside, const Real* taps) {
    __shared__ __align__(16) Ring rings[32];

    const i32 lane = threadIdx.x % 32;
    // The shuffle shows the compiler that branches on the offset do not split a warp.
    const i32 offset = __shfl_sync(~0u, threadIdx.x / 32 * STEP_ROWS, 0);
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 blocks_down = (region.rows + HEIGHT - 1) / HEIGHT;
    const i32 left = blockIdx.x / blocks_down * 32, top = region.first_row + blockIdx.x % blocks_down * HEIGHT;
    const i32 width = min(32, region.columns * CHANNELS - left);
    const i32 height = min(HEIGHT, region.first_row + region.rows - top);

    const i32 own = left + min(lane, width - 1);
    const i32 x = resolve(wrap, region.first_column + own / CHANNELS, input.width);
    const IN* origin = input.row<IN>(image, plane, 0) + i64(x) * CHANNELS + own % CHANNELS;
    const Column column{reinterpret_cast<const char*>(origin), PITCH(input.row_pitch), input.height, rows, outside};
    filter(column, top + offset - rows.before, offset, offset < height, taps, rings[lane]);
    __syncthreads();  // the results are complete

    // Neighbouring threads write neighbouring values: the channels of a pixel, then the next input row.
    constexpr int SIDE_BY_SIDE = CHANNELS < 32 ? CHANNELS : 32;
    const i32 lead = CHANNELS < 32 ? left % CHANNELS : 0;
#pragma unroll 1
    for (i32 index = threadIdx.x; index < height * SIDE_BY_SIDE; index += THREADS) {
        const i32 row = index / SIDE_BY_SIDE, first = index % SIDE_BY_SIDE - lead;
        const u32 value = left + first;
        char* to = output.row<char>(image, plane, region.first_column + i32(value / CHANNELS));
        to += (i64(top + row) * CHANNELS + value % CHANNELS) * sizeof(OUT);
#pragma unroll
        for (int step = 0; step < (CHANNELS < 32 ? 31 + CHANNELS : 32); step += SIDE_BY_SIDE, to += output.row_pitch) {
            if (u32(first + step) < u32(width)) *reinterpret_cast<OUT*>(to) = convert<OUT>(rings[first + step][row]);
        }
    }
}
