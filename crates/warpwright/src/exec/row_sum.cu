// The tests' stencil: sums the rows within RADIUS, wrapping round the image's edges.
#include "pixel.cuh"

extern "C" __global__ void row_sum(Image input, Image output, Region region, i32 first_held, i32 end_held) {
    const i32 index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= region.columns * INTERLEAVED) return;
    const i32 x = region.first_column * INTERLEAVED + index, y = region.first_row + blockIdx.y;
    const i32 image = region.first_image + blockIdx.z / PLANES, plane = blockIdx.z % PLANES;
    i32 sum = 0;
    for (i32 row = y - RADIUS; row <= y + RADIUS; ++row) {
        const bool held = first_held <= row && row < end_held;
        sum += input.row<u16>(image, plane, held ? row : (row % input.height + input.height) % input.height)[x];
    }
    output.row<i32>(image, plane, y)[x] = sum;
}
