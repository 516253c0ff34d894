// The pass along x alone, straight from global memory: for windows and pixels too wide for the other kernels.
#include "resize_pixels.cuh"

// The blocks of all rows follow each other in x, since an input may have more rows than a grid.
extern "C" __global__ void resize_along_x(
    Image input, Image output, Axis along_y, Axis along_x, Scales scales, Channels channels, u32 blocks_in_row
) {
    await_earlier_launches();
    const i32 image = blockIdx.z / channels.planes, plane = blockIdx.z % channels.planes;
    const i32 y = blockIdx.x / blocks_in_row;
    const Item item(blockIdx.x % blocks_in_row * blockDim.x + threadIdx.x, channels);
    if (item.x >= output.width) return;

    const IN* row = input.row<IN>(image, plane, y);
    SUM sums[ROWS][GROUP];
    SUM total = sum_pixels<0>(sums, along_x, item, channels, 0, [&](u32 group) { return row + group * GROUP; });
    if (!TABULATED) {
        Axis::Taps taps = along_y.taps(y);
        SUM row_total = 0;
        for (i32 tap = 0; tap < taps.count; ++tap, taps.advance()) row_total += taps.weight();
        total *= row_total;
    }
    char* to = address_of(item, channels, output, image, plane, y);
    store_pixel(to, output.plane_pitch, sums[0], total, plane + item.channel, scales);
}
