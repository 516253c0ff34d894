// Converts values from IN to OUT, COUNT neighbours at a time.
#include "pixel.cuh"

extern "C" __global__ void cast(Image input, Image output, Region region, i32 interleaved, i32 planes) {
    await_earlier_launches();
    const i32 image = region.first_image + blockIdx.z / planes, plane = blockIdx.z % planes;
    const i32 y = region.first_row + blockIdx.y, left = region.first_column * interleaved;
    const auto* from = reinterpret_cast<const Pack<IN, COUNT>*>(input.row<IN>(image, plane, y) + left);
    auto* to = reinterpret_cast<Pack<OUT, COUNT>*>(output.row<OUT>(image, plane, y) + left);
    const i32 first = blockIdx.x * blockDim.x * PACKS + threadIdx.x, packs = region.columns * interleaved / COUNT;

    Pack<IN, COUNT> loaded[PACKS];
#pragma unroll
    for (int i = 0; i < PACKS; ++i) {
        if (first + i * blockDim.x < packs) loaded[i] = from[first + i * blockDim.x];
    }
#pragma unroll
    for (int i = 0; i < PACKS; ++i) {
        if (first + i * blockDim.x >= packs) return;
        Pack<OUT, COUNT> converted;
#pragma unroll
        for (int j = 0; j < COUNT; ++j) converted[j] = convert<OUT>(loaded[i][j]);
        to[first + i * blockDim.x] = converted;
    }
}
