// A small separable filter through a texture and shared memory, which notes where each tile ran.
#include "pixel.cuh"

INLINE f32 texel(u64 texture, i32 x, i32 y) {
    f32 value, unused[3];
    asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
        : "=f"(value), "=f"(unused[0]), "=f"(unused[1]), "=f"(unused[2])
        : "l"(texture), "f"(x + 0.5f), "f"(y + 0.5f));
    return value;
}

// `turn` hands the tiles to other blocks, so that a fault of one multiprocessor moves across the image.
extern "C" __global__ void probe(u64 texture, f32* output, i32* multiprocessors, u32 turn) {
    __shared__ f32 columns[TILE_ROWS][WIDTH];
    const i32 tile = (blockIdx.x + turn) % gridDim.x, x = threadIdx.x;
    for (i32 row = 0; row < TILE_ROWS; ++row) {
        const i32 y = tile * TILE_ROWS + row;
        columns[row][x] = fmaf(texel(texture, x, y - 1), texel(texture, x, y), texel(texture, x, y + 1));
    }
    __syncthreads();
    for (i32 row = 0; row < TILE_ROWS; ++row) {
        output[(tile * TILE_ROWS + row) * WIDTH + x] = columns[row][x] - columns[row][WIDTH - 1 - x];
    }
    if (x < COPIES) {
        u32 multiprocessor;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
        multiprocessors[tile * COPIES + x] = multiprocessor;
    }
}
