// Writes bytes that arrive as a parameter. Unlike a copy from the host, this never waits and can be
// captured in a CUDA graph.
#include "pixel.cuh"

struct Words { u32 values[WORDS]; };

extern "C" __global__ void write_table(u32* table, u32 count, const Words words) {
    for (u32 index = threadIdx.x; index < count; index += blockDim.x) {
        table[index] = words.values[index];
    }
}
