// Both passes in one launch. A block makes ROWS rows of `tile_width` pixels: it sums up to CAPACITY of the input's
// columns into shared memory, and then sums along those.
#include "resize_columns.cuh"
#include "resize_pixels.cuh"

// A gap after each SPAN values spreads the strides of both passes over the banks. It splits no pixel and no run.
constexpr int SPAN = GROUP == 3 ? 48 : 32;
constexpr int PITCH = (CAPACITY + SPAN) * (SPAN + 1) / SPAN;

extern "C" __global__ void __launch_bounds__(THREADS) resize_fused(
    Image input, Image output, Axis along_y, Axis along_x, Scales scales, Channels channels, i32 tile_width
) {
    __shared__ SUM columns[ROWS * PITCH], row_totals[ROWS];
    __shared__ Axis::Taps row_taps[ROWS];
    __shared__ Window end_windows[2];
    await_earlier_launches();
    const i32 image = channels.planes == 1 ? blockIdx.z : blockIdx.z / channels.planes;
    const i32 plane = blockIdx.z - image * channels.planes, top = blockIdx.y * ROWS;
    const i32 left = blockIdx.x * tile_width, right = min(left + tile_width, output.width);
    if (threadIdx.x < ROWS) row_taps[threadIdx.x] = along_y.taps(min(top + i32(threadIdx.x), output.height - 1));
    if (threadIdx.x >= THREADS - 2) end_windows[threadIdx.x % 2] = along_x.taps(threadIdx.x % 2 ? right - 1 : left);
    __syncthreads();

    const u32 first_value = u32(end_windows[0].first * channels.step()) / VALUES * VALUES;
    const u32 end_value = (end_windows[1].first + end_windows[1].count) * channels.step();
    const u32 origin = first_value / SPAN * SPAN;
    const IN* const first_row = opaque<IN>(input.row<IN>(image, plane, 0));
    const i32 length = input.width * channels.step();
#pragma unroll 1
    for (u32 value = first_value + threadIdx.x * VALUES; value < end_value; value += THREADS * VALUES) {
        SUM* to = columns + (value - origin) + (value - origin) / SPAN;
#pragma unroll 1
        for (i32 row = 0; row < ROWS; ++row, to += PITCH) {
            Held sums[VALUES];
            const Held total = sum_columns(sums, first_row, input.row_pitch, row_taps[row], value, length);
            if (!TABULATED && value == first_value) row_totals[row] = total;
#pragma unroll
            for (int i = 0; i < VALUES; ++i) to[i] = sums[i];
        }
    }
    __syncthreads();

    const auto group_at = [&](u32 group) { return columns + group * GROUP + group / (SPAN / GROUP); };
#pragma unroll 1
    for (i32 index = left * channels.groups() + threadIdx.x; index < right * channels.groups(); index += THREADS) {
        const Item item(index, channels);
        SUM sums[ROWS][GROUP];
        const SUM total = sum_pixels<PITCH>(sums, along_x, item, channels, origin / GROUP, group_at);
        char* to = address_of(item, channels, output, image, plane, top);
#pragma unroll
        for (int row = 0; row < ROWS; ++row, to += output.row_pitch) {
            if (row > 0 && top + row >= output.height) break;
            const SUM all = TABULATED ? 1 : total * row_totals[row];
            store_pixel(to, output.plane_pitch, sums[row], all, plane + item.channel, scales);
        }
    }
}
