// Kernels for the tests of cores, repeats and waits.
#include <cstdio>

#define KERNEL extern "C" __global__ void
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

// Enough work for each block to be a group of its own.
__device__ unsigned stir(unsigned value) {
    for (int round = 0; round < 4000; ++round) value = value * 1664525u + 1013904223u;
    return value;
}

// The float sum shows the order of the atomics. Block `thief` also stores to a word of the first block.
KERNEL scatter(unsigned* out, float* sum, unsigned thief) {
    const unsigned value = stir(ID);
    out[ID] += value;
    atomicAdd(sum, float(value));
    if (threadIdx.x == 0 && blockIdx.x % 7 == 3) printf("block %u\n", blockIdx.x);
    if (threadIdx.x == 0 && blockIdx.x == thief) out[1] = 0;
}

KERNEL accumulate(const unsigned* in, unsigned* out) {
    unsigned sum = out[ID];
    for (int round = 0; round < 16; ++round) sum += in[ID] >> round;
    out[ID] = sum;
}

KERNEL wait_for_flag(volatile unsigned* flag, const unsigned* in, unsigned* out) {
    while (*flag == 0) {}
    __threadfence();
    out[ID] = in[ID];
}

KERNEL raise_flag(volatile unsigned* flag, unsigned* data) {
    data[ID] = 7;
    __threadfence();
    __syncthreads();
    if (ID == 0) *flag = 1;
}

KERNEL divide(int* values) {
    const int value = values[4 * ID];
    const int results[] = {value / 8, value % 8, int(unsigned(value) / 16), int(unsigned(value) % 16)};
    for (int index = 0; index < 4; ++index) values[4 * ID + index] = results[index];
}
