// Each thread copies a pack of VALUES of VALUE to each of ROWS rows, from pixels of INTERLEAVED values. `inputs` has
// the input row of each row of the region, and then the input column of each column.
#include "pixel.cuh"

extern "C" __global__ void resize_nearest(Image input, Image output, const i32* inputs, Region region, i32 planes) {
    await_earlier_launches();
    const u32 first = (blockIdx.x * blockDim.x + threadIdx.x) * VALUES;
    if (first >= region.columns * INTERLEAVED) return;
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes, top = blockIdx.y * ROWS;
    u32 places[VALUES];
#pragma unroll
    for (int i = 0; i < VALUES; ++i) {
        places[i] = inputs[region.rows + (first + i) / INTERLEAVED] * INTERLEAVED + (first + i) % INTERLEAVED;
    }

    Pack<VALUE, VALUES> picked[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        const VALUE* from = input.row<VALUE>(image, plane, inputs[min(top + row, region.rows - 1)]);
#pragma unroll
        for (int i = 0; i < VALUES; ++i) picked[row][i] = from[places[i]];
    }
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        if (top + row >= region.rows) break;
        VALUE* to = output.row<VALUE>(image, plane, region.first_row + top + row) + region.first_column * INTERLEAVED;
        *reinterpret_cast<Pack<VALUE, VALUES>*>(to + first) = picked[row];
    }
}
