// Several blocks count one plane of a band of rows. Further macros: SIDE_BY_SIDE (histograms that take turns
// along a row), SHARED (a block counts in shared memory first), BY_VALUE (it counts bytes there, not bins) and COPIES
// (of each count there, so that the lanes of a warp keep to banks of their own).
#include "cursor.cuh"

constexpr int THREADS = LANES / OWNED, IN_FLIGHT = sizeof(T) == 1 ? 8 : 4;

// `Bins` in Rust.
struct Bins {
    f64 low, high, width, per_unit;
    u64 count;

    // The bin of `value`, or -1.
    INLINE i32 of(f64 value) const {
        const f64 last = count - 1, bin = fmin(floor((value - low) * per_unit), last);
        const bool down = value < bin * width + low, up = bin < last && value >= (bin + 1) * width + low;
        return value >= low && value <= high ? i32(bin) - down + up : -1;
    }
};

struct Counting {
    Image input, counts;
    Region bands;
    Bins bins;
    i32 row_values, band_rows, blocks, shared_counts, per_channel, unused;
};

// A count is two words, which need not be aligned as one. Whoever wraps the low word carries.
INLINE void add(u32* counts, i32 bin, u32 amount) {
    if (atomicAdd(counts + 2 * bin, amount) > ~amount) atomicAdd(counts + 2 * bin + 1, 1);
}

extern "C" __global__ void __launch_bounds__(THREADS) count_bands(const Counting counting) {
    extern __shared__ u32 shared[];
    const Bins& bins = counting.bins;
    const i32 image = counting.bands.first_image + blockIdx.z, band = counting.bands.first_row + blockIdx.y;
    const i32 plane = blockIdx.x / counting.blocks, first_row = band * counting.band_rows;
    const i32 slots = BY_VALUE ? 256 : bins.count;
    u32* counts = counting.counts.row<u32>(image, 0, band) + (counting.per_channel ? 2 * plane * bins.count : 0);
    for (i32 slot = threadIdx.x; slot < counting.shared_counts * COPIES; slot += THREADS) shared[slot] = 0;
    __syncthreads();  // the counts are clear

    const u32 values = min(counting.band_rows, counting.input.height - first_row) * counting.row_values;
    const u32 share = (values + counting.blocks * LANES - 1) / (counting.blocks * LANES) * LANES;
    const i32 first = blockIdx.x % counting.blocks * share, end = min(first + share, values);
    i32 index = first + threadIdx.x * OWNED;
    const T* top = counting.input.row<T>(image, plane, first_row);
    Cursor cursor(top, counting.input.row_pitch, counting.row_values, index, end - index);
    u32* own = shared + threadIdx.x % COPIES;
    const auto tally = [&](const Four& four, u32 first_index, i32 count) {
#pragma unroll
        for (int i = 0; i < OWNED && i < count; ++i) {
            const i32 slot = BY_VALUE ? convert<i32>(four[i]) : bins.of(convert<f64>(four[i]));
            const i32 result = (first_index + i) % SIDE_BY_SIDE;
            if (slot < 0) continue;
            if constexpr (SHARED) atomicAdd(own + (result * slots + slot) * COPIES, 1);
            else add(counts, result * slots + slot, 1);
        }
    };
    for (; index + (IN_FLIGHT - 1) * LANES + OWNED <= end; index += IN_FLIGHT * LANES) {
        Loaded batch[IN_FLIGHT];
        cursor.load(batch, OWNED);
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) tally(batch[i].values(), index + i * LANES, OWNED);
    }
    for (; index < end; index += LANES, cursor.advance()) tally(cursor.gather(end - index), index, end - index);

    __syncthreads();  // the counts are complete
    for (i32 slot = threadIdx.x; slot < counting.shared_counts; slot += THREADS) {
        const i32 bin = BY_VALUE ? bins.of(slot % 256) : slot;
        u32 count = 0;
        for (int copy = 0; copy < COPIES; ++copy) count += shared[slot * COPIES + (slot + copy) % COPIES];
        if (count > 0 && bin >= 0) add(counts, bin + (BY_VALUE ? slot / 256 * bins.count : 0), count);
    }
}
