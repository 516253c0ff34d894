// Large windows. A block makes GROUP channels of some neighbouring outputs in one row. It combines each
// input column's rows once, into shared memory, and each thread then combines the columns of its window.
// A thread loads PACK values at a time, which are aligned, and lie in the row even where they pass the block's part.
#include "window.cuh"

constexpr int STAGED = THREADS < 256 ? 8 * THREADS : 2048, CHUNK = STAGED / GROUP, GROUPS = (CHANNELS + GROUP - 1) / GROUP;

// A gap after each 32 keeps windows of any even stride out of each other's banks.
INLINE i32 slot(i32 item) { return item + item / 32; }

// Some values combined, and for indices where the extreme lies.
struct Running {
    Held value;
    i32 row, column;

    // Columns come from the left, but it is reading order that decides between equal values.
    INLINE void take_in(Running next) {
        const bool same = value != value ? next.value != next.value : bits(next.value) == bits(value);
        const bool wins = !same ? replaces(next.value, value) : (value != value) == (next.row >= row);
        if constexpr (!INDICES) value = combine(value, next.value);
        else if (wins) *this = next;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) pool_staged(const Pooling pooling, i32 stretch) {
    __shared__ Held values[STAGED + STAGED / 32];
    __shared__ i32 value_rows[INDICES ? STAGED + STAGED / 32 : 1];
    await_earlier_launches();
    const Region& region = pooling.region;
    const u32 planes = PLANAR ? pooling.planes : 1;
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 y = region.first_row + blockIdx.y;
    const i32 first_channel = blockIdx.x % GROUPS * GROUP;
    const i32 first_x = region.first_column + blockIdx.x / GROUPS * stretch;
    const i32 last_x = min(first_x + stretch, region.first_column + region.columns) - 1;
    const i32 x = first_x + threadIdx.x / GROUP, channel = threadIdx.x % GROUP;
    const bool has_output = x <= last_x && first_channel + channel < CHANNELS;
    const Taps rows(pooling.y, y), columns(pooling.x, min(x, last_x));
    const i32 end = min(pooling.x.last(last_x) + 1, pooling.x.size);

    Running window{nothing(), rows[0], columns[0]};
    i32 tap = 0;
    for (i32 first = max(pooling.x.position(first_x), 0ll); first < end; first += CHUNK) {
        const i32 pixels = min(CHUNK, end - first);
        const i32 skew = first * CHANNELS % PACK;
        for (i32 item = threadIdx.x * PACK - skew; item < pixels * GROUP; item += THREADS * PACK) {
            if (GROUPS > 1 && first_channel + item % GROUP >= CHANNELS) continue;
            const i32 in_row = first * CHANNELS + (GROUPS > 1 ? item / GROUP * CHANNELS + first_channel + item % GROUP : item);
            const char* top = reinterpret_cast<const char*>(pooling.input.row<T>(image, plane, rows[0]) + in_row);
            const i64 step = rows.step * pooling.input.row_pitch;
            Running running[PACK];
            for (Running& column : running) column = {nothing(), rows[0]};
#pragma unroll 8
            for (i32 row = 0; row < rows.count; ++row) {
                const Pack<T, PACK> loaded = *reinterpret_cast<const Pack<T, PACK>*>(top + row * step);
                for (int i = 0; i < PACK; ++i) running[i].take_in({hold(loaded[i]), rows[row]});
            }
            for (int i = 0; i < PACK; ++i) {
                if (PACK > 1 && u32(item + i) >= pixels * GROUP) continue;
                values[slot(item + i)] = running[i].value;
                if constexpr (INDICES) value_rows[slot(item + i)] = running[i].row;
            }
        }
        __syncthreads();  // the columns are staged
        const i32 reach = first + pixels - columns[0];
        const i32 end_tap = has_output && reach > 0 ? min(columns.count, (reach - 1) / columns.step + 1) : 0;
        for (; tap < end_tap; ++tap) {
            const i32 at = slot((columns[tap] - first) * GROUP + channel);
            window.take_in({values[at], INDICES ? value_rows[at] : 0, columns[tap]});
        }
        __syncthreads();
    }
    if (!has_output) return;
    pooling.output.row<Output>(image, plane, y)[x * CHANNELS + first_channel + channel] =
        INDICES ? index_of<Output>(pooling, window.row, window.column)
                : finish<Output>(window.value, rows.count, columns.count);
}
