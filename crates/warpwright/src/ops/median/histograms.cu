// Windows of any size. A warp walks down RUN rows of one value, and finds each median a byte at a time.
//
// It keeps a histogram for each byte, of the keys whose higher bytes are those of the last median. A step changes
// them by two of the window's rows. Only where the median's higher bytes change is a whole window counted again.
#include "median_window.cuh"

constexpr int LEVELS = sizeof(T), BINS = 256, BINS_IN_LANE = BINS / 32;
// The values of a window's row in all its slices, and the lanes that share them. The others take further rows.
constexpr int LINE = DEPTH * WIDTH, LANES = LINE > 16 ? 32 : LINE > 8 ? 16 : LINE > 2 ? 8 : 1;

struct Histograms {
    Pack<u32, BINS_IN_LANE> levels[LEVELS][32];
    u32 nans;

    static INLINE int shift(int level) { return BITS - 8 - 8 * level; }

    INLINE void count(int level, Key key, Key median, u32 change) {
        if ((key ^ median) >> shift(level) >= BINS) return;
        const u32 bin = u32(key >> shift(level)) % BINS;
        atomicAdd(&levels[level][bin / BINS_IN_LANE][bin % BINS_IN_LANE], change);
        if (is_float<T> && level == 0 && key == NAN_KEY) atomicAdd(&nans, change);
    }

    // The bin that holds the key of this rank, which becomes its rank within the bin.
    INLINE u32 find(int level, u32& rank) const {
        const Pack<u32, BINS_IN_LANE> bins = levels[level][threadIdx.x];
        u32 own = 0;
#pragma unroll
        for (int i = 0; i < BINS_IN_LANE; ++i) own += bins[i];
        u32 through = own;
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            const u32 earlier = __shfl_up_sync(~0u, through, distance);
            through += threadIdx.x >= distance ? earlier : 0;
        }
        u32 bin = threadIdx.x * BINS_IN_LANE, below = through - own, total = below;
#pragma unroll
        for (int i = 0; i < BINS_IN_LANE - 1; ++i) {
            total += bins[i];
            if (total <= rank) ++bin, below = total;
        }
        const int owner = __popc(__ballot_sync(~0u, through <= rank));
        rank -= __shfl_sync(~0u, below, owner);
        return __shfl_sync(~0u, bin, owner);
    }
};

// Visits this lane's keys in one column of a window.
template <class Visit> INLINE void down_a_window(const Sheet& sheet, Index slice, i32 top, Index column, Visit visit) {
    constexpr int STEP = 32 / LANES, IN_FLIGHT = 8;
    i32 y = top + threadIdx.x / LANES;
#pragma unroll 1
    while (y < top + HEIGHT) {
        if (y >= 0 && y + (IN_FLIGHT - 1) * STEP < min(top + HEIGHT, sheet.median.input.height)) {
            T values[IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i, y += STEP) values[i] = sheet.read(slice, {y, false}, column);
#pragma unroll
            for (int i = 0; i < IN_FLIGHT; ++i) visit(key_of(values[i]));
        } else {
            visit(key_of(sheet.read(slice, sheet.row(y), column)));
            y += STEP;
        }
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS) median_histograms(const Median median) {
    __shared__ Histograms of_warps[WARPS];
    await_earlier_launches();
    Histograms& histograms = of_warps[threadIdx.y];
    const Sheet sheet(median);
    const Region& region = median.region;
    const u32 value = blockIdx.x * WARPS + threadIdx.y, lane = threadIdx.x;
    if (value >= region.columns * CHANNELS) return;
    const i32 x = region.first_column + value / CHANNELS, channel = value % CHANNELS;
    const i32 top = region.first_row + blockIdx.y * RUN, end = min(top + RUN, region.first_row + region.rows);
    const auto column = [&](u32 place) { return sheet.column(x + i32(place % WIDTH) - WIDTH / 2, channel); };

    if (lane == 0) histograms.nans = 0;
    Key last = 0;
#pragma unroll 1
    for (i32 y = top; y < end; ++y) {
        __syncwarp();  // the last median's counts have been read
        if (y > top) {
            const Index leaving = sheet.row(y - 1 - HEIGHT / 2), entering = sheet.row(y + HEIGHT / 2);
#pragma unroll 2
            for (u32 place = lane; place < LINE; place += 32) {
                const Index slice = sheet.slice(place / WIDTH), at = column(place);
                const Key left = key_of(sheet.read(slice, leaving, at)), entered = key_of(sheet.read(slice, entering, at));
#pragma unroll
                for (int level = 0; level < LEVELS; ++level) {
                    histograms.count(level, left, last, ~0u);
                    histograms.count(level, entered, last, 1);
                }
            }
        }

        Key found = 0;
        u32 rank = DEPTH * HEIGHT * WIDTH / 2;
#pragma unroll 1
        for (int level = 0; level < LEVELS; ++level) {
            __syncwarp();  // the counts are complete
            if (y == top || (found ^ last) >> Histograms::shift(level) >= BINS) {
                histograms.levels[level][lane] = {};
                __syncwarp();
#pragma unroll 1
                for (u32 place = lane % LANES; place < LINE; place += LANES) {
                    const auto count = [&](Key key) { histograms.count(level, key, found, 1); };
                    down_a_window(sheet, sheet.slice(place / WIDTH), y - HEIGHT / 2, column(place), count);
                }
                __syncwarp();
            }
            found |= Key(histograms.find(level, rank)) << Histograms::shift(level);
        }
        last = found;
        if (lane == 0) sheet.write(y, x * CHANNELS + channel, value_of<T>(is_float<T> && histograms.nans ? NAN_KEY : found));
    }
}
